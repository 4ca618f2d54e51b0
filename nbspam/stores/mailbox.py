"""What `sort` needs of a store: an inbox, and folders to move its mail to."""

from abc import abstractmethod
from collections.abc import Collection, Iterable
from typing import Protocol

from nbspam.stores.roles import GMAIL_FOLDERS, SENT, TRASH, meaning_of
from nbspam.stores.store import Entry

Names = tuple[str, ...]  # A folder's, from the outermost.

# Where Cyrus, Dovecot, Courier and Exchange show folders that are not the owner's.
_SHARED = {"shared", "shared folders", "public", "public folders", "user", "users", "other users"}


def plain_name(folder: Names) -> str:
    """Without case, or the INBOX that some servers put every folder under."""
    names = [name.casefold() for name in folder]
    return "/".join(names[names[:1] == ["inbox"] :])


def is_named_as_shared(folder: Names) -> bool:
    return bool(folder) and folder[0].casefold().lstrip("#") in _SHARED


def is_all_under_inbox(folders: Collection[Names]) -> bool:
    """Whether the owner's folders are: by where Sent and Trash lie, or else all of them."""
    telling = [folder for folder in folders if len(folder) < 3 and meaning_of(folder[-1]) in (SENT, TRASH)] or folders
    return bool(telling) and all(folder[0].casefold() == "inbox" for folder in telling)


def is_placed_as_own(folder: Names, folders: Collection[Names]) -> bool:
    """Where nothing says whose a folder is. Shared ones lie inside a folder of any name, or outside the inbox."""
    if folder[0].casefold() == "inbox" or folder[0] in GMAIL_FOLDERS:
        return True
    others = [other for other in folders if other != folder and not is_named_as_shared(other)]
    has_own_under_inbox = is_all_under_inbox(others) and any(meaning_of(other[-1]) for other in others)
    return len(folder) == 1 and not has_own_under_inbox


class Mailbox(Protocol):
    address: str  # Of the store that has all its folders.
    key: str  # The same for every way of addressing it.

    def connect(self) -> None:
        """Before anything else."""
        return

    @abstractmethod
    def may_be(self, key: str) -> bool:
        """False only if that is surely another mailbox, rather than this one by an old name or a synced copy."""

    @abstractmethod
    def folders(self) -> dict[Names, str]:
        """All but the inbox, each with its special use, if it has one."""

    @abstractmethod
    def entries(self, folder: Names = ()) -> list[Entry]:
        """Those of the inbox or of one of `folders`, with their dates and the UNREAD mark."""

    @abstractmethod
    def is_surely_own(self, folder: Names) -> bool:
        """Of one of `folders`. Mail goes to any other only if the owner has named it in full."""

    @abstractmethod
    def fetch(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        """The same entries with their data."""

    def fetch_in_turn(self, entries: list[Entry]) -> Iterable[Entry]:
        """The same, but from a server the latest come first, and a backlog may be left for later runs."""
        return self.fetch(entries)

    @abstractmethod
    def create(self, folder: Names) -> Names:
        """Returns its names with any prefix that it had to have. Raises Refused."""

    @abstractmethod
    def move(self, entry: Entry, folder: Names) -> bool:
        """To one of `folders`, or with no names back to the inbox. Refused means that nothing changed.

        False if the owner has meanwhile moved or deleted it, or has vouched for it in the inbox.
        """

    def finish_move(self, entry: Entry, folder: Names) -> bool:
        """If an interrupted move got as far as a copy in the folder, remove the original."""
        return False

    @abstractmethod
    def stamp(self) -> object:
        """Changes when the inbox does."""

    def listen(self) -> tuple[int | None, float]:
        """Start to wait for a change: a socket on which any news will come, and the seconds until the next look."""
        return None, 1

    def stop_listening(self) -> bool:
        """Say whether there was news."""
        return False
