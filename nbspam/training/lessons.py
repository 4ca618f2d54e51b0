"""Lessons as they were given, so that another model can be taught them whatever its settings.

A rebuild reads mail for minutes without the writers' lock. Meanwhile it holds a file open, in which whoever teaches the
old model leaves the same lessons for the new one.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from nbspam.features.extractor import Extractor
from nbspam.features.samples import Sample, prepare
from nbspam.mail.message import Message
from nbspam.model.writing import LESSONS, as_model_error, beside, locked, opened_beside


class Lesson(NamedTuple):
    label: str  # Empty to forget the message.
    raw: bytes | str
    occurrence: int = 0  # As in a store's entry.

    def sample(self, extractor: Extractor) -> Sample:
        [sample] = prepare(extractor, [Message(self.raw, is_row=bool(self.occurrence))], self.label)
        return sample.as_row(self.occurrence) if self.occurrence else sample


def pass_on(path: str, lessons: Iterable[Lesson]) -> None:
    """To any rebuild that is under way. The caller holds the writers' lock."""
    if os.path.exists(beside(path, LESSONS)):
        import json

        with as_model_error(path), open(opened_beside(path, LESSONS), "w") as file:
            for label, raw, occurrence in lessons:
                text = raw if isinstance(raw, str) else raw.decode("latin-1")
                # A line that a kill cut short must not take the next one with it.
                file.write("\n" + json.dumps([label, text, isinstance(raw, str), occurrence]))


@contextmanager
def collecting_lessons(path: str) -> Iterator[Iterator[Lesson]]:
    """Gives those that have been passed on by the time that they are read. Rebuilds share the file."""
    with locked(path):
        file = open(opened_beside(path, LESSONS), "rb")  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_SH)
        file.seek(0, os.SEEK_END)
    try:
        yield _read(file)
    finally:
        file.close()
        with locked(path):  # That removes the file once nobody holds it.
            pass


def _read(file: BinaryIO) -> Iterator[Lesson]:
    import json

    for line in file:
        with suppress(ValueError):
            label, text, is_text, occurrence = json.loads(line)
            yield Lesson(label, text if is_text else text.encode("latin-1"), occurrence)
