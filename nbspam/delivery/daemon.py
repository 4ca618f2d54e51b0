"""Connections: who is let in, how long they may take, and how the daemon stops."""

import asyncio
import os
import re
import resource
import select
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote_from_bytes
from weakref import WeakValueDictionary

from nbspam import limits
from nbspam.delivery.answers import PONG, Answer, Answers, Refusal, Request, check_size, parse_head
from nbspam.errors import NbspamError, report

_BACKLOG = 1024
_MAX_BYTES_HELD = 4 * limits.MESSAGE_BYTES
# A larger message goes to another thread, so that it does not hold up the rest.
_INLINE_BYTES = 100_000
_LEARNING_THREADS, _LOADING_THREADS = 4, 2
_LINGER_SECONDS = 1.0
_STOP_SECONDS = 3.0


@dataclass
class Policy:
    allow_learning: bool
    timeout: float
    max_clients: int
    quiet: bool = False


def unix_listener(path: str, mode: int) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    umask = os.umask(0o177)
    try:
        _remove_stale_socket(path)
        listener.bind(path)
        os.chmod(path, mode)
    except OSError as fault:
        raise NbspamError(f"cannot listen on {path}: {fault.strerror or fault}; give --socket another path") from None
    finally:
        os.umask(umask)
    return listener


def _remove_stale_socket(path: str) -> None:
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise NbspamError(f"{path} exists and is not a socket; give --socket another path")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            os.unlink(path)
            return
    raise NbspamError(f"another daemon is listening on {path}; stop it or give --socket another path")


def tcp_listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as fault:
        raise NbspamError(f"cannot listen on {host} port {port}: {fault.strerror}; give another --port") from None


def serve(listener: socket.socket, answers: Answers, policy: Policy) -> None:
    """Run until SIGTERM or SIGINT, then finish the requests in hand. SIGHUP has the models read again."""
    address = listener.getsockname()
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        asyncio.run(_Daemon(answers, policy).run(listener))
    finally:
        if isinstance(address, str):
            with suppress(OSError):
                os.unlink(address)


class _Daemon:
    def __init__(self, answers: Answers, policy: Policy) -> None:
        self.answers = answers
        self.policy = policy
        self.clients: dict[_Client, None] = {}  # Oldest first.
        self.bytes_held = 0
        self.large_messages = ThreadPoolExecutor(1)
        self.loading = ThreadPoolExecutor(_LOADING_THREADS)
        self.learning = ThreadPoolExecutor(_LEARNING_THREADS)
        # One TELL at a time for each model, so that a user with many to teach takes up one thread.
        self.turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.log = None if policy.quiet else RequestLog()

    async def run(self, listener: socket.socket) -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop.set)
        loop.add_signal_handler(signal.SIGHUP, self.answers.reload)
        address = listener.getsockname()
        server = await loop.create_server(lambda: _Client(self), sock=listener, backlog=_BACKLOG)
        report(f"listening on {address if isinstance(address, str) else f'{address[0]} port {address[1]}'}")
        await stop.wait()
        server.close()
        deadline = loop.time() + _STOP_SECONDS
        while self.clients and (loop.time() < deadline or any(client.working for client in self.clients)):
            await asyncio.sleep(0.02)
        for client in list(self.clients):
            client.refuse(Refusal("EX_TEMPFAIL", "the daemon is stopping"))

    def admit(self, client: "_Client") -> None:
        """When full, turn away whoever has been sending for longest: idle clients must not shut out prompt ones."""
        self.clients[client] = None
        if len(self.clients) > self.policy.max_clients:
            next(other for other in self.clients if other.sending).refuse(Refusal("EX_TEMPFAIL", "too many clients"))


class _Client(asyncio.Protocol):
    def __init__(self, daemon: _Daemon) -> None:
        self.sending = True
        self.working = False
        self._daemon = daemon
        self._received = bytearray()
        self._request: Request | None = None
        self._loop = asyncio.get_running_loop()
        self._started = self._loop.time()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        late = Refusal("EX_TEMPFAIL", "timed out waiting for the request")
        self._timer = self._loop.call_later(self._daemon.policy.timeout, self.refuse, late)
        self._daemon.admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.sending = False
        self._timer.cancel()
        if not self.working:
            self._release()

    def data_received(self, data: bytes) -> None:
        if self.sending:
            self._received += data
            self._daemon.bytes_held += len(data)
            self._advance(ended=False)

    def eof_received(self) -> bool:
        if self.sending:
            self._advance(ended=True)
        return self.working

    def refuse(self, refusal: Refusal) -> None:
        """Say why, and listen a little longer: closing on unread bytes would lose the reply."""
        if not self.sending and not self.working:
            return
        self.sending = self.working = False
        self._send_last(refusal.answer)
        self._release()
        self._abort_after(_LINGER_SECONDS)

    def _advance(self, ended: bool) -> None:
        try:
            request = self._request = self._request or parse_head(self._received)
            if request is None:
                if ended:
                    raise Refusal("EX_PROTOCOL", "the request is incomplete")
                return
            size = len(self._received) - request.start
            check_size(size)
            if self._daemon.bytes_held > _MAX_BYTES_HELD and size > _INLINE_BYTES:
                raise Refusal("EX_TEMPFAIL", "too many large messages at once")
            if request.verb == "TELL" and not self._daemon.policy.allow_learning:
                raise Refusal("EX_NOPERM", "learning over TCP needs --allow-learning")
        except Refusal as refusal:
            self.refuse(refusal)
            return
        if ended or (request.length is not None and size >= request.length):
            self._dispatch(request, size)

    def _dispatch(self, request: Request, size: int) -> None:
        self.sending = False
        self._timer.cancel()
        is_small = size <= _INLINE_BYTES and "compress" not in request.headers
        if request.verb != "TELL" and is_small and self._daemon.answers.is_ready(request):
            self._finish(self._answer(request))
            return
        self.working = True
        self._task = self._loop.create_task(self._work(request, is_small))

    async def _work(self, request: Request, is_small: bool) -> None:
        daemon = self._daemon
        if request.verb == "TELL":
            async with daemon.turns.setdefault(daemon.answers.model_path(request), asyncio.Lock()):
                answer = await self._loop.run_in_executor(daemon.learning, self._answer, request)
        else:
            threads = daemon.loading if is_small else daemon.large_messages
            answer = await self._loop.run_in_executor(threads, self._answer, request)
        self._finish(answer)

    def _answer(self, request: Request) -> Answer:
        if request.verb in ("PING", "SKIP"):
            return Answer(PONG if request.verb == "PING" else b"", "")
        try:
            return self._daemon.answers.answer(request, request.message(self._received))
        except Refusal as refusal:
            return refusal.answer
        except Exception as fault:
            report(f"cannot answer a {request.verb} request: {fault!r}")
            return Refusal("EX_SOFTWARE", "see the daemon's log").answer

    def _finish(self, answer: Answer) -> None:
        self.working = False
        if self._transport.is_closing():
            self._release()
            return
        self._send_last(answer)
        self._transport.close()
        self._abort_after(self._daemon.policy.timeout)

    def _send_last(self, answer: Answer) -> None:
        """Clients read until the stream ends, and closing alone would end it only on the loop's next turn."""
        with suppress(OSError):
            self._transport.write(answer.reply)
            self._transport.write_eof()
        if (log := self._daemon.log) and (request := self._request) and answer.outcome:
            seconds = self._loop.time() - self._started
            log.note(request.verb, request.user, answer.outcome, memoryview(self._received)[request.start :], seconds)

    def _abort_after(self, seconds: float) -> None:
        self._timer.cancel()
        self._timer = self._loop.call_later(seconds, self._transport.abort)

    def _release(self) -> None:
        self._daemon.clients.pop(self, None)
        self._daemon.bytes_held -= len(self._received)
        self._received = bytearray()


# A line on standard error for each request.

_MESSAGE_ID = re.compile(rb"(?im)^(?:message-id[ \t]*+:\s{0,100}+(\S{1,200})|\r?$)")
_HEADER_BYTES = 2**16
_PLAIN = "@<>+=/$!#&*{}|"
_STANDARD_ERROR = 2


class RequestLog:
    def __init__(self) -> None:
        self._dropped = 0

    def note(self, verb: str, user: str, outcome: str, raw: memoryview, seconds: float) -> None:
        """What a client or sender wrote is percent-encoded, so it can forge neither a line nor a field."""
        found = _MESSAGE_ID.search(raw, 0, _HEADER_BYTES)
        name = quote_from_bytes(user.encode()[:200], _PLAIN) or "-"
        identifier = quote_from_bytes(found[1], _PLAIN) if found and found[1] else "-"
        dropped = f" lines_dropped={self._dropped}" if self._dropped else ""
        line = f"nbspam: {verb} user={name} {outcome} bytes={len(raw)} ms={1000 * seconds:.1f} id={identifier}{dropped}"
        self._dropped += 1
        # A log that nobody reads, or a full disk, must not stop the mail.
        with suppress(OSError):
            if select.select([], [_STANDARD_ERROR], [], 0)[1]:
                os.write(_STANDARD_ERROR, line.encode() + b"\n")
                self._dropped = 0
