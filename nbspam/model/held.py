"""Model files that a long-running process keeps in memory, and follows as they change."""

import math
from collections import OrderedDict
from threading import Lock
from typing import NamedTuple

from nbspam.errors import ModelError, ReadFailed
from nbspam.model.file import LAYERED, caught_up, file_stamp, open_file
from nbspam.model.state import Model

_BYTES_BESIDES_FILE = 20_000


class _Held(NamedTuple):
    stamp: tuple[int, ...] | None
    size: int
    model: Model | str  # Or why it cannot be read.


class HeldModels:
    """Keeps the models that were used most recently. Safe to call from several threads."""

    def __init__(self, max_bytes: float = math.inf) -> None:
        self._held: OrderedDict[str, _Held] = OrderedDict()
        self._bytes, self._max_bytes = 0, max_bytes
        self._lock = Lock()

    def read(self, path: str) -> Model:
        """The model with its journal as layers. Only what is new in the file is read."""
        stamp, held = file_stamp(path), self._held.get(path)
        if not held or held.stamp != stamp:
            try:
                model = caught_up(held.model, path) if held and isinstance(held.model, Model) else None
                file_size = stamp[1] if stamp else 0
                held = _Held(stamp, file_size + _BYTES_BESIDES_FILE, model or open_file(path, LAYERED))
            except ReadFailed:
                raise
            except ModelError as fault:
                held = _Held(stamp, _BYTES_BESIDES_FILE, str(fault))
        self._keep(path, held)
        if isinstance(held.model, str):
            raise ModelError(held.model)
        return held.model

    def is_current(self, path: str) -> bool:
        return (held := self._held.get(path)) is not None and held.stamp == file_stamp(path)

    def clear(self) -> None:
        with self._lock:
            self._held.clear()
            self._bytes = 0

    def _keep(self, path: str, held: _Held) -> None:
        with self._lock:
            if earlier := self._held.get(path):
                self._bytes -= earlier.size
            self._bytes += held.size
            self._held[path] = held
            self._held.move_to_end(path)
            while self._bytes > self._max_bytes and len(self._held) > 1:
                self._bytes -= self._held.popitem(last=False)[1].size
