"""One form for a message however it was saved, so that its features and identity do not depend on that."""

import re

from nbspam import limits

_PREAMBLE = re.compile(rb"(?>\xef\xbb\xbf|[ \t]*+\n|>?From (?![ \t]*+:).*+\n)*+")
# A broken line or two in front of what is plainly a header block.
_DEBRIS = re.compile(
    rb"(?:(?![!-9;-~]++[ \t]*+:).++\n){1,2}(?=[A-Z][\w-]++: .*+\n(?>[ \t].*+\n)*+[A-Z][\w-]++: )", re.I
)
_VERDICT_FIELD = rb"(?im)^x-nbspam[ \t]*+:.*+(?>\n[ \t].*+)*+\n?"


def canonical(raw: bytes) -> bytes:
    """LF line ends; no byte-order mark, `From ` line, mbox quoting, verdict header or blank lines at either end."""
    data = lf_line_ends(raw[: limits.MESSAGE_BYTES])
    data = _without_verdicts(data[_preamble_end(data) :])
    if b">From " in data:
        data = re.sub(rb"\n>++From ", b"\nFrom ", data)
    # A verdict header goes in front of a byte-order mark or a blank line, so the preamble can follow it too.
    data = data[_preamble_end(data) :].rstrip()
    debris = _DEBRIS.match(data)
    return data[debris.end() :] if debris else data


def lf_line_ends(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    # CR CR LF is what comes of converting a file twice.
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _preamble_end(data: bytes) -> int:
    preamble = _PREAMBLE.match(data)
    return preamble.end() if preamble else 0


def _without_verdicts(data: bytes) -> bytes:
    end = data.find(b"\n\n") + 1 or len(data)
    head = data[:end]
    return re.sub(_VERDICT_FIELD, b"", head) + data[end:] if b"x-nbspam" in head.lower() else data
