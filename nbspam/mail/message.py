"""A message as the filter sees it: without anything that a mail store or another filter wrote on it."""

from __future__ import annotations

import re

from nbspam import limits
from nbspam.mail import dates, mime
from nbspam.mail.budget import Budget
from nbspam.mail.canonical import canonical, canonical_text
from nbspam.mail.content import Content
from nbspam.mail.plain_text import encoded, is_mail
from nbspam.mail.reports import original

# What the author wrote. Delivery may add or change any other field.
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
        if not is_mail(root, was_text=isinstance(raw, str)):
            root = mime.parse(canonical_text(data))
        # Delivery adds to the header, and two copies of a message must be read equally far.
        size = root.end - min(root.start, limits.HEADER_BYTES)
        self._budget.above(self._budget.left // 5).take(size, limits.COPIED_BYTE)
        self.root = original(root)
        self.headers = self.root.headers
        self.subject = _untagged(self.headers.text(b"subject"))
        self._content: Content | None = None

    @property
    def content(self) -> Content:
        if self._content is None:
            self._content = Content(self.root, self._budget)
        return self._content

    def arrival(self) -> int:
        """Seconds since 1970 by the last server's clock, or else the sender's; 0 if neither can be read."""
        return dates.arrival(dates.date_stamps(self.headers))


def looks_like_mail(raw: bytes) -> bool:
    return Message(raw).headers.are_of_mail()


def _untagged(subject: str) -> str:
    lowered = subject.lower()
    if "spam" in lowered or "junk" in lowered:
        subject = re.sub(_SUBJECT_TAG, "", subject)
    return subject.strip()
