"""One person's set-up, and the recipes with which procmail and maildrop file each class in its folder."""

import os
import sys
from dataclasses import dataclass
from functools import cached_property

from nbspam.delivery.recipes.folders import Folder, Folders
from nbspam.delivery.recipes.quoting import maildrop_block, maildrop_delivery, maildrop_string, shell_line, shell_word
from nbspam.errors import NbspamError
from nbspam.model.file import read_outline
from nbspam.model.state import Labelling
from nbspam.settings import HAM, SPAM

AGENTS = ("procmail", "maildrop", "sieve")
USUAL_MAILDIR = "~/Maildir"


@dataclass
class Setup:
    command: list[str]
    model: str
    maildir: str
    junk: str | None
    class_folders: dict[str, str]  # For the classes other than spam and ham.
    roles: dict[str, str]

    def classify(self) -> str:
        return shell_line(*self.command, "classify", "--model", self.model)

    @cached_property
    def folders(self) -> Folders:
        return Folders(self.maildir, self.roles)

    @cached_property
    def destinations(self) -> dict[str, Folder]:
        """By class, spam first. Ham and unsure mail stay in the inbox."""
        junk = self.folders.named(self.junk) if self.junk else self.folders.junk()
        return {SPAM: junk} | {label: self.folders.named(name) for label, name in self.class_folders.items()}


def agent_named(name: str) -> str:
    if name.lower() not in AGENTS:
        raise NbspamError(f"the delivery agent must be procmail, maildrop or sieve, not {name!r}")
    return name.lower()


def own_command() -> list[str]:
    """How to start this nbspam without a PATH."""
    if os.path.basename(sys.argv[0]) != "__main__.py":
        return [os.path.abspath(sys.argv[0])]
    script = os.path.join(os.path.dirname(sys.executable), "nbspam")
    return [script] if os.path.exists(script) else [sys.executable, "-m", "nbspam"]


def plan(model: str, maildir: str | None, junk: str | None) -> Setup:
    labelling, class_folders = Labelling(), {}
    if os.path.exists(model):
        stored = read_outline(model)
        labelling = stored.labelling
        class_folders = {name: stored.folders.get(name, name) for name in stored.classes if name not in (SPAM, HAM)}
    usual = os.path.expanduser(USUAL_MAILDIR)
    maildir = maildir or next(filter(os.path.isdir, [usual, *reversed(labelling.stores)]), usual)
    maildir = os.path.abspath(os.path.expanduser(maildir))
    return Setup(own_command(), os.path.abspath(model), maildir, junk, class_folders, labelling.roles)


def procmail(setup: Setup) -> list[str]:
    # MATCH takes the first verdict, which is ours. procmail reads all of a CRLF message as its header.
    lines = ["# For ~/.procmailrc. The w makes procmail deliver the original if nbspam cannot run.", ":0fw"]
    lines += [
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
    lines = ["# For ~/.mailfilter, which must have mode 600.", "# If nbspam cannot run, any verdict is the sender's."]
    lines += [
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
