"""What `sort` has done to each message, by its log."""

import os
from collections.abc import Callable, Container, Iterable, Iterator

from xxhash import xxh3_64_intdigest

from nbspam.kinds.built_in import starter_path
from nbspam.model.file import model_path
from nbspam.model.log import UNKNOWN, MessageLog, Sighting
from nbspam.settings import HAM
from nbspam.stores.mailbox import plain_name
from nbspam.stores.sort_log import DONE, GONE, RESCUED, STARTED, UNDONE, Delivery, Move, SortLog
from nbspam.stores.sources import Folder


def sort_log_of(model: str) -> SortLog:
    """The starter is read-only, so it shares the log of the model that will follow it."""
    path = model_path("~/.nbspam/model.joblib") if model == starter_path() else model
    return SortLog(os.path.realpath(path) + ".sorted")


def fingerprint_in(label: str, entry_fingerprint: bytes) -> int:
    """That of a store's entry in a folder of this class."""
    return xxh3_64_intdigest(label.encode() + b" " + entry_fingerprint)


class SortedMail:
    """Made before the stores are listed, so that a message which `sort` moves meanwhile is not taken for rescued."""

    def __init__(self, log: SortLog | None) -> None:
        self._log = log if log and os.path.exists(log.path) else None
        self._moves = self._log.moves() if self._log else {}
        self._moved = {move.fingerprint for moves in self._moves.values() for move in moves if move.state == DONE}

    def is_back(self, fingerprint: bytes) -> bool:
        """Whether an entry is in the inbox just as it was before `sort` moved it, as when it has been undeleted."""
        return fingerprint in self._moved

    def moves_of(self, identity: int, arrival: Callable[[], int]) -> Iterator[tuple[Move, int]]:
        """Each move that was made before this run, with the route of the copy that it moved."""
        for move in self._moves.get(identity, ()):
            if move.state not in (STARTED, UNDONE):
                yield from ((move, route) for route in _routes([move.delivery], arrival))

    def left(self, identity: int, arrival: Callable[[], int]) -> list[int]:
        """The routes of the copies that it has seen in the inbox, and left there."""
        return _routes(self._log.left(identity), arrival) if self._log else []

    def verdict(self, identity: int) -> str | None:
        """The class of the folder that it put a message in, even during this run. Ham if it left it in the inbox."""
        if not self._log:
            return None
        moves = [move for move in self._log.moves_of(identity) if move.state != UNDONE]
        return moves[-1].label if moves else HAM if self._log.left(identity, only_judged=True) else None

    def has_put(self, identity: int, folder: Folder, copy: Sighting) -> bool:
        """Whether it has moved this copy to its folder, even during this run, and the owner has not undone that."""
        return any(
            move.state not in (RESCUED, UNDONE)
            and _leads_to(move, folder)
            and copy.has_route(Delivery.parse(move.delivery).route)
            and copy.date in (move.date, UNKNOWN)
            for move in (self._log.moves_of(identity) if self._log else [])
        )

    def has_undone(self, identity: int) -> bool:
        """Whether `sort --undo` has moved a message back, even during this run."""
        return any(move.state == UNDONE for move in (self._log.moves_of(identity) if self._log else []))

    def note_rescues(self, rescued: Iterable[int]) -> None:
        for identity in rescued:
            for move in self._moves.get(identity, ()):
                self._note(move, RESCUED)

    def note_gone(self, holds: Callable[[str], bool], folders_of: Callable[[int], list[Folder]]) -> None:
        """Note the messages that are no longer where it put them, if this run has read their mailbox."""
        for identity, moves in self._moves.items():
            for move in (move for move in moves if move.state == DONE and holds(move.inbox)):
                if not any(_leads_to(move, folder) for folder in folders_of(identity)):
                    self._note(move, GONE)

    def let_oldest_go(self, log: MessageLog, found: Container[int], holds: Callable[[str], bool]) -> None:
        """A message that `train` has never seen may be in a mailbox that this run has not read."""
        if self._log:
            has_read_all = all(map(holds, self._log.inboxes()))
            self._log.let_oldest_go(
                lambda each: (has_read_all or each in log.records) and each not in found and not log.is_in_a_store(each)
            )

    def _note(self, move: Move, state: str) -> None:
        if self._log:
            self._log.note_state(move, state)

    def close(self) -> None:
        if self._log:
            self._log.close()


def _leads_to(move: Move, folder: Folder) -> bool:
    return folder.label == move.label or plain_name(folder.names) == move.folder


def _routes(deliveries: Iterable[str], arrival: Callable[[], int]) -> list[int]:
    """A row without a route tells its delivery only by the time of arrival."""
    parsed = map(Delivery.parse, deliveries)
    return [each.route for each in parsed if each.route != UNKNOWN or each.arrival == arrival()]
