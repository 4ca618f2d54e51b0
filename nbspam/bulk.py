"""Reading many messages, on many cores."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from nbspam.errors import NbspamError, StoreError, report
from nbspam.features.extractor import Extractor, FeatureSpec, NamingExtractor
from nbspam.features.samples import Sample, prepare
from nbspam.features.vector import FeatureVector
from nbspam.mail.message import Message
from nbspam.stores.sources import Folder, Sources
from nbspam.stores.store import Entry

# Worker processes. They are forked, since each of joblib's would start a fresh interpreter, which takes up to a second.
# A forked worker also inherits its work, with any model that this holds, so nothing big is pickled.

_TASKS_PER_WORKER = 4
_work: list[Callable[[Any], Any]] = []


def _forked_map(work: Callable[[Any], Any], arguments: Iterable[Any], jobs: int) -> Iterator[Any]:
    """Like `map`, taking only a few arguments ahead of the results."""
    import multiprocessing  # These are slow to import, and `learn` loads this module for a single message.
    from concurrent.futures import Future, ProcessPoolExecutor
    from concurrent.futures.process import BrokenProcessPool

    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_worker, (work,))
    stopping = threading.Event()
    watcher = threading.Thread(target=_watch, args=(stopping,), daemon=True)
    # The first task forks the workers. They keep Ctrl-C blocked, and are stopped by this process.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        pool.submit(int)
        watcher.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    try:
        running: deque[Future[Any]] = deque()
        for argument in arguments:
            running.append(pool.submit(_run_inherited, argument))
            if len(running) >= _TASKS_PER_WORKER * jobs:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenProcessPool:
        watcher.join()
        raise
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


def _run_inherited(argument: Any) -> Any:
    return _work[0](argument)


def _start_worker(work: Callable[[Any], Any]) -> None:
    _work.append(work)
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _watch(stopping: threading.Event) -> None:
    """Exit if a worker is killed, since the pool may then hang. That is safe, as no model is being written."""
    from multiprocessing import active_children
    from multiprocessing.connection import wait

    wait([worker.sentinel for worker in active_children()])
    if not stopping.is_set():
        report("a worker process was killed, perhaps for want of memory; try --jobs 1")
        os._exit(1)


# Run a function over batches: here, on this machine's cores, or on a dask cluster.

Tag = TypeVar("Tag")
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Batch = list[tuple[Entry, Tag]]

_BATCH_MESSAGES, _BATCH_BYTES = 100, 4 * 2**20
_BATCHES_PER_WORKER = 32
_MIN_FOR_WORKERS = 400
_LOOK_AHEAD_BYTES = 8 * 2**20  # The workers are idle while this much is read or downloaded.
_MAX_JOBS = 256


class Workers:
    def __init__(
        self,
        jobs: int | None = None,
        cluster: str | None = None,
        progress: Callable[[int, int | None], None] = lambda done, total: None,
    ) -> None:
        """With no number of `jobs` it uses every core, unless the work is too small to repay starting them."""
        if jobs is not None and not (jobs == -1 or 1 <= jobs <= _MAX_JOBS):
            raise NbspamError(f"--jobs must be from 1 to {_MAX_JOBS}, or -1 for every core, not {jobs}")
        self.jobs, self.cluster, self.progress = jobs, cluster, progress

    def map(
        self, work: Callable[[list[Entry]], Outcome], items: Iterable[tuple[Entry, Tag]]
    ) -> Iterator[tuple[Batch[Tag], Outcome]]:
        """Each batch of the items, in order, with the result of `work` on its entries."""
        batches = _batches(items, _stored_size)
        ahead, total = _look_ahead(batches)
        if not ahead:
            return
        # Only the iterator holds the list, so that it is freed once it has been gone through.
        batches = chain(iter(ahead), batches)
        del ahead
        jobs = self.jobs or (1 if total is not None and total < _MIN_FOR_WORKERS else -1)
        waiting: deque[Batch[Tag]] = deque()

        def arguments() -> Iterator[list[Entry]]:
            for batch in batches:
                waiting.append(batch)
                yield [entry for entry, _ in batch]

        done = 0
        self.progress(done, total)
        results = _on_cluster(work, arguments(), self.cluster) if self.cluster else _here(work, arguments(), jobs)
        with closing(results):
            for result in results:
                batch = waiting.popleft()
                yield batch, result
                done += len(batch)
                self.progress(done, total)


def _here(work: Callable[[list[Entry]], Any], batches: Iterator[list[Entry]], jobs: int) -> Generator[Any]:
    if jobs == -1:
        import joblib  # It knows of containers' limits.

        jobs = joblib.cpu_count()
    yield from map(work, batches) if jobs == 1 else _forked_map(work, batches, jobs)


def _on_cluster(work: Callable[[list[Entry]], Any], batches: Iterator[list[Entry]], address: str) -> Generator[Any]:
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise NbspamError("--cluster needs dask; install nbspam with its `cluster` extra") from None
    try:
        client = Client(address, timeout=10)
        client.wait_for_workers(1, timeout=30)
    except (OSError, ValueError) as fault:
        raise NbspamError(f"cannot use the dask cluster at {address}: {fault}") from None
    with client, joblib.parallel_config(backend="dask"), joblib.Parallel(-1, batch_size=1) as parallel:
        while wave := list(islice(batches, _BATCHES_PER_WORKER * joblib.effective_n_jobs(-1))):
            # The cluster's machines need not see our files.
            yield from parallel(joblib.delayed(work)([entry.loaded() for entry in entries]) for entries in wave)


def _batches(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) >= _BATCH_MESSAGES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _stored_size(item: tuple[Entry, Tag]) -> int:
    return len(item[0].data)


def _look_ahead(batches: Iterator[Batch[Tag]]) -> tuple[list[Batch[Tag]], int | None]:
    """The first batches, and the number of messages if that was all of them."""
    ahead, size = [], 0
    for batch in batches:
        ahead.append(batch)
        size += sum(map(_stored_size, batch))
        if size > _LOOK_AHEAD_BYTES:
            return ahead, None
    return ahead, sum(map(len, ahead))


# From stores to samples or vectors, in bulk.

_worker = threading.local()


class Job:
    """The work that is sent to the workers. Each keeps one extractor for the job, and so reports a name only once."""

    def __init__(self, spec: FeatureSpec, keep_names: bool = False) -> None:
        self.spec, self.keep_names, self.token = spec, keep_names, os.urandom(8)

    def samples(self, entries: list[Entry]) -> tuple[list[Sample | str], bytes]:
        extractor = self._extractor(entries)
        samples: list[Sample | str] = []
        for outcome, marks in _converted(partial(prepare, extractor), entries):
            samples.append(outcome if isinstance(outcome, str) else outcome._replace(marks=marks))
        return samples, extractor.take_names() if isinstance(extractor, NamingExtractor) else b""

    def vectors(self, entries: list[Entry]) -> list[FeatureVector | str]:
        return [outcome for outcome, _ in _converted(self._extractor(entries).vectors, entries)]

    def _extractor(self, entries: list[Entry]) -> Extractor:
        """A lone message is spared importing numpy."""
        in_bulk = len(entries) > 1
        if getattr(_worker, "token", None) != self.token or (in_bulk and not _worker.extractor.in_bulk):
            make = NamingExtractor if self.keep_names else Extractor
            _worker.token, _worker.extractor = self.token, make(self.spec, in_bulk)
        extractor: Extractor = _worker.extractor
        return extractor


def _converted(
    convert: Callable[[list[Message]], list[Outcome]], entries: list[Entry]
) -> Iterator[tuple[Outcome | str, int]]:
    """Each entry's outcome, or why it has none, and its marks."""
    # The size of a file shows only once it is read, so the entries may need splitting again.
    for batch in _batches(map(_parsed, entries), _stored_size):
        outcomes = iter(convert([message for _, message in batch if isinstance(message, Message)]))
        for entry, message in batch:
            yield next(outcomes) if isinstance(message, Message) else message, entry.marks


def _parsed(entry: Entry) -> tuple[Entry, Message | str]:
    entry = entry.loaded()
    try:
        return entry, entry.message()
    except StoreError as fault:
        return entry, str(fault)


def read_samples(
    sources: Sources,
    spec: FeatureSpec,
    workers: Workers,
    note_names: Callable[[bytes], None] | None = None,
    entries: Iterable[tuple[Entry, Folder]] | None = None,
) -> Iterator[tuple[Sample, Entry, Folder]]:
    """Each message that can be read, in order, labelled by its folder. `entries` are the sources' own, or some."""

    def batches() -> Iterator[tuple[Batch[Folder], list[Sample | str]]]:
        job = Job(spec, keep_names=note_names is not None)
        for batch, (samples, names) in workers.map(job.samples, sources.entries() if entries is None else entries):
            if note_names:
                note_names(names)
            yield batch, samples
        vars(_worker).clear()  # This frees the extractor's caches.

    for sample, entry, folder in readable(sources, batches()):
        sample = sample.as_row(entry.occurrence) if entry.occurrence else sample
        yield sample._replace(label=folder.label), entry._replace(data=b""), folder


def readable(
    sources: Sources, results: Iterable[tuple[Batch[Folder], list[Outcome | str]]]
) -> Iterator[tuple[Outcome, Entry, Folder]]:
    """Yield each message's outcome. One that is a string says why the message is unreadable, and is only noted."""
    for batch, outcomes in results:
        for (entry, folder), outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, str):
                sources.note_unreadable(entry, folder, outcome)
            else:
                yield outcome, entry, folder
    sources.check_not_empty()
