"""From a store's entries to lessons or to scores, in bulk."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from nbspam.errors import StoreError
from nbspam.learning.lessons import Lesson, prepare
from nbspam.mail.message import Message
from nbspam.mail.stores.entry import Entry
from nbspam.model.state import Model
from nbspam.settings import Settings
from nbspam.text.features import Example, Extractor
from nbspam.verdict import Verdict
from nbspam.workers import Batch, Outcome, Tag, Workers

_STAGE_BYTES = 4 * 2**20
_worker = threading.local()


@dataclass
class _Job:
    """Sent to the workers. Each keeps an extractor for as long as the job lasts, since it gives each name once."""

    settings: Settings
    keep_names: bool
    token: bytes = field(default_factory=lambda: os.urandom(8))

    def lessons(self, entries: list[Entry]) -> tuple[list[Lesson | str], bytes]:
        extractor = self._extractor()
        return _each(partial(prepare, extractor), entries), extractor.take_names()

    def examples(self, entries: list[Entry]) -> list[Example | str]:
        return _each(self._extractor().examples, entries)

    def _extractor(self) -> Extractor:
        from nbspam.text.bulk import BulkExtractor

        if getattr(_worker, "token", None) != self.token:
            _worker.token, _worker.extractor = self.token, BulkExtractor(self.settings, self.keep_names)
        extractor: Extractor = _worker.extractor
        return extractor


def _each(convert: Callable[[list[Message]], list[Outcome]], entries: list[Entry]) -> list[Outcome | str]:
    """Each entry's outcome, or why it has none."""
    outcomes: list[Outcome | str] = []
    for parsed in _parsed(entries):
        converted = iter(convert([message for message in parsed if isinstance(message, Message)]))
        outcomes += [next(converted) if isinstance(message, Message) else message for message in parsed]
    return outcomes


def _parsed(entries: list[Entry]) -> Iterator[list[Message | str]]:
    messages: list[Message | str] = []
    size = 0
    for entry in entries:
        try:
            messages.append(message := entry.message())
            size += len(message.root.data)
        except StoreError as fault:
            messages.append(str(fault))
        if size > _STAGE_BYTES:
            yield messages
            messages, size = [], 0
    yield messages


def lessons(
    settings: Settings, items: Iterable[tuple[Entry, Tag]], workers: Workers, names: Callable[[bytes], None] | None
) -> Iterator[tuple[Entry, Tag, Lesson | str]]:
    """Each entry in order, with its unlabelled lesson or why it has none. `names` receives the features' names."""
    for batch, (outcomes, new_names) in workers.map(_Job(settings, names is not None).lessons, items):
        if names:
            names(new_names)
        for (entry, tag), outcome in zip(batch, outcomes, strict=True):
            yield entry, tag, outcome
    vars(_worker).clear()


def verdicts(
    model: Model, items: Iterable[tuple[Entry, Tag]], workers: Workers
) -> Iterator[tuple[Entry, Tag, Verdict | str]]:
    from nbspam.scoring import BulkScorer

    scorer, job = BulkScorer(model), _Job(model.settings, keep_names=False)

    def judged(examples: list[Example | str]) -> list[Verdict | str]:
        return [example if isinstance(example, str) else scorer.verdict(example) for example in examples]

    # Local workers share the model. A cluster only extracts, so the model never leaves this machine.
    results: Iterable[tuple[Batch[Tag], list[Verdict | str]]]
    if workers.cluster:
        results = ((batch, judged(examples)) for batch, examples in workers.map(job.examples, items))
    else:
        results = workers.map(lambda entries: judged(job.examples(entries)), items)
    for batch, outcomes in results:
        for (entry, tag), outcome in zip(batch, outcomes, strict=True):
            yield entry, tag, outcome
