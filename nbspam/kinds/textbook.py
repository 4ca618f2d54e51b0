"""The textbook kinds: three that count features, and two that model measures of a message."""

from __future__ import annotations

from math import lgamma, log, tau

from nbspam.features.extractor import COUNTS, MEASURES
from nbspam.features.measures import MEASURE_KEYS, MEASURE_NAMES
from nbspam.kinds.kind import CountingKind, Information, Kind, Rates, best
from nbspam.kinds.opinion import Terms
from nbspam.kinds.statistics import Parameters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.bayes.arrays import Array, Floats, Matrix
    from nbspam.bayes.textbook import GaussianNB
    from nbspam.features.vector import FeatureVector
    from nbspam.kinds.accumulator import Accumulator
    from nbspam.kinds.statistics import Statistics

_STRIDE = 0x9E3779B97F4A7C15  # See `Dcm`.
# Many measures are zero throughout a class, and with no floor one stray value would outvote all the rest.
_VARIANCE_SMOOTHING = 1e-4
_NORMAL_95 = 1.959964
_MEASURES = dict(zip(MEASURE_KEYS, MEASURE_NAMES, strict=True))


class Bernoulli(CountingKind):
    """A linear model of presence, whose offsets hold the evidence of every absent feature."""

    takes_estimate = True

    def fit(self, accumulator: Accumulator) -> Parameters:
        from nbspam.bayes.textbook import BernoulliNB

        statistics, counts, rows = accumulator.statistics, accumulator.counts, self.vocabulary(accumulator)
        classifier = BernoulliNB(self.settings.alpha, self.settings.estimate)
        classifier.fit_statistics(statistics.classes, statistics.messages, counts.class_frequencies[rows].T)
        weights, offsets = classifier.linear_form()
        return Parameters.of(counts.keys[rows], weights, offsets=offsets)


class Multinomial(CountingKind):
    """A linear model of counts."""

    encoding = COUNTS
    takes_estimate = True
    value_heading = "Times"

    def fit(self, accumulator: Accumulator) -> Parameters:
        from nbspam.bayes.textbook import MultinomialNB

        statistics, counts, rows = accumulator.statistics, accumulator.counts, self.vocabulary(accumulator)
        classifier = MultinomialNB(self.settings.alpha, self.settings.estimate)
        classifier.fit_statistics(statistics.classes, statistics.messages, counts.class_weights[rows].T)
        return Parameters.of(counts.keys[rows], classifier.feature_log_prob_, offsets=classifier.class_log_prior_)


class Dcm(CountingKind):
    """The Dirichlet compound multinomial. Fitting it needs two histograms, which share the table `count_histograms`.

    A row there counts the messages in which one feature occurs exactly k times. Its key is the feature's key plus
    k * _STRIDE. Each message adds a weight of k, so dividing weight by messages gives k, and from k the feature's key.
    A feature that occurs once needs no row, since the main table says how many messages have it at all.
    The second histogram is of message lengths, which are kept as the occurrences of feature 0.
    """

    encoding = COUNTS
    takes_estimate = True
    class_parameters = ("offsets", "totals")
    value_heading = "Times"

    def add(self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int) -> None:
        super().add(accumulator, vector, column, weight)
        keys, occurrences = _histogram_rows(vector)
        accumulator.count_histograms.add(accumulator.count_histograms.rows(keys), column, occurrences)

    def subtract(self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int) -> None:
        super().subtract(accumulator, vector, column, weight)
        keys, occurrences = _histogram_rows(vector)
        accumulator.count_histograms.subtract(keys, column, occurrences)

    def fit(self, accumulator: Accumulator) -> Parameters:
        from nbspam.bayes.textbook import DcmNB

        statistics, rows = accumulator.statistics, self.vocabulary(accumulator)
        # The lengths count every feature, so all are fitted. The vocabulary's part of the result is still a valid DCM.
        histograms = zip(*(_histograms(accumulator, column) for column in range(len(statistics.classes))), strict=True)
        classifier = DcmNB(self.settings.alpha, self.settings.estimate)
        classifier.fit_statistics(statistics.classes, statistics.messages, *histograms)
        concentration = classifier.concentration_[:, rows]
        keys = accumulator.counts.keys[rows]
        return Parameters.of(keys, concentration, offsets=classifier.class_log_prior_, totals=concentration.sum(axis=1))

    def terms(self, statistics: Statistics, vector: FeatureVector) -> Terms:
        """The normaliser grows with the message's length, so each occurrence carries an equal share of it."""
        parameters = statistics.parameters
        found = parameters.table.rows(vector.keys)
        values = vector.values_of(list(found))
        pairs, length, columns = list(zip(found.values(), values, strict=True)), sum(values), []
        for column, total in enumerate(parameters.totals):
            share = (lgamma(total) - lgamma(total + length)) / length if length else 0.0
            columns.append([lgamma(row[column] + count) - lgamma(row[column]) + count * share for row, count in pairs])
        return Terms(list(found), parameters.offsets, columns)


def _histogram_rows(vector: FeatureVector) -> tuple[Array, Array]:
    """The keys and weights that one message adds."""
    import numpy as np

    occurrences = np.asarray(vector.values, dtype=np.uint32)
    repeated = occurrences > 1
    counts = np.append(occurrences[repeated], occurrences.sum()).astype(np.uint64)
    keys = np.append(vector.key_array()[repeated], np.uint64(0)) + counts * np.uint64(_STRIDE)
    return keys, counts.astype(np.uint32)


def _histograms(accumulator: Accumulator, column: int) -> tuple[Matrix, Matrix]:
    """One class's messages by feature and count, and by length."""
    import numpy as np

    from nbspam.bayes.textbook import histogram

    counts, table = accumulator.counts, accumulator.count_histograms
    used = table.class_frequencies[:, column] > 0
    messages = table.class_frequencies[used, column].astype(np.uint64)
    occurrences = table.class_weights[used, column] // messages
    features = table.keys[used] - occurrences * np.uint64(_STRIDE)
    is_length = features == 0
    lengths = histogram(features[is_length], occurrences[is_length], messages[is_length], 1)
    rows, size = counts.find(features), len(counts)
    known = rows >= 0
    once = counts.class_frequencies[:, column] - np.bincount(rows[known], messages[known], minlength=size)
    by_count = histogram(
        np.append(np.arange(size), rows[known]),
        np.append(np.ones(size), occurrences[known]),
        np.append(np.maximum(once, 0), messages[known]),
        size,
    )
    return by_count, lengths


class MeasuringKind(Kind):
    """Models continuous measures of a message. It keeps each class's sums of products of (1, measures)."""

    encoding = MEASURES
    moment_size = len(MEASURE_NAMES) + 1
    value_heading = "Value"
    measures = _MEASURES

    def add(self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int) -> None:
        accumulator.statistics.messages[column] += 1
        accumulator.moments[column] += _products(vector)

    def subtract(self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int) -> None:
        accumulator.statistics.messages[column] -= 1
        # No measure is negative, so a sum could only become so through a message that was once read differently.
        accumulator.moments[column] = (accumulator.moments[column] - _products(vector)).clip(min=0)

    def chosen_measures(self, statistics: Statistics) -> tuple[Array, Array]:
        """The sorted keys of the measures that `select` leaves, and their places among all the measures."""
        keys, information, _ = self.information(statistics)
        chosen = best(information, self.settings.select)
        chosen = chosen[keys[chosen].argsort()]
        return keys[chosen], chosen

    def moments(self, statistics: Statistics) -> Floats:
        import numpy as np

        return np.frombuffer(statistics.moments).reshape(len(statistics.classes), self.moment_size, self.moment_size)

    def gaussians(self, statistics: Statistics, chosen: Array) -> GaussianNB:
        """Each class's mean and variance of the chosen measures."""
        from nbspam.bayes.textbook import GaussianNB

        moments, columns = self.moments(statistics), chosen + 1
        sums, squares = moments[:, 0, columns], moments[:, columns, columns]
        return GaussianNB(_VARIANCE_SMOOTHING).fit_statistics(statistics.classes, statistics.messages, sums, squares)

    def information(self, statistics: Statistics) -> Information:
        """All classes share one variance here. Otherwise a rare measure that one class lacks would look decisive."""
        import numpy as np

        from nbspam.bayes.textbook import gaussian_information

        gaussians = self.gaussians(statistics, np.arange(len(MEASURE_KEYS)))
        means, sizes = gaussians.means_, gaussians.class_count_
        pooled = np.broadcast_to(np.average(gaussians.variances_, axis=0, weights=sizes), means.shape)
        return Information(np.array(MEASURE_KEYS, dtype=np.uint64), gaussian_information(means, pooled, sizes), means)

    def rates(self, statistics: Statistics, keys: list[int]) -> Rates:
        import numpy as np

        gaussians = self.gaussians(statistics, np.array(list(map(MEASURE_KEYS.index, keys)), dtype=int))
        sizes, means = np.c_[statistics.messages], gaussians.means_
        reach = _NORMAL_95 * np.sqrt(gaussians.variances_ / sizes)
        return Rates(np.repeat(sizes, len(keys), axis=1), means, means - reach, means + reach)


def _products(vector: FeatureVector) -> Array:
    import numpy as np

    values = np.append(1.0, np.asarray(vector.values))
    return np.outer(values, values)


class Gaussian(MeasuringKind):
    values_per_class = 2  # A row holds each class's mean, then each class's variance.

    def fit(self, accumulator: Accumulator) -> Parameters:
        import numpy as np

        keys, chosen = self.chosen_measures(accumulator.statistics)
        fitted = self.gaussians(accumulator.statistics, chosen)
        return Parameters.of(keys, np.vstack([fitted.means_, fitted.variances_]), offsets=fitted.class_log_prior_)

    def terms(self, statistics: Statistics, vector: FeatureVector) -> Terms:
        found, offsets = statistics.parameters.table.rows(vector.keys), statistics.parameters.offsets
        pairs, classes = list(zip(found.values(), vector.values_of(list(found)), strict=True)), len(offsets)
        columns = [
            [_log_density(value, row[column], row[classes + column]) for row, value in pairs]
            for column in range(classes)
        ]
        return Terms(list(found), offsets, columns)


def _log_density(value: float, mean: float, variance: float) -> float:
    return -((value - mean) ** 2 / variance + log(tau * variance)) / 2


class Gda(MeasuringKind):
    """Gaussian discriminant analysis: a linear model of measures."""

    def fit(self, accumulator: Accumulator) -> Parameters:
        from nbspam.bayes.textbook import GDA

        statistics = accumulator.statistics
        keys, chosen = self.chosen_measures(statistics)
        moments, columns = self.moments(statistics), chosen + 1
        sums, products = moments[:, 0, columns], moments[:, columns[:, None], columns]
        weights, offsets = GDA().fit_statistics(statistics.classes, statistics.messages, sums, products).linear_form()
        return Parameters.of(keys, weights, offsets=offsets)

    def feature_weights(self, statistics: Statistics, keys: list[int], first: int, second: int) -> list[float]:
        rows = statistics.parameters.table.rows(keys)
        return [rows[key][first] - rows[key][second] for key in keys]
