"""The train command."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.cli.output import plural, print_json, print_table, progress_bar, report_problems
from nbspam.printable import printable, report

if TYPE_CHECKING:
    from nbspam.model.state import Model
    from nbspam.sources import Sources

_FEW_FEATURES = 2_000


def train(
    paths: shared.Stores = None,
    ham: shared.Ham = None,
    spam: shared.Spam = None,
    classes: shared.Classes = None,
    by_folder: shared.ByFolder = False,
    roles: shared.Roles = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show each folder's class, and learn nothing.")] = False,
    rebuild: Annotated[bool, Option("--rebuild", help="Start afresh, as if there were no model.")] = False,
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help=f"{shared.KIND_NAMES}. Default: adaptive.")
    ] = None,
    features: shared.Features = None,
    stemmer: shared.Stemmer = None,
    alpha: shared.Alpha = None,
    estimate: shared.Estimate = None,
    select: Annotated[int | None, Option("--select", metavar="K", help="Use the K most informative features.")] = None,
    min_df: shared.MinDf = None,
    max_features: shared.MaxFeatures = None,
    max_false_alarms: shared.MaxFalseAlarms = None,
    spam_threshold: shared.SpamThreshold = None,
    ham_threshold: shared.HamThreshold = None,
    jobs: shared.Jobs = None,
    cluster: shared.Cluster = None,
    model: shared.ModelFile = None,
    as_json: shared.Json = False,
) -> None:
    """Learn from your mail: Junk is spam, and the rest is ham.

    Run it again to learn only what is new or has been moved. It never writes to a mail store.
    """
    from nbspam import training
    from nbspam.model.file import model_path
    from nbspam.verdict import message_counts
    from nbspam.workers import Workers

    sources = shared.labelled_sources(paths, ham, spam, classes, roles, by_folder)
    if dry_run:
        _survey_only(sources, as_json)
        return
    options = shared.given(kind=kind, features=features, stemmer=stemmer, alpha=alpha, estimate=estimate, select=select)
    options |= shared.given(min_df=min_df, max_features=max_features, max_false_alarms=max_false_alarms)
    options |= shared.thresholds(spam_threshold, ham_threshold)
    path = model_path(model)
    with progress_bar() as progress:
        result = training.train(path, sources, options, rebuild, Workers(jobs, cluster, progress))
    _print_folders(sources, as_json, learnt=True)
    report_problems(sources.problems)
    if result.disputed:
        report(f"{plural(len(result.disputed))} had copies in several classes, such as {result.disputed[0]}")
    if as_json:
        return
    new, moved = sum(folder.new for folder in sources.folders), sum(folder.moved for folder in sources.folders)
    counts = ", ".join(f"{count:,} {name}" for name, count in message_counts(result.model).items())
    print(f"\nLearnt {plural(new, 'new message')} and moved {moved:,}." if new or moved else "\nNothing new to learn.")
    print(f"The {result.model.settings.kind} model at {printable(path)} has {counts}.")
    print(outlook(result.model))


def _survey_only(sources: "Sources", as_json: bool) -> None:
    for _ in sources.read(allow_empty=True):
        pass
    if not sources.folders:
        sources.check_not_empty()
    _print_folders(sources, as_json, learnt=False)
    report_problems(sources.problems, name_all=True)


def _print_folders(sources: "Sources", as_json: bool, learnt: bool) -> None:
    for name in sources.unused_roles():
        report(f"warning: --role {name} matches no folder")
    columns = ["messages", *["new", "moved"] * learnt, "deleted", "unreadable"]
    if as_json:
        for folder in sources.folders:
            print_json(
                {"folder": folder.title, "label": folder.label} | {name: getattr(folder, name) for name in columns}
            )
        return
    columns = [name for name in columns if name == "messages" or any(getattr(each, name) for each in sources.folders)]
    rows = [[folder.title, folder.label, *(getattr(folder, name) for name in columns)] for folder in sources.folders]
    print_table(["Folder", "Class", *(f">{name.capitalize()}" for name in columns)], rows)


def outlook(model: "Model") -> str:
    from nbspam.verdict import training_shortfall

    if shortfall := training_shortfall(model):
        return f"It will say unsure for now, because of {shortfall}."
    calibration, budget = model.calibration, model.settings.max_false_alarms
    if model.spam_column() is None:
        return "It has no spam, so it will only sort mail. `nbspam evaluate` tells how well to expect that to go."
    if not calibration.messages_tested:
        return "It learnt one class after the other and could not test itself; `nbspam train --rebuild` will do better."
    lines = [
        f"Expect it to catch about {calibration.expected_catch:.0%} of spam,"
        f" with {calibration.expected_false_alarms:.2%} false alarms,"
        f" judging by {plural(int(calibration.messages_tested))} it had not yet learnt."
    ]
    if budget * (sum(model.messages) - model.messages[model.classes.index("spam")]) < 1:
        lines.append(
            f"So little good mail cannot vouch for 1 false alarm in {1 / budget:,.0f}; look in Junk now and then."
        )
    settings = model.settings
    if settings.kind == "adaptive" and not settings.scores_from_counts and len(model.features_in_use()) < _FEW_FEATURES:
        lines.append(
            "With so few features this kind's scores drift, and false alarms can be far more common than that."
        )
    return "\n".join(lines)
