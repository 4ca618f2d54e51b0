"""A joblib backend whose workers are forked.

joblib's own backends each start a fresh interpreter or more, which costs up to a second. Forked workers also inherit
their work, with any model that it holds, so nothing big is pickled.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import Any

from joblib import ParallelBackendBase

from nbspam.printable import report

_work: list[Callable[[Any], Any]] = []


def run_inherited(argument: Any) -> Any:
    """In a worker, call the function that its backend was made with."""
    return _work[0](argument)


def _start_worker(work: Callable[[Any], Any]) -> None:
    _work.append(work)
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class ForkBackend(ParallelBackendBase):  # type: ignore[misc]
    supports_retrieve_callback = True

    def __init__(self, work: Callable[[Any], Any], jobs: int) -> None:
        super().__init__()
        self._jobs = jobs
        self._pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_worker, (work,))
        self._stopping = False
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        # The first task forks the workers. They keep Ctrl-C blocked, and are stopped by this process.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self._pool.submit(int)
            self._watcher.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def effective_n_jobs(self, n_jobs: int) -> int:
        return self._jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[Future[Any]], None]) -> Future[Any]:
        with self._workers_alive():
            future = self._pool.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        with self._workers_alive():
            return future.result()

    def terminate(self) -> None:
        self._stopping = True
        self._pool.shutdown(cancel_futures=True)

    @contextmanager
    def _workers_alive(self) -> Iterator[None]:
        try:
            yield
        except BrokenProcessPool:
            self._watcher.join()
            raise

    def _watch(self) -> None:
        """A worker killed in mid-reply leaves the pool unable even to stop. No model is being written, so leave."""
        wait([worker.sentinel for worker in multiprocessing.active_children()])
        if not self._stopping:
            report("a worker process was killed, perhaps for want of memory; try --jobs 1")
            os._exit(1)
