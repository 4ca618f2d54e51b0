"""One person's set-up, and its recipes for procmail, maildrop, mutt and notmuch."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from nbspam.errors import NbspamError
from nbspam.model.file import OUTLINE, open_file
from nbspam.settings import HAM, SPAM
from nbspam.setup.quoting import maildrop_block, maildrop_delivery, maildrop_string, mutt_string, shell_line, shell_word
from nbspam.stores.containers import starts_as_mbox
from nbspam.stores.files import is_bookkeeping, is_single_message
from nbspam.stores.labelling import Labelling
from nbspam.stores.maildir import directories_in, folders_in, is_maildir, maildir_root, new_folder_path
from nbspam.stores.roles import JUNK, SKIP, Names, likeliest_folder, name_parts, role_of

# The folders that someone has, so that a recipe files mail where they will look for it.


class LocalFolder(NamedTuple):
    path: str  # As agents take it: a maildir's ends with a slash, and an mbox's does not.
    names: Names

    @property
    def is_mbox(self) -> bool:
        return not self.path.endswith("/")


class LocalFolders:
    """Maildir++ folders, plain nested ones as mbsync makes them, and mboxes."""

    def __init__(self, root: str, roles: Mapping[str, str]) -> None:
        if os.path.isfile(root):
            raise NbspamError(f"{root} is a file; give --maildir the folder that holds your mailboxes, such as ~/mail")
        self._root = maildir_root(root)
        self._roles = roles
        maildirs = [LocalFolder(path + "/", names) for names, path in folders_in(self._root)]
        self._existing = sorted([*maildirs, *_mboxes_in(self._root)], key=lambda folder: folder.path.split("/"))

    def junk(self) -> LocalFolder:
        """The likeliest of those that hold spam, or else a new one."""
        names = likeliest_folder(SPAM, [folder.names for folder in self._existing], self._roles, uses={})
        return next((folder for folder in self._existing if folder.names == names), None) or self.named(JUNK)

    def skipped(self) -> list[LocalFolder]:
        """The folders that hold neither spam nor ham, such as Trash."""
        return [folder for folder in self._existing if role_of(folder.names, self._roles) == SKIP]

    def named(self, name: str) -> LocalFolder:
        """The folder with this name or path. One that does not exist is laid out like those that do."""
        path, names = os.path.normpath(os.path.join(self._root, name)), split_name(name)
        for folder in self._existing:
            if folder.names == names or folder.path.rstrip("/") == path:
                return folder
        if os.path.isabs(name):
            return LocalFolder(path if os.path.isfile(path) else path + "/", split_name(os.path.basename(path)))
        plain = [folder for folder in self._existing if not folder.path.startswith(os.path.join(self._root, "."))]
        if plain and plain[0].is_mbox and not is_maildir(self._root):
            return LocalFolder(os.path.join(self._root, *names), names)
        return LocalFolder(new_folder_path(self._root, names) + "/", names)


def split_name(name: str) -> Names:
    """The names in `Work/Club` or `.Work.Club`."""
    if names := tuple(part for part in re.split(r"[./]", name) if part):
        return names
    raise NbspamError(f"{name!r} is not the name of a folder; give one such as {JUNK}")


def _mboxes_in(root: str) -> Iterator[LocalFolder]:
    for outer, directory in directories_in(root):
        if any(map(is_bookkeeping, os.path.relpath(directory, root).split("/"))):
            continue
        with suppress(OSError):
            for name in os.listdir(directory):
                path = os.path.join(directory, name)
                if name_parts(name) and not is_bookkeeping(name) and _is_mbox(path):
                    yield LocalFolder(path, outer + name_parts(name))


def _is_mbox(path: str) -> bool:
    name = os.path.basename(path)
    if name.isdigit() or is_single_message(name) or not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        start = file.read(100)
    # An emptied mbox has only its name to tell it from a lock or an index.
    return starts_as_mbox(start) if start else "." not in name.removesuffix(".mbox")


# One person's set-up, and the recipes with which procmail and maildrop file each class in its folder.

USUAL_MAILDIR = "~/Maildir"


@dataclass
class Setup:
    """All that one person's recipes need to know."""

    command: list[str]
    model: str
    maildir: str
    junk: str | None
    class_folders: dict[str, str]  # For the classes other than spam and ham.
    roles: dict[str, str]

    def classify(self) -> str:
        return shell_line(*self.command, "classify", "--model", self.model)

    @cached_property
    def folders(self) -> LocalFolders:
        return LocalFolders(self.maildir, self.roles)

    @cached_property
    def destinations(self) -> dict[str, LocalFolder]:
        """Each class's folder, with spam first. Ham and unsure mail stay in the inbox."""
        junk = self.folders.named(self.junk) if self.junk else self.folders.junk()
        return {SPAM: junk} | {label: self.folders.named(name) for label, name in self.class_folders.items()}


def own_command() -> list[str]:
    """How to start this nbspam without a PATH."""
    if os.path.basename(sys.argv[0]) != "__main__.py":
        return [os.path.abspath(sys.argv[0])]
    script = os.path.join(os.path.dirname(sys.executable), "nbspam")
    return [script] if os.path.exists(script) else [sys.executable, "-m", "nbspam"]


def plan(model: str, maildir: str | None, junk: str | None) -> Setup:
    labelling, class_folders = Labelling(), {}
    if os.path.exists(model):
        stored = open_file(model, OUTLINE)
        labelling = stored.labelling
        class_folders = {name: stored.folders.get(name, name) for name in stored.classes if name not in (SPAM, HAM)}
    usual = os.path.expanduser(USUAL_MAILDIR)
    maildir = maildir or next(filter(os.path.isdir, [usual, *reversed(labelling.stores)]), usual)
    maildir = os.path.abspath(os.path.expanduser(maildir))
    return Setup(own_command(), os.path.abspath(model), maildir, junk, class_folders, labelling.roles)


def procmail(setup: Setup) -> list[str]:
    # MATCH takes the first verdict, which is ours. procmail reads all of a CRLF message as its header.
    lines = [
        "# For ~/.procmailrc. The w makes procmail deliver the original if nbspam cannot run.",
        ":0fw",
        f"| {setup.classify()}",
        "",
        "# The a means only if that worked. Otherwise any verdict is the sender's.",
        ":0a",
        "{",
    ]
    for label, destination in setup.destinations.items():
        # The second colon locks an mbox.
        rule = [":0:" if destination.is_mbox else ":0", r"* ^X-Nbspam: \/[a-z0-9_-]+", f"* MATCH ?? ^^{label}^^"]
        lines += [f"    {line}" for line in [*rule, shell_word(destination.path)]]
    return [*lines, "}"]


def maildrop(setup: Setup) -> list[str]:
    lines = [
        "# For ~/.mailfilter, which must have mode 600.",
        "# If nbspam cannot run, any verdict is the sender's.",
        "NBSPAM_RAN=0",
        "exception {",
        f"    xfilter {maildrop_string(setup.classify())}",
        "    NBSPAM_RAN=1",
        "}",
    ]
    for label, destination in setup.destinations.items():
        condition = f'if ($NBSPAM_RAN && /^X-Nbspam: ([a-z0-9_-]+)/ && $MATCH1 eq "{label}")'
        lines += maildrop_block(condition, maildrop_delivery(destination.path))
    return lines


# For each agent's file: a rule at the top level that takes all mail and keeps no copy, and a call of the filter.
_CATCH_ALL = {
    "~/.procmailrc": r"(?m)^:0[ wWhbir]*(?::.*)?\n(?:[ \t]*(?:#.*)?\n)*[ \t]*[^*{#\s]",
    "~/.mailfilter": r"(?m)^to\b",
}
_CALL = r"(?m)^[^#\n]*(?:nbspam.*\bclassify|spamc)\b"


def shadowed_recipe() -> str | None:
    """The name of any agent's file in which a rule delivers all mail before the filter is called."""
    for name, catch_all in _CATCH_ALL.items():
        path = os.path.expanduser(name)
        text = Path(path).read_text("latin-1") if os.path.isfile(path) and os.access(path, os.R_OK) else ""
        call = re.search(_CALL, text)
        for rule in re.finditer(catch_all, text[: call.start()] if call else ""):
            # A rule inside a block has that block's conditions.
            if text.count("{", 0, rule.start()) == text.count("}", 0, rule.start()):
                return name
    return None


# Recipes that keep a model learning.

_MUTT_KEYS = {SPAM: "S", HAM: "H"}
# Without pipe_split mutt joins tagged messages into one, and with pipe_decode it would pipe what it displays.
_MUTT_SETTINGS = {"auto_tag": "yes", "pipe_split": "yes", "pipe_decode": "no", "wait_key": "no"}


def mutt(setup: Setup) -> list[str]:
    before = [f"my_{name}=${name}" for name in _MUTT_SETTINGS] + list(map("=".join, _MUTT_SETTINGS.items()))
    after = [f"{name}=$my_{name}" for name in _MUTT_SETTINGS]
    lines = ["# For ~/.muttrc. S learns the current message, or each tagged one, as spam, and H as ham."]
    for label, key in _MUTT_KEYS.items():
        command = shell_line(*setup.command, "learn", "--as", label, "--model", setup.model)
        keys = (
            f"<enter-command>set {' '.join(before)}<enter>"
            f"<pipe-message>{command} > /dev/null<enter>"
            f"<enter-command>set {' '.join(after)}<enter>"
        )
        lines.append(f'macro index,pager {key} {mutt_string(keys)} "learn as {label}"')
    return lines


def notmuch(setup: Setup) -> list[str]:
    """The tag nbspam-spam records our verdict, so where it differs from the tag spam, the owner has corrected us."""
    program, model = shell_line(*setup.command), shell_word(setup.model)
    return [
        "#!/bin/sh",
        "# notmuch's post-new hook. It tags new spam, and learns when you add or remove the tag spam.",
        f'filter() {{ {program} "$@" --model {model}; }}',
        "",
        "ids() {  # Each is quoted for use in a query. sort waits for them all, so that tagging can begin.",
        """    notmuch search --exclude=false --output=messages "$1" | sed 's/"/""/g; s/^id:/&"/; s/$/"/' | sort""",
        "}",
        "",
        "teach() {  # The class, the tag to change, and the query.",
        '    ids "$3" | while read -r id; do',
        '        notmuch show --format=raw "$id" | filter learn --as "$1" > /dev/null && notmuch tag "$2" -- "$id"',
        "    done",
        "}",
        "teach spam +nbspam-spam 'tag:spam and not tag:nbspam-spam'",
        "teach ham -nbspam-spam 'tag:nbspam-spam and not tag:spam'",
        "",
        "ids 'tag:inbox and tag:unread and not tag:nbspam-seen' | while read -r id; do",
        '    notmuch show --format=raw "$id" | filter classify --exit-status',
        "    case $? in",
        '        0) notmuch tag +nbspam-seen +nbspam-spam +spam -inbox -- "$id" ;;',
        '        1 | 2) notmuch tag +nbspam-seen -- "$id" ;;',
        "    esac",
        "done",
    ]
