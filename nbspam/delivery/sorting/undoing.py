"""`sort --undo`: put back what `sort` has moved, as if it never had."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from nbspam.delivery.sorting.sorter import Outcome, Sorter, Summary, outcome_of, signals_deferred
from nbspam.errors import StoreError
from nbspam.features.extractor import Extractor, FeatureSpec
from nbspam.features.samples import Sample, prepare, route_of
from nbspam.mail.identity import identity
from nbspam.mail.message import Message
from nbspam.model.file import read_model
from nbspam.model.log import UNKNOWN, WEAK, MessageLog
from nbspam.stores.mailbox import Mailbox, Names, plain_name
from nbspam.stores.marks import DELETED
from nbspam.stores.sort_log import RESCUED, UNDONE, Delivery, Move, SortLog
from nbspam.stores.store import Entry, Refused
from nbspam.training.corrections import correct
from nbspam.training.sorted_mail import sort_log_of


def last_run(model: str, inboxes: Sequence[str]) -> float:
    """When the latest run began that moved anything out of these inboxes."""
    moves = [move for own in sort_log_of(model).moves().values() for move in own]
    return max((move.time for move in moves if move.inbox in inboxes), default=0)


def undo(sorter: Sorter, since: float, tell: Callable[[Outcome], None]) -> Summary:
    """What the owner has since moved, deleted or called spam themselves stays as it is."""
    mailbox, path, summary = sorter.mailbox, sorter.model_path, Summary()
    model, log = read_model(path, base=sorter.options.base), sort_log_of(path)
    records, learnt = MessageLog(model).records, list[Message]()
    mailbox.connect()
    with log.writing(mailbox.key, sorter.options.dry_run):
        moves = [move for own in log.moves().values() for move in own if move.inbox == mailbox.key]
        moves = [move for move in moves if move.time >= since and move.state != RESCUED]
        try:
            for move, entry, message in _copies(mailbox, moves):
                record = records.get(Delivery.parse(move.delivery).identity)
                is_learnt = record is not None and record.label == move.label
                if record and is_learnt and not record.flags & WEAK:
                    continue
                is_moved = not sorter.options.dry_run and _move_back(mailbox, log, move, entry, summary)
                summary.moved += is_moved or sorter.options.dry_run
                if is_moved and is_learnt:
                    learnt.append(message)
                tell(outcome_of(entry, message, move.label, move.score, "INBOX")._replace(moved=is_moved))
        finally:
            _forget(path, learnt)
    return summary


def _copies(mailbox: Mailbox, moves: list[Move]) -> Iterator[tuple[Move, Entry, Message]]:
    """Those that still lie where they were put. A move keeps the date, so only mail of those dates is read."""
    folders: dict[str, Names] = {plain_name(names): names for names in mailbox.folders()}
    for name in sorted({move.folder for move in moves} & folders.keys()):
        waiting = [move for move in moves if move.folder == name]
        dates = {move.date for move in waiting}
        listed = [
            entry for entry in mailbox.entries(folders[name]) if entry.date in dates and not entry.marks & DELETED
        ]
        by_identity: dict[int, list[Move]] = {}
        for move in waiting:
            by_identity.setdefault(Delivery.parse(move.delivery).identity, []).append(move)
        for entry in mailbox.fetch(listed):
            with suppress(StoreError):
                own = by_identity.get(identity((message := entry.message()).root), [])
                routes = route_of(message.headers), UNKNOWN
                if found := [move for move in own if Delivery.parse(move.delivery).route in routes]:
                    own.remove(found[0])
                    yield found[0], entry, message


def _move_back(mailbox: Mailbox, log: SortLog, move: Move, entry: Entry, summary: Summary) -> bool:
    """It is logged first, so that neither `train` nor `sort` can take it for a rescue or for new mail."""
    with signals_deferred():
        log.note_move(move, UNDONE)
        log.note_left(Delivery.parse(move.delivery), is_judged=True)
        log.commit()
        try:
            return (move.state == UNDONE and mailbox.finish_move(entry, ())) or mailbox.move(entry, ())
        except Refused as fault:
            summary.problems.append((entry.location, f"cannot move it back: {fault}"))
            return False


def _forget(path: str, messages: list[Message]) -> None:
    def read(spec: FeatureSpec, _: Callable[[bytes], None]) -> list[Sample]:
        return prepare(Extractor(spec, in_bulk=True), messages)

    if messages and os.path.exists(path):
        correct(path, read, forget=True)
