"""Messages made ready to learn, and the order to learn them in."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_intdigest, xxh32_intdigest

from nbspam.features.extractor import Extractor
from nbspam.features.vector import FeatureVector
from nbspam.mail.headers import Headers, arrival, date_stamps
from nbspam.mail.message import Message

_PEOPLE_FIELDS = (b"from", b"to", b"cc", b"bcc", b"reply-to", b"list-post", b"message-id", b"in-reply-to")
# Any of these may say that a program sent the message.
_AUTOMATIC_FIELDS = (b"auto-submitted", b"x-autoreply", b"x-autorespond", b"precedence", b"content-type")
_ROUTE_FIELDS = frozenset(b"received delivered-to x-delivered-to x-original-to envelope-to".split())
_MIN_BODY_WORDS = 5  # A shorter body says too little to make two messages the same without their subjects.


class Sample(NamedTuple):
    identity: int
    date_stamps: tuple[bytes, ...]
    vector: FeatureVector
    label: str
    subject: str = ""
    fields: Sequence[tuple[bytes, bytes]] = ()  # Those that say who wrote to whom, and in answer to what.
    marks: int = 0  # From its store.
    trust: float = 1.0  # In its label. A kind that weights messages scales the weight by this.
    is_correction: bool = False  # Whether the owner has picked it out to give it that label.
    group: int = 0  # Shared by texts and rows that repeat each other; 0 for other mail.
    route: int = 0  # See `route_of`.
    wording: int = 0  # Shared by any messages with the same words, whatever their headers; 0 if it has no words.

    @property
    def arrival(self) -> int:
        return arrival(self.date_stamps)

    def as_row(self, occurrence: int) -> "Sample":
        """A table may have a text many times, and each row counts. The first has the text's own identity."""
        identity = self.identity if occurrence == 1 else xxh3_64_intdigest(b"%d %d" % (self.identity, occurrence))
        return self._replace(identity=identity, group=self.group or self.identity)

    def heading(self) -> tuple[str, str]:
        """Sender and subject, for people to know it by."""
        return Headers(list(self.fields)).text(b"from")[:200], self.subject


def prepare(extractor: Extractor, messages: Sequence[Message], label: str = "") -> list[Sample]:
    return [_sample(*pair, label) for pair in zip(messages, extractor.vectors(messages), strict=True)]


def _sample(message: Message, vector: FeatureVector, label: str) -> Sample:
    identity, headers, words = vector.origin.identity(), message.headers, message.content.text.split()
    text = " ".join(words if len(words) >= _MIN_BODY_WORDS else message.subject.split() + words)
    wording = xxh3_64_intdigest(text.casefold().encode())
    if not headers.fields:
        return Sample(identity, (), vector, label, text[:200], group=wording, wording=wording)
    stamps, subject, route = date_stamps(headers), message.subject[:200], route_of(headers)
    fields = [(name, value) for name in _PEOPLE_FIELDS + _AUTOMATIC_FIELDS if (value := headers.raw(name))]
    return Sample(identity, stamps, vector, label, subject, fields, route=route, wording=wording if text else 0)


def route_of(headers: Headers) -> int:
    """A hash of what the servers added, which differs between two deliveries of one message. Never 0."""
    added = b"".join([value for name, value in headers.fields if name in _ROUTE_FIELDS])
    return xxh32_intdigest(added.translate(None, b" \t")) or 1


def interleaved(samples: Iterable[Sample]) -> list[Sample]:
    """Order the samples so that each class is in arrival order, and spread evenly among the others.

    Classes that share a span of time thus come close to arrival order, and those that don't are still mixed. The result
    depends on the messages alone: not on file names, on the kind of store or on the order of arguments.
    """
    by_class = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: (sample.arrival, sample.identity, sample.label)):
        by_class[sample.label].append(sample)
    placed = [
        ((rank + 0.5) / len(members), label, sample)
        for label, members in by_class.items()
        for rank, sample in enumerate(members)
    ]
    return [sample for _, _, sample in sorted(placed, key=lambda entry: entry[:2])]
