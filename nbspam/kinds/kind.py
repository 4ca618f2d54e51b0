"""The interface of a kind, what the kinds that count features share, and the kinds by name.

The defaults are those of a textbook classifier, whose scores are log probabilities.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import namedtuple

from nbspam.errors import DAMAGE_REMEDY, ModelError, SettingsError
from nbspam.features.extractor import PRESENCE, FeatureSpec
from nbspam.kinds.opinion import Terms
from nbspam.kinds.scale import Scale
from nbspam.settings import Settings, choice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from nbspam.bayes.arrays import Array
    from nbspam.features.samples import Sample
    from nbspam.features.vector import FeatureVector
    from nbspam.kinds.accumulator import Accumulator
    from nbspam.kinds.everyday import Everyday
    from nbspam.kinds.opinion import BatchScorer, Opinion
    from nbspam.kinds.statistics import Parameters, Statistics

    Rows = Mapping[str, Array | None]  # A message's rows in each table, by the table's name.

KINDS = ("adaptive", "bernoulli", "multinomial", "dcm", "gda", "gaussian")
# Fitting takes time in proportion to the model, so in training it waits until this share of it has changed.
_REFIT_SHARE = 0.25

# Every feature's key, its mutual information, and its rate in each class.
Information = namedtuple("Information", "keys bits rates")
# By class and feature: the messages behind the rate, the rate, and the ends of its 95% interval.
Rates = namedtuple("Rates", "messages rates low high")


class Kind(ABC):
    """Holds only settings. Scoring reads `Statistics`, and learning changes them through an `Accumulator`."""

    encoding = PRESENCE
    scale = Scale()
    takes_estimate = False
    needs_fit = True  # Whether scoring needs `Parameters`. If not, it must be able to learn with a `PlainAccumulator`.
    class_parameters: tuple[str, ...] = ("offsets",)  # The `Parameters` that have a number for each class.
    values_per_class = 1  # In each row of the parameters' table.
    moment_size = 0  # The side of each class's square of `Statistics.moments`.
    prunes_by_weight = False
    max_learnt = 50_000  # The most features that are learnt from one text. This bounds a message's influence.
    # Opinions besides the one that gives the score.
    envelope: Opinion | None = None
    everyday: Everyday | None = None
    value_heading: str | None = None  # What `explain` calls a feature's value, if that is worth showing.
    # For a kind that reads measures of a message in place of features, their names by key.
    measures: Mapping[int, str] = {}

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.feature_spec = FeatureSpec(settings.features, settings.stemmer, self.encoding)

    def further_opinions(self) -> list[Opinion]:
        return [opinion for opinion in (self.envelope, self.everyday) if opinion]

    # Statistics

    @abstractmethod
    def add(self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int) -> None: ...

    @abstractmethod
    def subtract(self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int) -> None:
        """Undo `add`. Given a vector that was never added, leave no count below zero."""

    def learn(self, accumulator: Accumulator, sample: Sample, rows: Array | None) -> tuple[dict[str, float], int]:
        """Add a message. Return each class's score for it just before, and the weight that it was added with."""
        accumulator.refit(_REFIT_SHARE)
        statistics = accumulator.statistics
        scores = dict(zip(statistics.classes, self.score(statistics, sample.vector), strict=True))
        self.add(accumulator, sample.vector, accumulator.column(sample.label), 1)
        return scores, 1

    def anticipate(self, accumulator: Accumulator, new: Sequence[Sample]) -> None:  # noqa: B027
        """A first look at all the messages that are about to be learnt for the first time."""

    def reserve(self, accumulator: Accumulator, block: Sequence[Sample]) -> Sequence[Rows]:
        """Find the rows of a block of messages in advance, if that is quicker than finding them one by one."""
        return [{}] * len(block)

    # Fitting

    def fit(self, accumulator: Accumulator) -> Parameters:
        """Derive the parameters, for a kind that `needs_fit`. The accumulator is consolidated, and has a class."""
        raise NotImplementedError

    # Scoring

    def terms(self, statistics: Statistics, vector: FeatureVector) -> Terms:
        """The parts of a message's scores, without numpy. By default the model is linear."""
        found, offsets = statistics.parameters.table.rows(vector.keys), statistics.parameters.offsets
        pairs = list(zip(found.values(), vector.values_of(list(found)), strict=True))
        columns = [[row[column] * value for row, value in pairs] for column in range(len(offsets))]
        return Terms(list(found), offsets, columns)

    def score(self, statistics: Statistics, vector: FeatureVector) -> list[float]:
        """Each class's score for one message."""
        try:
            _, offsets, columns, _ = self.terms(statistics, vector)
            scores = [offset + math.fsum(column) for offset, column in zip(offsets, columns, strict=True)]
            if all(map(math.isfinite, scores)):
                return scores
        except (ValueError, ArithmeticError):
            pass
        raise ModelError(f"the model's parameters are damaged; {DAMAGE_REMEDY}")

    def batch_scorer(self, statistics: Statistics) -> BatchScorer:
        """A function that does `score` for many messages. Making it may be slow."""
        return lambda vectors: [self.score(statistics, vector) for vector in vectors]

    def score_while_learning(self, accumulator: Accumulator, vector: FeatureVector) -> list[float]:
        """`score` with statistics that are refitted but not stored."""
        return self.score(accumulator.statistics, vector)

    def caveat(self, statistics: Statistics) -> str | None:
        """Why the thresholds may do worse than they did in training."""
        return None

    # Explanation

    @abstractmethod
    def information(self, statistics: Statistics) -> Information: ...

    @abstractmethod
    def rates(self, statistics: Statistics, keys: list[int]) -> Rates: ...

    def feature_weights(self, statistics: Statistics, keys: list[int], first: int, second: int) -> list[float] | None:
        """What one unit of each feature adds to one class against another, if that is worth showing."""
        return None


def best(merit: Array, count: int | None) -> Array:
    """The places of the `count` highest values, lowest place first."""
    chosen = (-merit).argsort(kind="stable")[:count]
    chosen.sort()
    return chosen


class CountingKind(Kind):
    """Keeps, for each feature and class, a number of messages and a weight: the vector's value, or the message's."""

    def add(self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int) -> None:
        rows = accumulator.counts.rows(accumulator.keys(vector))
        accumulator.statistics.messages[column] += 1
        accumulator.statistics.totals[column] += accumulator.counts.add(rows, column, _weights_of(vector, weight))

    def subtract(self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int) -> None:
        removed = accumulator.counts.subtract(accumulator.keys(vector), column, _weights_of(vector, weight))
        accumulator.statistics.messages[column] -= 1
        accumulator.statistics.totals[column] -= removed

    def vocabulary(self, accumulator: Accumulator) -> Array:
        """The rows that `min_df`, `max_features` and `select` leave."""
        settings, frequency = self.settings, accumulator.counts.document_frequency()
        rows = (frequency >= settings.min_df).nonzero()[0]
        if settings.max_features is not None:
            rows = rows[best(frequency[rows], settings.max_features)]
        if settings.select is not None:
            information = self._bits(accumulator.statistics, accumulator.counts.class_frequencies[rows].T)
            rows = rows[best(information, settings.select)]
        return rows

    def information(self, statistics: Statistics) -> Information:
        import numpy as np

        from nbspam.counts.counts import Counts

        counts = Counts(statistics.counts, len(statistics.classes))
        frequencies, alpha = counts.class_frequencies.T, self.settings.alpha
        # A slice at a time, which bounds the memory for any model.
        slices = np.array_split(frequencies, 1 + frequencies.size // 200_000, axis=1)
        information = np.concatenate([self._bits(statistics, part) for part in slices])
        return Information(counts.keys, information, (frequencies + alpha) / (np.c_[statistics.messages] + 2 * alpha))

    def rates(self, statistics: Statistics, keys: list[int]) -> Rates:
        import numpy as np

        from nbspam.bayes.textbook import presence_belief

        found, none = statistics.counts.document_frequencies(keys), [0] * len(statistics.classes)
        frequencies = np.array([found.get(key, none) for key in keys], dtype=int).reshape(len(keys), len(none)).T
        belief = presence_belief(frequencies, np.array(statistics.messages, dtype=float), self.settings.alpha)
        return Rates(frequencies, belief.mean(), *belief.interval())

    def _bits(self, statistics: Statistics, frequencies: Array) -> Array:
        import numpy as np

        from nbspam.bayes.textbook import presence_information

        return presence_information(frequencies, np.array(statistics.messages, dtype=float), self.settings.alpha)


def _weights_of(vector: FeatureVector, weight: int) -> Array | int:
    if vector.values is None:
        return weight
    import numpy as np

    return np.asarray(vector.values, dtype=np.uint32)


def kind_of(settings: Settings) -> Kind:
    name = choice("kind", settings.kind, KINDS)
    # These modules import this one, and so cannot be imported before it.
    if name == "adaptive":
        module, class_name = "adaptive", "LimitedAdaptive" if settings.limits_vocabulary else "Adaptive"
    else:
        module, class_name = "textbook", name.title()
    kind: Kind = getattr(__import__(f"nbspam.kinds.{module}", fromlist=[class_name]), class_name)(settings)
    if settings.estimate != Settings.estimate and not kind.takes_estimate:
        raise SettingsError(f"--estimate applies to bernoulli, multinomial and dcm, not to {name}")
    return kind
