"""What `sort` did to a message, as marks on each copy that `train` finds."""

import os

from nbspam.features.samples import Sample
from nbspam.kinds.built_in import starter_path
from nbspam.model.file import model_path
from nbspam.settings import SPAM
from nbspam.stores import marks as mark
from nbspam.stores.mailbox import plain_name
from nbspam.stores.sort_log import DONE, RESCUED, STARTED, Move, SortLog, delivery_of
from nbspam.stores.sources import Folder
from nbspam.stores.store import Entry


def sort_log_of(model: str) -> SortLog:
    """The starter is read-only, so it shares the log of the model that will follow it."""
    path = model_path("~/.nbspam/model.joblib") if model == starter_path() else model
    return SortLog(os.path.realpath(path) + ".sorted")


class SortedMail:
    """Made before the stores are listed, so that a message which `sort` moves meanwhile is not taken for rescued."""

    def __init__(self, log: SortLog) -> None:
        self._log = log
        self._earlier = log.moves()
        self._moved = {move.fingerprint for moves in self._earlier.values() for move in moves if move.state == DONE}

    def is_back(self, entry: Entry) -> bool:
        """Whether it is in the inbox just as it was before `sort` moved it, as when it has been undeleted."""
        return entry.fingerprint in self._moved

    def marks(self, sample: Sample, entry: Entry, folder: Folder) -> int:
        delivery = delivery_of(sample.identity, sample.arrival)
        # Nothing has removed a header that the sender forged, so what the log says replaces it.
        judged = sample.marks & ~mark.STAMPED_SPAM | mark.STAMPED
        earlier = self._earlier.get(delivery, [])
        if not (moves := earlier or self._log.moves_of(delivery)):
            return judged if self._log.was_left(delivery) else sample.marks
        called = judged | mark.STAMPED_SPAM * (moves[0].label == SPAM)
        was_rescued = any(move.state == RESCUED for move in earlier)
        if folder.label == moves[0].label:
            return judged if was_rescued else called | mark.SORTED
        if not (was_rescued or any(_has_left(move, entry, folder) for move in earlier)):
            return judged
        for move in [] if was_rescued else earlier:
            self._log.note_move(move, RESCUED)
        # Elsewhere than the inbox, it may only be that Junk was renamed. `decisions` weighs that, as for our header.
        return called | mark.RESCUED * folder.is_inbox

    def close(self) -> None:
        self._log.close()


def _has_left(move: Move, entry: Entry, folder: Folder) -> bool:
    """A copy of the mailbox that has not caught up proves nothing, nor does a move that was never made."""
    is_unmoved = move.state == STARTED and move.fingerprint == entry.fingerprint
    return folder.store.holds(move.inbox) and not is_unmoved and plain_name(folder.names) != move.folder
