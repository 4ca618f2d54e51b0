"""Every message under a path, whatever kind of store it is."""

import os
import re
import stat
import sys
from collections.abc import Container, Iterator

from nbspam.errors import StoreError
from nbspam.mail.stores.entry import Entry, maildir_files, maildir_name, renamed_to
from nbspam.mail.stores.files import file_entries, is_bookkeeping, is_deleted_by_mh, is_single_message
from nbspam.mail.stores.mbox import starts_as_mbox
from nbspam.mail.stores.roles import name_parts

STANDARD_INPUT = "-"
_INDEX_LINE = re.compile(r"(?i)(spam|ham)\s+(\S.*)")
_DEEPEST_FOLDER = 100


def check_exists(path: str) -> None:
    if path == STANDARD_INPUT:
        return
    try:
        os.stat(path)
    except OSError as fault:
        raise StoreError(f"cannot read {path}: {fault.strerror}; check the path") from None
    if not os.access(path, os.R_OK):
        raise StoreError(f"cannot read {path}: Permission denied; check its permissions")


def scan(path: str, leave_out: Container[str] = ()) -> Iterator[Entry]:
    """In a fixed order. `leave_out` has real paths of files and folders below `path`."""
    check_exists(path)
    if path == STANDARD_INPUT:
        return file_entries(sys.stdin.buffer, path, "", ("",))
    parent, name = os.path.split(os.path.abspath(path))
    if os.path.isdir(path):
        if name in ("cur", "new") and _is_maildir(parent):
            files = [file for file in maildir_files(parent) if _stage(file) == name]
            return _maildir_entries(files, (os.path.basename(parent),), leave_out)
        return _Walk(leave_out).entries(path, (name,), depth=0)
    if os.path.isfile(path) and (listed := _index_lines(path)):
        return _index_entries(path, listed)
    grandparent, stage = os.path.split(parent)
    if stage in ("cur", "new"):
        return iter([_whole_file(path, (os.path.basename(grandparent),))])
    if is_single_message(name) and os.path.isfile(path):
        return iter([_whole_file(path, (stage,))])
    return _opened(path, "", (stage if name.isdigit() else name,))


def _is_maildir(path: str) -> bool:
    """Git and zip drop empty directories, so one of cur/ and new/ may be all there is."""
    # A directory with a cur/ of its own is a folder that happens to be called "new".
    has_cur, has_new, new_is_folder = (os.path.isdir(os.path.join(path, name)) for name in ("cur", "new", "new/cur"))
    return has_cur or (has_new and not new_is_folder)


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
        if real in self._visited or (depth and real in self._leave_out):
            return
        self._visited.add(real)
        is_maildir = _is_maildir(path)
        try:
            if depth > _DEEPEST_FOLDER:
                raise OSError(0, f"it is more than {_DEEPEST_FOLDER} folders deep")
            # A folder is read under its own name rather than that of a link to it.
            children = sorted(os.scandir(path), key=lambda child: (child.is_symlink(), _natural(child.name)))
            files = maildir_files(path) if is_maildir else []
        except OSError as fault:
            yield Entry(path, folder, problem=str(fault.strerror))
            return
        yield from _maildir_entries(files, folder, self._leave_out)
        for child in children:
            is_stray = is_bookkeeping(child.name) or (is_maildir and not os.path.isdir(child.path))
            if is_stray and not (_is_maildir(child.path) or _is_mbox(child.path)):
                continue
            if os.path.isdir(child.path):
                if not (is_maildir and child.name in ("cur", "new", "tmp")):
                    yield from self.entries(child.path, folder + name_parts(child.name), depth + 1)
            elif os.path.join(real, child.name) not in self._leave_out:
                yield from _loose_file(child, folder)


def _stage(file: os.DirEntry[str]) -> str:
    return os.path.basename(os.path.dirname(file.path))


def _natural(name: str) -> list[str]:
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]


def _loose_file(file: os.DirEntry[str], folder: tuple[str, ...]) -> Iterator[Entry]:
    if not os.path.isfile(file.path):
        yield Entry(file.path, folder, problem="it is not a regular file")
    elif is_deleted_by_mh(file.name):
        yield Entry(file.path, folder, deleted=True)
    elif is_single_message(file.name):
        yield _whole_file(file.path, folder)
    else:
        yield from _opened(file.path, file.name, folder)


def _maildir_entries(
    files: list[os.DirEntry[str]], folder: tuple[str, ...], leave_out: Container[str]
) -> Iterator[Entry]:
    named = {unique: (flags, file) for file in files for unique, flags in [maildir_name(file.name)]}
    real_stages = {stage: os.path.realpath(stage) for stage in {os.path.dirname(file.path) for file in files}}
    for unique in sorted(named):
        flags, file = named[unique]
        stage = real_stages[file.path[: -len(file.name) - 1]]
        if stage not in leave_out and f"{stage}/{file.name}" not in leave_out:
            yield Entry(file.path, folder, deleted=True) if "T" in flags else _whole_file(file.path, folder, unique)


def _whole_file(path: str, folder: tuple[str, ...], unique_name: str = "") -> Entry:
    try:
        try:
            status = os.stat(path)
        except FileNotFoundError:
            status = os.stat(path := renamed_to(path) or path)
    except OSError as fault:
        return Entry(path, folder, problem=str(fault.strerror))
    if not stat.S_ISREG(status.st_mode):
        return Entry(path, folder, problem="it is not a regular file")
    fingerprint = f"{unique_name or path} {status.st_ino} {status.st_size} {status.st_mtime_ns}"
    return Entry(path, folder, os.fsencode(fingerprint))


def _opened(path: str, name: str, folder: tuple[str, ...]) -> Iterator[Entry]:
    try:
        with open(path, "rb") as file:
            yield from file_entries(file, path, name, folder)
    except OSError as fault:
        yield Entry(path, folder, problem=str(fault.strerror))


def _index_lines(path: str) -> list[str]:
    """The lines of a TREC index, `label path`; none if this is some other file."""
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        if not _INDEX_LINE.match(file.read(4096).lstrip()):
            return []
        file.seek(0)
        return file.read().split("\n")


def _index_entries(path: str, lines: list[str]) -> Iterator[Entry]:
    for number, line in enumerate(map(str.strip, lines), 1):
        if listed := _INDEX_LINE.fullmatch(line):
            label, name = listed[1].lower(), listed[2].replace("\\", "/").replace("\0", "")
            yield _whole_file(os.path.join(os.path.dirname(path), name), ("", label))._replace(label=label)
        elif line:
            yield Entry(f"{path}:{number}", ("",), problem="an index line must be `spam PATH` or `ham PATH`")
