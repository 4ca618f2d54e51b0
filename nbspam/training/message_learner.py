"""Adds one message to a model or takes it out again. Everything that learns does so through this."""

from __future__ import annotations

import math

from nbspam.bayes.adaptive import belief_in
from nbspam.kinds.everyday import suffices
from nbspam.kinds.opinion import uses_envelope
from nbspam.kinds.statistics import ENVELOPE, EVERYDAY, MESSAGE
from nbspam.model.log import Flag, MessageLog, Record
from nbspam.scoring.verdict import spam_score
from nbspam.settings import SPAM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from nbspam.bayes.adaptive import Weights
    from nbspam.bayes.arrays import Array
    from nbspam.features.samples import Sample
    from nbspam.features.vector import FeatureVector
    from nbspam.kinds.accumulator import Accumulator
    from nbspam.kinds.kind import Rows
    from nbspam.kinds.opinion import Opinion
    from nbspam.model.state import Model

# More messages than this, given or moved at once, were not looked at one by one.
MAX_BY_HAND = 20
_MIN_TO_TEST, _MIN_TRUST_TO_TEST = 3, 0.2
_ORDINARY_FEATURES = 15_000  # The longest newsletters have about this many.
_MIN_FEATURES_TO_RECOGNISE = 20  # A text with fewer may have them all in common with others by chance.


class MessageLearner:
    """Changes the log, the accumulator and the memory of senders. The first two need hold only one message's part."""

    def __init__(self, model: Model, log: MessageLog, accumulator: Accumulator) -> None:
        self.model, self.log, self.accumulator = model, log, accumulator
        self._first_with_wording: dict[int, int] = {}
        self._has_earlier_runs = any(model.known_messages().values())

    def label_of(self, identity: int) -> str | None:
        """The class that a message is learnt as, or None."""
        return (record.label or None) if (record := self.log.records.get(identity)) else None

    def learn(self, sample: Sample) -> bool:
        """Learn one message, or move it from another class. Say whether anything changed."""
        return self._learn(sample, self._thinned(sample), {})

    def learn_all(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            self.learn(sample)

    def forget(self, sample: Sample) -> bool:
        """Say whether it had been learnt. What its correction said of its sender goes too."""
        self.model.senders.forget(sample.vector.origin)
        return self._take_out(sample)

    def _take_out(self, sample: Sample) -> bool:
        if not self.label_of(sample.identity):
            return False
        self._count(sample, self.log.records.pop(sample.identity), add=False)
        self.accumulator.changes += 1
        return True

    def note_corrections(self, samples: Sequence[Sample]) -> bool:
        """Give the memory of senders the messages that the owner is about to have learnt. Say whether any is news."""
        is_by_hand, senders = len(samples) <= MAX_BY_HAND, self.model.senders
        news = [
            senders.note_correction(sample.vector, sample.label)
            for sample in samples
            if is_by_hand or self.label_of(sample.identity) not in (None, sample.label)
        ]
        return any(news)

    def confirm(self, identity: int) -> bool:
        """Note that the owner vouches for a learnt message's label. Say whether that is news."""
        was_weak = Flag.WEAK in self.log.records[identity].flags
        self.log.set_flag(identity, Flag.WEAK, False)
        return was_weak

    def _learn(self, sample: Sample, thinned: Sample, rows: Rows) -> bool:
        earlier = self.log.records.get(sample.identity)
        if earlier and earlier.label == sample.label:
            return False
        self.accumulator.check_room(sample.label)
        if self.label_of(sample.identity):
            self.model.senders.relabel(sample.vector, sample.label)
        self._take_out(sample)
        self.log.records.pop(sample.identity, None)
        # A label that is barely trusted must not move the thresholds, so no score is kept for it.
        known = known_classes(self.model.known_messages().items()) if thinned.trust >= _MIN_TRUST_TO_TEST else []
        if self.model.senders.correction_of(sample.vector.origin):
            thinned = thinned._replace(is_correction=True)
        kind, vector = self.model.kind, thinned.vector
        is_repeat = self._is_repeat(thinned, rows.get(MESSAGE))
        scores, weight = kind.learn(self.accumulator, thinned, rows.get(MESSAGE))
        score, lead = self._held_out(scores, known, sample.label)
        for_envelope = _with_reduced_trust(thinned, score)
        envelope_scores, envelope_weight = self._learn_opinion(kind.envelope, for_envelope, rows.get(ENVELOPE))
        envelope_score, _ = self._held_out(dict(zip(self.model.classes, envelope_scores, strict=False)), known, SPAM)
        everyday_scores, everyday_weight = self._learn_opinion(kind.everyday, thinned, rows.get(EVERYDAY))
        places, flags = (earlier.places, earlier.flags & Flag.OUTCOME) if earlier else (0, Flag.NONE)
        # Texts have no everyday opinion to stop a false alarm, so their hardest examples must all count.
        if vector.origin.is_mail and self._is_disputed(sample.label, score, envelope_score):
            flags |= Flag.DISPUTED
        if is_repeat:
            flags |= Flag.REPEAT
        if sample.label == SPAM and everyday_scores and not suffices(everyday_scores[-1], score, vector):
            flags |= Flag.UNFAMILIAR
        self.log.records[sample.identity] = Record(
            sample.label,
            weight,
            score,
            lead,
            envelope_weight,
            envelope_score,
            places,
            flags,
            everyday_weight,
            earlier.day if earlier else 0,
            vector.delivery_keys(),
        )
        self.accumulator.changes += 1
        return True

    def _is_repeat(self, sample: Sample, rows: Array | None = None) -> bool:
        """Whether the model has met the text before, in another message.

        The log keeps no wordings. So a text from an earlier run is recognised if every feature of it already has
        weight. A table's row is also recognised by the first row with its text, which has the text's own identity.
        """
        first = self._first_with_wording.get(sample.wording)
        if first != sample.identity and first in self.log.records:
            return True
        if sample.wording:
            self._first_with_wording[sample.wording] = sample.identity
        vector = sample.vector
        if self.label_of(vector.origin.identity()):
            return True
        if not self._has_earlier_runs:
            return False
        # Words alone, without their pairs and spellings, are often all known in a text that is new.
        if self.model.settings.features != "mail" or vector.envelope_start < _MIN_FEATURES_TO_RECOGNISE:
            return False
        text = slice(vector.envelope_start)
        keys = self.accumulator.keys(vector)[text]
        weights: Weights = self.accumulator.weights(MESSAGE, keys, None if rows is None else rows[text])
        return all(map(any, weights)) if isinstance(weights, list) else bool(weights.any(axis=1).all())

    def _is_disputed(self, label: str, score: float, envelope_score: float) -> bool:
        model = self.model
        is_raised = uses_envelope(model.statistics) and envelope_score >= model.thresholds()[1]
        is_against = score < 0 if label == SPAM else score > 0 or is_raised
        return is_against and bool(model.calibration.messages_tested)

    def _learn_opinion(self, opinion: Opinion | None, sample: Sample, rows: Array | None) -> tuple[list[float], int]:
        """Teach one opinion. Return its scores for the message just before, and the weight that it gave."""
        if not opinion:
            return [], 0
        column = self.accumulator.column(sample.label)
        return opinion.learn(self.accumulator, sample.vector, column, opinion.trust(sample), rows)

    def _count(self, sample: Sample, record: Record, add: bool) -> None:
        kind, vector, column = self.model.kind, self._as_learnt(sample, record), self.accumulator.column(record.label)
        (kind.add if add else kind.subtract)(self.accumulator, vector, column, record.weight)
        for opinion in kind.further_opinions():
            if weight := record.further_weights()[opinion.name]:
                (opinion.add if add else opinion.subtract)(self.accumulator, vector, column, weight)

    def _thinned(self, sample: Sample) -> Sample:
        vector = sample.vector.thinned(self.model.kind.max_learnt)
        if vector is sample.vector:
            return sample
        # Most of a huge message's words are its own, and would only dilute the rest of its class.
        return sample._replace(
            vector=vector, trust=sample.trust * min(1.0, _ORDINARY_FEATURES / len(sample.vector.keys)) ** 2
        )

    def _as_learnt(self, sample: Sample, record: Record) -> FeatureVector:
        vector = sample.vector if Flag.UNTHINNED in record.flags else self._thinned(sample).vector
        return vector if record.delivery_keys is None else vector.with_delivery_keys(record.delivery_keys)

    def _held_out(self, scores: dict[str, float], known: list[str], label: str) -> tuple[float, float]:
        """The spam score, and the label's lead over other classes, where the model knew enough for them to count."""
        score = spam_score(self.model.kind, scores) if scores and SPAM in known and len(known) > 1 else math.nan
        rivals = [name for name in known if name not in (SPAM, label)]
        if label == SPAM or label not in known or not rivals:
            return score, math.nan
        return score, scores[label] - max(scores[name] for name in rivals)


def _with_reduced_trust(sample: Sample, spam_score: float) -> Sample:
    """A label that the whole message flatly contradicts is probably a slip, and teaches the envelope little."""
    if math.isnan(spam_score):
        return sample
    return sample._replace(trust=sample.trust * belief_in(spam_score if sample.label == SPAM else -spam_score))


def known_classes(messages: Iterable[tuple[str, int]]) -> list[str]:
    return [name for name, count in messages if count >= _MIN_TO_TEST]
