"""Where a table's data begins, below any title and header, and what its columns' names say."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import zip_longest

from nbspam.settings import SPAM
from nbspam.stores.tables.labels import bad_or_good, is_yes_or_no, label_value, spam_or_ham
from nbspam.stores.tables.rows import Row

TEXT_WORDS = frozenset(
    """text texts message messages msg body sms content contents email mail comment tweet post review sentence document
    nachricht inhalt texte texto testo mensaje mensagem messaggio tekst текст сообщение 内容 本文""".split()
)
SUBJECT_WORDS = frozenset(
    "subject subj title betreff objet sujet asunto assunto oggetto onderwerp тема 主题 件名".split()
)
LABEL_WORDS = frozenset(
    """label labels class category target type y spam ham isspam junk folder topic tag
    klasse kategorie classe catégorie clase categoría etiqueta метка класс 标签 ラベル""".split()
)
_NAME_WORDS = TEXT_WORDS | SUBJECT_WORDS | LABEL_WORDS | frozenset("is e id raw clean full".split())
_MAX_TITLE_ROWS, _ROWS_COMPARED, _MAX_NAME_CHARACTERS = 30, 1_000, 60


def name_of(cell: str) -> str:
    return cell.strip().strip("\"'")


def name_words(name: str) -> set[str]:
    """Those of "Message ID", "is_spam" or "EmailText"."""
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def is_number(value: str) -> bool:
    """Or a date or a time."""
    return re.fullmatch(r"[-+]?\d[\d.,:/ -]*+(?:[Tt][\d.:+-]++[Zz]?)?", value) is not None


def split_header(rows: list[Row], given_names: Collection[str]) -> tuple[list[str], list[Row]]:
    """The columns' names, or none if there is no header, and the rows of data."""
    place = _named_header(rows[:_MAX_TITLE_ROWS], {name.casefold() for name in given_names})
    if place is None:
        start = _first_of_data(rows[:_ROWS_COMPARED])
        if not start or _is_title(rows[start - 1].cells):
            return [], rows[start:]
        place = start - 1
        if not _could_be_header(rows[place].cells):
            return [], rows[place:]
    header = rows[place].cells
    # Joining files end to end repeats their header.
    return list(map(name_of, header)), [row for row in rows[place + 1 :] if row.cells != header]


def _named_header(rows: Sequence[Row], given_names: set[str]) -> int | None:
    """The row with the most names that are usual or were given, above the first row with a label in it."""
    best, most = None, (1, 0)
    for place, row in enumerate(rows):
        cells = list(map(name_of, row.cells))
        if _is_pandas_default(cells):
            return place
        # A word that the next row has in the same place, such as SMS, is a value.
        below = next((other.cells for other in rows[place + 1 :] if other.cells != row.cells), [])
        names = sum(
            _is_name(cell, given_names) and cell != next_cell
            for cell, next_cell in zip_longest(cells, below, fillvalue="")
        )
        if names and _could_be_header(cells) and not any(map(is_number, cells)):
            # A pandas index has no name, and counts towards the width that sets a header apart from a title.
            merit = names, _filled(cells) + (not cells[0])
            # Above a single column, a title and a header look alike.
            if merit > most or (merit == most == (1, 1) and best == place - 1):
                best, most = place, merit
        elif _filled(cells) > 1 and any(spam_or_ham(value) or value in ("0", "1") for value in map(label_value, cells)):
            break
    is_title = best is not None and most[1] == 1 and _is_wide(rows[best + 1 :])
    return None if is_title else best


def _is_name(cell: str, given_names: set[str]) -> bool:
    """The word spam may head a column, but says nothing by itself: it is more often a label."""
    if cell.casefold() in given_names:
        return True
    words = name_words(cell)
    if not words or not words <= _NAME_WORDS or re.search(r" \d", cell):
        return False
    return not spam_or_ham(cell.casefold()) and bad_or_good(cell.casefold()) != SPAM


def _is_pandas_default(cells: list[str]) -> bool:
    names = cells[not cells[0] :]
    return names == list(map(str, range(len(names)))) and bool(names)


def _is_wide(rows: Sequence[Row]) -> bool:
    """A single column whose commas are not quoted has some rows of one cell."""
    return bool(rows) and 10 * sum(any(row.cells[1:]) for row in rows) >= 8 * len(rows)


def _could_be_header(cells: Sequence[str]) -> bool:
    return max(map(len, cells)) <= _MAX_NAME_CHARACTERS


def _is_title(cells: Sequence[str]) -> bool:
    return _filled(cells) == 1 and bool(cells[0].strip())


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _first_of_data(first_rows: Sequence[Row]) -> int:
    """The first row that is like the rest, in the columns of labels, or else of numbers, or else of a few values."""
    rows = [tuple(map(label_value, row.cells)) for row in first_rows]
    distinct, columns = set(rows), defaultdict[int, Counter[str]](Counter)
    for row in distinct:
        for column, value in enumerate(row):
            columns[column][value] += bool(value)
    tests: list[Callable[[str, int], object]] = [
        lambda value, count: spam_or_ham(value) or is_yes_or_no(value),
        lambda value, count: is_number(value),
        lambda value, count: count > 1 and len(value) <= _MAX_NAME_CHARACTERS,
    ]
    for fits in tests:
        usual = {
            column: {value for value, count in values.items() if count > 1 or fits(value, count)}
            for column, values in columns.items()
            if 2 * sum(count for value, count in values.items() if fits(value, count)) >= len(distinct)
        }
        for place, row in enumerate(rows[:_MAX_TITLE_ROWS]):
            if _filled(row) > 1 and any(value in usual.get(column, ()) for column, value in enumerate(row)):
                return place
    return 0
