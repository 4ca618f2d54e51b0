"""Features are stored under 64-bit keys.

A feature's key is the XXH3 hash of its name. A word pair's key is the upper half of each word's key, so pairs cost
no hashing and their names need not be stored.
"""

from __future__ import annotations

import sys
from array import array

from xxhash import xxh3_64_intdigest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

HALF_BITS = 32
LOWER_HALF = 2**HALF_BITS - 1
_UPPER, _LOWER = (1, 0) if sys.byteorder == "little" else (0, 1)


def key_of(name: str) -> int:
    first, space, second = name.partition(" ")
    if space:
        return key_of(first) & ~LOWER_HALF | key_of(second) >> HALF_BITS
    return xxh3_64_intdigest(name.encode())


def packed_keys(names: Iterable[str]) -> bytes:
    """The keys of features that are not pairs, in the machine's byte order."""
    return array("Q", map(xxh3_64_intdigest, map(str.encode, names))).tobytes()


def packed_pair_keys(word_keys: bytes) -> bytes:
    """The key of each two neighbours among packed word keys."""
    uppers = array("I", word_keys)[_UPPER::2]
    pairs = array("I", word_keys[8:])
    pairs[_UPPER::2], pairs[_LOWER::2] = uppers[:-1], uppers[1:]
    return pairs.tobytes()
