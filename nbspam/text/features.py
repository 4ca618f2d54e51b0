"""A message's features, by name for people and by key for models."""

from __future__ import annotations

from array import array
from collections import Counter
from itertools import chain, pairwise
from operator import itemgetter

from nbspam.mail.message import AUTHOR_FIELDS, Message
from nbspam.memo import Memo
from nbspam.settings import MEASURE_KINDS, Settings
from nbspam.text.header_features import field_features, shape
from nbspam.text.hosts import link_features
from nbspam.text.keys import packed_keys, packed_pair_keys
from nbspam.text.stemming import stemmer
from nbspam.text.structure_features import structure_features
from nbspam.text.words import undisguised, urls, words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

# A model records this. A change to what any message yields needs a new version, and the old one kept for old models.
FEATURE_SET_VERSION = 1

_RAW_CHARACTERS = 40
_PREFIX_LETTERS = 4
_CACHED_CHUNKS = 2**19
_CACHED_LENGTH = 300


class Example:
    """Distinct feature keys, with their values unless presence is all that counts.

    The last `transit` keys come from headers that delivery may add or change.
    """

    __slots__ = ("keys", "transit", "values")

    def __init__(self, keys: Sequence[int], values: Sequence[float] | None = None, transit: int = 0) -> None:
        self.keys = keys
        self.values = values
        self.transit = transit


class Extractor:
    """Works chunk by chunk (text between white space), because most chunks have been seen before."""

    def __init__(self, settings: Settings, cached_chunks: int = _CACHED_CHUNKS) -> None:
        self._mail = settings.features == "mail"
        self._counted = settings.kind in ("multinomial", "dcm")
        self._measured = settings.kind in MEASURE_KINDS
        self._stem = stemmer(settings.stemmer)
        self._capacity = cached_chunks
        self._new_names: list[str] = []
        self._chunk_keys = Memo(self._keys_of_chunk, cached_chunks)
        self._subject_keys = Memo[str, bytes](lambda chunk: self._keys(self._subject_features(chunk)))
        self._field_keys = Memo[tuple[bytes, bytes], bytes](lambda field: self._keys(_one_word(field_features(*field))))
        self._link_keys = Memo[tuple[str, str], bytes](lambda link: self._keys(_one_word(link_features(*link))))
        self._cached_characters = 0

    def names(self, message: Message) -> list[str]:
        """Every occurrence of every feature. With text features, these are the message's words in order."""
        chunks = list(map(self._chunk_features, _chunks(message)))
        stems = [stem for chunk_stems, _ in chunks for stem in chunk_stems]
        if not self._mail:
            return stems
        return [
            *stems,
            *map(" ".join, pairwise(stems)),
            *(name for _, others in chunks for name in others),
            *(name for chunk in message.subject.split() for name in self._subject_features(chunk)),
            *_one_word(name for link in _links(message) for name in link_features(*link)),
            *_one_word(structure_features(message)),
            *_one_word(name for field in message.headers.fields for name in field_features(*field)),
        ]

    def example(self, message: Message) -> Example:
        if self._measured:
            from nbspam.text.measures import MEASURES, measure

            return Example(array("Q", self._keys(list(MEASURES))), measure(message))
        if self._cached_characters > 40 * self._capacity:
            self._clear_caches()
        chunks = list(map(self._chunk_keys.__getitem__, _chunks(message)))
        stems = b"".join(map(itemgetter(0), chunks))
        keys, transit = [stems], []
        if self._mail:
            keys += [packed_pair_keys(stems), self._keys(_one_word(structure_features(message)))]
            keys += map(itemgetter(1), chunks)
            keys += map(self._subject_keys.__getitem__, message.subject.split())
            keys += map(self._link_keys.__getitem__, _links(message))
            for field in message.headers.fields:
                self._cached_characters += len(field[1]) // 8
                (keys if field[0] in AUTHOR_FIELDS else transit).append(self._field_keys[field])
        return self._distinct(array("Q", b"".join(keys)), array("Q", b"".join(transit)))

    def _distinct(self, keys: Iterable[int], transit: Iterable[int]) -> Example:
        distinct: dict[int, int] = Counter(keys) if self._counted else dict.fromkeys(keys, 1)
        own = len(distinct)
        # Once each, so that their keys alone are enough to forget them.
        for key in transit:
            distinct.setdefault(key, 1)
        values = array("I", distinct.values()) if self._counted else None
        return Example(array("Q", distinct), values, len(distinct) - own)

    def take_names(self) -> bytes:
        """The names behind the keys made since the last call, a line each. Pairs have none, and some may repeat."""
        names, self._new_names = self._new_names, []
        return "\n".join([*names, ""]).encode()

    def reset(self) -> None:
        """Forget every name, so that `take_names` gives it again when it is next met."""
        self._new_names = []
        self._clear_caches()

    def discard_names(self) -> None:
        """For a caller that may never take the names: keep them from piling up."""
        if len(self._new_names) > 4 * self._capacity:
            self.reset()

    def _clear_caches(self) -> None:
        self._cached_characters = 0
        for cache in (self._chunk_keys, self._subject_keys, self._field_keys, self._link_keys):
            cache.clear()

    def _keys(self, names: list[str]) -> bytes:
        self._new_names += names
        return packed_keys(names)

    def _keys_of_chunk(self, chunk: str) -> tuple[bytes, bytes]:
        self._cached_characters += len(chunk)
        stems, others = self._chunk_features(chunk)
        keys = self._keys(stems + others)
        return keys[: 8 * len(stems)], keys[8 * len(stems) :]

    def _chunk_features(self, chunk: str) -> tuple[list[str], list[str]]:
        """The chunk's stems, in order, and its other features."""
        plain = undisguised(chunk)
        lowered = plain.lower()
        found = words(lowered)
        stems = [stem for stem in map(self._stem, found) if stem]
        if not self._mail:
            return stems, []
        # A prefix stands in for the stem in languages that the stemmer does not know.
        others = ["prefix:" + word[:_PREFIX_LETTERS] for word in found if len(word) > _PREFIX_LETTERS]
        if len(plain) <= _RAW_CHARACTERS:
            others.append("raw:" + plain.replace(" ", "_"))
            if not plain.isalpha():
                others.append("shape:" + shape(plain.encode()))
        for url in urls(lowered):
            others += link_features("link", url)
        return stems, others

    def _subject_features(self, chunk: str) -> list[str]:
        stems, others = self._chunk_features(chunk)
        return ["subject:" + name for name in chain(stems, (name for name in others if name.startswith("raw:")))]


def _chunks(message: Message) -> list[str]:
    return message.subject.split() + message.content.text.split()


def _links(message: Message) -> list[tuple[str, str]]:
    content = message.content
    return [("link", target[:_CACHED_LENGTH]) for target, _ in content.links] + [
        ("image", source[:_CACHED_LENGTH]) for source in content.images
    ]


def _one_word(names: Iterable[str]) -> list[str]:
    """Only a pair's name has white space in it."""
    return [name if name.isprintable() and " " not in name else "_".join(name.split()) for name in names]
