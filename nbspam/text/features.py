"""A message's features, by name for people and by key for models."""

from __future__ import annotations

from array import array
from collections import Counter
from itertools import chain, pairwise

from nbspam.mail.message import Message
from nbspam.settings import MEASURE_KINDS, Settings
from nbspam.text.keys import packed_keys, packed_pair_keys, unpacked
from nbspam.text.tokeniser import Tokeniser

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

# A model records this. A change to what any message yields needs a new version, and the old one kept for old models.
FEATURE_SET_VERSION = 1

_CACHE_BYTES = 120_000_000
_BYTES_A_NAME = 100


class Example:
    """Distinct feature keys, with their values unless presence is all that counts.

    The last `transit` keys come from headers that delivery may add or change.
    """

    __slots__ = ("keys", "transit", "values")

    def __init__(self, keys: Sequence[int], values: Sequence[float] | None = None, transit: int = 0) -> None:
        self.keys = keys
        self.values = values
        self.transit = transit

    def __reduce__(self) -> tuple[type[Example], tuple[object, ...]]:
        return Example, (self.keys, self.values, self.transit)


class Extractor:
    """Words and pairs are counted. Any other feature is present or not."""

    def __init__(self, settings: Settings, keep_names: bool = False, cache_bytes: int = _CACHE_BYTES) -> None:
        self._settings = settings
        self._counted = settings.kind in ("multinomial", "dcm")
        self._keys = self._keys_with_names if keep_names else packed_keys
        self._cache_bytes = cache_bytes
        self._by_name: Tokeniser | None = None
        self._new_names: set[bytes] = set()
        self.reset()

    def reset(self) -> None:
        """Forget everything met so far, so that `take_names` gives each name again when it is next met."""
        self._given_names: set[bytes] = set()
        self._by_key = Tokeniser(self._settings, self._keys)

    def take_names(self) -> bytes:
        """With `keep_names`, the names behind the keys that are new since the last call, a line each."""
        names = self._new_names - self._given_names
        self._given_names |= names
        self._new_names = set()
        return _lines(names)

    def names(self, message: Message) -> list[str]:
        """Every occurrence of every feature. With text features, these are the message's words in order."""
        if self._by_name is None or self._by_name.size > self._cache_bytes:
            self._by_name = Tokeniser(self._settings, _lines)
        words, own, transit = (part.decode().split("\n")[:-1] for [part] in self._by_name.features([message]))
        stems = words[::2]
        if self._settings.features == "text":
            return stems
        prefixes = [name for name in words[1::2] if ":" in name]
        return [*stems, *map(" ".join, pairwise(stems)), *sorted({*prefixes, *own, *transit})]

    def example(self, message: Message) -> Example:
        return self.examples([message])[0]

    def examples(self, messages: Sequence[Message]) -> list[Example]:
        """One step for all the messages at a time, which keeps the CPU's caches warm."""
        if self._by_key.size + _BYTES_A_NAME * len(self._given_names) > self._cache_bytes:
            self.reset()
        if self._settings.kind in MEASURE_KINDS:
            from nbspam.text.measures import MEASURES, measure

            keys = unpacked(packed_keys([name.encode() for name in MEASURES]))
            return [Example(keys, measure(message)) for message in messages]
        return list(map(self._example, *self._by_key.features(messages)))

    def _example(self, words: bytes, own: bytes, transit: bytes) -> Example:
        both = array("Q", words)
        counted = both[::2].tobytes()
        if self._settings.features == "mail":
            counted += packed_pair_keys(counted)
            own += both[1::2].tobytes()
        return self._distinct(counted, own, transit)

    def _keys_with_names(self, names: Collection[bytes]) -> bytes:
        self._new_names.update(names)
        return packed_keys(names)

    def _distinct(self, counted: bytes, own: bytes, transit: bytes) -> Example:
        distinct = dict.fromkeys(chain(unpacked(counted), unpacked(own)))
        size = len(distinct)
        distinct.update(dict.fromkeys(unpacked(transit)))
        keys = array("Q", distinct)
        return Example(keys, self._values(keys, counted), len(keys) - size)

    def _values(self, keys: Sequence[int], counted: bytes) -> Sequence[int] | None:
        if not self._counted:
            return None
        counts = Counter(unpacked(counted))
        return array("I", [counts.get(key, 1) for key in keys])


def _lines(names: Collection[bytes]) -> bytes:
    return b"\n".join([*names, b""])
