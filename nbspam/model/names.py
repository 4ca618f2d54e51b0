"""From keys back to feature names."""

import numpy as np
from xxhash import xxh3_64_intdigest

from nbspam.bayes.arrays import Array
from nbspam.model.counts import Counts
from nbspam.model.state import Model
from nbspam.text.keys import HALF_BITS, LOWER_HALF


def split_names(packed: bytes) -> list[bytes]:
    return packed.split(b"\n")[:-1]


def join_names(names: list[bytes]) -> bytes:
    return b"\n".join([*names, b""])


def name_keys(names: list[bytes]) -> Array:
    return np.fromiter(map(xxh3_64_intdigest, names), dtype=np.uint64, count=len(names))


def feature_names(model: Model, wanted: list[int]) -> list[str]:
    names = split_names(bytes(model.names))
    keys = name_keys(names)
    halves = np.array(wanted, dtype=np.uint64).view(np.uint32)
    near = np.flatnonzero(np.isin(keys >> np.uint64(HALF_BITS), halves))
    # Two words can share half a key. A pair is then named after the more common, which comes later here.
    counts = Counts(model.counts, len(model.classes))
    near = near[np.argsort(counts.holders()[counts.find(keys[near])], kind="stable")]
    known = {key: names[index].decode(errors="replace") for key, index in zip(keys[near].tolist(), near, strict=True)}
    words = {key >> HALF_BITS: name for key, name in known.items() if ":" not in name}
    return [
        known.get(key) or f"{words.get(key >> HALF_BITS, '?')} {words.get(key & LOWER_HALF, '?')}" for key in wanted
    ]
