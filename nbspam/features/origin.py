"""Which message this is, who sent it and what it answers. None of that is a feature, but a verdict may depend on it."""

import re
from collections.abc import Iterator

from xxhash import xxh3_64_intdigest

from nbspam.features.links import same_site
from nbspam.mail.headers import Fields
from nbspam.mail.message import AUTHOR_FIELDS, Message
from nbspam.mail.text import header_text

# A name or a comment may hold an address that is not the sender's.
_ADDRESS = re.compile(rb'"(?>[^"\\]|\\.)*+"?|\([^()]*+\)|([^\s<>(),;:"]++)')
_MAX_REFERENCES = 20
_MAX_ADDRESS = 254
_FIELDS = (b"from", b"to", b"delivered-to", b"in-reply-to", b"references", b"list-id", b"list-post", b"x-original-from")
# A bounce returns the header near its start.
_RETURNED_BYTES, _RETURNED_PARTS = 2**17, 8
_RETURNED_ID = rb"(?i)message-id:\s*+(?:<|&lt;)?([^<>\s]{1,300}?)(?:>|&gt;|\s|\Z)"
# A subject alone is how a table or a corpus of texts begins a message.
_ROUTING_FIELDS = (b"from", b"to", b"message-id", b"received", b"return-path")


class Origin:
    """Most verdicts need none of it, so each part is worked out when it is asked for."""

    __slots__ = ("_fields", "_identity", "_message", "_results", "_returned", "is_bounce", "is_mail")

    def __init__(self, message: Message) -> None:
        headers = message.headers
        self.is_mail = not message.is_row and any(map(headers.raw, _ROUTING_FIELDS))
        self._fields = {name: value for name in _FIELDS if (value := headers.raw(name))} if self.is_mail else {}
        self.is_bounce = self.is_mail and _is_bounce(message)
        has_results = headers.raw(_RESULTS) or headers.raw(_SPF)
        self._results = _topmost_results(headers.fields) if has_results else []
        self._message: Message | None = message
        self._identity = 0
        self._returned: list[int] = []

    def __getstate__(self) -> object:
        self.identity()  # So that a worker does not send the whole message back.
        return super().__getstate__()

    def identity(self) -> int:
        """Once it is known, the message is no longer kept in memory."""
        if self._message:
            from nbspam.mail.identity import identity

            self._returned = self.returned()
            self._identity, self._message = identity(self._message.root), None
        return self._identity

    def returned(self) -> list[int]:
        """The keys of the Message-IDs in its body, where a bounce names the message that it returns."""
        if not (self._message and self.is_mail):
            return self._returned
        root = self._message.root
        texts = [root.data[root.start : root.start + _RETURNED_BYTES]]
        if self.is_bounce:
            texts += [part.body(_RETURNED_BYTES) for part in root.walk()[:_RETURNED_PARTS] if part.is_encoded()]
        # Looking for these is many times quicker than the pattern.
        texts = [text for text in texts if b"essage-I" in text or b"essage-i" in text or b"ESSAGE-I" in text]
        names = [name for text in texts for name in re.findall(_RETURNED_ID, text)]
        return [key for name in names[:_MAX_REFERENCES] for key in message_keys(name)]

    def sender(self) -> str:
        """Its address, or nothing."""
        return plain_address(sender_in(self._raw(b"from")).decode(errors="replace"))

    def authentication(self) -> str:
        return _authentication(self._results, self.sender().rpartition("@")[2])

    def may_be_forged(self) -> bool:
        sender = sender_in(self._raw(b"from"))
        # Spam is often addressed from its own recipient.
        return not sender or sender == self._raw(b"delivered-to").lower() or self.authentication() == FAIL

    def has_shared_address(self) -> bool:
        """Whether a list or a service sends many people's mail from this address."""
        name = header_text(self._raw(b"from")).lower().rpartition("<")[0]
        if self._raw(b"x-original-from") or re.search(r"[ (]via ", name):
            return True
        if self._raw(b"list-id") and sender_in(self._raw(b"from")) in addresses_in(self._raw(b"to")):
            return True
        lists = re.findall(r"<mailto:[^@>]*@([^>?]+)", self._raw(b"list-post").decode("latin-1").lower())
        return any(same_site(host, self.sender().rpartition("@")[2]) for host in lists)

    def ties(self) -> list[int]:
        """The sender's key, and then those of the messages that it answers."""
        answered = [*message_keys(self._raw(b"in-reply-to")), *message_keys(self._raw(b"references"))]
        return [address_key(sender_in(self._raw(b"from"))), *answered]

    def _raw(self, name: bytes) -> bytes:
        return self._fields.get(name, b"")


def _is_bounce(message: Message) -> bool:
    raw = message.headers.raw
    return_path, senders = raw(b"return-path"), (raw(b"from") + raw(b"return-path")).lower()
    is_from_server = return_path == b"<>" or b"mailer-daemon" in senders or b"postmaster" in senders
    return is_from_server or message.root.content_type == "multipart/report" or bool(raw(b"x-failed-recipients"))


def addresses_in(value: bytes) -> list[bytes]:
    return [word for word in _ADDRESS.findall(value.lower()) if b"@" in word[1:-1] and not word.startswith(b"=?")]


def sender_in(value: bytes) -> bytes:
    """The address in a From field. Empty unless there is just one."""
    found = addresses_in(value)
    found = [address for address in found if b"<%s>" % address in value.lower()] or found
    return found[0] if len(set(found)) == 1 else b""


def plain_address(address: str) -> str:
    """An address or `@domain` in one spelling: in lower case, with its domain in ASCII. Empty if it cannot be one."""
    user, _, domain = address.lower().rstrip(".").rpartition("@")
    if len(address) > _MAX_ADDRESS or not address.isprintable() or not domain:
        return ""
    try:
        return f"{user}@{domain if domain.isascii() else domain.encode('idna').decode()}"
    except UnicodeError:
        return ""


def message_keys(value: bytes) -> list[int]:
    """The keys of the Message-IDs in a field. Of a long thread, only the latest are taken."""
    names = [piece.partition(b">")[0] for piece in value.split(b"<")[1:]] or value.split()[:1]
    return [xxh3_64_intdigest(b"<%s>" % name) for name in names[-_MAX_REFERENCES:] if name]


def address_key(address: bytes) -> int:
    return xxh3_64_intdigest(address)


# What the receiving server found out about a message's sender, from Authentication-Results (RFC 8601).

PASS, FAIL, NONE = "pass", "fail", "none"
_RESULTS, _SPF = b"authentication-results", b"received-spf"
_FAILURES = ("fail", "softfail", "hardfail")
# The properties that name the domain which a method has checked.
_CHECKED_DOMAIN = {
    "dmarc": ("header.from",),
    "dkim": ("header.d", "header.i"),
    "spf": ("smtp.mailfrom", "smtp.mail", "envelope-from"),
}
_METHODS_NAME = r"\A(?:arc|bimi|dkim|dmarc|spf)[\w-]*\."
_TOKEN = r'(?s)\\.|[()";]|[^\\()";]++'
_PAIR = r"([\w.-]++)(?:/\d++)?+\s*+=\s*+(\S*+)"


def _authentication(fields: Fields, domain: str) -> str:
    """PASS or FAIL for mail that claims to be from this domain, or NONE if the server has not said.

    Forwarding breaks SPF and lists break DKIM, so one pass for the sender's own site outweighs their failures.
    """
    results = list(_server_results(fields))
    outcomes = {(method, outcome) for method, outcome, _ in results}
    if ("dmarc", FAIL) in outcomes:
        return FAIL
    for method, outcome, properties in results:
        names = [properties[name] for name in _CHECKED_DOMAIN.get(method, ()) if name in properties]
        if outcome == PASS and names and same_site(names[0].rpartition("@")[2].strip("<>"), domain):
            return PASS
        # DMARC checks nothing but the From field, so a server need not name the domain.
        if outcome == PASS and method == "dmarc" and not names:
            return PASS
    has_failed = any(method in ("spf", "dkim", "compauth") and outcome in _FAILURES for method, outcome in outcomes)
    return FAIL if has_failed else NONE


def _topmost_results(fields: Fields) -> Fields:
    """The highest run of fields with results. Those below the next Received are an earlier hop's, or forged."""
    results: Fields = []
    spf: Fields = []
    is_at_top = True
    for name, value in fields:
        if results and (name == b"received" or name in AUTHOR_FIELDS):
            break
        is_at_top = is_at_top and name != b"received"
        if name == _RESULTS:
            results.append((name, value))
        # The server writes this field above its Received, and may write its results above or below that.
        elif name == _SPF and (is_at_top or not results):
            spf.append((name, value))
    return results + spf[:1]


def _server_results(fields: Fields) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each result's method, outcome and properties, from the server that wrote the first field."""
    server, is_servers, has_spf = None, True, False
    for name, value in fields:
        clauses = _clauses(value.decode("latin-1").lower())
        if name == _SPF:
            clauses = [] if has_spf else ["spf=" + " ".join(clauses)]
        else:
            # Microsoft leaves out the server's name.
            writer = [] if "=" in clauses[0] else clauses.pop(0).split()[:1]
            # iCloud gives each method a name of its own, such as dmarc.icloud.com.
            writer = [re.sub(_METHODS_NAME, "", host) for host in writer]
            server = writer if server is None else server
            is_servers = is_servers and writer == server
            if not is_servers:
                continue
        for clause in clauses:
            if pairs := re.findall(_PAIR, clause):
                method, outcome = pairs[0]
                has_spf = has_spf or method == "spf"
                yield method, outcome, dict(reversed(pairs[1:]))


def _clauses(value: str) -> list[str]:
    """What stands between semicolons, without comments. A quoted string may be the sender's, so it stays one word."""
    clauses: list[list[str]] = [[]]
    depth, is_quoted = 0, False
    for token in re.findall(_TOKEN, value):
        if token == '"' and not depth:
            is_quoted = not is_quoted
        elif is_quoted:
            clauses[-1].append("_".join(token.split()))
        elif token == "(":
            depth += 1
        elif token == ")" and depth:
            depth -= 1
            clauses[-1].append(" ")
        elif token == ";" and not depth:
            clauses.append([])
        elif not depth:
            clauses[-1].append(token)
    return list(map("".join, clauses))
