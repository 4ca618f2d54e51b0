"""Looking up mail that has been judged, for `review` and `explain`."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from nbspam.delivery.judge import Judge
from nbspam.errors import StoreError
from nbspam.features.extractor import Extractor
from nbspam.features.samples import Sample, prepare
from nbspam.kinds.accumulator import Accumulator
from nbspam.mail.identity import identity, short_id
from nbspam.mail.message import Message
from nbspam.model.file import open_model
from nbspam.model.log import Flag, MessageLog, Record
from nbspam.model.state import Model
from nbspam.settings import HAM, SPAM
from nbspam.stores.login import Login, is_imap, parse_address
from nbspam.stores.maildir import maildir_name
from nbspam.stores.marks import STAMPED_ON_TOP, header_marks
from nbspam.stores.roles import SENT, SKIP
from nbspam.stores.sort_log import SortLog
from nbspam.stores.sources import Folder, Item, Source, Sources
from nbspam.stores.store import Cache, Entry
from nbspam.training.message_learner import MessageLearner
from nbspam.training.moves import fingerprint_in, sort_log_of

# `review`: recent mail in the junk folders, least certain first.


class Junked(NamedTuple):
    score: float
    date: int
    sender: str
    subject: str
    path: str
    id: str  # For `explain`.


def junked_since(since: int, sources: Sources, path: str, base: str | None = None) -> list[Junked]:
    """What came since then, and older mail that `sort` has moved since then."""
    model, judge = open_model(path, base=base), Judge(path, for_many=True, base=base)
    sources.name_classes(model.classes)
    sources.recall(model.labelling)
    records, moves = MessageLog(model).records, sort_log_of(path).moves()
    lately = {known_as: move for known_as, (*_, move) in moves.items() if move.time >= since}
    dates = {move.date for move in lately.values()}

    def may_be_recent(entry: Entry) -> bool:
        return not entry.date or entry.date >= since or entry.date in dates

    sources.cache, found = Cache(path), []
    for entry, folder in sources.entries(lambda entry, folder: folder.label == SPAM and may_be_recent(entry)):
        try:
            entry = entry.loaded()
            message = entry.message()
        except StoreError as fault:
            sources.note_unreadable(entry, folder, str(fault))
            continue
        known_as, date = identity(message.root), entry.date or message.arrival()
        record = records.get(known_as)
        if date < since and known_as not in lately:
            continue
        # Once it has learnt a message the model is sure of it, so a score from before that says more.
        if known_as in moves:
            score = moves[known_as][-1].score
        elif record and Flag.ARRIVED in record.flags and not math.isnan(record.spam_score):
            score = record.spam_score
        else:
            score = verdict.score if (verdict := judge(entry.data).verdict) else 0.0
        sender, subject = message.headers.text(b"from")[:200], message.subject[:200]
        found.append(Junked(score, date, sender, subject, entry.location, short_id(known_as)))
    return sorted(found)


# Finding the message that `explain` is asked about.

_FETCHED_AT_ONCE = 200
_Match = tuple[tuple[int, int, bool], Entry, Folder]  # The newest is the greatest by the first of these.

is_short_id = re.compile(r"[0-9a-f]{8}").fullmatch


class Found(NamedTuple):
    location: str
    data: bytes


def find(text: str, addresses: Sequence[str], model: Model, login: Login) -> Found:
    """The newest message with this ID, or else whose Message-ID, sender or subject has the text. Sent is left out."""
    sources = Sources(list(map(Source, addresses)), login=login, forgiving=len(addresses) > 1)
    sources.recall(model.labelling)
    listed = _listed(sources)
    found = _by_id(text, listed, MessageLog(model)) if is_short_id(text) else None
    if found := found or _newest(listed, lambda message: _has_text(message, text), is_header_enough=True):
        return found
    if sources.failures:
        raise next(iter(sources.failures.values()))
    raise StoreError(f"no message in {' or '.join(addresses)} has {text!r} as its ID, or in its sender or subject")


def moved_from(location: str, sort_log: SortLog) -> str | None:
    """The ID of the message that `sort` has moved away from this place in an inbox."""
    if is_imap(location):
        address = parse_address(location)
        start = f"{address.uid_validity}\0{address.uid}\0"
    else:
        start = maildir_name(os.path.basename(location))[0] + " "
    moves = (move for move in sort_log.all_moves() if move.fingerprint.startswith(os.fsencode(start)))
    return next((short_id(move.identity) for move in moves), None)


def _listed(sources: Sources) -> list[Item]:
    """Nothing is downloaded yet."""
    listed = []

    def note(entry: Entry, folder: Folder) -> bool:
        if folder.purpose != SENT and not entry.problem:
            listed.append((entry, folder))
        return False

    list(sources.entries(note))
    return listed


def _by_id(wanted: str, listed: list[Item], log: MessageLog) -> Found | None:
    """Only what `train` has not seen need be opened, and a message that was junked is the likeliest."""
    known, junked, others = [], [], []
    for entry, folder in listed:
        seen = log.by_fingerprint.get(fingerprint_in(folder.label, entry.fingerprint))
        if seen:
            if short_id(seen[0]) == wanted:
                known.append((entry, folder))
        elif folder.label in (SKIP, HAM):
            others.append((entry, folder))
        else:
            junked.append((entry, folder))
    for candidates in (known, junked, others):
        if found := _newest(candidates, lambda message: short_id(identity(message.root)) == wanted):
            return found
    return None


def _has_text(message: Message, text: str) -> bool:
    fields = message.subject, message.headers.text(b"from"), message.headers.text(b"message-id")
    return any(" ".join(text.casefold().split()) in " ".join(field.casefold().split()) for field in fields)


def _newest(listed: list[Item], matches: Callable[[Message], bool], is_header_enough: bool = False) -> Found | None:
    found: list[_Match] = []
    for _, items in groupby(listed, key=lambda item: item[1].store.key):
        found += _matches_in(list(items), matches, is_header_enough)
    if not found:
        return None
    _, entry, folder = max(found, key=lambda each: each[0])
    [whole] = folder.store.fetch([entry])
    return Found(entry.location, whole.loaded().data)


def _matches_in(items: list[Item], matches: Callable[[Message], bool], is_header_enough: bool) -> Iterator[_Match]:
    """The messages of one store that match. A server is asked for its newest first, and only until one is found."""
    store = items[0][1].store
    items.sort(key=lambda item: -item[0].date)
    for start in range(0, len(items), _FETCHED_AT_ONCE):
        batch, has_found = sorted(items[start : start + _FETCHED_AT_ONCE], key=lambda item: item[0].folder), False
        fetched = store.fetch([entry._replace(is_header_only=is_header_enough) for entry, _ in batch])
        for (entry, folder), read in zip(batch, fetched, strict=True):
            with suppress(StoreError):
                if matches(message := read.message()):
                    has_found = True
                    yield (message.arrival() or entry.date, entry.date, folder.label == SPAM), entry, folder
        if has_found and store.is_remote:
            return


# What happened to one message: its verdict at the time, what was learnt from it, and the model without that.

NOT_SPAM = "not spam"  # A verdict of which no more is known.
_FIELD = rb"(?im)^x-nbspam: *([\w-]{1,64}); p=[\d.]+; score=(-?\d{1,9}\.\d)(?:; reason=([\w-]{1,30}))?"


class EarlierVerdict(NamedTuple):
    label: str
    score: float | None = None
    reason: str | None = None
    is_by_sort: bool = False


class MessageHistory:
    def __init__(self, model: Model, raw: bytes, sort_log: SortLog) -> None:
        self._model, self._raw, self._sort_log, self._log = model, raw, sort_log, MessageLog(model)
        self.sample: Sample = prepare(Extractor(model.kind.feature_spec, in_bulk=True), [Message(raw)])[0]
        self.record: Record | None = self._log.records.get(self.sample.identity)
        self.is_corrected = bool(model.senders.correction_of(self.sample.vector.origin))

    def earlier_verdict(self) -> EarlierVerdict | None:
        if moves := self._sort_log.moves_of(self.sample.identity):
            return EarlierVerdict(moves[-1].label, moves[-1].score, is_by_sort=True)
        if header_marks(self._raw) & STAMPED_ON_TOP and (field := re.search(_FIELD, self._raw)):
            return EarlierVerdict(field[1].decode(), float(field[2]), field[3].decode() if field[3] else None)
        if self._sort_log.left(self.sample.identity, only_judged=True):
            return EarlierVerdict(NOT_SPAM, is_by_sort=True)
        if self.record and Flag.JUDGED_ON_ARRIVAL in self.record.flags:
            return EarlierVerdict(SPAM if Flag.CALLED_SPAM in self.record.flags else NOT_SPAM)
        return None

    def unlearn(self) -> None:
        """Take the message out of the model, in memory. The thresholds stay as they are."""
        accumulator = Accumulator(self._model.kind, self._model.statistics)
        MessageLearner(self._model, self._log, accumulator).forget(self.sample)
        accumulator.store()
