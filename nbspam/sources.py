"""Which class each message in the user's stores belongs to."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from nbspam import extraction
from nbspam.errors import SettingsError, StoreError
from nbspam.folder_classes import FolderClasses
from nbspam.learning.lessons import Lesson
from nbspam.mail.message import Message
from nbspam.mail.stores.compression import chunks_of
from nbspam.mail.stores.entry import Entry, read_message, unwrapped_message
from nbspam.mail.stores.roles import SKIP, name_parts, names_folder, role_of
from nbspam.mail.stores.scan import STANDARD_INPUT, check_exists, scan
from nbspam.model.state import Model
from nbspam.settings import HAM, SPAM, Settings, class_name
from nbspam.verdict import Verdict
from nbspam.workers import Outcome, Workers


@dataclass(frozen=True)
class Source:
    path: str
    label: str | None = None  # None lets folder names decide.


@dataclass
class Folder:
    """What was found in one folder, and what became of it."""

    store: str
    names: tuple[str, ...]  # Below the store.
    label: str
    home: str = ""  # Where recipes should file this class, relative to the mailbox; "" if that is not known.
    by_default: bool = False  # Ham only because nothing says otherwise, as an inbox is.
    messages: int = 0
    deleted: int = 0
    unreadable: int = 0
    new: int = 0
    moved: int = 0

    @property
    def title(self) -> str:
        return "/".join(["standard input" if self.store == STANDARD_INPUT else self.store.rstrip("/"), *self.names])


@dataclass
class Sources:
    """Iterating gives each message that has a class, with its folder, and fills in `folders` and `problems`."""

    sources: Sequence[Source]
    roles: Mapping[str, str] = field(default_factory=dict)
    by_folder: bool = False
    every_folder: bool = False  # Take Sent and Trash as well, for a job that has no use for labels.
    folders: list[Folder] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.sources:
            raise StoreError("no mail was given; name a store, such as ~/Maildir, or use --ham PATH and --spam PATH")
        self.roles = {name: SKIP if role.lower() == SKIP else class_name(role) for name, role in self.roles.items()}
        self._claimed: dict[str, Source] = {}
        for source in sorted(self.sources, key=lambda source: source.label is None):
            check_exists(source.path)
            label = source.label and class_name(source.label)
            earlier = self._claimed.setdefault(os.path.realpath(source.path), Source(source.path, label))
            if label and earlier.label != label:
                raise SettingsError(f"{source.path} is given as both {earlier.label} and {label}; choose one")
        self._folder_classes = FolderClasses()

    def __iter__(self) -> Iterator[tuple[Entry, Folder]]:
        self.folders.clear()
        self.problems.clear()
        for source in self._claimed.values():
            folders: dict[tuple[str, ...], Folder] = {}
            # A path that is given by itself is not read again as part of the store around it.
            for entry in scan(source.path, leave_out=self._claimed.keys() - {os.path.realpath(source.path)}):
                if (folder := folders.get(entry.folder)) is None:
                    folder = folders[entry.folder] = self._folder(source, entry)
                    self.folders.append(folder)
                if entry.deleted:
                    folder.deleted += 1
                    continue
                folder.messages += 1
                if folder.label != SKIP:
                    yield entry, folder

    def note_unreadable(self, entry: Entry, folder: Folder, cause: str) -> None:
        folder.messages -= 1
        folder.unreadable += 1
        self.problems.append((entry.location, cause))

    def read(self, allow_empty: bool = False) -> Iterator[tuple[Message, Entry, Folder]]:
        """Every message that can be read."""
        for entry, folder in self:
            try:
                message = entry.message()
            except StoreError as fault:
                self.note_unreadable(entry, folder, str(fault))
            else:
                yield message, entry, folder
        if not allow_empty:
            self.check_not_empty()

    def unused_roles(self) -> list[str]:
        places = [(*name_parts(os.path.basename(os.path.abspath(each.store))), *each.names) for each in self.folders]
        return [name for name in self.roles if not any(names_folder(name, place) for place in places)]

    def skipped(self) -> int:
        return sum(folder.messages for folder in self.folders if folder.label == SKIP)

    def check_not_empty(self) -> None:
        if not any(folder.messages for folder in self.folders if folder.label != SKIP):
            raise self._no_mail_error()

    def _no_mail_error(self) -> StoreError:
        paths = ", ".join("standard input" if source.path == STANDARD_INPUT else source.path for source in self.sources)
        if self.problems:
            location, cause = self.problems[0]
            where = "" if location in (STANDARD_INPUT, paths) else f"{location}: "
            return StoreError(f"found no readable messages in {paths} ({where}{cause}); check what you gave")
        if self.skipped():
            return StoreError(f"every folder in {paths} is of a kind that is skipped; use --ham, --spam or --role")
        return StoreError(f"found no messages in {paths}: it is empty; check the path")

    def lessons(
        self, settings: Settings, workers: Workers, names: Callable[[bytes], None] | None = None
    ) -> Iterator[tuple[Lesson, Entry, Folder]]:
        for entry, folder, lesson in self._readable(extraction.lessons(settings, self, workers, names)):
            yield lesson._replace(label=folder.label), entry._replace(data=None), folder

    def verdicts(self, model: Model, workers: Workers) -> Iterator[tuple[Entry, Folder, Verdict]]:
        return self._readable(extraction.verdicts(model, self, workers))

    def _readable(
        self, outcomes: Iterable[tuple[Entry, Folder, Outcome | str]]
    ) -> Iterator[tuple[Entry, Folder, Outcome]]:
        """Note the outcomes that are the cause of a failure, and pass on the rest."""
        for entry, folder, outcome in outcomes:
            if isinstance(outcome, str):
                self.note_unreadable(entry, folder, outcome)
            else:
                yield entry, folder, outcome
        self.check_not_empty()

    def _folder(self, source: Source, entry: Entry) -> Folder:
        store, inside = entry.folder[0], entry.folder[1:]
        # A Maildir++ subfolder that is given by itself still belongs to the mailbox above it.
        home = inside if source.label is None else name_parts(store) if store.startswith(".") else ()
        printable = all(map(str.isprintable, home))
        label = self._label(source, entry)
        return Folder(source.path, inside, label or HAM, "/".join(home) * printable, by_default=label is None)

    def _label(self, source: Source, entry: Entry) -> str | None:
        inside = entry.folder[1:]
        if self.every_folder:
            return HAM
        if source.label:
            # The user has said what the path holds, but its Trash is still not that, nor is its Junk ham.
            chosen, role = role_of(inside, self.roles), role_of(inside)
            if chosen != role and chosen:
                return chosen
            agrees = role is None or (role != SKIP and (role == SPAM) == (source.label == SPAM))
            return source.label if agrees else SKIP
        if role := entry.label or role_of((*name_parts(entry.folder[0]), *inside), self.roles):
            return role
        return self._folder_classes.name(inside) if self.by_folder else None


def one_class_error(label: str) -> StoreError:
    remedy = "add good mail with --ham PATH" if label == SPAM else "put some in a Junk folder, or add --spam PATH"
    return StoreError(f"found only one class, {label}, and no {HAM if label == SPAM else SPAM}; {remedy}")


def all_mail(paths: Sequence[str]) -> Sources:
    return Sources([Source(path) for path in paths or [STANDARD_INPUT]], every_folder=True)


def one_message(path: str) -> bytes:
    """The content of a file or of standard input, whether or not it has a header."""
    if path == STANDARD_INPUT:
        return unwrapped_message(chunks_of(sys.stdin.buffer))
    try:
        return read_message(path)
    except StoreError as fault:
        raise StoreError(f"cannot read {path}: {fault}; give the path of one message") from None
