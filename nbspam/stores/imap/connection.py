"""Talking to an IMAP server: reading its replies, signing in, and coping with refusals and lost connections."""

import atexit
import hmac
import imaplib
import ipaddress
import re
import socket
import ssl
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

from imapclient import IMAPClient, imap4, tls
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, IMAPClientReadOnlyError, ProtocolError
from imapclient.response_parser import parse_response

from nbspam import __version__
from nbspam.errors import StoreError, report
from nbspam.stores.login import Account, Login
from nbspam.stores.store import Dropped, Refused, Unreachable, WrongPassword

# The client. IMAPClient and imaplib understand only some legal forms of certain replies, so we read those ourselves.

Items = dict[bytes, Any]

# A reply's tag, number, name and response code. What follows a literal starts with a space or a bracket instead.
_KEYWORDS = re.compile(rb"(?:\*|[A-Z]+\d+) (?:\d+ )?[A-Za-z-]+(?: \[[A-Za-z-]+)?")
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_LISTED = rb"(?i)\(([^)]*)\) +(NIL|%s) +(%s|\S+)" % (_QUOTED, _QUOTED)
_NEWS = {"EXISTS", "EXPUNGE", "FETCH"}
_NUMBERS = "UIDVALIDITY", "UIDNEXT", "EXISTS", "HIGHESTMODSEQ"


class _AnyCase(imaplib.IMAP4):
    def readline(self) -> bytes:
        line = super().readline()
        return found[0].upper() + line[found.end() :] if (found := _KEYWORDS.match(line)) else line


class _Plain(_AnyCase, imap4.IMAP4WithTimeout):  # type: ignore[misc]
    pass


class _Tls(_AnyCase, tls.IMAP4_TLS):  # type: ignore[misc]
    pass


class Client(IMAPClient):  # type: ignore[misc]
    def _create_IMAP4(self) -> imaplib.IMAP4:
        self.folder_encode = False
        if self.ssl:
            return _Tls(self.host, self.port, self.ssl_context, self._timeout.connect)  # type: ignore[call-arg]
        return _Plain(self.host, self.port, self._timeout.connect)

    def folders(self) -> Iterator[tuple[set[bytes], str, str]]:
        """Each folder's attributes in lower case, separator and name, without any extension data."""
        for reply in self._command_and_check("list", '""', '"*"'):
            line, literal = reply if isinstance(reply, tuple) else (reply or b"", None)
            if found := re.match(_LISTED, line):
                separator = "" if found[2].upper() == b"NIL" else _unquoted(found[2])
                name = literal.decode(errors="replace") if found[3].startswith(b"{") else _unquoted(found[3])
                yield set(found[1].lower().split()), separator, name

    def prefixes(self) -> list[list[str]]:
        """The prefixes of the three namespaces: the owner's, other users', and the shared one."""
        kinds = parse_response(self._command_and_check("namespace"))
        return [
            [each[0].decode(errors="replace") for each in kind] if isinstance(kind, tuple) else [] for kind in kinds
        ]

    def open_folder(self, mailbox: str, writable: bool) -> tuple[int, ...]:
        """Its UIDVALIDITY, UIDNEXT, number of messages and HIGHESTMODSEQ, or 0 for any that is not told."""
        self._command_and_check("select", self._normalise_folder(mailbox), not writable)
        told = (self._imap.untagged_responses.get(name, [b"0"])[-1] for name in _NUMBERS)
        return tuple(int(value.partition(b"]")[0]) for value in told)

    def folder_numbers(self, mailbox: str) -> tuple[int, ...]:
        """The same numbers as `open_folder` gives, without opening it. The server must have CONDSTORE."""
        names = [name.replace("EXISTS", "MESSAGES") for name in _NUMBERS]
        replies = self._command_and_check("status", self._normalise_folder(mailbox), f"({' '.join(names)})")
        told = dict(re.findall(rb"(\w+) (\d+)", (replies[-1] or b"").rpartition(b"(")[2].upper()))
        return tuple(int(told.get(name.encode(), 0)) for name in names)

    def uids_at(self, first: int, last: int) -> list[int]:
        replies = self._command_and_check("search", f"{first}:{last}", uid=True)
        return [int(uid) for reply in replies for uid in (reply or b"").partition(b"(")[0].split()]

    def items_of(self, uids: Sequence[int | str], names: str, changed_since: int = 0) -> dict[int, Items]:
        """Fetch these items of each message, by UID. Unasked news of flags has no UID, and is left out."""
        modifier = f"(CHANGEDSINCE {changed_since})" if changed_since else None
        # Not imaplib's `uid`, which takes no modifier in Python 3.14.
        status, text = self._imap._simple_command("UID", "FETCH", ",".join(map(str, uids)), f"({names})", modifier)
        replies = self._imap.untagged_responses.pop("FETCH", [])
        self._checkok("fetch", status, text)
        found: dict[int, Items] = {}
        for reply in parse_response(replies)[1::2]:
            items = {name.upper(): value for name, value in zip(reply[::2], reply[1::2], strict=True)}
            if b"UID" in items:
                given = {name: value for name, value in items.items() if value not in (None, b"nil", b"Nil")}
                found.setdefault(items[b"UID"], {}).update(given)
        return found

    def start_idling(self) -> bool:
        """Say whether news came first."""
        for name in _NEWS:
            self._imap.untagged_responses.pop(name, None)
        self._idle_tag = self._imap._command("IDLE")
        while self._imap._get_response():
            if self._imap.tagged_commands[self._idle_tag]:
                raise self.Error(f"IDLE failed: {self._imap.tagged_commands.pop(self._idle_tag)}")
        return not _NEWS.isdisjoint(self._imap.untagged_responses)

    def stop_idling(self) -> bool:
        """Say whether there was news."""
        self._imap.send(b"DONE\r\n")
        self._imap._command_complete("IDLE", self._idle_tag)
        return not _NEWS.isdisjoint(self._imap.untagged_responses)


def _unquoted(word: bytes) -> str:
    return (re.sub(rb"\\(.)", rb"\1", word[1:-1]) if word.startswith(b'"') else word).decode(errors="replace")


# One logged-in connection, which is made again when it is lost. IMAPClient's errors become ours here.

Answer = TypeVar("Answer")

_CONNECT_SECONDS, _REPLY_SECONDS, _LOGOUT_SECONDS = 20, 120, 2
_PAUSES, _SILENT_PAUSE = (1, 2, 4, 8), 10
_QUOTED_CHARACTERS = 300
_LONG_BASE64 = r"[A-Za-z0-9+/]{32,}"
_HOSTNAME_MISMATCH = 62  # OpenSSL's code.
# How providers say that the whole account must wait.
_OVERLOADED = (
    r"(?i)backoff|throttl|but not connected|too many \w* ?connections|number of connections|rate limit|bandwidth"
)
# These codes, mostly from RFC 5530, may mean the same, or else a lasting fault of one folder or message.
_UNAVAILABLE = r"(?i)\[(?:UNAVAILABLE|INUSE|SERVERBUG|LIMIT)\]|try again later|temporar"


class _Busy(Unreachable):
    """The server has done nothing, and asks for patience."""


class _Unavailable(_Busy, Refused):
    """A refusal that may pass. The request is tried again as if the server were busy, and fails if this lasts."""


class Connection:
    def __init__(self, account: Account, login: Login) -> None:
        self.account, self._login = account, login
        self._client: Client | None = None
        self._secret = self._mechanism = ""
        self._selected: tuple[str, bool] | None = None
        self._numbers: tuple[int, ...] = ()

    def open(self) -> None:
        self.change(lambda client: None)

    def close(self) -> None:
        """Log out without sending CLOSE, which would expunge deleted mail."""
        if self._client is not None:
            with suppress(IMAPClientError, OSError, ValueError):
                self._client.socket().settimeout(_LOGOUT_SECONDS)
                self._client.logout()
            self._drop()

    @contextmanager
    def session(self) -> Iterator[Client]:
        """Raises Refused if the server says no, and Unreachable if what it did is not known."""
        try:
            client = self._client or self._logged_in()
        except BaseException:
            self._drop()
            raise
        try:
            yield client
        except StoreError:
            raise
        except BaseException as fault:
            host, words = self.account.host, self._in_words(fault)
            if _is_refusal(fault) and not re.search(_OVERLOADED, words):
                # `messages.py` finds out which message a FETCH fails for, and that one can wait for the next run.
                may_pass = re.search(_UNAVAILABLE, words) and not words.startswith("fetch")
                raise (_Unavailable if may_pass else Refused)(f"{host} said: {words}") from None
            # Part of a reply may still be on its way.
            self._drop()
            if isinstance(fault, ProtocolError | ValueError | LookupError | TypeError | AttributeError):
                raise Dropped(f"closed the connection to {host}, whose reply is not IMAP ({words})") from None
            if not isinstance(fault, IMAPClientError | OSError):
                raise
            if re.search(_OVERLOADED, words) and _is_refusal(fault):
                raise _Busy(f"{host} is busy ({words}); try again") from None
            kind = Unreachable if isinstance(fault, TimeoutError) else Dropped
            raise kind(f"lost the connection to {host} ({words}); try again") from None

    def change(self, request: Callable[[Client], Answer]) -> Answer:
        """The request is repeated only if the server has turned it down for now."""
        for usual in _PAUSES:
            try:
                with self.session() as client:
                    return request(client)
            except _Busy as fault:
                asked = re.search(r"(?i)backoff time: ?(\d{1,9})", str(fault))
                fault.seconds = int(asked[1]) / 1000 if asked else usual
                if fault.seconds > self._login.patience:
                    raise
                if fault.seconds > _SILENT_PAUSE:
                    report(f"{self.account.host} is busy; waiting {fault.seconds:.0f} s, as it asks")
                time.sleep(fault.seconds)
        with self.session() as client:
            return request(client)

    def read(self, request: Callable[[Client], Answer]) -> Answer:
        """Make a request that changes nothing, and so can also be repeated if the connection is lost."""
        with suppress(Dropped):
            return self.change(request)
        return self.change(request)

    def offers(self, capability: str) -> bool:
        return bool(self.read(lambda client: client.has_capability(capability)))

    def examine(self, mailbox: str) -> tuple[int, ...]:
        """Open a folder afresh, only to read it, and return its numbers."""
        return self.read(lambda _: self.select(mailbox))

    def select(self, mailbox: str, uid_validity: int = 0, writable: bool = False) -> tuple[int, ...]:
        """Open a folder, from inside a request. Given its earlier `uid_validity`, check that its UIDs still hold."""
        if self._client and (not uid_validity or self._selected != (mailbox, writable)):
            self._selected = None
            self._numbers = self._client.open_folder(mailbox, writable)
            self._selected = mailbox, writable
        if uid_validity and uid_validity != self._numbers[0]:
            raise StoreError(f"{self.account.host} has just renumbered the messages in {mailbox}; try again")
        return self._numbers

    def is_selected(self, mailbox: str) -> bool:
        return self._selected is not None and self._selected[0] == mailbox

    def _logged_in(self) -> Client:
        client = self._connected(self.account.host)
        self._secret = self._login.secret(self.account)
        try:
            first, *others = self._mechanisms(client)
            try:
                self._authenticate(client, first)
            except (WrongPassword, Unreachable) as fault:
                if isinstance(fault, _Busy) or not others:
                    raise
                # iCloud offers PLAIN, and has refused it or hung up.
                self._drop()
                client = self._connected(self.account.host)
                self._authenticate(client, others[0])
            # NetEase opens no folder without an ID, and iCloud tells no HIGHESTMODSEQ unless it is enabled.
            if client.has_capability("ID"):
                _unless_refused(client.id_, {"name": "nbspam", "version": __version__})
            if client.has_capability("ENABLE") and client.has_capability("CONDSTORE"):
                _unless_refused(client.enable, "CONDSTORE")
        except (IMAPClientError, OSError) as fault:
            raise self._unreachable(f"cannot log in to {self.account.url()}", fault) from None
        return client

    def _connected(self, host: str) -> Client:
        scheme, port, context = self.account.scheme, self.account.port, ssl.create_default_context()
        if certificate := self._login.sign_in(self.account).certificate:
            try:
                context.load_verify_locations(certificate)
            except OSError as fault:
                raise StoreError(f"cannot read the certificate {certificate}: {fault.strerror}") from None
        try:
            self._client = client = Client(
                host, port, ssl=scheme == "imaps", ssl_context=context, timeout=_CONNECT_SECONDS
            )
            # IMAPClient sends a command's line end apart, which would wait 40 ms for the first part's ACK.
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if scheme == "imap" and client.has_capability("STARTTLS"):
                client.starttls(context)
                client.capabilities()
            elif scheme == "imap" and not (is_loopback(host) and is_loopback(client.socket().getpeername()[0])):
                raise StoreError(f"{host} offers no STARTTLS, so the password was not sent; try imaps://")
        except ssl.SSLCertVerificationError as fault:
            if host == "localhost" and fault.verify_code == _HOSTNAME_MISMATCH:
                # Proton Bridge's certificate names only 127.0.0.1.
                self._drop()
                return self._connected("127.0.0.1")
            raise StoreError(
                f"the TLS certificate of {host} cannot be verified ({fault.verify_message.rstrip('.')});"
                " check the host's name, or set $SSL_CERT_FILE to a certificate that you trust"
            ) from None
        except (IMAPClientError, OSError, UnicodeError) as fault:
            remedy = "check the address, and that imaps:// goes with a TLS port such as 993, and imap:// with 143"
            # If it has logged in before, the address is right.
            remedy = "try again" if self._secret else remedy
            raise self._unreachable(f"cannot connect to {host} port {port}", fault, remedy) from None
        return client

    def _mechanisms(self, client: Client) -> list[str]:
        """The ways to sign in, best first. "password" stands for the LOGIN command, and the rest are SASL's."""
        if self._mechanism:
            return [self._mechanism]
        offered = {name.decode(errors="replace").removeprefix("AUTH=") for name in client.capabilities()}
        if self._login.sign_in(self.account).is_token:
            return ["XOAUTH2" if "XOAUTH2" in offered else "OAUTHBEARER"]
        if "LOGINDISABLED" not in offered and (self.account.user + self._secret).isascii():
            offered.add("password")
        if usable := [name for name in ("PLAIN", "password", "LOGIN", "CRAM-MD5") if name in offered]:
            return usable
        if "LOGINDISABLED" in offered:
            raise WrongPassword(f"{self.account.host} takes no password; give a token with --token-command")
        raise WrongPassword(f"{self.account.host} takes only names and passwords in ASCII; use an app password")

    def _authenticate(self, client: Client, mechanism: str) -> None:
        user, secret, failed = self.account.user, self._secret, f"cannot log in to {self.account.url()}"
        answers = iter([user, secret])
        ways: dict[str, Callable[[], object]] = {
            "XOAUTH2": lambda: client.oauth2_login(user, secret),
            "OAUTHBEARER": lambda: client.oauthbearer_login(user, secret),
            "PLAIN": lambda: client.plain_login(user, secret),
            # imaplib quotes only the password.
            "password": lambda: client.login('"' + re.sub(r'(["\\])', r"\\\1", user) + '"', secret),
            "LOGIN": lambda: client.sasl_login("LOGIN", lambda _: next(answers, None)),
            "CRAM-MD5": lambda: client.sasl_login(
                "CRAM-MD5", lambda challenge: f"{user} {hmac.digest(secret.encode(), challenge, 'md5').hex()}"
            ),
        }
        try:
            client.socket().settimeout(_REPLY_SECONDS)
            ways[mechanism]()
        except (IMAPClientError, OSError) as fault:
            # IMAPClient reports even a lost connection as a LoginError.
            cause = fault.__context__ or fault
            unreachable = self._unreachable(failed, cause)
            may_pass = isinstance(unreachable, _Busy) or not _is_refusal(cause)
            if may_pass and "[AUTHENTICATIONFAILED]" not in str(cause):
                raise unreachable from None
            self._login.forget(self.account)
            noun = "token" if "OAUTH" in mechanism else "password; many providers need an app password"
            raise WrongPassword(f"{failed} ({self._in_words(cause)}); check the name and {noun}") from None
        self._mechanism = mechanism

    def _unreachable(self, failed: str, fault: BaseException, remedy: str = "try again") -> Unreachable:
        words = self._in_words(fault)
        if isinstance(fault, IMAPClientError) and (re.search(_OVERLOADED, words) or re.search(_UNAVAILABLE, words)):
            return _Busy(f"{failed} ({words}); try again")
        return Unreachable(f"{failed} ({words}); {remedy}")

    def _drop(self) -> None:
        client, self._client, self._selected = self._client, None, None
        if client is not None:
            with suppress(OSError):
                client.shutdown()

    def _in_words(self, fault: BaseException) -> str:
        """The text of an error, with the password hidden, since a server may quote what it was sent."""
        text = str(getattr(fault, "strerror", None) or fault)
        text = re.sub(r"^b'(.*)'$|\[b'(.*)'\]$", r"\1\2", text)  # As imaplib shows a reply.
        if self._secret:
            for sent in (f"\0{self.account.user}\0{self._secret}", self._secret):
                text = text.replace(b64encode(sent.encode()).decode(), "***")
            text = re.sub(_LONG_BASE64, "***", text).replace(self._secret, "***")
        return text[:_QUOTED_CHARACTERS]


@cache
def connection_to(account: Account, login: Login) -> Connection:
    """A command's stores share one connection to each account, since servers allow only a few."""
    connection = Connection(account, login)
    atexit.register(connection.close)
    return connection


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _unless_refused(command: Callable[[Any], object], argument: object) -> None:
    try:
        command(argument)
    except IMAPClientError as fault:
        if isinstance(fault, IMAPClientAbortError):
            raise


def _is_refusal(fault: BaseException) -> bool:
    if isinstance(fault, IMAPClientAbortError | ProtocolError):
        return isinstance(fault, IMAPClientReadOnlyError)
    return isinstance(fault, IMAPClientError)
