"""What `train` prints, and the outlook that `info` repeats. It is apart from typer for the sake of the fast path."""

import math
from collections import Counter

from nbspam.bulk import Workers
from nbspam.cli.output import (
    class_counts,
    heading_cells,
    plural,
    print_json,
    print_table,
    progress_bars,
    report_reading,
    say,
    short_path,
)
from nbspam.errors import report
from nbspam.mail.identity import short_id
from nbspam.model.file import model_path
from nbspam.model.log import Flag, MessageLog
from nbspam.model.state import Model
from nbspam.scoring.figures import has_judged_lately, in_training, in_words, lately, range_in_words, unfiltered_spam
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import MIN_MESSAGES, SPAM
from nbspam.setup.config import Config
from nbspam.stores.roles import DOUBTFUL
from nbspam.stores.sources import Folder, NoDownloads, Source, Sources
from nbspam.training.stages import train_in_stages
from nbspam.training.train import Training, TrainingOptions, preview

_HEADINGS = {
    "messages": "Messages",
    "new": "New",
    "moved": "Relearnt",
    "set_aside": "Set aside",
    "deleted": "Deleted",
    "unreadable": "Unreadable",
}


def train_plainly(paths: list[str], model: str | None = None) -> None:
    sources = Sources([Source(path) for path in paths], login=Config(model))
    train_and_report(sources, TrainingOptions(), Workers(), model)


def train_and_report(
    sources: Sources,
    request: TrainingOptions,
    workers: Workers,
    model: str | None,
    as_json: bool = False,
    seconds: float = math.inf,
    is_brief: bool = False,
) -> None:
    """Train, and print what was learnt. `is_brief` leaves out the table of folders."""
    path = model_path(model)
    with progress_bars(sources, workers), sources.blaming_skipped():
        result = train_in_stages(path, sources, request, workers, seconds)
    if not (is_brief or (as_json and request.list_set_aside)):
        _print_folders(sources, as_json, learnt=True)
    report_reading(sources)
    if copied := result.in_several_classes:
        report(f"{plural(len(copied))} had copies in several classes, such as {copied[0]}")
    for notice in _notices(sources, result.spam_like):
        # cron mails whatever is on standard error, so a notice that still stands is not put there every hour.
        tell = report if as_json or result.is_collection else say
        tell(notice)
    if not as_json:
        _print_summary(sources, result, path, request)
    if request.list_set_aside:
        _print_set_aside(result, as_json)


def preview_and_report(sources: Sources, request: TrainingOptions, model: str | None, as_json: bool = False) -> None:
    sources.downloads = NoDownloads()
    preview(model_path(model), sources, request)
    _print_folders(sources, as_json, learnt=False)
    report_reading(sources, name_all=True)
    for notice in _notices(sources, []):
        report(notice)


def _notices(sources: Sources, spam_like: list[Folder]) -> list[str]:
    def remedy(folder: Folder) -> str:
        if not folder.names:
            return "if it is spam, give it with --spam"
        return f"say what it holds with --role '{'/'.join(folder.names)}=spam' (or ham, or skip)"

    doubtful = [folder for folder in sources.folders if folder.purpose == DOUBTFUL]
    notices = [f"skipped {folder.title}, whose name is doubtful; {remedy(folder)}" for folder in doubtful]
    return notices + [
        f"warning: {folder.title} is taken for {folder.label}, but most of it looks like spam; {remedy(folder)}"
        for folder in spam_like
    ]


def _print_folders(sources: Sources, as_json: bool, learnt: bool) -> None:
    for name in sources.unused_roles():
        report(f"warning: --role {name} matches no folder")
    columns = list(_HEADINGS) if learnt else ["messages", "deleted", "unreadable"]
    if as_json:
        for folder in sources.folders:
            counts = {name: getattr(folder, name) for name in columns}
            print_json({"folder": folder.title, "label": folder.label} | counts)
        return
    columns = [name for name in columns if name == "messages" or total(sources, name)]
    rows = [
        [short_path(each.title), each.label, *(getattr(each, name) for name in columns)] for each in sources.folders
    ]
    print_table(["Folder", "Class", *(f">{_HEADINGS[name]}" for name in columns)], rows)


def total(sources: Sources, count: str) -> int:
    """One of a folder's counts, such as "new", summed over all the folders."""
    return sum(getattr(folder, count) for folder in sources.folders)


def _print_summary(sources: Sources, result: Training, path: str, request: TrainingOptions) -> None:
    new, moved, set_aside = total(sources, "new"), total(sources, "moved"), total(sources, "set_aside")
    say("\n" + learnt_in_words(new, moved) if new or moved else "\nNothing new to learn.")
    if postponed := total(sources, "postponed"):
        say(f"It left {plural(postponed, 'older message')} for later runs, to keep each day's download small.")
    if set_aside and not request.list_set_aside:
        say(f"It has set aside {plural(set_aside)} that may be spam; add --list-set-aside to see which.")
    say(f"The {result.model.settings.kind} model at {short_path(path)} has {class_counts(result.model)}.")
    if result.replaced:
        print("`nbspam undo` puts back the model that this one replaced.")
    say(outlook(result.model, result.log))


def learnt_in_words(new: int, moved: int) -> str:
    relearnt = f", and relearnt {moved:,} under another class" if moved else ""
    return f"Learnt {plural(new, 'new message')}{relearnt}."


def _print_set_aside(result: Training, as_json: bool) -> None:
    rows = sorted(
        (score, *sample.heading(), location, short_id(sample.identity)) for location, score, sample in result.set_aside
    )
    if as_json:
        for row in rows:
            print_json(dict(zip(("score", "sender", "subject", "path", "id"), row, strict=True)))
    elif rows:
        say("\nThese are set aside. Move any spam to Junk, and answer, flag or file the good mail.")
        cells = [
            [known_as, f"{score:z.1f}", *heading_cells(sender, subject)] for score, sender, subject, _, known_as in rows
        ]
        print_table(["ID", ">Score", "Sender", "Subject"], cells)
        print("`nbspam explain ID` says why one is doubted.")
    else:
        print("\nNothing is set aside.")


_ENOUGH_LIVED = 50  # Spam. From then on, what really happened is all that is told.


def outlook(model: Model, log: MessageLog) -> str:
    """How well it is doing, or can be expected to do. Each line is a paragraph."""
    if shortfall := training_shortfall(model):
        return f"It will say unsure for now, because of {shortfall}."
    lines = _recent_record(model, log)
    if model.awaits_spam():
        lines.append(
            f"Until it has learnt {MIN_MESSAGES} spam, it leans on its built-in knowledge of mail."
            " That junks only the plainest spam, so move the rest to Junk."
        )
    elif model.spam_column() is None:
        lines.append("It has no spam, so it will only sort mail. `nbspam evaluate` tells how well that will go.")
    elif model.base:
        lines.append(f"It adds to a base of {sum(model.base.messages):,} messages.")
    else:
        lines += _expectation(model, log)
    return "\n".join(lines)


def _recent_record(model: Model, log: MessageLog) -> list[str]:
    lines = []
    if (recent := lately(model, log)) and has_judged_lately(log):
        likely = f" Its catch is probably {range_in_words(recent.caught)}." if recent.caught.whole else ""
        lines.append(f"Lately it {in_words(recent)}.{likely}")
    if unfiltered := unfiltered_spam(log):
        lines.append(
            f"It would call {plural(unfiltered)} in your inbox spam, but nothing has moved them to Junk."
            " `nbspam doctor` checks the set-up."
        )
    return lines


def _expectation(model: Model, log: MessageLog) -> list[str]:
    if not (tested := in_training(model)):
        distinct = Counter(record.label == SPAM for record in log.records.values() if Flag.REPEAT not in record.flags)
        if min(distinct[True], distinct[False]) < MIN_MESSAGES:
            return ["Too few of its messages differ from each other for it to test itself."]
        return [
            "It learnt one class after the other and could not test itself; `nbspam train --rebuild` will do better."
        ]
    recent, lines = lately(model, log), []
    if not (recent and has_judged_lately(log)) or recent.caught.whole < _ENOUGH_LIVED:
        lines.append(
            f"Expect it to catch about {tested.caught.rate():.0%} of spam ({range_in_words(tested.caught)})."
            f" Tested on each message just before learning it, it {in_words(tested)}."
        )
    if (good := sum(model.messages) - model.messages[model.classes.index(SPAM)]) * model.settings.max_false_alarms < 1:
        lines.append(
            f"With only {good:,} good messages to go by, it may junk some good mail, so look in Junk now and then."
        )
    if caveat := model.kind.caveat(model.statistics):
        lines.append(caveat)
    return lines
