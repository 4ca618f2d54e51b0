"""What every kind of store provides: a `Store` lists each message as an `Entry`, and a `Mailbox` can move it."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple, Protocol

from xxhash import xxh3_128_hexdigest

from nbspam.errors import StoreError, printable
from nbspam.mail.message import Message
from nbspam.stores.containers import COMPRESSED, check_not_mdbox, unread_format
from nbspam.stores.login import Login
from nbspam.stores.marks import DELETED, header_marks
from nbspam.stores.roles import Names

IS_DELETED = "it is marked as deleted"
IS_STUB = "it is Exchange's stand-in for an item that is not mail"
_LARGEST_STUB = 10_000
_STUB_FIELD = rb'(?m)^(?:Subject: Retrieval using the IMAP4 protocol failed|From: "?Microsoft Exchange Server[^@\n]*$)'

has_table_name = re.compile(r"(?is).*\.(?:csv|tsv|tab|psv)" + COMPRESSED).fullmatch


class Refused(StoreError):
    """A store would not do something, and is as it was."""


class Unreachable(StoreError):
    """A server does not answer, but may later."""

    seconds = 0.0  # How long it has asked to be left alone.


class WrongPassword(StoreError):
    """Trying it again and again could get the account locked."""


class Dropped(Unreachable):
    """A server has closed the connection in the middle of a request."""


class Entry(NamedTuple):
    """One message in a store, which may not have been read yet."""

    location: str  # For people, and for `read`.
    folder: Names  # The store's own name, then the names of the folders inside it that lead here.
    # Changes if the message does, and stays the same when it is only flagged. Empty for what is not a message.
    fingerprint: bytes = b""
    data: bytes = b""
    read: Callable[[str], tuple[bytes, int]] | None = None  # Gets the data later, and any marks in it.
    problem: str = ""
    marks: int = 0  # From marks.py.
    label: str = ""  # From a store that labels each message, as a corpus's index does.
    may_be_text: bool = False  # Whether it is plain text if it is not mail.
    occurrence: int = 0  # Only for a table's row: 1 for the first row with this text, 2 for the second, and so on.
    date: int = 0  # When it reached the store, in seconds since 1970, if that is known.
    size: int = 0  # On a server: about how much there is to download.
    is_header_only: bool = False  # Whether a server need not send the rest.

    def loaded(self) -> "Entry":
        """This entry with its data and all its marks, or with the reason that there is none."""
        if self.occurrence:
            return self
        try:
            data, marks = self.read(self.location) if self.read else (self.data, 0)
        except StoreError as fault:
            return self._replace(problem=str(fault), read=None)
        return self._replace(data=data, read=None, marks=self.marks | marks | header_marks(data))

    def row_text(self) -> str:
        """The text of a table's row. It is empty for any other entry."""
        return self.data.decode("utf-8", "surrogateescape") if self.occurrence else ""

    def message(self) -> Message:
        """The entry as a message. Raises StoreError, with the cause alone, if it is neither mail nor a text."""
        entry = self.loaded() if self.read else self
        if entry.problem or entry.marks & DELETED:
            raise StoreError(entry.problem or IS_DELETED)
        data = entry.data
        if entry.occurrence:
            return Message(entry.row_text(), is_row=True)
        if is_stub(data):
            raise StoreError(IS_STUB)
        check_not_mdbox(data, entry.location)
        message = Message(data)
        if message.headers.are_of_mail():
            return message
        if entry.may_be_text:
            from nbspam.stores.tables.rows import decoded

            if text := decoded(data, errors="replace").strip():
                return Message(text)
        if advice := unread_format(data):
            raise StoreError(advice)
        if has_table_name(entry.location):
            raise StoreError("it is a table, which is only read when it is given by its own path")
        raise StoreError("it is not mail" if data.strip() else "it is empty")


def readable_messages(entries: Iterable[Entry]) -> Iterator[tuple[Entry, Message]]:
    """Each entry with its message. Those that cannot be read are passed over."""
    for entry in entries:
        with suppress(StoreError):
            yield entry, entry.message()


def is_stub(data: bytes) -> bool:
    """Exchange shows each appointment or contact as one of these. Mail that only poses as one has a Received field."""
    if len(data) > _LARGEST_STUB or b"IMAP4" not in data:
        return False
    header = re.split(rb"\n\r?\n", data, maxsplit=1)[0]
    return bool(re.search(_STUB_FIELD, header)) and not re.search(rb"(?im)^received:", header)


# What is remembered of servers between runs, so as to ask less of them. It holds no text from mail.

# Gmail suspends IMAP for a day after 2,500 MB. `train` and `sort` may each take this much older mail from an account,
# which leaves room for new mail and for the owner's own clients.
DAILY_BYTES = 500 * 10**6
_HOUR = 3600


class Cache:
    """A folder of small files beside the model, which is safe to delete. Without a model it is kept in memory."""

    def __init__(self, model: str = "") -> None:
        self._folder = model and os.path.realpath(model) + ".cache"
        self._unsaved: dict[str, Any] = {}

    def get(self, key: str) -> Any:
        """What was kept, or None if that is missing or damaged."""
        import json
        import zlib

        if key not in self._unsaved and self._folder:
            with suppress(OSError, ValueError, zlib.error), open(self._path(key), "rb") as file:
                return json.loads(zlib.decompress(file.read()))
        return self._unsaved.get(key)

    def put(self, key: str, value: object) -> None:
        import json
        import zlib

        self._unsaved[key] = value
        if self._folder:
            with suppress(OSError):
                for folder in (os.path.dirname(self._folder), self._folder):
                    os.makedirs(folder, mode=0o700, exist_ok=True)
                # A reader that finds half a file takes it for damaged, so no lock is needed.
                flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
                with open(os.open(self._path(key), flags, 0o600), "wb") as file:
                    file.write(zlib.compress(json.dumps(value).encode(), 1))
                del self._unsaved[key]

    def _path(self, key: str) -> str:
        return os.path.join(self._folder, xxh3_128_hexdigest(os.fsencode(key)))


class Allowance:
    """How much one job may still download from one account, given what it has taken in the last 24 hours."""

    def __init__(self, cache: Cache, job: str, account: str) -> None:
        self._cache, self._key = cache, f"{job} {account}"
        self._hour = int(time.time() // _HOUR)
        self._spent = {hour: size for hour, size in cache.get(self._key) or () if 0 <= self._hour - hour <= 24}

    @property
    def left(self) -> int:
        return DAILY_BYTES - int(sum(self._spent.values()))

    def spend(self, size: int) -> None:
        self._spent[self._hour] = self._spent.get(self._hour, 0) + size

    def save(self) -> None:
        self._cache.put(self._key, list(self._spent.items()))


# The two interfaces: a store is read, and a mailbox is sorted.


class TableOptions(NamedTuple):
    """What the user has said of their tables. The rest is found out."""

    label_column: str | None = None
    text_columns: Sequence[str] = ()
    encoding: str | None = None
    delimiter: str | None = None


class Store:
    """Somewhere that messages lie. `sources.store_at` says which kind of store an address names."""

    title: str  # As people know it.
    name: str  # Its last component, which may give it a role as a folder's name does.
    key: str  # The same for every way of addressing this store, and an address itself.
    is_lasting: bool = True  # Whether that address will name the same store another day.
    is_stream: bool = False  # Whether its entries are in order of arrival, copies and all.
    is_remote: bool = False
    cache: Cache  # Only a remote store has this.
    account_key: str  # Only a remote store has this. It is the same for all the folders of one account.
    archives_deleted_mail: bool = False  # As Gmail does.
    description: str = ""  # Of a table: which columns were taken.
    # For each folder that the store itself says is for junk, sent mail or the like, a name with that role.
    special_uses: Mapping[Names, str] = {}

    def connect(self, login: Login | None) -> None:
        """A remote store logs in here. Without a login it refuses, so that only commands that ask use the network."""

    def choose_columns(
        self, options: TableOptions, roles: Mapping[str, str], takes_labels: bool, needs_labels: bool
    ) -> None:
        """Called before `entries`. A table reads its file here, and `roles` give classes to its labels.

        If `takes_labels` is false, a column of labels is ignored, except that it is kept out of the texts.
        """

    def keep_learnt_rows(self, is_learnt: Callable[[Entry], bool]) -> None:
        """Called before `choose_columns`. A table then lists a row that an earlier release learnt as it was learnt."""

    def holds(self, mailbox: str) -> bool:
        """Whether the inbox of the mailbox with this key is in this store."""
        return f"{mailbox}/".startswith(printable(self.key) + "/")

    def entries(self, leave_out: Set[str] = frozenset()) -> Iterator[Entry]:
        """List every message cheaply, in a fixed order. `leave_out` has the keys of inner stores to pass over."""
        raise NotImplementedError

    def fetch(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        """The same entries in the same order, ready for `Entry.message`. A remote store downloads them here."""
        return entries

    def is_rationed(self) -> bool:
        """Whether it is known to shut out a client that downloads too much."""
        return False


class Mailbox(Protocol):
    """What `sort` needs of a store: an inbox, and folders to move its mail to."""

    address: str  # Of the store that has all its folders.
    key: str  # The same for every way of addressing it.

    def connect(self) -> None:
        """Called before any other method."""
        return

    def may_be(self, key: str) -> bool:
        """Whether the key may be this mailbox's, if only under an old name or as a synced copy."""

    def folders(self) -> dict[Names, str]:
        """Every folder but the inbox, with the special use that the server gives it, if any."""

    def entries(self, folder: Names = ()) -> list[Entry]:
        """The messages in the inbox or in one of `folders`, with their dates and the UNREAD mark."""

    def is_surely_own(self, folder: Names) -> bool:
        """Whether the folder is surely not shared. Mail goes to any other only if the owner names it in full."""

    def fetch(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        """The same entries with their data."""

    def fetch_in_turn(self, entries: list[Entry]) -> Iterable[Entry]:
        """Like `fetch`, but a server sends the latest first, and may leave a backlog for later runs."""
        return self.fetch(entries)

    def create(self, folder: Names) -> Names:
        """Make a folder, and return its names with any prefix that the server requires. Raises Refused."""

    def move(self, entry: Entry, folder: Names) -> bool:
        """Move a message to one of `folders`, or to the inbox if `folder` is empty. Refused means no change.

        Returns False if the owner has meanwhile moved or deleted it, or vouched for it in the inbox.
        """

    def finish_move(self, entry: Entry, folder: Names) -> bool:
        """If an interrupted move got as far as a copy in the folder, remove the original."""
        return False

    def stamp(self) -> object:
        """A value that changes whenever the inbox does."""

    def listen(self) -> tuple[int | None, float]:
        """Start to wait for a change. Returns any socket that news will come on, and the seconds to wait at most."""
        return None, 1

    def stop_listening(self) -> bool:
        """Say whether there was news."""
        return False


def open_for_owner(path: str) -> BinaryIO:
    """Open a file to write, or make it, without emptying it. Root leaves it to the owner of its folder."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    if not os.fstat(descriptor).st_uid:
        chown_like(descriptor, os.stat(os.path.dirname(path)))
    return open(descriptor, "wb")


def chown_like(file: str | int, like: os.stat_result) -> None:
    """Give a file the owner of another, if we may, so that the owner can use what root's cron job makes."""
    with suppress(OSError):
        os.chown(file, like.st_uid, like.st_gid)
