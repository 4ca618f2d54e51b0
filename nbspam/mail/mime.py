"""The MIME tree, walked by offsets.

The standard library's parser visits every line of every attachment, recurses without limit, and takes as long to
import as Python takes to start. This one only searches for boundaries; the tests hold it to that parser's results.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from nbspam import limits
from nbspam.mail.budget import Budget
from nbspam.mail.headers import split_headers
from nbspam.mail.text import codec, is_raw, markup_label, undo_transfer_encoding

_MESSAGE_TYPES = ("message/rfc822", "message/global")
_SMIME_TYPES = ("application/pkcs7-mime", "application/x-pkcs7-mime")
# Those of a part's fields that are taken apart, and not only kept.
_PARSED_FIELDS = (b"content-type", b"content-disposition", b"subject")
# How far the body's charset is looked for.
_LABELLED_PARTS, _LABELLED_BYTES = 8, 8_192


class Part:
    """A span of a canonical message, with its headers and the parts inside it."""

    def __init__(self, data: bytes, start: int, end: int, default_type: str = "text/plain") -> None:
        self.data = data
        self.headers, self.start = split_headers(data, start, end)
        self.end = end
        self.has_raw_fields = is_raw(data[start : min(self.start, start + limits.HEADER_BYTES)])
        self.content_type = self.headers.content_type(default_type)
        self.encoding = self.headers.raw(b"content-transfer-encoding").lower()
        self.children: list[Part] = []
        self.boundary = b""  # The one that split it.

    def affordable(self, budget: Budget, wanted: int = limits.MESSAGE_BYTES) -> int:
        """Pay for undoing the transfer encoding, and return the `limit` that was paid for."""
        size = min(wanted, self.end - self.start)
        is_base64 = b"base64" in self.encoding
        if not is_base64 and b"quoted-printable" not in self.encoding:
            return budget.take(size, limits.SEARCHED_BYTE)
        size = budget.share(2).take(size, limits.ENCODED_BYTE)
        signs = self.data.count(b"=", self.start, self.start + size)
        paid = budget.take(signs, limits.BASE64_PADDING if is_base64 else limits.QUOTED_PRINTABLE_ESCAPE)
        return size if paid == signs else paid

    def body(self, limit: int) -> bytes:
        """The decoded content of the first `limit` bytes."""
        encoded = self.data[self.start : min(self.end, self.start + limit)]
        return undo_transfer_encoding(encoded, self.encoding)

    def head(self, budget: Budget, wanted: int = limits.MESSAGE_BYTES) -> bytes:
        """As much of the content as can be made into text, which is paid for."""
        data = self.body(self.affordable(budget.share(2), wanted))
        return data[: budget.take(len(data), limits.DECODED_BYTE)]

    def is_container(self) -> bool:
        return self.content_type.startswith("multipart/") or self.content_type in _MESSAGE_TYPES

    def is_encoded(self) -> bool:
        return self.encoding in (b"base64", b"quoted-printable")

    def is_file(self) -> bool:
        return bool(self.headers.filename()) or self.headers.raw(b"content-disposition")[:10].lower() == b"attachment"

    def walk(self) -> list[Part]:
        """This part and all inside it, in the message's order."""
        parts, waiting = [self], self.children[::-1]
        while waiting:
            parts.append(waiting.pop())
            waiting += reversed(parts[-1].children)
        return parts


def parse(data: bytes, budget: Budget | None = None) -> Part:
    """The tree of a canonical message. A container past the limits, or without its boundary, gets no children.

    The root's header costs nothing. Delivery adds to it, and two copies of a message must be read equally far.
    """
    budget = budget or Budget()
    root = Part(data, 0, len(data))
    level = [root]
    # Level by level, so that a part full of parts cannot hide those that follow it.
    for _ in range(limits.NESTING):
        for part in level:
            if part.is_container():
                _split(part, budget)
            elif _is_smime(part):
                _open_signed(part, budget.share(2))
        level = [child for part in level for child in part.children]
        if not level:
            break
    for part in root.walk():
        if part.has_raw_fields:
            part.headers.use_body_charset(_body_charset(part, budget))
    return root


def _split(part: Part, budget: Budget) -> None:
    if part.content_type not in _MESSAGE_TYPES:
        for boundary in part.headers.boundaries():
            for start, end in _spans(part, boundary, budget):
                _add_child(part, part.data, start, end, budget)
            if part.children:
                part.boundary = boundary
                break
    elif budget.left <= 0:
        return
    elif part.is_encoded():
        data = part.body(part.affordable(budget)).replace(b"\r\n", b"\n")
        _add_child(part, data, 0, len(data), budget)
    else:
        start = part.start
        if part.data.startswith((b"From ", b">From "), start):
            start = part.data.find(b"\n", start, part.end) + 1 or start
        budget.spend((part.end - part.start) * limits.SEARCHED_BYTE)  # For the end of its header.
        _add_child(part, part.data, start, part.end, budget)


def _is_smime(part: Part) -> bool:
    """Whether a part is S/MIME. If a gateway has changed its type, only its file's name shows that (RFC 8551, 3.10)."""
    if part.content_type == "application/octet-stream":
        return part.headers.filename().lower().endswith(".p7m")
    return part.content_type in _SMIME_TYPES


def _open_signed(part: Part, budget: Budget) -> None:
    data = signed_content(part.body(part.affordable(budget)), budget.share(2))
    data = data[: budget.share(2).take(len(data), limits.COPIED_BYTE)].replace(b"\r\n", b"\n")
    # What is signed may be a document, which stays an attachment. A MIME entity has a header, if only an empty one.
    if re.match(rb"\n|[\w-]{1,100}:", data):
        _add_child(part, data, 0, len(data), budget)


def _add_child(part: Part, data: bytes, start: int, end: int, budget: Budget) -> None:
    child = Part(data, start, end, "message/rfc822" if part.content_type == "multipart/digest" else "text/plain")
    # Fields are looked for up to a blank line, even if the body turns out to start before it.
    gap = data.find(b"\n\n", start, end) if child.headers.fields else start
    header_end = min(end if gap < 0 else gap, start + limits.HEADER_BYTES)
    budget.spend(
        limits.PART
        + (header_end - start) * limits.HEADER_BYTE
        + data.count(b"\n", start, header_end) * limits.HEADER_LINE
        + sum(map(len, map(child.headers.raw, _PARSED_FIELDS))) * limits.PARSED_FIELD_BYTE
    )
    part.children.append(child)


def _spans(part: Part, boundary: bytes, budget: Budget) -> Iterator[tuple[int, int]]:
    """The start and end of each part between the boundaries. When the budget runs out, the rest is one last part."""
    data, delimiter = part.data, b"\n--" + boundary
    opened, position = None, max(part.start - 1, 0)
    while budget.left > 0:
        found = data.find(delimiter, position, part.end)
        line_end = data.find(b"\n", found + 1, part.end) if found >= 0 else -1
        searched_from, position = position, part.end if line_end < 0 else line_end
        budget.spend(limits.BOUNDARY_LINE + (position - searched_from) * limits.SEARCHED_BYTE)
        if found < 0:
            break
        rest = data[found + len(delimiter) : position].rstrip()
        if rest not in (b"", b"--"):
            continue
        if opened is not None and opened <= found:
            yield opened, found
        if rest:
            return
        opened = position + 1
    if opened is not None and opened < part.end:
        yield opened, part.end


def _body_charset(part: Part, budget: Budget) -> str:
    """The first charset other than ASCII that a part, or the HTML in it, declares. Attached files do not count."""
    for inner in part.walk()[:_LABELLED_PARTS]:
        if inner is not part and inner.is_file():
            continue
        label = inner.headers.charset()
        if not codec(label) and inner.content_type == "text/html":
            label = markup_label(inner.head(budget, _LABELLED_BYTES))
        if codec(label) and "ascii" not in label:
            return label
    return ""


# The content of opaque S/MIME-signed mail, which lies inside its signature (RFC 5652). The signature is not checked.
# asn1crypto cannot be held to a budget: it joins a streamed message's pieces in quadratic time, 4.6 s for 10 MB.

_OCTET_STRING, _IDENTIFIER, _CONSTRUCTED, _LONG_FORM = 0x04, 0x06, 0x20, 0x80
_SIGNED_DATA = _IDENTIFIER, bytes.fromhex("2a864886f70d010702")
_DATA = _IDENTIFIER, bytes.fromhex("2a864886f70d010701")
# Only a version and a few digest algorithms come before the content.
_MAX_LEADING_VALUES = 50


def signed_content(encoded: bytes, budget: Budget) -> bytes:
    """What an opaque S/MIME signature wraps. It is empty for encrypted mail, a detached signature or anything else."""
    values = _values(encoded, budget)
    if next(values, None) != _SIGNED_DATA or _DATA not in islice(values, _MAX_LEADING_VALUES):
        return b""
    return b"".join(piece for _, piece in takewhile(lambda value: value[0] == _OCTET_STRING, values))


def _values(encoded: bytes, budget: Budget) -> Iterator[tuple[int, bytes]]:
    """The tag and content of each primitive value of BER, in order, however they are nested."""
    position = 0
    while position + 2 <= len(encoded) and budget.buy(limits.ASN1_VALUE):
        tag, length = encoded[position : position + 2]
        start = position + 2
        if length & _LONG_FORM:
            start += length - _LONG_FORM
            length = int.from_bytes(encoded[position + 2 : start])
        if tag & _CONSTRUCTED:
            position = start
        else:
            position = start + length
            yield tag, encoded[start:position]
