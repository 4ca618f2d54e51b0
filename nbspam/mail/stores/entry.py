"""One message in a store, which may not have been read yet."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from nbspam import limits
from nbspam.errors import StoreError
from nbspam.mail.message import Message, looks_like_mail
from nbspam.mail.stores.compression import chunks_of

_MAILDIR_INFO = re.compile(r"[:;!]2,([A-Za-z]*)$")
_EMLX_LENGTH = re.compile(rb"(?:\xef\xbb\xbf)?(\d{1,12}) *+\r?\n")
_BUFFER = 2**16  # Giving a size spares the system calls that choose one.

_renamed: dict[str, dict[str, str]] = {}


class Entry(NamedTuple):
    location: str  # A path, with the message's number or name if it shares a file.
    folder: tuple[str, ...]  # The store's file name, then the names of the folders inside it that lead here.
    # Changes if the message does, and stays the same when it is only flagged. Empty for what is not a message.
    fingerprint: bytes = b""
    data: bytes | None = None  # None for a whole file, which is read later.
    problem: str = ""
    deleted: bool = False
    label: str = ""  # From a corpus's index.

    def loaded(self) -> "Entry":
        """This entry with its data, or with the reason that there is none."""
        try:
            return self if self.problem or self.data is not None else self._replace(data=read_message(self.location))
        except StoreError as fault:
            return self._replace(problem=str(fault))

    def message(self) -> Message:
        """Raises StoreError, with the cause alone, unless this is mail."""
        if self.problem:
            raise StoreError(self.problem)
        data = read_message(self.location) if self.data is None else self.data
        message = Message(data)
        if message.headers.are_of_mail():
            return message
        if data.startswith(b"PK\3\4"):
            raise StoreError("it is a zip archive; unpack it first")
        raise StoreError("it is not mail" if data.strip() else "it is empty")


def maildir_name(file_name: str) -> tuple[str, str]:
    """The part of a maildir file's name that never changes, and its flags."""
    info = _MAILDIR_INFO.search(file_name)
    return (file_name[: info.start()], info[1]) if info else (file_name, "")


def unwrapped_message(chunks: Iterable[bytes]) -> bytes:
    """The content, up to the limit, and without the wrapping of an .emlx file."""
    pieces, size = [], 0
    for chunk in chunks:
        pieces.append(chunk)
        if (size := size + len(chunk)) >= limits.MESSAGE_BYTES:
            break
    data = b"".join(pieces)
    if length := _EMLX_LENGTH.match(data):
        # The count is off once line ends have been converted, and the property list is not.
        plist = data.rfind(b"<?xml")
        if plist > 0 and b"<plist" in data[plist:]:
            return data[length.end() : plist]
        if looks_like_mail(data[length.end() :]):
            return data[length.end() : length.end() + int(length[1])]
    return data


def read_message(path: str) -> bytes:
    """Raises StoreError. Follows a maildir file that a mail client has renamed since it was listed."""
    for attempts_left in (3, 2, 1, 0):
        try:
            with open(path, "rb", buffering=_BUFFER) as file:
                return unwrapped_message(chunks_of(file))
        except FileNotFoundError as fault:
            path = renamed_to(path) if attempts_left else ""
            cause = fault.strerror
            if not path:
                break
        except OSError as fault:
            cause = fault.strerror
            break
    raise StoreError(cause)


def renamed_to(path: str) -> str:
    """Where a maildir file is now, or ""."""
    directory, name = os.path.split(path)
    maildir, stage = os.path.split(directory)
    if stage not in ("cur", "new"):
        return ""
    unique = maildir_name(name)[0]
    # Clients rename many files at once, so one listing serves until it is out of date.
    if not os.path.exists(_renamed.get(maildir, {}).get(unique, "")):
        _renamed.clear()
        try:
            _renamed[maildir] = {maildir_name(file.name)[0]: file.path for file in maildir_files(maildir)}
        except OSError:
            return ""
    return _renamed[maildir].get(unique, "")


def maildir_files(maildir: str) -> list[os.DirEntry[str]]:
    """new/ comes first, so a file that moves to cur/ meanwhile is listed twice rather than missed."""
    stages = [path for stage in ("new", "cur") if os.path.isdir(path := os.path.join(maildir, stage))]
    return [file for stage in stages for file in os.scandir(stage) if not file.name.startswith(".")]
