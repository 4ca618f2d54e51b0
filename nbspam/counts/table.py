"""Tables of numbers by key, in plain Python."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import mul
from struct import iter_unpack

from xxhash import xxh3_64_intdigest

from nbspam.errors import damaged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    View = memoryview[Any]

# A table as it is stored. It is a view, of a mapped file or of arrays, so opening one reads nothing.

NOTHING = memoryview(b"")
BLOCK_ROWS = 64


class Table:
    """A row of numbers for each of some sorted 64-bit keys."""

    def __init__(self, keys: View = NOTHING, cells: View = NOTHING, cell_type: str = "I") -> None:
        self.keys: View = keys.cast("Q")
        self.cells: View = cells.cast(cell_type)  # type: ignore[call-overload]
        self.width = len(self.cells) // max(len(self.keys), 1)
        self._checksums: Sequence[int] = ()
        self._path = ""

    def check_as_read(self, checksums: Sequence[int], path: str) -> None:
        """For a table in a file that has not been checked as a whole."""
        self._checksums, self._path = checksums, path

    def rows(self, wanted: Iterable[int], first_column: int = 0) -> dict[int, Sequence[float]]:
        """The row of each wanted key that the table has."""
        keys, cells, width, size = self.keys, self.cells, self.width, len(self.keys)
        places = {key: bisect_left(keys, key) for key in sorted(wanted)}
        if expected := self._checksums:
            blocks = list({place // BLOCK_ROWS for place in places.values()})
            if self.checksums(blocks) != [expected[block] for block in blocks]:
                raise damaged(self._path, "wrong checksum")
        return {
            key: cells[place * width + first_column : (place + 1) * width].tolist()
            for key, place in places.items()
            if place < size and keys[place] == key
        }

    def blocks(self) -> range:
        return range(len(self.keys) // BLOCK_ROWS + 1)

    def checksums(self, blocks: Iterable[int]) -> list[int]:
        """Each takes in the key before its block, and so vouches for both keys that a search ended between."""
        keys, cells, size = self.keys, self.cells, BLOCK_ROWS * self.width
        return [
            xxh3_64_intdigest(keys[block and block * BLOCK_ROWS - 1 : (block + 1) * BLOCK_ROWS])
            ^ xxh3_64_intdigest(cells[block * size : (block + 1) * size])
            for block in blocks
        ]


class CountTable(Table):
    """A row has the number of messages of each class with the feature, and then its weight in each class."""

    def weights(self, wanted: Iterable[int]) -> dict[int, Sequence[float]]:
        return self.rows(wanted, first_column=self.width // 2)

    def document_frequencies(self, wanted: Iterable[int]) -> dict[int, Sequence[float]]:
        return {key: row[: self.width // 2] for key, row in self.rows(wanted).items()}


# Tables that are made of other tables. They can only be looked up by key.

# Going through this many of a table's keys takes about as long as searching it for one.
_KEYS_A_SEARCH_COSTS = 12


class LayeredTable(CountTable):
    """A stored table under the rows that have changed since, oldest layer first. A row of zeros has been removed."""

    def __init__(self, stored: CountTable, layers: Sequence[CountTable], classes: int) -> None:
        super().__init__()
        self.width = 2 * classes
        self.stored, self.layers = stored, layers

    def rows(self, wanted: Iterable[int], first_column: int = 0) -> dict[int, Sequence[float]]:
        left, found = set(wanted), dict[int, "Sequence[float]"]()
        for layer in reversed(self.layers):
            is_small = len(layer.keys) < _KEYS_A_SEARCH_COSTS * len(left)
            found |= (rows := layer.rows(left.intersection(layer.keys) if is_small else left))
            left.difference_update(rows)
        changed = {key: row[first_column:] for key, row in found.items() if any(row)}
        return self.stored.rows(left, first_column) | changed


class SummedTable(CountTable):
    """A table and its base's, looked up as one. `columns` has the first's class for each of the base's classes."""

    def __init__(self, own: CountTable, base: CountTable, classes: int, columns: Sequence[int]) -> None:
        super().__init__()
        self.width = 2 * classes
        self.parts = (own, range(classes)), (base, columns)

    def rows(self, wanted: Iterable[int], first_column: int = 0) -> dict[int, Sequence[float]]:
        (own, _), (base, columns) = self.parts
        places = [*columns, *(self.width // 2 + column for column in columns)]
        found = own.rows(wanted := list(wanted))
        for key, row in base.rows(wanted).items():
            found[key] = summed(found.get(key) or [0] * self.width, row, places)
        return {key: row[first_column:] for key, row in found.items()}


class SelectedTable(CountTable):
    """Some classes of another table. The others' cells read as zeros."""

    def __init__(self, whole: CountTable, classes: int, columns: Sequence[int]) -> None:
        super().__init__()
        self.width = 2 * classes
        self.whole, self.mask = whole, [int(column in columns) for column in range(classes)]

    def rows(self, wanted: Iterable[int], first_column: int = 0) -> dict[int, Sequence[float]]:
        mask = (self.mask * 2)[first_column:]
        return {key: list(map(mul, row, mask)) for key, row in self.whole.rows(wanted, first_column).items()}


def summed(own: Sequence[Any], base: Sequence[Any], places: Sequence[int]) -> list[Any]:
    total = list(own)
    for place, value in zip(places, base, strict=True):
        total[place] += value
    return total


# Changing a few rows of a table in plain Python: importing numpy would double the time of `learn`.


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
