"""`train` as the commands run it. From a server it learns in stages, newest first, and only so much in a day."""

import math
import os
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from types import FrameType
from typing import Any

from nbspam.bulk import Workers
from nbspam.errors import ModelError, StoreError, report
from nbspam.model.file import OUTLINE, open_file
from nbspam.stores.roles import SKIP
from nbspam.stores.sources import Downloads, Fetch, Folder, Item, Sources, store_at
from nbspam.stores.store import DAILY_BYTES, Allowance, Cache
from nbspam.training.moves import sort_log_of
from nbspam.training.train import Training, TrainingOptions, train

_FIRST_SLICE, _USUAL_SLICE = 25, 200
_FEW_MESSAGES = 25  # So few are quickly downloaded, so they need no stage of their own and no care over Ctrl-C.
_STAGE_SECONDS = 10  # Of waiting for the server in the first stage. Each later one is twice as long as the last.
_LARGE_BYTES = 10**6  # A message that is larger teaches no more than a small one.
# Judging doubtful mail again means downloading it again, so that waits until this many more messages are learnt.
_REVISIT_EVERY = 50


def has_learnt(path: str, mailbox: str) -> bool:
    """Whether the model has been trained on a store that has the mailbox with this key."""
    with suppress(ModelError):
        labelling = open_file(path, OUTLINE).labelling
        for key in (*labelling.stores, *labelling.paths):
            with suppress(StoreError):
                if store_at(key).holds(mailbox):
                    return True
    return False


def train_in_stages(
    path: str, sources: Sources, request: TrainingOptions, workers: Workers, seconds: float = math.inf
) -> Training:
    """Train, and save after each stage. After so many `seconds` of downloading, the rest is left for a later run."""
    sources.sort_log, sources.cache = sort_log_of(path), Cache(path)
    if not any(store.is_remote for store, _ in sources.stores.values()):
        return train(path, sources, request, workers)
    progress, new, moved = sources.downloads.progress, Counter[str](), Counter[str]()
    if request.rebuild:
        # It replaces the model only when it is whole.
        sources.downloads = _Rationed(progress, sources.cache, is_rebuild=True)
        return train(path, sources, request, workers)
    stage_seconds: float = _STAGE_SECONDS
    while True:
        learnt, limit = _messages_learnt(path), min(stage_seconds, seconds)
        stage = sources.downloads = _Stage(progress, sources.cache, learnt, limit, request.list_set_aside)
        try:
            training = train(path, sources, request, workers)
        except StoreError:
            # An interrupted download may hold only one class. Then the interruption is the error to report.
            stage.end()
            raise
        finally:
            stage.release_signals()
        stage.end(f"the model keeps {sum(training.model.messages):,} messages, and the next `train` goes on from there")
        for folder in sources.folders:
            # The report counts all the stages so far.
            new[folder.title] += folder.new
            moved[folder.title] += folder.moved
            folder.new, folder.moved = new[folder.title], moved[folder.title]
        request = replace(request, dropped_roles=())  # This stage has dropped them.
        stage_seconds, seconds = 2 * stage_seconds, seconds - stage.waited
        if not stage.is_paused or seconds <= 0:
            return training


class _Interrupted(BaseException):
    pass


class _Rationed(Downloads):
    """Downloads the newest mail first, up to each account's daily allowance, and small new mail even beyond it."""

    def __init__(self, progress: Callable[[int, int], None], cache: Cache, is_rebuild: bool = False) -> None:
        super().__init__(progress)
        self._cache, self._is_rebuild = cache, is_rebuild
        self.planned = self.first_turn = 0

    def wanted(self, items: Sequence[Item], fetch: Fetch) -> Iterator[Item]:
        by_folder: dict[Folder, list[Item]] = defaultdict(list)
        for item in items:
            by_folder[item[1]].append(item)
        backlog = {entry.location for folder, members in by_folder.items() for entry, _ in members[: folder.backlog]}
        latest = {entry.location for members in by_folder.values() for entry, _ in members[-_USUAL_SLICE:]} - backlog
        stores = {folder.store.account_key: folder.store for folder in by_folder}
        allowances = {key: Allowance(self._cache, "train", key) for key in stores}
        left: dict[str, float] = {key: allowance.left for key, allowance in allowances.items()}
        if self._is_rebuild:
            left = {key: DAILY_BYTES if store.is_rationed() else math.inf for key, store in stores.items()}
        ordered, self.first_turn = _newest_first(by_folder.values())
        planned = []
        for entry, folder in ordered:
            folder.postponed += 1
            is_known_or_small = folder.wanted < folder.messages or folder.wanted <= _FIRST_SLICE
            is_news = is_known_or_small and entry.location in latest and entry.size < _LARGE_BYTES
            if entry.problem or entry.size <= left[folder.store.account_key] or is_news:
                left[folder.store.account_key] -= entry.size
                planned.append((entry, folder))
        self.planned = len(planned)
        try:
            for entry, folder in super().wanted(planned, fetch):
                folder.postponed -= 1
                if entry.data:
                    allowances[folder.store.account_key].spend(entry.size)
                    self.backlog += entry.location in backlog
                yield entry, folder
        finally:
            for allowance in allowances.values():
                allowance.save()


class _Stage(_Rationed):
    """Ends the download early, as if that were all the mail: on a failure or a signal, or to save what has come."""

    def __init__(
        self, progress: Callable[[int, int], None], cache: Cache, learnt: int, seconds: float, revisits: bool
    ) -> None:
        super().__init__(progress, cache)
        self.is_paused, self.waited = False, 0.0
        self._learnt, self._seconds, self._always_revisits = learnt, seconds, revisits
        self._taken = 0  # How many of the messages that have come can be learnt.
        self._is_waiting = False
        self._fault: StoreError | None = None
        self._signal = 0
        self._handlers: dict[int, Any] = {}

    def wanted(self, items: Sequence[Item], fetch: Fetch) -> Iterator[Item]:
        """Yield messages until the stage's time is up, and then pause, so that they are learnt and saved."""
        for done, (entry, folder) in enumerate(self._until_stopped(super().wanted(items, fetch)), 1):
            yield entry, folder
            self._taken += folder.label != SKIP and not entry.problem
            if done == 1 and len(items) > _FEW_MESSAGES:
                self._catch_signals()
            each_folder_had_a_turn, much_is_left = done >= self.first_turn, self.planned - done > _FEW_MESSAGES
            if self.waited > self._seconds and self._taken and each_folder_had_a_turn and much_is_left:
                self.is_paused = True
                return

    def again(self, items: Sequence[Item], fetch: Fetch) -> Iterable[Item]:
        is_due = self._learnt % _REVISIT_EVERY + self._taken >= _REVISIT_EVERY and not self.is_paused
        return self._until_stopped(iter(fetch(items))) if is_due or self._always_revisits else ()

    def release_signals(self) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def end(self, kept: str = "") -> None:
        """Let whatever cut the stage short take its course."""
        self.release_signals()
        if kept and (self._signal or self._fault):
            report(kept)
        if self._signal:
            signal.raise_signal(self._signal)
        if self._fault:
            raise self._fault

    def _until_stopped(self, items: Iterator[Item]) -> Iterator[Item]:
        while not (self._signal or self._fault):
            started = time.monotonic()
            try:
                self._is_waiting = True
                item = next(items, None)
                self._is_waiting = False
            except _Interrupted:
                return
            except StoreError as fault:
                self._is_waiting, self._fault = False, fault
                if not self._taken:
                    raise
                return
            self.waited += time.monotonic() - started
            if item is None:
                return
            yield item

    def _catch_signals(self) -> None:
        process = os.getpid()

        def stop(number: int, _: FrameType | None) -> None:
            # Forked workers inherit this, and must finish their work.
            if os.getpid() == process:
                self._signal = number
                self.release_signals()
                report("stopping once the mail that has been downloaded is learnt; interrupt again to stop at once")
                if self._is_waiting:
                    raise _Interrupted

        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:
                self._handlers[number] = signal.signal(number, stop)


def _messages_learnt(path: str) -> int:
    return sum(open_file(path, OUTLINE).messages) if os.path.exists(path) else 0


def _newest_first(folders: Iterable[list[Item]]) -> tuple[list[Item], int]:
    """Order the mail in slices that can each be fetched at once, and count the messages of the first turn.

    The first turn has one slice of every folder, so that even a short run learns each class. Large messages come last.
    """
    slices, first_turn = [], 0
    for members in folders:
        # Those that reached the folder last may be old, and moved there by the owner.
        rest = sorted(members[:-_FIRST_SLICE], key=lambda item: item[0].date)
        ordered = (rest + members[-_FIRST_SLICE:])[::-1]
        for is_large in (False, True):
            alike, start = [item for item in ordered if (item[0].size >= _LARGE_BYTES) == is_large], 0
            while part := alike[start : start + _slice_size(start)]:
                slices.append(((is_large, start > 0, -(part[0][0].date // 86_400), start), part))
                if not is_large and start == 0:
                    first_turn += len(part)
                start += len(part)
    slices.sort(key=lambda each: each[0])
    return [item for _, part in slices for item in part], first_turn


def _slice_size(earlier: int) -> int:
    """The size of a folder's next slice, given how many of its messages are in earlier ones.

    Each slice makes the server open the folder again, which is slow in a large one. So slices go on growing slowly.
    """
    return max(_FIRST_SLICE, min(earlier, _USUAL_SLICE), earlier // 5)
