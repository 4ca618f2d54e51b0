"""A table as it is stored. It is a view, of a mapped file or of arrays, so opening one reads nothing."""

from __future__ import annotations

from bisect import bisect_left

from xxhash import xxh3_64_intdigest

from nbspam.errors import damaged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    View = memoryview[Any]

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
