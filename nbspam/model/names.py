"""From keys back to feature names."""

import numpy as np
from xxhash import xxh3_64_intdigest

from nbspam.bayes.arrays import Array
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
    halves = [half for key in wanted for half in (key >> HALF_BITS, key & LOWER_HALF)]
    near = np.flatnonzero(np.isin(keys >> np.uint64(HALF_BITS), np.array(halves, dtype=np.uint64)))
    known = {int(keys[index]): names[index].decode(errors="replace") for index in near}
    # Two words can share half a key. A pair is then named after the more common.
    rows = model.counts.rows(known)
    by_frequency = sorted(known, key=lambda key: sum(rows.get(key, ())[: len(model.classes)]))
    words = {key >> HALF_BITS: known[key] for key in by_frequency if ":" not in known[key]}
    return [known.get(key) or f"{words.get(key >> HALF_BITS, '?')} {words.get(key & LOWER_HALF, '?')}" for key in wanted]
