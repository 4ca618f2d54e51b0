"""The messages in one file: a single message, an mbox or a tar archive, compressed or not."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from xxhash import xxh3_64_digest

from nbspam.errors import NbspamError, StoreError
from nbspam.mail.canonical import canonical
from nbspam.mail.headers import Headers, split_headers
from nbspam.mail.message import looks_like_mail
from nbspam.settings import HAM, SPAM
from nbspam.stores.compression import chunks_of
from nbspam.stores.exports import is_apple_attachment, is_proton_metadata
from nbspam.stores.maildir import maildir_name
from nbspam.stores.marks import DELETED, letter_marks, maildir_letters, mbox_marks
from nbspam.stores.mbox import split_mbox, starts_as_mbox
from nbspam.stores.message_files import unwrapped_message
from nbspam.stores.roles import DOUBTFUL, gmail_folder, name_parts, purpose_of, role_of
from nbspam.stores.store import Entry
from nbspam.stores.tar import starts_as_tar, tar_files
from nbspam.stores.text_files import is_text_name

# What mail programs keep beside the mail.
_BOOKKEEPING = re.compile(
    r"dovecot[.-].*|courier(?:imap|pop).*|maildirfolder|maildirsize|subscriptions|cmds|table_of_contents"
    r"|MailData|labels\.json|.*\.metadata\.json"
    r"|filterlog\.html|.*\.(?:msf|plist|dat|lock|emlxpart|sqlite)|\.(?:uidvalidity|mbsyncstate.*|isyncuidmap\.db"
    r"|mh_sequences|imap|xmhcache|DS_Store|notmuch|git|subscriptions|mixindex|claws_.*|sylpheed_.*|_.*)"
)
# MH numbers its messages, but a number that looks like a date may be an archive's mbox.
_SINGLE_MESSAGE = re.compile(r"(?i)(?:(?!(?:19|20)\d\d(?:\d\d)?\b)\d+|.*\.emlx?)(?:\.(?:gz|bz2|xz|zst|lz4))?")
_MH_DELETED = re.compile(r"[,#]\d+")
_MESSAGE_FILE = re.compile(r"(?i).*(?:\d{3}|\.(?:txt|msg)$)")
_MAILBOX_FILE = re.compile(r"(?i).*\.(?:mbox|mbx)\b")
_DEEPEST_ARCHIVE = 3
_HEADER_BYTES = 2**16

is_bookkeeping = _BOOKKEEPING.fullmatch
is_single_message = _SINGLE_MESSAGE.fullmatch
is_deleted_by_mh = _MH_DELETED.fullmatch


def file_entries(
    file: IO[bytes], location: str, name: str, folder: tuple[str, ...], depth: int = 0, may_be_text: bool = False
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
            yield _entry(location, folder, *unwrapped_message(chunks))._replace(may_be_text=may_be_text)
    except StoreError as fault:
        yield Entry(location, folder, problem=str(fault))
    except OSError as fault:
        yield Entry(location, folder, problem=fault.strerror or str(fault))


def _entry(location: str, folder: tuple[str, ...], data: bytes, marks: int) -> Entry:
    return Entry(location, folder, xxh3_64_digest(data), data, marks=marks)


def _mbox_entries(chunks: Iterator[bytes], location: str, name: str, folder: tuple[str, ...]) -> Iterator[Entry]:
    messages = split_mbox(chunks)
    opening = list(islice(messages, 2))
    alone = len(opening) == 1
    # A message on its own often has a `From ` line. Its file is numbered, where a mailbox's is named.
    if not alone or _MAILBOX_FILE.match(name) or not _MESSAGE_FILE.match(name):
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
        yield _entry(location if alone else f"{location}:{number}", place, data, mbox_marks(headers))


def _gmail_labels(headers: Headers) -> str:
    """Takeout writes them first. Below a server's fields, they are the sender's."""
    first = next((name for name, _ in headers.fields if name in (b"x-gmail-labels", b"received")), b"")
    return headers.text(first) if first == b"x-gmail-labels" else ""


def _takeout_folder(folder: tuple[str, ...], labels: str) -> tuple[str, ...]:
    """Takeout's own folders and the name of its file say nothing of a message; its labels do."""
    inside = [name for name in folder[1:] if name not in ("Takeout", "Mail")]
    if inside and (role_of(inside[-1:]) is None or purpose_of(inside[-1:]) == DOUBTFUL):
        inside.pop()
    return folder[0], *inside, gmail_folder(labels)


def _tar_entries(chunks: Iterator[bytes], location: str, folder: tuple[str, ...], depth: int) -> Iterator[Entry]:
    letters = maildir_letters()
    with tar_files(chunks) as files:
        for path, file in files:
            *directories, name = path.split("/")
            stage = directories.pop() if directories and directories[-1] in ("cur", "new", "tmp") else ""
            if is_proton_metadata(name, file):
                # Not a StoreError, which would only be noted: the messages before this one have had the wrong class.
                raise NbspamError(f"{location} holds an export of Proton Mail, which must be unpacked first")
            if stage == "tmp" or any(map(is_bookkeeping, [*directories, name])) or is_apple_attachment(path):
                continue
            place = folder + tuple(part for directory in directories for part in name_parts(directory))
            marks = letter_marks(maildir_name(name)[1], letters) | DELETED * bool(is_deleted_by_mh(name))
            # Its neighbours are not known yet, so only its folder's name can tell a text from a stray file.
            may_be_text = bool(not stage and is_text_name(name) and role_of(place[len(folder) :][-1:]) in (SPAM, HAM))
            # Any file in a maildir is one message, as a numbered one is.
            for entry in file_entries(
                file, f"{location}:{path}", "0" if stage else name, place, depth + 1, may_be_text
            ):
                yield entry._replace(marks=entry.marks | marks)
