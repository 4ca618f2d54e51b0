"""Find very many keys among sorted ones."""

import numpy as np

from nbspam.bayes.arrays import Array

_MIX = np.uint64(0x9E3779B97F4A7C15)


def positions(sorted_keys: Array, keys: Array) -> tuple[Array, Array]:
    """Where each key belongs among the sorted ones, and whether it is there."""
    places = sorted_keys.searchsorted(keys)
    if not len(sorted_keys):
        return places, np.zeros(len(keys), dtype=bool)
    return places, sorted_keys.take(places, mode="clip") == keys


class Index:
    """A hash table that holds one key a slot. A binary search, with a cache miss at each step, settles the rest."""

    def __init__(self, sorted_keys: Array) -> None:
        self._keys = sorted_keys
        bits = max(len(sorted_keys), 1).bit_length() + 2
        self._shift = np.uint64(64 - bits)
        self._rows = np.zeros(2**bits, dtype=np.int32)
        self._rows[self._slots(sorted_keys)] = np.arange(1, len(sorted_keys) + 1, dtype=np.int32)

    def find(self, keys: Array) -> Array:
        """Each key's row, or -1."""
        rows = np.subtract(self._rows.take(self._slots(keys)), 1, dtype=np.intp)
        if len(self._keys):
            displaced = ((self._keys.take(rows) != keys) & (rows >= 0)).nonzero()[0]
            places, present = positions(self._keys, keys.take(displaced))
            rows[displaced] = np.where(present, places, -1)
        return np.asarray(rows)

    def _slots(self, keys: Array) -> Array:
        # Pairs share half their key with their first word, so the bits need mixing.
        return ((keys * _MIX) >> self._shift).view(np.int64)
