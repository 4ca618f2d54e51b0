"""Stores on this machine: standard input, a file, a directory of any mix of mail, or the index of a corpus."""

import os
import re
import sys
from collections.abc import Container, Iterator, Set

from nbspam.errors import StoreError
from nbspam.stores.containers import starts_as_mbox
from nbspam.stores.exports import ProtonExport, is_apple_attachment, mailbox_name
from nbspam.stores.files import (
    STANDARD_INPUT,
    file_entries,
    file_entry,
    is_bookkeeping,
    is_deleted_by_mh,
    is_folder_of_texts,
    is_single_message,
    is_text_name,
)
from nbspam.stores.maildir import is_maildir, maildir_files, maildir_name
from nbspam.stores.marks import DELETED, SYNCED, UNREAD, UNTOUCHED, letter_marks, maildir_letters
from nbspam.stores.roles import name_parts
from nbspam.stores.store import Entry, Store

_DEEPEST_FOLDER = 100
_SYNCED_NAME = ",U="  # mbsync and offlineimap put the UID in a file's name.


class StandardInput(Store):
    title, name, key = "standard input", "", STANDARD_INPUT
    is_lasting = False

    @classmethod
    def open(cls, address: str) -> "StandardInput | None":
        return cls() if address == STANDARD_INPUT else None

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
        self.name = mailbox_name(os.path.abspath(path))


class Directory(PathStore):
    @classmethod
    def open(cls, address: str) -> "Directory | None":
        return cls(address) if os.path.isdir(address) else None

    def entries(self, leave_out: Set[str] = frozenset()) -> Iterator[Entry]:
        if self.name in ("cur", "new") and is_maildir(self._parent):
            files = [file for file in maildir_files(self._parent) if _stage(file) == self.name]
            return maildir_entries(files, (os.path.basename(self._parent),), leave_out)
        return _Walk(leave_out).entries(self.path, (self.name,), depth=0)


class File(PathStore):
    """One message, an mbox or an archive."""

    @classmethod
    def open(cls, address: str) -> "File":
        return cls(address)

    def entries(self, leave_out: Set[str] = frozenset()) -> Iterator[Entry]:
        grandparent, stage = os.path.split(self._parent)
        if stage in ("cur", "new"):
            return iter([file_entry(self.path, (os.path.basename(grandparent),))])
        if is_single_message(self._file_name) and os.path.isfile(self.path):
            name = stage if self.name == self._file_name else self.name
            # Its folder is given as the store's name, so that a class that the user names outranks the folder's role.
            entry = _message_file(self.path, (), ProtonExport(self._parent))
            return iter([entry._replace(folder=(".".join(entry.folder) or name,))])
        return _opened(self.path, "", (stage if self.name.isdigit() else self.name,), bool(is_text_name(self.name)))


def _is_mbox(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return starts_as_mbox(file.read(100))


class _Walk:
    def __init__(self, leave_out: Container[str]) -> None:
        self._leave_out = leave_out
        self._visited: set[str] = set()

    def entries(self, path: str, folder: tuple[str, ...], depth: int) -> Iterator[Entry]:
        real = os.path.realpath(path)
        if real in self._visited or (depth and (real in self._leave_out or is_apple_attachment(real))):
            return
        self._visited.add(real)
        in_maildir = is_maildir(path)
        try:
            if depth > _DEEPEST_FOLDER:
                raise OSError(0, f"it is more than {_DEEPEST_FOLDER} folders deep")
            # Links come last, so that a folder is read under its own name rather than that of a link to it.
            children = sorted(os.scandir(path), key=lambda child: (child.is_symlink(), _natural(child.name)))
            files = maildir_files(path) if in_maildir else []
        except OSError as fault:
            yield Entry(path, folder, problem=str(fault.strerror))
            return
        yield from maildir_entries(files, folder, self._leave_out)
        has_texts = is_folder_of_texts([child.name for child in children])
        # Looking for each file's metadata would slow every other folder of loose files.
        export = ProtonExport(path) if any(child.name.endswith(".json") for child in children) else None
        for child in children:
            is_stray = is_bookkeeping(child.name) or (in_maildir and not os.path.isdir(child.path))
            if is_stray and not (is_maildir(child.path) or _is_mbox(child.path)):
                continue
            if os.path.isdir(child.path):
                if export and export.has_metadata(child.name):
                    yield Entry(child.path, folder, problem="Proton's export could not make a message of it")
                elif not (in_maildir and child.name in ("cur", "new", "tmp")):
                    yield from self.entries(child.path, folder + name_parts(child.name), depth + 1)
            elif os.path.join(real, child.name) not in self._leave_out:
                yield from _loose_file(child, folder, has_texts, export)


def _stage(file: os.DirEntry[str]) -> str:
    return os.path.basename(os.path.dirname(file.path))


def _natural(name: str) -> list[str]:
    """A key that sorts 9 before 10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]


def _loose_file(
    file: os.DirEntry[str], folder: tuple[str, ...], among_texts: bool, export: ProtonExport | None
) -> Iterator[Entry]:
    if not os.path.isfile(file.path):
        yield Entry(file.path, folder, problem="it is not a regular file")
    elif is_deleted_by_mh(file.name):
        yield Entry(file.path, folder, marks=DELETED)
    elif is_single_message(file.name):
        yield _message_file(file.path, folder, export)
    else:
        yield from _opened(file.path, file.name, folder, among_texts and bool(is_text_name(file.name)))


def _message_file(path: str, folder: tuple[str, ...], export: ProtonExport | None) -> Entry:
    try:
        inside, marks = export.place_of(os.path.basename(path)) if export else ((), 0)
    except StoreError as fault:
        return Entry(path, folder, problem=str(fault))
    return file_entry(path, folder + inside, marks=marks)


def maildir_entries(
    files: list[os.DirEntry[str]], folder: tuple[str, ...], leave_out: Container[str]
) -> Iterator[Entry]:
    named = {}
    for file in files:
        unique, flags = maildir_name(file.name)
        named[unique] = flags, file
    real_stages = {stage: os.path.realpath(stage) for stage in {os.path.dirname(file.path) for file in files}}
    letters = maildir_letters(os.path.dirname(next(iter(real_stages), "")))
    for unique in sorted(named):
        flags, file = named[unique]
        stage = real_stages[file.path[: -len(file.name) - 1]]
        if stage not in leave_out and f"{stage}/{file.name}" not in leave_out:
            marks = letter_marks(flags, letters)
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


def _opened(path: str, name: str, folder: tuple[str, ...], may_be_text: bool) -> Iterator[Entry]:
    try:
        with open(path, "rb") as file:
            yield from file_entries(file, path, name, folder, may_be_text=may_be_text)
    except OSError as fault:
        yield Entry(path, folder, problem=str(fault.strerror))


# A corpus in the TREC layout: an index of `label path` lines in order of arrival.

_LINE = re.compile(r"(?i)(spam|ham)\s+(\S.*)")
_PATH = re.compile(r"(?![a-z]+://)[^\s,;]*\w[/\\.][\w.:,-]*\w")


class TrecIndex(PathStore):
    is_stream = True

    @classmethod
    def open(cls, address: str) -> "TrecIndex | None":
        is_readable = os.path.isfile(address) and os.access(address, os.R_OK)
        return cls(address) if is_readable and _starts_as_index(address) else None

    def entries(self, leave_out: Set[str] = frozenset()) -> Iterator[Entry]:
        for number, line in enumerate(map(str.strip, _text(self.path).split("\n")), 1):
            if listed := _LINE.fullmatch(line):
                label = listed[1].lower()
                yield file_entry(_beside(self.path, listed[2]), ("", label))._replace(label=label)
            elif line:
                yield Entry(f"{self.path}:{number}", ("",), problem="an index line must be `spam PATH` or `ham PATH`")


def _starts_as_index(path: str) -> bool:
    """A table of labels and texts has the same form, so the lines must name files, or at least look as if they did."""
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
