"""A message as a model sees it: a vector of features' keys."""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_left

from xxhash import xxh3_64_digest, xxh3_64_intdigest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from nbspam.bayes.arrays import Array
    from nbspam.features.origin import Origin


# Features are stored under 64-bit keys. A feature's key is the XXH3 hash of its name. A word pair's key is made of the
# upper halves of its words' keys, so pairs cost no hashing and their names need not be stored.

PackedKeys = bytes  # Eight bytes each, big-endian as the hash gives them. Lists of these are joined by copying.

KEY_BYTES = 8
HALF_BITS = 32
LOWER_HALF = 2**HALF_BITS - 1


def key_of(name: str) -> int:
    first, space, second = name.partition(" ")
    if space:
        return int(key_of(first) & ~LOWER_HALF | key_of(second) >> HALF_BITS)
    return int(xxh3_64_intdigest(name.encode()))


def packed(names: Iterable[bytes]) -> PackedKeys:
    return b"".join(map(xxh3_64_digest, names))


def every_other(keys: PackedKeys, first: int) -> PackedKeys:
    return array("Q", keys)[first::2].tobytes()


def packed_pairs(words: PackedKeys) -> PackedKeys:
    """The key of each two neighbours."""
    halves = array("I", words)
    halves[1:-1:2] = halves[2::2]
    return halves[:-2].tobytes()


def unpacked(keys: PackedKeys) -> array[int]:
    numbers = array("Q", keys)
    if sys.byteorder == "little":
        numbers.byteswap()
    return numbers


# The vector of one message.

_MIX = 0x9E3779B97F4A7C15
_SKETCH_BYTES = 32


class FeatureVector:
    """Distinct feature keys, with their values unless presence is all that counts.

    The text's keys come first. From `envelope_start` on they come from the header and the structure, and from
    `delivery_start` on only from fields that delivery may add or change. The extractor adds the `origin`.
    """

    __slots__ = ("delivery_start", "envelope_start", "keys", "origin", "recipients", "values")
    origin: Origin

    def __init__(
        self,
        keys: array[int],
        values: Sequence[float] | None,
        envelope_start: int,
        delivery_start: int | None = None,
        recipients: PackedKeys = b"",
        origin: Origin | None = None,
    ) -> None:
        self.keys = keys
        self.values = values
        self.envelope_start = envelope_start
        self.delivery_start = len(keys) if delivery_start is None else delivery_start
        self.recipients = recipients  # The keys that the To field gave.
        if origin:
            self.origin = origin

    def __reduce__(self) -> tuple[type[FeatureVector], tuple[object, ...]]:
        starts = self.envelope_start, self.delivery_start
        return FeatureVector, (self.keys, self.values, *starts, self.recipients, self.origin)

    def key_array(self) -> Array:
        import numpy as np

        return np.frombuffer(self.keys, dtype=np.uint64)

    def values_of(self, keys: Sequence[int]) -> list[float]:
        if self.values is None:
            return [1] * len(keys)
        return list(map(dict(zip(self.keys, self.values, strict=True)).__getitem__, keys))

    def sketch(self) -> bytes:
        """A MinHash of the text. Two sketches share about the same fraction of bytes as their texts do of features."""
        if (size := self.envelope_start) < _SKETCH_BYTES:
            return b""
        starts = range(0, 2**64, 2**64 // _SKETCH_BYTES)
        return bytes(self.keys[bisect_left(self.keys, start, 0, size) % size] & 0xFF for start in starts)

    def recipient_places(self) -> list[int]:
        """The index among the keys of each feature of the To field. A thinned copy may lack some."""
        start, end = self.envelope_start, self.delivery_start
        places = {key: bisect_left(self.keys, key, start, end) for key in unpacked(self.recipients)}
        return [place for key, place in places.items() if place < end and self.keys[place] == key]

    def delivery_keys(self) -> bytes:
        return self.keys[self.delivery_start :].tobytes()

    def with_delivery_keys(self, delivery_keys: bytes) -> FeatureVector:
        """The vector of a copy that came another way."""
        start, others = self.delivery_start, array("Q", delivery_keys)
        values = None if self.values is None else [*self.values[:start], *[1] * len(others)]
        return FeatureVector(
            self.keys[:start] + others, values, self.envelope_start, start, self.recipients, self.origin
        )

    def thinned(self, max_text: int) -> FeatureVector:
        """A copy with at most `max_text` keys of the text, and a fifth as many in each other part.

        The choice is by hash, so it is a fair sample, and the same for every copy of the message.
        """
        starts, limits = [0, self.envelope_start, self.delivery_start], [max_text, max_text // 5, max_text // 5]
        parts = list(zip(starts, [*starts[1:], len(self.keys)], limits, strict=True))
        if all(end - start <= limit for start, end, limit in parts):
            return self
        import numpy as np

        keys = self.key_array()
        kept = [start + np.sort((keys[start:end] * np.uint64(_MIX)).argsort()[:limit]) for start, end, limit in parts]
        places, text, envelope = np.concatenate(kept), len(kept[0]), len(kept[1])
        values = None if self.values is None else np.asarray(self.values)[places].tolist()
        kept_keys = array("Q", keys[places].tobytes())
        return FeatureVector(kept_keys, values, text, text + envelope, self.recipients, self.origin)
