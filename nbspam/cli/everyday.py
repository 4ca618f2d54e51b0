"""The work of score, learn and forget, apart from typer so that their everyday forms need not load it."""

from collections.abc import Mapping

from nbspam.cli.output import plural, print_json, report_problems, verdict_fields
from nbspam.mail.stores.scan import STANDARD_INPUT
from nbspam.model.file import model_path, read_model
from nbspam.printable import printable, report
from nbspam.settings import HAM, SPAM, class_name
from nbspam.sources import Source, Sources, all_mail
from nbspam.verdict import training_shortfall
from nbspam.workers import Workers


def score_and_print(
    paths: list[str],
    model: str | None = None,
    as_json: bool = False,
    thresholds: Mapping[str, float | None] | None = None,
    workers: Workers | None = None,
) -> None:
    stored, sources = read_model(model_path(model)), all_mail(paths)
    stored.settings = stored.settings.changed(**thresholds or {})
    for entry, _, verdict in sources.verdicts(stored, workers or Workers()):
        if as_json:
            print_json({"path": entry.location} | verdict_fields(verdict))
        else:
            spam = verdict.probabilities.get(SPAM, 0)
            print(f"{verdict.label}\t{spam:.4f}\t{verdict.score:z.2f}\t{printable(entry.location)}")
    report_problems(sources.problems)
    if shortfall := training_shortfall(stored):
        report(shortfall)


def correct_and_report(
    paths: list[str], label: str | None = None, model: str | None = None, as_json: bool = False
) -> None:
    """Learn the messages as `label`, or forget them if it is None."""
    from nbspam.corrections import correct

    if label is None:
        sources = all_mail(paths)
    else:
        label = class_name(label)
        sources = Sources([Source(path, label) for path in paths or [STANDARD_INPUT]])
    result = correct(
        model_path(model),
        lambda settings, names: [lesson for lesson, _, _ in sources.lessons(settings, Workers(), names)],
        forget=label is None,
    )
    report_problems(sources.problems)
    if result.unmixed:
        report("the classes were learnt one after the other; `train --rebuild --ham PATH --spam PATH` does better")
    if as_json:
        print_json({name: getattr(result, name) for name in ("learnt", "moved", "forgotten", "unchanged")})
        return
    for name in set(result.new_classes) - {SPAM, HAM}:
        print(f"Started a new class, {name}.")
    outcomes = [
        (result.learnt, f"Learnt {{}} as {label}."),
        (result.moved, f"Moved {{}} to {label}."),
        (result.forgotten, "Forgot {}."),
        (
            result.unchanged,
            "Nothing to forget for {}: never learnt." if label is None else f"Already had {{}} as {label}.",
        ),
        (sources.skipped(), "Skipped {} in subfolders such as Junk, Sent or Trash."),
    ]
    for count, sentence in outcomes:
        if count:
            print(sentence.format(plural(count)))
