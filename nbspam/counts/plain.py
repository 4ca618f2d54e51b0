"""Changing a few rows of a table in plain Python: importing numpy would double the time of `learn`."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain
from struct import iter_unpack

from nbspam.counts.table import CountTable


class PlainCounts:
    """Adds and subtracts as `Counts` does. It holds only the rows that were asked for, and leaves the table alone."""

    def __init__(self, table: CountTable, classes: int) -> None:
        self._table, self._classes = table, classes
        self._rows: dict[int, list[int]] = {}
        self.new_keys: set[int] = set()

    def find(self, keys: Sequence[int]) -> list[list[int]]:
        """Their rows, to be read only."""
        found, unknown = self._table.rows(set(keys).difference(self._rows)) | self._rows, [0, 0] * self._classes
        return [found.get(key, unknown) for key in keys]  # type: ignore[misc]

    def rows(self, keys: Sequence[int]) -> list[list[int]]:
        missing = set(keys).difference(self._rows)
        found = self._table.rows(missing)
        self.new_keys |= missing.difference(found)
        self._rows.update({key: list(found.get(key, (0, 0) * self._classes)) for key in missing})  # type: ignore[arg-type]
        return list(map(self._rows.__getitem__, keys))

    def weights(self, rows: list[list[int]]) -> list[list[int]]:
        return [row[self._classes :] for row in rows]

    def add(self, rows: list[list[int]], column: int, weight: int) -> int:
        for row in rows:
            row[column] += 1
            row[self._classes + column] += weight
        return weight * len(rows)

    def subtract(self, keys: Sequence[int], column: int, weight: int) -> int:
        total = 0
        for row in self.rows(keys):
            messages, held = row[column], row[self._classes + column]
            removed = min(max(held - (messages - 1), 0), weight) if messages > 1 else held
            row[column], row[self._classes + column] = max(messages - 1, 0), held - removed
            total += removed
        return total

    def layer(self) -> CountTable:
        """Its rows, to lie over the table."""
        keys = sorted(self._rows)
        return _table(keys, array("I", chain.from_iterable(map(self._rows.__getitem__, keys))).tobytes())


def merged(layers: Iterable[CountTable]) -> CountTable:
    """One layer with the latest row of each key."""
    rows: dict[int, tuple[bytes]] = {}
    for layer in layers:
        if layer.width:
            rows.update(
                zip(layer.keys, iter_unpack(f"{layer.width * layer.cells.itemsize}s", layer.cells), strict=True)
            )
    keys = sorted(rows)
    return _table(keys, b"".join(chain.from_iterable(map(rows.__getitem__, keys))))


def _table(keys: list[int], cells: bytes) -> CountTable:
    return CountTable(memoryview(array("Q", keys).tobytes()), memoryview(cells))
