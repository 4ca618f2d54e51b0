"""A cache that `map` can read at the speed of a dict."""

from __future__ import annotations

TYPE_CHECKING = False  # Importing typing would add a tenth to the time of `classify`.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    Key = TypeVar("Key")
    Value = TypeVar("Value")


class Memo(dict["Key", "Value"]):
    """Computes the value of a missing key, and starts afresh when it holds `capacity` of them."""

    def __init__(self, compute: Callable[[Key], Value], capacity: int = 2**16) -> None:
        self._compute = compute
        self._capacity = capacity

    def __missing__(self, key: Key) -> Value:
        if len(self) >= self._capacity:
            self.clear()
        value = self[key] = self._compute(key)
        return value
