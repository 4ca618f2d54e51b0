"""Messages made ready to learn, and the order to learn them in."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nbspam.mail.message import Message
from nbspam.text.features import Example, Extractor


class Lesson(NamedTuple):
    identity: int
    arrival: int
    example: Example
    label: str
    heading: tuple[str, str] = ("", "")  # Sender and subject, for people to know it by.


def prepare(extractor: Extractor, messages: Sequence[Message], label: str = "") -> list[Lesson]:
    return [
        Lesson(message.identity(), message.arrival(), example, label, _heading(message))
        for message, example in zip(messages, extractor.examples(messages), strict=True)
    ]


def _heading(message: Message) -> tuple[str, str]:
    return message.headers.text(b"from")[:200], message.subject[:200]


def interleaved(lessons: Iterable[Lesson]) -> list[Lesson]:
    """Each class in arrival order, and spread evenly among the others.

    Classes that share a span of time thus come close to arrival order, and those that don't are still mixed. The
    result depends on the messages alone: not on file names, on the kind of store or on the order of arguments.
    """
    by_class = defaultdict(list)
    for lesson in sorted(lessons, key=lambda lesson: (lesson.arrival, lesson.identity, lesson.label)):
        by_class[lesson.label].append(lesson)
    placed = [
        ((rank + 0.5) / len(members), label, lesson)
        for label, members in by_class.items()
        for rank, lesson in enumerate(members)
    ]
    return [lesson for _, _, lesson in sorted(placed, key=lambda entry: entry[:2])]
