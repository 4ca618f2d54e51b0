"""Copy a message, changing nothing but our own header fields. Bytes are spliced, never parsed and written again."""

from __future__ import annotations

import io
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import BinaryIO

VERDICT_FIELD = rb"x-nbspam"
_PIECE = 2**16


def stamp(
    head: bytes,
    rest: BinaryIO | None,
    fields: Sequence[str],
    write: Callable[[bytes], object],
    replaces: bytes = VERDICT_FIELD,
) -> None:
    """Write the message with `fields` first in its header, and without fields whose name matches `replaces`."""
    start = _header_start(head)
    line_end = head.find(b"\n", start)
    ending = b"\r\n" if head.endswith(b"\r", 0, line_end if line_end >= 0 else max(start - 1, 0)) else b"\n"
    if start:
        write(head[:start])
    write(b"".join(field.encode("ascii") + ending for field in fields))
    pieces = _pieces(head, start, rest or io.BytesIO())
    _copy_header(pieces, write, replaces)
    for piece in pieces:
        write(piece)


def _pieces(head: bytes, start: int, rest: BinaryIO) -> Iterator[bytes]:
    """The bytes already read and then the rest, many lines at a time. Only a very long line is split between two."""
    file = io.BytesIO(head)
    file.seek(start)
    while piece := file.read(_PIECE) or rest.read(_PIECE):
        if not piece.endswith(b"\n"):
            piece += file.readline(_PIECE)
        if not piece.endswith(b"\n") and file.tell() == len(head):
            piece += rest.readline(_PIECE)
        yield piece


def without_fields(name: bytes, lines: bytes) -> bytes:
    """Drop each field that follows a line end and whose name, which starts with X, matches."""
    if name == VERDICT_FIELD and name not in lines.lower():
        return lines
    start = rb"(?i:%s)[ \t]*+:" % name
    # The first branch is the quick one, for a field of one line that no other X- field follows.
    return re.sub(rb"\n%s.*+(?:\n(?![ \tXx])|(?>\n(?:[ \t]|%s).*+)*+\n?)" % (start, start), b"\n", lines)


def _copy_header(pieces: Iterator[bytes], write: Callable[[bytes], object], replaces: bytes) -> None:
    """Copy the header, and perhaps some of the body. It goes many lines at a time, since there may be millions."""
    previous, dropping = b"\n", False
    for piece in pieces:
        # The byte before the piece tells whether a line starts there.
        text, previous = previous + piece, piece[-1:]
        if dropping:
            if not (next_field := re.search(rb"\n[^ \t]", text)):
                continue
            text = text[next_field.start() :]
        if gaps := [gap + 1 for gap in map(text.find, (b"\n\n", b"\n\r\n")) if gap >= 0]:
            write(without_fields(replaces, text[: min(gaps)])[1:] + text[min(gaps) :])
            return
        # The added space continues the last field. If it disappears, that field is one that is being dropped.
        kept = without_fields(replaces, text + b" ")
        dropping = not kept.endswith(b" ")
        write(kept[1:] if dropping else kept[1:-1])


def _header_start(head: bytes) -> int:
    """Where our field goes: after any `From ` line, and after any indented lines, which would become part of it."""
    start = head.find(b"\n") + 1 if head.startswith(b"From ") else 0
    indented = head.startswith((b" ", b"\t"), start) and re.compile(rb"(?>[ \t].*+\n)*+").match(head, start)
    return indented.end() if indented else start
