"""Tables of numbers by key, in plain Python: importing numpy would double the time of `classify` and of `learn`.

A table is a view, of a mapped file or of arrays, so opening one reads nothing.
"""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from struct import Struct, iter_unpack

from xxhash import xxh3_64_intdigest

from nbspam.errors import damaged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    View = memoryview[Any]

NOTHING = memoryview(b"")
BLOCK_ROWS = 64  # A file holds one checksum for each block of this many rows.
# Going through this many of a table's keys takes about as long as searching it for one.
_KEYS_A_SEARCH_COSTS = 12


class Table:
    """A row of numbers for each of some sorted 64-bit keys."""

    def __init__(self, keys: View = NOTHING, cells: View = NOTHING, cell_type: str = "I") -> None:
        self.keys: View = keys.cast("Q")
        self.cells: View = cells.cast(cell_type)  # type: ignore[call-overload]
        self.width = len(self.cells) // max(len(self.keys), 1)
        self._checksums: Sequence[int] = ()
        self._path = ""
        self.lookup: Any = None  # Its form in numpy, once counts.py has needed that. Many models may share it.

    def check_as_read(self, checksums: Sequence[int], path: str) -> None:
        """From now on, check each block that a lookup reads. This is for a file that was not checked as a whole."""
        self._checksums, self._path = checksums, path

    def rows(self, wanted: Iterable[int], first_column: int = 0) -> dict[int, Sequence[float]]:
        """The row of each wanted key that the table has."""
        if self.lookup and self.width:
            return self.lookup.rows(wanted, first_column)  # type: ignore[no-any-return]
        keys, cells, size, wanted = self.keys, self.cells, len(self.keys), sorted(wanted)
        places = list(map(bisect_left, repeat(keys), wanted))
        if expected := self._checksums:
            blocks = list({place // BLOCK_ROWS for place in places})
            if self.checksums(blocks) != [expected[block] for block in blocks]:
                raise damaged(self._path, "wrong checksum")
        # Unpacking a row is quicker than slicing the cells for it.
        row = Struct(f"={first_column * cells.itemsize}x{self.width - first_column}{cells.format}")
        return {
            key: row.unpack_from(cells, place * row.size)
            for key, place in zip(wanted, places, strict=True)
            if place < size and keys[place] == key
        }

    def blocks(self) -> range:
        return range(len(self.keys) // BLOCK_ROWS + 1)

    def checksums(self, blocks: Iterable[int]) -> list[int]:
        """A block's checksum also covers the key before it. So it proves that a key which was not found is absent."""
        keys, cells, size = self.keys, self.cells, BLOCK_ROWS * self.width
        return [
            xxh3_64_intdigest(keys[max(block * BLOCK_ROWS - 1, 0) : (block + 1) * BLOCK_ROWS])
            ^ xxh3_64_intdigest(cells[block * size : (block + 1) * size])
            for block in blocks
        ]


class CountTable(Table):
    """A row has the number of messages of each class with the feature, and then its weight in each class."""

    def weights(self, wanted: Iterable[int]) -> dict[int, Sequence[float]]:
        return self.rows(wanted, first_column=self.width // 2)

    def document_frequencies(self, wanted: Iterable[int]) -> dict[int, Sequence[float]]:
        return {key: row[: self.width // 2] for key, row in self.rows(wanted).items()}

    def without_layers(self) -> CountTable:
        return self


class Stack(CountTable):
    """Several tables that are looked up as one. It has no `keys` or `cells` of its own.

    `layers` are a journal's changed rows, oldest first. They replace the rows of `bottom`, and a row of zeros removes
    one. Then the counts of `added`, such as a base's table, are added. `columns` says in which of our classes each of
    its classes counts, or has None for one that is left out.
    """

    def __init__(
        self,
        bottom: CountTable,
        classes: int,
        layers: Sequence[CountTable] = (),
        added: CountTable | None = None,
        columns: Sequence[int | None] = (),
    ) -> None:
        super().__init__()
        self.width = 2 * classes
        self.bottom, self.layers, self.added, self.columns = bottom, layers, added, columns

    def without_layers(self) -> CountTable:
        return self.bottom if self.layers else self

    def rows(self, wanted: Iterable[int], first_column: int = 0) -> dict[int, Sequence[float]]:
        if not self.added:
            return self._latest_rows(set(wanted), first_column)
        wanted = list(wanted)
        found = self._latest_rows(set(wanted), 0)
        places = [None if column is None else half + column for half in (0, self.width // 2) for column in self.columns]
        for key, row in self.added.rows(wanted).items():
            found[key] = summed(found.get(key) or [0] * self.width, row, places)
        return {key: row[first_column:] for key, row in found.items()}

    def _latest_rows(self, left: set[int], first_column: int) -> dict[int, Sequence[float]]:
        changed: dict[int, Sequence[float]] = {}
        for layer in reversed(self.layers):
            is_small = len(layer.keys) < _KEYS_A_SEARCH_COSTS * len(left)
            rows = layer.rows(left.intersection(layer.keys) if is_small else left)
            left.difference_update(rows)
            changed |= {key: row[first_column:] for key, row in rows.items() if any(row)}
        return self.bottom.rows(left, first_column) | changed


def summed(own: Sequence[Any], added: Sequence[Any], places: Sequence[int | None]) -> list[Any]:
    """`own`, with each number of `added` added at its place, if it has one."""
    total = list(own)
    for place, value in zip(places, added, strict=True):
        if place is not None:
            total[place] += value
    return total


class PlainCounts:
    """Adds and subtracts as `Counts` does. It holds only the rows that were asked for, and leaves the table alone."""

    def __init__(self, table: CountTable, classes: int) -> None:
        self._table, self._classes = table, classes
        self._rows: dict[int, Sequence[Any]] = {}  # Each key is looked up only once, since that takes most of the time.
        self._unknown: set[int] = set()  # The keys that the table lacks.
        self._changed: set[int] = set()

    def weights(self, keys: Sequence[int]) -> list[Sequence[int]]:
        """Each key's weight in each class; zeros if it has no row."""
        classes = self._classes
        return [row[classes:] for row in self._current(keys)]

    def rows(self, keys: Sequence[int]) -> list[list[int]]:
        """The rows of these keys, which may be changed, and so will be in `layer`."""
        rows = list(map(list, self._current(keys)))
        self._rows.update(zip(keys, rows, strict=True))
        self._changed.update(keys)
        return rows

    def _current(self, keys: Sequence[int]) -> Iterator[Sequence[int]]:
        if missing := set(keys).difference(self._rows, self._unknown):
            self._rows |= self._table.rows(missing)
            self._unknown |= missing.difference(self._rows)
        return map(self._rows.get, keys, repeat((0, 0) * self._classes))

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

    def new_keys(self) -> set[int]:
        """The keys of the layer that the table lacks."""
        return self._unknown & self._changed

    def layer(self) -> CountTable:
        """The rows that may have changed, as a layer for a `Stack`."""
        keys = sorted(self._changed)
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
