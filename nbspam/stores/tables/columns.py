"""Which of a table's columns hold the labels and the texts."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

from nbspam.errors import StoreError
from nbspam.settings import MAX_CLASSES
from nbspam.stores.store import TableOptions
from nbspam.stores.tables.rows import (
    LABEL_WORDS,
    MAX_LABEL_CHARACTERS,
    SUBJECT_WORDS,
    TEXT_WORDS,
    Row,
    classes_of,
    is_number,
    is_yes_or_no,
    label_value,
    name_words,
    pair_of_classes,
    spam_or_ham,
)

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
        """How often each label occurs. It is empty if the cells are too varied or too long to be labels."""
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
        """Whether it holds yes and no, or 1 and 0. A column that numbers the rows from 0 does not count."""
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
        """Whether it holds numbers that do not merely count the rows."""
        cells = self.some_cells
        is_index = len(set(cells)) == len(cells) and (self.words <= {"id", "index", "no", "row", "unnamed"})
        return not is_index and 2 * sum(bool(_MEASURE.fullmatch(cell)) for cell in cells) > len(cells)

    @property
    def is_writing(self) -> bool:
        """Whether it holds texts, rather than names of rows or classes. A name such as "text" lowers the bar."""
        cells = self.some_cells
        has_words = 4 * sum(bool(_TWO_WORDS.search(cell)) for cell in cells) > len(cells)
        if self.words and self.words <= TEXT_WORDS | {"url"}:
            return has_words or 2 * sum(not re.search(r"\d", cell) for cell in cells) > len(cells)
        is_varied = len({re.sub(r"\d+", "", cell) for cell in cells}) > min(_MAX_NAME_PATTERNS, len(cells) // 2)
        return has_words and is_varied

    @cached_property
    def amount_of_text(self) -> tuple[float, float]:
        """About how many characters are in cells of prose, and how many in any cells with letters, such as codes."""
        step = len(self.cells) // _CELLS_WEIGHED + 1
        lettered = [cell for cell in self.some_cells if any(map(str.isalpha, cell)) and not is_number(cell)]
        prose = [cell for cell in lettered if " " in cell or not cell.isascii()]
        return step * sum(map(len, prose)), step * sum(map(len, lettered))


def chosen_columns(
    names: list[str], rows: list[Row], width: int, options: TableOptions, needs_labels: bool
) -> tuple[Column | None, list[Column]]:
    """The column of labels, if there is one, and those of the texts."""
    columns = [Column(index, names[index] if index < len(names) else "") for index in range(width)]
    for number, cells in [row for row in rows if not surplus(row, width)] or rows:
        for column, cell in zip(columns, map(str.strip, cells), strict=False):
            if cell:
                column.cells[number] = cell
    texts = [_column_called(columns, name, "--text-column") for name in options.text_columns]
    if not texts:
        _check_not_numbers(columns)
    if options.label_column is None:
        labels = _label_column([column for column in columns if column not in texts] or columns, needs_labels)
    else:
        labels = _column_called(columns, options.label_column, "--label-column")
    if labels in texts:
        raise StoreError(f"column {labels} cannot hold both the labels and the texts; choose another for one of them")
    return labels, texts or _text_columns([column for column in columns if column is not labels])


def _column_called(columns: list[Column], name: str, flag: str) -> Column:
    """The column with this name, or else with this number, counted from 1."""
    found = [column for column in columns if column.name == name]
    found = found or [column for column in columns if column.name.casefold() == name.strip().casefold()]
    found = found or [column for column in columns if str(column.index + 1) == name]
    if len(found) > 1:
        raise StoreError(f"columns {_listed(found)} have the same name; give {flag} a number")
    if not found:
        raise StoreError(f"it has no column {name!r}; give {flag} the name or number of one of {_listed(columns)}")
    return found[0]


def _label_column(columns: list[Column], is_needed: bool) -> Column | None:
    """The column of labels. If none is needed, only one that plainly says spam or ham is taken."""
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


def _check_not_numbers(columns: list[Column]) -> None:
    """Refuse a table of numbers. Its rows' names would be taken for the texts, and they often give the label away."""
    if any(column.is_writing for column in columns):
        return
    has_label_words = any(column.says_spam or pair_of_classes(column.values) for column in columns)
    # If no column has labels in words, one column of numbers may be the labels.
    if sum(column.is_measure for column in columns) > (0 if has_label_words else 1):
        raise StoreError(
            "it holds numbers, and none of its columns looks like text; give them to a classifier of nbspam.bayes "
            "in Python, or name a column of texts with --text-column"
        )


def _text_columns(columns: list[Column]) -> list[Column]:
    """The column of texts, or a subject's column and then a body's."""
    possible = [column for column in columns if not (column.says_spam or column.is_binary)]
    has_prose = any(column.amount_of_text[0] for column in possible)
    measure = 0 if has_prose else 1
    amounts = {column: amount for column in possible if (amount := column.amount_of_text[measure])}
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


# What comes of a table whose texts were not quoted: cells that a delimiter has split, and rows that have merged.

# What pandas, R, readr, Spark and Excel put over a column that had no name.
_NO_NAME = re.compile(r"(?i)|unnamed: ?\d+|x(?:\.\d+)?|\.\.\.\d+|_c?\d+|column ?\d+")
_ROWS_COMPARED = 1_000
_NUMBER, _LABEL, _WORD, _PROSE = "nlwp"


def unpadded_width(names: Sequence[str], rows: Sequence[Row], width: int) -> int:
    """The width without the nameless columns at the end that only hold what has run over from a text.

    A spreadsheet pads every row to the longest. Real columns add to a row's pattern, and the pieces of a text do not.
    """
    named = max((place for place, name in enumerate(names, 1) if not _NO_NAME.fullmatch(name)), default=0)
    if named == width:
        return width
    shapes = [_shape(row.cells) for row in _some(rows)]
    [(usual, _)] = Counter(pattern for pattern, _ in shapes).most_common(1)
    lengths = Counter(length for pattern, length in shapes if pattern == usual)
    narrow = max(named, min(length for length, count in lengths.items() if 10 * count >= max(lengths.values())))
    longer = _some([row for row in rows if surplus(row, narrow)])
    is_text = 2 * sum(_shape(row.cells)[0] == usual for row in longer) > len(longer)
    return min(narrow, width) if is_text else width


def _some(rows: Sequence[Row]) -> Sequence[Row]:
    return rows[:: len(rows) // _ROWS_COMPARED + 1]


def _shape(cells: Sequence[str]) -> tuple[str, int]:
    """A row's pattern and length.

    The pattern has a letter for the kind of each cell, and just one for a run of text cells. The length does not count
    cells that start with a space, since those go on from a text that a comma has split.
    """
    pattern: list[str] = []
    length = pieces = 0
    text = ""  # The first cell of the present run.
    for place, cell in enumerate(cells, 1):
        if not cell.strip():
            continue
        kind = _kind(cell.strip())
        # The comma of 1,000.
        is_thousands = bool(text and re.fullmatch(r"\d{3}", cell) and cells[place - 2][-1:].isdigit())
        if text and (kind in (_WORD, _PROSE) or is_thousands):
            goes_on = cell.startswith(" ") and not text.startswith(" ")
            if goes_on:
                pieces += 1
            if goes_on or kind == _PROSE:
                pattern[-1] = _PROSE
        else:
            pattern.append(kind)
            text = cell if kind in (_WORD, _PROSE) else ""
        length = place - pieces
    return "".join(pattern), length


def _kind(cell: str) -> str:
    if is_number(cell):
        return _NUMBER
    if _is_plain_label(_value(cell)):
        return _LABEL
    return _PROSE if " " in cell or not cell.isascii() else _WORD


def _value(cell: str) -> str:
    return label_value(cell) if len(cell) <= MAX_LABEL_CHARACTERS else ""


def _is_plain_label(value: str) -> bool:
    return bool(value) and (is_yes_or_no(value) or bool(spam_or_ham(value)))


def surplus(row: Row, width: int) -> int:
    """How many cells it has too many, not counting empty ones at its end."""
    length = len(row.cells)
    while length > width and not row.cells[length - 1].strip():
        length -= 1
    return max(length - width, 0)


def check_merged_rows(rows: Sequence[Row], width: int, delimiter: str, labels: Column | None, text: Column) -> str:
    """Look for rows that lie between two stray quotation marks, and so have been read as one cell.

    Raises StoreError if it is sure of them, and returns a warning if it is not.
    """
    broken = [row for row in rows if any("\n" in cell for cell in row.cells)]
    suspects = []
    for number, cells in broken:
        lines = [line.split(delimiter) for line in delimiter.join(cells).split("\n") if line.strip()]
        # One line has the label of the row itself. Most of the others must look like rows too.
        like_rows = [line for line in lines if len(line) > max(text.index, labels.index if labels else 0)]
        if labels and 2 * len(like_rows) > len(lines):
            like_rows = [line for line in like_rows if _has_label(line, width, labels)]
        if 2 * (len(like_rows) - 1) >= len(lines) > 1:
            suspects.append((len(like_rows), number))
    if not suspects:
        return ""
    count, number = max(suspects, key=lambda suspect: suspect[0])
    # A table with line breaks in many cells was written by something that knows how to quote.
    if labels and count > 2 and 2 * len(suspects) >= len(broken):
        raise StoreError(
            f"row {number} has a stray quotation mark, which puts {count:,} rows in one cell; "
            "put its text in quotation marks, and double those inside it"
        )
    if labels or 10 * len(broken) <= len(rows) or count > len(rows) / 10:
        return f"row {number} is read as one, but may be {count:,} that a stray quotation mark has joined"
    return ""


def _has_label(cells: Sequence[str], width: int, labels: Column) -> bool:
    """The label's place is counted from both ends of the row, since the text may have delimiters in it."""
    end = width + surplus(Row(0, list(cells)), width)
    values = [_value(cell) for place in (labels.index, labels.index + end - width) for cell in cells[place : place + 1]]
    return any(value in labels.values or _is_plain_label(value) for value in values)
