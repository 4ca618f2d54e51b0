"""An IMAP account, one of its folders, or one message, as a store to read."""

from collections.abc import Iterable, Iterator, Set
from typing import TYPE_CHECKING, NamedTuple

from nbspam import limits
from nbspam.errors import StoreError
from nbspam.stores.imap.messages import Listing, Reference, download
from nbspam.stores.login import Login, parse_address
from nbspam.stores.marks import imap_marks
from nbspam.stores.roles import (
    from_modified_utf7,
    is_all_under_inbox,
    is_named_as_shared,
    name_parts,
    plain_name,
    with_special_uses,
)
from nbspam.stores.store import Cache, Entry, Refused, Store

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
        return from_modified_utf7(self.mailbox)

    @property
    def names(self) -> tuple[str, ...]:
        """The names that its copy in a maildir would have."""
        levels = self.mailbox.split(self.separator) if self.separator else [self.mailbox]
        return tuple(name for level in levels for name in name_parts(level)) or (self.path,)


def list_folders(client: "Client") -> list[ImapFolder]:
    """The inbox first. Folders that others share are left out, since their mail is not the owner's."""
    folders = {INBOX: ImapFolder(INBOX, "")}
    for flags, separator, name in sorted(client.folders(), key=lambda listed: listed[2]):
        mailbox = INBOX if name.upper() == INBOX else name
        if mailbox == INBOX or not flags & _HOLDS_NO_MAIL:
            use = next((use for flag, use in _SPECIAL_USES.items() if flag in flags and mailbox != INBOX), "")
            folders[mailbox] = ImapFolder(mailbox, separator, use, b"\\all" in flags)
    if client.has_capability("NAMESPACE"):
        prefixes = client.prefixes()
        return [folder for folder in folders.values() if folder.mailbox == INBOX or is_own(folder, prefixes)]
    return [folder for folder in folders.values() if not is_named_as_shared(folder.names)]


def is_own(folder: ImapFolder, prefixes: list[list[str]]) -> bool:
    """The longest prefix that fits decides. On Cyrus the shared folders may have the empty one."""
    name = (folder.mailbox + folder.separator).casefold()
    own, *foreign = (
        max((len(prefix) for prefix in kind if name.startswith(prefix.casefold())), default=-1) for kind in prefixes
    )
    return own >= max(foreign, default=-1)


def personal_prefix(client: "Client", folders: Iterable[ImapFolder]) -> str:
    """What a new folder's name must start with. A server that does not say is judged by the folders that it has."""
    if client.has_capability("NAMESPACE"):
        return next(iter(client.prefixes()[0]), "")
    inbox, *others = folders
    return INBOX + inbox.separator if is_all_under_inbox([folder.names for folder in others]) else ""


# The store.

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
        return mailbox == self.account.owner()

    def entries(self, leave_out: Set[str] = frozenset()) -> Iterator[Entry]:
        folders = self.connection.read(list_folders)
        uses = {folder.names: folder.special_use for folder in folders if folder.special_use}
        top, depth = self._top, len(self._top.names) if self._top else 0
        if top:
            # The store is one folder and those inside it. It is named as in Maildir++, such as `.Work.Club`.
            self.name = "".join("." + name for name in with_special_uses(top.names, uses))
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
        return self._is_gmail()

    def folder_entries(self, folder: ImapFolder, place: tuple[str, ...]) -> list[Entry]:
        url, owner = self.account.url(folder.path), self.account.owner()
        if not folder.mailbox.isascii():
            raise Refused("the server has not encoded the folder's name as IMAP requires")
        has_archive = folder.has_all_mail and not self._folder and self._is_gmail()
        self.archives_deleted_mail = self.archives_deleted_mail or has_archive
        listing = Listing(self.connection, self.cache, folder.mailbox, labels=has_archive)
        listed, uid_validity = listing.one(self._uid) if self._uid else listing.all(), listing.uid_validity
        if self._uid and not (listed and self._uid_validity in (0, uid_validity)):
            raise StoreError(f"there is no longer a message at {self.title}; list the folder again")
        marks = {flags: imap_marks(flags.encode("latin-1").split()) for flags in {each.flags for each in listed}}
        return [
            Entry(
                f"{url};UIDVALIDITY={uid_validity}/;UID={each.uid}",
                (self.name, _GMAIL_ARCHIVE) if has_archive and not each.has_label else place,
                Reference(uid_validity, each.uid, each.size, owner, folder.mailbox).packed(),
                problem=each.problem,
                marks=marks[each.flags],
                date=each.date,
                size=min(each.size, limits.MESSAGE_BYTES),
            )
            for each in listed
        ]

    def _is_gmail(self) -> bool:
        return bool(self.connection.read(lambda client: client.has_capability("X-GM-EXT-1")))

    def _url(self, folder: str) -> str:
        return self.account.url(folder) + (f"/;UID={self._uid}" if self._uid else "")

    def _named_folder(self) -> ImapFolder:
        """The address may name it as the server does, or as `train` shows it, or without a prefix."""
        folders, wanted = self.connection.read(list_folders), plain_name(tuple(self._folder.split("/")))
        named = [folder for folder in folders if folder.path == self._folder]
        named += [folder for folder in folders if plain_name(folder.names) == wanted]
        if not named:
            raise StoreError(
                f"there is no folder {self.title}; `nbspam train --dry-run {self.account.url()}` lists them"
            )
        return named[0]


def _is_below(folder: ImapFolder, outer: ImapFolder) -> bool:
    """No folder counts as below the inbox, since some servers put them all there."""
    has_subfolders = outer.mailbox != INBOX and bool(outer.separator)
    return has_subfolders and folder.mailbox.startswith(outer.mailbox + outer.separator)
