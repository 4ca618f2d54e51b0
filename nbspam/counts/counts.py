"""Tables of counts in numpy, for changing them or for reading much of them."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import count as numbers_from

import numpy as np
from numpy.typing import ArrayLike

from nbspam.bayes.arrays import Array
from nbspam.counts.table import CountTable, Stack

# Finding very many keys among sorted ones.
# Against a plain binary search and a plain sort, `Index` saves about 7% of `train` and `distinct_keys` about 4%.

_RECENT_BITS, _MIN_BITS = 20, 16
_MIN_TO_HASH = 200  # For fewer keys, a binary search is quicker.
_MIX = 0x9E3779B97F4A7C15


def sorted_distinct(values: Array) -> Array:
    """What np.unique gives, at a fraction of its cost. Sorts `values` in place."""
    values.sort()
    first = np.empty(len(values), dtype=bool)
    first[:1] = True
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return values.compress(first)


def positions(sorted_keys: Array, keys: Array) -> tuple[Array, Array]:
    """Where each key belongs among the sorted ones, and whether it is there."""
    places = sorted_keys.searchsorted(keys)
    if not len(sorted_keys):
        return places, np.zeros(len(keys), dtype=bool)
    return places, sorted_keys.take(places, mode="clip") == keys


def _search(sorted_keys: Array, keys: Array) -> Array:
    """Each key's row, or -1."""
    places, present = positions(sorted_keys, keys)
    return np.where(present, places, -1)


def is_among(keys: Array, sorted_keys: ArrayLike) -> Array:
    return positions(np.asarray(sorted_keys, dtype=np.uint64), keys)[1]


def distinct_keys(runs: Iterable[Array]) -> Array:
    """The sorted distinct keys. Most keys are repeats, so a small table of recent ones drops those before the sort."""
    recent, fresh = np.full(2**_RECENT_BITS, 1, dtype=np.uint64), []
    # A slot starts with a key that belongs in another, and so matches nothing.
    recent[_slots(recent[:1], _RECENT_BITS)] = 0
    for keys in runs:
        slots = _slots(keys, _RECENT_BITS)
        fresh.append(keys.compress(recent.take(slots) != keys))
        recent[slots] = keys
    return sorted_distinct(np.concatenate(fresh))


def _slots(keys: Array, bits: int, level: int = 0) -> Array:
    # Pairs share half their key with their first word, so the bits need mixing.
    mixed = keys * np.uint64(pow(_MIX, level + 1, 2**64))
    mixed >>= np.uint64(64 - bits)
    return mixed.view(np.int64)


class Index:
    """Finds keys faster than a binary search does, with a series of hash tables that hold one row in each slot.

    A key whose slot in one table is taken goes in the next table.
    """

    def __init__(self, keys: Array) -> None:
        self._keys = keys
        self._levels: list[tuple[Array, int]] = []
        rows = np.arange(len(keys), dtype=np.int32)
        while len(rows):
            # Small tables are cheap, and roomy ones make for few levels.
            bits = max(len(rows).bit_length() + 2, _MIN_BITS)
            table, slots = np.full(2**bits, -1, dtype=np.int32), _slots(keys.take(rows), bits, len(self._levels))
            table[slots] = rows
            self._levels.append((table, bits))
            rows = rows[table.take(slots) != rows]

    def find(self, keys: Array, level: int = 0) -> Array:
        """Each key's row, or -1."""
        if level == len(self._levels):
            return np.full(len(keys), -1, dtype=np.intp)
        if len(keys) < _MIN_TO_HASH:
            return _search(self._keys, keys)
        table, bits = self._levels[level]
        rows: Array = table.take(_slots(keys, bits, level)).astype(np.intp)
        displaced = ((self._keys.take(rows) != keys) & (rows >= 0)).nonzero()[0]
        rows[displaced] = self.find(keys.take(displaced), level + 1)
        return rows


# Reading a stored table or a stack.

_MIN_TO_INDEX = 100_000  # A daemon holds many small tables, and an index would outweigh each.


class Lookup:
    """A table's keys and cells in numpy, ready to be searched often. For a stack, it covers only the layers."""

    def __init__(self, table: CountTable, classes: int) -> None:
        keys, cells = _latest(table.layers, classes) if isinstance(table, Stack) else keys_and_cells(table, classes)
        self.find = Index(keys).find if len(keys) >= _MIN_TO_INDEX else partial(_search, keys)
        self.stored_cells = cells

    @cached_property
    def cells(self) -> Array:
        return np.require(self.stored_cells, requirements="A")  # Unless aligned, each `take` copies every cell.

    def rows(self, wanted: Iterable[int], first_column: int) -> dict[int, Sequence[float]]:
        """The same as `Table.rows`, but quicker."""
        keys = np.fromiter(wanted, dtype=np.uint64)
        rows = self.find(keys)
        is_found = rows >= 0
        cells = self.cells.take(rows[is_found], axis=0).reshape(-1, 2 * self.cells.shape[2])
        return dict(zip(keys[is_found].tolist(), cells[:, first_column:].tolist(), strict=True))


def lookup_of(table: CountTable, classes: int) -> Lookup:
    lookup: Lookup = table.lookup or Lookup(table, classes)
    table.lookup = lookup
    return lookup


def looked_up_weights(table: CountTable, keys: Array, classes: int) -> Array:
    """Each key's weight in each class; zeros if the table lacks the key."""
    if not isinstance(table, Stack):
        lookup = lookup_of(table, classes)
        return _weights_in(lookup.cells, lookup.find(keys))
    weights = looked_up_weights(table.bottom, keys, classes)
    if table.layers:
        lookup = lookup_of(table, classes)
        rows = lookup.find(keys)
        changed = (rows >= 0).nonzero()[0]
        weights[changed] = lookup.cells.take(rows.take(changed), axis=0)[:, 1]
    if table.added:
        add_weights(weights, table.added, keys, table.columns)
    return weights


def _weights_in(cells: Array, rows: Array) -> Array:
    if not len(cells):
        return np.zeros((len(rows), cells.shape[2]))
    weights: Array = cells.take(rows, axis=0).astype(float)[:, 1]
    weights[(rows < 0).nonzero()] = 0
    return weights


def add_weights(weights: Array, table: CountTable, keys: Array, columns: Sequence[int | None]) -> None:
    """Add each key's weights in a stored table, whose classes have these columns."""
    for column, found in zip(columns, looked_up_weights(table, keys, len(columns)).T, strict=True):
        if column is not None:
            weights[:, column] += found


def keys_and_cells(table: CountTable, classes: int) -> tuple[Array, Array]:
    """The whole of a table that is no stack, laid out as in `Counts`."""
    keys = np.array(np.frombuffer(table.keys, dtype=np.uint64))  # A copy is aligned, and so searched faster.
    return keys, np.frombuffer(table.cells, dtype=np.uint32).reshape(len(keys), 2, classes)


def _latest(layers: Sequence[CountTable], classes: int) -> tuple[Array, Array]:
    """Every key, with its cells in the last layer that has it."""
    keys, cells = map(np.concatenate, zip(*(keys_and_cells(layer, classes) for layer in layers), strict=True))
    order = keys.argsort(kind="stable")
    keys, is_last = keys.take(order), np.ones(len(keys), dtype=bool)
    is_last[:-1] = keys[1:] != keys[:-1]
    return keys[is_last], cells.take(order[is_last], axis=0)


# Changing a table.

_RUN = 64  # Messages whose keys fit in the CPU's cache together.


def view(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


class Counts:
    """Sorted keys, then recent ones in a dict, so that adding a key does not move the others.

    `cells[row, 0, c]` is the number of messages of class c with the row's feature, and `cells[row, 1, c]` its weight.
    """

    def __init__(self, table: CountTable, classes: int) -> None:
        self._recent: dict[int, int] = {}
        self.keys: Array
        self.cells: Array
        if not isinstance(table, Stack):
            self.keys, cells = keys_and_cells(table, classes)
            self.cells = np.array(cells)
            return
        bottom = Counts(table.bottom, classes)
        self.keys, self.cells = bottom.keys, bottom.cells
        if table.layers:
            keys, cells = _latest(table.layers, classes)
            self._insert_missing(keys)
            self.cells[self.find(keys)] = cells
        if table.added:
            added = Counts(table.added, len(table.columns))
            self._insert_missing(added.keys)
            rows = self.find(added.keys)
            for source, column in enumerate(table.columns):
                if column is not None:
                    self.cells[rows, :, column] += added.cells[:, :, source]

    def __len__(self) -> int:
        return len(self.keys) + len(self._recent)

    def find(self, keys: Array) -> Array:
        """Each key's row, or -1."""
        rows, present = positions(self.keys, keys)
        missing = ~present
        rows[missing] = [self._recent.get(key, -1) for key in keys[missing].tolist()] if self._recent else -1
        return rows

    @property
    def class_frequencies(self) -> Array:
        """For each row, the number of messages in each class."""
        return self.cells[:, 0]

    @property
    def class_weights(self) -> Array:
        return self.cells[:, 1]

    def weights(self, keys: Array, rows: Array | None = None) -> Array:
        """Each key's weight in each class; zeros if it has no row. Give the `rows` if all have been made already."""
        if rows is None:
            return _weights_in(self.cells, self.find(keys))
        return self.cells.take(rows, axis=0).astype(float)[:, 1]

    def rows(self, keys: Array) -> Array:
        """The rows of distinct keys, made where there are none. Takes time in proportion to the keys."""
        rows = self.find(keys)
        new, size = rows < 0, len(self)
        self._recent.update(zip(keys[new].tolist(), numbers_from(size)))
        rows[new] = np.arange(size, len(self))
        if len(self) > len(self.cells):
            grown = np.zeros((len(self) * 3 // 2, *self.cells.shape[1:]), dtype=np.uint32)
            grown[:size] = self.cells[:size]
            self.cells = grown
        return rows

    def reserve(self, groups: list[Array]) -> list[Array]:
        """`rows` for many messages at once. The result is valid until the next `reserve` or `consolidate`."""
        self._sort_in_recent()
        runs = [groups[start : start + _RUN] for start in range(0, len(groups), _RUN)]
        self._insert_missing(distinct_keys(map(np.concatenate, runs)))
        index, rows = Index(self.keys), []
        for run in runs:
            rows += np.split(index.find(np.concatenate(run)), np.cumsum([len(keys) for keys in run])[:-1])
        return rows

    def add(self, rows: Array, column: int, weights: Array | int) -> int:
        """Put one message in, and return the weight added."""
        # numpy is quicker to index a single column than all three axes at once.
        self.cells[:, 0, column][rows] += 1
        self.cells[:, 1, column][rows] += weights
        return weights * len(rows) if isinstance(weights, int) else int(weights.sum())

    def subtract(self, keys: Array, column: int, weights: Array | int) -> int:
        """Take one message out, and return the weight removed.

        That may be less than was asked: rows may have been pruned, or the message read differently when it was learnt.
        """
        rows = self.find(keys)
        weights, rows = np.broadcast_to(weights, len(rows))[rows >= 0], rows[rows >= 0]
        messages, held = self.cells[rows, 0, column], self.cells[rows, 1, column]
        # Each message that is left keeps some weight.
        spare = held - np.minimum(held, messages - 1)
        removed = np.where(messages > 1, np.minimum(spare, weights), held).astype(np.uint32)
        self.cells[rows[messages > 0], 0, column] -= 1
        self.cells[rows, 1, column] -= removed
        return int(removed.sum())

    def add_class(self, column: int) -> None:
        self.cells = np.ascontiguousarray(np.insert(self.cells, column, 0, axis=2))

    def remove_class(self, column: int) -> None:
        self.cells = np.ascontiguousarray(np.delete(self.cells, column, axis=2))
        if not self.cells.shape[2]:
            self.keys, self.cells, self._recent = self.keys[:0], self.cells[:0], {}

    def document_frequency(self) -> Array:
        """The number of messages that have each feature."""
        return self._across_classes(0)

    def consolidate(self, max_rows: int, by_weight: bool = False) -> None:
        """Sort every key in, drop empty rows, and then drop the rarest or lightest beyond `max_rows`."""
        self._sort_in_recent()
        worth = self.document_frequency()
        keep = worth > 0
        if keep.sum() > max_rows:
            worth = self._across_classes(1) if by_weight else worth
            cutoff = np.partition(worth, -max_rows)[-max_rows]
            keep = worth > cutoff
            keep[np.flatnonzero(worth == cutoff)[: max_rows - keep.sum()]] = True
        self.keep(keep)

    def keep(self, wanted: Array) -> None:
        if not wanted.all():
            self.keys, self.cells = self.keys[wanted], self.cells.compress(wanted, axis=0)

    def totals(self) -> list[int]:
        return [int(self.cells[:, 1, column].sum()) for column in range(self.cells.shape[2])]

    def table(self) -> CountTable:
        """A view of the consolidated counts, valid until they next change."""
        return CountTable(view(self.keys), view(self.cells))

    def _across_classes(self, layer: int) -> Array:
        # numpy sums along a short last axis many times more slowly.
        total = np.zeros(len(self.cells), dtype=np.int64)
        for column in range(self.cells.shape[2]):
            total += self.cells[:, layer, column]
        return total

    def _sort_in_recent(self) -> None:
        keys = np.fromiter(self._recent, dtype=np.uint64, count=len(self._recent))
        order = np.argsort(keys)
        recent, self.cells = self.cells[len(self.keys) : len(self)][order], self.cells[: len(self.keys)]
        self._recent = {}
        self._insert(self.keys.searchsorted(keys[order]), keys[order], recent)

    def _insert_missing(self, sorted_keys: Array) -> None:
        places, present = positions(self.keys, sorted_keys)
        self._insert(places[~present], sorted_keys[~present])

    def _insert(self, places: Array, keys: Array, cells: Array | None = None) -> None:
        if not len(keys):
            return
        targets = places + np.arange(len(keys))
        old = np.ones(len(self.keys) + len(keys), dtype=bool)
        old[targets] = False
        merged_keys = np.empty(len(old), dtype=np.uint64)
        merged_keys[old], merged_keys[targets] = self.keys, keys
        merged = np.zeros((len(old), *self.cells.shape[1:]), dtype=np.uint32)
        _whole_rows(merged)[old] = _whole_rows(self.cells)
        if cells is not None:
            merged[targets] = cells
        self.keys, self.cells = merged_keys, merged


def _whole_rows(cells: Array) -> Array:
    """A view in which each row is a single element. numpy copies that far faster than a row of small numbers."""
    row_bytes = cells.itemsize * cells.shape[1] * cells.shape[2]
    return cells.reshape(-1).view(np.dtype((np.void, row_bytes)))
