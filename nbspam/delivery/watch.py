"""`sort --watch`: sort whenever an inbox changes, and learn from what the owner does."""

import math
import select
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property

from nbspam.bulk import Workers
from nbspam.delivery.sort import Outcome, Sorter
from nbspam.errors import ModelError, NbspamError, about, report
from nbspam.stores.login import Locked, Login
from nbspam.stores.sources import Source, Sources
from nbspam.stores.store import Unreachable, WrongPassword
from nbspam.training.stages import has_learnt, train_in_stages
from nbspam.training.train import TrainingOptions

# How long one turn of learning or sorting may spend on a server's older mail, while new mail waits.
BACKLOG_SECONDS = 30
# The time until learning again: a multiple of what the last took, and its least and most in seconds. It is short once
# the owner has done something in the inbox. Other folders are not watched, and wait for the long one.
_SHORT_WAIT, _LONG_WAIT = (5, 0, 120), (60, 30, 600)
_FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS, _SILENCE_FACTOR = 1, 300, 3
_PATIENCE_SECONDS = 10
# Some providers now and then refuse a password that is right.
_TRIES_OF_A_PASSWORD_THAT_WORKED = 3


@dataclass
class Watched:
    address: str
    open: Callable[[], Sorter]
    stamp: object = None  # The inbox's, from before it was last sorted. None if it is to be sorted anyway.
    inbox: dict[bytes, int] = field(default_factory=dict)
    look_at: float = 0.0
    pause: float = 0.0  # Since its last failure; 0 if it is working.
    refusals: int = 0  # Of its password, in a row.
    has_worked: bool = False
    is_mistaken: bool = False  # Whether waiting is unlikely to help.
    is_learnt: bool = False

    @cached_property
    def sorter(self) -> Sorter:
        return self.open()


class Watcher:
    """One process takes the stores in turn, and learns from all together, since a message may be in several."""

    def __init__(
        self,
        stores: Sequence[Watched],
        login: Login,
        tell: Callable[[Outcome], None],
        tell_learnt: Callable[[int, int], None],
    ) -> None:
        self._stores, self._login, self._tell, self._tell_learnt = stores, login, tell, tell_learnt
        # A longer wait is spent on the other stores.
        login.patience = _PATIENCE_SECONDS
        self._learn_at = self._may_learn_at = 0.0
        self._complaints: dict[str, set[str]] = {}

    def watch(self) -> None:
        """Run until SIGTERM or Ctrl-C, or until no store is left that can work without the owner's help."""
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with suppress(KeyboardInterrupt):
                while True:
                    self._work()
                    self._wait()
        finally:
            signal.signal(signal.SIGTERM, handler)

    def _work(self) -> None:
        """Sorting comes first, so that new mail is judged before it is learnt. But not in an account that is new."""
        is_due = time.monotonic() >= self._learn_at
        for store in self._stores:
            if time.monotonic() >= store.look_at or (is_due and not store.pause):
                self._look(store, is_due)
        working = [store for store in self._stores if not store.pause]
        if working and time.monotonic() >= self._learn_at:
            self._learn(working)

    def _look(self, store: Watched, sorts_anyway: bool) -> None:
        with self._waiting_out_failure(store):
            mailbox = store.sorter.mailbox
            mailbox.connect()
            stamp = mailbox.stamp()
            store.is_learnt = store.is_learnt or has_learnt(store.sorter.model_path, mailbox.key)
            if not store.is_learnt:
                self._learn_soon()
            elif stamp != store.stamp or sorts_anyway:
                self._sort(store)
                store.stamp, store.has_worked = stamp, True
            store.look_at, store.pause, store.refusals, store.is_mistaken = math.inf, 0, 0, False

    def _sort(self, store: Watched) -> None:
        try:
            summary = store.sorter.sort(self._tell)
        except ModelError as fault:
            self._complain("the model", [str(fault)])
            self._learn_soon()
            return
        self._complain("the model", [])
        self._complain(store.address, summary.complaints())
        if summary.rescued or not store.inbox.items() <= summary.inbox.items():
            self._learn_soon()
        store.inbox = summary.inbox

    def _learn_soon(self) -> None:
        self._learn_at = min(self._learn_at, self._may_learn_at)

    def _learn(self, stores: list[Watched]) -> None:
        started, sorter, is_collection = time.monotonic(), stores[0].sorter, False
        complaints: list[str] = []
        by_address = {store.sorter.mailbox.address: store for store in stores}
        sources = Sources(list(map(Source, by_address)), login=self._login, forgiving=True)
        try:
            request = TrainingOptions(base=sorter.options.base)
            training = train_in_stages(sorter.model_path, sources, request, Workers(), BACKLOG_SECONDS)
            is_collection = training.is_collection
        except (NbspamError, OSError) as fault:
            complaints = [] if fault in sources.failures.values() else [f"cannot learn: {fault}"]
        else:
            self._tell_learnt(sum(each.new for each in sources.folders), sum(each.moved for each in sources.folders))
        self._complain("learning", complaints)
        now = time.monotonic()
        took = 0 if is_collection else now - started
        self._may_learn_at, self._learn_at = (
            now + min(max(factor * took, least), most) for factor, least, most in (_SHORT_WAIT, _LONG_WAIT)
        )
        lacked_a_model = bool(self._complaints.get("the model"))
        for address, store in by_address.items():
            if address in sources.failures:
                self._fail(store, sources.failures[address])
            elif lacked_a_model or not store.is_learnt:
                # Even if there was nothing to learn, or the model cannot be written.
                store.is_learnt = True
                self._look(store, sorts_anyway=True)

    def _wait(self) -> None:
        """Wait until a server has news, or it is time to look at a store or to learn."""
        sockets, now = [], time.monotonic()
        for store in self._stores:
            if not store.pause:
                with self._waiting_out_failure(store):
                    # Learning has opened other folders, and mail may have come meanwhile.
                    has_changed = store.sorter.mailbox.stamp() != store.stamp and store.is_learnt
                    socket, seconds = (None, 0) if has_changed else store.sorter.mailbox.listen()
                    store.look_at = min(store.look_at, now + seconds)
                    if socket is not None:
                        sockets.append((socket, store))
        is_any_working = not all(store.pause for store in self._stores)
        until = min(self._learn_at if is_any_working else math.inf, *(store.look_at for store in self._stores))
        ready = select.select([socket for socket, _ in sockets], [], [], max(until - time.monotonic(), 0))[0]
        for socket, store in sockets:
            with self._waiting_out_failure(store):
                if store.sorter.mailbox.stop_listening():
                    store.stamp = None
                if store.stamp is None or socket in ready:
                    store.look_at = 0

    @contextmanager
    def _waiting_out_failure(self, store: Watched) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except BrokenPipeError:
            raise
        except (NbspamError, OSError) as fault:
            # The other stores have to wait for a server that is silent, so that is tried seldom.
            store.pause = max(store.pause, int(time.monotonic() - started) * _SILENCE_FACTOR)
            self._fail(store, fault)

    def _fail(self, store: Watched, fault: Exception) -> None:
        store.pause = min(2 * store.pause or _FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS)
        store.stamp = None
        pause = max(store.pause, fault.seconds if isinstance(fault, Unreachable) else 0)
        store.is_mistaken = not (store.has_worked or isinstance(fault, Unreachable | Locked))
        if isinstance(fault, WrongPassword):
            store.refusals += 1
            store.is_mistaken |= store.refusals >= _TRIES_OF_A_PASSWORD_THAT_WORKED
            pause = math.inf if store.is_mistaken else _MAX_PAUSE_SECONDS
        if all(each.is_mistaken for each in self._stores):
            raise fault
        store.look_at = time.monotonic() + pause
        then = "it is left out until the next start" if pause == math.inf else f"trying again in {pause:.0f} s"
        report(f"{about(store.address, fault, len(self._stores) > 1).removesuffix('; try again')}; {then}")

    def _complain(self, topic: str, complaints: list[str]) -> None:
        """Once for as long as each stands."""
        for complaint in complaints:
            if complaint not in self._complaints.get(topic, ()):
                report(complaint)
        self._complaints[topic] = set(complaints)
