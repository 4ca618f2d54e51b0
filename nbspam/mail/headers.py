"""A header block: its fields, the parameters of the MIME ones, and the time of arrival that it gives."""

import re
from collections.abc import Iterator

from nbspam import limits
from nbspam.mail.text import header_codec, header_text, is_raw, to_text

Fields = list[tuple[bytes, bytes]]  # Names and values.

# Here and elsewhere a repeated group is atomic, (?>...)*+, because Python before 3.11.5 gets (?:...)*+ wrong.
_FIELD = re.compile(rb"^([!-9;-~]{1,100}+)[ \t]*+:(?!//)(.*+(?>\n[ \t].*+)*+)", re.MULTILINE)
_CONTENT_TYPE = re.compile(rb'"?([\w.+-]++) *+/ *+([\w.+-]++)')
_PARAMETER = re.compile(rb"""(?<![\w*-])([\w*-]++)\s*+=\s*+(?:"((?>[^"\\]|\\.)*+)"?|([^;]*+))""")
_COMMENT_TOKEN = rb'(?s)\\.|["()]'
_MAIL_FIELDS = frozenset(b"from to subject message-id received return-path mime-version content-type".split())


class Headers:
    """Fields in their order, with lower-case names and unfolded, undecoded values."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.body_charset = ""
        self._first = dict(reversed(fields))
        self._parameters: dict[bytes, dict[bytes, bytes]] = {}
        self._filename: str | None = None

    def use_body_charset(self, label: str) -> None:
        """Read any raw bytes in the fields in the body's charset, since they have no label of their own."""
        self.body_charset, self._parameters, self._filename = label, {}, None

    def raw(self, name: bytes) -> bytes:
        return self._first.get(name, b"")

    def text(self, name: bytes) -> str:
        return header_text(self.in_utf8(self.raw(name)))

    def in_utf8(self, value: bytes) -> bytes:
        """A field's value with its raw bytes in UTF-8, and its encoded words as they were."""
        if not self.body_charset or not is_raw(value):
            return value
        return to_text(value, header_codec(self.body_charset, value)).encode()

    def are_of_mail(self) -> bool:
        return not _MAIL_FIELDS.isdisjoint(self._first)

    def content_type(self, default: str = "text/plain") -> str:
        found = _CONTENT_TYPE.match(_without_comments(self.raw(b"content-type")))
        return f"{found[1].decode()}/{found[2].decode()}".lower() if found else default

    def parameters(self, name: bytes) -> dict[bytes, bytes]:
        """A field's parameters, without comments, and with quoted pairs undone."""
        if name not in self._first:
            return {}
        if name not in self._parameters:
            value = self.in_utf8(self.raw(name))
            found = written_parameters(_without_comments(value))
            if b"\\" in value:
                found = {key: b"".join(re.split(rb"\\(.)", quoted)) for key, quoted in found.items()}
            self._parameters[name] = found
        return self._parameters[name]

    def keyword(self, name: bytes) -> str:
        """A parameter of Content-Type that is one word, in lower case."""
        words = _long_parameter(self.parameters(b"content-type"), name).lower().split()
        return words[0].strip("'\"") if words else ""

    def charset(self) -> str:
        return self.keyword(b"charset")

    def boundaries(self) -> Iterator[bytes]:
        """Each way of reading the boundary, starting with the standard's."""
        if standard := _boundary(self.parameters(b"content-type")):
            yield standard
        yield from (boundary for boundary in self.written_boundaries() if boundary != standard)

    def written_boundaries(self) -> list[bytes]:
        """The boundary with any comments and backslashes, since some senders quote nothing; then its first word."""
        written = _boundary(written_parameters(self.raw(b"content-type")))
        return list(dict.fromkeys([written, *written.split()[:1]])) if written else []

    def filename(self) -> str:
        if self._filename is None:
            disposition, content_type = self.parameters(b"content-disposition"), self.parameters(b"content-type")
            self._filename = _long_parameter(disposition, b"filename") or _long_parameter(content_type, b"name")
        return self._filename


def written_parameters(value: bytes) -> dict[bytes, bytes]:
    return {key.lower(): quoted or bare.strip() for key, quoted, bare in reversed(_PARAMETER.findall(value))}


def _boundary(parameters: dict[bytes, bytes]) -> bytes:
    return parameters.get(b"boundary", b"").rstrip() or _long_parameter(parameters, b"boundary").encode()


def _without_comments(value: bytes) -> bytes:
    """Comments nest, and mean nothing inside quotes. One that is never closed stays."""
    if b"(" not in value:
        return value
    kept: list[bytes] = []
    start, depth, quoted = 0, 0, False
    for token in re.finditer(_COMMENT_TOKEN, value):
        if token[0] == b'"' and not depth:
            quoted = not quoted
        elif token[0] == b"(" and not quoted:
            if not depth:
                kept.append(value[start : token.start()])
                start = token.start()
            depth += 1
        elif token[0] == b")" and depth:
            depth -= 1
            if not depth:
                start = token.end()
    return b"".join([*kept, value[start:]]).strip()


def _long_parameter(parameters: dict[bytes, bytes], name: bytes) -> str:
    """Read a parameter that RFC 2231 may have split into numbered, percent-encoded pieces."""
    keys = [key for key in parameters if key.startswith(name + b"*")] if b"*" in b"".join(parameters) else None
    if not keys:
        return header_text(parameters[name]) if name in parameters else ""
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
        return Headers([]), start + 1 if data.startswith(b"\n", start, end) else start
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


# When a message arrived.


def date_stamps(headers: Headers) -> tuple[bytes, bytes]:
    """The dates that the last server and the sender gave the message, as they were written."""
    return headers.raw(b"received").rpartition(b";")[2], headers.raw(b"date")


def arrival(stamps: tuple[bytes, ...]) -> int:
    """Seconds since 1970 by the first that can be read, or 0."""
    from email.utils import mktime_tz, parsedate_tz  # Slow to import, and one message is learnt without its date.

    for stamp in stamps:
        try:
            if parsed := parsedate_tz(stamp.decode("latin-1")):
                return min(max(mktime_tz((*parsed[:9], parsed[9] or 0)), 0), 2**40)
        except (ValueError, OverflowError, IndexError):
            continue
    return 0
