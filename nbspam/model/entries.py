"""A model as the flat dict that its file holds. docs/model-file.md describes the entries."""

from __future__ import annotations

import math
import os
import sys
from array import array

from xxhash import xxh3_64

from nbspam.counts.pickled import Value
from nbspam.counts.table import CountTable, Table
from nbspam.kinds.statistics import ENVELOPE, EVERYDAY, MESSAGE, Calibration, Parameters
from nbspam.model.senders import Senders
from nbspam.model.state import FORMAT_VERSION, Labelling, Model
from nbspam.settings import Settings, class_name

FORMAT = "nbspam-model"
_SHORT_COLUMNS, _LOG_COLUMNS = ("constants", "base", "labelling"), ("records", "transit")
# The entries of each table of counts and of its totals.
TABLE_ENTRIES = {
    MESSAGE: ("counts", "totals"),
    ENVELOPE: ("envelope", "envelope_totals"),
    EVERYDAY: ("everyday", "everyday_totals"),
}


def outline_checksum(entries: dict[str, Value]) -> str:
    """Of all but the contents of the long columns."""
    short = _SHORT_COLUMNS if entries["format_version"] != 1 else ()
    outline = [
        (name, (bytes(value) if name in short else len(value)) if isinstance(value, memoryview) else value)
        for name, value in entries.items()
        if name != "checksum"
    ]
    # The senders can be long, and are quicker to hash as they are.
    return xxh3_64(ascii(outline).encode() + entries.get("senders", b"")).hexdigest()  # type: ignore[operator]


def check_as_read(model: Model, entries: dict[str, Value], path: str) -> None:
    """Have the long columns that one message needs checked when they are used."""
    for name, table in _tables(model).items():
        table.check_as_read(memoryview(entries.get(f"{name}.checksums", b"")).cast("Q"), path)  # type: ignore[arg-type]
    model.unchecked = {name: str(entries[f"{name}.checksum"]) for name in _LOG_COLUMNS}


def column_checksum(entries: dict[str, Value]) -> str:
    digest = xxh3_64()
    for value in entries.values():
        if isinstance(value, memoryview):
            digest.update(value)
    return digest.hexdigest()


def model_of(entries: dict[str, Value]) -> Model:
    def section(prefix: str) -> dict[str, object]:
        return {name.removeprefix(prefix): value for name, value in entries.items() if name.startswith(prefix)}

    def column(name: str) -> memoryview:
        return memoryview(entries[name])  # type: ignore[arg-type]

    model = Model(Settings(**section("settings.")))
    model.feature_set_version = int(str(entries["feature_set_version"]))
    model.folders = dict(line.split(" ", 1) for line in str(entries["folders"]).split("\n") if line)
    model.own_calibration = Calibration(**{name: float(str(value)) for name, value in section("calibration.").items()})
    model.names, model.records = column("names"), column("records")
    model.delivery_keys, model.sightings = column("transit"), column("sightings")
    statistics = model.statistics
    statistics.classes = [class_name(name) for name in str(entries["classes"]).split()]
    statistics.messages = [int(count) for count in str(entries["messages"]).split()]
    model.stored_format = int(str(entries["format_version"]))
    # Each format has added one table.
    for name, (table_entry, totals_entry) in list(TABLE_ENTRIES.items())[: model.stored_format]:
        statistics.tables[name] = CountTable(column(f"{table_entry}.keys"), column(f"{table_entry}.cells"))
        statistics.table_totals[name] = [int(total) for total in str(entries[totals_entry]).split()]
    for name in list(TABLE_ENTRIES)[model.stored_format :]:
        statistics.table_totals[name] = [0] * len(model.classes)
    statistics.count_histograms = CountTable(column("bursts.keys"), column("bursts.cells"))
    statistics.moments = column("moments")
    constants = array("d", bytes(column("constants"))).tolist()
    split = len(model.classes) * ("offsets" in model.kind.class_parameters)
    table = Table(column("parameters.keys"), column("parameters.cells"), "d")
    statistics.parameters = Parameters(table, offsets=constants[:split], totals=constants[split:])
    if model.stored_format >= 2:
        statistics.envelope_shift = float(str(entries["envelope_shift"]))
        statistics.base_path = os.fsdecode(bytes(column("base")))
        model.conversations = Table(column("conversations.keys"), column("conversations.cells"))
        model.libraries = dict(line.split(" ", 1) for line in str(entries["libraries"]).splitlines())
        model.labelling = Labelling.unpacked(bytes(column("labelling")))
    if model.stored_format >= 3:
        model.senders = Senders(column("senders"))
    check_shapes(model)
    return model


def check_shapes(model: Model) -> None:
    statistics, kind, classes = model.statistics, model.kind, len(model.classes)
    parameters = statistics.parameters
    widths: list[tuple[Table, int]] = [
        (table, 2) for table in (*statistics.tables.values(), statistics.count_histograms)
    ]
    widths = [*widths, (parameters.table, kind.values_per_class)]
    if (
        set(map(len, (statistics.messages, *statistics.table_totals.values()))) != {classes}
        or len(model.conversations.keys) != len(model.conversations.cells)
        or not statistics.envelope_shift >= 0
        or len(parameters.offsets + parameters.totals) != classes * len(kind.class_parameters)
        or any(len(table.cells) != len(table.keys) * classes * width for table, width in widths)
        or not all(map(math.isfinite, vars(model.own_calibration).values()))
    ):
        raise ValueError("its parts do not fit together")


def _tables(model: Model) -> dict[str, Table]:
    statistics = model.statistics
    tables: dict[str, Table] = {TABLE_ENTRIES[name][0]: table for name, table in statistics.tables.items()}
    others = {"bursts": statistics.count_histograms, "parameters": statistics.parameters.table}
    return tables | others | {"conversations": model.conversations}


def entries_of(model: Model) -> dict[str, int | float | str | bytes]:
    statistics, parameters = model.statistics, model.statistics.parameters
    entries: dict[str, Value] = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "feature_set_version": model.feature_set_version,
        "byte_order": sys.byteorder,
        **{f"settings.{name}": value for name, value in vars(model.settings).items() if value is not None},
        **{f"calibration.{name}": float(value) for name, value in vars(model.own_calibration).items()},
        "classes": " ".join(statistics.classes),
        "messages": " ".join(map(str, statistics.messages)),
        **{TABLE_ENTRIES[name][1]: " ".join(map(str, totals)) for name, totals in statistics.table_totals.items()},
        "folders": "\n".join(f"{name} {model.folders[name]}" for name in model.classes if name in model.folders),
        "constants": memoryview(array("d", parameters.offsets + parameters.totals).tobytes()),
        "envelope_shift": statistics.envelope_shift,
        "libraries": "\n".join(map(" ".join, model.libraries.items())),
        "labelling": memoryview(model.labelling.packed()),
        "base": memoryview(os.fsencode(statistics.base_path)),
        "senders": memoryview(model.senders.packed()),
        "names": model.names,
        "moments": statistics.moments,
        "records": model.records,
        "transit": model.delivery_keys,
        "sightings": model.sightings,
    }
    for name, table in _tables(model).items():
        entries |= {f"{name}.keys": table.keys.cast("B"), f"{name}.cells": table.cells.cast("B")}
        entries[f"{name}.checksums"] = memoryview(array("Q", table.checksums(table.blocks())).tobytes())
    for name, column in zip(_LOG_COLUMNS, (model.records, model.delivery_keys), strict=True):
        entries[f"{name}.checksum"] = xxh3_64(column).hexdigest()
    entries["column_checksum"] = column_checksum(entries)
    entries["checksum"] = outline_checksum(entries)
    return {name: bytes(value) if isinstance(value, memoryview) else value for name, value in entries.items()}
