"""Maildirs: a file for each message, with flags in its name, which clients may rename at any time."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from nbspam.stores.roles import Names, name_parts, to_modified_utf7

_INFO = re.compile(r"[:;!]2,([A-Za-z]*)$")
_renamed: dict[str, dict[str, str]] = {}  # For the maildir that was last listed, each file's path by its unique name.


def is_maildir(path: str) -> bool:
    """Git and zip drop empty directories, so one of cur/ and new/ may be all there is."""
    # A directory with a cur/ of its own is a folder that happens to be called "new".
    has_cur, has_new, new_is_folder = (os.path.isdir(os.path.join(path, name)) for name in ("cur", "new", "new/cur"))
    return has_cur or (has_new and not new_is_folder)


def maildir_name(file_name: str) -> tuple[str, str]:
    """The part of a maildir file's name that never changes, and its flags."""
    info = _INFO.search(file_name)
    return (file_name[: info.start()], info[1]) if info else (file_name, "")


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


# Where a mailbox's folders lie. Maildir++ keeps them inside the inbox, and sync programs beside a folder called INBOX.

STAGES = ("tmp", "new", "cur")
_DEEPEST_FOLDER = 10


def maildir_root(path: str) -> str:
    """Given a sync program's INBOX, the directory that has the other folders. Any other path is its own root."""
    parent, name = os.path.split(os.path.abspath(path))
    if not (_is_inbox(name) and is_maildir(path)) or any(child[0] == "." for child in _child_maildirs(path)):
        return path
    # Gmail's folders are one level down, in [Gmail].
    groups = [os.path.join(parent, other) for other in _subfolders(parent) if other[0] == "["]
    others = [other for other in _child_maildirs(parent) if other != name and other[0] != "."]
    return parent if others or any(map(_child_maildirs, groups)) else path


def inbox_in(root: str) -> str | None:
    named = [os.path.join(root, name) for name in _child_maildirs(root) if _is_inbox(name)]
    return next(filter(is_maildir, [*named, root]), None)


def is_subfolder(path: str) -> bool:
    """Whether this maildir is one of another mailbox's folders."""
    parent, name = os.path.split(os.path.abspath(path))
    if name.startswith("."):
        return os.path.isdir(os.path.join(parent, "cur"))
    return not (_is_inbox(name) or _child_maildirs(path)) and any(map(_is_inbox, _child_maildirs(parent)))


def directories_in(path: str, names: Names = (), depth: int = 0) -> Iterator[tuple[Names, str]]:
    """The folder names and path of this directory and of each below it. Links are listed, but not entered."""
    yield names, path
    if depth < _DEEPEST_FOLDER and not (depth and os.path.islink(path)):
        for name in _subfolders(path):
            yield from directories_in(os.path.join(path, name), names + name_parts(name), depth + 1)


def folders_in(root: str) -> Iterator[tuple[Names, str]]:
    """The names and path of each maildir below this directory."""
    return ((names, path) for names, path in directories_in(root) if names and is_maildir(path))


def new_folder_path(root: str, folder: Names) -> str:
    """Where to make a maildir: as `Work/Club` if the others lie so, or else as `.Work.Club`, which is Maildir++."""
    names = list(map(to_modified_utf7, folder))
    if is_maildir(root):
        others = _child_maildirs(root)
    else:
        others = [os.path.relpath(path, root) for _, path in folders_in(root)]
    if any(not other.startswith(".") for other in others):
        return os.path.join(root, *names)
    return os.path.join(root, "." + ".".join(names))


def _child_maildirs(path: str) -> list[str]:
    return [name for name in _subfolders(path) if is_maildir(os.path.join(path, name))]


def _subfolders(path: str) -> list[str]:
    with suppress(OSError):
        return sorted(child.name for child in os.scandir(path) if child.is_dir() and child.name not in STAGES)
    return []


def _is_inbox(name: str) -> bool:
    return name.lower() == "inbox"
