"""The work of learn and forget, apart from typer, because a mail client waits while they run."""

from nbspam.cli.output import plural, print_json, report_problems
from nbspam.corrections import correct
from nbspam.mail.stores.scan import STANDARD_INPUT
from nbspam.model.file import model_path
from nbspam.settings import HAM, SPAM, class_name
from nbspam.sources import Source, Sources, all_mail
from nbspam.workers import Workers


def correct_and_report(paths: list[str], label: str | None, model: str | None, as_json: bool = False) -> None:
    """Learn the messages as `label`, or forget them if it is None."""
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
