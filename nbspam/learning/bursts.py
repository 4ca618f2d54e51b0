"""The DCM's two histograms, kept in a table of counts.

A row stands for one feature occurring exactly k times, and its key is the feature's key plus k strides. Each message
adds a weight of k, so weight over messages gives k back, and with it the feature. Message lengths are the counts of
feature 0. A feature that occurs once needs no row, since the main table says how many messages have it at all.
"""

import numpy as np

from nbspam.bayes.arrays import Array, Matrix
from nbspam.model.counts import Counts
from nbspam.model.index import positions

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def burst_rows(keys: Array, occurrences: Array) -> tuple[Array, Array]:
    """The keys and weights that one message adds."""
    repeated = occurrences > 1
    counts = np.append(occurrences[repeated], occurrences.sum()).astype(np.uint64)
    return np.append(keys[repeated], np.uint64(0)) + counts * _STRIDE, counts.astype(np.uint32)


def histograms(counts: Counts, bursts: Counts, column: int) -> tuple[Matrix, Matrix]:
    """One class's messages by feature and count, and by length."""
    from nbspam.bayes.dcm import histogram

    used = bursts.cells[:, 0, column] > 0
    messages = bursts.cells[used, 0, column].astype(np.uint64)
    occurrences = bursts.cells[used, 1, column] // messages
    features = bursts.keys[used] - occurrences * _STRIDE
    is_length = features == 0
    lengths = histogram(features[is_length], occurrences[is_length], messages[is_length], 1)
    rows, known = positions(counts.keys, features)
    size = len(counts.keys)
    once = counts.cells[:, 0, column] - np.bincount(rows[known], messages[known], minlength=size)
    return histogram(
        np.append(np.arange(size), rows[known]),
        np.append(np.ones(size), occurrences[known]),
        np.append(np.maximum(once, 0), messages[known]),
        size,
    ), lengths
