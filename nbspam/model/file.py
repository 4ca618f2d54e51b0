"""The model file: a joblib file that holds a flat dict, and then its journal. See docs/model-file.md."""

from __future__ import annotations

import math
import mmap
import os
import stat
import struct
import sys
from array import array
from collections.abc import Callable

from xxhash import xxh3_64

from nbspam.counts.pickled import CutShort, NotFlat, Value, read_flat_dict
from nbspam.counts.table import CountTable, Table
from nbspam.errors import DAMAGE_REMEDY, DamagedModel, ModelError, ReadFailed, damaged
from nbspam.features.extractor import FEATURE_SET_VERSION
from nbspam.kinds.everyday import starter_path
from nbspam.kinds.scale import Calibration
from nbspam.kinds.statistics import ENVELOPE, EVERYDAY, MESSAGE, Parameters
from nbspam.model.conversations import Conversations
from nbspam.model.journal import Journal
from nbspam.model.senders import Senders
from nbspam.model.state import FORMAT_VERSION, Model, new_personal, over, seed_everyday_table
from nbspam.settings import Settings, class_name
from nbspam.stores.labelling import Labelling

Read = Callable[[str], Model]  # From a path to the model in that file, as `open_file` does.

# How much of a file is read as it is opened.
WHOLE = "whole"  # All of it, checked and ready for any use.
LAYERED = "layered"  # The same, but the journal is kept as layers. It is fit for scoring, and can be `caught_up`.
# Like LAYERED, but each part is read and checked as it is used. Only for a short-lived process, since that crashes if
# someone copies a file over the model.
MAPPED = "mapped"
OUTLINE = "outline"  # Only the settings, classes and labelling. It opens even if the rest is damaged.

STARTER = "starter"
FORMAT = "nbspam-model"
# For each table of counts, the names of its entry and of its totals' entry.
TABLE_ENTRIES = {
    MESSAGE: ("counts", "totals"),
    ENVELOPE: ("envelope", "envelope_totals"),
    EVERYDAY: ("everyday", "everyday_totals"),
}
_SHORT_COLUMNS, _LOG_COLUMNS = ("constants", "base", "labelling"), ("records", "transit")
_LARGEST_MODEL = 2**30  # Well above what the bounds on its parts allow.
_QUICKLY_CHECKED_BYTES = 2**22  # Checking a file this small takes no longer than checking one message's blocks.
_OR_DAMAGED = f", or if it has been damaged, {DAMAGE_REMEDY}"
_DAMAGE = (KeyError, IndexError, TypeError, ValueError, AttributeError, struct.error)


def model_path(given: str | os.PathLike[str] | None = None) -> str:
    path = os.fspath(given or os.environ.get("NBSPAM_MODEL") or "~/.nbspam/model.joblib")
    return starter_path() if path == STARTER else os.path.expanduser(path)


def file_stamp(file: str | int) -> tuple[int, ...] | None:
    """Changes whenever the model does. `file` is its path, or a descriptor."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def last_written(path: str) -> int:
    """The file's time, in seconds since 1970. All the mail that the model knows was delivered before then."""
    return int(os.path.getmtime(path)) if os.path.exists(path) else 0


def open_file(path: str, extent: str = WHOLE) -> Model:
    """The model that one file holds, without its base."""
    content = _content(path, mapped=extent in (MAPPED, OUTLINE))
    try:
        if extent == OUTLINE:
            return _outlined(_entries(content, path)[0])
        model = model_in(content, path, mapped=extent == MAPPED)
        return whole(model) if extent == WHOLE else model
    except _DAMAGE as fault:
        raise damaged(path, fault) from None


def whole(model: Model) -> Model:
    """Make a model as it was stored ready for any use: in today's format, and with its journal folded in."""
    is_old = model.file.format < FORMAT_VERSION
    if is_old or model.file.changes:
        from nbspam.model.migration import bring_up_to_date

        bring_up_to_date(model)
    model.file.journal = None
    return model


def open_model(path: str, base: str | None = None, read: Read = open_file) -> Model:
    """The model over `base`, or else over the base that it remembers. Over a given base, it need not exist yet."""
    is_new = base and not os.path.lexists(path)
    return on_base(None if is_new else read(path), path, base, read)


def on_base(own: Model | None, path: str, base: str | None = None, read: Read = open_file) -> Model:
    """`own`, the model of the file at `path`, over the given `base` or else over any that it remembers.

    If `own` is None, an empty personal model is started, and `base` must be given.
    """
    if own is None or base:
        base_path = os.path.abspath(model_path(base))
    elif own.statistics.base_path:
        base_path = own.statistics.base_path
    else:
        return own
    if not os.path.lexists(base_path):
        raise ModelError(f"the base of {path}, {base_path}, is missing; train it, or name another with `train --base`")
    under = read(base_path)
    return over(own or new_personal(under), path, under, base_path)


def with_any_base(own: Model, path: str) -> Model:
    """As `on_base`, but without the base if that cannot be opened."""
    try:
        return on_base(own, path)
    except ModelError:
        return own


def has_another_base(path: str, model: Model, read: Read) -> bool:
    """Whether the model's file has yet to remember the base that it was opened over."""
    if model.base is None:
        return False
    return not os.path.lexists(path) or read(path).statistics.base_path != model.statistics.base_path


def caught_up(model: Model, path: str) -> Model | None:
    """A copy with the changes that have been appended to its file since. None if the file must be read afresh."""
    if not model.file.journal:
        return None
    try:
        journal = model.file.journal.continued(bytes(_content(path, mapped=False, start=model.file.journal.end)))
        return (
            _with_journal(journal, model.with_settings(), check_all=True)
            if journal.length > model.file.changes
            else None
        )
    except (ModelError, *_DAMAGE):
        return None


def content_of(path: str) -> bytes:
    return bytes(_content(path, mapped=False))


def model_in(content: bytes | mmap.mmap, path: str, mapped: bool = False) -> Model:
    """The model in a file's content, with its journal kept as layers."""
    entries, size = _entries(content, path)
    try:
        model = _outlined(entries)
        if mapped and size > _QUICKLY_CHECKED_BYTES and model.file.format > 1:
            check_as_read(model, entries, path)
        elif entries["column_checksum"] != column_checksum(entries):
            raise ValueError("wrong checksum")
        checksum = int(str(entries["checksum"]), 16)
        return _with_journal(Journal(content, size, checksum, model.file.format), model, check_all=not mapped)
    except _DAMAGE as fault:
        raise damaged(path, fault) from None


def _with_journal(journal: Journal, model: Model, check_all: bool) -> Model:
    if check_all:
        journal.check()
    model.file.journal, model.statistics = journal, journal.applied_to(model.statistics)
    model.senders = model.senders.with_changes(journal.changed_senders())
    model.file.changes, model.file.torn_bytes = journal.length, journal.torn_bytes
    if model.file.format < FORMAT_VERSION:
        model.statistics = model.statistics.copy()
        seed_everyday_table(model)
    return model


def _outlined(entries: dict[str, Value]) -> Model:
    if entries["checksum"] != outline_checksum(entries):
        raise ValueError("wrong checksum")
    return model_of(entries)


def _entries(content: bytes | mmap.mmap, path: str) -> tuple[dict[str, Value], int]:
    """The entries of the pickle that a file begins with, and the pickle's size."""
    entries, size = dict[str, Value](), 0
    try:
        size = read_flat_dict(memoryview(content), entries)
    except CutShort:
        check_versions(entries, path, _OR_DAMAGED)
        raise DamagedModel(f"the model {path} is truncated; {DAMAGE_REMEDY}") from None
    except NotFlat:
        if entries.get("format") == FORMAT:
            check_versions(entries, path, _OR_DAMAGED)
            raise DamagedModel(f"the model {path} is damaged; {DAMAGE_REMEDY}") from None
    if entries.get("format") != FORMAT:
        raise DamagedModel(
            f"{path} is not an nbspam model, and nothing in it was run; give --model another file{_OR_DAMAGED}"
        )
    check_versions(entries, path, _OR_DAMAGED)
    if entries.get("byte_order", sys.byteorder) != sys.byteorder and entries["byte_order"] in ("big", "little"):
        raise ModelError(f"the model {path} is in another machine's byte order; move it with `dump` and `restore`")
    return entries, size


def check_versions(entries: dict[str, Value], path: str, remedy: str = "") -> None:
    for name, known in (("format_version", FORMAT_VERSION), ("feature_set_version", FEATURE_SET_VERSION)):
        if isinstance(version := entries.get(name), int) and version > known:
            raise ModelError(f"{path} is from a newer nbspam ({name} {version}, not {known}); upgrade nbspam{remedy}")


def _content(path: str, mapped: bool, start: int = 0) -> bytes | mmap.mmap:
    try:
        # Without O_NONBLOCK, opening a named pipe would hang delivery.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise ModelError(f"the model {path} is not a regular file; give --model a file's path")
            if not status.st_size:
                raise DamagedModel(f"the model {path} is empty; {DAMAGE_REMEDY}")
            if mapped:
                return mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
            return os.pread(descriptor, min(max(status.st_size - start, 0), _LARGEST_MODEL), start)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        raise ModelError(f"there is no model at {path}; run `nbspam train` on your mail first") from None
    except OSError as fault:
        error = ModelError if isinstance(fault, PermissionError) else ReadFailed
        raise error(f"cannot read the model {path}: {fault.strerror}; check its path and permissions") from None


# A model as the flat dict that its file holds.


def outline_checksum(entries: dict[str, Value]) -> str:
    """The checksum of every entry, except that a long column counts only by its length."""
    short = _SHORT_COLUMNS if entries["format_version"] != 1 else ()
    outline: list[tuple[str, object]] = []
    for name, value in entries.items():
        if isinstance(value, memoryview) and name != "checksum":
            outline.append((name, bytes(value) if name in short else len(value)))
        elif name != "checksum":
            outline.append((name, value))
    # The senders can be long, and are quicker to hash as they are.
    return xxh3_64(ascii(outline).encode() + entries.get("senders", b"")).hexdigest()  # type: ignore[operator]


def check_as_read(model: Model, entries: dict[str, Value], path: str) -> None:
    """Put off checking the tables and the log until they are used."""
    for name, table in _tables(model).items():
        table.check_as_read(memoryview(entries.get(f"{name}.checksums", b"")).cast("Q"), path)  # type: ignore[arg-type]
    model.file.unchecked = {name: str(entries[f"{name}.checksum"]) for name in _LOG_COLUMNS}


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
    model.file.format = int(str(entries["format_version"]))
    # Each format has added one table.
    for name, (table_entry, totals_entry) in list(TABLE_ENTRIES.items())[: model.file.format]:
        statistics.tables[name] = CountTable(column(f"{table_entry}.keys"), column(f"{table_entry}.cells"))
        statistics.table_totals[name] = [int(total) for total in str(entries[totals_entry]).split()]
    for name in list(TABLE_ENTRIES)[model.file.format :]:
        statistics.table_totals[name] = [0] * len(model.classes)
    statistics.count_histograms = CountTable(column("bursts.keys"), column("bursts.cells"))
    statistics.moments = column("moments")
    constants = array("d", bytes(column("constants"))).tolist()
    split = len(model.classes) if "offsets" in model.kind.class_parameters else 0
    table = Table(column("parameters.keys"), column("parameters.cells"), "d")
    statistics.parameters = Parameters(table, offsets=constants[:split], totals=constants[split:])
    if model.file.format >= 2:
        statistics.envelope_shift = float(str(entries["envelope_shift"]))
        statistics.base_path = os.fsdecode(bytes(column("base")))
        model.conversations = Conversations(column("conversations.keys"), column("conversations.cells"))
        model.libraries = dict(line.split(" ", 1) for line in str(entries["libraries"]).splitlines())
        model.labelling = Labelling.unpacked(bytes(column("labelling")))
    if model.file.format >= 3:
        model.senders = Senders(column("senders"))
    check_shapes(model)
    return model


def check_shapes(model: Model) -> None:
    statistics, kind, classes = model.statistics, model.kind, len(model.classes)
    parameters = statistics.parameters
    widths: list[tuple[Table, int]] = [(table, 2) for table in statistics.tables.values()]
    widths += [(statistics.count_histograms, 2), (parameters.table, kind.values_per_class)]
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
