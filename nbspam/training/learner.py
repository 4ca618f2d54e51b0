"""Learns any number of messages, reviews them, and keeps the whole model up to date."""

from collections.abc import Iterable, Iterator, Sequence

from nbspam.features.samples import Sample, interleaved
from nbspam.kinds.accumulator import Accumulator
from nbspam.model.log import SET_ASIDE, Flag, MessageLog, Record
from nbspam.model.names import NewNames
from nbspam.model.state import Model
from nbspam.scoring.verdict import Scorer, spam_score, starting_score
from nbspam.training.calibration import calibrate
from nbspam.training.message_learner import MessageLearner

_BLOCK_KEYS = 5_000_000
_RECALIBRATE_SHARE, _ALWAYS_RECALIBRATE_BELOW = 0.01, 500


class Learner(MessageLearner):
    """Learns any number of messages with numpy. The model's tables and log are out of date until `consolidate`."""

    def __init__(self, model: Model, log: MessageLog | None = None) -> None:
        """Give the model's `log` if it has been read already."""
        super().__init__(model, log or MessageLog(model), Accumulator(model.kind, model.statistics))
        self.names = NewNames(self.accumulator.counts.keys)
        self._calibrated_at = 0

    def learn_all(self, samples: Iterable[Sample]) -> None:
        """Learn them with their classes mixed, in an order that depends on the messages alone."""
        ordered, kind = interleaved(samples), self.model.kind
        thinned = list(map(self._thinned, ordered))
        new = {sample.identity: sample for sample in thinned if not self.label_of(sample.identity)}
        kind.anticipate(self.accumulator, list(new.values()))
        for block in _blocks(thinned):
            rows = kind.reserve(self.accumulator, thinned[block])
            for arguments in zip(ordered[block], thinned[block], rows, strict=True):
                self._learn(*arguments)
            if self.accumulator.is_over_size():
                self.accumulator.consolidate()

    def withdraw(self, sample: Sample) -> None:
        """Take a message out of the counts, and keep its record, as set aside."""
        self._count(sample, self.log.records[sample.identity], add=False)
        self.log.update(
            sample.identity, label=SET_ASIDE, weight=0, envelope_weight=0, everyday_weight=0, delivery_keys=None
        )
        self.accumulator.changes += 1

    def reinstate(self, sample: Sample, record: Record) -> None:
        """Undo `withdraw`, given the record from before it."""
        self._count(sample, record, add=True)
        self.log.records[sample.identity] = record

    def relearn(self, samples: Iterable[Sample]) -> None:
        """Learn again any of these that the model has learnt, so that they get new weights and scores."""
        records = {
            sample.identity: (sample, self.log.records[sample.identity])
            for sample in samples
            if self.label_of(sample.identity)
        }
        for sample, _ in records.values():
            self.withdraw(sample)
        self.learn_all(sample._replace(label=record.label) for sample, record in records.values())
        # Learning resets the flags, so the old ones are put back. But whether it is a repeat has been worked out again.
        for identity, (_, record) in records.items():
            is_repeat = Flag.REPEAT in self.log.records[identity].flags
            self.log.update(identity, flags=record.flags.without(Flag.UNTHINNED))
            self.log.set_flag(identity, Flag.REPEAT, is_repeat)

    def set_aside(self, sample: Sample) -> None:
        """Log a new message's score without learning it."""
        self.log.records[sample.identity] = Record(
            SET_ASIDE, flags=Flag.REPEAT if self._is_repeat(sample) else Flag.NONE
        )
        self.note_doubt(sample, self.spam_score(sample))
        self.accumulator.changes += 1

    def ignore(self, sample: Sample) -> None:
        """Log a new message that is to teach nothing."""
        self.log.records[sample.identity] = Record(SET_ASIDE)

    def note_doubt(self, sample: Sample, score: float) -> None:
        """Log the score of a message that is set aside."""
        everyday = self.model.kind.everyday
        if everyday and sample.vector.origin.is_mail and everyday.score(self.accumulator, sample.vector) < 0:
            self.log.set_flag(sample.identity, Flag.UNFAMILIAR, True)
        self.log.update(sample.identity, spam_score=score)

    def spam_score(self, sample: Sample) -> float:
        """A message's score, by the parameters as they were last fitted."""
        if (starting := starting_score(self.model, self.accumulator, sample.vector)) is not None:
            return starting
        scores = self.model.kind.score_while_learning(self.accumulator, sample.vector)
        return spam_score(self.model.kind, dict(zip(self.model.classes, scores, strict=True)))

    def scorer(self, stale_share: float = 0.0) -> Scorer:
        """A scorer that is valid until the next change."""
        self.refresh(stale_share)
        score = self.model.kind.score_while_learning
        return Scorer(
            self.model, lambda vectors: [score(self.accumulator, vector) for vector in vectors], self.accumulator
        )

    def refresh(self, stale_share: float = 0.0) -> None:
        """Get ready to score. The parameters may lag behind the counts by this share of the messages."""
        self.accumulator.drop_empty_classes()
        messages, changes = sum(self.model.messages), self.accumulator.changes - self._calibrated_at
        tolerated = messages * _RECALIBRATE_SHARE if messages > _ALWAYS_RECALIBRATE_BELOW else 0
        if changes > tolerated:
            self._recalibrate()
        self.accumulator.refit(stale_share)

    def consolidate(self) -> None:
        """Bring every part of the model up to date."""
        self.accumulator.store()
        self.names.store(self.model, self.accumulator.counts.keys)
        self._recalibrate()
        self.log.store(self.model)

    def _recalibrate(self) -> None:
        self.model.own_calibration = calibrate(self.model, self.log)
        self._calibrated_at = self.accumulator.changes


def _blocks(samples: Sequence[Sample]) -> Iterator[slice]:
    """Runs of samples whose keys fit in a bounded amount of memory."""
    start = keys = 0
    for end, sample in enumerate(samples, 1):
        keys += len(sample.vector.keys)
        if keys >= _BLOCK_KEYS or end == len(samples):
            yield slice(start, end)
            start, keys = end, 0
