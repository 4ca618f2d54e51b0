"""Stores on this machine: standard input, a file, a directory of any mix of mail, or the index of a corpus."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Container, Iterator, Set
from functools import cached_property
from typing import Any

from nbspam.errors import StoreError
from nbspam.stores import files
from nbspam.stores.containers import starts_as_mbox
from nbspam.stores.files import PROTON_METADATA, STANDARD_INPUT, file_entries, file_entry
from nbspam.stores.maildir import STAGES, is_maildir, maildir_files, maildir_name
from nbspam.stores.marks import ANSWERED, DELETED, FLAGGED, SYNCED, UNREAD, UNTOUCHED, flag_marks, maildir_letters
from nbspam.stores.roles import Names, name_parts
from nbspam.stores.store import Entry, Store

_DEEPEST_FOLDER = 100
_SYNCED_NAME = ",U="  # mbsync and offlineimap put the UID in a file's name.


class StandardInput(Store):
    title, name, key = "standard input", "", STANDARD_INPUT
    is_lasting = False

    def entries(self, leave_out: Set[str] = frozenset()) -> Iterator[Entry]:
        return file_entries(sys.stdin.buffer, STANDARD_INPUT, "", ("",))


class PathStore(Store):
    def __init__(self, path: str) -> None:
        try:
            os.stat(path)
        except OSError as fault:
            raise StoreError(f"cannot read {path}: {fault.strerror}; check the path") from None
        if not os.access(path, os.R_OK):
            raise StoreError(f"cannot read {path}: Permission denied; check its permissions")
        self.path = self.title = path
        self.key = os.path.realpath(path)
        self.is_lasting = os.path.isdir(self.key) or os.path.isfile(self.key)
        self._parent, self._file_name = os.path.split(os.path.abspath(path))
        self.name = files.mailbox_name(os.path.abspath(path))


class File(PathStore):
    """One message, an mbox or an archive."""

    def entries(self, leave_out: Set[str] = frozenset()) -> Iterator[Entry]:
        grandparent, directory = os.path.split(self._parent)
        if directory in ("cur", "new"):
            yield file_entry(self.path, (os.path.basename(grandparent),))
        elif files.is_single_message(self._file_name) and os.path.isfile(self.path):
            name = directory if self.name == self._file_name else self.name
            # Its folder is given as the store's name, so that a class that the user names outranks the folder's role.
            entry = _message_file(self.path, (), _ProtonExport(self._parent))
            yield entry._replace(folder=(".".join(entry.folder) or name,))
        else:
            name = directory if self.name.isdigit() else self.name
            yield from _opened(self.path, "", (name,), may_be_text=bool(files.is_text_name(self.name)))


class Directory(PathStore):
    def entries(self, leave_out: Set[str] = frozenset()) -> Iterator[Entry]:
        if self.name in ("cur", "new") and is_maildir(self._parent):
            stage = os.path.join(self._parent, self.name)
            listed = [file for file in maildir_files(self._parent) if os.path.dirname(file.path) == stage]
            return maildir_entries(listed, (os.path.basename(self._parent),), leave_out)
        return _walk(self.path, (self.name,), leave_out, visited=set(), depth=0)


def _walk(path: str, folder: Names, leave_out: Set[str], visited: set[str], depth: int) -> Iterator[Entry]:
    real = os.path.realpath(path)
    if real in visited or (depth and (real in leave_out or files.is_apple_attachment(real))):
        return
    visited.add(real)
    in_maildir = is_maildir(path)
    try:
        if depth > _DEEPEST_FOLDER:
            raise OSError(0, f"it is more than {_DEEPEST_FOLDER} folders deep")
        # Links come last, so that a folder is read under its own name rather than that of a link to it.
        children = sorted(os.scandir(path), key=lambda child: (child.is_symlink(), _natural(child.name)))
        listed = maildir_files(path) if in_maildir else []
    except OSError as fault:
        yield Entry(path, folder, problem=str(fault.strerror))
        return
    yield from maildir_entries(listed, folder, leave_out)
    shown = [child.name for child in children if not child.name.startswith(".")]
    is_mostly_texts = 2 * sum(bool(files.is_text_name(name)) for name in shown) > len(shown)
    # Looking for each file's metadata would slow every other folder of loose files.
    export = _ProtonExport(path) if any(child.name.endswith(".json") for child in children) else None
    for child in children:
        is_stray = files.is_bookkeeping(child.name) or (in_maildir and not os.path.isdir(child.path))
        if is_stray and not (is_maildir(child.path) or _is_mbox(child.path)):
            continue
        if os.path.isdir(child.path):
            if export and os.path.isfile(child.path + PROTON_METADATA):
                yield Entry(child.path, folder, problem="Proton's export could not make a message of it")
            elif not (in_maildir and child.name in STAGES):
                yield from _walk(child.path, folder + name_parts(child.name), leave_out, visited, depth + 1)
        elif os.path.join(real, child.name) not in leave_out:
            yield from _loose_file(child, folder, is_mostly_texts, export)


def _is_mbox(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return starts_as_mbox(file.read(100))


def _natural(name: str) -> list[str]:
    """A key that sorts 9 before 10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]


def _loose_file(
    file: os.DirEntry[str], folder: Names, among_texts: bool, export: _ProtonExport | None
) -> Iterator[Entry]:
    if not os.path.isfile(file.path):
        yield Entry(file.path, folder, problem="it is not a regular file")
    elif files.is_deleted_by_mh(file.name):
        yield Entry(file.path, folder, marks=DELETED)
    elif files.is_single_message(file.name):
        yield _message_file(file.path, folder, export)
    else:
        yield from _opened(file.path, file.name, folder, among_texts and bool(files.is_text_name(file.name)))


def _message_file(path: str, folder: Names, export: _ProtonExport | None) -> Entry:
    try:
        inside, marks = export.place_of(os.path.basename(path)) if export else ((), 0)
    except StoreError as fault:
        return Entry(path, folder, problem=str(fault))
    return file_entry(path, folder + inside, marks=marks)


def maildir_entries(listed: list[os.DirEntry[str]], folder: Names, leave_out: Container[str]) -> Iterator[Entry]:
    named = {}
    for file in listed:
        unique, flags = maildir_name(file.name)
        named[unique] = file, flags, file.path.removesuffix(file.name)
    real_stages = {stage: os.path.realpath(stage) for stage in {stage for _, _, stage in named.values()}}
    letters = maildir_letters(os.path.dirname(os.path.dirname(listed[0].path)) if listed else "")
    for unique in sorted(named):
        file, flags, stage = named[unique]
        stage = real_stages[stage]
        if stage not in leave_out and f"{stage}/{file.name}" not in leave_out:
            marks = flag_marks(flags, letters)
            if stage.endswith("/new") and not flags:
                marks |= UNTOUCHED
            if "S" not in flags:
                marks |= UNREAD
            if _SYNCED_NAME in unique:
                marks |= SYNCED
            if marks & DELETED:
                yield Entry(file.path, folder, marks=marks)
            else:
                yield file_entry(file.path, folder, unique, marks)


def _opened(path: str, name: str, folder: Names, may_be_text: bool) -> Iterator[Entry]:
    try:
        with files.opened_mail(path) as file:
            yield from file_entries(file, path, name, folder, may_be_text=may_be_text)
    except OSError as fault:
        yield Entry(path, folder, problem=str(fault.strerror))


# Proton Mail's export.

_PROTON_LABELS = "labels.json"
# Proton's labels for its own folders. A message may have several, since sent mail keeps the label 2 wherever it is
# moved, so the first in this table decides.
_PROTON_FOLDERS = {"4": "Spam", "3": "Trash", "2": "Sent", "7": "Sent", "1": "Drafts", "8": "Drafts", "9": "Outbox"}
_PROTON_INBOX, _PROTON_ARCHIVE, _PROTON_STARRED = "0", "6", "10"
_PROTON_TAG = 1  # The type of a label that is no folder.
_MAX_JSON_BYTES = 2**24


class _ProtonExport:
    """One flat directory, in which each ID.eml has its folder in ID.metadata.json."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def place_of(self, name: str) -> tuple[Names, int]:
        """The folder and marks of the message with this file name, if it is Proton's. Raises StoreError."""
        record = self._payload(name.partition(".")[0] + PROTON_METADATA)
        if not isinstance(record, dict) or not isinstance(record.get("LabelIDs"), list):
            return (), 0
        labels = list(map(str, record["LabelIDs"]))
        marks = FLAGGED if _PROTON_STARRED in labels else 0
        if record.get("IsReplied") or record.get("IsRepliedAll"):
            marks |= ANSWERED
        for label, folder in _PROTON_FOLDERS.items():
            if label in labels:
                return (folder,), marks
        if _PROTON_INBOX in labels:
            return ("Inbox",), marks
        own = [self._own_folders[label] for label in labels if not label.isdigit() and label in self._own_folders]
        if own:
            return own[0], marks
        return ("Archive" if _PROTON_ARCHIVE in labels else "Inbox",), marks

    @cached_property
    def _own_folders(self) -> dict[str, Names]:
        labels = self._payload(_PROTON_LABELS)
        return {
            str(label.get("ID")): tuple(str(label.get("Path") or label.get("Name")).split("/"))
            for label in (labels if isinstance(labels, list) else ())
            if isinstance(label, dict) and label.get("Type") != _PROTON_TAG
        }

    def _payload(self, name: str) -> Any:
        if not os.path.isfile(path := os.path.join(self._directory, name)):
            return None
        import json

        try:
            with open(path, "rb") as file:
                content = json.loads(file.read(_MAX_JSON_BYTES))
        except (OSError, ValueError, RecursionError):
            raise StoreError(f"its folder is not known, since {name} cannot be read") from None
        return content.get("Payload", content) if isinstance(content, dict) else content


# A corpus in the TREC layout: an index of `label path` lines in order of arrival.

_LINE = re.compile(r"(?i)(spam|ham)\s+(\S.*)")
_PATH = re.compile(r"(?![a-z]+://)[^\s,;]*\w[/\\.][\w.:,-]*\w")


class TrecIndex(PathStore):
    is_stream = True

    def entries(self, leave_out: Set[str] = frozenset()) -> Iterator[Entry]:
        for number, line in enumerate(map(str.strip, _text(self.path).split("\n")), 1):
            if listed := _LINE.fullmatch(line):
                label = listed[1].lower()
                yield file_entry(_beside(self.path, listed[2]), ("", label))._replace(label=label)
            elif line:
                yield Entry(f"{self.path}:{number}", ("",), problem="an index line must be `spam PATH` or `ham PATH`")


def is_trec_index(path: str) -> bool:
    """A table of labels and texts has the same form, so the lines must name files, or at least look as if they did."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    lines = _text(path, 4096).strip().split("\n")
    if not _LINE.match(lines[0]):
        return False
    names = [listed[2] for line in lines if (listed := _LINE.fullmatch(line.strip()))]
    exists = any(os.path.isfile(_beside(path, name)) for name in names)
    return exists or 2 * sum(bool(_PATH.fullmatch(name)) for name in names) > len(names)


def _beside(index: str, name: str) -> str:
    return os.path.join(os.path.dirname(index), name.replace("\\", "/").replace("\0", ""))


def _text(path: str, characters: int = -1) -> str:
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return file.read(characters)
