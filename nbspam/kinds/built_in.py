"""The counts of everyday mail and of spam that ship with nbspam. They are those of the starter model."""

from __future__ import annotations

import mmap
import os
import sys
from array import array
from collections import namedtuple
from functools import cache

from nbspam.counts.pickled import CutShort, NotFlat, Value, read_flat_dict
from nbspam.counts.table import CountTable
from nbspam.errors import NbspamError

# The table's classes are ham and spam, and the totals are their weights.
BuiltIn = namedtuple("BuiltIn", "table totals")


def bundled(folder: str, name: str) -> str:
    """The path of something that a wheel holds in the package, and a checkout in this folder beside it."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    in_wheel = os.path.join(package, name)
    return in_wheel if os.path.exists(in_wheel) else os.path.join(os.path.dirname(package), folder, name)


def starter_path() -> str:
    return bundled("models", "starter.joblib")


@cache
def built_in() -> BuiltIn:
    entries: dict[str, Value] = {}
    try:
        with open(starter_path(), "rb") as file:
            read_flat_dict(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)), entries)
        keys, cells = (memoryview(entries[f"counts.{name}"]) for name in ("keys", "cells"))  # type: ignore[arg-type]
        if entries["byte_order"] != sys.byteorder:
            keys, cells = _swapped(keys, "Q"), _swapped(cells, "I")
        return BuiltIn(CountTable(keys, cells), [int(total) for total in str(entries["totals"]).split()])
    except (OSError, ValueError, KeyError, CutShort, NotFlat):
        raise NbspamError(f"{starter_path()} is missing or damaged; install nbspam again") from None


def _swapped(column: memoryview, cell_type: str) -> memoryview:
    numbers = array(cell_type, bytes(column))
    numbers.byteswap()
    return memoryview(numbers.tobytes())
