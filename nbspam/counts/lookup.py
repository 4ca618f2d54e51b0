"""Reading a stored table of counts in numpy, whether it is plain, under layers or over a base."""

from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from nbspam.bayes.arrays import Array
from nbspam.counts.index import Index, rows_of
from nbspam.counts.layers import LayeredTable, SelectedTable, SummedTable
from nbspam.counts.table import CountTable

_MIN_TO_INDEX = 100_000  # A daemon holds many small tables, and an index would outweigh each.
_Lookup = tuple[Callable[[Array], Array], Array]
_LOOKUPS: WeakKeyDictionary[CountTable, _Lookup] = WeakKeyDictionary()  # Many models share a stored table.


def indexed_weights(table: CountTable, classes: int) -> tuple[Index, Array]:
    """For scoring many messages: what finds a key's row, and each row's weight in each class."""
    keys, cells = keys_and_cells(table, classes)
    return Index(keys), cells[:, 1]


def looked_up_weights(table: CountTable, keys: Array, classes: int) -> Array:
    """Each key's weights in a stored table of any sort; zeros if it has none."""
    if isinstance(table, SummedTable):
        weights = np.zeros((len(keys), classes))
        for part, columns in table.parts:
            add_weights(weights, part, keys, columns)
        return weights
    if isinstance(table, SelectedTable):
        return looked_up_weights(table.whole, keys, classes) * table.mask
    if table not in _LOOKUPS:
        _LOOKUPS[table] = _lookup(table, classes)
    find, cells = _LOOKUPS[table]
    rows = find(keys)
    if isinstance(table, LayeredTable):
        weights, present = looked_up_weights(table.stored, keys, classes), (rows >= 0).nonzero()[0]
        weights[present] = cells.take(rows.take(present), axis=0)[:, 1]
        return weights
    return weights_in(cells, rows)


def _lookup(table: CountTable, classes: int) -> _Lookup:
    """What finds a key's row, and the cells. Of a layered table, only the layers."""
    if isinstance(table, LayeredTable):
        keys, cells = _latest(table.layers, classes)
    else:
        keys, cells = keys_and_cells(table, classes)
        cells = np.require(cells, requirements="A")  # Unless they are aligned, each `take` copies them all.
        if len(keys) >= _MIN_TO_INDEX:
            return Index(keys).find, cells
    return partial(rows_of, keys), cells


def weights_in(cells: Array, rows: Array) -> Array:
    if not len(cells):
        return np.zeros((len(rows), cells.shape[2]))
    weights: Array = cells.take(rows, axis=0).astype(float)[:, 1]
    weights[(rows < 0).nonzero()] = 0
    return weights


def add_weights(weights: Array, table: CountTable, keys: Array, columns: Sequence[int]) -> None:
    """Add each key's weights in a stored table, whose classes have these columns."""
    for column, found in zip(columns, looked_up_weights(table, keys, len(columns)).T, strict=True):
        weights[:, column] += found


def keys_and_cells(table: CountTable, classes: int) -> tuple[Array, Array]:
    if isinstance(table, LayeredTable):
        return _latest([table.stored, *table.layers], classes)
    if isinstance(table, SelectedTable):
        keys, cells = keys_and_cells(table.whole, classes)
        return keys, cells * np.array(table.mask, dtype=np.uint32)
    keys = np.array(np.frombuffer(table.keys, dtype=np.uint64))  # A copy is aligned, and so searched faster.
    return keys, np.frombuffer(table.cells, dtype=np.uint32).reshape(len(keys), 2, classes)


def _latest(layers: Sequence[CountTable], classes: int) -> tuple[Array, Array]:
    """Every key, with its cells in the last layer that has it."""
    keys, cells = map(np.concatenate, zip(*(keys_and_cells(layer, classes) for layer in layers), strict=True))
    order = keys.argsort(kind="stable")
    keys, is_last = keys.take(order), np.ones(len(keys), dtype=bool)
    is_last[:-1] = keys[1:] != keys[:-1]
    return keys[is_last], cells.take(order[is_last], axis=0)
