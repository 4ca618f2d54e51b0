"""An opinion: one table of weights with its totals, and the part of a message that it reads.

The default kind has three. The whole message's gives the score, the envelope's may raise it (envelope.py), and that of
everyday mail must agree before anything is junked (everyday.py).
"""

from __future__ import annotations

from itertools import accumulate, pairwise

from nbspam.bayes import adaptive
from nbspam.counts.layers import LayeredTable, SummedTable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Protocol

    from nbspam.bayes.adaptive import Weights
    from nbspam.bayes.arrays import Array
    from nbspam.counts.table import CountTable
    from nbspam.features.samples import Sample
    from nbspam.features.vector import FeatureVector
    from nbspam.kinds.accumulator import Accumulator
    from nbspam.kinds.kind import BatchScorer
    from nbspam.kinds.statistics import Statistics

    Trust = Callable[[float], float]  # In a label, given the margin that the opinion had for it.

    class Tables(Protocol):
        """A model's opinions, as they are stored or while they change. The base's weights are added to its own."""

        statistics: Statistics

        def keys(self, vector: FeatureVector) -> Any:
            """In numpy or in plain Python. The weights come in the same form."""

        def weights(self, opinion: str, keys: Any) -> Weights: ...


class Opinion:
    def __init__(self, name: str, alpha: float, part: Callable[[FeatureVector], slice] | None = None) -> None:
        self.name, self.alpha, self._part = name, alpha, part

    def part_of(self, keys: Any, vector: FeatureVector) -> Any:
        return keys[self._part(vector)] if self._part else keys

    # Learning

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
        """Works out each feature's evidence once, unless that would be redone for each user or each change."""
        import numpy as np

        from nbspam.counts.lookup import indexed_weights, looked_up_weights

        if isinstance(table, SummedTable | LayeredTable):
            return lambda keys: adaptive.evidence(looked_up_weights(table, keys, len(totals)), totals, self.alpha)
        index, weights = indexed_weights(table, len(totals))
        # An unknown feature finds row -1, which says nothing.
        evidence = [np.append(column, 0.0) for column in adaptive.evidence(weights, totals, self.alpha)]
        return lambda keys: [column.take(rows) for rows in [index.find(keys)] for column in evidence]


class StoredTables:
    """The `Tables` of a model that is not changing. With `in_bulk` it imports numpy and takes less time."""

    def __init__(self, statistics: Statistics, in_bulk: bool = False) -> None:
        self.statistics, self._in_bulk = statistics.with_base(), in_bulk

    def keys(self, vector: FeatureVector) -> Any:
        return vector.key_array() if self._in_bulk else vector.keys

    def weights(self, opinion: str, keys: Any) -> Weights:
        return stored_weights(self.statistics.tables[opinion], keys, len(self.statistics.classes))


def stored_weights(table: CountTable, keys: Any, classes: int) -> Weights:
    """A row for each key, in numpy if the keys are."""
    if hasattr(keys, "dtype"):
        from nbspam.counts.lookup import looked_up_weights

        return looked_up_weights(table, keys, classes)
    found, unknown = table.weights(keys), [0] * classes
    return [found.get(key, unknown) for key in keys]
