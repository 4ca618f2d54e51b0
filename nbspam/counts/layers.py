"""Tables that are made of other tables. They can only be looked up by key."""

from __future__ import annotations

from operator import mul

from nbspam.counts.table import CountTable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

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
