"""A table with a text in each row, as CSV or the like."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from typing import NamedTuple

from xxhash import xxh3_64_digest

from nbspam.errors import StoreError
from nbspam.mail.message import encoded, looks_like_mail
from nbspam.settings import HAM, MAX_CLASSES, SPAM
from nbspam.stores.containers import chunks_of, starts_as_mbox, starts_as_tar, unread_format
from nbspam.stores.files import is_bookkeeping, is_single_message
from nbspam.stores.local import PathStore
from nbspam.stores.store import Entry, TableOptions, has_table_name
from nbspam.stores.tables.columns import Column, check_merged_rows, chosen_columns, surplus, unpadded_width
from nbspam.stores.tables.rows import Row, classes_of, decoded, label_value, parsed, rows_in, spam_or_ham, split_header

_WORKBOOK = re.compile(r"(?i).*\.(?:xls[xmb]?|ods|numbers|parquet|feather)")
_MIN_REGULAR_ROWS = 5
# In a fingerprint. Without it, the row may have been cut short by an earlier release.
_WHOLE_TEXT = b"whole "


class _Record(NamedTuple):
    number: int
    value: str  # Of its label.
    text: str


class TableFile(PathStore):
    """A table as a store. Its rows are listed as messages, and each class as a folder."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        # Its columns may have been chosen by options, which the model does not remember.
        self.is_lasting = False
        self._entries: list[Entry] = []
        self._is_learnt: Callable[[Entry], bool] | None = None

    def entries(self, leave_out: Set[str] = frozenset()) -> Iterator[Entry]:
        return iter(self._entries)

    def choose_columns(
        self, options: TableOptions, roles: Mapping[str, str], takes_labels: bool, needs_labels: bool
    ) -> None:
        given = [*options.text_columns, *filter(None, [options.label_column])]
        try:
            every_row, delimiter = rows_in(self.path, options.encoding, options.delimiter)
            names, rows = split_header(every_row, given)
            names, padded = _aligned(names, rows)
            width = _width(names, rows, padded, given)
            labels, texts = chosen_columns(names, rows, width, options, needs_labels)
            doubt = check_merged_rows(rows, width, delimiter, labels, texts[-1])
            labels = labels if takes_labels else None
            records = [_record(row, width, delimiter, labels, texts) for row in rows]
            classes = _classes(records, labels, roles) if labels else {"": ""}
        except (StoreError, OSError) as fault:
            raise StoreError(f"cannot read the table {self.path}: {getattr(fault, 'strerror', fault)}") from None
        self._entries = list(self._listed(records, classes, {label_value(name) for name in roles}))
        if self._is_learnt:
            # Earlier releases took the padding for columns, and did not join a subject to a body by themselves.
            with suppress(StoreError):
                cut = texts if width == padded else chosen_columns(names, rows, padded, options, needs_labels)[1]
                for columns in [*([column] for column in cut if len(cut) > 1), cut]:
                    earlier = [_record(row, padded, delimiter, labels, columns) for row in rows]
                    self._keep_learnt(earlier, classes, self._is_learnt)
        notes = [_description(labels, texts, classes, rows[0].number), doubt]
        if split := sum(bool(surplus(row, width)) for row in rows):
            noun = "rows" if split > 1 else "row"
            notes.append(f"the text of {split:,} {noun} ran on into further cells, and is joined")
        if labels and not needs_labels:
            notes.append("rows whose label disagrees with the class that you gave are skipped")
        self.description = "; ".join(filter(None, notes))

    def keep_learnt_rows(self, is_learnt: Callable[[Entry], bool]) -> None:
        self._is_learnt = is_learnt

    def _listed(self, records: list[_Record], classes: dict[str, str], in_roles: Set[str]) -> Iterator[Entry]:
        for (number, value, text), occurrence in zip(records, _occurrences(records, classes), strict=True):
            location, label = f"{self.path}:{number}", classes.get(value)
            folder = ("", value if value in in_roles else label) if label else ("",)
            if label is None:
                cause = f"its label, {value[:40]!r}, is no class; correct it, or say which it means with --role"
                yield Entry(location, folder, problem=cause if value else "it has no label")
            elif not text:
                yield Entry(location, folder, problem="it has no text", label=label)
            else:
                yield _with_text(Entry(location, folder, label=label), text, occurrence, _WHOLE_TEXT)

    def _keep_learnt(
        self, earlier: list[_Record], classes: Mapping[str, str], is_learnt: Callable[[Entry], bool]
    ) -> None:
        """A row's identity comes from its text, so one that is now read further would be learnt a second time."""
        for place, (record, occurrence) in enumerate(zip(earlier, _occurrences(earlier, classes), strict=True)):
            entry = self._entries[place]
            if entry.occurrence and is_learnt(as_learnt := _with_text(entry, record.text, occurrence)):
                self._entries[place] = as_learnt


def _with_text(entry: Entry, text: str, occurrence: int, mark: bytes = b"") -> Entry:
    data = encoded(text)
    fingerprint = b"%s%d %s" % (mark, occurrence, xxh3_64_digest(data))
    return entry._replace(fingerprint=fingerprint, data=data, occurrence=occurrence)


def is_table(path: str) -> bool:
    """Its name tells, or else its first rows. Raises StoreError for a spreadsheet's own format."""
    name = os.path.basename(path)
    if _WORKBOOK.fullmatch(name) and os.path.isfile(path):
        raise StoreError(f"cannot read {path}: only tables in plain text are read; save it as CSV")
    if has_table_name(name):
        return True
    return os.path.isfile(path) and not (is_single_message(name) or is_bookkeeping(name)) and _starts_as_table(path)


def _starts_as_table(path: str) -> bool:
    """Whether the file is not mail, and most of its first rows have a label, or the same number of cells."""
    try:
        with open(path, "rb") as file:
            head = next(chunks_of(file), b"")
        if starts_as_mbox(head) or starts_as_tar(head) or unread_format(head) or looks_like_mail(head):
            return False
        rows = [row.cells for row in parsed(decoded(head, errors="replace"), strict=False)[0]]
    except (StoreError, OSError):
        return False
    wide = [cells for cells in rows if len(cells) > 1]
    labelled = sum(
        any(spam_or_ham(value) or value in ("0", "1", "true", "false") for value in map(label_value, cells))
        for cells in wide
    )
    regular = max(Counter(map(len, wide)).values(), default=0)
    return 2 * labelled > len(rows) or regular >= max(_MIN_REGULAR_ROWS, 0.9 * len(rows))


def _aligned(names: list[str], rows: list[Row]) -> tuple[list[str], int]:
    """The names over their columns, and the number of cells in a row whose text has no stray delimiter."""
    if not rows:
        raise StoreError("it has no rows of data")
    if not names:
        lengths = Counter(len(row.cells) for row in rows)
        return names, min(length for length, count in lengths.items() if 5 * count >= max(lengths.values()))
    # R writes no name over its row numbers, not even an empty one.
    if all(len(cells) == len(names) + 1 and cells[0].isdigit() and cells[-1] for _, cells in rows):
        names = ["", *names]
    return names, len(names)


def _width(names: list[str], rows: list[Row], padded: int, given: list[str]) -> int:
    """A column that the user has named is no padding."""
    width = unpadded_width(names, rows, padded)
    padding = {*map(str.casefold, names[width:]), *map(str, range(width + 1, padded + 1))}
    return width if padding.isdisjoint(name.strip().casefold() for name in given) else padded


def _record(row: Row, width: int, delimiter: str, labels: Column | None, texts: list[Column]) -> _Record:
    cells = row.cells
    if extra := surplus(row, width):
        # Only free text has delimiters in it, so that is where quotation marks are missing.
        start, end = texts[-1].index, texts[-1].index + extra + 1
        cells = [*cells[:start], delimiter.join(cells[start:end]), *cells[end:]]

    def cell(column: Column | None) -> str:
        return cells[column.index].strip() if column and column.index < len(cells) else ""

    return _Record(row.number, label_value(cell(labels)), "\n".join(filter(None, map(cell, texts))))


def _classes(records: list[_Record], labels: Column, roles: Mapping[str, str]) -> dict[str, str]:
    values = Counter(record.value for record in records if record.value)
    if len(values) > MAX_CLASSES:
        raise StoreError(f"column {labels} has over {MAX_CLASSES} different labels; choose another with --label-column")
    return classes_of(values, labels.name, roles)


def _occurrences(records: list[_Record], classes: Mapping[str, str]) -> list[int]:
    """Number the rows of each text from 1, by class, so that the order of the rows makes no difference."""
    seen: Counter[str] = Counter()
    occurrences = [0] * len(records)
    for place in sorted(range(len(records)), key=lambda place: classes.get(records[place].value, "~")):
        seen[records[place].text] += 1
        occurrences[place] = seen[records[place].text]
    return occurrences


def _description(labels: Column | None, texts: list[Column], classes: Mapping[str, str], first_row: int) -> str:
    listed = " and ".join(map(str, texts))
    columns = f"texts from columns {listed}, joined" if len(texts) > 1 else f"texts from column {listed}"
    columns = f"labels from column {labels} and {columns}" if labels else columns
    sentences = [f"{columns}, starting at row {first_row}"]
    if flags := sorted(value for value in classes if not spam_or_ham(value) and classes[value] in (SPAM, HAM)):
        sentences.append(" and ".join(f"{value} is {classes[value]}" for value in flags))
    if labels and classes and SPAM not in classes.values() and set(classes.values()) != {HAM}:
        sentences.append("no label means spam; if one does, say so with --role LABEL=spam")
    return "; ".join(sentences)
