"""The marks on a message. Whether one is the owner's, their client's or the sender's is for training to weigh."""

import os
import re
from collections.abc import Iterable

from nbspam.mail.headers import Headers
from nbspam.settings import HAM, SPAM, UNSURE

ANSWERED, FLAGGED, JUNK, NOT_JUNK, DELETED = 1, 2, 4, 8, 16
UNTOUCHED = 32  # No client has seen it, so nobody has moved it.
STAMPED, STAMPED_SPAM = 64, 128  # It has our header, or a forgery of it.
STAMPED_ON_TOP = 256  # That stands above the last server's fields, where no sender can put it.
SYNCED = 512  # A sync program wrote its file, which may be why the file is new.
UNREAD = 1024  # Not every store says.
GTUBE = 2048
VALUED = ANSWERED | FLAGGED
VOUCHED_FOR = VALUED | NOT_JUNK
KEYWORDS_FILE = "dovecot-keywords"
# The test string that every spam filter calls spam.
GTUBE_STRING = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

# Thunderbird's own filter sets NonJunk on all that it passes, so that says nothing.
_KEYWORDS = {"$junk": JUNK, "junk": JUNK, "$notjunk": NOT_JUNK}
# The score in a spam's header is kept in tenths, above the bits of other filters' verdicts.
_SCORE_SHIFT, _LOWEST_SCORE = 24, -1_000
# A delivery agent or a client may still put these above our header.
_ADDED_LATER = rb"from |return-path:|delivered-to:|x-(?!nbspam)[\w-]++:|[ \t]"
_OUR_HEADER_ON_TOP = rb"(?>\n(?:%s).*+)*+\nx-nbspam:" % _ADDED_LATER
_MAILDIR_FLAGS = {"R": ANSWERED, "F": FLAGGED, "T": DELETED}
_IMAP_FLAGS = {"\\answered": ANSWERED, "\\flagged": FLAGGED, "\\deleted": DELETED}
_MOZILLA_DELETED = 0x8
_EMLX_BITS = {2**1: DELETED, 2**2: ANSWERED, 2**4: FLAGGED, 2**24: JUNK}
_HEADER_BYTES = 2**16


def maildir_keywords(maildir: str) -> dict[str, str]:
    """The keyword that each small letter in a file's name stands for. Dovecot lists them in each folder."""
    if not (maildir and os.path.isfile(path := os.path.join(maildir, KEYWORDS_FILE)) and os.access(path, os.R_OK)):
        return {}
    with open(path, encoding="latin-1") as file:
        lines = re.findall(r"(?m)^(\d\d?) (\S+)", file.read(_HEADER_BYTES))
    return {chr(ord("a") + int(number)): keyword for number, keyword in lines}


def maildir_letters(maildir: str = "") -> dict[str, int]:
    """The mark that each letter in a file's name stands for."""
    return _MAILDIR_FLAGS | {
        letter: _KEYWORDS.get(keyword.lower(), 0) for letter, keyword in maildir_keywords(maildir).items()
    }


def imap_marks(flags: Iterable[object]) -> int:
    names = {flag.decode("latin-1").lower() for flag in flags if isinstance(flag, bytes)}
    return flag_marks(names, _IMAP_FLAGS | _KEYWORDS) | (0 if "\\seen" in names else UNREAD)


def flag_marks(flags: Iterable[str], meanings: dict[str, int]) -> int:
    """The marks that some flags stand for, such as the letters in a file's name. Junk and not junk cancel out."""
    marks = 0
    for flag in flags:
        marks |= meanings.get(flag, 0)
    return marks & ~(JUNK | NOT_JUNK) if marks & JUNK and marks & NOT_JUNK else marks


def mbox_marks(headers: Headers) -> int:
    """An mbox keeps its marks in each message's header, where a sender can write them. Only deletion is harmless."""
    is_deleted = "D" in headers.text(b"x-status") or _is_deleted_by_mozilla(headers.raw(b"x-mozilla-status"))
    return DELETED if is_deleted else 0


def emlx_marks(plist: bytes) -> int:
    flags = re.search(rb"<key>flags</key>\s*+<integer>(\d{1,20})<", plist)
    return sum(mark for bit, mark in _EMLX_BITS.items() if flags and int(flags[1]) & bit)


def header_marks(data: bytes) -> int:
    """The marks that are in the message itself."""
    gap = re.search(rb"\n\r?\n", head := data[:_HEADER_BYTES].lstrip())
    head = b"\n" + head[: gap.start() if gap else None].lower()
    marks = GTUBE if GTUBE_STRING in data else 0
    if b"\nx-nbspam:" in head:
        marks |= STAMPED | (STAMPED_ON_TOP if re.match(_OUR_HEADER_ON_TOP, head) else 0)
        value = head.partition(b"\nx-nbspam:")[2].lstrip()
        if spam := re.match(rb"spam\b(?:;.*?score=(-?\d{1,3}(?:\.\d)?))?", value):
            marks |= STAMPED_SPAM | round(10 * (float(spam[1] or _LOWEST_SCORE) - _LOWEST_SCORE)) << _SCORE_SHIFT
    if b"\nx-spam-checker-version: nbspam" in head:  # A milter passes on only these fields.
        marks |= STAMPED
    # Thunderbird's maildir has its marks first. Later ones are the sender's.
    if b"x-mozilla-status" in head and (own := re.search(rb"x-mozilla-status:(.*)", head.partition(b"\nreceived:")[0])):
        marks |= DELETED if _is_deleted_by_mozilla(own[1].strip()) else 0
    return marks | _verdict_marks(head)


def stamped_score(marks: int) -> float:
    """The score in the header of a message that is marked STAMPED_SPAM."""
    return (marks >> _SCORE_SHIFT) / 10 + _LOWEST_SCORE


def _is_deleted_by_mozilla(status: bytes) -> bool:
    return bool(re.fullmatch(rb"[0-9a-fA-F]{1,8}", status) and int(status, 16) & _MOZILLA_DELETED)


# The verdicts that other filters have left in a message's header, as marks.

_FIELDS = {"bogofilter": b"\nx-bogosity:", "SpamAssassin": b"\nx-spam-status:"}
# bogofilter says Yes and No if it is set to give two verdicts only.
_WORDS = {b"spam": SPAM, b"yes": SPAM, b"ham": HAM, b"no": HAM, b"unsure": UNSURE}
# Each filter has two bits, above the marks at the top, for a place in this.
_VERDICTS, _FIRST_BIT = (None, SPAM, HAM, UNSURE), 16


def _verdict_marks(header: bytes) -> int:
    """`header` is in lower case, after a line break. The topmost field is the last that a server added."""
    marks = 0
    for number, field in enumerate(_FIELDS.values()):
        if (start := header.find(field)) >= 0 and (word := re.match(rb"\s*+([a-z]++)", header[start + len(field) :])):
            marks |= _VERDICTS.index(_WORDS.get(word[1])) << _FIRST_BIT + 2 * number
    return marks


def verdicts_in(marks: int) -> dict[str, str]:
    """The verdicts that a header holds, by the name of the filter."""
    found = {name: _VERDICTS[marks >> _FIRST_BIT + 2 * number & 3] for number, name in enumerate(_FIELDS)}
    return {name: verdict for name, verdict in found.items() if verdict}
