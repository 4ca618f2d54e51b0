"""A message as the filter sees it: the same however it was stored, and without another filter's tags or wrapping."""

import re

from nbspam import limits
from nbspam.mail import mime
from nbspam.mail.budget import Budget
from nbspam.mail.content import Content
from nbspam.mail.headers import arrival, date_stamps, written_parameters
from nbspam.mail.mime import Part
from nbspam.mail.stamping import VERDICT_FIELD, without_fields

# What the author wrote. Delivery may add or change any other field. Identities depend on these, and on the tag.
AUTHOR_FIELDS = frozenset(
    b"from to cc reply-to subject date message-id content-type content-transfer-encoding content-disposition".split()
)
_SUBJECT_TAG = (
    r"(?i)(?:[\[{(<]\W{0,5}+(?:(?:possible|probable|suspected|likely) )?(?:spam|junk)"
    r"(?:[\W\d_][^\]})>]{0,20}?)??[\]})>]|(?<!\*)\*++ ?(?:spam|junk)(?: ?\(?[\d.]++\)?)? ?\*++):? *+"
)


class Message:
    """Mail, or else plain text, which is a message with no header. `is_row` says that it is from a table."""

    def __init__(self, raw: bytes | str, is_row: bool = False) -> None:
        self.raw, self.is_row = raw, is_row
        self._budget = Budget()
        data = encoded(raw) if isinstance(raw, str) else raw
        root = mime.parse(canonical(data), self._budget.share(2))
        if not _is_mail(root, was_text=isinstance(raw, str)):
            root = mime.parse(_canonical_text(data))
        # Delivery adds to the header, and two copies of a message must be read equally far.
        size = root.end - min(root.start, limits.HEADER_BYTES)
        self._budget.above(self._budget.left // 5).take(size, limits.COPIED_BYTE)
        self.root = _original(root)
        self.headers = self.root.headers
        self.subject = untagged(self.headers.text(b"subject"))
        self._content: Content | None = None

    @property
    def content(self) -> Content:
        if self._content is None:
            self._content = Content(self.root, self._budget)
        return self._content

    def arrival(self) -> int:
        """Seconds since 1970 by the last server's clock, or else the sender's; 0 if neither can be read."""
        return arrival(date_stamps(self.headers))


def looks_like_mail(raw: bytes) -> bool:
    return Message(raw).headers.are_of_mail()


def untagged(subject: str) -> str:
    """The subject without another filter's tag, such as [SPAM]."""
    lowered = subject.lower()
    if "spam" in lowered or "junk" in lowered:
        subject = re.sub(_SUBJECT_TAG, "", subject)
    return subject.strip()


# One form for a message however it was saved, so that its features and identity do not depend on that.

_PREAMBLE = rb"(?>\xef\xbb\xbf|[ \t\n]*\n|>?From (?![ \t]*+:).*+\n)*+"
# A broken line or two in front of what is plainly a header block.
_DEBRIS = rb"(?i)(?:(?![!-9;-~]++[ \t]*+:).++\n){1,2}(?=[A-Z][\w-]++: .*+\n(?>[ \t].*+\n)*+[A-Z][\w-]++: )"
_BLOCK_BYTES = 2**15


def canonical(raw: bytes) -> bytes:
    """LF line ends; no byte-order mark, `From ` line, mbox quoting, verdict header or blank lines at either end."""
    data = lf_line_ends(raw[: limits.MESSAGE_BYTES])
    if data.startswith(b"From ") and data[5:6].isalnum():  # The usual preamble needs no pattern.
        data = data[data.find(b"\n") + 1 :]
    data = _without_verdicts(_after(_PREAMBLE, data))
    if b">From " in data:
        data = _unquoted(data)
    # A verdict header goes in front of a byte-order mark or a blank line, so the preamble can follow it too.
    return _after(_DEBRIS, _after(_PREAMBLE, data).rstrip())


def _canonical_text(raw: bytes) -> bytes:
    """The same for plain text, where a `From ` line is a sentence. A blank line in front says that it has no header."""
    return b"\n" + _without_verdicts(lf_line_ends(raw[: limits.MESSAGE_BYTES])).removeprefix(b"\xef\xbb\xbf").strip()


def lf_line_ends(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    # CR CR LF is what comes of converting a file twice.
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _after(opening: bytes, data: bytes) -> bytes:
    """What follows any match of `opening`. Most mail starts with a field, and is spared compiling the pattern."""
    name, colon, _ = data[:80].partition(b":")
    found = None if colon and name.replace(b"-", b"").isalnum() else re.match(opening, data)
    return data[found.end() :] if found else data


def _unquoted(data: bytes) -> bytes:
    """Undo mbox's quoting of `From `. It goes a block at a time, since re.sub holds 100 bytes for each match."""
    blocks, start = [], 0
    while start < len(data):
        end = data.find(b"\n", start + _BLOCK_BYTES)
        end = len(data) if end < 0 else end
        block = data[start:end]
        is_deep = b">>From " in block
        blocks.append(re.sub(rb"\n>++From ", b"\nFrom ", block) if is_deep else block.replace(b"\n>From ", b"\nFrom "))
        start = end
    return b"".join(blocks)


def _without_verdicts(data: bytes) -> bytes:
    gap = data.find(b"\n\n", 0, limits.VERDICT_SEARCH_BYTES)
    head = data[: gap + 1 if gap >= 0 else limits.VERDICT_SEARCH_BYTES]
    kept = without_fields(VERDICT_FIELD, b"\n" + head)[1:]
    return data if len(kept) == len(head) else b"".join([kept, memoryview(data)[len(head) :]])


# Telling mail from plain text, which may begin like a header: "URGENT: you have won".

# Only programs write these, so one of them settles it.
_MACHINE_FIELDS = frozenset(b"message-id return-path mime-version content-type".split())
_OTHER_FIELD = rb"date|cc|reply-to|sender|delivered-to|(?:x|content|list)-.+"
_WHOLE_HEADER = rb"(?>[!-9;-~]++:.*+\n(?>[ \t].*+\n)*+)++\n"


def _is_mail(root: Part, was_text: bool) -> bool:
    """Bytes are mail if they could be, since a model may have learnt them as mail. A `str` needs a proper header."""
    headers, data = root.headers, root.data
    names = {name for name, _ in headers.fields}
    if names & _MACHINE_FIELDS:
        return True
    if was_text or not headers.are_of_mail():
        is_known = headers.are_of_mail() or any(re.fullmatch(_OTHER_FIELD, name) for name in names)
        return is_known and re.match(_WHOLE_HEADER, data) is not None
    # One line such as "To: all staff, the lift is out" is a sentence. A subject's words are read either way.
    return b"\n" in data or b"@" in data or b"subject" in names


def encoded(text: str) -> bytes:
    """The text in UTF-8. Bytes that Python has put into it as surrogates come back as they were."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")


# SpamAssassin's report, which has the spam attached to it and so gives the label away.
# Identities depend on which messages count as reports, so their fields are read as written, however the parser
# improves.

_TYPE = rb'"?[\w.+-]++ ?/ ?[\w.+-]'


def _original(root: Part) -> Part:
    """The message inside a report, or else the message itself."""
    for part in root.children if root.is_container() else ():
        if part.children and written_parameters(part.headers.raw(b"content-type")).get(b"x-spam-type") == b"original":
            is_default = (root.content_type, part.content_type) == ("multipart/digest", "message/rfc822")
            if _is_split_as_written(root) and (is_default or _is_split_as_written(part)):
                return part.children[0]
    return root


def _is_split_as_written(part: Part) -> bool:
    has_boundary = not part.boundary or part.boundary in part.headers.written_boundaries()
    return has_boundary and re.match(_TYPE, part.headers.raw(b"content-type")) is not None
