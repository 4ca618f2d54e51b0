"""An opinion: one table of weights with its totals, and the part of a message that it reads.

The default kind has three. The whole message's gives the score, the envelope's may raise it, and that of everyday mail
must agree before anything is junked (everyday.py).

The envelope is a message's header, links and structure. Padding the body with good words cannot change it.
"""

from __future__ import annotations

import math
from collections import namedtuple
from itertools import accumulate, pairwise

from nbspam.bayes import adaptive
from nbspam.counts.table import Stack
from nbspam.kinds.statistics import ENVELOPE, MESSAGE
from nbspam.settings import SPAM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Protocol, TypeVar

    from nbspam.bayes.adaptive import Weights
    from nbspam.bayes.arrays import Array, Floats
    from nbspam.counts.table import CountTable
    from nbspam.features.samples import Sample
    from nbspam.features.vector import FeatureVector
    from nbspam.kinds.accumulator import Accumulator
    from nbspam.kinds.statistics import Statistics

    BatchScorer = Callable[[Sequence[FeatureVector]], list[list[float]]]
    Trust = Callable[[float], float]  # From the margin that an opinion had for a label, to how far it is believed.

    class Tables(Protocol):
        """A model's opinions, as they are stored or while they change. The base's weights are added to its own."""

        statistics: Statistics

        def keys(self, vector: FeatureVector) -> Any:
            """The message's keys, in numpy or in plain Python. `weights` answers in the same form."""

        def weights(self, opinion: str, keys: Any) -> Weights: ...

    Score = TypeVar("Score", float, Floats)

# A class's score is its offset plus the sum of its column, which has a term for each key that the model knows.
Terms = namedtuple("Terms", "keys offsets columns opinion", defaults=[MESSAGE])


class Opinion:
    def __init__(self, name: str, alpha: float, part: Callable[[FeatureVector], slice] | None = None) -> None:
        self.name, self.alpha, self._part = name, alpha, part

    def part_of(self, keys: Any, vector: FeatureVector) -> Any:
        return keys[self._part(vector)] if self._part else keys

    # Learning

    def trust(self, sample: Sample) -> Trust:
        """How far to believe the label.

        This opinion's own margin is ignored, since a list's mail shares one envelope.
        """
        return lambda margin: sample.trust

    def learn(
        self, accumulator: Accumulator, vector: FeatureVector, column: int, trust: Trust, rows: Array | None = None
    ) -> tuple[list[float], int]:
        """Add a message. Return each class's score for it just before, and the weight that it was added with."""
        keys, table = self.part_of(accumulator.keys(vector), vector), accumulator.tables[self.name]
        rows = table.rows(keys) if rows is None else rows
        weights, totals = accumulator.weights(self.name, keys, rows), accumulator.statistics.summed_totals(self.name)
        scores, weight = adaptive.weigh(weights, totals, self.alpha, column, trust)
        self.add(accumulator, vector, column, weight, rows)
        return scores, weight

    def reserve(self, accumulator: Accumulator, samples: Sequence[Sample]) -> Sequence[Array | None]:
        """Each message's rows, for `learn`."""
        keys = [self.part_of(sample.vector.key_array(), sample.vector) for sample in samples]
        return accumulator.tables[self.name].reserve(keys)

    def add(
        self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int, rows: Array | None = None
    ) -> None:
        table = accumulator.tables[self.name]
        if rows is None:
            rows = table.rows(self.part_of(accumulator.keys(vector), vector))
        accumulator.statistics.table_totals[self.name][column] += table.add(rows, column, weight)

    def subtract(self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int) -> None:
        keys, table = self.part_of(accumulator.keys(vector), vector), accumulator.tables[self.name]
        accumulator.statistics.table_totals[self.name][column] -= table.subtract(keys, column, weight)

    # Scoring

    def scores(self, tables: Tables, vector: FeatureVector) -> list[float]:
        weights = tables.weights(self.name, self.part_of(tables.keys(vector), vector))
        return adaptive.class_scores(weights, tables.statistics.summed_totals(self.name), self.alpha)

    def terms(self, statistics: Statistics, vector: FeatureVector) -> tuple[list[int], list[list[float]]]:
        """The keys that it knows, and what each adds to each class's score. In plain Python."""
        keys = self.part_of(vector.keys, vector)
        found, totals = statistics.tables[self.name].weights(keys), statistics.table_totals[self.name]
        return list(found), adaptive.terms(list(found.values()), len(keys), totals, self.alpha)

    def batch_scorer(self, statistics: Statistics) -> BatchScorer:
        import numpy as np

        totals = statistics.table_totals[self.name]
        evidence_of = self._evidence_finder(statistics.tables[self.name], totals)

        def score(vectors: Sequence[FeatureVector]) -> list[list[float]]:
            keys = [self.part_of(vector.key_array(), vector) for vector in vectors]
            columns = evidence_of(np.concatenate(keys)) if keys else []
            spans = pairwise(accumulate(map(len, keys), initial=0))
            return [adaptive.scores_of([column[start:end] for column in columns], len(totals)) for start, end in spans]

        return score

    def _evidence_finder(self, table: CountTable, totals: list[int]) -> Callable[[Array], list[Array]]:
        """A function from keys to their evidence for each class.

        For a plain table, all the evidence is worked out in advance. A stack differs for each user and after each
        change, so there that would cost more than it saves.
        """
        import numpy as np

        from nbspam.counts.counts import looked_up_weights, lookup_of

        if isinstance(table, Stack):
            return lambda keys: adaptive.evidence(looked_up_weights(table, keys, len(totals)), totals, self.alpha)
        lookup = lookup_of(table, len(totals))
        # An unknown feature finds row -1, which is this appended zero.
        columns = adaptive.evidence(lookup.stored_cells[:, 1], totals, self.alpha)
        evidence = [np.append(column, 0.0) for column in columns]

        def find(keys: Array) -> list[Array]:
            rows = lookup.find(keys)
            return [column.take(rows) for column in evidence]

        return find


class StoredTables:
    """The `Tables` of a model that is not changing. With `in_bulk` it imports numpy and takes less time."""

    def __init__(self, statistics: Statistics, in_bulk: bool = False) -> None:
        self.statistics, self._in_bulk = statistics.with_base(), in_bulk

    def keys(self, vector: FeatureVector) -> Any:
        return vector.key_array() if self._in_bulk else vector.keys

    def weights(self, opinion: str, keys: Any) -> Weights:
        return stored_weights(self.statistics.tables[opinion], keys, len(self.statistics.classes))


def stored_weights(table: CountTable, keys: Any, classes: int) -> Weights:
    """A row of weights for each key. The result is a numpy array if the keys are one."""
    if hasattr(keys, "dtype"):
        from nbspam.counts.counts import looked_up_weights

        return looked_up_weights(table, keys, classes)
    found, unknown = table.weights(keys), [0] * classes
    return [found.get(key, unknown) for key in keys]


# How the envelope's opinion raises the whole message's score.

# On mail without real headers this opinion only adds noise. So it is used only once it has scored enough ham and enough
# spam, and has put no more than this share of the pairs of one ham and one spam in the wrong order.
_MAX_RANKING_ERROR, _MIN_SCORES = 0.01, 50
_HARD_HAM_QUANTILE = 0.998
# Good mail that came by an unusual route gets a high score here. So what exceeds this score counts only in part.
_DAMPED_FROM, _DAMPED_SHARE = 2.5, 1 / 3


def envelope_part(vector: FeatureVector) -> slice:
    return slice(vector.envelope_start, None)


def uses_envelope(statistics: Statistics) -> bool:
    return statistics.envelope_shift < math.inf and SPAM in statistics.classes and len(statistics.classes) > 1


def fit_shift(scores: Floats, envelope_scores: Floats, spam: Array) -> float:
    """What to take off the envelope's score so that it alarms no more easily than the whole message's does."""
    import numpy as np

    known = ~np.isnan(envelope_scores)
    of_ham, of_spam = np.sort(envelope_scores[known & ~spam]), envelope_scores[known & spam]
    if min(len(of_ham), len(of_spam)) < _MIN_SCORES:
        return math.inf
    if 1 - of_ham.searchsorted(of_spam).mean() / len(of_ham) > _MAX_RANKING_ERROR:
        return math.inf
    hard = [np.quantile(values, _HARD_HAM_QUANTILE) for values in (_damped(of_ham), scores[~spam])]
    return max(0.0, float(hard[0] - hard[1]))


def combined(statistics: Statistics, scores: Floats, envelope_scores: Floats) -> Floats:
    """Spam's margin from both opinions, as `raised` gives it. An envelope score of NaN is ignored."""
    import numpy as np

    return np.asarray(np.fmax(scores, _damped(envelope_scores) - statistics.envelope_shift))


def raised(statistics: Statistics, scores: list[float], envelope_scores: list[float]) -> list[float]:
    """The whole message's scores, with spam's margin lifted to the envelope's if that is higher."""
    spam = statistics.classes.index(SPAM)
    own = _damped(adaptive.margin(envelope_scores, spam)) - statistics.envelope_shift
    gain = own - adaptive.margin(scores, spam)
    lifted = list(scores)
    lifted[spam] += 2 * max(gain, 0)  # A margin is half a lead.
    return lifted


def deciding_terms(statistics: Statistics, whole: Terms, keys: list[int], columns: list[list[float]]) -> Terms:
    """The whole message's terms, or else the envelope's, arranged to add up to what `raised` gives."""
    spam = statistics.classes.index(SPAM)
    scores, own = list(map(math.fsum, whole.columns)), list(map(math.fsum, columns))
    if (offsets := raised(statistics, scores, own)) == scores:
        return whole
    rivals = [column for column in range(len(scores)) if column != spam]
    offsets[spam] -= 2 * adaptive.margin(own, spam)
    against = columns[max(rivals, key=own.__getitem__)]
    leads = [term - other for term, other in zip(columns[spam], against, strict=True)]
    columns = [leads if column == spam else [0.0] * len(leads) for column in range(len(scores))]
    return Terms(keys, offsets, columns, ENVELOPE)


def _damped(score: Score) -> Score:
    beyond = score - _DAMPED_FROM
    excess = (beyond + abs(beyond)) / 2  # This is max(beyond, 0), for an array as for a number.
    return score - (1 - _DAMPED_SHARE) * excess
