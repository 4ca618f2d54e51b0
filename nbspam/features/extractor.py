"""From a message's tokens to its names, for people, and to its vector, for models."""

from __future__ import annotations

from array import array
from collections import Counter, namedtuple
from collections.abc import Sequence
from itertools import pairwise

from nbspam.features.origin import Origin
from nbspam.features.tokeniser import Tokeniser, Tokens
from nbspam.features.vector import KEY_BYTES, FeatureVector, PackedKeys, packed, packed_pairs, unpacked
from nbspam.mail.message import Message

# Increase this, and write a migration, if a feature's name comes to mean something else. Reading mail better needs
# neither.
FEATURE_SET_VERSION = 1
# What a vector's values are: none; how often each word and pair occurs; or measures of the whole message.
PRESENCE, COUNTS, MEASURES = "presence", "counts", "measures"

_CACHE_BYTES = 120_000_000
_MAX_NAMES = 1_000_000

# All that decides a message's vector.
FeatureSpec = namedtuple("FeatureSpec", "features stemmer encoding", defaults=[PRESENCE])


class Extractor:
    """Turns messages into vectors. With `in_bulk` it imports numpy and takes less time, for the same result."""

    def __init__(self, spec: FeatureSpec, in_bulk: bool = False, cache_bytes: int = _CACHE_BYTES) -> None:
        self.spec = spec
        self.in_bulk = in_bulk
        self._has_pairs = spec.features == "mail"
        self._distinct = _sorted_distinct if in_bulk else _distinct
        self._cache_bytes = cache_bytes
        self.reset()

    def reset(self) -> None:
        self._tokeniser = Tokeniser(self.spec.stemmer, not self._has_pairs, self._cache_bytes, self._hash)

    def vector(self, message: Message) -> FeatureVector:
        return self.vectors([message])[0]

    def vectors(self, messages: Sequence[Message]) -> list[FeatureVector]:
        if self.spec.encoding == MEASURES:
            from nbspam.features.measures import measure_vector

            vectors = list(map(measure_vector, messages))
        else:
            vectors = list(map(self._vector, self._tokeniser.tokens(messages)))
        for vector, message in zip(vectors, messages, strict=True):
            vector.origin = Origin(message)
        return vectors

    def _vector(self, tokens: Tokens) -> FeatureVector:
        counted = tokens.words + packed_pairs(tokens.words) if self._has_pairs else tokens.words
        keys = unpacked(b"".join([counted, tokens.spellings, tokens.envelope, tokens.delivery]))
        delivery_start = len(keys) - len(tokens.delivery) // KEY_BYTES
        envelope_start = delivery_start - len(tokens.envelope) // KEY_BYTES
        keys, envelope_start, delivery_start = self._distinct(keys, envelope_start, delivery_start)
        values = None
        if self.spec.encoding != PRESENCE:
            counts = Counter(unpacked(counted))
            values = array("I", [counts.get(key, 1) for key in keys])
        return FeatureVector(keys, values, envelope_start, delivery_start, tokens.recipients)

    def _hash(self, names: Sequence[bytes]) -> PackedKeys:
        return packed(names)


class NamingExtractor(Extractor):
    """An extractor that also notes each name as it is hashed, so that names and keys cannot disagree."""

    def reset(self) -> None:
        """Forget the names, so that `take_names` gives each again when it is next met."""
        super().reset()
        self._met: set[bytes] = set()
        self._taken: set[bytes] = set()
        self._by_key: dict[int, str] = {}

    def take_names(self) -> bytes:
        """The names met since the last call, a line each."""
        lines = b"\n".join([*self._take(), b""])
        if len(self._taken) > _MAX_NAMES:
            self.reset()
        return lines

    def names(self, message: Message) -> list[str]:
        """The message's words in order, then any pairs and other features. Do not mix this with `take_names`."""
        if len(self._taken) > _MAX_NAMES:
            self.reset()
        [tokens] = self._tokeniser.tokens([message])
        new = self._take()
        self._by_key.update(zip(unpacked(packed(new)), map(bytes.decode, new), strict=True))
        words = [self._by_key[key] for key in unpacked(tokens.words)]
        others = {self._by_key[key] for key in unpacked(tokens.spellings + tokens.envelope + tokens.delivery)}
        return [*words, *map(" ".join, pairwise(words) if self._has_pairs else ()), *sorted(others - set(words))]

    def _hash(self, names: Sequence[bytes]) -> PackedKeys:
        self._met.update(names)
        return packed(names)

    def _take(self) -> set[bytes]:
        new, self._met = self._met - self._taken, set()
        self._taken |= new
        return new


def _distinct(keys: array[int], second: int, third: int) -> tuple[array[int], int, int]:
    """Sort the keys of the text, the envelope and the delivery, and drop repeats.

    `second` and `third` say where the last two parts begin, and are returned as they are afterwards.
    """
    kept = dict.fromkeys(sorted(keys[:second]))
    envelope_start = len(kept)
    kept.update(dict.fromkeys(sorted(keys[second:third])))
    delivery_start = len(kept)
    kept.update(dict.fromkeys(sorted(keys[third:])))
    return array("Q", kept), envelope_start, delivery_start


def _sorted_distinct(keys: array[int], second: int, third: int) -> tuple[array[int], int, int]:
    """The same as `_distinct`, with numpy. Without this, `train` takes a sixth longer."""
    import numpy as np

    whole = np.frombuffer(keys, dtype=np.uint64)
    text, envelope, delivery = whole[:second], whole[second:third], whole[third:]
    text.sort()
    envelope.sort()
    delivery.sort()
    kept = np.empty(len(whole) + 1, dtype=bool)  # One more, since an empty part may begin at the end.
    np.not_equal(whole[1:], whole[:-1], kept[1:-1])
    kept[0] = kept[second] = kept[third] = True
    # Only the delivery can have keys that another part has too.
    for part in (text, envelope):
        if len(part):
            kept[third:-1] &= part.take(part.searchsorted(delivery), mode="clip") != delivery
    flags = kept.tobytes()
    return array("Q", whole.compress(kept[:-1]).tobytes()), flags.count(1, 0, second), flags.count(1, 0, third)
