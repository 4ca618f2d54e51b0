"""An IMAP account as a store to read, and as a mailbox to sort."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from nbspam import limits
from nbspam.errors import StoreError, report
from nbspam.stores import roles
from nbspam.stores.imap.messages import Listing, Reference, download
from nbspam.stores.login import Login, parse_address
from nbspam.stores.marks import DELETED, VOUCHED_FOR, imap_marks
from nbspam.stores.roles import Names
from nbspam.stores.store import IS_STUB, Allowance, Cache, Entry, Mailbox, Refused, Store

if TYPE_CHECKING:
    from nbspam.stores.imap.connection import Client


# An account's own folders, with what the server says that they are for.

INBOX = "INBOX"
# The attributes of RFC 6154 and RFC 8457, each with a name that has its role.
_SPECIAL_USES = {
    b"\\junk": "Junk",
    b"\\trash": "Trash",
    b"\\sent": "Sent",
    b"\\drafts": "Drafts",
    b"\\archive": "Archive",
    # These only show mail that is in other folders.
    **dict.fromkeys([b"\\all", b"\\flagged", b"\\important"], "All Mail"),
}
_HOLDS_NO_MAIL = {b"\\noselect", b"\\nonexistent"}


class ImapFolder(NamedTuple):
    mailbox: str  # As the server spells it.
    separator: str
    special_use: str = ""
    has_all_mail: bool = False

    @property
    def path(self) -> str:
        return roles.from_modified_utf7(self.mailbox)

    @property
    def names(self) -> Names:
        """The names that its copy in a maildir would have."""
        levels = self.mailbox.split(self.separator) if self.separator else [self.mailbox]
        return tuple(name for level in levels for name in roles.name_parts(level)) or (self.path,)


def _list_folders(client: Client) -> list[ImapFolder]:
    """The inbox first. Folders that others share are left out, since their mail is not the owner's."""
    folders = {INBOX: ImapFolder(INBOX, "")}
    for flags, separator, name in sorted(client.folders(), key=lambda listed: listed[2]):
        mailbox = INBOX if name.upper() == INBOX else name
        if mailbox == INBOX or not flags & _HOLDS_NO_MAIL:
            use = next((use for flag, use in _SPECIAL_USES.items() if flag in flags and mailbox != INBOX), "")
            folders[mailbox] = ImapFolder(mailbox, separator, use, b"\\all" in flags)
    inbox, *others = folders.values()
    return [inbox, *_own_folders(others, client)]


def _own_folders(folders: list[ImapFolder], client: Client) -> list[ImapFolder]:
    """Those that others do not share, by the server's namespaces, or by their names if it has none."""
    if not client.has_capability("NAMESPACE"):
        return [folder for folder in folders if not roles.is_named_as_shared(folder.names)]
    prefixes = client.prefixes()
    return [folder for folder in folders if _is_own(folder, prefixes)]


def _is_own(folder: ImapFolder, prefixes: list[list[str]]) -> bool:
    """The longest prefix that fits decides. On Cyrus the shared folders may have the empty one."""
    name = (folder.mailbox + folder.separator).casefold()
    own, *foreign = (
        max((len(prefix) for prefix in kind if name.startswith(prefix.casefold())), default=-1) for kind in prefixes
    )
    return own >= max(foreign, default=-1)


def _personal_prefix(client: Client, folders: Iterable[ImapFolder]) -> str:
    """What a new folder's name must start with. A server that does not say is judged by the folders that it has."""
    if client.has_capability("NAMESPACE"):
        return next(iter(client.prefixes()[0]), "")
    inbox, *others = folders
    return INBOX + inbox.separator if roles.is_all_under_inbox([folder.names for folder in others]) else ""


# The store, which is the whole account, one of its folders, or one message.

_GMAIL = "X-GM-EXT-1"  # The capability by which it is known.
_GMAIL_ARCHIVE = "Archive"  # The folder that is reported for a message that lies only in All Mail.


class Imap(Store):
    is_remote = True

    def __init__(self, address: str) -> None:
        self.account, self._folder, self._uid_validity, self._uid = parse_address(address)
        self.name, self.is_lasting, self.cache = "", not self._uid, Cache()
        self.account_key = self.account.owner()
        self._top: ImapFolder | None = None
        self.title = self.key = self._url(self._folder)

    def connect(self, login: Login | None) -> None:
        from nbspam.stores.imap.connection import connection_to

        if login is None:
            raise StoreError(f"{self.title} is on a server, which this command does not connect to")
        self.connection = connection_to(self.account, login)
        self.connection.open()
        if self._folder:
            self._top = self._named_folder()
            self.title = self.key = self._url(self._top.path)

    def holds(self, mailbox: str) -> bool:
        return mailbox == self.account_key

    def entries(self, leave_out: Set[str] = frozenset()) -> Iterator[Entry]:
        folders = self.connection.read(_list_folders)
        uses = {folder.names: folder.special_use for folder in folders if folder.special_use}
        depth = 0
        if top := self._top:
            depth = len(top.names)
            # The store is one folder and those inside it. It is named as in Maildir++, such as `.Work.Club`.
            self.name = "".join("." + name for name in roles.with_special_uses(top.names, uses))
            folders = [folder for folder in folders if folder == top or (_is_below(folder, top) and not self._uid)]
        self.special_uses = {folder.names[depth:]: folder.special_use for folder in folders if folder.special_use}
        apart = [folder for folder in folders if self.account.url(folder.path) in leave_out]
        for folder in folders:
            if not any(folder == other or _is_below(folder, other) for other in apart):
                place = (self.name, *folder.names[depth:])
                try:
                    yield from self.folder_entries(folder, place)
                except Refused as fault:
                    yield Entry(self.account.url(folder.path), place, problem=str(fault))

    def fetch(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        return download(self.connection, self.cache, entries)

    def is_rationed(self) -> bool:
        return self.connection.offers(_GMAIL)

    def folder_entries(self, folder: ImapFolder, place: Names) -> list[Entry]:
        url = self.account.url(folder.path)
        if not folder.mailbox.isascii():
            raise Refused("the server has not encoded the folder's name as IMAP requires")
        has_archive = folder.has_all_mail and not self._folder and self.connection.offers(_GMAIL)
        self.archives_deleted_mail = self.archives_deleted_mail or has_archive
        listing = Listing(self.connection, self.cache, folder.mailbox, labels=has_archive)
        listed = listing.one(self._uid) if self._uid else listing.all()
        uid_validity = listing.numbers.uid_validity
        if self._uid and not (listed and self._uid_validity in (0, uid_validity)):
            raise StoreError(f"there is no longer a message at {self.title}; list the folder again")
        marks = {flags: imap_marks(flags.encode("latin-1").split()) for flags in {each.flags for each in listed}}
        return [
            Entry(
                f"{url};UIDVALIDITY={uid_validity}/;UID={each.uid}",
                (self.name, _GMAIL_ARCHIVE) if has_archive and not each.has_label else place,
                Reference(uid_validity, each.uid, each.size, self.account_key, folder.mailbox).packed(),
                problem=each.problem,
                marks=marks[each.flags],
                date=each.date,
                size=min(each.size, limits.MESSAGE_BYTES),
            )
            for each in listed
        ]

    def _url(self, folder: str) -> str:
        return self.account.url(folder) + (f"/;UID={self._uid}" if self._uid else "")

    def _named_folder(self) -> ImapFolder:
        """The address may name it as the server does, or as `train` shows it, or without a prefix."""
        folders, wanted = self.connection.read(_list_folders), roles.plain_name(tuple(self._folder.split("/")))
        named = [folder for folder in folders if folder.path == self._folder]
        named += [folder for folder in folders if roles.plain_name(folder.names) == wanted]
        if not named:
            raise StoreError(
                f"there is no folder {self.title}; `nbspam train --dry-run {self.account.url()}` lists them"
            )
        return named[0]


def _is_below(folder: ImapFolder, outer: ImapFolder) -> bool:
    """No folder counts as below the inbox, since some servers put them all there."""
    has_subfolders = outer.mailbox != INBOX and bool(outer.separator)
    return has_subfolders and folder.mailbox.startswith(outer.mailbox + outer.separator)


# The mailbox that `sort` uses. Nothing else changes anything on a server.

# RFC 2177 allows 29 minutes, but routers forget a quiet connection far sooner.
_IDLE_SECONDS = 60
_POLL_SECONDS = 15
# The latest 200 messages of the last week are judged at once. Older ones are a backlog, which may take several runs.
_LATEST, _LATEST_SECONDS = 200, 7 * 86_400


class ImapMailbox(Mailbox):
    def __init__(self, address: str, login: Login, cache: Cache, backlog_seconds: float) -> None:
        account, folder, _, uid = parse_address(address)
        self.address, self.key = account.url(), account.owner()
        if uid or folder.upper() not in ("", INBOX):
            raise StoreError(f"{folder} is a folder, not an inbox; give the whole account, as {self.address}")
        self._store, self._login, self._backlog_seconds = Imap(self.address), login, backlog_seconds
        self._store.cache = cache
        self._folders: dict[Names, ImapFolder] = {}
        self._is_idling = self._has_told_of_backlog = False

    def connect(self) -> None:
        self._store.connect(self._login)
        self._connection = self._store.connection

    def may_be(self, key: str) -> bool:
        """Any maildir, whose key is a path, may be a synced copy. The same user on another host may be this one."""
        return key.startswith("/") or key.partition("@")[0] == self.key.partition("@")[0]

    def folders(self) -> dict[Names, str]:
        self._folders = {folder.names: folder for folder in self._connection.read(_list_folders)}
        return {names: folder.special_use for names, folder in self._folders.items() if folder.mailbox != INBOX}

    def is_surely_own(self, folder: Names) -> bool:
        is_told = self._connection.offers("NAMESPACE") or bool(self._folders[folder].special_use)
        return is_told or roles.is_placed_as_own(folder, self._folders)

    def entries(self, folder: Names = ()) -> list[Entry]:
        entries = self._store.folder_entries(self._folders[folder] if folder else ImapFolder(INBOX, ""), ("", *folder))
        return [entry for entry in entries if entry.problem != IS_STUB]

    def fetch(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        return self._store.fetch(entries)

    def fetch_in_turn(self, entries: list[Entry]) -> Iterator[Entry]:
        recent = time.time() - _LATEST_SECONDS
        allowance, deadline = Allowance(self._store.cache, "sort", self.key), time.monotonic() + self._backlog_seconds
        newest_first = sorted(entries, key=attrgetter("date"))[::-1]
        is_small = len(entries) <= _LATEST and sum(entry.size for entry in entries) < allowance.left
        latest = {entry.fingerprint for entry in newest_first[:_LATEST] if is_small or entry.date > recent}
        yield from self._store.fetch(entry for entry in entries if entry.fingerprint in latest)
        backlog = [entry for entry in newest_first if entry.fingerprint not in latest]
        left = len(backlog)
        try:
            for entry in self._store.fetch(backlog) if backlog and allowance.left > 0 else ():
                allowance.spend(entry.size)
                left -= 1
                yield entry
                if allowance.left <= 0 or time.monotonic() > deadline:
                    break
        finally:
            if left < len(backlog):
                allowance.save()
        if left and not self._has_told_of_backlog:
            report(f"{left:,} older messages in {self.address} are left for later runs to judge")
            self._has_told_of_backlog = True

    def create(self, folder: Names) -> Names:
        def request(client: Client) -> ImapFolder:
            separator = self._folders[INBOX,].separator or "-"
            prefix = _personal_prefix(client, self._folders.values())
            new = ImapFolder(prefix + roles.to_modified_utf7(separator.join(folder)), separator)
            if not _own_folders([new], client):
                raise Refused("it is among the folders that others share")
            client.create_folder(new.mailbox)
            return new

        created = self._connection.change(request)
        # Many clients show only the folders that are subscribed.
        with suppress(Refused), self._connection.session() as client:
            client.subscribe_folder(created.mailbox)
        self._folders[created.names] = created
        return created.names

    def move(self, entry: Entry, folder: Names) -> bool:
        message, destination = Reference.of(entry), self._folders[folder].mailbox if folder else INBOX

        def request(client: Client) -> str:
            self._connection.select(message.mailbox, message.uid_validity, writable=True)
            flags = client.items_of([message.uid], "FLAGS").get(message.uid, {}).get(b"FLAGS")
            marks = DELETED if flags is None else imap_marks(flags)
            if marks & DELETED or (folder and marks & VOUCHED_FOR):
                return ""
            if client.has_capability("MOVE"):
                client.move([message.uid], destination)
                return "moved"
            client.copy([message.uid], destination)
            return "copied"

        if (done := self._connection.change(request)) == "copied":
            self._remove_original(message)
        return bool(done)

    def finish_move(self, entry: Entry, folder: Names) -> bool:
        alike = [other for other in self.entries(folder) if other.size == entry.size and not other.marks & DELETED]
        [original] = self._store.fetch([entry])
        if not original.data or not any(other.data == original.data for other in self._store.fetch(alike)):
            return False
        self._remove_original(Reference.of(entry))
        return True

    def stamp(self) -> object:
        return self._connection.examine(INBOX)

    def listen(self) -> tuple[int | None, float]:
        # IMAPClient's own `idle_check` loses a line that comes in pieces, and takes a closed socket for a quiet one.
        with suppress(Refused), self._connection.session() as client:
            if client.has_capability("IDLE") and self._connection.is_selected(INBOX):
                has_news, self._is_idling = client.start_idling(), True
                return client.socket().fileno(), 0 if has_news else _IDLE_SECONDS
        return None, _POLL_SECONDS

    def stop_listening(self) -> bool:
        if not self._is_idling:
            return False
        self._is_idling = False
        with self._connection.session() as client:
            return client.stop_idling()

    def _remove_original(self, message: Reference) -> None:
        """Expunge the original. Without UIDPLUS it is only marked as deleted, since EXPUNGE would remove others too."""

        def request(client: Client) -> None:
            self._connection.select(message.mailbox, message.uid_validity, writable=True)
            client.delete_messages([message.uid], silent=True)
            if client.has_capability("UIDPLUS"):
                client.uid_expunge([message.uid])

        try:
            self._connection.change(request)
        except Refused as fault:
            # Refused would say that nothing has changed, and the next run would then copy the message again.
            raise StoreError(f"copied a message, but cannot take it out of {message.mailbox}: {fault}") from None
