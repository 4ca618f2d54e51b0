"""A message's features: which names each part of it yields, and their keys.

Per-word Python is what makes a tokeniser slow. So builtins split and join whole texts, and a word, field or link is
named and hashed only when it is first met. Caching the names and hashing them afterwards made `train` a quarter slower.
"""

from __future__ import annotations

import re
from itertools import filterfalse

from nbspam.features.envelope import (
    bounded,
    field_features,
    link_features,
    route_terms,
    shapes,
    structure_features,
    term_features,
)
from nbspam.features.vector import PackedKeys, every_other, packed
from nbspam.features.words import Memo, pieces, stemmer, undisguised, with_placeholders, words
from nbspam.mail.links import is_case_sensitive
from nbspam.mail.message import AUTHOR_FIELDS, Message
from nbspam.mail.text import in_reading_order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    Fields = list[tuple[bytes, bytes]]
    Hash = Callable[[Sequence[bytes]], PackedKeys]

_RAW_BYTES = 64
_PREFIX_LETTERS = 4


class Tokens:
    """A message's features, by where they come from. Only `words` has an order, and is counted."""

    __slots__ = ("delivery", "envelope", "recipients", "spellings", "words")

    def __init__(
        self,
        words: PackedKeys,
        spellings: PackedKeys = b"",
        envelope: PackedKeys = b"",
        delivery: PackedKeys = b"",
        recipients: PackedKeys = b"",
    ) -> None:
        self.words = words  # The stems of the subject and the body.
        self.spellings = spellings  # The same text as it was written, its shapes and its prefixes. Stems may recur.
        self.envelope = envelope  # The author's fields, the links, and the MIME and HTML structure.
        self.delivery = delivery  # The other fields, which may differ between two copies of the message.
        self.recipients = recipients  # The To field's features, which the envelope has too.


class Tokeniser:
    """Names a message's features, and makes keys of them with `hash_names`. `words_only` is the textbook pipeline."""

    def __init__(self, stemmer_name: str, words_only: bool, cache_bytes: int, hash_names: Hash = packed) -> None:
        def cached(compute: Callable[[Any], Any], cost: Callable[[Any], int] = _cost) -> Callable[[Any], Any]:
            return Memo(compute, cache_bytes // 3, cost).__getitem__

        self._stem, self._words_only, self._hash = stemmer(stemmer_name), words_only, hash_names
        # Beside each cache is what its absence adds to the time of extraction on the benchmark's mail.
        self._word_keys = cached(self._stems_and_prefixes)  # 80%
        self._undisguised = cached(undisguised)  # 35%, when it is respelt in Cyrillic
        self._shape_keys = cached(lambda shape: self._keys(_shape_names(shape)))  # 8%
        self._field_keys = cached(self._field, lambda field: _cost(field[1]))  # 11%
        self._link_keys = cached(lambda target: self._keys(link_features("link", target)))  # 4%, with the next
        self._image_keys = cached(lambda source: self._keys(link_features("image", source)))
        self._term_keys = cached(lambda term: self._keys(term_features(term)))  # 3%
        self._subject_keys = cached(self._subject_stems)

    def tokens(self, messages: Sequence[Message]) -> list[Tokens]:
        """Each step runs over all the messages before the next: warm CPU caches save a fifth of the time."""
        bodies = [message.content.text for message in messages]
        subjects = [self._plain(message.subject) for message in messages]
        texts = [f"{subject} {self._plain(body)}" for subject, body in zip(subjects, bodies, strict=True)]
        lowered = list(map(_lowered_and_urls, texts))
        word_keys = [b"".join(map(self._word_keys, pieces(text))) for text, _ in lowered]
        stems = [every_other(keys, 0) for keys in word_keys]
        if self._words_only:
            return list(map(Tokens, stems))
        prefixes = [every_other(keys, 1) for keys in word_keys]
        spellings = _joined(prefixes, map(self._spellings, texts))
        fields = list(map(_fields_by_source, messages))
        envelopes = _joined(
            map(self._subject, subjects),
            map(self._links, messages, [urls for _, urls in lowered]),
            map(self._keys, list(map(structure_features, messages))),
            [self._fields(by_author) for by_author, _ in fields],
        )
        deliveries = [self._fields(by_delivery) for _, by_delivery in fields]
        recipients = [self._fields([field for field in by_author if field[0] == b"to"]) for by_author, _ in fields]
        return list(map(Tokens, stems, spellings, envelopes, deliveries, recipients))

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
        shape_keys = map(self._shape_keys, shapes(filterfalse(bytes.isalpha, chunks), _RAW_BYTES))
        return b"".join([self._as_written(b"raw:", chunks), *shape_keys])

    def _subject(self, subject: str) -> PackedKeys:
        stems = map(self._subject_keys, pieces(with_placeholders(subject.lower())[0]))
        return b"".join([self._as_written(b"subject:raw:", set(subject.encode().split())), *stems])

    def _subject_stems(self, piece: str) -> PackedKeys:
        return self._keys([f"subject:{stem}" for stem in map(self._stem, words(piece)) if stem])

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
            return b"".join([self._hash([b"header:received"]), *map(self._term_keys, route_terms(field[1]))])
        return self._keys(field_features(*field))


def _lowered_and_urls(text: str) -> tuple[str, list[str]]:
    lowered, urls = with_placeholders(text.lower())
    if urls and any(map(is_case_sensitive, urls)):
        as_written = {url.lower(): url for url in re.findall(r"(?ai)https?://[!-~]*+", text)}
        urls = [as_written.get(url, url) for url in urls]
    return lowered, urls


def _fields_by_source(message: Message) -> tuple[Fields, Fields]:
    """The author's, and the rest."""
    by_author: Fields = []
    by_delivery: Fields = []
    for field in message.headers.fields:
        if field[0] == b"received":
            # What follows the route is a queue number and a date.
            field = field[0], (field[1].rpartition(b";")[0] or field[1]).partition(b" id ")[0]
        elif message.headers.body_charset:
            field = field[0], message.headers.in_utf8(field[1])
        (by_author if field[0] in AUTHOR_FIELDS else by_delivery).append(field)
    return bounded(by_author), bounded(by_delivery)


def _shape_names(shape: bytes) -> list[str]:
    return [f"shape:{shape.decode()}"] if shape.strip(b"aA") else []


def _joined(*steps: Iterable[PackedKeys]) -> list[PackedKeys]:
    """Each message's keys from all the steps, which run one after another."""
    return list(map(b"".join, zip(*map(list, steps), strict=True)))


def _cost(key: str | bytes) -> int:
    """Roughly the bytes that a cache's entry takes."""
    return 150 + 4 * len(key)
