"""The messages in one file: a single message, an mbox or a tar archive, compressed or not."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO

from xxhash import xxh3_64_digest

from nbspam import limits
from nbspam.errors import NbspamError, StoreError
from nbspam.mail.headers import Headers, split_headers
from nbspam.mail.message import canonical, looks_like_mail
from nbspam.settings import HAM, SPAM
from nbspam.stores.containers import COMPRESSED, chunks_of, split_mbox, starts_as_mbox, starts_as_tar, tar_files
from nbspam.stores.maildir import maildir_name, renamed_to
from nbspam.stores.marks import DELETED, emlx_marks, flag_marks, maildir_letters, mbox_marks
from nbspam.stores.roles import DOUBTFUL, Names, gmail_folder, name_parts, purpose_of, role_of
from nbspam.stores.store import Entry

# What a file's name says of it.

# What mail programs keep beside the mail.
is_bookkeeping = re.compile(
    r"dovecot[.-].*|courier(?:imap|pop).*|maildirfolder|maildirsize|subscriptions|cmds|table_of_contents"
    r"|MailData|labels\.json|.*\.metadata\.json"
    r"|filterlog\.html|.*\.(?:msf|plist|dat|lock|emlxpart|sqlite)|\.(?:uidvalidity|mbsyncstate.*|isyncuidmap\.db"
    r"|mh_sequences|imap|xmhcache|DS_Store|notmuch|git|subscriptions|mixindex|claws_.*|sylpheed_.*|_.*)"
).fullmatch
# MH numbers its messages, but a number that looks like a date may be an archive's mbox.
is_single_message = re.compile(r"(?i)(?:(?!(?:19|20)\d\d(?:\d\d)?\b)\d+|.*\.emlx?)" + COMPRESSED).fullmatch
is_deleted_by_mh = re.compile(r"[,#]\d+").fullmatch
# Such a file may hold plain text in place of mail. If it lies among mail it is a stray, and is not learnt.
is_text_name = re.compile(r"(?i)(?!(?:readme|licen[cs]e)\.).*\.txt" + COMPRESSED).fullmatch
# Apple Mail has a folder for each message's attachments, and in that one for each part.
_APPLE_ATTACHMENT = r"(?:^|\.mbox/|\.imapmbox/|Data/(?:\d+/)*)Attachments/\d+/[\d.]+(?:/|$)"
_APPLE_MAILBOX = r"/([^/]+\.(?:imap)?mbox)(?:/Messages|/[^/]+/Data(?:/\d+)*(?:/Messages)?)(?:/[^/]+\.emlx)?$"
PROTON_METADATA = ".metadata.json"


def is_apple_attachment(path: str) -> bool:
    return "Attachments/" in path and re.search(_APPLE_ATTACHMENT, path) is not None


def mailbox_name(path: str) -> str:
    """The last name in an absolute path; but for `Junk.mbox/mbox` and the like, that of the mailbox around it."""
    parent, name = os.path.split(path)
    if os.path.isfile(path) and re.fullmatch(r"(?i)mbox" + COMPRESSED, name):
        return os.path.basename(parent)
    inside = re.search(_APPLE_MAILBOX, path) if "mbox/" in path else None
    return inside[1] if inside else name


# Files that hold one message.

STANDARD_INPUT = "-"
_EMLX_LENGTH = re.compile(rb"(?:\xef\xbb\xbf)?(\d{1,12}) *+\r?\n")
_BUFFER = 2**16  # Giving a size spares the system calls that choose one.


def file_entry(path: str, folder: Names, unique_name: str = "", marks: int = 0) -> Entry:
    """The file is not opened until its message is wanted."""
    try:
        try:
            status = os.stat(path)
        except FileNotFoundError:
            path = renamed_to(path) or path
            status = os.stat(path)
    except OSError as fault:
        return Entry(path, folder, problem=str(fault.strerror))
    if not stat.S_ISREG(status.st_mode):
        return Entry(path, folder, problem="it is not a regular file")
    fingerprint = f"{unique_name or path} {status.st_ino} {status.st_size} {status.st_mtime_ns}"
    date = int(status.st_mtime) if unique_name else 0
    return Entry(path, folder, os.fsencode(fingerprint), read=read_message, marks=marks, date=date)


def _unwrapped_message(chunks: Iterable[bytes]) -> tuple[bytes, int]:
    """The content up to the limit. If it is Apple's .emlx, the message inside it and the marks that it records."""
    pieces, size = [], 0
    for chunk in chunks:
        pieces.append(chunk)
        size += len(chunk)
        if size >= limits.MESSAGE_BYTES:
            break
    data = b"".join(pieces)
    if length := _EMLX_LENGTH.match(data):
        # The stated length is wrong if line ends have been converted, so the property list is a surer end.
        plist = data.rfind(b"<?xml")
        if plist > 0 and b"<plist" in data[plist:]:
            return data[length.end() : plist], emlx_marks(data[plist:])
        if looks_like_mail(data[length.end() :]):
            return data[length.end() : length.end() + int(length[1])], 0
    return data, 0


@contextmanager
def opened_mail(path: str) -> Iterator[IO[bytes]]:
    """Open a file of mail. If NBSPAM_MAIL_OWNER has a user's number, a file of any other user raises OSError.

    That is for root, who would otherwise follow a link into anyone's mail. The open file is checked and not its path,
    which could be made to lead elsewhere in between.
    """
    with open(path, "rb", buffering=_BUFFER) as file:
        owner = os.environ.get("NBSPAM_MAIL_OWNER")
        if owner and str(os.fstat(file.fileno()).st_uid) != owner:
            raise OSError(0, "it belongs to another user")
        yield file


def read_message(path: str, attempts: int = 4) -> tuple[bytes, int]:
    """Read a message's file, even one that a mail client has renamed since it was listed. Raises StoreError."""
    try:
        with opened_mail(path) as file:
            return _unwrapped_message(chunks_of(file))
    except OSError as fault:
        if isinstance(fault, FileNotFoundError) and attempts > 1 and (renamed := renamed_to(path)):
            return read_message(renamed, attempts - 1)
        raise StoreError(fault.strerror) from None


def one_message(path: str) -> bytes:
    """The content of a file or of standard input, whether or not it has a header."""
    if path == STANDARD_INPUT:
        return _unwrapped_message(chunks_of(sys.stdin.buffer))[0]
    try:
        return read_message(path)[0]
    except StoreError as fault:
        raise StoreError(f"cannot read {path}: {fault}; give the path of one message") from None


# Files whose content tells whether they hold one message, an mbox or an archive.

_MESSAGE_FILE = r"(?i).*(?:\d{3}|\.(?:txt|msg)$)"
_MAILBOX_FILE = r"(?i).*\.(?:mbox|mbx)\b"
_DEEPEST_ARCHIVE = 3
_HEADER_BYTES, _METADATA_BYTES = 2**16, 4_096


def file_entries(
    file: IO[bytes], location: str, name: str, folder: Names, depth: int = 0, may_be_text: bool = False
) -> Iterator[Entry]:
    """`folder` is where the file is. A mailbox or an archive is a folder too, and adds its own `name`."""
    try:
        chunks = chunks_of(file)
        first = next(chunks, b"")
        chunks = chain([first], chunks)
        if starts_as_tar(first) and depth < _DEEPEST_ARCHIVE:
            yield from _tar_entries(chunks, location, folder + name_parts(name), depth)
        elif starts_as_mbox(first) and not is_single_message(name) and (not may_be_text or looks_like_mail(first)):
            yield from _mbox_entries(chunks, location, name, folder)
        elif first or not name:  # Clients keep an empty file for an empty folder.
            data, marks = _unwrapped_message(chunks)
            yield Entry(location, folder, xxh3_64_digest(data), data, marks=marks, may_be_text=may_be_text)
    except StoreError as fault:
        yield Entry(location, folder, problem=str(fault))
    except OSError as fault:
        yield Entry(location, folder, problem=fault.strerror or str(fault))


def _mbox_entries(chunks: Iterator[bytes], location: str, name: str, folder: Names) -> Iterator[Entry]:
    messages = split_mbox(chunks)
    opening = list(islice(messages, 2))
    alone = len(opening) == 1
    # A single saved message often has a `From ` line too. It is no folder, and is known by a name such as 0001.txt.
    if not alone or re.match(_MAILBOX_FILE, name) or not re.match(_MESSAGE_FILE, name):
        folder += name_parts(name)
    is_takeout = False
    for number, data in enumerate(chain(opening, messages), 1):
        head = canonical(data[:_HEADER_BYTES])
        headers, _ = split_headers(head, 0, len(head))
        if b"FOLDER INTERNAL DATA" in headers.raw(b"subject") and number == 1:
            continue
        labels = _gmail_labels(headers)
        if number == 1:
            is_takeout = bool(labels or headers.raw(b"x-gm-thrid"))
        place = _takeout_folder(folder, labels) if labels and is_takeout else folder
        where = location if alone else f"{location}:{number}"
        yield Entry(where, place, xxh3_64_digest(data), data, marks=mbox_marks(headers))


def _gmail_labels(headers: Headers) -> str:
    """Takeout writes its labels above any Received field. Any that lie below one were written by the sender."""
    first = next((name for name, _ in headers.fields if name in (b"x-gmail-labels", b"received")), b"")
    return headers.text(first) if first == b"x-gmail-labels" else ""


def _takeout_folder(folder: Names, labels: str) -> Names:
    """Takeout's own folders and the name of its file say nothing of a message; its labels do."""
    inside = [name for name in folder[1:] if name not in ("Takeout", "Mail")]
    if inside and (role_of(inside[-1:]) is None or purpose_of(inside[-1:]) == DOUBTFUL):
        inside.pop()
    return folder[0], *inside, gmail_folder(labels)


def _tar_entries(chunks: Iterator[bytes], location: str, folder: Names, depth: int) -> Iterator[Entry]:
    letters = maildir_letters()
    with tar_files(chunks) as files:
        for path, file in files:
            *directories, name = path.split("/")
            stage = directories.pop() if directories and directories[-1] in ("cur", "new", "tmp") else ""
            if name.endswith(PROTON_METADATA) and b'"LabelIDs"' in file.read(_METADATA_BYTES):
                # Not a StoreError, which would only be noted: the messages before this one have had the wrong class.
                raise NbspamError(f"{location} holds an export of Proton Mail, which must be unpacked first")
            if stage == "tmp" or any(map(is_bookkeeping, [*directories, name])) or is_apple_attachment(path):
                continue
            place = folder + tuple(part for directory in directories for part in name_parts(directory))
            marks = flag_marks(maildir_name(name)[1], letters)
            if is_deleted_by_mh(name):
                marks |= DELETED
            # Its neighbours are not known yet, so only its folder's name can tell a text from a stray file.
            may_be_text = bool(not stage and is_text_name(name) and role_of(place[len(folder) :][-1:]) in (SPAM, HAM))
            if stage:
                name = "0"  # A file in a maildir is always one message, so it is read as MH's numbered files are.
            for entry in file_entries(file, f"{location}:{path}", name, place, depth + 1, may_be_text):
                yield entry._replace(marks=entry.marks | marks)
