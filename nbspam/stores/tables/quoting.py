"""What comes of a table whose texts were not quoted: cells that a delimiter has split, and rows that have merged."""

import re
from collections import Counter
from collections.abc import Sequence

from nbspam.errors import StoreError
from nbspam.stores.tables.columns import Column
from nbspam.stores.tables.header import is_number
from nbspam.stores.tables.labels import MAX_LABEL_CHARACTERS, is_yes_or_no, label_value, spam_or_ham
from nbspam.stores.tables.rows import Row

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
    """The kinds of its cells, with a run of text as one; and its length, but for cells that go on after a space."""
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
            pieces += goes_on
            pattern[-1] = _PROSE if goes_on or kind == _PROSE else pattern[-1]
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
    """Two stray quotation marks make one well-formed cell of all the rows between them. Returns any doubt, in words."""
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
    """In its place from the start of the row, or from the end, since the text may have delimiters in it."""
    end = width + surplus(Row(0, list(cells)), width)
    values = [_value(cell) for place in (labels.index, labels.index + end - width) for cell in cells[place : place + 1]]
    return any(value in labels.values or _is_plain_label(value) for value in values)
