"""A header block: its fields, and the parameters of the MIME ones."""

import re

from nbspam import limits
from nbspam.mail.decoding import header_text, to_text

# Here and elsewhere a repeated group is atomic, (?>...)*+, because Python before 3.11.5 gets (?:...)*+ wrong.
_FIELD = re.compile(rb"^([!-9;-~]{1,100}+)[ \t]*+:(?!//)(.*+(?>\n[ \t].*+)*+)", re.MULTILINE)
_CONTENT_TYPE = re.compile(rb'"?([\w.+-]++) ?/ ?([\w.+-]++)')
_PARAMETER = re.compile(rb"""(?<![\w*-])([\w*-]++)\s*+=\s*+(?:"((?>[^"\\]|\\.)*+)"?|([^;]*+))""")
_MAIL_FIELDS = frozenset(b"from to subject message-id received return-path mime-version content-type".split())


class Headers:
    """Fields in their order, with lower-case names and unfolded, undecoded values."""

    def __init__(self, fields: list[tuple[bytes, bytes]]) -> None:
        self.fields = fields
        self._first = dict(reversed(fields))

    def raw(self, name: bytes) -> bytes:
        return self._first.get(name, b"")

    def text(self, name: bytes) -> str:
        return header_text(self.raw(name))

    def are_of_mail(self) -> bool:
        return not _MAIL_FIELDS.isdisjoint(self._first)

    def content_type(self, default: str = "text/plain") -> str:
        found = _CONTENT_TYPE.match(self.raw(b"content-type"))
        return f"{found[1].decode()}/{found[2].decode()}".lower() if found else default

    def parameters(self, name: bytes) -> dict[bytes, bytes]:
        found = _PARAMETER.findall(self.raw(name))
        return {key.lower(): quoted or bare.strip() for key, quoted, bare in reversed(found)}

    def charset(self) -> str:
        words = self.parameters(b"content-type").get(b"charset", b"").decode("latin-1").lower().split()
        return words[0].strip("'\"") if words else ""

    def boundaries(self) -> list[bytes]:
        """The boundary as given and, since some senders put a comment after an unquoted one, its first word."""
        parameters = self.parameters(b"content-type")
        given = parameters.get(b"boundary", b"").rstrip() or _long_parameter(parameters, b"boundary").encode()
        return list(dict.fromkeys([given, *given.split()[:1]])) if given else []

    def filename(self) -> str:
        disposition, content_type = self.parameters(b"content-disposition"), self.parameters(b"content-type")
        return _long_parameter(disposition, b"filename") or _long_parameter(content_type, b"name")


def _long_parameter(parameters: dict[bytes, bytes], name: bytes) -> str:
    """Read a parameter that RFC 2231 may have split into numbered, percent-encoded pieces."""
    keys = [key for key in parameters if key.startswith(name + b"*")]
    if not keys:
        return header_text(parameters.get(name, b""))
    keys.sort(key=lambda key: (len(key.rstrip(b"*")), key))
    value = b"".join(parameters[key] for key in keys)
    if not keys[0].endswith(b"*") or value.count(b"'") < 2:
        return header_text(value)
    from urllib.parse import unquote_to_bytes

    charset, _language, value = value.split(b"'", 2)
    return to_text(unquote_to_bytes(value), charset.decode("latin-1"))


def split_headers(data: bytes, start: int, end: int) -> tuple[Headers, int]:
    """Parse the header block of `data[start:end]`, whose lines end in LF; return it and where the body starts."""
    if not _FIELD.match(data, start, min(end, start + 200)):
        return Headers([]), start + data.startswith(b"\n", start, end)
    gap = data.find(b"\n\n", start, end)
    block_end, body = (end, end) if gap < 0 else (gap, gap + 2)
    found = _FIELD.findall(data, start, min(block_end, start + limits.HEADER_BYTES))
    if block_end - start <= limits.HEADER_BYTES:
        value = found[-1][1]
        if not value or not data.endswith(b":" + value, start, block_end):
            # Lines after the last field are a body whose blank line is missing.
            *_, last = _FIELD.finditer(data, start, block_end)
            if last.end() < block_end:
                body = last.end() + 1
    fields = [
        (name.lower(), b" ".join(value[: limits.FIELD_BYTES].split())) for name, value in found[: limits.HEADER_FIELDS]
    ]
    return Headers(fields), body
