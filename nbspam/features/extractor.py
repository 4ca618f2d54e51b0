"""From a message to its features' names, for people, and to its vector of their keys, for models.

Per-word Python is what makes a tokeniser slow. So builtins split and join whole texts, and a word, field or link is
named and hashed only when it is first met. Caching the names and hashing them afterwards made `train` a quarter slower.
"""

from __future__ import annotations

import re
from array import array
from collections import Counter, namedtuple
from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse, pairwise

from nbspam.features import envelope
from nbspam.features.links import is_case_sensitive, link_features
from nbspam.features.origin import Origin
from nbspam.features.vector import FeatureVector, PackedKeys, distinct, every_other, packed, packed_pairs, unpacked
from nbspam.features.words import Memo, pieces, stemmer, undisguised, with_placeholders, words
from nbspam.mail.headers import Fields
from nbspam.mail.message import Message
from nbspam.mail.text import in_reading_order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Increase this, and write a migration, if a feature's name comes to mean something else. Reading mail better needs
# neither.
FEATURE_SET_VERSION = 1
# What a vector's values are: none; how often each word and pair occurs; or measures of the whole message.
PRESENCE, COUNTS, MEASURES = "presence", "counts", "measures"

_CACHE_BYTES = 120_000_000
_MAX_NAMES = 1_000_000
_RAW_BYTES = 64
_PREFIX_LETTERS = 4

# All that decides a message's vector.
FeatureSpec = namedtuple("FeatureSpec", "features stemmer encoding", defaults=[PRESENCE])
# A message's packed keys, by where they come from. Only the words have an order, and are counted.
#   words: the stems of the subject and the body.
#   spellings: the same text as it was written, its shapes and its prefixes. Stems may recur.
#   envelope: the author's fields, the links, and the MIME and HTML structure.
#   delivery: the other fields, which may differ between two copies of the message.
#   recipients: the To field's features, which the envelope has too.
_Tokens = namedtuple("_Tokens", "words spellings envelope delivery recipients")


class Extractor:
    """Turns messages into vectors. With `in_bulk` it imports numpy and takes less time, for the same result."""

    def __init__(self, spec: FeatureSpec, in_bulk: bool = False, cache_bytes: int = _CACHE_BYTES) -> None:
        self.spec, self.in_bulk, self._cache_bytes = spec, in_bulk, cache_bytes
        self._words_only = spec.features != "mail"  # The textbook pipeline.
        self._stem = stemmer(spec.stemmer)
        self.reset()

    def reset(self) -> None:
        def cached(compute: Callable[[Any], Any], cost: Callable[[Any], int] = _cost) -> Callable[[Any], Any]:
            return Memo(compute, self._cache_bytes // 3, cost).__getitem__

        # Beside each cache is what its absence adds to the time of extraction on the benchmark's mail.
        self._word_keys = cached(self._stems_and_prefixes)  # 80%
        self._undisguised = cached(undisguised)  # 35%, when it is respelt in Cyrillic
        self._shape_keys = cached(self._shape)  # 8%
        self._field_keys = cached(self._field, lambda field: _cost(field[1]))  # 11%
        self._link_keys = cached(lambda target: self._keys(link_features("link", target)))  # 4%, with the next
        self._image_keys = cached(lambda source: self._keys(link_features("image", source)))
        self._term_keys = cached(lambda term: self._keys(envelope.term_features(term)))  # 3%
        self._subject_keys = cached(self._subject_stems)

    def vector(self, message: Message) -> FeatureVector:
        return self.vectors([message])[0]

    def vectors(self, messages: Sequence[Message]) -> list[FeatureVector]:
        origins = list(map(Origin, messages))
        if self.spec.encoding == MEASURES:
            return list(map(_measured, messages, origins))
        return list(map(self._vector, self._tokens(messages), origins))

    def _vector(self, tokens: _Tokens, origin: Origin) -> FeatureVector:
        counted = tokens.words if self._words_only else tokens.words + packed_pairs(tokens.words)
        text = counted + tokens.spellings
        keys, envelope_start, delivery_start = distinct(text, tokens.envelope, tokens.delivery, self.in_bulk)
        values = None
        if self.spec.encoding != PRESENCE:
            counts = Counter(unpacked(counted))
            values = array("I", [counts.get(key, 1) for key in keys])
        return FeatureVector(keys, values, envelope_start, delivery_start, tokens.recipients, origin)

    def _tokens(self, messages: Sequence[Message]) -> list[_Tokens]:
        """Each step runs over all the messages before the next: warm CPU caches save a fifth of the time."""
        bodies = [message.content.text for message in messages]
        subjects = [self._plain(message.subject) for message in messages]
        texts = [f"{subject} {self._plain(body)}" for subject, body in zip(subjects, bodies, strict=True)]
        lowered = list(map(_lowered_and_urls, texts))
        word_keys = [b"".join(map(self._word_keys, pieces(text))) for text, _ in lowered]
        stems = [every_other(keys, 0) for keys in word_keys]
        if self._words_only:
            return [_Tokens(keys, b"", b"", b"", b"") for keys in stems]
        prefixes = [every_other(keys, 1) for keys in word_keys]
        spellings = _joined(prefixes, map(self._spellings, texts))
        fields = [envelope.fields_by_source(message.headers) for message in messages]
        envelopes = _joined(
            map(self._subject, subjects),
            map(self._links, messages, [urls for _, urls in lowered]),
            map(self._keys, list(map(envelope.structure_features, messages))),
            [self._fields(by_author) for by_author, _ in fields],
        )
        deliveries = [self._fields(by_delivery) for _, by_delivery in fields]
        recipients = [self._fields([field for field in by_author if field[0] == b"to"]) for by_author, _ in fields]
        return list(map(_Tokens, stems, spellings, envelopes, deliveries, recipients))

    def _hash(self, names: Sequence[bytes]) -> PackedKeys:
        return packed(names)

    def _keys(self, names: list[str]) -> PackedKeys:
        # Only a pair's name has white space in it.
        joined = " ".join(names)
        solid = joined.encode().split()
        if len(solid) != len(names) or not joined.isprintable():
            solid = ["_".join(name.split()).encode() for name in names]
        return self._hash(solid)

    def _plain(self, text: str) -> str:
        text = text.replace("\xa0", " ")
        if text.isascii():
            return text
        lines = in_reading_order(text).split("\n")
        return " ".join([line if line.isascii() else self._plain_line(line) for line in lines])

    def _plain_line(self, line: str) -> str:
        return " ".join([chunk if chunk.isascii() else self._undisguised(chunk) for chunk in line.split()])

    def _stems_and_prefixes(self, piece: str) -> PackedKeys:
        """Two keys for each word, so that one join serves both: its stem, and its prefix or else its stem again.

        A prefix stands in for the stem in languages that the stemmer does not know.
        """
        names: list[bytes] = []
        for word in words(piece):
            if stem := self._stem(word).encode():
                has_prefix = len(word) > _PREFIX_LETTERS and not self._words_only
                names += stem, f"prefix:{word[:_PREFIX_LETTERS]}".encode() if has_prefix else stem
        return self._hash(names)

    def _spellings(self, text: str) -> PackedKeys:
        chunks = set(text.encode().split())
        # Letters alone have no shape worth a name.
        shape_keys = map(self._shape_keys, envelope.shapes(filterfalse(bytes.isalpha, chunks), _RAW_BYTES))
        return b"".join([self._as_written(b"raw:", chunks), *shape_keys])

    def _shape(self, shape: bytes) -> PackedKeys:
        return self._keys([f"shape:{shape.decode()}"]) if shape.strip(b"aA") else b""

    def _subject(self, subject: str) -> PackedKeys:
        stems = map(self._subject_keys, pieces(with_placeholders(subject.lower())[0]))
        return b"".join([self._as_written(b"subject:raw:", set(subject.encode().split())), *stems])

    def _subject_stems(self, piece: str) -> PackedKeys:
        return self._hash([f"subject:{stem}".encode() for stem in map(self._stem, words(piece)) if stem])

    def _as_written(self, origin: bytes, chunks: set[bytes]) -> PackedKeys:
        """Chunks are what stands between white space, with its case and punctuation."""
        return self._hash([origin + chunk for chunk in chunks if len(chunk) <= _RAW_BYTES])

    def _links(self, message: Message, urls: list[str]) -> PackedKeys:
        content = message.content
        links = map(self._link_keys, urls + [target for target, _ in content.links])
        return b"".join([*links, *map(self._image_keys, content.images)])

    def _fields(self, fields: Fields) -> PackedKeys:
        return b"".join(map(self._field_keys, fields))

    def _field(self, field: tuple[bytes, bytes]) -> PackedKeys:
        if field[0] == b"received":
            return b"".join([self._hash([b"header:received"]), *map(self._term_keys, envelope.route_terms(field[1]))])
        return self._keys(envelope.field_features(*field))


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
        [tokens] = self._tokens([message])
        new = self._take()
        self._by_key.update(zip(unpacked(packed(new)), map(bytes.decode, new), strict=True))
        stems = [self._by_key[key] for key in unpacked(tokens.words)]
        pairs = [] if self._words_only else map(" ".join, pairwise(stems))
        others = {self._by_key[key] for key in unpacked(tokens.spellings + tokens.envelope + tokens.delivery)}
        return [*stems, *pairs, *sorted(others - set(stems))]

    def _hash(self, names: Sequence[bytes]) -> PackedKeys:
        self._met.update(names)
        return packed(names)

    def _take(self) -> set[bytes]:
        new, self._met = self._met - self._taken, set()
        self._taken |= new
        return new


def _measured(message: Message, origin: Origin) -> FeatureVector:
    from nbspam.features.measures import MEASURE_KEYS, measure

    return FeatureVector(MEASURE_KEYS, measure(message), 0, len(MEASURE_KEYS), b"", origin)


def _lowered_and_urls(text: str) -> tuple[str, list[str]]:
    lowered, urls = with_placeholders(text.lower())
    if urls and any(map(is_case_sensitive, urls)):
        as_written = {url.lower(): url for url in re.findall(r"(?ai)https?://[!-~]*+", text)}
        urls = [as_written.get(url, url) for url in urls]
    return lowered, urls


def _joined(*steps: Iterable[PackedKeys]) -> list[PackedKeys]:
    """Each message's keys from all the steps, which run one after another."""
    return list(map(b"".join, zip(*map(list, steps), strict=True)))


def _cost(key: str | bytes) -> int:
    """Roughly the bytes that a cache's entry takes."""
    return 150 + 4 * len(key)
