"""Array types and helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
# A scipy sparse matrix or array, or anything that numpy reads as two-dimensional.
Matrix = Any


def sorted_distinct(values: Array) -> Array:
    """What np.unique gives, at a fraction of its cost. Sorts `values` in place."""
    values.sort()
    first = np.empty(len(values), dtype=bool)
    first[:1] = True
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return values.compress(first)
