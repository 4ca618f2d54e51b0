"""Telling a message that was moved from one that was delivered again.

A move means that a copy left one place as the same delivery appeared in another.
"""

import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from xxhash import xxh3_64_intdigest, xxh32_intdigest

from nbspam.features.vector import key_of
from nbspam.kinds.everyday import starter_path
from nbspam.model.file import model_path
from nbspam.model.log import (
    IN_INBOX,
    IN_OTHER_FOLDER,
    MARKED_GOOD,
    MARKED_JUNK,
    UNKNOWN,
    Flag,
    MessageLog,
    Record,
    Sighting,
    class_places,
)
from nbspam.settings import HAM
from nbspam.stores import marks as mark
from nbspam.stores import sort_log
from nbspam.stores.roles import name_parts, plain_name
from nbspam.stores.sort_log import DONE, GONE, RESCUED, STARTED, UNDONE, Delivery, SortLog
from nbspam.stores.sources import Folder


def sort_log_of(model: str) -> SortLog:
    """The starter is read-only, so it shares the log of the model that will follow it."""
    path = model_path("~/.nbspam/model.joblib") if model == starter_path() else model
    return SortLog(os.path.realpath(path) + ".sorted")


def fingerprint_in(label: str, entry_fingerprint: bytes) -> int:
    """The fingerprint that the log keeps for a store's entry in a folder of this class."""
    return xxh3_64_intdigest(label.encode() + b" " + entry_fingerprint)


class SortedMail:
    """What `sort` has done to each message, by its log.

    The moves are read before the stores are listed, so a message that `sort` moves meanwhile is not taken for rescued.
    """

    def __init__(self, log: SortLog | None) -> None:
        self._sort_log = log if log and os.path.exists(log.path) else None
        self._moves = self._sort_log.moves() if self._sort_log else {}
        self._moved = {move.fingerprint for moves in self._moves.values() for move in moves if move.state == DONE}

    def is_back(self, fingerprint: bytes) -> bool:
        """Whether an entry is in the inbox just as it was before `sort` moved it, as when it has been undeleted."""
        return fingerprint in self._moved

    def has_moved(self, identity: int) -> bool:
        return identity in self._moves

    def moves_of(self, identity: int, arrival: Callable[[], int]) -> Iterator[tuple[sort_log.Move, int]]:
        """Each move that was made before this run, with the route of the copy that it moved."""
        for move in self._moves.get(identity, ()):
            if move.state not in (STARTED, UNDONE):
                yield from ((move, route) for route in _routes([move.delivery], arrival))

    def routes_left_in_inbox(self, identity: int, arrival: Callable[[], int]) -> list[int]:
        """The routes of the copies that `sort` has seen in the inbox, and left there."""
        return _routes(self._sort_log.left(identity), arrival) if self._sort_log else []

    def verdict(self, identity: int) -> str | None:
        """The class of the folder that `sort` put a message in, even during this run, or ham if it was left alone."""
        if not self._sort_log:
            return None
        moves = [move for move in self._sort_log.moves_of(identity) if move.state != UNDONE]
        return moves[-1].label if moves else HAM if self._sort_log.left(identity, only_judged=True) else None

    def has_put(self, identity: int, folder: Folder, copy: Sighting) -> bool:
        """Whether `sort` has moved this copy to its folder, even during this run, and the owner has not undone that."""
        return any(
            move.state not in (RESCUED, UNDONE)
            and _leads_to(move, folder)
            and copy.has_route(Delivery.parse(move.delivery).route)
            and copy.date in (move.date, UNKNOWN)
            for move in (self._sort_log.moves_of(identity) if self._sort_log else [])
        )

    def has_undone(self, identity: int) -> bool:
        """Whether `sort --undo` has moved a message back, even during this run."""
        return any(move.state == UNDONE for move in (self._sort_log.moves_of(identity) if self._sort_log else []))

    def note_rescues(self, rescued: Iterable[int]) -> None:
        for identity in rescued:
            for move in self._moves.get(identity, ()):
                self._note(move, RESCUED)

    def note_gone(self, holds: Callable[[str], bool], folders_of: Callable[[int], list[Folder]]) -> None:
        """Note the messages that are no longer where `sort` put them, if this run has read their mailbox."""
        for identity, moves in self._moves.items():
            for move in (move for move in moves if move.state == DONE and holds(move.inbox)):
                if not any(_leads_to(move, folder) for folder in folders_of(identity)):
                    self._note(move, GONE)

    def let_oldest_go(self, log: MessageLog, found: Container[int], holds: Callable[[str], bool]) -> None:
        """Drop the sort log's oldest rows about messages that are in no store any more."""
        if self._sort_log:
            # A message that `train` has never seen may be in a mailbox that this run has not read.
            has_read_all = all(map(holds, self._sort_log.inboxes()))
            self._sort_log.let_oldest_go(
                lambda each: (has_read_all or each in log.records) and each not in found and not log.is_in_a_store(each)
            )

    def _note(self, move: sort_log.Move, state: str) -> None:
        if self._sort_log:
            self._sort_log.note_state(move, state)

    def close(self) -> None:
        if self._sort_log:
            self._sort_log.close()


def _leads_to(move: sort_log.Move, folder: Folder) -> bool:
    return folder.label == move.label or plain_name(folder.names) == move.folder


def _routes(deliveries: Iterable[str], arrival: Callable[[], int]) -> list[int]:
    """The route of each logged delivery. One that has none counts only if its time of arrival is the message's."""
    parsed = map(Delivery.parse, deliveries)
    return [each.route for each in parsed if each.route != UNKNOWN or each.arrival == arrival()]


DEFAULT_PLACES = IN_INBOX | IN_OTHER_FOLDER
_ANY_DATE = 2**32 - 1


class Copy(NamedTuple):
    """A message as this run has found it in one folder."""

    sighting: Sighting
    folder: Folder
    location: str
    marks: int


class ObservedMove(NamedTuple):
    source: Sighting
    copy: Copy


class Changes(NamedTuple):
    moves: list[ObservedMove]
    arrivals: list[Copy]  # New copies that came from no other folder.
    vanished: list[Sighting]  # Earlier copies that are now in no folder.


def short_key(name: str) -> int:
    return xxh32_intdigest(os.fsencode(name))


@lru_cache(maxsize=4096)
def whereabouts(folder: Folder) -> tuple[int, int, int]:
    """The store, folder and place of a sighting there."""
    if folder.by_default:
        place = IN_INBOX if folder.is_inbox else IN_OTHER_FOLDER
    else:
        place = class_places(key_of(folder.label))
    # A folder has the same key whether it is read as part of a store or by its own path.
    names = [name for level in folder.store.key.split("/") for name in name_parts(level)]
    return short_key(folder.store.key), short_key("/".join([*names, *folder.names])), place


def places_of(record: Record, sightings: Iterable[Sighting], copies: Iterable[Copy]) -> int:
    """A record's places, brought up to date. A mark that it once had stays."""
    places = record.places & (MARKED_GOOD | MARKED_JUNK)
    for sighting in sightings:
        if not sighting.is_gone:
            places |= sighting.place
    for copy in copies:
        if copy.marks & mark.VALUED:
            places |= MARKED_GOOD
        if copy.marks & mark.JUNK:
            places |= MARKED_JUNK
    return places


def is_same_delivery(earlier: Sighting, route: int, date: int, marks: int) -> bool:
    """Whether a copy with this route, date and marks may be the earlier one in another folder."""
    if not earlier.has_route(route):
        return False
    # The same bytes can be delivered twice, and then the second copy is newer and unread. A move keeps the date,
    # unless a sync program or a client makes it by writing a new file.
    if earlier.is_gone:
        return date == earlier.date != UNKNOWN
    return date <= earlier.date or bool(marks & mark.SYNCED or not marks & mark.UNREAD)


class History:
    """Where each message lay before this run, in the stores that it reads.

    `stores` has their short keys, and UNKNOWN if they are all that the model has read. `holds` says whether they have
    the inbox with a given key. `last_written` is the time of the model's file.
    """

    def __init__(
        self,
        log: MessageLog,
        sorted_mail: SortedMail,
        stores: set[int],
        holds: Callable[[str], bool],
        last_written: int,
    ) -> None:
        self._log, self._sorted, self.stores, self._holds = log, sorted_mail, stores, holds
        self._last_written = last_written

    def is_as_it_was(self, identity: int, copies: Sequence[Copy]) -> bool:
        """Whether the log already has these very copies and their marks, and `sort` has never moved the message."""
        record, sightings = self._log.records.get(identity), [copy.sighting for copy in copies]
        if record is None or self._log.sightings.get(identity) != sightings or self._sorted.has_moved(identity):
            return False
        return record.places == places_of(record, sightings, copies)

    def changes(self, identity: int, copies: Sequence[Copy], arrival: Callable[[], int]) -> Changes:
        earlier = self.earlier(identity, arrival, [copy.sighting.place for copy in copies])
        changes = _paired([each for each in earlier if not each.is_gone], copies)
        # What had already gone explains only the copies that are left over.
        older = _paired([each for each in earlier if each.is_gone], changes.arrivals)
        return Changes(changes.moves + older.moves, older.arrivals, changes.vanished + older.vanished)

    def earlier(self, identity: int, arrival: Callable[[], int], places_now: Sequence[int] = ()) -> list[Sighting]:
        """What `train` saw last, with what `sort` has done since. `arrival` gives the message's time of arrival."""
        record = self._log.records.get(identity)
        if exact := [each for each in self._log.sightings.get(identity, ()) if each.folder != UNKNOWN]:
            seen = [each for each in exact if each.store in self.stores]
        elif record and record.folder_places():
            seen = self._from_places(record.folder_places(), places_now)
        else:
            routes = self._sorted.routes_left_in_inbox(identity, arrival)
            seen = [Sighting(place=IN_INBOX, route=route, date=_ANY_DATE) for route in routes]
        unexplained = seen[:]
        for move, route in self._sorted.moves_of(identity, arrival):
            is_learnt = move.state == RESCUED and record and Flag.WEAK not in record.flags
            if is_learnt or not self._holds(move.inbox):
                continue
            place = class_places(key_of(move.label))
            if _pop_first(unexplained, (old for old in unexplained if old.place == place and old.has_route(route))):
                continue
            # `train` has not seen this move's result.
            in_inbox = fingerprint_in(HAM, move.fingerprint)
            _pop_first(seen, (old for old in seen if old.place == IN_INBOX and old.fingerprint in (in_inbox, UNKNOWN)))
            date = _ANY_DATE if move.state == RESCUED else move.date
            seen.append(Sighting(place=place, route=route, date=date, is_gone=move.state == GONE))
        return seen

    def _from_places(self, places: int, places_now: Sequence[int]) -> list[Sighting]:
        """A dump, and a model of format 1 or 2, say only what kinds of folder a message lay in."""
        kept = [place for place in places_now if not place & ~places]
        earlier = kept or ([places] if UNKNOWN in self.stores else [])
        return [Sighting(place=place, date=self._last_written) for place in earlier]


def covered_stores(remembered: Iterable[str], is_read: Callable[[str], bool]) -> set[int]:
    """The `stores` of a History, from the keys of all the stores that the model knows."""
    read = {key: is_read(key) for key in remembered}
    stores = {short_key(key) for key in read if read[key]}
    return stores | {UNKNOWN} if all(read.values()) else stores


def folder_sizes(sightings: Mapping[int, list[Sighting]]) -> Counter[int]:
    return Counter(each.folder for copies in sightings.values() for each in copies if not each.is_gone)


def _paired(earlier: Sequence[Sighting], copies: Sequence[Copy]) -> Changes:
    """Match each copy with at most one earlier sighting: first those that have stayed, and then those that have moved.

    The copies that are left over have arrived, and the sightings that are left over have vanished.
    """
    if not earlier:
        return Changes([], list(copies), [])
    unmatched, new = list(earlier), list(copies)
    # A copy that has only been given a new name or number has not moved. The closest matches go first.
    for has_stayed in (Sighting.is_at, _is_renamed, _is_rewritten):
        candidates, new = new, []
        for copy in candidates:
            if not _pop_first(unmatched, (old for old in unmatched if has_stayed(old, copy.sighting))):
                new.append(copy)
    moves, arrivals = [], []
    for copy in new:
        route, date = copy.sighting.route, copy.sighting.date
        sources = (old for old in unmatched if is_same_delivery(old, route, date, copy.marks))
        if source := _pop_first(unmatched, sources):
            moves.append(ObservedMove(source, copy))
        else:
            arrivals.append(copy)
    return Changes(moves, arrivals, unmatched)


def _is_renamed(old: Sighting, new: Sighting) -> bool:
    return old.date == new.date and _is_rewritten(old, new)


def _is_rewritten(old: Sighting, new: Sighting) -> bool:
    return old.place == new.place and old.has_route(new.route)


def _pop_first(sightings: list[Sighting], wanted: Iterable[Sighting]) -> Sighting | None:
    """Remove the first that is wanted, and return it."""
    if (found := next(iter(wanted), None)) is not None:
        sightings.remove(found)
    return found
