"""Which of a table's columns hold the labels and the texts."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

from nbspam.errors import StoreError
from nbspam.settings import MAX_CLASSES
from nbspam.stores.tables.header import LABEL_WORDS, SUBJECT_WORDS, TEXT_WORDS, is_number, name_words
from nbspam.stores.tables.labels import (
    MAX_LABEL_CHARACTERS,
    classes_of,
    is_yes_or_no,
    label_value,
    pair_of_classes,
    spam_or_ham,
)
from nbspam.stores.tables.rows import Row

_COLUMNS_LISTED = 12
_CELLS_WEIGHED = 2_000
# A column with no telling name is the text if it has this many times the prose of any other.
_CLEAR_LEAD = 3
_MEASURE = re.compile(r"(?i)[-+]?(?:\d++[.,]?\d*+|[.,]\d++)(?:e[-+]?\d++)?%?|true|false")
_TWO_WORDS = re.compile(r"[^\W\d_][^\w\s]*+\s[\W\d_]*+[^\W\d_]|[^\x00-\u0dff]")
_MAX_NAME_PATTERNS = 3  # "Email 1" and "Email 2" have one pattern.


class Column:
    def __init__(self, index: int, name: str) -> None:
        self.index, self.name, self.words = index, name, name_words(name)
        self.cells: dict[int, str] = {}  # Those that are not empty, by row number.

    def __str__(self) -> str:
        return f"{self.index + 1} ({self.name[:40]})" if self.name else str(self.index + 1)

    @cached_property
    def values(self) -> Counter[str]:
        """As labels; none if they are too many or too long for that."""
        cells, values = Counter(self.cells.values()), Counter[str]()
        if len(cells) <= 4 * MAX_CLASSES:
            for cell, count in cells.items():
                if len(cell) <= MAX_LABEL_CHARACTERS and (value := label_value(cell)):
                    values[value] += count
        return values if 2 * values.total() > len(self.cells) else Counter()

    def mostly(self, test: Callable[[str], object]) -> bool:
        return 2 * sum(count for value, count in self.values.items() if test(value)) > self.values.total()

    @cached_property
    def says_spam(self) -> bool:
        return self.mostly(spam_or_ham)

    @cached_property
    def is_binary(self) -> bool:
        """An index that starts at 0 is not."""
        return self.mostly(is_yes_or_no) and (len(self.values) == 2 or self.is_few_valued or self.is_named_label)

    @property
    def is_few_valued(self) -> bool:
        return 2 <= len(self.values) <= min(MAX_CLASSES, self.values.total() / 2)

    @property
    def is_named_label(self) -> bool:
        return bool(self.words & LABEL_WORDS)

    @cached_property
    def some_cells(self) -> list[str]:
        return list(self.cells.values())[:: len(self.cells) // _CELLS_WEIGHED + 1]

    @property
    def is_measure(self) -> bool:
        """Numbers that do not merely count the rows."""
        cells = self.some_cells
        is_index = len(set(cells)) == len(cells) and (self.words <= {"id", "index", "no", "row", "unnamed"})
        return not is_index and 2 * sum(bool(_MEASURE.fullmatch(cell)) for cell in cells) > len(cells)

    @property
    def is_writing(self) -> bool:
        """Rather than the names of rows, or of classes. A column that is named for texts has the benefit of a doubt."""
        cells = self.some_cells
        has_words = 4 * sum(bool(_TWO_WORDS.search(cell)) for cell in cells) > len(cells)
        if self.words and self.words <= TEXT_WORDS | {"url"}:
            return has_words or 2 * sum(not re.search(r"\d", cell) for cell in cells) > len(cells)
        is_varied = len({re.sub(r"\d+", "", cell) for cell in cells}) > min(_MAX_NAME_PATTERNS, len(cells) // 2)
        return has_words and is_varied

    @cached_property
    def amount_of_text(self) -> tuple[float, float]:
        """The characters of prose, and of anything with letters: an address or a code has letters and is no prose."""
        step = len(self.cells) // _CELLS_WEIGHED + 1
        lettered = [cell for cell in self.some_cells if any(map(str.isalpha, cell)) and not is_number(cell)]
        prose = [cell for cell in lettered if " " in cell or not cell.isascii()]
        return step * sum(map(len, prose)), step * sum(map(len, lettered))


def columns_of(names: Sequence[str], rows: Sequence[Row], width: int) -> list[Column]:
    columns = [Column(index, names[index] if index < len(names) else "") for index in range(width)]
    for number, cells in rows:
        for column, cell in zip(columns, map(str.strip, cells), strict=False):
            if cell:
                column.cells[number] = cell
    return columns


def column_called(columns: list[Column], name: str, flag: str) -> Column:
    """By its name, or else its number from 1."""
    found = [column for column in columns if column.name == name]
    found = found or [column for column in columns if column.name.casefold() == name.strip().casefold()]
    found = found or [column for column in columns if str(column.index + 1) == name]
    if len(found) > 1:
        raise StoreError(f"columns {_listed(found)} have the same name; give {flag} a number")
    if not found:
        raise StoreError(f"it has no column {name!r}; give {flag} the name or number of one of {_listed(columns)}")
    return found[0]


def label_column(columns: list[Column], is_needed: bool) -> Column | None:
    """Unless labels are needed, only a column that plainly says spam or ham is taken for them."""
    plain = [column for column in columns if column.is_named_label and (column.says_spam or column.is_binary)]
    found = plain or [
        column
        for column in columns
        if column.says_spam or (is_needed and column.is_named_label and column.is_few_valued)
    ]
    if is_needed and not found:
        found = [column for column in columns if len(pair_of_classes(column.values)) == 2]
        found = found or [column for column in columns if column.is_binary]
        # Without a header, nothing but its values could mark a column of other classes.
        found = found or [
            column for column in columns if column.is_few_valued and not any(each.name for each in columns)
        ]
    # A column of spam and ham is often followed by the same as 1 and 0.
    if found and all(_labels(column) == _labels(found[0]) for column in found[1:]):
        return max(found, key=lambda column: column.says_spam)
    if not is_needed:
        return None
    if found:
        raise StoreError(f"its labels could be in columns {_listed(found)}; choose one with --label-column")
    raise StoreError(
        f"none of its columns, {_listed(columns)}, looks like labels; "
        "name one with --label-column, or give the whole table a class with --spam or --ham"
    )


def check_not_numbers(columns: list[Column]) -> None:
    """The names of its rows would be taken for the texts, and they often give the label away."""
    if any(column.is_writing for column in columns):
        return
    has_label_words = any(column.says_spam or pair_of_classes(column.values) for column in columns)
    # Otherwise one column of numbers is the labels.
    if sum(column.is_measure for column in columns) > (0 if has_label_words else 1):
        raise StoreError(
            "it holds numbers, and none of its columns looks like text; give them to a classifier of nbspam.bayes "
            "in Python, or name a column of texts with --text-column"
        )


def text_columns(columns: list[Column]) -> list[Column]:
    """One, or a subject and then a body."""
    possible = [column for column in columns if not (column.says_spam or column.is_binary)]
    has_prose = any(column.amount_of_text[0] for column in possible)
    amounts = {column: amount for column in possible if (amount := column.amount_of_text[not has_prose])}
    if not amounts:
        raise StoreError("none of its columns looks like text; name one with --text-column")
    subjects = [column for column in amounts if column.words & SUBJECT_WORDS]
    most, others = max(amounts.values()), [column for column in amounts if column not in subjects]
    large = [column for column in others if amounts[column] * _CLEAR_LEAD > most]
    bodies = [column for column in others if column.words & TEXT_WORDS and not column.is_named_label] or large
    if len(subjects) > 1 or len(bodies) > 1:
        found = [column for column in amounts if column in subjects + bodies]
        raise StoreError(
            f"its texts could be in columns {_listed(found)}; choose with --text-column, or repeat that to join them"
        )
    return subjects + bodies


def _labels(column: Column) -> dict[int, str | None]:
    classes = classes_of(column.values, column.name, {})
    by_cell = {cell: classes.get(label_value(cell)) for cell in set(column.cells.values())}
    return {number: by_cell[cell] for number, cell in column.cells.items()}


def _listed(columns: Sequence[Column]) -> str:
    names = list(map(str, columns[:_COLUMNS_LISTED]))
    if len(columns) > len(names):
        names.append(f"{len(columns) - len(names):,} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
