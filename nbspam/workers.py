"""Run a function over batches: here, on this machine's cores, or on a dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

from nbspam.errors import NbspamError
from nbspam.mail.stores.entry import Entry

Tag = TypeVar("Tag")
Outcome = TypeVar("Outcome")
Batch = list[tuple[Entry, Tag]]

_BATCH_MESSAGES, _BATCH_BYTES = 100, 4 * 2**20
_BATCHES_PER_WORKER = 32
_FEWEST_FOR_WORKERS = 400
_LOOK_AHEAD_BYTES = 64 * 2**20
_MOST_JOBS = 256


@dataclass
class Workers:
    jobs: int | None = None  # None uses every core, unless the job is too small to repay starting them.
    cluster: str | None = None
    progress: Callable[[int, int | None], None] = lambda done, total: None

    def __post_init__(self) -> None:
        if self.jobs is not None and not (self.jobs == -1 or 1 <= self.jobs <= _MOST_JOBS):
            raise NbspamError(f"--jobs must be from 1 to {_MOST_JOBS}, or -1 for every core, not {self.jobs}")

    def map(
        self, work: Callable[[list[Entry]], Outcome], items: Iterable[tuple[Entry, Tag]]
    ) -> Iterator[tuple[Batch[Tag], Outcome]]:
        """Each batch of the items, in order, with the result of `work` on its entries."""
        batches = _batches(items)
        ahead, total = _look_ahead(batches)
        if not ahead:
            return
        batches = chain(iter(ahead), batches)
        del ahead
        jobs = self.jobs or (1 if total is not None and total < _FEWEST_FOR_WORKERS else -1)
        runner = _on_cluster(work, self.cluster) if self.cluster else _here(work) if jobs == 1 else _forked(work, jobs)
        done = 0
        with runner as (run, width):
            self.progress(done, total)
            while wave := list(islice(batches, width)):
                yield from zip(wave, run([[entry for entry, _ in batch] for batch in wave]), strict=True)
                self.progress(done := done + sum(map(len, wave)), total)


# A function that runs a wave of batches, and the number of batches in a wave.
_Runner = Iterator[tuple[Callable[[list[list[Entry]]], Iterable[Any]], int]]


@contextmanager
def _here(work: Callable[[list[Entry]], Any]) -> _Runner:
    yield lambda wave: map(work, wave), 1


@contextmanager
def _forked(work: Callable[[list[Entry]], Any], jobs: int) -> _Runner:
    import joblib

    from nbspam.forking import ForkBackend, run_inherited

    jobs = joblib.cpu_count() if jobs == -1 else jobs
    if jobs == 1:
        yield lambda wave: map(work, wave), 1
        return
    with joblib.Parallel(jobs, ForkBackend(work, jobs), batch_size=1, pre_dispatch="all") as parallel:
        yield lambda wave: parallel(map(joblib.delayed(run_inherited), wave)), _BATCHES_PER_WORKER * jobs


@contextmanager
def _on_cluster(work: Callable[[list[Entry]], Any], address: str) -> _Runner:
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

        def run(wave: list[list[Entry]]) -> Any:
            # The cluster's machines need not see our files.
            return parallel(joblib.delayed(work)([entry.loaded() for entry in entries]) for entries in wave)

        yield run, _BATCHES_PER_WORKER * joblib.effective_n_jobs(-1)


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
