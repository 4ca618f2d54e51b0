"""One run of `sort`: judge what is new in the inbox, and move what belongs elsewhere."""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from nbspam.delivery.folders import Destinations, OwnersChoices
from nbspam.delivery.judge import Judge
from nbspam.errors import ModelError, StoreError
from nbspam.features.extractor import Extractor, FeatureSpec
from nbspam.features.samples import Sample, prepare, route_of
from nbspam.mail.identity import identity, short_id
from nbspam.mail.message import Message
from nbspam.model.file import last_written, open_model
from nbspam.model.log import UNKNOWN, Flag, MessageLog
from nbspam.model.state import Model
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import HAM, SPAM, UNSURE
from nbspam.stores.marks import DELETED, JUNK, UNREAD, VOUCHED_FOR
from nbspam.stores.roles import Names, plain_name
from nbspam.stores.sort_log import DONE, RESCUED, STARTED, UNDONE, Delivery, Move, SortLog
from nbspam.stores.store import Entry, Mailbox, Refused, readable_messages
from nbspam.training.corrections import correct
from nbspam.training.moves import sort_log_of

# Read mail is opened while it is this new, to see whether the owner has moved it back.
_RECENT_DAYS = 7
_COMMIT_EVERY = 500
# A run that would junk more than this many messages, and most of the inbox, more likely has a bad model than much spam.
_MAX_JUNKED = 50
_OWNERS_MARKS = VOUCHED_FOR | JUNK | DELETED


@dataclass
class Options:
    junk: str | None = None
    since: float | None = None  # Also judge read mail that has come since then.
    dry_run: bool = False
    thresholds: Mapping[str, float | None] = field(default_factory=dict)
    base: str | None = None
    is_unbounded: bool = False  # Whether a run may junk most of the inbox.
    started: float | None = None  # For runs on several stores that are to be undone together.


class Outcome(NamedTuple):
    path: str  # In the inbox.
    label: str
    score: float
    moved: bool
    folder: str | None  # Where it belongs, unless that is the inbox.
    sender: str
    subject: str
    id: str  # For `explain`.


def _outcome_of(entry: Entry, message: Message, label: str, score: float, folder: str | None) -> Outcome:
    sender, subject = message.headers.text(b"from")[:200], message.subject[:200]
    return Outcome(entry.location, label, score, False, folder, sender, subject, short_id(identity(message.root)))


@dataclass
class Summary:
    judged: int = 0
    moved: int = 0  # Or would be, in a dry run.
    read: int = 0  # Left alone for that reason.
    rescued: int = 0
    runaway: str = ""  # Why the run stopped before its first move.
    problems: list[tuple[str, str]] = field(default_factory=list)  # Of messages that could not be judged.
    refusals: dict[Names, str] = field(default_factory=dict)  # Why a move failed, by folder.
    inbox: dict[bytes, int] = field(default_factory=dict)  # The owner's marks on what is left there, by fingerprint.

    def complaints(self) -> list[str]:
        lines = [f"skipped {location}: {cause}" for location, cause in self.problems]
        if self.runaway:
            lines.append(self.runaway)
        for folder, cause in self.refusals.items():
            lines.append(f"cannot move mail to {'/'.join(folder)}, so it stays in the inbox: {cause}")
        return lines


class Sorter:
    def __init__(self, mailbox: Mailbox, model: str, options: Options) -> None:
        self.mailbox, self.model_path, self.options = mailbox, model, options
        self.judge = Judge(model, options.thresholds, for_many=True, base=options.base)

    def sort(self, tell: Callable[[Outcome], None]) -> Summary:
        """Sort the inbox once, and `tell` of each message that is judged. Raises ModelError without a usable model."""
        model, log = open_model(self.model_path, base=self.options.base), sort_log_of(self.model_path)
        model = model.with_settings(**self.options.thresholds)
        if shortfall := training_shortfall(model):
            raise ModelError(f"nothing was moved, because of {shortfall}")
        self.mailbox.connect()
        with log.writing(self.mailbox.key, self.options.dry_run):
            return _Run(self, model, log, tell).run()


class _Run:
    def __init__(self, sorter: Sorter, model: Model, log: SortLog, tell: Callable[[Outcome], None]) -> None:
        self._mailbox, self._options, self._judge = sorter.mailbox, sorter.options, sorter.judge
        self._key, self._log, self._tell, self._summary = sorter.mailbox.key, log, tell, Summary()
        self._destinations = Destinations(self._mailbox, model, self._options.junk)
        self._inbox = {entry.fingerprint: entry for entry in self._mailbox.entries()}
        self._seen, self._started = log.seen(self._key), self._options.started or time.time()
        self._planned: list[tuple[Entry, Delivery, Outcome]] = []
        self._finish_moves()
        self._choices = OwnersChoices(model, last_written(sorter.model_path), log, self._mailbox, self._destinations)

    def run(self) -> Summary:
        new, count = self._new_entries(), 0
        # Unless it is too small to run away, a run judges all its mail before it moves any.
        may_run_away = len(new) > _MAX_JUNKED and not self._options.is_unbounded
        for count, entry in enumerate(self._mailbox.fetch_in_turn(new), 1):
            if self._judge_entry(entry):
                self._log.note_seen(self._key, entry.fingerprint, was_read=not self._is_to_judge(entry))
            if not may_run_away:
                self._make_moves()
            if not count % _COMMIT_EVERY:
                self._log.commit()
        junked = sum(outcome.label == SPAM for _, _, outcome in self._planned)
        size = sum(not entry.marks & DELETED for entry in self._inbox.values()) - (len(new) - count)
        if junked > _MAX_JUNKED and 2 * junked > size:
            self._summary.runaway = (
                f"a run that would junk {junked:,} of the {size:,} messages in the inbox moves nothing;"
                " list them with --dry-run, and if they are spam, add --all"
            )
        if self._options.dry_run or not self._summary.runaway:
            self._make_moves()
        self._summary.inbox = {fingerprint: entry.marks & _OWNERS_MARKS for fingerprint, entry in self._inbox.items()}
        return self._summary

    def _finish_moves(self) -> None:
        """Finish the moves that a kill or a lost connection interrupted. One that had not begun is judged again."""
        for move in self._log.unfinished(self._key):
            entry, folder = self._inbox.get(move.fingerprint), self._destinations.of(move.label)
            may_be_copied = self._destinations.exists(move.label) and not self._options.dry_run
            if entry is None or (may_be_copied and self._mailbox.finish_move(entry, folder)):
                self._log.note_move(move, DONE)
                self._inbox.pop(move.fingerprint, None)
            else:
                self._log.forget_move(move)
        self._log.commit()

    def _new_entries(self) -> list[Entry]:
        recent = int(time.time()) - _RECENT_DAYS * 86_400
        self._log.forget_seen(self._key, self._seen.keys() - self._inbox.keys())
        new = []
        for fingerprint, entry in self._inbox.items():
            if not fingerprint or entry.marks & DELETED:
                continue
            if fingerprint in self._seen:
                # --since asks for a second look at what was passed over only for having been read.
                if self._seen[fingerprint] and self._is_to_judge(entry):
                    new.append(entry)
            elif self._is_to_judge(entry) or entry.date >= recent:
                new.append(entry)
            else:
                self._log.note_seen(self._key, fingerprint, was_read=True)
                self._summary.read += 1
        return new

    def _is_to_judge(self, entry: Entry) -> bool:
        """The owner has seen read mail and left it there. Marking it as unread again does not make it new."""
        is_asked_for = self._options.since is not None and max(entry.date, 0) >= self._options.since
        return is_asked_for or bool(entry.marks & UNREAD and entry.fingerprint not in self._seen)

    def _judge_entry(self, entry: Entry) -> bool:
        """Say whether it is to stay in the inbox, with no need to look at it again."""
        try:
            message = entry.message()
        except StoreError as fault:
            if not entry.marks & DELETED:
                self._summary.problems.append((entry.location, str(fault)))
            # What could not be read at all may be readable next time.
            return not entry.problem
        known_as = identity(message.root)
        delivery = Delivery(known_as, message.arrival(), route_of(message.headers))
        if self._choices.was_moved_back(entry, message, known_as):
            self._summary.rescued += 1
            return True
        if self._log.was_judged(delivery):
            return True
        if entry.marks & VOUCHED_FOR or not self._is_to_judge(entry):
            self._summary.read += not entry.marks & VOUCHED_FOR
            self._log.note_left(delivery, is_judged=False)
            return True
        if (verdict := self._judge(entry.data).verdict) is None:
            return False
        self._summary.judged += 1
        verdict = self._choices.with_sent_mail(verdict, message)
        if verdict.label in (HAM, UNSURE) or self._choices.contradict(known_as, verdict.label):
            self._log.note_left(delivery, is_judged=True)
            self._tell(_outcome_of(entry, message, verdict.label, verdict.score, None))
            return True
        folder = "/".join(self._destinations.of(verdict.label))
        outcome = _outcome_of(entry, message, verdict.label, verdict.score, folder)
        self._planned.append((entry._replace(data=b""), delivery, outcome))
        return False

    def _make_moves(self) -> None:
        planned, self._planned = self._planned, []
        for entry, delivery, outcome in planned:
            moved = self._move(entry, delivery, outcome.label, outcome.score)
            self._summary.moved += moved or self._options.dry_run
            self._tell(outcome._replace(moved=moved))

    def _move(self, entry: Entry, delivery: Delivery, label: str, score: float) -> bool:
        folder = self._destinations.of(label)
        if self._options.dry_run or folder in self._summary.refusals:
            return False
        name = plain_name(folder)
        move = Move(str(delivery), self._key, entry.fingerprint, label, score, name, entry.date, self._started)
        with _signals_deferred():
            try:
                folder = self._destinations.make(label)
                self._log.note_move(move, STARTED)
                self._log.commit()
                moved = self._mailbox.move(entry, folder)
            except Refused as fault:
                self._summary.refusals[folder] = str(fault)
                moved = False
            if moved:
                self._log.note_move(move, DONE)
                del self._inbox[entry.fingerprint]
            else:
                self._log.forget_move(move)
        return moved


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM, so that neither comes between the steps of a move."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


# `sort --undo`: put back what `sort` has moved, as if it never had.


def last_run(model: str, inboxes: Sequence[str]) -> float:
    """When the latest run began that moved anything out of these inboxes."""
    return max((move.time for move in sort_log_of(model).all_moves() if move.inbox in inboxes), default=0)


def undo(sorter: Sorter, since: float, tell: Callable[[Outcome], None]) -> Summary:
    """What the owner has since moved, deleted or called spam themselves stays as it is."""
    mailbox, path, summary = sorter.mailbox, sorter.model_path, Summary()
    model, log = open_model(path, base=sorter.options.base), sort_log_of(path)
    records, learnt = MessageLog(model).records, list[Message]()
    mailbox.connect()
    with log.writing(mailbox.key, sorter.options.dry_run):
        moves = [move for move in log.all_moves() if move.inbox == mailbox.key]
        moves = [move for move in moves if move.time >= since and move.state != RESCUED]
        try:
            for move, entry, message in _copies(mailbox, moves):
                record = records.get(move.identity)
                is_learnt = record is not None and record.label == move.label
                if record and is_learnt and Flag.WEAK not in record.flags:
                    continue
                is_moved = not sorter.options.dry_run and _move_back(mailbox, log, move, entry, summary)
                summary.moved += is_moved or sorter.options.dry_run
                if is_moved and is_learnt:
                    learnt.append(message)
                tell(_outcome_of(entry, message, move.label, move.score, "INBOX")._replace(moved=is_moved))
        finally:
            _forget(path, learnt)
    return summary


def _copies(mailbox: Mailbox, moves: list[Move]) -> Iterator[tuple[Move, Entry, Message]]:
    """The moved copies that still lie where they were put. A move keeps the date, so only those dates are read."""
    folders = {plain_name(names): names for names in mailbox.folders()}
    for name in sorted({move.folder for move in moves} & folders.keys()):
        waiting, dates = defaultdict[int, list[Move]](list), set()
        for move in moves:
            if move.folder == name:
                waiting[move.identity].append(move)
                dates.add(move.date)
        listed = [each for each in mailbox.entries(folders[name]) if each.date in dates and not each.marks & DELETED]
        for entry, message in readable_messages(mailbox.fetch(listed)):
            own, routes = waiting[identity(message.root)], (route_of(message.headers), UNKNOWN)
            if found := [move for move in own if Delivery.parse(move.delivery).route in routes]:
                own.remove(found[0])
                yield found[0], entry, message


def _move_back(mailbox: Mailbox, log: SortLog, move: Move, entry: Entry, summary: Summary) -> bool:
    """Log the move and then make it, so that neither `train` nor `sort` takes it for a rescue or for new mail."""
    with _signals_deferred():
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
