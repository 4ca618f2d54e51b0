"""What wraps messages, known by its first bytes: compression, mbox and tar, and the formats that are not read."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, TYPE_CHECKING, Any

from nbspam import limits
from nbspam.errors import StoreError
from nbspam.mail.message import lf_line_ends

if TYPE_CHECKING:
    from tarfile import TarFile


# Compressed files. They are recognised by their first bytes, since Dovecot compresses mail without renaming it.

COMPRESSED = r"(?:\.(?:gz|bz2|xz|zst|lz4))?"  # A pattern for the ending that compression may have added to a name.
_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_DOVECOT_LONGEST_CHUNK = 2**20
_CHUNK = 2**16
# The module that opens each format, other than Dovecot's own.
_MODULES: dict[bytes | tuple[bytes, ...], str] = {
    b"\x1f\x8b": "gzip",
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): "bz2",
    b"\xfd7zXZ\0": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    b"\x04\x22\x4d\x18": "lz4.frame",
}


class _Stream(io.RawIOBase):
    """Chunks of bytes as a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(filter(None, self._chunks), b""))
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left = self._left[:size], self._left[size:]
        return size


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    """The file's content, decompressed if need be. The first chunk is long enough to tell what the content is."""
    first = file.read(_CHUNK)
    rest = _chained(first, file)
    module = next((name for signature, name in _MODULES.items() if first.startswith(signature)), None)
    if module or first.startswith(_DOVECOT_LZ4):
        return _decompressed(io.BufferedReader(_Stream(rest)), module)
    return rest


def _chained(first: bytes, file: IO[bytes]) -> Iterator[bytes]:
    while first:
        yield first
        first = file.read(_CHUNK)


def _decompressed(compressed: IO[bytes], module: str | None) -> Iterator[bytes]:
    try:
        file = import_module(module).open(compressed) if module else _dovecot_lz4(compressed)
        yield from _chained(file.read(_CHUNK), file)
    except Exception as fault:  # Each library has errors of its own for bad data.
        raise StoreError(f"its compressed data is damaged or cut short ({fault})") from None


def _dovecot_lz4(file: IO[bytes]) -> IO[bytes]:
    """The file starts with a signature and the size of its longest chunk. LZ4 blocks follow, each after its length."""
    import lz4.block

    def blocks() -> Iterator[bytes]:
        longest = int.from_bytes(file.read(len(_DOVECOT_LZ4) + 4)[-4:])
        while length := file.read(4):
            block = file.read(min(int.from_bytes(length), 2 * _DOVECOT_LONGEST_CHUNK))
            yield lz4.block.decompress(block, uncompressed_size=min(longest, _DOVECOT_LONGEST_CHUNK))

    return io.BufferedReader(_Stream(blocks()))


# Mbox files, which are split as they are read.

# Not every writer quotes "From " in bodies, so a separator must look like one and have a header field after it.
_FIELD = rb"(?:\xef\xbb\xbf)?[!-9;-~]{1,100}+[ \t]*+:"
# git starts each patch with a `From ` line of one fixed date, and patches are sent in bodies.
_DATED = rb"From (?!\w{40,64} Mon Sep 17 00:00:00 2001)(?=.{0,300}?(?:\d:\d\d|\d{4}-\d\d-\d\d)).{0,400}+\n{1,4}+"
_BARE = rb"(?<=\n\n)From \S{0,300}+ *+\n"
_SEPARATOR = re.compile(rb"\n(?=(?:\xef\xbb\xbf)?(?:%s|%s)%s)" % (_DATED, _BARE, _FIELD))
_LONGEST_SEPARATOR = 1_000
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*+From (?![ \t]*+:)")


def starts_as_mbox(first_chunk: bytes) -> bool:
    return _OPENING.match(first_chunk) is not None


def split_mbox(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each message with its `From ` line and LF line ends, cut at the limit for one message."""
    pieces: list[bytes] = []
    size, pending = 0, b""
    for chunk in _with_lf(chunks):
        pending += chunk
        # The last chunk is empty. Until then, a separator near the end of what has been read may be incomplete.
        sure = max(len(pending) - _LONGEST_SEPARATOR, 0) if chunk else len(pending)
        start = 0
        for found in _SEPARATOR.finditer(pending):
            if found.start() >= sure:
                break
            message = b"".join([*pieces, pending[start : found.end()]])
            if message.strip(b"\xef\xbb\xbf \t\n"):
                yield message
            pieces, size, start = [], 0, found.end()
        # One more byte is held back, since a bare separator is known by the blank line before it.
        end = max(sure - 1, start) if chunk else sure
        if size < limits.MESSAGE_BYTES:
            pieces.append(pending[start:end])
            size += end - start
        pending = pending[end:]
    yield b"".join(pieces)


def _with_lf(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The chunks with LF line ends, and then an empty one. A CR that ends a chunk waits for the LF in the next."""
    held = b""
    for chunk in chunks:
        chunk = held + chunk
        whole = max(len(chunk.rstrip(b"\r")), len(chunk) - 2)
        if whole:
            yield lf_line_ends(chunk[:whole])
        held = chunk[whole:]
    yield b""


# Tar archives, which are read as a stream.

# Eight times the longest path that Linux takes.
_MAX_HEADER_BYTES = 2**15


class _Fenced(_Stream):
    """A stream that cannot be read past `fence`, since tarfile would load a member's header however large it is."""

    fence = _MAX_HEADER_BYTES
    _position = 0

    def readinto(self, buffer: Any) -> int:
        if self._position >= self.fence:
            raise StoreError(f"a member of the archive has a name or header of over {_MAX_HEADER_BYTES // 1024} KiB")
        size = super().readinto(memoryview(buffer)[: self.fence - self._position])
        self._position += size
        return size


def starts_as_tar(first: bytes) -> bool:
    return first[257:262] == b"ustar"


@contextmanager
def tar_files(chunks: Iterator[bytes]) -> Iterator[Iterator[tuple[str, IO[bytes]]]]:
    """Each regular file's path and content. Damage may show only as a file is read, so read them inside the block."""
    import tarfile

    stream = _Fenced(chunks)
    try:
        with tarfile.open(fileobj=io.BufferedReader(stream), mode="r|") as archive:
            yield _files(archive, stream)
    except (tarfile.TarError, ValueError) as fault:  # tarfile passes the numbers in pax records straight to int().
        raise StoreError(f"the archive is damaged or cut short ({fault})") from None


def _files(archive: TarFile, stream: _Fenced) -> Iterator[tuple[str, IO[bytes]]]:
    while member := archive.next():
        stream.fence = archive.offset + _MAX_HEADER_BYTES  # The offset is that of the next member's header.
        archive.members.clear()  # type: ignore[attr-defined]  # Otherwise it keeps every member's name.
        if member.isfile() and (file := archive.extractfile(member)):
            yield member.name, file


# Well-known formats that are not read.

# The start of a JSON object, or of a list of objects, lists or strings. A gap may hold NULs, as it does in UTF-16.
_GAP, _STRING = rb"[\s\0]*+", rb'"[^"\n]*+"[\s\0]*+'
_JSON = rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?%s(?:\{%s%s:|\[%s(?:[\[{]|%s,))" % (_GAP, _GAP, _STRING, _GAP, _STRING)
_UNREAD = {
    rb"!BDN": "it is an Outlook data file (.pst or .ost); convert it to mbox, as `readpst` does",
    rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "it is an Outlook .msg file or another Office document; "
    "convert a message to .eml, as `msgconvert` does, and save a workbook as CSV",
    rb"PK\x03\x04": "it is a zip archive; unpack it first",
    _JSON: "it is JSON; convert it to CSV, with a column of labels and one of texts",
}
_DBOX = rb"[12] (?:[A-Z][0-9a-fX]++ ?)++ *+\r?\n\x01\x02N "
_SDBOX_NAME = r"(?s).*\bu\.\d+"
_SNIFFED_BYTES = 4_096


def unread_format(data: bytes) -> str:
    """What a file is and what to do with it, if it is in a well-known format that is not read."""
    head = data[:_SNIFFED_BYTES]
    return next((advice for opening, advice in _UNREAD.items() if re.match(opening, head)), "")


def check_not_mdbox(data: bytes, location: str) -> None:
    """Refuse a file of Dovecot's mdbox. One of sdbox begins the same way, but holds one message and can be read."""
    if data[:1].isdigit() and re.match(_DBOX, data) and not re.fullmatch(_SDBOX_NAME, location):
        raise StoreError(
            "it is part of Dovecot's mdbox, which mixes all folders and deleted mail; "
            "give the account over IMAP, as imaps://USER@HOST"
        )
