"""Opening the stores that a command was given, and finding the class of each message in them."""

import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from nbspam.errors import SettingsError, StoreError, TooFewMessages
from nbspam.mail.message import Message
from nbspam.settings import HAM, SPAM
from nbspam.stores.containers import unread_format
from nbspam.stores.files import STANDARD_INPUT, one_message
from nbspam.stores.labelling import Labelling
from nbspam.stores.local import Directory, File, StandardInput, TrecIndex, is_trec_index
from nbspam.stores.login import Login, is_imap
from nbspam.stores.marks import DELETED
from nbspam.stores.roles import (
    DOUBTFUL,
    SENT,
    SKIP,
    FolderClasses,
    Names,
    is_archive,
    meant_class,
    name_parts,
    names_folder,
    purpose_of,
    role_of,
    role_within,
    with_special_uses,
)
from nbspam.stores.store import IS_DELETED, IS_STUB, Cache, Entry, Store, TableOptions

if TYPE_CHECKING:
    from nbspam.stores.sort_log import SortLog

# Which kind of store an address names.


def store_at(address: str) -> Store:
    """The store at this address, not yet connected. The modules of the rarer kinds are imported only if need be."""
    if address == STANDARD_INPUT:
        return StandardInput()
    if is_imap(address):
        from nbspam.stores.imap.store import Imap

        return Imap(address)
    if os.path.isdir(address):
        return Directory(address)
    if is_trec_index(address):
        return TrecIndex(address)
    from nbspam.stores.tables.store import TableFile, is_table

    # File takes any other address, and says what is wrong with a path that leads nowhere.
    return TableFile(address) if is_table(address) else File(address)


def open_store(address: str, login: Login | None = None) -> Store:
    store = store_at(address)
    store.connect(login)
    return store


def message_at(address: str, login: Login) -> bytes:
    """The content of one message: in a file or an mbox, on standard input or on a server."""
    mbox, _, number = address.rpartition(":")
    if number.isdigit() and os.path.isfile(mbox) and not os.path.exists(address):
        if found := [entry.data for entry in store_at(mbox).entries() if entry.location == address]:
            return found[0]
        raise StoreError(f"{mbox} has no message {number}; `nbspam score` lists those that it has")
    if not is_imap(address):
        data = one_message(address)
        # Only a binary format is refused, since any text will do here, even JSON.
        if b"\0" in data and (advice := unread_format(data)):
            raise StoreError(f"cannot read {address}: {advice}")
        return data
    store = store_at(address)
    if store.is_lasting:
        raise StoreError(f"{store.title} is not one message; `score` and `review --json` print their addresses")
    store.connect(login)
    [entry] = store.fetch(store.entries())
    if entry.problem:
        raise StoreError(f"cannot read {store.title}: {entry.problem}")
    return entry.data


# The mail that a command was given, and the class of each folder in it.

_HEADER_BYTES = 2_000  # The usual size of a header, which is all that is downloaded of sent mail.
_PROGRESS_STEP = 50


class Source(NamedTuple):
    address: str
    label: str | None = None  # None lets folder names decide.


class Folder:
    """What was found in one folder, and what became of it."""

    def __init__(self, store: Store, names: Names, label: str, by_default: bool) -> None:
        self.store, self.label = store, label
        self.names = names  # Below the store.
        self.home = ""  # Where recipes should file this class, relative to the mailbox; "" if that is not known.
        self.by_default = by_default  # Ham only because nothing says otherwise, as an inbox is.
        self.purpose: str | None = None  # Why it is skipped, if its name is the reason: see roles.py.
        self.is_inbox = self.is_archive = False
        self.is_given = False  # The user has named its class, for the whole path or in an index.
        self.messages = self.deleted = self.unreadable = self.new = self.moved = self.set_aside = 0
        self.wanted = 0  # How many messages are to be fetched.
        self.backlog = 0  # How many of those came before a message that is already known.
        self.postponed = 0  # How many of those are left on the server for a later run.

    @property
    def title(self) -> str:
        return "/".join([self.store.title.rstrip("/"), *self.names])


Item = tuple[Entry, Folder]
Fetch = Callable[[Sequence[Item]], Iterable[Item]]
Wanted = Callable[[Entry, Folder], bool]


def has_class(entry: Entry, folder: Folder) -> bool:
    return folder.label != SKIP


class Downloads:
    """Which messages of remote stores are fetched, and in what order: here all, as listed. `train` fetches less."""

    def __init__(self, progress: Callable[[int, int], None] = lambda done, total: None) -> None:
        self.progress = progress
        self.backlog = 0  # How many of those fetched are older than mail that was already known.

    def wanted(self, items: Sequence[Item], fetch: Fetch) -> Iterator[Item]:
        for done, item in enumerate(fetch(items), 1):
            if done % _PROGRESS_STEP == 1 or done == len(items):
                self.progress(done, len(items))
            yield item

    def again(self, items: Sequence[Item], fetch: Fetch) -> Iterable[Item]:
        """Fetch messages that an earlier run has read."""
        return fetch(items)


class NoDownloads(Downloads):
    """Fetches nothing, for a run that only counts messages. Folders that could not be listed are still reported."""

    def wanted(self, items: Sequence[Item], fetch: Fetch) -> Iterator[Item]:
        return (item for item in items if item[0].problem)


class Sources:
    """The stores of one command. Going through them fills in `folders` and `problems`."""

    def __init__(
        self,
        sources: Sequence[Source],
        roles: Mapping[str, str] | None = None,
        by_folder: bool = False,
        new_classes: bool = False,
        every_folder: bool = False,
        table_options: TableOptions | None = None,
        login: Login | None = None,
        forgiving: bool = False,
    ) -> None:
        """If `forgiving`, a store that fails is noted in `failures`, and the others go on."""
        self.sources, self.roles, self.by_folder = sources, roles or {}, by_folder
        self.new_classes = new_classes  # Take a class's name as it is, even if it looks like a slip.
        self.every_folder = every_folder  # Take Sent and Trash as well, for a job that has no use for labels.
        self.table_options = table_options or TableOptions()
        self.login, self.downloads, self.cache = login, Downloads(), Cache()  # For remote stores.
        self.failures: dict[str, StoreError] = {}  # By address.
        self._is_forgiving = forgiving
        self.sort_log: SortLog | None = None  # Of what `sort` has done to this mail.
        self.known_keys: list[str] = []  # Of the stores that earlier runs have read.
        self.folders: list[Folder] = []
        self.problems: list[tuple[str, str]] = []
        if not self.sources:
            raise StoreError("no mail was given; name a store, or use --ham PATH and --spam PATH")
        self.stores: dict[str, tuple[Store, str | None]] = {}
        for source in sorted(self.sources, key=lambda source: source.label is None):
            with self._forgiven(source.address):
                store = open_store(source.address, self.login)
                label = source.label and source.label.lower()
                _, earlier = self.stores.setdefault(store.key, (store, label))
                if label and earlier != label:
                    raise SettingsError(f"{source.address} is given as both {earlier} and {label}; choose one")
        self._folder_classes = FolderClasses()
        self.given_roles = dict(self.roles)

    def name_classes(self, known: Container[str] = (), insist: bool = False) -> None:
        """Turn each label that the user typed into a class. `known` are the model's classes."""
        checked = partial(meant_class, known=known, insist=insist or self.new_classes)
        self.roles = self.given_roles = {
            name: SKIP if role.lower() == SKIP else checked(role) for name, role in self.given_roles.items()
        }
        self.stores = {key: (store, label and checked(label)) for key, (store, label) in self.stores.items()}

    def labelling(self) -> Labelling:
        """What this run has been told of folders and stores, with any that it has recalled."""
        told, lasting = Labelling(), {key: label for key, (store, label) in self.stores.items() if store.is_lasting}
        told.roles, told.by_folder = dict(self.roles), self.by_folder
        told.paths = {key: label for key, label in lasting.items() if label}
        told.stores = [key for key, label in lasting.items() if not label]
        return told

    def recall(self, earlier: Labelling) -> None:
        """Apply what earlier runs were told, where this one was told nothing."""
        self.roles = self.given_roles | earlier.roles_besides(self.given_roles)
        self.by_folder = self.by_folder or earlier.by_folder
        around = tuple(key + "/" for key in self.stores)
        for key, label in earlier.paths.items():
            if key in self.stores:
                store, given = self.stores[key]
                self.stores[key] = store, given or label
            elif key.startswith(around):
                with suppress(StoreError):
                    self.stores[key] = open_store(key, self.login), label

    def entries(self, wanted: Wanted = has_class) -> Iterator[Item]:
        """Each wanted message, with its folder. The others are counted and never fetched."""
        self.folders.clear()
        self.problems.clear()
        remote: list[Item] = []
        for store, label in self.stores.values():
            takes_labels = not self.every_folder
            store.choose_columns(self.table_options, self.roles, takes_labels, needs_labels=takes_labels and not label)
            if not store.is_remote:
                yield from self._listed(store, label, wanted)
            elif store.title not in self.failures:
                store.cache = self.cache
                with self._forgiven(store.title):
                    remote += list(self._listed(store, label, wanted))  # Nothing is kept of a listing that fails.
        yield from self.downloads.wanted(remote, self._fetched)

    def again(self, items: Sequence[Item]) -> Iterator[Item]:
        """Fetch some that `entries` passed over."""
        yield from (item for item in items if not item[1].store.is_remote)
        yield from self.downloads.again([item for item in items if item[1].store.is_remote], self._fetched)

    def _fetched(self, items: Iterable[Item]) -> Iterator[Item]:
        for title, group in groupby(items, key=lambda item: item[1].store.title):
            entries, folders = zip(*group, strict=True)
            if title not in self.failures:
                with self._forgiven(title):
                    yield from zip(folders[0].store.fetch(entries), folders, strict=True)

    @contextmanager
    def _forgiven(self, address: str) -> Iterator[None]:
        try:
            yield
        except StoreError as fault:
            if not self._is_forgiving:
                raise
            self.failures[address] = fault

    def _listed(self, store: Store, label: str | None, wanted: Wanted) -> Iterator[Item]:
        folders: dict[Names, Folder] = {}
        # A store that is given by itself is not read again as part of the one around it.
        for entry in store.entries(leave_out=self.stores.keys() - {store.key}):
            if (folder := folders.get(entry.folder)) is None:
                folder = folders[entry.folder] = self._folder(store, label, entry)
                self.folders.append(folder)
            if entry.marks & DELETED:
                folder.deleted += 1
                continue
            folder.messages += 1
            if entry.problem == IS_STUB:
                self.note_unreadable(entry, folder, IS_STUB)
            elif wanted(entry, folder):
                folder.wanted += 1
                if store.is_remote and folder.purpose == SENT:
                    entry = entry._replace(is_header_only=True, size=min(entry.size, _HEADER_BYTES))
                yield entry, folder
            else:
                folder.backlog = folder.wanted

    def note_unreadable(self, entry: Entry, folder: Folder, cause: str) -> None:
        folder.messages -= 1
        if cause == IS_DELETED:
            folder.deleted += 1
            return
        folder.unreadable += 1
        if folder.label != SKIP and cause != IS_STUB:
            self.problems.append((entry.location, cause))

    def read(self, allow_empty: bool = False) -> Iterator[tuple[Message, Entry, Folder]]:
        """Every message that can be read."""
        for entry, folder in self.entries():
            try:
                message = entry.message()
            except StoreError as fault:
                self.note_unreadable(entry, folder, str(fault))
            else:
                yield message, entry, folder
        if not allow_empty:
            self.check_not_empty()

    def table_descriptions(self) -> list[str]:
        return [f"{store.title}: {store.description}" for store, _ in self.stores.values() if store.description]

    @contextmanager
    def blaming_skipped(self) -> Iterator[None]:
        """Add the likely cause to any TooFewMessages that is raised inside the block.

        If most messages were unreadable, or all those of one class, that is the cause. Otherwise it may be that the
        wrong columns were taken from a table.
        """
        try:
            yield
        except TooFewMessages as fault:
            labels = {folder.label for folder in self.folders if folder.messages}
            lost = [each for each in self.folders if each.label not in {*labels, SKIP} and each.unreadable]
            skipped, read = len(self.problems), sum(each.messages for each in self.folders if each.label != SKIP)
            outcome = str(fault).partition(";")[0]
            if not skipped or (skipped <= read and not any(each.is_given or not each.by_default for each in lost)):
                tables, problem = self.table_descriptions(), str(fault)
                if isinstance(fault, _OneClass) and len(tables) == len(self.stores):
                    problem = f"{outcome}; add rows of another class, or name the right labels with --label-column"
                raise TooFewMessages(". ".join([problem, *tables])) from None
            cause, _ = Counter(cause for _, cause in self.problems).most_common(1)[0]
            location = next(location for location, other in self.problems if other == cause)
            raise TooFewMessages(
                f"skipped {skipped:,} of {skipped + read:,} files or rows, such as {location} ({cause}); "
                f"without them, {outcome}"
            ) from None

    def unused_roles(self) -> list[str]:
        places = [(*name_parts(each.store.name), *each.names) for each in self.folders]
        return [name for name in self.given_roles if not any(names_folder(name, place) for place in places)]

    def was_cut_short(self) -> bool:
        """Whether a server has failed in the middle, or some of its mail is left for a later run."""
        has_failed = any(store.title in self.failures for store, _ in self.stores.values())
        return has_failed or any(folder.postponed for folder in self.folders)

    def skipped(self) -> int:
        return sum(folder.messages for folder in self.folders if folder.label == SKIP)

    def check_not_empty(self) -> None:
        if any(folder.messages for folder in self.folders if folder.label != SKIP):
            return
        if self.failures:
            raise next(iter(self.failures.values()))
        paths = ", ".join(store.title for store, _ in self.stores.values())
        if self.problems:
            location, cause = self.problems[0]
            where = "" if location in (STANDARD_INPUT, paths) else f"{location}: "
            raise StoreError(f"found no readable messages in {paths} ({where}{cause}); check what you gave")
        if self.skipped():
            raise TooFewMessages(f"every folder in {paths} is of a kind that is skipped; use --ham, --spam or --role")
        raise TooFewMessages(f"found no messages in {paths}: it is empty; check the path")

    def _folder(self, store: Store, given: str | None, entry: Entry) -> Folder:
        name, inside = entry.folder[0], entry.folder[1:]
        is_dotted, outer = name.startswith("."), name_parts(name)
        by_use = with_special_uses(inside, store.special_uses, self.roles)
        # A doubtful name such as "enron-spam" does not get a whole store skipped.
        names = outer + by_use if is_dotted or purpose_of(outer) != DOUBTFUL else by_use
        label: str | None
        if self.every_folder:
            label = HAM
        elif given:
            label = role_within(given, by_use, self.roles)
        else:
            label = entry.label or role_of(outer + by_use if self._has_role(outer + by_use) else names, self.roles)
            if not label and self.by_folder:
                label = self._folder_classes.name(by_use)
        folder = Folder(store, inside, label or HAM, by_default=label is None)
        # A Maildir++ subfolder that is given by itself still belongs to the mailbox above it.
        home = "/".join(inside if given is None else outer if is_dotted else ())
        folder.home = home if home.isprintable() else ""
        folder.is_given = bool(given or entry.label)
        own_names = names if is_dotted and name.lower() not in (".mail", ".maildir") else inside
        folder.is_inbox = label is None and (not own_names or own_names[-1].lower() == "inbox")
        folder.is_archive = is_archive(names)
        if label == SKIP and role_of(names, self.roles) == role_of(names):
            purpose = purpose_of(names)
            folder.purpose = None if purpose == DOUBTFUL and self._has_role(names) else purpose
        return folder

    def _has_role(self, names: Names) -> bool:
        """Whether the user has given a role to this folder, or to one around it."""
        return any(names_folder(pattern, names) for pattern in self.roles)


class _OneClass(TooFewMessages):
    pass


def one_class_error(label: str) -> StoreError:
    remedy = "add good mail with --ham PATH" if label == SPAM else "put some in a Junk folder, or add --spam PATH"
    return _OneClass(f"found only one class, {label}, and no {HAM if label == SPAM else SPAM}; {remedy}")


def all_mail(paths: Sequence[str], login: Login | None = None, table_options: TableOptions | None = None) -> Sources:
    sources = [Source(path) for path in paths or [STANDARD_INPUT]]
    return Sources(sources, every_folder=True, login=login, table_options=table_options)
