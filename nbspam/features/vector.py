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

_KEY_BYTES = 8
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


def distinct(
    text: PackedKeys, envelope: PackedKeys, delivery: PackedKeys, in_bulk: bool
) -> tuple[array[int], int, int]:
    """The keys without repeats and with each part sorted, and where the envelope and the delivery start among them."""
    if in_bulk:
        return _distinct_in_bulk(text, envelope, delivery)
    kept = dict.fromkeys(sorted(unpacked(text)))
    envelope_start = len(kept)
    kept |= dict.fromkeys(sorted(unpacked(envelope)))
    delivery_start = len(kept)
    kept |= dict.fromkeys(sorted(unpacked(delivery)))
    return array("Q", kept), envelope_start, delivery_start


def _distinct_in_bulk(text: PackedKeys, envelope: PackedKeys, delivery: PackedKeys) -> tuple[array[int], int, int]:
    """The same as `distinct`, with numpy. Without this, `train` takes a sixth longer."""
    import numpy as np

    keys = np.frombuffer(text + envelope + delivery, ">u8").astype(np.uint64)
    second, third = len(text) // _KEY_BYTES, (len(text) + len(envelope)) // _KEY_BYTES
    *authored, delivered = keys[:second], keys[second:third], keys[third:]
    for part in (*authored, delivered):
        part.sort()
    kept = np.empty(len(keys) + 1, dtype=bool)  # One more, since an empty part may begin at the end.
    np.not_equal(keys[1:], keys[:-1], kept[1:-1])
    kept[0] = kept[second] = kept[third] = True
    # Only the delivery can have keys that another part has too.
    for part in filter(len, authored):
        kept[third:-1] &= part.take(part.searchsorted(delivered), mode="clip") != delivered
    flags = kept.tobytes()
    return array("Q", keys.compress(kept[:-1]).tobytes()), flags.count(1, 0, second), flags.count(1, 0, third)


# The vector of one message.

_MIX = 0x9E3779B97F4A7C15
_SKETCH_BYTES = 32


class FeatureVector:
    """Distinct feature keys, with their values unless presence is all that counts.

    The text's keys come first. From `envelope_start` on they come from the header and the structure, and from
    `delivery_start` on only from fields that delivery may add or change.
    """

    __slots__ = ("delivery_start", "envelope_start", "keys", "origin", "recipients", "values")

    def __init__(
        self,
        keys: array[int],
        values: Sequence[float] | None,
        envelope_start: int,
        delivery_start: int,
        recipients: PackedKeys,
        origin: Origin,
    ) -> None:
        self.keys = keys
        self.values = values
        self.envelope_start = envelope_start
        self.delivery_start = delivery_start
        self.recipients = recipients  # The keys that the To field gave.
        self.origin = origin

    def key_array(self) -> Array:
        import numpy as np

        return np.frombuffer(self.keys, dtype=np.uint64)

    def values_of(self, keys: Sequence[int]) -> list[float]:
        if self.values is None:
            return [1] * len(keys)
        by_key = dict(zip(self.keys, self.values, strict=True))
        return [by_key[key] for key in keys]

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
        parts = [
            (0, self.envelope_start, max_text),
            (self.envelope_start, self.delivery_start, max_text // 5),
            (self.delivery_start, len(self.keys), max_text // 5),
        ]
        if all(end - start <= limit for start, end, limit in parts):
            return self
        import numpy as np

        keys = self.key_array()
        kept = [start + np.sort((keys[start:end] * np.uint64(_MIX)).argsort()[:limit]) for start, end, limit in parts]
        places, text, envelope = np.concatenate(kept), len(kept[0]), len(kept[1])
        values = None if self.values is None else np.asarray(self.values)[places].tolist()
        kept_keys = array("Q", keys[places].tobytes())
        return FeatureVector(kept_keys, values, text, text + envelope, self.recipients, self.origin)
