"""Replace a model or add to its journal, so that no update is lost and every reader sees a whole one, old or new.

Whatever is written to a model is written to its spare copy too. The caller must hold the lock, which `locked` takes.
"""

import fcntl
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from nbspam.errors import ModelError, report
from nbspam.kinds.everyday import starter_path
from nbspam.mail.message import looks_like_mail
from nbspam.model.file import content_of, entries_of, file_stamp, model_in
from nbspam.model.state import Model

SPARE, PREVIOUS, DAMAGED, LESSONS = ".spare", ".previous", ".damaged", ".lessons"
_TEMPORARY = ".tmp"
_ENDING_BYTES = 64  # A file's last bytes hold a checksum of all that is before them.


def beside(path: str, ending: str) -> str:
    return os.path.realpath(path) + ending


def check_writable(path: str) -> None:
    """Raise now what writing would raise after a long job."""
    target = os.path.realpath(path)
    if target == os.path.realpath(starter_path()):
        raise ModelError("the starter model is read-only; train your own with `nbspam setup` or `nbspam train`")
    if os.path.exists(target) and not os.path.isfile(target):
        raise ModelError(f"the model {path} is not a regular file; give --model a file's path")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise ModelError(f"cannot write the model {path}: it is read-only; change its mode or give another --model")
    with suppress(OSError), open(target, "rb") as file:
        if (found := _other_content(file.read(2**16))) and not has_spare(path):
            raise ModelError(f"{path} is {found}, not a model, and will not be replaced; give --model another file")
    folder = os.path.dirname(target)
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        raise ModelError(f"cannot write the model {path}: {folder} is not a writable folder; give another --model")


def _other_content(start: bytes) -> str:
    """What a file holds that is worth more than a damaged model, if anything."""
    if start.startswith(b"\x80\x04"):  # As a pickle does.
        return ""
    if start.startswith(b"nbspam-dump"):
        return "a dump"
    return "mail" if looks_like_mail(start) else ""


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait for the writers' lock. The system lets go of it however the process ends."""
    check_writable(path)
    descriptor = opened_beside(path, ".lock")
    try:
        with as_model_error(path):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            _settle(os.path.realpath(path))
        yield
    finally:
        os.close(descriptor)


def opened_beside(path: str, ending: str) -> int:
    """The descriptor of a file that goes with the model, which is made if need be."""
    target = os.path.realpath(path)
    with as_model_error(path):
        os.makedirs(os.path.dirname(target), mode=0o700, exist_ok=True)
        descriptor = os.open(target + ending, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    _match_owner(descriptor, target, stat.S_IWUSR)
    return descriptor


def write_model(model: Model | bytes, path: str, previous: Model | bytes | None = None) -> None:
    """Either model may be given as the content of a sound file. `previous` is kept for `undo`."""
    write_files(path, {"": model, SPARE: model} | ({PREVIOUS: previous} if previous else {}))


def write_files(path: str, by_ending: dict[str, Model | bytes]) -> None:
    """Write each in full, and then put them in place in order. After a kill, `_settle` finishes that or clears up."""
    target = os.path.realpath(path)
    writers = {content: _writer(content) for content in set(by_ending.values())}
    with as_model_error(path):
        try:
            for ending, content in by_ending.items():
                temporary = target + ending + _TEMPORARY
                with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    _match_owner(file.fileno(), target)
                    writers[content](file)
                    _sync(file)
        except BaseException:
            _clear_temporaries(target)
            raise
        for ending in by_ending:
            os.replace(target + ending + _TEMPORARY, target + ending)
    _sync_folder(os.path.dirname(target))


def _writer(content: Model | bytes) -> Callable[[BinaryIO], object]:
    if isinstance(content, bytes):
        return lambda file: file.write(content)
    import pickle  # For a flat dict it writes what joblib does, which takes a tenth of a second to import.

    entries = entries_of(content)
    return lambda file: pickle.dump(entries, file, protocol=4)


def _settle(target: str) -> None:
    """Clear up after a writer that was killed. If it had already replaced the model, finish keeping the old one."""
    staged = target + PREVIOUS + _TEMPORARY
    if os.path.exists(staged) and not os.path.exists(target + _TEMPORARY) and sound_content(staged):
        os.replace(staged, target + PREVIOUS)
    _clear_temporaries(target)
    # The file of lessons holds mail, so it is removed unless a running rebuild has it locked.
    with suppress(FileNotFoundError, BlockingIOError), open(target + LESSONS, "rb") as lessons:
        fcntl.flock(lessons, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.unlink(target + LESSONS)


def _clear_temporaries(target: str) -> None:
    for ending in (DAMAGED, PREVIOUS, SPARE, ""):
        with suppress(FileNotFoundError):
            os.unlink(target + ending + _TEMPORARY)


def append_change(change: bytes, path: str, stamp: object) -> bool:
    """Append to the journal, unless the file has lost this stamp: `mv` and `cp` do not take the lock.

    A failed write leaves a torn end, since truncating the file would crash whoever has it mapped.
    """
    with as_model_error(path), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb") as file:
        if file_stamp(file.fileno()) != stamp:
            return False
        keep_spare(path)
        file.write(change)
        _sync(file)
        # This is not synced. If a power cut leaves the spare short, the next writer or `repair` sees that.
        with open(opened_beside(path, SPARE), "wb") as spare:
            spare.write(change)
    return True


def has_spare(path: str) -> bool:
    """Whether the spare was written with this very model. Either may have been damaged since."""
    try:
        return _size_and_ending(path) == _size_and_ending(beside(path, SPARE))
    except OSError:
        return False


def keep_spare(path: str) -> None:
    """Write a spare for a model that has none, such as one that was copied into place. Raises ModelError for damage."""
    if not has_spare(path):
        content = content_of(path)
        model_in(content, path)
        write_files(path, {SPARE: content})


def regain_changes(path: str) -> None:
    """Mend a torn end from the spare. A change is copied there only once it is whole, so the damage came later."""
    content = content_of(path)
    model = model_in(content, path)
    if model.file.torn_bytes and (spare := later_spare(path, content, model)):
        write_files(path, {"": spare})
        report(f"the end of {path} was damaged, and has been put back from its spare copy")


def later_spare(path: str, content: bytes, model: Model) -> bytes | None:
    """The spare's content, if it has all of this model and further changes."""
    spare = sound_content(beside(path, SPARE))
    if spare and spare.startswith(content[: len(content) - model.file.torn_bytes]):
        return spare if model_in(spare, path).file.changes > model.file.changes else None
    return None


def sound_content(path: str) -> bytes | None:
    with suppress(ModelError):
        content = content_of(path)
        model_in(content, path)
        return content
    return None


def torn_end(model: Model, path: str) -> str | None:
    """What to tell the owner if the file ends in a torn change."""
    if not (torn := model.file.torn_bytes):
        return None
    return (
        f"the last {torn:,} bytes of {path} are no whole change, and are left out; unless a `learn` failed,"
        " the file was cut or damaged and may have lost its latest corrections"
    )


def _size_and_ending(path: str) -> tuple[int, bytes]:
    with open(path, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        return size, os.pread(file.fileno(), _ENDING_BYTES, max(size - _ENDING_BYTES, 0))


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _sync_folder(path: str) -> None:
    # The files are in place even where the file system cannot sync a folder.
    with suppress(OSError):
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _match_owner(descriptor: int, target: str, added_mode: int = 0) -> None:
    """Root must leave files that the model's owner can still use. A new model belongs to its folder's owner."""
    is_there = os.path.exists(target)
    status = os.stat(target if is_there else os.path.dirname(target))
    if is_there or os.geteuid() == 0:
        # Someone who may not set the owner may still be able to set the group.
        for owner in (status.st_uid, -1):
            with suppress(OSError):
                os.fchown(descriptor, owner, status.st_gid)
    if is_there:
        with suppress(OSError):
            os.fchmod(descriptor, stat.S_IMODE(status.st_mode) | added_mode)


@contextmanager
def as_model_error(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        raise ModelError(
            f"cannot write the model {path}: {fault.strerror}; check its folder's permissions and free space"
        ) from None
