"""The commands that teach the model, and those that look after its file.

A command imports its own work if that is slow to import, so that the others need not wait for it.
"""

import io
import os
import sys
from dataclasses import dataclass

from nbspam.cli import options as shared
from nbspam.cli.options import REQUIRED, argument, examples, flag, option, setting
from nbspam.cli.output import (
    class_counts,
    plural,
    print_json_lines,
    print_lines,
    print_table,
    reporting_failures,
    say,
    short_path,
)
from nbspam.cli.plain_commands import correct_and_report
from nbspam.errors import NbspamError, printable
from nbspam.model.file import MAPPED, model_path, open_file
from nbspam.model.senders import typed_sender
from nbspam.model.writing import DAMAGED, beside, locked
from nbspam.settings import HAM, SPAM
from nbspam.training.corrections import change_senders
from nbspam.training.moves import sort_log_of


@examples(
    "~/Maildir",
    "--ham inbox.mbox --spam junk.mbox",
    "spam.csv",
    "~/Maildir --role Quarantine=spam",
    "~/Maildir --by-folder --dry-run",
)
def train_command(
    *,
    mail: shared.LabelledMail,
    dry_run: bool = flag("--dry-run", "Show each folder's class, and learn nothing."),
    rebuild: bool = flag("--rebuild", "Learn afresh from the mail, keeping the settings and roles."),
    force: bool = flag("--force", "Rebuild even if that loses most of a class."),
    defaults: bool = flag("--defaults", "Rebuild without the old settings, roles, base and labels."),
    dropped_roles: list[str] | None = option(
        "--drop-role FOLDER|PATH|by-folder", "Stop remembering a role. May be repeated."
    ),
    list_set_aside: bool = flag("--list-set-aside", "List the mail that is too doubtful to learn as ham."),
    kind: str | None = setting("--kind KIND", f"{shared.KIND_NAMES}."),
    alpha: float | None = setting("--alpha A", "Smoothing pseudo-count."),
    learning: shared.Learning,
    select: int | None = setting("--select K", "Use the K most informative features."),
    max_features: int | None = shared.MAX_FEATURES,
    thresholds: shared.Thresholds,
    parallel: shared.Parallel,
    model: str | None = shared.MODEL,
    base: str | None = shared.BASE,
    user: shared.User,
    as_json: bool = shared.JSON,
) -> None:
    """Run it again to learn only what is new or has been moved or marked. It never writes to a mail store.

    With no PATH, it learns from every store that `setup` has added.
    """
    from nbspam.cli.training import preview_and_report, train_and_report
    from nbspam.training.train import TrainingOptions

    model, base = user.model_and_base(model, base)
    options = shared.given(kind=kind, alpha=alpha, select=select, max_features=max_features)
    options |= learning.given() | thresholds.given()
    request = TrainingOptions(options, rebuild, force, defaults, dropped_roles or (), list_set_aside, base)
    # A rebuild without one store would lose its mail.
    sources = mail.unchecked_sources(model, or_all=True, forgiving=not rebuild)
    with reporting_failures(sources.failures):
        if dry_run:
            preview_and_report(sources, request, model, as_json)
        else:
            train_and_report(sources, request, parallel.workers(), model, as_json)


@examples("--as spam < message", "--as ham rescued.eml")
def learn_command(
    *,
    label: str = option("--as LABEL", "spam, ham, or another class.", REQUIRED),
    paths: list[str] | None = shared.PATHS,
    new_class: bool = shared.NEW_CLASS,
    server: shared.Server,
    model: str | None = shared.MODEL,
    base: str | None = shared.BASE,
    user: shared.User,
    as_json: bool = shared.JSON,
) -> None:
    model, base = user.model_and_base(model, base)
    correct_and_report(paths or [], label, model, as_json, new_class, base, server.login(model))


@examples("< message")
def forget_command(
    *,
    paths: list[str] | None = shared.PATHS,
    server: shared.Server,
    model: str | None = shared.MODEL,
    as_json: bool = shared.JSON,
) -> None:
    correct_and_report(paths or [], None, model, as_json, login=server.login(model))


@dataclass(kw_only=True)
class SenderOptions:
    senders: list[str] | None = argument(
        "[SENDER]...", "An address, or @domain with its subdomains. With none, list them."
    )
    remove: bool = flag("--remove", "Take these senders off the list.")
    model: str | None = shared.MODEL


@examples("receipts@shop.example @school.example", "--remove @school.example", "")
def allow_command(given: SenderOptions, user: shared.User, as_json: bool = shared.JSON) -> None:
    """Mail that fails authentication gains nothing. Rescuing a message from Junk allows its sender too."""
    _change_or_list(HAM, given, user, as_json)


@examples("offers@shop.example @casino.example", "--remove @casino.example", "")
def block_command(given: SenderOptions, user: shared.User, as_json: bool = shared.JSON) -> None:
    """Junking two messages from a sender who passes authentication blocks them too."""
    _change_or_list(SPAM, given, user, as_json)


def _change_or_list(label: str, given: SenderOptions, user: shared.User, as_json: bool) -> None:
    model, base = user.model_and_base(given.model)
    path, state = model_path(model), "allowed" if label == HAM else "blocked"
    senders = list(dict.fromkeys(map(typed_sender, given.senders or ())))
    if senders:
        rules = change_senders(path, senders, label, given.remove, base)
    elif given.remove:
        raise NbspamError("--remove needs a sender, such as pat@example.org or @example.org")
    else:
        every_rule = open_file(path, MAPPED).senders.rules() if os.path.lexists(path) else []
        rules = [rule for rule in every_rule if rule.label == label]
    if as_json:
        print_json_lines({"sender": rule.sender, "source": rule.source} for rule in rules)
    elif senders:
        changed = {rule.sender for rule in rules}
        for sender in senders:
            removal = "is no longer" if sender in changed else "was not listed as"
            print(f"{printable(sender)} {removal if given.remove else 'is now'} {state}.")
    elif rules:
        print_table(["Sender", "Source"], [[rule.sender, rule.source] for rule in rules])
    else:
        print(f"No sender is {state}.")


@examples("")
def undo_command(model: str | None = shared.MODEL) -> None:
    """The two models change places, so a second undo takes back the first."""
    from nbspam.training.repair import undo

    path = model_path(model)
    print(f"Put back the earlier model at {printable(path)}, with {class_counts(undo(path))}.")


@examples("")
def repair_command(model: str | None = shared.MODEL) -> None:
    """It needs no mail, and says what was lost, if anything. A sound model is left as it is."""
    from nbspam.training.repair import repair

    path = model_path(model)
    if outcome := sort_log_of(path).repair():
        say(f"{outcome[0].upper()}{outcome[1:]}.")
    recovery, notes = repair(path)
    counts = class_counts(recovery.model)
    if recovery.damage is None:
        say(f"The model at {short_path(path)} is sound, and has {counts}.")
    else:
        say(f"Repaired the model at {short_path(path)}. It has {counts}.")
        for loss in recovery.losses:
            say(f"It has lost {loss}.")
        if not recovery.losses:
            say("Nothing that it had learnt was lost.")
        elif os.path.exists(damaged := beside(path, DAMAGED)):
            say(f"The damaged file is kept as {short_path(damaged)}.")
    for note in notes:
        say(note)


@examples("> model.txt")
def dump_command(model: str | None = shared.MODEL) -> None:
    from nbspam.model.dump import dump

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    print_lines(dump(open_file(model_path(model))))


@examples("model.txt")
def restore_command(
    file: str = argument("[FILE]", "A dump. Default: standard input.", default="-"), model: str | None = shared.MODEL
) -> None:
    from nbspam.model.dump import MAX_LINE, restore
    from nbspam.training.repair import Replaced

    path = model_path(model)
    try:
        with open(0 if file == "-" else file, encoding="utf-8-sig") as text:
            lines = iter(lambda: text.readline(MAX_LINE), "")
            restored = restore(lines, "standard input" if file == "-" else file)
    except OSError as fault:
        raise NbspamError(f"cannot read {file}: {fault.strerror}; check the path") from None
    with locked(path):
        Replaced(path).replace_with(restored)
    print(f"Restored a model of {plural(sum(restored.messages))} to {printable(path)}.")
