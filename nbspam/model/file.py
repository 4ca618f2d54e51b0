"""The model file: a joblib file that holds a flat dict. docs/model-file.md describes its entries."""

from __future__ import annotations

import math
import mmap
import os
import stat
import sys
from array import array

from xxhash import xxh3_64

from nbspam.errors import ModelError
from nbspam.model.pickled import CutShort, NotFlat, Value, read_flat_dict
from nbspam.model.state import Calibration, Model, Table
from nbspam.settings import Settings, class_name
from nbspam.text.features import FEATURE_SET_VERSION

FORMAT = "nbspam-model"
FORMAT_VERSION = 1
STARTER = "starter"
_LARGEST_MODEL = 2**30  # Well above what the bounds on its parts allow.
_BYTE_COLUMNS = ("names", "moments", "records", "transit", "sightings")
_TABLES = {"counts": "I", "bursts": "I", "parameters": "d"}
_DAMAGE_REMEDY = "restore a backup or run `nbspam train --rebuild`"


def model_path(given: str | os.PathLike[str] | None = None) -> str:
    path = os.fspath(given or os.environ.get("NBSPAM_MODEL") or "~/.nbspam/model.joblib")
    return starter_path() if path == STARTER else os.path.expanduser(path)


def starter_path() -> str:
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    in_checkout = os.path.join(os.path.dirname(package), "models", "starter.joblib")
    in_wheel = os.path.join(package, "starter.joblib")
    return in_wheel if os.path.exists(in_wheel) else in_checkout


def file_stamp(path: str) -> tuple[int, ...] | None:
    """Changes whenever the model is replaced."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_model(path: str, verify: bool = True) -> Model:
    """With `verify`, read and check all of the file. Without, map it, and read only what is used."""
    entries: dict[str, Value] = {}
    try:
        read_flat_dict(_content(path, mapped=not verify), entries)
    except CutShort:
        check_versions(entries, path)
        raise ModelError(f"the model {path} is truncated; {_DAMAGE_REMEDY}") from None
    except NotFlat:
        if entries.get("format") == FORMAT:
            check_versions(entries, path)
            raise ModelError(f"the model {path} is damaged; {_DAMAGE_REMEDY}") from None
    if entries.get("format") != FORMAT:
        raise ModelError(f"{path} is not an nbspam model, and nothing in it was run; give --model another file")
    check_versions(entries, path)
    if entries.get("byte_order", sys.byteorder) != sys.byteorder and entries["byte_order"] in ("big", "little"):
        raise ModelError(f"the model {path} is in another machine's byte order; move it with `dump` and `restore`")
    try:
        if entries.pop("checksum") != _outline_checksum(entries):
            raise ValueError("wrong checksum")
        if verify and entries["column_checksum"] != _column_checksum(entries):
            raise ValueError("wrong checksum")
        return _model_of(entries)
    except (KeyError, TypeError, ValueError, AttributeError) as fault:
        raise ModelError(f"the model {path} is damaged ({fault}); {_DAMAGE_REMEDY}") from None


def check_versions(entries: dict[str, Value], path: str) -> None:
    for name, known in (("format_version", FORMAT_VERSION), ("feature_set_version", FEATURE_SET_VERSION)):
        if isinstance(version := entries.get(name), int) and version > known:
            raise ModelError(f"{path} is from a newer nbspam ({name} {version}, not {known}); upgrade nbspam")


def _content(path: str, mapped: bool) -> memoryview:
    try:
        # Without O_NONBLOCK, opening a named pipe would hang delivery.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise ModelError(f"the model {path} is not a regular file; give --model a file's path")
            if not status.st_size:
                raise ModelError(f"the model {path} is empty; {_DAMAGE_REMEDY}")
            if mapped:
                return memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))
            # A long-lived map would crash its process if someone copied a file over the model.
            return memoryview(os.pread(descriptor, min(status.st_size, _LARGEST_MODEL), 0))
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        raise ModelError(f"there is no model at {path}; run `nbspam train ~/Maildir` first") from None
    except OSError as fault:
        raise ModelError(f"cannot read the model {path}: {fault.strerror}; check its path and permissions") from None


def _outline_checksum(entries: dict[str, Value]) -> str:
    outline = [(name, len(value) if isinstance(value, memoryview) else value) for name, value in entries.items()]
    return xxh3_64(ascii(outline).encode()).hexdigest()


def _column_checksum(entries: dict[str, Value]) -> str:
    digest = xxh3_64()
    for value in entries.values():
        if isinstance(value, memoryview):
            digest.update(value)
    return digest.hexdigest()


def _model_of(entries: dict[str, Value]) -> Model:
    def section(prefix: str) -> dict[str, object]:
        return {name.removeprefix(prefix): value for name, value in entries.items() if name.startswith(prefix)}

    def column(name: str) -> memoryview:
        return memoryview(entries[name])  # type: ignore[arg-type]

    model = Model(Settings().changed(**section("settings.")))
    model.classes = [class_name(name) for name in str(entries["classes"]).split()]
    model.messages = [int(count) for count in str(entries["messages"]).split()]
    model.totals = [int(total) for total in str(entries["totals"]).split()]
    model.folders = dict(line.split(" ", 1) for line in str(entries["folders"]).split("\n") if line)
    model.calibration = Calibration(**{name: float(str(value)) for name, value in section("calibration.").items()})
    model.constants = column("constants").cast("d").tolist()  # type: ignore[assignment]
    for name in _BYTE_COLUMNS:
        setattr(model, name, column(name))
    for name, cell_type in _TABLES.items():
        setattr(model, name, Table(column(f"{name}.keys"), column(f"{name}.cells"), cell_type))
    check_shapes(model)
    return model


def check_shapes(model: Model) -> None:
    classes, kind = len(model.classes), model.settings.kind
    widths = [(model.counts, 2), (model.bursts, 2), (model.parameters, 2 if kind == "gaussian" else 1)]
    constants = 0 if model.settings.scores_from_counts else classes * (2 if kind == "dcm" else 1)
    if (
        (len(model.messages), len(model.totals), len(model.constants)) != (classes, classes, constants)
        or any(len(table.cells) != len(table.keys) * classes * width for table, width in widths)
        or not all(map(math.isfinite, vars(model.calibration).values()))
    ):
        raise ValueError("its parts do not fit together")


def entries_of(model: Model) -> dict[str, int | float | str | bytes]:
    entries: dict[str, Value] = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "feature_set_version": FEATURE_SET_VERSION,
        "byte_order": sys.byteorder,
        **{f"settings.{name}": value for name, value in vars(model.settings).items() if value is not None},
        **{f"calibration.{name}": float(value) for name, value in vars(model.calibration).items()},
        "classes": " ".join(model.classes),
        "messages": " ".join(map(str, model.messages)),
        "totals": " ".join(map(str, model.totals)),
        "folders": "\n".join(f"{name} {model.folders[name]}" for name in model.classes if name in model.folders),
        "constants": memoryview(array("d", model.constants).tobytes()),
        **{name: getattr(model, name) for name in _BYTE_COLUMNS},
    }
    for name in _TABLES:
        table = getattr(model, name)
        entries |= {f"{name}.keys": table.keys.cast("B"), f"{name}.cells": table.cells.cast("B")}
    entries["column_checksum"] = _column_checksum(entries)
    entries["checksum"] = _outline_checksum(entries)
    return {name: bytes(value) if isinstance(value, memoryview) else value for name, value in entries.items()}
