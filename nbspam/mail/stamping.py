"""Copy a message, changing nothing but our own header fields. Bytes are spliced, never parsed and written again."""

from __future__ import annotations

import io
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import BinaryIO

VERDICT_FIELD = rb"x-nbspam"
_PIECE = 2**16


class _Source:
    """The bytes already read, and then the rest of the stream."""

    def __init__(self, head: bytes, rest: BinaryIO | None) -> None:
        self._head, self._rest = io.BytesIO(head), rest or io.BytesIO()

    def line(self) -> bytes:
        """One line, or the next piece of a very long one."""
        line = self._head.readline(_PIECE)
        return line if line.endswith(b"\n") else line + self._rest.readline(_PIECE - len(line))

    def piece(self) -> bytes:
        return self._head.read(16 * _PIECE) or self._rest.read(16 * _PIECE)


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
    source = _Source(head, rest)
    passed = 0
    while passed < start:
        write(line := source.line())
        passed += len(line)
    write(b"".join(field.encode("ascii") + ending for field in fields))

    is_replaced = re.compile(rb"(?i)(?:%s)[ \t]*:" % replaces).match
    dropping, at_line_start = False, True
    while line := source.line():
        if at_line_start:
            if line in (b"\n", b"\r\n"):
                write(line)
                break
            if line[0] not in b" \t":
                dropping = line[0] in b"xX" and is_replaced(line) is not None
        if not dropping:
            write(line)
        at_line_start = line.endswith(b"\n")
    while piece := source.piece():
        write(piece)


def _header_start(head: bytes) -> int:
    """After any `From ` line, and after any indented lines, which would otherwise become part of our field."""
    opening = re.match(rb"(?:From .*+\n)?(?>[ \t].*+\n)*+", head)
    return opening.end() if opening else 0
