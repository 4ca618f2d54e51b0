"""Which message this is, who sent it and what it answers. None of that is a feature, but a verdict may depend on it."""

from __future__ import annotations

import re

from xxhash import xxh3_64_intdigest

from nbspam.features.authentication import FAIL, authentication, topmost_results
from nbspam.features.hosts import same_site
from nbspam.mail.headers import Headers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.mail.message import Message
    from nbspam.mail.mime import Part

    Fields = list[tuple[bytes, bytes]]

# A name or a comment may hold an address that is not the sender's.
_ADDRESS = re.compile(rb'"(?>[^"\\]|\\.)*+"?|\([^()]*+\)|([^\s<>(),;:"]++)')
_MAX_REFERENCES = 20
_MAX_ADDRESS = 254
_FIELDS = (b"from", b"to", b"delivered-to", b"in-reply-to", b"references", b"list-id", b"list-post", b"x-original-from")
# A bounce returns the header near its start.
_RETURNED_BYTES, _RETURNED_PARTS = 2**17, 8
_RETURNED_ID = rb"(?i)message-id:\s*+(<[^<>\s]{1,300}+>|[^<>\s]{1,300}+)"
# A subject alone is how a table or a corpus of texts begins a message.
_ROUTING_FIELDS = (b"from", b"to", b"message-id", b"received", b"return-path")


class Origin:
    """Most verdicts need none of it, so each part is worked out when it is asked for."""

    __slots__ = ("_fields", "_identity", "_message", "_results", "_returned", "is_mail")

    def __init__(self, message: Message) -> None:
        headers = message.headers
        self.is_mail = not message.is_row and any(map(headers.raw, _ROUTING_FIELDS))
        self._fields = [(name, value) for name in _FIELDS if self.is_mail and (value := headers.raw(name))]
        has_results = headers.raw(b"authentication-results") or headers.raw(b"received-spf")
        self._results = topmost_results(headers.fields) if has_results else ()
        self._message: Message | None = message
        self._identity, self._returned = 0, list[int]()

    def __getstate__(self) -> tuple[object, ...]:
        return self.identity(), self.is_mail, self._fields, self._results, self._returned

    def __setstate__(self, state: tuple[int, bool, Fields, Fields, list[int]]) -> None:
        self._identity, self.is_mail, self._fields, self._results, self._returned = state
        self._message = None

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
        if root.content_type == "multipart/report" or not self._message.headers.raw(b"return-path").strip(b"<> "):
            texts += [part.body(_RETURNED_BYTES) for part in root.walk()[:_RETURNED_PARTS] if _is_encoded_text(part)]
        # Looking for these is many times quicker than the pattern.
        texts = [text for text in texts if b"essage-I" in text or b"essage-i" in text or b"ESSAGE-I" in text]
        names = [name for text in texts for name in re.findall(_RETURNED_ID, text)]
        return [key for name in names[:_MAX_REFERENCES] for key in message_keys(name)]

    def sender(self) -> str:
        """Its address, or nothing."""
        return plain_address(sender_in(self._raw(b"from")).decode(errors="replace"))

    def authentication(self) -> str:
        return authentication(self._results, self.sender().rpartition("@")[2])

    def may_be_forged(self) -> bool:
        sender = sender_in(self._raw(b"from"))
        # Spam is often addressed from its own recipient.
        return not sender or sender == self._raw(b"delivered-to").lower() or self.authentication() == FAIL

    def has_shared_address(self) -> bool:
        """Whether a list or a service sends many people's mail from this address."""
        name = Headers(self._fields).text(b"from").lower().rpartition("<")[0]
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
        return dict(self._fields).get(name, b"")


def _is_encoded_text(part: Part) -> bool:
    is_encoded = part.headers.raw(b"content-transfer-encoding").lower() in (b"base64", b"quoted-printable")
    return is_encoded and part.content_type.startswith(("text/", "message/"))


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
    """Of the Message-IDs in a field; in a long thread, the latest."""
    names = [piece.partition(b">")[0] for piece in value.split(b"<")[1:]] or value.split()[:1]
    return [xxh3_64_intdigest(b"<%s>" % name) for name in names[-_MAX_REFERENCES:] if name]


def address_key(address: bytes) -> int:
    return xxh3_64_intdigest(address)
