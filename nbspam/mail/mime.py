"""The MIME tree, walked by offsets.

The standard library's parser visits every line of every attachment, recurses without limit, and takes as long to
import as Python takes to start. This one only searches for boundaries; the tests hold it to that parser's results.
"""

from __future__ import annotations

from nbspam import limits
from nbspam.mail.decoding import to_text, undo_transfer_encoding
from nbspam.mail.headers import split_headers

_MESSAGE_TYPES = ("message/rfc822", "message/global")


class Part:
    """A span of a canonical message, with its headers and the parts inside it."""

    def __init__(self, data: bytes, start: int, end: int, default_type: str = "text/plain") -> None:
        self.data = data
        self.headers, self.start = split_headers(data, start, end)
        self.end = end
        self.content_type = self.headers.content_type(default_type)
        self.children: list[Part] = []

    def body(self, limit: int) -> bytes:
        """The decoded content of the first `limit` bytes."""
        encoded = self.data[self.start : min(self.end, self.start + limit)]
        return undo_transfer_encoding(encoded, self.headers.raw(b"content-transfer-encoding"))

    def text(self, limit: int) -> str:
        return to_text(self.body(limit), self.headers.charset())

    def is_container(self) -> bool:
        return self.content_type.startswith("multipart/") or self.content_type in _MESSAGE_TYPES

    def walk(self) -> list[Part]:
        return [self, *(part for child in self.children for part in child.walk())]


def parse(data: bytes) -> Part:
    """The tree of a canonical message. A container past the limits, or without its boundary, gets no children."""
    root = Part(data, 0, len(data))
    _Splitter().expand(root, depth=0)
    return root


class _Splitter:
    def __init__(self) -> None:
        self._parts_left = limits.PARTS
        self._searches_left = 100 * limits.PARTS
        # Headers and encoded inner messages are copied, so all parts share one allowance for each.
        self._fields_left = 20 * limits.PARTS
        self._bytes_left = limits.MESSAGE_BYTES

    def expand(self, part: Part, depth: int) -> None:
        if depth >= limits.NESTING or not part.is_container():
            return
        data, default_type = part.data, "text/plain"
        if part.content_type not in _MESSAGE_TYPES:
            spans = next(filter(None, (self._spans(part, each) for each in part.headers.boundaries())), [])
            if part.content_type == "multipart/digest":
                default_type = "message/rfc822"
        elif part.headers.raw(b"content-transfer-encoding").lower() in (b"base64", b"quoted-printable"):
            data = part.body(self._bytes_left).replace(b"\r\n", b"\n")
            self._bytes_left = max(0, self._bytes_left - len(data))
            spans = [(0, len(data))]
        else:
            envelope = data.startswith((b"From ", b">From "), part.start)
            spans = [((envelope and data.find(b"\n", part.start, part.end) + 1) or part.start, part.end)]
        for start, end in spans:
            if self._parts_left <= 0 or self._fields_left <= 0:
                return
            child = Part(data, start, end, default_type)
            self._parts_left -= 1
            self._fields_left -= len(child.headers.fields)
            part.children.append(child)
            self.expand(child, depth + 1)

    def _spans(self, part: Part, boundary: bytes) -> list[tuple[int, int]]:
        data, delimiter = part.data, b"\n--" + boundary
        spans: list[tuple[int, int]] = []
        opened, position = None, max(part.start - 1, 0)
        while len(spans) < self._parts_left and self._searches_left > 0:
            self._searches_left -= 1
            found = data.find(delimiter, position, part.end)
            if found < 0:
                break
            position = data.find(b"\n", found + 1, part.end)
            if position < 0:
                position = part.end
            rest = data[found + len(delimiter) : position].rstrip()
            if rest not in (b"", b"--"):
                continue
            if opened is not None and opened <= found:
                spans.append((opened, found))
            if rest:
                return spans
            opened = position + 1
        if opened is not None and opened < part.end:
            spans.append((opened, part.end))
        return spans
