"""Feature extraction for a process that can afford to import numpy."""

from array import array

import numpy as np

from nbspam.bayes.arrays import Array, sorted_distinct
from nbspam.text.features import Example, Extractor

_PACKED = np.dtype(">u8")


class BulkExtractor(Extractor):
    """Gives the same features, sooner and in order of key, which also makes them quicker to look up."""

    def _distinct(self, counted: bytes, own: bytes, transit: bytes) -> Example:
        distinct, others = _sorted_keys(counted + own), _sorted_keys(transit)
        if len(distinct):
            others = others[distinct.take(distinct.searchsorted(others), mode="clip") != others]
        keys = array("Q", distinct.tobytes() + others.tobytes())
        return Example(keys, self._values(keys, counted), len(others))


def _sorted_keys(packed: bytes) -> Array:
    return sorted_distinct(np.frombuffer(packed, _PACKED).astype(np.uint64))


def keys_of(example: Example) -> Array:
    return np.asarray(example.keys, dtype=np.uint64)
