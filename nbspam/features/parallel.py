"""From stores to samples or vectors, in bulk."""

import os
from _thread import _local as ThreadLocal  # Importing threading would slow `learn`.
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from nbspam.errors import StoreError
from nbspam.features.extractor import Extractor, FeatureSpec, NamingExtractor
from nbspam.features.samples import Sample, prepare
from nbspam.features.vector import FeatureVector
from nbspam.features.workers import Batch, Outcome, Workers
from nbspam.mail.message import Message
from nbspam.stores.sources import Folder, Sources
from nbspam.stores.store import Entry

_STAGE_BYTES = 4 * 2**20
_worker = ThreadLocal()


class Job:
    """Sent to the workers. Each keeps an extractor for as long as the job lasts, since it gives each name once."""

    def __init__(self, spec: FeatureSpec, keep_names: bool = False) -> None:
        self.spec, self.keep_names, self.token = spec, keep_names, os.urandom(8)

    def samples(self, entries: list[Entry]) -> tuple[list[Sample | str], bytes]:
        extractor = self._extractor(entries)
        marks: list[int] = []
        prepared = _each(partial(prepare, extractor), entries, marks.append)
        samples = [
            each if isinstance(each, str) else each._replace(marks=mark)
            for each, mark in zip(prepared, marks, strict=True)
        ]
        return samples, extractor.take_names() if isinstance(extractor, NamingExtractor) else b""

    def vectors(self, entries: list[Entry]) -> list[FeatureVector | str]:
        return _each(self._extractor(entries).vectors, entries)

    def _extractor(self, entries: list[Entry]) -> Extractor:
        """A lone message is spared importing numpy."""
        in_bulk = len(entries) > 1
        if getattr(_worker, "token", None) != self.token or (in_bulk and not _worker.extractor.in_bulk):
            make = NamingExtractor if self.keep_names else Extractor
            _worker.token, _worker.extractor = self.token, make(self.spec, in_bulk)
        extractor: Extractor = _worker.extractor
        return extractor


def _each(
    convert: Callable[[list[Message]], list[Outcome]],
    entries: list[Entry],
    note_marks: Callable[[int], None] | None = None,
) -> list[Outcome | str]:
    """Each entry's outcome, or why it has none."""
    outcomes: list[Outcome | str] = []
    for parsed in _parsed(entries, note_marks):
        converted = iter(convert([message for message in parsed if isinstance(message, Message)]))
        outcomes += [next(converted) if isinstance(message, Message) else message for message in parsed]
    return outcomes


def _parsed(entries: list[Entry], note_marks: Callable[[int], None] | None) -> Iterator[list[Message | str]]:
    messages: list[Message | str] = []
    size = 0
    for entry in map(Entry.loaded, entries):
        if note_marks:
            note_marks(entry.marks)
        try:
            messages.append(message := entry.message())
            size += len(message.root.data)
        except StoreError as fault:
            messages.append(str(fault))
        if size > _STAGE_BYTES:
            yield messages
            messages, size = [], 0
    yield messages


def read_samples(
    sources: Sources,
    spec: FeatureSpec,
    workers: Workers,
    note_names: Callable[[bytes], None] | None = None,
    entries: Iterable[tuple[Entry, Folder]] | None = None,
) -> Iterator[tuple[Sample, Entry, Folder]]:
    """Each message that can be read, in order, labelled by its folder. `entries` are the sources' own, or some."""

    def batches() -> Iterator[tuple[Batch[Folder], list[Sample | str]]]:
        for batch, (samples, names) in workers.map(
            Job(spec, note_names is not None).samples, sources.entries() if entries is None else entries
        ):
            if note_names:
                note_names(names)
            yield batch, samples
        vars(_worker).clear()

    for sample, entry, folder in readable(sources, batches()):
        sample = sample.as_row(entry.occurrence) if entry.occurrence else sample
        yield sample._replace(label=folder.label), entry._replace(data=b""), folder


def readable(
    sources: Sources, results: Iterable[tuple[Batch[Folder], list[Outcome | str]]]
) -> Iterator[tuple[Outcome, Entry, Folder]]:
    """Note the outcomes that are the cause of a failure, and pass on the rest."""
    for batch, outcomes in results:
        for (entry, folder), outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, str):
                sources.note_unreadable(entry, folder, outcome)
            else:
                yield outcome, entry, folder
    sources.check_not_empty()
