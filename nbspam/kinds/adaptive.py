"""The default kind, with every feature or with a limited vocabulary. Its formula is in bayes/adaptive.py."""

from __future__ import annotations

from functools import partial

from nbspam.bayes import adaptive
from nbspam.bayes.adaptive import sigmoid
from nbspam.kinds.everyday import Everyday
from nbspam.kinds.kind import CountingKind
from nbspam.kinds.opinion import Opinion, Terms, deciding_terms, envelope_part, raised, uses_envelope
from nbspam.kinds.scale import MarginScale
from nbspam.kinds.statistics import ENVELOPE, MESSAGE, Parameters
from nbspam.settings import SPAM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from nbspam.bayes.arrays import Array
    from nbspam.features.samples import Sample
    from nbspam.features.vector import FeatureVector
    from nbspam.kinds.accumulator import Accumulator
    from nbspam.kinds.kind import Rows
    from nbspam.kinds.opinion import BatchScorer, Trust
    from nbspam.kinds.statistics import Statistics
    from nbspam.settings import Settings


# Reserving rows for a block of messages copies the whole table, so the larger the table, the larger the block must be
# to gain by it. A block needs this many messages, plus one for every so many rows of the table.
_MIN_TO_RESERVE, _ROWS_PER_EXTRA_MESSAGE = 100, 20_000
_FEW_FEATURES = 2_000
# When mail that is labelled good has this spam score, its label is half believed. The first is the whole message's
# score, and the second is that of the everyday opinion.
_HALF_BELIEVED_SCORE, _HALF_BELIEVED_EVERYDAY_SCORE = 1.0, 1.75
_FULLY_BELIEVED_MARGIN = 1.0  # Belief would be over 0.997 here, so the everyday score need not be worked out.


class AdaptiveKind(CountingKind):
    """What `Adaptive` and `LimitedAdaptive` share."""

    scale = MarginScale()
    prunes_by_weight = True
    max_learnt = 5_000

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._whole = Opinion(MESSAGE, settings.alpha)
        if settings.features == "mail":
            self.everyday = Everyday()

    def learn(self, accumulator: Accumulator, sample: Sample, rows: Array | None) -> tuple[dict[str, float], int]:
        statistics, column = accumulator.statistics, accumulator.column(sample.label)
        trust = self._trust(accumulator, sample)
        if len(vocabulary := statistics.parameters.table.keys):
            from nbspam.counts.counts import is_among

            # A message must be weighted by the mistakes of the features that will do the scoring.
            keys = accumulator.keys(sample.vector)
            weights = accumulator.weights(MESSAGE, keys[is_among(keys, vocabulary)])
            scores, weight = adaptive.weigh(weights, statistics.totals, self.settings.alpha, column, trust)
            self._whole.add(accumulator, sample.vector, column, weight)
        else:
            scores, weight = self._whole.learn(accumulator, sample.vector, column, trust, rows)
        statistics.messages[column] += 1
        return dict(zip(statistics.classes, scores, strict=True)), weight

    def _trust(self, accumulator: Accumulator, sample: Sample) -> Trust:
        """How far the whole message's opinion believes the sample's label."""
        if self.everyday and sample.label != SPAM and sample.vector.origin.is_mail:
            everyday = partial(self.everyday.score, accumulator, sample.vector)
            return lambda margin: sample.trust * _belief_in_good_mail(margin, everyday)
        return lambda margin: sample.trust * adaptive.belief_in(margin)

    def reserve(self, accumulator: Accumulator, block: Sequence[Sample]) -> Sequence[Rows]:
        if len(block) < _MIN_TO_RESERVE + len(accumulator.counts) // _ROWS_PER_EXTRA_MESSAGE:
            return super().reserve(accumulator, block)
        accumulator.column(block[0].label)  # A table without classes can hold no rows.
        by_table = {each.name: each.reserve(accumulator, block) for each in (self._whole, *self.further_opinions())}
        return [{name: rows[number] for name, rows in by_table.items()} for number in range(len(block))]


class Adaptive(AdaptiveKind):
    """The default kind with every feature, which scores straight from the counts."""

    needs_fit = False
    class_parameters = ()

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if settings.features == "mail":
            self.envelope = Opinion(ENVELOPE, settings.alpha, envelope_part)

    def terms(self, statistics: Statistics, vector: FeatureVector) -> Terms:
        keys, columns = self._whole.terms(statistics, vector)
        whole = Terms(keys, [0.0] * len(columns), columns)
        if self.envelope and uses_envelope(statistics):
            return deciding_terms(statistics, whole, *self.envelope.terms(statistics, vector))
        return whole

    def batch_scorer(self, statistics: Statistics) -> BatchScorer:
        whole = self._whole.batch_scorer(statistics)
        if not (self.envelope and uses_envelope(statistics)):
            return whole
        second = self.envelope.batch_scorer(statistics)
        return lambda vectors: [raised(statistics, *both) for both in zip(whole(vectors), second(vectors), strict=True)]

    def score_while_learning(self, accumulator: Accumulator, vector: FeatureVector) -> list[float]:
        scores = self._whole.scores(accumulator, vector)
        if self.envelope and uses_envelope(accumulator.statistics):
            return raised(accumulator.statistics, scores, self.envelope.scores(accumulator, vector))
        return scores


class LimitedAdaptive(AdaptiveKind):
    """The default kind with the vocabulary that `select`, `min_df` and `max_features` leave, chosen in fitting."""

    class_parameters = ("totals",)

    def anticipate(self, accumulator: Accumulator, new: Sequence[Sample]) -> None:
        """Choose the vocabulary before learning, since a message's weight depends on it.

        The messages are counted with no weight for this, and then taken out again.
        """
        for sample in new:
            self.add(accumulator, sample.vector, accumulator.column(sample.label), 0)
        accumulator.changes += len(new)
        accumulator.refit()
        for sample in new:
            self.subtract(accumulator, sample.vector, accumulator.column(sample.label), 0)

    def fit(self, accumulator: Accumulator) -> Parameters:
        counts, rows = accumulator.counts, self.vocabulary(accumulator)
        return Parameters.of(counts.keys[rows], counts.class_weights[rows].T, totals=accumulator.statistics.totals)

    def terms(self, statistics: Statistics, vector: FeatureVector) -> Terms:
        found, totals = statistics.parameters.table.rows(vector.keys), statistics.parameters.totals
        columns = adaptive.terms(list(found.values()), len(found), totals, self.settings.alpha)
        return Terms(list(found), [0.0] * len(totals), columns)

    def caveat(self, statistics: Statistics) -> str | None:
        if len(statistics.parameters.table.keys) < _FEW_FEATURES:
            return "With so few features this kind's scores drift, and false alarms can be far more common than that."
        return None


def _belief_in_good_mail(margin: float, everyday_score: Callable[[], float]) -> float:
    """How far to believe that a message is good mail.

    Even if it is unlike the owner's good mail, the label is believed as long as the message is like everyday mail.
    That holds for good mail of a new kind, but not for spam that the owner rescued by a slip.
    """
    if margin > _FULLY_BELIEVED_MARGIN:
        return 1.0
    by_own_mail = sigmoid(3 * (_HALF_BELIEVED_SCORE + margin))
    return max(adaptive.MIN_BELIEF, by_own_mail, sigmoid(2 * (_HALF_BELIEVED_EVERYDAY_SCORE - everyday_score())))
