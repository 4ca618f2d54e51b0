"""What happened to one message: its verdict at the time, what was learnt from it, and the model without that."""

import re
from typing import NamedTuple

from nbspam.features.extractor import Extractor
from nbspam.features.samples import Sample, prepare
from nbspam.kinds.accumulator import Accumulator
from nbspam.mail.message import Message
from nbspam.model.log import ARRIVED, CALLED_SPAM, STAMPED, MessageLog, Record
from nbspam.model.state import Model
from nbspam.settings import SPAM
from nbspam.stores.marks import STAMPED_ON_TOP, header_marks
from nbspam.stores.sort_log import SortLog
from nbspam.training.message_learner import MessageLearner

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
        if self.record and self.record.flags & ARRIVED and self.record.flags & STAMPED:
            return EarlierVerdict(SPAM if self.record.flags & CALLED_SPAM else NOT_SPAM)
        return None

    def unlearn(self) -> None:
        """Take the message out of the model, in memory. The thresholds stay as they are."""
        accumulator = Accumulator(self._model.kind, self._model.statistics)
        MessageLearner(self._model, self._log, accumulator).forget(self.sample)
        accumulator.store()
