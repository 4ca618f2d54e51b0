"""Listing and downloading a folder's messages, in ways that set no flag and ask for little."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from nbspam import limits
from nbspam.stores.store import IS_STUB, Cache, Dropped, Entry, Refused, is_stub

if TYPE_CHECKING:
    from nbspam.stores.imap.connection import Client, Connection, Items

# This many UIDs fit the 8 kB that RFC 7162 advises for a command, and Yahoo's limit of 1,000 messages.
_LISTED_AT_ONCE = 700
_BATCH_MESSAGES, _BATCH_BYTES = 200, 2 * 2**20
# Each lost connection costs a new login, and providers ration those.
_MAX_DROPS_IN_A_ROW = 20
_GMAIL_LABELS, _GMAIL_MARKS = b"X-GM-LABELS", (b"\\Important", b"\\Starred")
_NOT_SENT = "the server has not sent it; if it is still there, the next run tries again"


class Reference(NamedTuple):
    """Which message an entry is. It travels as the entry's fingerprint."""

    uid_validity: int
    uid: int
    size: int
    owner: str
    mailbox: str

    def packed(self) -> bytes:
        return "\0".join(map(str, self)).encode()

    @classmethod
    def of(cls, entry: Entry) -> Reference:
        uid_validity, uid, size, owner, mailbox = entry.fingerprint.decode().split("\0")
        return cls(int(uid_validity), int(uid), int(size), owner, mailbox)


class Listed(NamedTuple):
    uid: int
    size: int = 0
    date: int = 0
    flags: str = ""
    has_label: bool = False  # Gmail shows a message without one in All Mail alone.
    problem: str = ""


class _Numbers(NamedTuple):
    """What a server says of a folder. Any number that it does not tell is 0."""

    uid_validity: int = 0
    uid_next: int = 0
    messages: int = 0
    modseq: int = 0


class Listing:
    """One folder's messages. The last run's list is kept, and only what has changed since is asked for."""

    def __init__(self, connection: Connection, cache: Cache, mailbox: str, labels: bool = False) -> None:
        self._connection, self._cache, self._mailbox = connection, cache, mailbox
        self._key = f"listing {connection.account.owner()} {mailbox}"
        self._changing = "FLAGS X-GM-LABELS" if labels else "FLAGS"
        kept: Any = cache.get(self._key) or ("", (), ())
        self._kept_items, numbers, rows = kept
        self.numbers = _Numbers(*numbers)
        self._rows: dict[int, Listed] = {row[0]: Listed._make(row) for row in rows}

    def one(self, uid: int) -> list[Listed]:
        self.numbers, self._rows = _Numbers(*self._connection.examine(self._mailbox)), {}
        return self._listed([uid])

    def all(self) -> list[Listed]:
        """All the folder's messages, in the order in which they reached it."""
        if self._kept_items != self._changing:
            self.numbers, self._kept_items = _Numbers(), self._changing
        if self._connection.read(self._is_unchanged):
            return list(self._rows.values())
        before = self.numbers
        self.numbers = _Numbers(*self._connection.examine(self._mailbox))
        if not before.uid_validity or before.uid_validity != self.numbers.uid_validity:
            self._rows = {}
        changed = self._connection.read(partial(self._changed_since, before.modseq))
        if changed is None:
            uids = self._connection.read(partial(self._uids, []))
            stale = [uid for uid in uids if uid in self._rows]
            changed = {uid: items for uid, items in self._fetched(stale, self._changing) if not isinstance(items, str)}
        else:
            uids = sorted(self._rows.keys() | changed.keys())
            if len(uids) != self.numbers.messages:
                uids = self._connection.read(partial(self._uids, uids))
        for uid in changed.keys() & self._rows.keys():
            self._rows[uid] = _updated(self._rows[uid], changed[uid])
        rows = self._listed(uids)
        self._rows = {row.uid: row for row in rows if row.problem in ("", IS_STUB)}
        self._save()
        return rows

    def note_stubs(self, uid_validity: int, uids: Iterable[int]) -> None:
        """Remember that these are Exchange's stand-ins, so that they are not downloaded again."""
        if uid_validity == self.numbers.uid_validity:
            self._rows |= {uid: self._rows[uid]._replace(problem=IS_STUB) for uid in uids if uid in self._rows}
            self._save()

    def _save(self) -> None:
        self._cache.put(self._key, [self._kept_items, self.numbers, list(self._rows.values())])

    def _is_unchanged(self, client: Client) -> bool:
        is_whole = len(self._rows) == self.numbers.messages
        if not (is_whole and self.numbers.modseq and client.has_capability("CONDSTORE")):
            return False
        # STATUS costs less than opening the folder, but may be out of date for a folder that is open already.
        ask = self._connection.select if self._connection.is_selected(self._mailbox) else client.folder_numbers
        return bool(ask(self._mailbox) == self.numbers)

    def _changed_since(self, modseq: int, client: Client) -> dict[int, Items] | None:
        """The messages that are new or have new flags, or None if the server cannot say."""
        can_compare = self._rows and self.numbers.messages and 0 < modseq <= self.numbers.modseq
        if not (can_compare and client.has_capability("CONDSTORE")):
            return None
        try:
            with self._connection.session():
                self._connection.select(self._mailbox, self.numbers.uid_validity)
                changed = client.items_of(["1:*"], self._changing, modseq)
        except Refused:
            return None
        # A server with a limit on one command may have left some out.
        return changed if len(changed) < _LISTED_AT_ONCE else None

    def _uids(self, known: list[int], client: Client) -> list[int]:
        """All the folder's UIDs, asked for in spans from the last message backwards.

        In that order, a message is found twice rather than missed if another client expunges meanwhile. Once the
        messages before a span are as many as the `known` UIDs below it, none of those has gone, and the search stops.
        """
        found: set[int] = set()
        now = _Numbers(*self._connection.select(self._mailbox, self.numbers.uid_validity))
        for last in range(now.messages, 0, -_LISTED_AT_ONCE):
            first = max(last - _LISTED_AT_ONCE + 1, 1)
            found.update(span := client.uids_at(first, last))
            if span and bisect_left(known, min(span)) == first - 1:
                return sorted(found.union(known[: first - 1]))
        return sorted(found)

    def _listed(self, uids: list[int]) -> list[Listed]:
        from email.utils import mktime_tz, parsedate_tz  # Slow to import, and sorting a maildir loads this module too.

        rows = dict(self._rows)
        new = [uid for uid in uids if uid not in rows]
        for uid, items in self._fetched(new, f"{self._changing} INTERNALDATE RFC822.SIZE"):
            if isinstance(items, str):
                rows[uid] = Listed(uid, problem=items)
            elif b"RFC822.SIZE" in items or b"INTERNALDATE" in items:
                date = parsedate_tz(items.get(b"INTERNALDATE", b"").decode("latin-1"))
                rows[uid] = _updated(Listed(uid, items.get(b"RFC822.SIZE", 0), mktime_tz(date) if date else 0), items)
        return [rows[uid] for uid in uids if uid in rows]

    def _fetched(self, uids: list[int], names: str) -> Iterator[tuple[int, Items | str]]:
        for start in range(0, len(uids), _LISTED_AT_ONCE):
            batch = uids[start : start + _LISTED_AT_ONCE]
            yield from _fetch(self._connection, self._mailbox, self.numbers.uid_validity, batch, names)


def _updated(row: Listed, items: Items) -> Listed:
    if b"FLAGS" not in items:
        return row
    flags = b" ".join(flag for flag in items[b"FLAGS"] if isinstance(flag, bytes)).decode("latin-1")
    return row._replace(flags=flags, has_label=any(each not in _GMAIL_MARKS for each in items.get(_GMAIL_LABELS, ())))


def _fetch(
    connection: Connection, mailbox: str, uid_validity: int, uids: Sequence[int], names: str
) -> Iterator[tuple[int, Items | str]]:
    """Each message's items, or why it has none. A batch that fails is halved, so that one cannot hold up the rest."""

    def request(batch: Sequence[int], client: Client) -> dict[int, Items]:
        connection.select(mailbox, uid_validity)
        return client.items_of(batch, names)

    waiting, drops = [uids], 0
    while waiting:
        batch = waiting.pop()
        try:
            found, drops = connection.read(partial(request, batch)), 0
        except (Refused, Dropped) as fault:
            if isinstance(fault, Refused) and not connection.is_selected(mailbox):
                yield from ((uid, str(fault)) for uid in batch)
            elif len(batch) > 1:
                waiting += batch[len(batch) // 2 :], batch[: len(batch) // 2]
            else:
                if isinstance(fault, Dropped):
                    drops += 1
                if drops >= _MAX_DROPS_IN_A_ROW:
                    raise
                yield batch[0], str(fault)
        else:
            yield from ((uid, found.get(uid, {})) for uid in batch)


def download(connection: Connection, cache: Cache, entries: Iterable[Entry]) -> Iterator[Entry]:
    for batch in _batches(entries):
        if batch[0].problem:
            yield from batch
            continue
        uid_validity, _, size, _, mailbox = Reference.of(batch[0])
        if batch[0].is_header_only:
            asked, sent = "BODY.PEEK[HEADER]", b"BODY[HEADER]"
        elif size > limits.MESSAGE_BYTES:
            asked, sent = f"BODY.PEEK[]<0.{limits.MESSAGE_BYTES}>", b"BODY[]<0>"
        else:
            asked, sent = "BODY.PEEK[]", b"BODY[]"
        uids = [Reference.of(entry).uid for entry in batch]
        replies = _fetch(connection, mailbox, uid_validity, uids, asked)
        done = [_with_data(entry, items, sent) for entry, (_, items) in zip(batch, replies, strict=True)]
        if stubs := [uid for uid, entry in zip(uids, done, strict=True) if entry.problem == IS_STUB]:
            Listing(connection, cache, mailbox).note_stubs(uid_validity, stubs)
        yield from done


def _with_data(entry: Entry, items: Items | str, name: bytes) -> Entry:
    if isinstance(items, str):
        return entry._replace(problem=items)
    if name not in items or (entry.size and not items[name]):
        return entry._replace(problem=_NOT_SENT)
    return entry._replace(problem=IS_STUB) if is_stub(items[name]) else entry._replace(data=items[name])


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Each batch is from one folder, or else holds only entries that could not be listed."""
    for _, group in groupby(entries, key=lambda entry: None if entry.problem else Reference.of(entry).mailbox):
        batch: list[Entry] = []
        size = 0
        for entry in group:
            if batch and (size + entry.size > _BATCH_BYTES or len(batch) == _BATCH_MESSAGES):
                yield batch
                batch, size = [], 0
            batch.append(entry)
            size += entry.size
        yield batch
