"""The content of opaque S/MIME-signed mail, which lies inside its signature (RFC 5652). That is not checked.

asn1crypto cannot be held to a budget: it joins a streamed message's pieces in quadratic time, 4.6 s for 10 MB.
"""

from __future__ import annotations

from itertools import islice, takewhile

from nbspam import limits
from nbspam.mail.budget import Budget

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_OCTET_STRING, _IDENTIFIER, _CONSTRUCTED, _LONG_FORM = 0x04, 0x06, 0x20, 0x80
_SIGNED_DATA = _IDENTIFIER, bytes.fromhex("2a864886f70d010702")
_DATA = _IDENTIFIER, bytes.fromhex("2a864886f70d010701")
# Only a version and a few digest algorithms come before the content.
_MAX_LEADING_VALUES = 50


def signed_content(encoded: bytes, budget: Budget) -> bytes:
    """Empty for anything else, such as encrypted mail or a detached signature."""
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
