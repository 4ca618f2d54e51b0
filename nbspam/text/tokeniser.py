"""A message's features, each written as whatever its name is encoded to.

Per-word Python is what makes a tokeniser slow. So text is split, translated and hashed whole, by builtins, and
Python runs only for a word, field or link that has not been met before.
"""

from __future__ import annotations

from nbspam.mail.message import AUTHOR_FIELDS, Message
from nbspam.memo import Memo
from nbspam.settings import Settings
from nbspam.text.header_features import CHARACTER_CLASSES, field_features, route_terms, shape, term_features
from nbspam.text.hosts import LINK_CHARACTERS, link_features
from nbspam.text.stemming import stemmer
from nbspam.text.structure_features import structure_features
from nbspam.text.words import pieces, undisguised, with_placeholders, words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Sequence

_RAW_BYTES = 64
_PREFIX_LETTERS = 4
_BYTES_AN_ENTRY = 150
_UNBOUNDED = 2**62


class Tokeniser:
    """`encode` turns some names into bytes. `size` is roughly the memory held; the owner starts afresh to bound it."""

    def __init__(self, settings: Settings, encode: Callable[[Collection[bytes]], bytes]) -> None:
        self.size = 0
        self._mail = settings.features == "mail"
        self._stem = stemmer(settings.stemmer)
        self._encode = encode
        self._plain_chunks = Memo(undisguised, 2**12)
        self._names = Memo(self._name, _UNBOUNDED)
        self._pieces = Memo(self._piece, _UNBOUNDED)
        self._shapes = Memo(self._shape, _UNBOUNDED)
        self._subject_pieces = Memo(self._subject_piece, _UNBOUNDED)
        self._links = Memo[tuple[str, str], bytes](lambda link: self._named(link_features(*link), link[1]), _UNBOUNDED)
        self._fields = Memo[tuple[bytes, bytes], bytes](
            lambda field: self._named(field_features(*field), field[1]), _UNBOUNDED
        )
        self._terms = Memo[str, bytes](lambda term: self._named(term_features(term), term), _UNBOUNDED)
        self._routes = Memo(self._route, _UNBOUNDED)

    def features(self, messages: Sequence[Message]) -> tuple[list[bytes], list[bytes], list[bytes]]:
        """For each message: each word's stem and then its prefix; the author's other features; and the journey's."""
        bodies = [message.content.text for message in messages]
        subjects = [self._plain(message.subject) for message in messages]
        texts = [f"{subject} {self._plain(body)}" for subject, body in zip(subjects, bodies, strict=True)]
        lowered = [with_placeholders(text.lower()) for text in texts]
        stems = [b"".join(map(self._pieces.__getitem__, pieces(text))) for text, _ in lowered]
        if not self._mail:
            return stems, [b""] * len(messages), [b""] * len(messages)
        groups = [
            list(map(self._chunks, texts)),
            list(map(self._subject, subjects)),
            list(map(self._structure, messages, [urls for _, urls in lowered])),
            [self._header(message, by_author=True) for message in messages],
        ]
        own = list(map(b"".join, zip(*groups, strict=True)))
        return stems, own, [self._header(message, by_author=False) for message in messages]

    def _chunks(self, text: str) -> bytes:
        chunks = _short_chunks(text)
        shapes = map(self._shapes.__getitem__, set(chunks.translate(_CLASSES_AND_SPACES).split()))
        return self._raw(b"raw:", chunks) + b"".join(shapes)

    def _subject(self, subject: str) -> bytes:
        stems = map(self._subject_pieces.__getitem__, pieces(with_placeholders(subject.lower())[0]))
        return self._raw(b"subject:raw:", _short_chunks(subject)) + b"".join(stems)

    def _structure(self, message: Message, urls: list[str]) -> bytes:
        content = message.content
        found = [self._links["link", url[:LINK_CHARACTERS]] for url in urls]
        found += [self._links["link", target[:LINK_CHARACTERS]] for target, _ in content.links]
        found += [self._links["image", source[:LINK_CHARACTERS]] for source in content.images]
        return b"".join([*found, *map(self._names.__getitem__, structure_features(message))])

    def _header(self, message: Message, by_author: bool) -> bytes:
        found = []
        for field in message.headers.fields:
            if (field[0] in AUTHOR_FIELDS) != by_author:
                continue
            if field[0] == b"received":
                # What follows the route is a queue number and a date.
                found.append(self._routes[(field[1].rpartition(b";")[0] or field[1]).partition(b" id ")[0]])
            else:
                found.append(self._fields[field])
        return b"".join(found)

    def _plain(self, text: str) -> str:
        text = text.replace("\xa0", " ")
        if text.isascii():
            return text
        plain = self._plain_chunks
        return " ".join(
            [
                chunk if chunk.isascii() else plain[chunk] if len(chunk) < 99 else undisguised(chunk)
                for chunk in text.split()
            ]
        )

    def _raw(self, origin: bytes, chunks: bytes) -> bytes:
        return self._encode((origin + chunks.replace(b" ", b" " + origin)).split()) if chunks else b""

    def _name(self, name: str) -> bytes:
        self.size += _BYTES_AN_ENTRY + len(name)
        # Only a pair's name has white space in it.
        return self._encode(["_".join(name.split()).encode()])

    def _named(self, names: list[str], source: str | bytes) -> bytes:
        self.size += _BYTES_AN_ENTRY + len(source) + 8 * len(names)
        return b"".join(map(self._names.__getitem__, names))

    def _route(self, route: bytes) -> bytes:
        return self._named(["header:received"], route) + b"".join(map(self._terms.__getitem__, route_terms(route)))

    def _piece(self, piece: bytes) -> bytes:
        self.size += _BYTES_AN_ENTRY + 6 * len(piece)
        names: list[bytes] = []
        for word in words(piece.decode()):
            if stem := self._stem(word).encode():
                # A prefix stands in for the stem in languages that the stemmer does not know. A short word has none.
                has_prefix = self._mail and len(word) > _PREFIX_LETTERS
                names += stem, f"prefix:{word[:_PREFIX_LETTERS]}".encode() if has_prefix else stem
        return self._encode(names)

    def _shape(self, classes: bytes) -> bytes:
        pattern = shape(classes)
        return self._named([f"shape:{pattern}"] if pattern.strip("aA") else [], classes)

    def _subject_piece(self, piece: bytes) -> bytes:
        return self._named([f"subject:{stem}" for stem in map(self._stem, words(piece.decode())) if stem], piece)


_CLASSES_AND_SPACES = CHARACTER_CLASSES[:32] + b" " + CHARACTER_CLASSES[33:]


def _short_chunks(text: str) -> bytes:
    """What stands between white space, with its case and punctuation, once each."""
    return b" ".join([chunk for chunk in set(text.encode().split()) if len(chunk) <= _RAW_BYTES])
