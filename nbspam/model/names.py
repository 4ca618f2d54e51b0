"""The names behind a model's keys."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from xxhash import xxh3_64_intdigest

from nbspam.bayes.arrays import Array
from nbspam.counts.counts import Counts, is_among
from nbspam.features.vector import HALF_BITS, LOWER_HALF
from nbspam.model.state import Model

_NAMES_AT_ONCE = 10_000


def split_names(packed: bytes) -> list[bytes]:
    return packed.split(b"\n")[:-1]


def join_names(names: list[bytes]) -> bytes:
    return b"\n".join([*names, b""])


def name_keys(names: list[bytes]) -> Array:
    return np.fromiter(map(xxh3_64_intdigest, names), dtype=np.uint64, count=len(names))


def feature_names(model: Model, wanted: list[int]) -> list[str]:
    """A pair of words has no stored name. Its key is made of half the key of each word, and so leads to theirs."""
    if model.kind.measures:
        return [model.kind.measures[key] for key in wanted]
    names = split_names(bytes(model.names))
    keys = name_keys(names)
    halves = np.array(wanted, dtype=np.uint64).view(np.uint32)
    near = np.flatnonzero(np.isin(keys >> np.uint64(HALF_BITS), halves))
    # Two words can share half a key. A pair is then named after the more common, which comes later here.
    counts = Counts(model.statistics.counts, len(model.classes))
    near = near[np.argsort(counts.document_frequency()[counts.find(keys[near])], kind="stable")]
    known = {key: names[index].decode(errors="replace") for key, index in zip(keys[near].tolist(), near, strict=True)}
    words = {key >> HALF_BITS: name for key, name in known.items() if ":" not in name}
    return [
        known.get(key) or f"{words.get(key >> HALF_BITS, '?')} {words.get(key & LOWER_HALF, '?')}" for key in wanted
    ]


class NewNames:
    """Names that the features of messages being learnt may have. `store` keeps those that the counts need."""

    def __init__(self, named_keys: Array) -> None:
        self._named_keys = named_keys
        self._noted: list[bytes] = []

    def note(self, packed: bytes) -> None:
        self._noted.append(packed)

    def store(self, model: Model, keys: Array) -> None:
        packed = bytes(model.names)
        if keys is not self._named_keys and not _all_among(self._named_keys, keys):
            names = split_names(packed)
            packed = join_names(list(compress(names, is_among(name_keys(names), keys).tolist())))
        unsorted = np.concatenate([name_keys(split_names(each)) for each in self._noted or [b""]])
        order = unsorted.argsort()
        noted = unsorted.take(order)
        # A name is wanted once, if its key is counted and has no name from before.
        wanted = is_among(noted, keys) & ~is_among(noted, self._named_keys)
        wanted[1:] &= noted[1:] != noted[:-1]
        model.names = memoryview(b"".join([packed, *_chosen_lines(b"".join(self._noted), order[wanted])]))
        self._named_keys, self._noted = keys, []


def _all_among(keys: Array, others: Array) -> bool:
    """Whether some sorted keys are all among other sorted keys; a stable sort merges two runs in linear time."""
    merged = np.sort(np.append(keys, others), kind="stable")
    return int(np.count_nonzero(merged[1:] == merged[:-1])) == len(keys)


def _chosen_lines(packed: bytes, chosen: Array) -> Iterator[bytes]:
    """The lines that have these numbers, in this order. A list of the lines would take far more time and memory."""
    text = np.frombuffer(packed, dtype=np.uint8)
    ends = np.flatnonzero(text == ord("\n")) + 1
    lengths = np.diff(ends, prepend=0)
    for start in range(0, len(chosen), _NAMES_AT_ONCE):
        lines = chosen[start : start + _NAMES_AT_ONCE]
        # All the bytes of a line move the same distance, from its old end to its new one.
        distances = np.repeat(ends[lines] - lengths[lines].cumsum(), lengths[lines])
        yield text.take(np.arange(len(distances)) + distances).tobytes()
