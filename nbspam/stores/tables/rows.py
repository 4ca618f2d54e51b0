"""From a table's bytes to its rows: their cells, their labels, and where they begin."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain, count, islice, zip_longest
from typing import Any, NamedTuple

from nbspam.errors import StoreError
from nbspam.settings import HAM, SPAM
from nbspam.stores.containers import chunks_of, unread_format
from nbspam.stores.roles import FolderClasses, is_one_slip_from, meaning_of

# Rows of cells. chardet finds the encoding, and CleverCSV the dialect.

# A table is held in memory.
MAX_BYTES, MAX_ROWS = 2**29, 1_000_000
MAX_COLUMNS = 16_384  # As in a spreadsheet.
_DELIMITERS = ",;\t|"
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 100, 2**16
_QUOTED_CELL = rf'"(?<![^{_DELIMITERS}\n]")(?>[^"]++|"")*+"(?![^{_DELIMITERS}\n])'


class Row(NamedTuple):
    number: int  # As a spreadsheet counts: from 1, with the header and the empty rows.
    cells: list[str]


def rows_in(path: str, encoding: str | None, delimiter: str | None) -> tuple[list[Row], str]:
    """The rows of a file, compressed or not, and its delimiter."""
    _check_size(os.path.getsize(path))
    with open(path, "rb") as file, io.BytesIO() as content:
        for chunk in chunks_of(file):
            content.write(chunk)
            _check_size(content.tell())
        data = content.getvalue()
    if advice := unread_format(data):
        raise StoreError(advice)
    return parsed(decoded(data, encoding), delimiter)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise StoreError(f"it is over {MAX_BYTES // 2**20} MiB, the limit for a table; split it")


def decoded(data: bytes, encoding: str | None = None, errors: str = "strict") -> str:
    """The text, with LF line ends, composed accents and no byte-order mark."""
    import chardet

    if not (encoding := encoding or chardet.detect(data, max_bytes=len(data) + 1)["encoding"]):
        raise StoreError("it is not text")
    try:
        text = data.decode(encoding, errors)
    except LookupError:
        raise StoreError(f"there is no encoding {encoding!r}; give --encoding one such as utf-8 or cp1252") from None
    except UnicodeError as fault:
        line = data.count(b"\n", 0, getattr(fault, "start", 0)) + 1
        raise StoreError(f"line {line} is not in {encoding}; name the right encoding with --encoding") from None
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff").replace("\n\ufeff", "\n"))
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def parsed(text: str, delimiter: str | None = None, strict: bool = True) -> tuple[list[Row], str]:
    """The rows that are not empty, and the delimiter. A delimiter that is given goes with the usual quoting."""
    from clevercsv import Detector
    from clevercsv.dialect import SimpleDialect

    if not text.strip():
        raise StoreError("it is empty")
    possible = [each for each in _DELIMITERS if each in text]
    dialect = SimpleDialect(delimiter, '"', "") if delimiter else Detector().detect(_sample(text), possible)
    if dialect is None:
        raise StoreError("it is not clear what separates its cells; say with --delimiter")
    delimiter = dialect.delimiter or "\x1f"  # The csv module needs one even for a single column.
    every_row = _cells(
        text,
        delimiter,
        # Only tab-separated values may go without quoting.
        quoting=csv.QUOTE_NONE if delimiter == "\t" and not dialect.quotechar else csv.QUOTE_MINIMAL,
        escapechar="\\" if dialect.escapechar == "\\" else None,
        strict=strict,
    )
    filled = (Row(number, cells) for number, cells in enumerate(every_row, 1) if "".join(cells).strip())
    if len(rows := list(islice(filled, MAX_ROWS + 1))) > MAX_ROWS:
        raise StoreError(f"it has over {MAX_ROWS:,} rows, the limit for a table; split it")
    if wide := next((row for row in rows if len(row.cells) > MAX_COLUMNS), None):
        raise StoreError(f"row {wide.number} has over {MAX_COLUMNS:,} cells, the limit for a table; check its quoting")
    return rows, delimiter


def _cells(text: str, delimiter: str, **quoting: Any) -> Iterator[list[str]]:
    """Each row's cells. Stray quotation marks are text, unless they leave it unclear where the row ends."""
    lines: list[str] = []

    def noted(line: str) -> str:
        lines.append(line)
        return line

    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(map(noted, _lines(text)), delimiter=delimiter, **quoting)
    for number in count(1):
        lines.clear()
        try:
            yield next(reader)
        except StopIteration:
            return
        except csv.Error:
            if len(lines) > 1:
                raise StoreError(
                    f"row {number} opens a quotation mark that does not close at the end of a cell; "
                    "put that cell in quotation marks, and double those inside it"
                ) from None
            yield lines[0].removesuffix("\n").split(delimiter)


def _lines(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def _sample(text: str) -> str:
    """Detection takes three seconds a megabyte, so it sees the first lines, and later ones that show the quoting."""
    lines, kept, size = filter(str.strip, _lines(re.sub(_QUOTED_CELL, _abridged, text))), [], 0
    for line in chain(islice(lines, _SAMPLE_LINES), (line for line in lines if '"' in line)):
        kept.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            break
    # CleverCSV refuses a NUL, and would try each of Unicode's punctuation marks as an escape character.
    return re.sub(r"[^\x01-\x7f]", "x", "".join(kept)[: 4 * _SAMPLE_CHARACTERS])


def _abridged(cell: re.Match[str]) -> str:
    """Shorten a cell of many lines, which would mislead detection, unless each has a tab and so may be a row."""
    return cell[0] if all("\t" in line for line in cell[0].split("\n")[1:]) else '"a\nb"'


# Which class each value in a table's label column stands for.

MAX_LABEL_CHARACTERS = 64
_GOOD = frozenset("legit legitimate good genuine normal benign clean".split())
# In a pair of labels, these stand for ham and spam too. Beside spam, phishing is a class of its own.
_SAFE = _GOOD | frozenset("safe valid real harmless innocent trusted regular wanted ok".split())
_BAD = frozenset(
    """phishing phish smishing smish scam fraud fraudulent malicious malware unsafe suspicious dangerous harmful bad
    fake unwanted unsolicited spammy""".split()
)
_NOUNS = frozenset("e email emails mail mails message messages msg sms text comment url".split())
_YES = frozenset("1 true yes y t wahr ja vrai oui verdadero".split())
_NO = frozenset("0 -1 false no n f falsch nein faux non falso".split())
_MISSING = frozenset("? - na n/a #n/a nan <na> none null unknown unsure unlabelled unlabeled".split())


def label_value(cell: str) -> str:
    """One spelling for SPAM and spam, or 1.0 and 1; "" for a missing value."""
    value = " ".join(unicodedata.normalize("NFKC", cell).strip().strip("\"'").casefold().split())
    if whole := re.fullmatch(r"\+?(-?\d+)(?:[.,]0*)?(?:e\+?0+)?", value):
        return whole[1]
    return "" if value in _MISSING else value


def spam_or_ham(value: str) -> str | None:
    """Spam or ham if the value is a word for one of them, as a folder's name might be."""
    if len(value) > MAX_LABEL_CHARACTERS or any(map(str.isdigit, value)):
        return None
    meaning = HAM if value in _GOOD else meaning_of(value)
    return meaning if meaning in (SPAM, HAM) else None


def pair_of_classes(values: Counter[str]) -> dict[str, str]:
    """If there are only two labels, such as Phishing Email and Safe Email, say which is spam and which ham."""
    usual = [value for value, count in values.items() if count > 1 or len(values) <= 2]
    pair = {value: label for value in usual if (label := _bad_or_good(value))} if len(usual) <= 2 else {}
    return pair if len(set(pair.values())) == len(pair) else {}


def _bad_or_good(value: str) -> str | None:
    """Spam or ham, by a wider choice of words than `spam_or_ham` takes."""
    name = "".join(word for word in re.findall(r"[^\W_]+", value) if word not in _NOUNS)
    if re.sub("^no[nt]?", "", name) in _BAD:
        return SPAM if name in _BAD else HAM
    return spam_or_ham(value) or (HAM if name in _SAFE else spam_or_ham(name))


def is_yes_or_no(value: str) -> bool:
    return value in _YES or value in _NO


def classes_of(values: Counter[str], heading: str, roles: Mapping[str, str]) -> dict[str, str]:
    """The class of each label. Labels that look like typos are left out, so that they do not start classes."""
    given = {label_value(name): role for name, role in roles.items()}
    words = pair_of_classes(values) | {value: label for value in values if (label := spam_or_ham(value))}
    others = sorted(values.keys() - words.keys())
    flags = set(filter(is_yes_or_no, others))
    rest = Counter({value: values[value] for value in others if value not in flags})
    # Among 0, 1 and 2, or -1, 0 and 1, a number is only a class's name.
    has_third_number = {"0", "-1"} <= flags or any(value.isdigit() and count > 1 for value, count in rest.items())
    if not has_third_number and 2 * rest.total() < values.total():
        asks_for_ham = spam_or_ham(re.sub(r"^is[\W_]*", "", heading.casefold())) == HAM
        words |= {value: SPAM if (value in _YES) != asks_for_ham else HAM for value in flags}
    names = FolderClasses()
    named = {
        value: names.name((re.sub("^-", "minus ", value),)) or HAM
        for value in others
        if value not in words and not (words and (values[value] == 1 or _is_slip(value)))
    }
    return words | named | {value: given[value] for value in values if value in given}


def _is_slip(value: str) -> bool:
    return is_one_slip_from(value, SPAM) or is_one_slip_from(value, HAM)


# Where a table's data begins, below any title and header, and what its columns' names say.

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


def _name_of(cell: str) -> str:
    return cell.strip().strip("\"'")


def name_words(name: str) -> set[str]:
    """The words of a column's name, such as "Message ID", "is_spam" or "EmailText"."""
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def is_number(value: str) -> bool:
    """Dates and times count as numbers."""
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
    return list(map(_name_of, header)), [row for row in rows[place + 1 :] if row.cells != header]


def _named_header(rows: Sequence[Row], given_names: set[str]) -> int | None:
    """The row with the most names that are usual or were given, above the first row with a label in it."""
    best, most = None, (1, 0)
    for place, row in enumerate(rows):
        cells = list(map(_name_of, row.cells))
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
            merit = names, _filled(cells) if cells[0] else _filled(cells) + 1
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
    return not spam_or_ham(cell.casefold()) and _bad_or_good(cell.casefold()) != SPAM


def _is_pandas_default(cells: list[str]) -> bool:
    """Whether the cells are 0, 1, 2 and so on, perhaps after an empty one over the index."""
    names = cells if cells[0] else cells[1:]
    return names == list(map(str, range(len(names)))) and bool(names)


def _is_wide(rows: Sequence[Row]) -> bool:
    """Whether most rows have several cells. Some do even in a single column, if its commas are not quoted."""
    return bool(rows) and 10 * sum(any(row.cells[1:]) for row in rows) >= 8 * len(rows)


def _could_be_header(cells: Sequence[str]) -> bool:
    return max(map(len, cells)) <= _MAX_NAME_CHARACTERS


def _is_title(cells: Sequence[str]) -> bool:
    return _filled(cells) == 1 and bool(cells[0].strip())


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _first_of_data(first_rows: Sequence[Row]) -> int:
    """The first row that is like the rest, judged by any column of labels, or else of numbers, or of few values."""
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
