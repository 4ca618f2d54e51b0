"""Learns any number of messages, reviews them, and keeps the whole model up to date."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from nbspam.bayes.arrays import Array, Floats
from nbspam.bayes.calibration import Line, budget_threshold, fit_logistic, recency_weights
from nbspam.features.samples import Sample, interleaved
from nbspam.kinds import opinion
from nbspam.kinds.accumulator import Accumulator
from nbspam.kinds.statistics import Calibration
from nbspam.model.log import (
    DISCARDED,
    DISPUTED,
    REPEAT,
    SET_ASIDE,
    UNFAMILIAR,
    UNTHINNED,
    MessageLog,
    Record,
    latest_records,
)
from nbspam.model.names import NewNames
from nbspam.model.state import Model
from nbspam.scoring.verdict import Scorer, spam_score, starting_score
from nbspam.settings import MIN_MESSAGES, SPAM
from nbspam.training.message_learner import MessageLearner

_BLOCK_KEYS = 5_000_000
_RECALIBRATE_SHARE, _ALWAYS_RECALIBRATE_BELOW = 0.01, 500


class Learner(MessageLearner):
    """Learns any number of messages with numpy. The model's tables and log are out of date until `consolidate`."""

    def __init__(self, model: Model) -> None:
        super().__init__(model, MessageLog(model), Accumulator(model.kind, model.statistics))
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
        """Give those that are learnt new weights and scores, as if they came now."""
        records = {
            sample.identity: (sample, self.log.records[sample.identity])
            for sample in samples
            if self.label_of(sample.identity)
        }
        for sample, _ in records.values():
            self.withdraw(sample)
        self.learn_all(sample._replace(label=record.label) for sample, record in records.values())
        for identity, (_, record) in records.items():
            repeat = self.log.records[identity].flags & REPEAT
            self.log.update(identity, flags=record.flags & ~(UNTHINNED | REPEAT) | repeat)

    def set_aside(self, sample: Sample) -> None:
        """Log a new message's score without learning it."""
        self.log.records[sample.identity] = Record(SET_ASIDE, flags=REPEAT if self._is_repeat(sample) else 0)
        self.note_doubt(sample, self.spam_score(sample))
        self.accumulator.changes += 1

    def ignore(self, sample: Sample) -> None:
        """Log a new message that is to teach nothing."""
        self.log.records[sample.identity] = Record(SET_ASIDE)

    def note_doubt(self, sample: Sample, score: float) -> None:
        """Log the score of a message that is set aside."""
        flags, everyday = self.log.records[sample.identity].flags, self.model.kind.everyday
        if everyday and sample.vector.origin.is_mail and everyday.score(self.accumulator, sample.vector) < 0:
            flags |= UNFAMILIAR
        self.log.update(sample.identity, spam_score=score, flags=flags)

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


# A model's calibration and thresholds, from the scores in its log.

_RECENT_MESSAGES = 20_000
# A user who teaches only the filter's mistakes gives no fair sample, so this many of the base's scores come first.
_BASE_MESSAGES = 1_000
# On each side, this many of the most disputed labels are left out. So a few slips cannot move the thresholds, and a
# run of real mistakes does.
_HANDFUL = 12
_WARM_UP_SHARE = 0.1
_MIN_SCORES = 5
_TEMPERATURE_PRIOR = Line(1.0, 0.0), Line(0.5, 1e-6)
_HAM_LOG_ODDS = math.log(0.3 / 0.7)
_UNTESTED_SPAM_LOG_ODDS = math.log(99)


def calibrate(model: Model, log: MessageLog) -> Calibration:
    """Fit the probabilities and thresholds to the log's scores. This also sets the model's `envelope_shift`."""
    records = [*(latest_records(model.base, _BASE_MESSAGES) if model.base else ()), *log.records.values()]
    records = [record for record in records if not record.flags & REPEAT]
    # The same share is taken of ham and of spam, so a class that stopped arriving long ago still has scores.
    share = min(1 - _WARM_UP_SHARE, _RECENT_MESSAGES / max(len(records), 1))
    labelled = [record for record in records if record.label]
    if model.kind.envelope:
        model.statistics.envelope_shift = opinion.fit_shift(*_held_out(labelled, share)[:3])
    scores, envelope_scores, spam, weights = _held_out(_without_handful(labelled), share)
    scores = opinion.combined(model.statistics, scores, envelope_scores)
    axis, prior = model.kind.calibration_axis(scores), [Line(*each) for each in model.kind.calibration_prior]

    tested = min(spam.sum(), (~spam).sum()) >= _MIN_SCORES
    line = prior[0]
    if tested:
        # The good mail that looks most like spam has been set aside, so that mail must count towards the budget too.
        set_aside = [each for each in records if not each.label and not each.flags & UNFAMILIAR]
        doubted, discarded = _latest(
            np.array([(each.spam_score, each.flags & DISCARDED) for each in set_aside]).reshape(-1, 2), share
        ).T
        all_scores = np.append(axis, model.kind.calibration_axis(doubted))
        all_spam = np.append(spam, np.ones(len(doubted), dtype=bool))
        all_weights = np.append(weights, recency_weights(len(doubted)))
        # Owners answer doubtful good mail and delete doubtful spam, so what was deleted is fitted as probable spam.
        fitted = np.append(np.ones(len(axis), dtype=bool), discarded > 0)
        is_contradicted = np.where(spam, -axis, axis) > model.kind.contradicting_score
        guessed = np.append(is_contradicted, discarded > 0)
        line = fit_logistic(
            all_scores[fitted], all_spam[fitted], all_weights[fitted], prior[0], prior[1], guessed[fitted]
        )
        threshold = budget_threshold(all_scores, all_spam, all_weights, line, model.settings.max_false_alarms)
    else:
        # One class was learnt after all of the other, and the scores lean its way.
        usual_spam = float(np.quantile(axis[spam], 0.25)) if spam.any() else 0.0
        threshold = max(_score_at(line, _UNTESTED_SPAM_LOG_ODDS), usual_spam)
    on_axis = _score_at(line, _HAM_LOG_ODDS), max(threshold, _score_at(line, 0))
    ham_threshold, spam_threshold = model.kind.thresholds(*on_axis, scores[~spam])

    trust = _trust(model)
    temperature = _temperature(_latest(np.array([record.lead for record in records]), share))
    calibration = Calibration(line.slope * trust, line.intercept * trust, temperature, spam_threshold, ham_threshold)
    if tested:
        # The reported figures also count the disputed labels that the fit left out.
        scores, envelope_scores, spam, weights = _held_out(list(map(_as_judged, labelled)), share)
        called = (
            opinion.combined(model.statistics, scores, envelope_scores) >= calibration.thresholds(model.settings)[1]
        )
        calibration.expected_catch = float(np.average(called[spam], weights=weights[spam]))
        calibration.expected_false_alarms = float(np.average(called[~spam], weights=weights[~spam]))
        calibration.messages_tested, calibration.spam_tested = float(len(scores)), float(spam.sum())
    return calibration


def _as_judged(record: Record) -> Record:
    """Spam that the everyday opinion would have let through is missed, whatever its score."""
    if record.label == SPAM and record.flags & UNFAMILIAR and not math.isnan(record.spam_score):
        return record._replace(spam_score=-math.inf, envelope_score=math.nan)
    return record


def _without_handful(records: list[Record]) -> list[Record]:
    disputed: dict[bool, list[tuple[float, int]]] = {True: [], False: []}
    for place, record in list(enumerate(records))[-_RECENT_MESSAGES:]:
        if record.flags & DISPUTED:
            disputed[record.label == SPAM].append((abs(record.spam_score), place))
    left_out = {place for side in disputed.values() for _, place in sorted(side)[-_HANDFUL:]}
    return [record for place, record in enumerate(records) if place not in left_out]


def _held_out(records: list[Record], share: float) -> tuple[Floats, Floats, Array, Floats]:
    """Four arrays for the latest ham and spam: the whole message's score, the envelope's, is it spam, and a weight."""
    every_score = np.array([(record.spam_score, record.envelope_score) for record in records]).reshape(-1, 2)
    is_spam = np.array([record.label == SPAM for record in records], dtype=bool)
    sides = [_latest(every_score[side], share) for side in (~is_spam, is_spam)]
    scores, envelope_scores = np.concatenate(sides).T
    weights = np.concatenate([recency_weights(len(side)) for side in sides])
    return scores, envelope_scores, np.arange(len(scores)) >= len(sides[0]), weights


def _latest(values: Floats, share: float) -> Floats:
    values = values[int(len(values) * (1 - share)) :]
    return values[~np.isnan(values if values.ndim == 1 else values[:, 0])]


def _score_at(line: Line, log_odds: float) -> float:
    return (log_odds - line.intercept) / line.slope


def _trust(model: Model) -> float:
    """Scores from a handful of messages are as large as any, and mean much less."""
    counts = model.known_messages()
    return min(1.0, min(counts.pop(SPAM, 0), sum(counts.values())) / MIN_MESSAGES) ** 2


def _temperature(leads: Floats) -> float:
    return fit_logistic(leads, np.ones(len(leads), dtype=bool), recency_weights(len(leads)), *_TEMPERATURE_PRIOR).slope
