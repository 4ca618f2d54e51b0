"""A maildir as `sort` uses it. A move is one rename, so a message is always in exactly one folder."""

import os
import re
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from string import ascii_lowercase

from nbspam.errors import StoreError, printable
from nbspam.stores import maildir
from nbspam.stores.local import Directory, maildir_entries
from nbspam.stores.marks import DELETED, KEYWORDS_FILE, VOUCHED_FOR, flag_marks, maildir_keywords, maildir_letters
from nbspam.stores.roles import Names, is_named_as_shared, is_placed_as_own
from nbspam.stores.sources import open_store
from nbspam.stores.store import Entry, Mailbox, Refused, chown_like

_MBSYNC_FILES = (".uidvalidity", ".isyncuidmap.db", ".mbsyncstate")
_OFFLINEIMAP_FIELD = ",FMD5="
_MBSYNC_PLACEHOLDER = (
    rb"\n\r?\nHaving a size of [^\n]{1,20}, this message is over the MaxSize limit\.[^\n]*\n[^\n]*\s*\Z"
)


class MaildirMailbox(Mailbox):
    def __init__(self, path: str) -> None:
        if not isinstance(open_store(path), Directory):
            raise StoreError(f"{path} is not a maildir or an IMAP account, which are all that `sort` can move mail in")
        self.address = os.path.normpath(maildir.maildir_root(path))
        self._inbox = maildir.inbox_in(self.address) or ""
        if not self._inbox:
            raise StoreError(f"{path} has no inbox; give one account's maildir, or the folder that has its INBOX")
        if self._inbox == self.address and maildir.is_subfolder(self.address):
            parent = os.path.dirname(os.path.abspath(self.address))
            raise StoreError(f"{path} is a folder, not an inbox; give the whole mailbox, as {parent}")
        self.key = printable(os.path.realpath(self._inbox))
        self._paths: dict[Names, str] = {}

    def may_be(self, key: str) -> bool:
        return key == self.key or not os.path.isdir(key)

    def folders(self) -> dict[Names, str]:
        self._paths = {names: path for names, path in maildir.folders_in(self.address) if path != self._inbox}
        # A sync program copies the folders that others share, too.
        if any(map(is_named_as_shared, self._paths)) and self._is_synced():
            self._paths = {names: path for names, path in self._paths.items() if not is_named_as_shared(names)}
        return dict.fromkeys(self._paths, "")

    def is_surely_own(self, folder: Names) -> bool:
        return is_placed_as_own(folder, self._paths) or not (is_named_as_shared(folder) or self._is_synced())

    def entries(self, folder: Names = ()) -> list[Entry]:
        return list(maildir_entries(maildir.maildir_files(self._path(folder)), ("", *folder), ()))

    def fetch(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """mbsync's stand-in for a big message counts as deleted: moving it would replace the real one on the server."""
        for entry in map(Entry.loaded, entries):
            yield entry._replace(marks=DELETED) if re.search(_MBSYNC_PLACEHOLDER, entry.data[-300:]) else entry

    def create(self, folder: Names) -> Names:
        # A sync program may be set not to create folders on the server, which would then lose what is moved there.
        if self._is_synced():
            raise Refused("you have no such folder; make it on the server, and sync, or name another with --junk")
        path = maildir.new_folder_path(self.address, folder)
        try:
            self._make_stages(path)
        except OSError as fault:
            raise Refused(f"cannot make {path}: {fault.strerror}") from None
        self._paths[folder] = path
        return folder

    def move(self, entry: Entry, folder: Names) -> bool:
        destination, path = self._path(folder), entry.location
        try:
            self._make_stages(destination)
            while path:
                with suppress(FileNotFoundError):
                    return self._rename(path, destination)
                # A client has changed its flags, or taken it away.
                earlier, path = path, maildir.renamed_to(path)
                if path == earlier:
                    raise Refused(f"{destination} has gone")
        except OSError as fault:
            raise Refused(str(fault.strerror)) from None
        return False

    def stamp(self) -> object:
        stages = [os.path.join(self._inbox, stage) for stage in ("new", "cur")]
        return [os.stat(stage).st_mtime_ns for stage in stages if os.path.isdir(stage)]

    def _path(self, folder: Names) -> str:
        return self._paths[folder] if folder else self._inbox

    def _is_synced(self) -> bool:
        by_mbsync = any(os.path.exists(os.path.join(self._inbox, name)) for name in _MBSYNC_FILES)
        return by_mbsync or any(_OFFLINEIMAP_FIELD in file.name for file in maildir.maildir_files(self._inbox))

    def _rename(self, path: str, destination: str) -> bool:
        directory, name = os.path.split(path)
        unique, flags = maildir.maildir_name(name)
        source = os.path.dirname(directory)
        marks = flag_marks(flags, maildir_letters(source))
        if marks & DELETED or (marks & VOUCHED_FOR and destination != self._inbox):
            return False
        if os.path.islink(path) and not os.path.isabs(os.readlink(path)):
            raise Refused("it is a relative link, which would lead nowhere from there")
        info = name[len(unique) :].removesuffix(flags) + _translated_flags(flags, source, destination)
        os.rename(path, os.path.join(destination, os.path.basename(directory), _new_name(unique) + info))
        return True

    def _make_stages(self, path: str) -> None:
        """Make any directories that a maildir lacks, with the mode and owner of the inbox."""
        like = os.stat(self._inbox)
        parents = [path[: slash.start()] for slash in re.finditer("/", path) if slash.start() > len(self.address)]
        for directory in (*parents, path, *(os.path.join(path, stage) for stage in maildir.STAGES)):
            with suppress(FileExistsError):
                os.mkdir(directory, like.st_mode & 0o7777)
                chown_like(directory, like)


def _new_name(old: str) -> str:
    """A new unique name for a file, which keeps Dovecot's record of its size.

    The old name may hold a UID from mbsync or offlineimap, which in another folder belongs to another message.
    """
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    host = re.sub(r"[^A-Za-z0-9.-]", "_", socket.gethostname())
    sizes = "".join(re.findall(r",[SW]=\d+", old))
    return f"{seconds}.M{nanoseconds // 1000}P{os.getpid()}R{os.urandom(4).hex()}.{host}{sizes}"


# Dovecot's keywords, such as $Forwarded. Each folder gives them letters of its own, for use in files' names.

_LOCK_FILE = "dovecot-uidlist.lock"
_LOCK_ATTEMPTS, _LOCK_PAUSE = 50, 0.1
_STALE_SECONDS = 120  # As Dovecot has it.


def _translated_flags(flags: str, source: str, destination: str) -> str:
    """The flags that mean in one maildir what these do in another. Keywords that it lacks are added to it."""
    meant = {letter: keyword for letter, keyword in maildir_keywords(source).items() if letter in flags}
    if not meant:
        return flags
    if not {keyword.lower() for keyword in meant.values()} <= _letters(destination).keys():
        with _locked(destination):
            _add(list(meant.values()), destination)
    letters = _letters(destination)
    return "".join(sorted(letters[meant[flag].lower()] if flag in meant else flag for flag in flags))


def _letters(folder: str) -> dict[str, str]:
    return {keyword.lower(): letter for letter, keyword in maildir_keywords(folder).items()}


def _add(wanted: list[str], folder: str) -> None:
    keywords, known = maildir_keywords(folder), _letters(folder)
    new = [keyword for keyword in wanted if keyword.lower() not in known]
    free = [letter for letter in ascii_lowercase if letter not in keywords]
    if len(new) > len(free):
        raise Refused(f"{folder} has no letter left for the keyword {new[-1]}")
    keywords.update(zip(free, new, strict=False))
    path, staged = os.path.join(folder, KEYWORDS_FILE), os.path.join(folder, "tmp", f"{KEYWORDS_FILE}.{os.getpid()}")
    with open(staged, "w", encoding="latin-1") as file:
        file.writelines(f"{ord(letter) - ord('a')} {keyword}\n" for letter, keyword in sorted(keywords.items()))
    like = os.stat(folder)
    os.chmod(staged, like.st_mode & 0o666)
    chown_like(staged, like)
    # Dovecot reads the file again only if its time, in whole seconds, has changed.
    later = max(time.time(), os.stat(path).st_mtime + 1 if os.path.exists(path) else 0)
    os.utime(staged, (later, later))
    os.replace(staged, path)


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Dovecot changes its keywords only while it holds this lock."""
    path = os.path.join(folder, _LOCK_FILE)
    for _ in range(_LOCK_ATTEMPTS):
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            break
        with suppress(FileNotFoundError):
            if time.time() - os.stat(path).st_mtime > _STALE_SECONDS:
                os.unlink(path)
        time.sleep(_LOCK_PAUSE)
    else:
        raise Refused(f"Dovecot has locked {folder}")
    try:
        yield
    finally:
        os.unlink(path)
