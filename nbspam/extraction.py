"""Read messages and extract their features, on as many cores as the job deserves."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

from nbspam.errors import NbspamError, StoreError
from nbspam.learning.lessons import Lesson, prepare
from nbspam.mail.message import Message
from nbspam.mail.stores.entry import Entry
from nbspam.settings import Settings
from nbspam.text.features import Extractor

Tag = TypeVar("Tag")
Batch = list[tuple[Entry, Tag]]

_BATCH_MESSAGES, _BATCH_BYTES = 50, 2 * 2**20
_BATCHES_PER_WORKER = 16
_FEWEST_FOR_WORKERS = 400
_LOOK_AHEAD_BYTES = 64 * 2**20
_MOST_JOBS = 256

_worker = threading.local()


@dataclass
class Workers:
    jobs: int | None = None  # None uses every core, unless the job is too small to repay starting them.
    cluster: str | None = None
    progress: Callable[[int, int | None], None] = lambda done, total: None

    def __post_init__(self) -> None:
        if self.jobs is not None and not (self.jobs == -1 or 1 <= self.jobs <= _MOST_JOBS):
            raise NbspamError(f"--jobs must be from 1 to {_MOST_JOBS}, or -1 for every core, not {self.jobs}")

    def extract(
        self, settings: Settings, items: Iterable[tuple[Entry, Tag]], names: Callable[[bytes], None] | None = None
    ) -> Iterator[tuple[Entry, Tag, Lesson | str]]:
        """Each entry in order, with its features or why it has none. Only a learner gives `names` and gets identities."""
        batches = _batches(items)
        ahead, total = _look_ahead(batches)
        batches = chain(ahead, batches)
        jobs = self.jobs or (1 if total is not None and total < _FEWEST_FOR_WORKERS else -1)
        job, done = (os.urandom(8), settings, names is not None), 0
        with self._mapper(jobs if ahead else 1) as (run, width):
            while wave := list(islice(batches, width)):
                results = run([(job, [self._sendable(entry) for entry, _ in batch]) for batch in wave])
                for batch, (outcomes, new_names) in zip(wave, results, strict=True):
                    if names:
                        names(new_names)
                    for (entry, tag), outcome in zip(batch, outcomes, strict=True):
                        yield entry, tag, outcome
                    done += len(batch)
                self.progress(done, total)
        vars(_worker).clear()

    def _sendable(self, entry: Entry) -> Entry:
        """A cluster's workers need not see our files."""
        try:
            return entry._replace(data=entry.read()) if self.cluster else entry
        except StoreError as fault:
            return entry._replace(problem=str(fault))

    @contextmanager
    def _mapper(self, jobs: int) -> Iterator[tuple[Callable[[list[Any]], list[Any]], int]]:
        """A function that runs tasks, and how many to give it at a time."""
        if jobs == 1 and not self.cluster:
            yield lambda tasks: [_extract_batch(*task) for task in tasks], 1
            return
        import joblib

        with ExitStack() as stack:
            if self.cluster:
                stack.enter_context(_dask_client(self.cluster))
                stack.enter_context(joblib.parallel_config(backend="dask"))
                jobs = -1
            else:
                stack.enter_context(joblib.parallel_config(backend=os.environ.get("NBB", "multiprocessing")))
            parallel = stack.enter_context(joblib.Parallel(jobs, batch_size=1, pre_dispatch="all", max_nbytes=None))
            width = _BATCHES_PER_WORKER * max(joblib.effective_n_jobs(jobs), 1)
            yield lambda tasks: parallel(joblib.delayed(_extract_batch)(*task) for task in tasks), width


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise NbspamError("--cluster needs dask; install nbspam with its `cluster` extra") from None
    try:
        client = Client(address, timeout=10)
        client.wait_for_workers(1, timeout=30)
    except (OSError, ValueError) as fault:
        raise NbspamError(f"cannot use the dask cluster at {address}: {fault}") from None
    return client


def _batches(items: Iterable[tuple[Entry, Tag]]) -> Iterator[Batch[Tag]]:
    batch: Batch[Tag] = []
    size = 0
    for item in items:
        batch.append(item)
        size += len(item[0].data or b"")
        if len(batch) >= _BATCH_MESSAGES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _look_ahead(batches: Iterator[Batch[Tag]]) -> tuple[list[Batch[Tag]], int | None]:
    """As many batches as fit in memory, and the number of messages if that was all of them."""
    ahead, size = [], 0
    for batch in batches:
        ahead.append(batch)
        if (size := size + sum(len(entry.data or b"") for entry, _ in batch)) > _LOOK_AHEAD_BYTES:
            return ahead, None
    return ahead, sum(map(len, ahead))


def _extract_batch(job: tuple[bytes, Settings, bool], entries: list[Entry]) -> tuple[list[Lesson | str], bytes]:
    token, settings, for_learning = job
    # A worker gives each name once, so its caches must not outlive the job.
    if getattr(_worker, "token", None) != token:
        _worker.token, _worker.extractor = token, Extractor(settings)
    extractor: Extractor = _worker.extractor
    outcomes: list[Lesson | str] = []
    for entry in entries:
        try:
            message = Message(entry.read())
        except StoreError as fault:
            outcomes.append(str(fault))
            continue
        outcomes.append(prepare(extractor, message) if for_learning else Lesson(0, 0, extractor.example(message), ""))
    names = extractor.take_names()
    return outcomes, names if for_learning else b""
