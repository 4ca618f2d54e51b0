"""A model's statistics while one message changes them."""

from collections.abc import Sequence

from nbspam.counts.layers import summed
from nbspam.counts.plain import PlainCounts
from nbspam.features.vector import FeatureVector
from nbspam.kinds.statistics import MESSAGE, Statistics


class PlainAccumulator:
    """What a kind without parameters needs of an `Accumulator`, in plain Python. Classes can neither start nor end."""

    def __init__(self, statistics: Statistics) -> None:
        self.statistics, self.changes = statistics, 0
        self.tables = {name: PlainCounts(table, len(statistics.classes)) for name, table in statistics.tables.items()}
        self.counts = self.tables[MESSAGE]

    def keys(self, vector: FeatureVector) -> Sequence[int]:
        return vector.keys

    def weights(self, opinion: str, keys: Sequence[int], rows: list[list[int]] | None = None) -> list[list[int]]:
        table = self.tables[opinion]
        weights = table.weights(table.find(keys) if rows is None else rows)
        if not (base := self.statistics.base):
            return weights
        found = base.tables[opinion].weights(keys)
        columns = self.statistics.base_columns()
        return [
            summed(own, found[key], columns) if key in found else own for key, own in zip(keys, weights, strict=True)
        ]

    def check_room(self, label: str) -> None:
        self.column(label)

    def column(self, label: str) -> int:
        return self.statistics.classes.index(label)
