"""A model as plain text, for `dump`. docs/model-file.md describes the lines."""

import json
import re
from array import array
from collections.abc import Callable, Iterator

import numpy as np

from nbspam.counts.table import Table
from nbspam.errors import printable
from nbspam.kinds.statistics import ENVELOPE, EVERYDAY
from nbspam.model.log import MessageLog
from nbspam.model.names import feature_names
from nbspam.model.state import FORMAT_VERSION, Model

OPENING = "nbspam-dump"
NO_CLASS = "-"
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
    for row, name in zip(
        _rows(statistics.counts, with_least_weights), feature_names(model, statistics.counts.keys.tolist()), strict=True
    ):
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


def with_least_weights(row: list[int]) -> list[int]:
    """Each message weighs 1 or more. Format 1 could leave less, after forgetting from a table that had been pruned."""
    messages = row[: len(row) // 2]
    return messages + list(map(max, messages, row[len(messages) :]))


def _rows(table: Table, mend: Callable[[list[int]], list[int]] = list) -> Iterator[str]:
    for index, key in enumerate(table.keys):
        row = mend(table.cells[index * table.width : (index + 1) * table.width].tolist())
        yield f"{key:016x} {' '.join(map(str, row))}"


def _escaped(text: str) -> str:
    return printable(text.replace("\\", "\\\\"))


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), text) if "\\" in text else text
