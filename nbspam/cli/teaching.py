"""The commands that teach the model."""

import os
from typing import Annotated

from typer import Option

from nbspam.bulk import Workers
from nbspam.cli import options as shared
from nbspam.cli.options import examples
from nbspam.cli.output import print_json, print_table, reporting_failures
from nbspam.cli.plain_commands import correct_and_report
from nbspam.cli.training import preview_and_report, train_and_report
from nbspam.errors import NbspamError, printable
from nbspam.model.file import MAPPED, model_path, open_file
from nbspam.model.senders import typed_sender
from nbspam.settings import HAM, SPAM
from nbspam.training.corrections import change_senders
from nbspam.training.train import TrainingOptions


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
    dry_run: Annotated[bool, Option("--dry-run", help="Show each folder's class, and learn nothing.")] = False,
    rebuild: Annotated[
        bool, Option("--rebuild", help="Learn afresh from the mail, keeping the settings and roles.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Rebuild even if that loses most of a class.")] = False,
    defaults: Annotated[bool, Option("--defaults", help="Rebuild without the old settings, roles and base.")] = False,
    dropped_roles: Annotated[
        list[str] | None,
        Option("--drop-role", metavar="FOLDER|PATH|by-folder", help="Stop remembering a role. May be repeated."),
    ] = None,
    list_set_aside: Annotated[
        bool, Option("--list-set-aside", help="List the mail that is too doubtful to learn as ham.")
    ] = False,
    kind: Annotated[str | None, shared.setting("kind", "KIND", f"{shared.KIND_NAMES}.")] = None,
    alpha: Annotated[float | None, shared.setting("alpha", "A", "Smoothing pseudo-count.")] = None,
    learning: shared.Learning,
    select: Annotated[int | None, shared.setting("select", "K", "Use the K most informative features.")] = None,
    max_features: shared.MaxFeatures = None,
    thresholds: shared.Thresholds,
    parallel: shared.Parallel,
    model: shared.ModelFile = None,
    base: shared.Base = None,
    user: shared.User,
    as_json: shared.Json = False,
) -> None:
    """Run it again to learn only what is new or has been moved or marked. It never writes to a mail store.

    With no PATH, it learns from every store that `setup` has added.
    """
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
            train_and_report(sources, request, Workers(parallel.jobs, parallel.cluster), model, as_json)


@examples("--as spam < message", "--as ham rescued.eml")
def learn_command(
    *,
    label: Annotated[str, Option("--as", metavar="LABEL", help="spam, ham, or another class.")],
    paths: shared.Paths = None,
    new_class: shared.NewClass = False,
    server: shared.Server,
    model: shared.ModelFile = None,
    base: shared.Base = None,
    user: shared.User,
    as_json: shared.Json = False,
) -> None:
    model, base = user.model_and_base(model, base)
    correct_and_report(paths or [], label, model, as_json, new_class, base, server.login(model))


@examples("< message")
def forget_command(
    *, paths: shared.Paths = None, server: shared.Server, model: shared.ModelFile = None, as_json: shared.Json = False
) -> None:
    correct_and_report(paths or [], None, model, as_json, login=server.login(model))


@examples("receipts@shop.example @school.example", "--remove @school.example", "")
def allow_command(
    *,
    senders: shared.Senders = None,
    remove: shared.Remove = False,
    model: shared.ModelFile = None,
    user: shared.User,
    as_json: shared.Json = False,
) -> None:
    """Mail that fails authentication gains nothing. Rescuing a message from Junk allows its sender too."""
    change_or_list(HAM, senders or [], remove, *user.model_and_base(model), as_json)


@examples("offers@shop.example @casino.example", "--remove @casino.example", "")
def block_command(
    *,
    senders: shared.Senders = None,
    remove: shared.Remove = False,
    model: shared.ModelFile = None,
    user: shared.User,
    as_json: shared.Json = False,
) -> None:
    """Junking two messages from a sender who passes authentication blocks them too."""
    change_or_list(SPAM, senders or [], remove, *user.model_and_base(model), as_json)


# What `allow` and `block` share.


def change_or_list(
    label: str, written: list[str], remove: bool, model: str | None, base: str | None, as_json: bool
) -> None:
    path, state = model_path(model), "allowed" if label == HAM else "blocked"
    if not written:
        if remove:
            raise NbspamError("--remove needs a sender, such as pat@example.org or @example.org")
        _list(path, label, state, as_json)
        return
    senders = list(dict.fromkeys(map(typed_sender, written)))
    changed = change_senders(path, senders, label, remove, base)
    if as_json:
        for rule in changed:
            print_json({"sender": rule.sender, "source": rule.source})
        return
    names = {rule.sender for rule in changed}
    for sender in senders:
        outcome = "is now" if not remove else "is no longer" if sender in names else "was not listed as"
        print(f"{printable(sender)} {outcome} {state}.")


def _list(path: str, label: str, state: str, as_json: bool) -> None:
    every_rule = open_file(path, MAPPED).senders.rules() if os.path.lexists(path) else []
    rules = [rule for rule in every_rule if rule.label == label]
    if as_json:
        for rule in rules:
            print_json({"sender": rule.sender, "source": rule.source})
    elif rules:
        print_table(["Sender", "Source"], [[rule.sender, rule.source] for rule in rules])
    else:
        print(f"No sender is {state}.")
