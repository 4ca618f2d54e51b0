"""A maildir as `sort` uses it. A move is one rename, so a message is always in exactly one folder."""

import os
import re
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from nbspam.errors import StoreError, printable
from nbspam.stores.keywords import translated_flags
from nbspam.stores.local import Directory, maildir_entries
from nbspam.stores.mailbox import Mailbox, Names, is_named_as_shared, is_placed_as_own
from nbspam.stores.maildir import maildir_files, maildir_name, renamed_to
from nbspam.stores.maildir_layout import STAGES, folders_in, inbox_in, is_subfolder, maildir_root, new_folder_path
from nbspam.stores.marks import DELETED, VOUCHED_FOR, letter_marks, maildir_letters
from nbspam.stores.registry import open_store
from nbspam.stores.store import Entry, Refused

_MBSYNC_FILES = (".uidvalidity", ".isyncuidmap.db", ".mbsyncstate")
_OFFLINEIMAP_FIELD = ",FMD5="
_MBSYNC_PLACEHOLDER = (
    rb"\n\r?\nHaving a size of [^\n]{1,20}, this message is over the MaxSize limit\.[^\n]*\n[^\n]*\s*\Z"
)


class MaildirMailbox(Mailbox):
    def __init__(self, path: str) -> None:
        if not isinstance(open_store(path), Directory):
            raise StoreError(f"{path} is not a maildir or an IMAP account, which are all that `sort` can move mail in")
        self.address = os.path.normpath(maildir_root(path))
        self._inbox = inbox_in(self.address) or ""
        if not self._inbox:
            raise StoreError(f"{path} has no inbox; give one account's maildir, or the folder that has its INBOX")
        if self._inbox == self.address and is_subfolder(self.address):
            parent = os.path.dirname(os.path.abspath(self.address))
            raise StoreError(f"{path} is a folder, not an inbox; give the whole mailbox, as {parent}")
        self.key = printable(os.path.realpath(self._inbox))
        self._paths: dict[Names, str] = {}

    def may_be(self, key: str) -> bool:
        return key == self.key or not os.path.isdir(key)

    def folders(self) -> dict[Names, str]:
        self._paths = {names: path for names, path in folders_in(self.address) if path != self._inbox}
        # A sync program copies the folders that others share, too.
        if any(map(is_named_as_shared, self._paths)) and self._is_synced():
            self._paths = {names: path for names, path in self._paths.items() if not is_named_as_shared(names)}
        return dict.fromkeys(self._paths, "")

    def is_surely_own(self, folder: Names) -> bool:
        return is_placed_as_own(folder, self._paths) or not (is_named_as_shared(folder) or self._is_synced())

    def entries(self, folder: Names = ()) -> list[Entry]:
        return list(maildir_entries(maildir_files(self._paths[folder] if folder else self._inbox), ("", *folder), ()))

    def fetch(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """To move the stand-in that mbsync leaves for a big message would replace the real one on the server."""
        for entry in map(Entry.loaded, entries):
            yield entry._replace(marks=DELETED) if re.search(_MBSYNC_PLACEHOLDER, entry.data[-300:]) else entry

    def create(self, folder: Names) -> Names:
        # A sync program may be set not to create folders on the server, which would then lose what is moved there.
        if self._is_synced():
            raise Refused("you have no such folder; make it on the server, and sync, or name another with --junk")
        path = new_folder_path(self.address, folder)
        try:
            self._make_stages(path)
        except OSError as fault:
            raise Refused(f"cannot make {path}: {fault.strerror}") from None
        self._paths[folder] = path
        return folder

    def move(self, entry: Entry, folder: Names) -> bool:
        destination, path = self._paths[folder] if folder else self._inbox, entry.location
        try:
            self._make_stages(destination)
            while path:
                with suppress(FileNotFoundError):
                    return self._rename(path, destination)
                # A client has changed its flags, or taken it away.
                earlier, path = path, renamed_to(path)
                if path == earlier:
                    raise Refused(f"{destination} has gone")
        except OSError as fault:
            raise Refused(str(fault.strerror)) from None
        return False

    def stamp(self) -> object:
        stages = [os.path.join(self._inbox, stage) for stage in ("new", "cur")]
        return [os.stat(stage).st_mtime_ns for stage in stages if os.path.isdir(stage)]

    def _is_synced(self) -> bool:
        by_mbsync = any(os.path.exists(os.path.join(self._inbox, name)) for name in _MBSYNC_FILES)
        return by_mbsync or any(_OFFLINEIMAP_FIELD in file.name for file in maildir_files(self._inbox))

    def _rename(self, path: str, destination: str) -> bool:
        directory, name = os.path.split(path)
        unique, flags = maildir_name(name)
        source = os.path.dirname(directory)
        if letter_marks(flags, maildir_letters(source)) & (
            DELETED | (0 if destination == self._inbox else VOUCHED_FOR)
        ):
            return False
        if os.path.islink(path) and not os.path.isabs(os.readlink(path)):
            raise Refused("it is a relative link, which would lead nowhere from there")
        info = name[len(unique) :].removesuffix(flags) + translated_flags(flags, source, destination)
        os.rename(path, os.path.join(destination, os.path.basename(directory), _new_name(unique) + info))
        return True

    def _make_stages(self, path: str) -> None:
        """Like the inbox in mode and owner, so that the owner can use what root's cron job makes."""
        like = os.stat(self._inbox)
        parents = [path[: slash.start()] for slash in re.finditer("/", path) if slash.start() > len(self.address)]
        for directory in (*parents, path, *(os.path.join(path, stage) for stage in STAGES)):
            with suppress(FileExistsError):
                os.mkdir(directory, like.st_mode & 0o7777)
                with suppress(PermissionError):
                    os.chown(directory, like.st_uid, like.st_gid)


def _new_name(old: str) -> str:
    """Without the UID that mbsync or offlineimap gave it, which in another folder is another message's.

    Dovecot's record of its size is kept.
    """
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    host = re.sub(r"[^A-Za-z0-9.-]", "_", socket.gethostname())
    sizes = "".join(re.findall(r",[SW]=\d+", old))
    return f"{seconds}.M{nanoseconds // 1000}P{os.getpid()}R{os.urandom(4).hex()}.{host}{sizes}"
