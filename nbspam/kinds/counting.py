"""What the kinds that count features share."""

from __future__ import annotations

from nbspam.kinds.kind import Kind, Ranking, Rates, best

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.bayes.arrays import Array
    from nbspam.features.vector import FeatureVector
    from nbspam.kinds.accumulator import Accumulator
    from nbspam.kinds.statistics import Statistics


class CountingKind(Kind):
    """Keeps, for each feature and class, a number of messages and a weight: the vector's value, or the message's."""

    def add(self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int) -> None:
        rows = accumulator.counts.rows(accumulator.keys(vector))
        accumulator.statistics.messages[column] += 1
        accumulator.statistics.totals[column] += accumulator.counts.add(rows, column, weights_of(vector, weight))

    def subtract(self, accumulator: Accumulator, vector: FeatureVector, column: int, weight: int) -> None:
        removed = accumulator.counts.subtract(accumulator.keys(vector), column, weights_of(vector, weight))
        accumulator.statistics.messages[column] -= 1
        accumulator.statistics.totals[column] -= removed

    def vocabulary(self, accumulator: Accumulator) -> Array:
        """The rows that `min_df`, `max_features` and `select` leave."""
        settings, frequency = self.settings, accumulator.counts.document_frequency()
        rows = (frequency >= settings.min_df).nonzero()[0]
        if settings.max_features is not None:
            rows = rows[best(frequency[rows], settings.max_features)]
        if settings.select is not None:
            information = self._information(accumulator.statistics, accumulator.counts.class_frequencies[rows].T)
            rows = rows[best(information, settings.select)]
        return rows

    def ranking(self, statistics: Statistics) -> Ranking:
        import numpy as np

        from nbspam.counts.counts import Counts

        counts = Counts(statistics.counts, len(statistics.classes))
        frequencies, alpha = counts.class_frequencies.T, self.settings.alpha
        # A slice at a time, which bounds the memory for any model.
        slices = np.array_split(frequencies, 1 + frequencies.size // 200_000, axis=1)
        information = np.concatenate([self._information(statistics, part) for part in slices])
        return Ranking(counts.keys, information, (frequencies + alpha) / (np.c_[statistics.messages] + 2 * alpha))

    def rates(self, statistics: Statistics, keys: list[int]) -> Rates:
        import numpy as np

        from nbspam.bayes.information import presence_belief

        found, none = statistics.counts.document_frequencies(keys), [0] * len(statistics.classes)
        frequencies = (
            np.array([found.get(key, none) for key in keys], dtype=int).reshape(len(keys), len(statistics.classes)).T
        )
        belief = presence_belief(frequencies, np.array(statistics.messages, dtype=float), self.settings.alpha)
        return Rates(frequencies, belief.mean(), *belief.interval())

    def _information(self, statistics: Statistics, frequencies: Array) -> Array:
        import numpy as np

        from nbspam.bayes.information import presence_information

        return presence_information(frequencies, np.array(statistics.messages, dtype=float), self.settings.alpha)


def weights_of(vector: FeatureVector, weight: int) -> Array | int:
    if vector.values is None:
        return weight
    import numpy as np

    return np.asarray(vector.values, dtype=np.uint32)
