"""Every statistic that a model keeps of its messages. All of them add and subtract exactly."""

import numpy as np

from nbspam.bayes.arrays import Array
from nbspam.learning.bursts import burst_rows
from nbspam.model.counts import Counts, view
from nbspam.model.index import positions
from nbspam.model.names import join_names, name_keys, split_names
from nbspam.model.state import Model
from nbspam.settings import MEASURE_KINDS
from nbspam.text.bulk import keys_of
from nbspam.text.features import Example
from nbspam.text.measures import MEASURES

# The bound on a table: 4 million features with two classes.
TABLE_BYTES = 96_000_000
_MOST_LOOSE_NAMES = 2_000_000


class Tallies:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.counts = Counts(model.counts, len(model.classes))
        self.bursts = Counts(model.bursts, len(model.classes))
        self._measured = model.settings.kind in MEASURE_KINDS
        size = (len(MEASURES) + 1) * self._measured
        self._moments = np.array(np.frombuffer(model.moments)).reshape(len(model.classes), size, size)
        self._named_keys = self.counts.keys
        self._new_names: list[bytes] = []

    def note_names(self, names: bytes) -> None:
        """Packed names that features of learnt messages may have. `settle` keeps those that it needs."""
        self._new_names.append(names)

    def add(self, example: Example, column: int, weight: int, rows: Array | None = None) -> None:
        self._model.messages[column] += 1
        if self._measured:
            self._add_moments(example, column, 1)
            return
        keys = keys_of(example)
        weights = weight if example.values is None else np.asarray(example.values, dtype=np.uint32)
        self._model.totals[column] += self.counts.add(self.counts.rows(keys) if rows is None else rows, column, weights)
        if self._model.settings.kind == "dcm":
            burst_keys, counts = burst_rows(keys, np.asarray(weights))
            self.bursts.add(self.bursts.rows(burst_keys), column, counts)

    def subtract(self, example: Example, column: int, weight: int, transit: bytes | None) -> None:
        """`transit` has the keys that delivery's headers gave when the message was learnt, if they were kept."""
        self._model.messages[column] -= 1
        if self._measured:
            self._add_moments(example, column, -1)
            return
        keys = keys_of(example)
        own = len(keys) - example.transit
        if transit is not None:
            keys = np.append(keys[:own], np.frombuffer(transit, dtype=np.uint64))
        weights = np.full(len(keys), weight, dtype=np.uint32)
        if example.values is not None:
            weights[:own] = example.values[:own]
        self._model.totals[column] -= self.counts.subtract(keys, column, weights)
        if self._model.settings.kind == "dcm":
            burst_keys, counts = burst_rows(keys, weights)
            self.bursts.subtract(burst_keys, column, counts)

    def _add_moments(self, example: Example, column: int, sign: int) -> None:
        vector = np.append(1.0, np.asarray(example.values))
        self._moments[column] += sign * np.outer(vector, vector)

    def add_class(self, column: int, label: str) -> None:
        self._model.classes.insert(column, label)
        self._model.messages.insert(column, 0)
        self._model.totals.insert(column, 0)
        self._moments = np.insert(self._moments, column, 0, axis=0)
        self.counts.add_class(column)
        self.bursts.add_class(column)

    def remove_class(self, column: int) -> None:
        del self._model.classes[column], self._model.messages[column], self._model.totals[column]
        self._moments = np.delete(self._moments, column, axis=0)
        self.counts.remove_class(column)
        self.bursts.remove_class(column)

    def is_over_size(self) -> bool:
        return len(self.counts) > self._most_rows()

    def _most_rows(self) -> int:
        return TABLE_BYTES // (8 + 8 * len(self._model.classes))

    def settle_counts(self) -> None:
        model, most = self._model, self._most_rows()
        self.counts.settle(most, by_weight=model.settings.kind == "adaptive")
        self.bursts.settle(most // 4)
        model.totals[:] = self.counts.totals()
        model.moments = view(self._moments.copy())

    def settle(self) -> None:
        self.settle_counts()
        self._settle_names()
        self._model.counts, self._model.bursts = self.counts.table(), self.bursts.table()

    def _settle_names(self) -> None:
        keys, packed = self.counts.keys, bytes(self._model.names)
        if keys is not self._named_keys and not _all_among(self._named_keys, keys):
            names = split_names(packed)
            packed = _chosen(names, np.flatnonzero(positions(keys, name_keys(names))[1]))
        # One batch at a time, since a list of names takes several times their length.
        named = np.zeros(len(keys), dtype=bool)
        found: list[bytes] = []
        rows: list[Array] = [np.zeros(0, dtype=np.intp)]
        for batch in _batches(self._new_names):
            names = split_names(batch)
            distinct, first = np.unique(name_keys(names), return_index=True)
            places, wanted = positions(keys, distinct)
            wanted &= ~positions(self._named_keys, distinct)[1]
            wanted[wanted] = ~named[places[wanted]]
            named[places[wanted]] = True
            found += map(names.__getitem__, first[wanted].tolist())
            rows.append(places[wanted])
        self._model.names = memoryview(packed + _chosen(found, np.argsort(np.concatenate(rows), kind="stable")))
        self._named_keys, self._new_names = keys, []


def _all_among(keys: Array, others: Array) -> bool:
    """Whether some sorted keys are all among other sorted keys; a stable sort merges two runs in linear time."""
    merged = np.sort(np.append(keys, others), kind="stable")
    return int(np.count_nonzero(merged[1:] == merged[:-1])) == len(keys)


def _chosen(names: list[bytes], indices: Array) -> bytes:
    return join_names(list(map(names.__getitem__, indices.tolist())))


def _batches(packed: list[bytes]) -> list[bytes]:
    step = max(1, len(packed) * 10 * _MOST_LOOSE_NAMES // max(sum(map(len, packed)), 1))
    return [b"".join(packed[start : start + step]) for start in range(0, len(packed), step)]
