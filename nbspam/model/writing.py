"""Replace a model or add to its journal, so that no update is lost and every reader sees a whole one, old or new."""

import fcntl
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from nbspam.errors import ModelError
from nbspam.kinds.built_in import starter_path
from nbspam.mail.message import looks_like_mail
from nbspam.model.entries import entries_of
from nbspam.model.file import file_stamp, read_file
from nbspam.model.state import Model

_PREVIOUS = ".previous"


def check_writable(path: str) -> None:
    """Raise now what writing would raise after a long job."""
    target = folder = os.path.realpath(path)
    if target == os.path.realpath(starter_path()):
        raise ModelError("the starter model is read-only; train your own with `nbspam setup` or `nbspam train`")
    if os.path.exists(target) and not os.path.isfile(target):
        raise ModelError(f"the model {path} is not a regular file; give --model a file's path")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise ModelError(f"cannot write the model {path}: it is read-only; change its mode or give another --model")
    with suppress(OSError), open(target, "rb") as file:
        if found := _other_content(file.read(2**16)):
            raise ModelError(f"{path} is {found}, not a model, and will not be replaced; give --model another file")
    while not os.path.exists(folder := os.path.dirname(folder)):
        pass
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        raise ModelError(f"cannot write the model {path}: {folder} is not a writable folder; give another --model")


def _other_content(start: bytes) -> str:
    """What a file holds that is worth more than a damaged model, if anything."""
    if start.startswith(b"\x80\x04"):  # As a pickle does.
        return ""
    return "a dump" if start.startswith(b"nbspam-dump") else "mail" * looks_like_mail(start)


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait for the writers' lock. The system lets go of it however the process ends."""
    check_writable(path)
    target = os.path.realpath(path)
    with _as_model_error(path):
        os.makedirs(os.path.dirname(target), mode=0o700, exist_ok=True)
        descriptor = os.open(target + ".lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        with _as_model_error(path):
            _match_owner(descriptor, target, stat.S_IWUSR)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def write_model(model: Model, path: str, keep_previous: bool = False) -> None:
    """The caller holds the lock. With `keep_previous`, the model that is replaced stays for `undo`."""
    import pickle  # For a flat dict it writes what joblib does, which takes a tenth of a second to import.

    entries = entries_of(model)
    _replace(path, lambda file: pickle.dump(entries, file, protocol=4), keep_previous)


def append_change(change: bytes, path: str, stamp: object) -> bool:
    """The caller holds the lock, which `mv` and `cp` do not take. So do nothing unless the file still has this stamp.

    A write that fails is not cut off again: that would crash whoever has the file mapped.
    """
    with _as_model_error(path), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb") as file:
        if file_stamp(file.fileno()) != stamp:
            return False
        file.write(change)
        file.flush()
        os.fsync(file.fileno())
    return True


def torn_end(model: Model, path: str) -> str | None:
    """What to tell the owner, if the file has one."""
    if not model.torn_bytes:
        return None
    return (
        f"the last {model.torn_bytes:,} bytes of {path} are no whole change, and are left out; unless a `learn` failed,"
        " the file was cut or damaged and may have lost its latest corrections"
    )


def undo(path: str) -> Model:
    """Swap the model with the one that it replaced, and return that."""
    with locked(path):
        previous = os.path.realpath(path) + _PREVIOUS
        if not os.path.exists(previous):
            raise ModelError(f"there is nothing to undo: no `train --rebuild` or `restore` has replaced {path}")
        model = read_file(previous)
        _replace(path, lambda file: _copy(previous, file), keep_previous=True)
    return model


def _copy(path: str, file: BinaryIO) -> None:
    with open(path, "rb") as source:
        file.writelines(iter(lambda: source.read(2**20), b""))


@contextmanager
def _staged(destination: str, like: str, write: Callable[[BinaryIO], object]) -> Iterator[None]:
    """Write a file in full, and put it in place after the block.

    Writers hold the lock, so one temporary name does, and the next writer clears what a kill left.
    """
    temporary = destination + ".tmp"
    try:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            _match_owner(file.fileno(), like)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        yield
        os.replace(temporary, destination)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def _replace(path: str, write: Callable[[BinaryIO], object], keep_previous: bool) -> None:
    target = os.path.realpath(path)
    with _as_model_error(path), _staged(target, target, write):
        if keep_previous and os.path.exists(target):
            with _staged(target + _PREVIOUS, target, lambda file: _copy(target, file)):
                pass
    # The new model is in place even where the file system cannot sync a folder.
    with suppress(OSError):
        folder = os.open(os.path.dirname(target), os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _match_owner(descriptor: int, target: str, added_mode: int = 0) -> None:
    """Root's cron job must leave files that the model's owner can still use."""
    try:
        status = os.stat(target)
    except FileNotFoundError:
        return
    # Someone who may not set the owner may still be able to set the group.
    for owner in (status.st_uid, -1):
        with suppress(OSError):
            os.fchown(descriptor, owner, status.st_gid)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode) | added_mode)


@contextmanager
def _as_model_error(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        raise ModelError(
            f"cannot write the model {path}: {fault.strerror}; check its folder's permissions and free space"
        ) from None
