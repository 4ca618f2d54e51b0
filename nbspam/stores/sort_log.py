"""What `sort` has judged and moved. It cannot add our header, so this log says what the header would.

It is an SQLite file beside the model: it outlasts a rebuild, and a move is logged without writing the model.
"""

import fcntl
import os
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from nbspam.errors import DAMAGE_REMEDY, NbspamError, report
from nbspam.stores.store import open_for_owner

if TYPE_CHECKING:
    from nbspam.stores.checked_database import CheckedDatabase

# A move is logged before it is made, so none goes unlogged. `train` notes when the owner has moved it back, and when
# the message has left its new folder in any other way.
STARTED, DONE, RESCUED, GONE = "started", "done", "rescued", "gone"
UNDONE = "undone"  # By `sort --undo`.
_UNJUDGED = " unjudged"
# Of the deliveries of mail that is in no store, this many of the latest are kept: they may come back from Trash.
_KEPT_AFTER_LEAVING = 1_000
_DELIVERY = re.compile(rf"[0-9a-f]{{16}}(?: -?[0-9]+){{1,2}}(?:{_UNJUDGED})?")
_COLUMN_TYPES: dict[str, tuple[Any, ...]] = {
    "inboxes": (str, int),
    "seen": (str, bytes, int),
    "left_in_inbox": (str,),
    "moves": (str, str, bytes, str, float, str, int, int | float, str),
}
# Damage is found by comparing a file with this, so a table must not be added, dropped or moved without a migration.
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS inboxes (inbox TEXT PRIMARY KEY, since INTEGER);
    CREATE TABLE IF NOT EXISTS seen (
        inbox TEXT, fingerprint BLOB, is_too_old INTEGER, PRIMARY KEY (inbox, fingerprint)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS left_in_inbox (delivery TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS moves (
        delivery TEXT, inbox TEXT, fingerprint BLOB, label TEXT, score REAL, folder TEXT, date INTEGER, time INTEGER,
        state TEXT, PRIMARY KEY (inbox, fingerprint));
    CREATE INDEX IF NOT EXISTS moves_by_delivery ON moves (delivery);
"""


class Delivery(NamedTuple):
    """Stays the same wherever a message is moved, and differs if the same message is sent again."""

    identity: int
    arrival: int
    route: int = 0  # Earlier releases did not log it.

    def __str__(self) -> str:
        return f"{self.identity:016x} {self.arrival} {self.route}"

    @classmethod
    def parse(cls, text: str) -> "Delivery":
        identity, *numbers = text.removesuffix(_UNJUDGED).split()
        return cls(int(identity, 16), *map(int, numbers))


class Move(NamedTuple):
    delivery: str
    inbox: str  # A mailbox's key.
    fingerprint: bytes  # The one that it had in the inbox.
    label: str
    score: float
    folder: str
    date: int  # The message's, by its store.
    time: float  # When its run began.
    state: str = STARTED

    @property
    def identity(self) -> int:
        return Delivery.parse(self.delivery).identity


class SortLog:
    """Reading one that does not exist finds nothing, and makes no file."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._database: Any = None
        self._is_copy = False
        self._queued: list[tuple[str, Sequence[object]]] = []

    @contextmanager
    def writing(self, inbox: str, dry_run: bool = False) -> Iterator[None]:
        """Wait for any other `sort` of this inbox. A dry run writes to a copy in memory."""
        with ExitStack() as stack:
            with self._as_our_error():
                if not self._file().spare() and self.is_damaged():
                    # It might junk again what the owner has just moved back.
                    raise NbspamError(f"sort's log {self.path} is damaged, and has no spare copy; {DAMAGE_REMEDY}")
                self._is_copy = dry_run
                self._database = self._opened_copy() if dry_run else self._opened(create=True)
                lock = None if dry_run else stack.enter_context(open_for_owner(self.path + ".lock"))
            stack.callback(self.close)
            if lock:
                fcntl.lockf(lock, fcntl.LOCK_EX, 1, zlib.crc32(inbox.encode()))
                os.utime(lock.fileno())
                self._queue("INSERT OR IGNORE INTO inboxes VALUES (?, ?)", inbox, int(time.time()))
            yield

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Hold a lock by which `doctor` can tell that `sort --watch` is running."""
        with self._as_our_error():
            os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
            lock = open_for_owner(self.path + ".watch")
        with lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield

    def is_watched(self) -> bool:
        try:
            with open(self.path + ".watch", "rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as fault:
            return isinstance(fault, BlockingIOError)
        return False

    def last_run(self) -> float | None:
        return os.path.getmtime(lock) if os.path.exists(lock := self.path + ".lock") else None

    def inboxes(self) -> list[str]:
        """The keys of those that have been sorted."""
        return [inbox for (inbox,) in self._rows("SELECT inbox FROM inboxes")]

    def close(self) -> None:
        """Commits first."""
        self.commit()
        if self._database is not None:
            database, self._database = self._database, None
            with self._as_our_error(), closing(database):
                if not self._is_copy:
                    self._file().keep_spare(database)

    def commit(self) -> None:
        """Changes are queued and made together, so that nobody waits for the file while we wait for a server."""
        queued, self._queued = self._queued, []
        if queued and self._exists():
            with self._as_our_error(), self._database:
                for statement, values in queued:
                    self._database.execute(statement, values)

    def seen(self, inbox: str) -> dict[bytes, bool]:
        """The fingerprints that need no second look, and whether that is only because they had been read."""
        return dict(self._rows("SELECT fingerprint, is_too_old FROM seen WHERE inbox = ?", inbox))

    def note_seen(self, inbox: str, fingerprint: bytes, was_read: bool = False) -> None:
        self._queue("REPLACE INTO seen VALUES (?, ?, ?)", inbox, fingerprint, was_read)

    def forget_seen(self, inbox: str, fingerprints: Iterable[bytes]) -> None:
        for fingerprint in fingerprints:
            self._queue("DELETE FROM seen WHERE inbox = ? AND fingerprint = ?", inbox, fingerprint)

    def left(self, identity: int, only_judged: bool = False) -> list[str]:
        """The deliveries of a message that were seen in the inbox, and left there."""
        rows = self._rows("SELECT delivery FROM left_in_inbox WHERE delivery BETWEEN ? AND ?", *_span(identity))
        return [delivery for (delivery,) in rows if not (only_judged and delivery.endswith(_UNJUDGED))]

    def was_judged(self, delivery: Delivery) -> bool:
        """Whether it was found to belong in the inbox."""
        left = map(Delivery.parse, self.left(delivery.identity, only_judged=True))
        return any(each in (delivery, delivery._replace(route=0)) for each in left)

    def note_left(self, delivery: Delivery, is_judged: bool) -> None:
        self._queue("REPLACE INTO left_in_inbox VALUES (?)", str(delivery) + ("" if is_judged else _UNJUDGED))

    def judged(self) -> set[int]:
        """The identities of the messages that were found to belong in the inbox."""
        rows = self._rows("SELECT delivery FROM left_in_inbox")
        return {Delivery.parse(delivery).identity for (delivery,) in rows if not delivery.endswith(_UNJUDGED)}

    def all_moves(self) -> list[Move]:
        """The oldest first."""
        return self._moves("ORDER BY time")

    def moves(self) -> dict[int, list[Move]]:
        """Each message's moves by its identity, the oldest first."""
        moves = defaultdict(list)
        for move in self.all_moves():
            moves[move.identity].append(move)
        return dict(moves)

    def moves_of(self, identity: int) -> list[Move]:
        return self._moves("WHERE delivery BETWEEN ? AND ? ORDER BY time", *_span(identity))

    def unfinished(self, inbox: str) -> list[Move]:
        return self._moves("WHERE inbox = ? AND state = ?", inbox, STARTED)

    def note_move(self, move: Move, state: str) -> None:
        self._queue("REPLACE INTO moves VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *move._replace(state=state))

    def note_state(self, move: Move, state: str) -> None:
        """Change a move's state, unless the move has been undone since it was read."""
        statement = "UPDATE moves SET state = ? WHERE inbox = ? AND fingerprint = ? AND state != ?"
        self._queue(statement, state, move.inbox, move.fingerprint, UNDONE)

    def forget_move(self, move: Move) -> None:
        self._queue("DELETE FROM moves WHERE inbox = ? AND fingerprint = ?", move.inbox, move.fingerprint)

    def let_oldest_go(self, has_left: Callable[[int], bool]) -> None:
        """Drop the oldest rows of messages that are in no store any more. `has_left` says that of an identity."""
        for table, moment in (("left_in_inbox", "CAST(substr(delivery, 18) AS INTEGER)"), ("moves", "time")):
            rows = self._rows(f"SELECT delivery FROM {table} ORDER BY {moment}")
            left = [row for row in rows if has_left(int(row[0][:16], 16))]
            self._queued += [(f"DELETE FROM {table} WHERE delivery = ?", row) for row in left[:-_KEPT_AFTER_LEAVING]]

    def is_damaged(self) -> bool:
        with self._as_our_error():
            return os.path.exists(self.path) and self._file().is_damaged()

    def repair(self) -> str | None:
        """If it was damaged, say what has come of that."""
        if not self.is_damaged():
            return None
        with self._as_our_error():
            if self._file().mend():
                return f"sort's log {self.path} was damaged, and has been put back from its spare copy"
        return f"sort's log {self.path} was damaged, and has been mended, but may have lost some of what `sort` did"

    def _queue(self, statement: str, *values: object) -> None:
        self._queued.append((statement, values))

    def _moves(self, clauses: str, *values: object) -> list[Move]:
        return list(map(Move._make, self._rows(f"SELECT * FROM moves {clauses}", *values)))

    def _rows(self, query: str, *values: object) -> list[Any]:
        if not self._exists():
            return []
        with self._as_our_error():
            return list(self._database.execute(query, values))

    def _exists(self) -> bool:
        if self._database is None and os.path.exists(self.path):
            with self._as_our_error():
                self._database = self._opened()
        return self._database is not None

    def _file(self) -> "CheckedDatabase":
        from nbspam.stores.checked_database import CheckedDatabase

        return CheckedDatabase(self.path, _SCHEMA, _is_sound)

    def _opened(self, create: bool = False) -> Any:
        if create:
            os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
            self._file().create()
        if outcome := self.repair():
            report(outcome)
        return self._file().connect()

    def _opened_copy(self) -> Any:
        copy = self._file().connect(in_memory=True)
        if os.path.exists(self.path):
            with closing(self._opened()) as database:
                database.backup(copy)
        return copy

    @contextmanager
    def _as_our_error(self) -> Iterator[None]:
        import sqlite3

        try:
            yield
        except (OSError, sqlite3.OperationalError) as fault:
            cause = getattr(fault, "strerror", None) or fault
            raise NbspamError(
                f"cannot use sort's log {self.path}: {cause}; check its permissions and free space"
            ) from None
        except sqlite3.Error as fault:
            raise NbspamError(f"sort's log {self.path} is damaged ({fault}); {DAMAGE_REMEDY}") from None


def _is_sound(table: str, row: tuple[Any, ...]) -> bool:
    if not all(map(isinstance, row, _COLUMN_TYPES[table])):
        return False
    if table == "moves" and not (0 <= row[7] < 2**33 and row[8] in (STARTED, DONE, RESCUED, GONE, UNDONE)):
        return False
    return table in ("inboxes", "seen") or bool(_DELIVERY.fullmatch(row[0]))


def _span(identity: int) -> tuple[str, str]:
    """The least and the greatest text of a delivery of this message."""
    return f"{identity:016x} ", f"{identity:016x} ~"
