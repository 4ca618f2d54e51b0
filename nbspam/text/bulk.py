"""Feature extraction for a process that can afford to import numpy."""

from array import array

import numpy as np

from nbspam.bayes.arrays import sorted_distinct
from nbspam.text.features import Example, Extractor


class BulkExtractor(Extractor):
    """Gives the same features, sooner and in order of key, which also makes them quicker to look up."""

    def _distinct(self, counted: bytes, own: bytes, transit: bytes) -> Example:
        distinct, others = (
            sorted_distinct(np.frombuffer(keys, ">u8").astype(np.uint64)) for keys in (counted + own, transit)
        )
        if len(distinct):
            others = others[distinct.take(distinct.searchsorted(others), mode="clip") != others]
        keys = array("Q", distinct.tobytes() + others.tobytes())
        return Example(keys, self._values(keys, counted), len(others))
