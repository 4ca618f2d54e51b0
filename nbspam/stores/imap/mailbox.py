"""An IMAP account as `sort` uses it. Nothing else changes anything on a server."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import TYPE_CHECKING

from nbspam.errors import StoreError, report
from nbspam.stores.imap.messages import Reference
from nbspam.stores.imap.store import INBOX, Imap, ImapFolder, is_own, list_folders, personal_prefix
from nbspam.stores.login import Address, Login
from nbspam.stores.marks import DELETED, VOUCHED_FOR, imap_marks
from nbspam.stores.roles import Names, is_named_as_shared, is_placed_as_own, to_modified_utf7
from nbspam.stores.store import IS_STUB, Allowance, Cache, Entry, Mailbox, Refused

if TYPE_CHECKING:
    from nbspam.stores.imap.connection import Client

# RFC 2177 allows 29 minutes, but routers forget a quiet connection far sooner.
_IDLE_SECONDS = 60
_POLL_SECONDS = 15
# The latest 200 messages of the last week are judged at once. Older ones are a backlog, which may take several runs.
_LATEST, _LATEST_SECONDS = 200, 7 * 86_400


class ImapMailbox(Mailbox):
    def __init__(self, address: Address, login: Login, cache: Cache, backlog_seconds: float) -> None:
        self.address, self.key = address.account.url(), address.account.owner()
        if address.uid or address.folder.upper() not in ("", INBOX):
            raise StoreError(f"{address.folder} is a folder, not an inbox; give the whole account, as {self.address}")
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
        self._folders = {folder.names: folder for folder in self._connection.read(list_folders)}
        return {names: folder.special_use for names, folder in self._folders.items() if folder.mailbox != INBOX}

    def is_surely_own(self, folder: Names) -> bool:
        has_namespaces = self._connection.read(lambda client: client.has_capability("NAMESPACE"))
        return bool(has_namespaces or self._folders[folder].special_use) or is_placed_as_own(folder, self._folders)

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
        def request(client: "Client") -> ImapFolder:
            separator, prefix = self._folders[INBOX,].separator or "-", personal_prefix(client, self._folders.values())
            new = ImapFolder(prefix + to_modified_utf7(separator.join(folder)), separator)
            has_namespaces = client.has_capability("NAMESPACE")
            if not (is_own(new, client.prefixes()) if has_namespaces else not is_named_as_shared(new.names)):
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

        def request(client: "Client") -> str:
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
        return self._connection.read(lambda _: self._connection.select(INBOX))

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

        def request(client: "Client") -> None:
            self._connection.select(message.mailbox, message.uid_validity, writable=True)
            client.delete_messages([message.uid], silent=True)
            if client.has_capability("UIDPLUS"):
                client.uid_expunge([message.uid])

        try:
            self._connection.change(request)
        except Refused as fault:
            # Refused would say that nothing has changed, and the next run would then copy the message again.
            raise StoreError(f"copied a message, but cannot take it out of {message.mailbox}: {fault}") from None
