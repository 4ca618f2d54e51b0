"""A model as plain text, for `dump` and `restore`. docs/model-file.md describes the lines."""

import json
import math
import os
import re
import struct
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from nbspam.counts.counts import view
from nbspam.counts.table import CountTable, Table
from nbspam.errors import ModelError, printable
from nbspam.features.words import check_stemmer
from nbspam.kinds.accumulator import Accumulator
from nbspam.kinds.scale import Calibration
from nbspam.kinds.statistics import BASE_CLASSES, ENVELOPE, EVERYDAY, TABLES
from nbspam.model.conversations import Conversations
from nbspam.model.file import check_shapes, check_versions
from nbspam.model.log import SET_ASIDE, Flag, MessageLog, Record
from nbspam.model.migration import format_1_record, migrate
from nbspam.model.names import feature_names, join_names
from nbspam.model.senders import Act, Senders, checked_act
from nbspam.model.state import FORMAT_VERSION, Model
from nbspam.settings import MAX_CLASSES, Settings, class_name

OPENING = "nbspam-dump"
NO_CLASS = "-"
MAX_LINE = 2**22  # A message's line is the longest, at a few kilobytes.
_MAX_WEIGHT = 2**31
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|[\\tnr])")


def dump(model: Model) -> Iterator[str]:
    statistics = model.statistics
    yield f"{OPENING} {FORMAT_VERSION} {model.feature_set_version}"
    for name, value in vars(model.settings).items():
        yield f"setting {name} {json.dumps(value)}"
    for name, value in vars(model.own_calibration).items():
        yield f"calibration {name} {value!r}"
    if statistics.base_path:
        yield f"base {json.dumps(statistics.base_path)}"
    for name, messages in zip(model.classes, model.messages, strict=True):
        yield f"class {name} {messages} {_escaped(model.folders.get(name, ''))}".rstrip()
    names = feature_names(model, statistics.counts.keys.tolist())
    for row, name in zip(_rows(statistics.counts, _with_least_weights), names, strict=True):
        yield f"feature {row} {_escaped(name)}"
    for row in _rows(statistics.count_histograms):
        yield f"burst {row}"
    if statistics.moments:
        for moments in np.frombuffer(statistics.moments).reshape(len(model.classes), -1).tolist():
            yield f"moments {' '.join(map(repr, moments))}"
    for name in (ENVELOPE, EVERYDAY):
        for row in _rows(statistics.tables[name]):
            yield f"{name} {row}"
    yield f"envelope-shift {statistics.envelope_shift!r}"
    for row in _rows(model.conversations):
        yield f"conversation {row}"
    for act in model.senders.acts():
        yield f"sender {' '.join(act)}"
    for name, version in model.libraries.items():
        yield f"library {name} {version}"
    for sort, label, name in model.labelling.items():
        if sort != "store":
            yield f"labelling {sort} {label or NO_CLASS} {json.dumps(name)}"
    for identity, record in MessageLog(model).records.items():
        keys = ["?"] if record.delivery_keys is None else [f"{key:016x}" for key in array("Q", record.delivery_keys)]
        yield " ".join(
            [
                f"message {identity:016x} {record.label or NO_CLASS} {record.weight}",
                f"{record.spam_score!r} {record.lead!r} {record.places:x} {record.flags:x}",
                f"{record.envelope_weight} {record.envelope_score!r} {record.everyday_weight} {record.day}",
                *keys,
            ]
        )
    yield "end"


def _with_least_weights(row: list[int]) -> list[int]:
    """Each message weighs 1 or more. Format 1 could leave less, after forgetting from a table that had been pruned."""
    messages = row[: len(row) // 2]
    return messages + list(map(max, messages, row[len(messages) :]))


def _rows(table: Table, mend: Callable[[list[int]], list[int]] = list) -> Iterator[str]:
    for index, key in enumerate(table.keys):
        row = mend(table.cells[index * table.width : (index + 1) * table.width].tolist())
        yield f"{key:016x} {' '.join(map(str, row))}"


def _escaped(text: str) -> str:
    return printable(text.replace("\\", "\\\\"))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), text) if "\\" in text else text


def restore(lines: Iterable[str], source: str) -> Model:
    """A model from its dump. The text may have been edited, so all that learning relies on is checked."""
    number = 0
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    try:
        number, opening = next(numbered, (0, ""))
        if not opening.lstrip().startswith(OPENING + " "):
            raise ModelError(f"{source} is not a dump: it does not start with `{OPENING}`; make one with `nbspam dump`")
        format_version, feature_set_version = map(int, opening.split()[1:])
        check_versions({"format_version": format_version, "feature_set_version": feature_set_version}, source)
        reader = _Reader(format_version, feature_set_version)
        for number, line in numbered:
            if len(line) >= MAX_LINE:
                raise ValueError(f"it is longer than {MAX_LINE:,} characters")
            if line.strip() == "end":
                if after := next(numbered, None):
                    number = after[0]
                    raise ValueError("there is text after `end`, as if two dumps were joined")
                return reader.model()
            sort, _, rest = line.strip().partition(" ")
            reader.read(sort, rest)
    except (ValueError, TypeError, KeyError, IndexError, OverflowError, AttributeError, struct.error) as fault:
        raise ModelError(
            f"{source}, line {number}: not a valid dump ({str(fault)[:200]}); dump the model again"
        ) from None
    raise ModelError(f"{source} is truncated: it has no `end` line; dump the model again")


class _Reader:
    def __init__(self, format_version: int, feature_set_version: int) -> None:
        self._format_version = format_version
        self._model = Model(Settings())
        self._model.feature_set_version = feature_set_version
        self._settings: dict[str, object] = {}
        self._calibration: dict[str, float] = {}
        self._tables = {sort: (array("Q"), array("I")) for sort in ("burst", "feature", "envelope", "everyday")}
        self._names: list[bytes] = []
        self._moments = array("d")
        self._conversations: dict[int, int] = {}
        self._acts: list[Act] = []
        self._log = MessageLog(self._model)
        self._readers: dict[str, Callable[[str], None]] = {
            "setting": self._setting,
            "calibration": self._calibrated,
            "base": self._base,
            "class": self._class,
            "moments": lambda rest: self._moments.extend(map(_finite, rest.split())),
            "envelope-shift": self._shift,
            "conversation": self._conversation,
            "sender": lambda rest: self._acts.append(checked_act(rest.split())),
            "library": self._library,
            "labelling": self._labelling,
            "message": self._message,
        }

    def read(self, sort: str, rest: str) -> None:
        if sort in self._tables:
            self._row(sort, rest)
        elif sort in self._readers:
            self._readers[sort](rest)
        else:
            raise ValueError(f"no line starts with {sort[:20]!r}")

    def model(self) -> Model:
        model = self._model.with_settings(**self._settings)
        statistics, classes = model.statistics, model.classes
        empty = {name for name, count in zip(classes, model.messages, strict=True) if not count}
        if statistics.base_path:
            empty.difference_update(BASE_CLASSES)
        if classes != sorted(set(classes)) or empty or len(classes) > MAX_CLASSES:
            raise ValueError(f"classes must be distinct, in order, not empty and at most {MAX_CLASSES}")
        logged = Counter(record.label for record in self._log.records.values())
        if any(logged[name] > count for name, count in zip(classes, model.messages, strict=True)):
            raise ValueError("a class has more `message` lines than messages")
        check_stemmer(model.settings.stemmer)
        statistics.count_histograms, *tables = (self._table(*columns) for columns in self._tables.values())
        statistics.tables = dict(zip(TABLES, tables, strict=True))
        model.senders = Senders.of(self._acts)
        model.names, statistics.moments = memoryview(join_names(self._names)), memoryview(self._moments.tobytes())
        model.conversations = Conversations.of(self._conversations)
        self._log.store(model)
        statistics.table_totals = {name: [0] * len(classes) for name in TABLES}
        if self._format_version < FORMAT_VERSION:
            migrate(model, self._log)
        Accumulator(model.kind, statistics).store()
        model.own_calibration = Calibration(**self._calibration)
        check_shapes(model)
        return model

    def _row(self, sort: str, rest: str) -> None:
        classes = len(self._model.classes)
        key, *fields = rest.split(None, 2 * classes + 1)
        expected = 2 * classes + 1 if sort == "feature" else 2 * classes  # A feature's line ends in its name.
        if len(fields) != expected:
            raise ValueError(f"expected a key and {2 * classes} counts")
        counts = list(map(int, fields[: 2 * classes]))
        if sort == "feature" and self._format_version == 1:
            counts = _with_least_weights(counts)
        for messages, weight in zip(counts[:classes], counts[classes:], strict=True):
            # Key 0 counts the messages of length 0.
            if (weight < messages and int(key, 16)) or (weight and not messages):
                raise ValueError(f"{messages} messages cannot have a weight of {weight}")
        self._tables[sort][0].append(int(key, 16))
        self._tables[sort][1].extend(counts)
        if sort == "feature" and " " not in fields[-1]:
            self._names.append(_unescaped(fields[-1]).replace("\n", "_").encode())

    def _message(self, rest: str) -> None:
        identity, label, weight, score, lead, places, *fields = rest.split()
        if label not in (*self._model.classes, NO_CLASS) or (label != NO_CLASS) != (0 < int(weight) < _MAX_WEIGHT):
            raise ValueError("a learnt message needs one of the classes, and a weight from 1 up")
        record = Record(SET_ASIDE if label == NO_CLASS else label, int(weight), _score(score), _score(lead))
        if self._format_version == 1:
            record = format_1_record(*record[:4], int(places, 16))
        else:
            flags, envelope_weight, envelope_score, *fields = fields
            record = record._replace(places=int(places, 16), flags=_flags(flags))
            record = record._replace(envelope_weight=int(envelope_weight), envelope_score=_score(envelope_score))
        if self._format_version >= 3:
            record = record._replace(everyday_weight=int(fields.pop(0)), day=int(fields.pop(0)))
        keys = None if fields == ["?"] else array("Q", [int(key, 16) for key in fields]).tobytes()
        self._log.records[int(identity, 16)] = record._replace(delivery_keys=keys)

    def _setting(self, rest: str) -> None:
        name, value = rest.split(None, 1)
        self._settings[name] = _scalar(value)

    def _calibrated(self, rest: str) -> None:
        name, value = rest.split()
        self._calibration[name] = _finite(value)

    def _base(self, rest: str) -> None:
        self._model.statistics.base_path = os.fsdecode(os.fsencode(str(_scalar(rest)).replace("\0", "")))

    def _class(self, rest: str) -> None:
        name, messages, *folder = rest.split(None, 2)
        self._model.classes.append(class_name(name))
        self._model.messages.extend(array("I", [int(messages)]))  # The array checks its range.
        if folder:
            self._model.folders[name] = printable(_unescaped(folder[0]))

    def _shift(self, rest: str) -> None:
        self._model.statistics.envelope_shift = float(rest)

    def _conversation(self, rest: str) -> None:
        key, value = rest.split()
        self._conversations[int(key, 16)] = int(value)

    def _library(self, rest: str) -> None:
        name, version = map(printable, rest.split())
        self._model.libraries[name] = version

    def _labelling(self, rest: str) -> None:
        sort, label, name = rest.split(None, 2)
        self._model.labelling.add(sort, label, str(_scalar(name)).replace("\0", ""))
        self._model.labelling.packed()  # Raises ValueError if it could not be stored.

    def _table(self, keys: Iterable[int], cells: Iterable[int]) -> CountTable:
        distinct, rows = np.unique(np.asarray(keys), return_index=True)
        if len(distinct) < len(np.asarray(keys)):
            raise ValueError("a key is listed twice")
        by_row = np.asarray(cells).reshape(len(rows), 2 * len(self._model.classes))
        return CountTable(view(distinct), view(by_row[rows]))


def _scalar(text: str) -> object:
    if text.startswith(("[", "{")):
        raise ValueError("a value must be a number, a string or null")
    return json.loads(text)


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return value


def _flags(text: str) -> Flag:
    if (number := int(text, 16)) < 0:
        raise ValueError(f"{text} is no set of flags")
    return Flag(number)


def _score(text: str) -> float:
    return math.nan if text == "nan" else _finite(text)
