"""A model's statistics while they change."""

from bisect import bisect_left
from typing import Protocol

import numpy as np

from nbspam.bayes.arrays import Array
from nbspam.counts.counts import Counts, add_weights, view
from nbspam.errors import NbspamError
from nbspam.features.vector import FeatureVector
from nbspam.kinds.statistics import BASE_CLASSES, MESSAGE, Parameters, Statistics
from nbspam.settings import MAX_CLASSES

# The bound on a table: 4 million features with two classes.
TABLE_BYTES = 96_000_000


class Fitter(Protocol):
    """What an accumulator needs of a `Kind`."""

    moment_size: int
    needs_fit: bool
    prunes_by_weight: bool

    def fit(self, accumulator: "Accumulator") -> Parameters: ...


class Accumulator:
    """Keeps the classes, messages and totals of `statistics` current. `refit` and `store` update the rest."""

    def __init__(self, kind: Fitter, statistics: Statistics) -> None:
        self._kind, self.statistics = kind, statistics
        classes, size = len(statistics.classes), kind.moment_size
        self.tables = {name: Counts(table, classes) for name, table in statistics.tables.items()}
        self.counts = self.tables[MESSAGE]
        self.count_histograms = Counts(statistics.count_histograms, classes)
        self.moments = np.array(np.frombuffer(statistics.moments)).reshape(classes, size, size)
        self.changes = self._fitted_at = 0
        # A model restored from text has no parameters yet.
        is_fitted = statistics.parameters.offsets or statistics.parameters.totals
        self._fitted_classes = list(statistics.classes) if is_fitted else []

    def keys(self, vector: FeatureVector) -> Array:
        """The message's keys, in the form that these tables take."""
        return vector.key_array()

    def weights(self, opinion: str, keys: Array, rows: Array | None = None) -> Array:
        """Each key's weights, with the base's added. Give the keys' `rows` if they have been made already."""
        weights = self.tables[opinion].weights(keys, rows)
        if base := self.statistics.base:
            add_weights(weights, base.tables[opinion], keys, self.statistics.base_columns())
        return weights

    def check_room(self, label: str) -> None:
        if label not in self.statistics.classes and len(self.statistics.classes) >= MAX_CLASSES:
            raise NbspamError(f"a model holds at most {MAX_CLASSES} classes; join some folders with --role")

    def column(self, label: str) -> int:
        """The place of a class, which is started if need be."""
        statistics = self.statistics
        column = bisect_left(statistics.classes, label)
        if label not in statistics.classes:
            self.check_room(label)
            statistics.classes.insert(column, label)
            statistics.messages.insert(column, 0)
            self.moments = np.insert(self.moments, column, 0, axis=0)
            for totals in statistics.table_totals.values():
                totals.insert(column, 0)
            for table in (*self.tables.values(), self.count_histograms):
                table.add_class(column)
        return column

    def drop_empty_classes(self) -> None:
        statistics = self.statistics
        for column in reversed(range(len(statistics.classes))):
            if statistics.messages[column] or (statistics.base_path and statistics.classes[column] in BASE_CLASSES):
                continue
            del statistics.classes[column], statistics.messages[column]
            self.moments = np.delete(self.moments, column, axis=0)
            for totals in statistics.table_totals.values():
                del totals[column]
            for table in (*self.tables.values(), self.count_histograms):
                table.remove_class(column)

    def refit(self, stale_share: float = 0.0) -> None:
        """Fit the parameters, unless no more than this share of the messages has changed since the last time."""
        statistics = self.statistics
        self.drop_empty_classes()
        is_stale = self.changes - self._fitted_at > stale_share * sum(statistics.messages)
        if self._kind.needs_fit and (is_stale or self._fitted_classes != statistics.classes):
            self.consolidate()
            statistics.parameters = self._kind.fit(self) if statistics.classes else Parameters()
            self._fitted_at, self._fitted_classes = self.changes, list(statistics.classes)

    def is_over_size(self) -> bool:
        return len(self.counts) > self._max_rows()

    def consolidate(self) -> None:
        """Sort the tables, and prune them to their bounds."""
        self.counts.consolidate(self._max_rows(), by_weight=self._kind.prunes_by_weight)
        self.count_histograms.consolidate(self._max_rows() // 4)
        for name, table in self.tables.items():
            if name != MESSAGE:
                table.consolidate(self._max_rows() // 4, by_weight=True)
            self.statistics.table_totals[name][:] = table.totals()
        self.statistics.moments = view(self.moments.copy())

    def store(self) -> None:
        self.drop_empty_classes()
        self.consolidate()
        self.refit()
        self.statistics.tables = {name: table.table() for name, table in self.tables.items()}
        self.statistics.count_histograms = self.count_histograms.table()

    def _max_rows(self) -> int:
        return TABLE_BYTES // (8 + 8 * len(self.statistics.classes))
