"""nbspam train"""

from typing import Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.cli.output import reporting_failures
from nbspam.cli.training import preview_and_report, train_and_report
from nbspam.features.workers import Workers
from nbspam.training.folders import Request

EXAMPLES = [
    "~/Maildir",
    "--ham inbox.mbox --spam junk.mbox",
    "spam.csv",
    "~/Maildir --role Quarantine=spam",
    "~/Maildir --by-folder --dry-run",
]


def command(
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
    request = Request(options, rebuild, force, defaults, dropped_roles or (), list_set_aside, base)
    # A rebuild without one store would lose its mail.
    sources = mail.unchecked_sources(model, or_all=True, forgiving=not rebuild)
    with reporting_failures(sources.failures):
        if dry_run:
            preview_and_report(sources, request, model, as_json)
        else:
            train_and_report(sources, request, Workers(parallel.jobs, parallel.cluster), model, as_json)
