"""What `train` prints. It is apart from typer for the sake of the fast path."""

import math

from nbspam.cli.descriptions import outlook
from nbspam.cli.output import (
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
from nbspam.features.workers import Workers
from nbspam.mail.identity import short_id
from nbspam.model.file import model_path
from nbspam.setup.config import Config
from nbspam.stores.downloads import NoDownloads
from nbspam.stores.roles import DOUBTFUL
from nbspam.stores.sources import Folder, Source, Sources
from nbspam.training.folders import Request, Training, preview
from nbspam.training.stages import train_in_stages

_HEADINGS = {
    "messages": "Messages",
    "new": "New",
    "moved": "Relearnt",
    "set_aside": "Set aside",
    "deleted": "Deleted",
    "unreadable": "Unreadable",
}


def train_plainly(paths: list[str], model: str | None = None) -> None:
    train_and_report(Sources(list(map(Source, paths)), login=Config(model)), Request(), Workers(), model, as_json=False)


def train_and_report(
    sources: Sources,
    request: Request,
    workers: Workers,
    model: str | None,
    as_json: bool,
    seconds: float = math.inf,
    is_brief: bool = False,
) -> None:
    """`is_brief` leaves out the folders, which have just been shown."""
    path = model_path(model)
    with progress_bars() as (workers.progress, sources.downloads.progress), sources.blaming_skipped():
        result = train_in_stages(path, sources, request, workers, seconds)
    if not (is_brief or (as_json and request.list_set_aside)):
        _print_folders(sources, as_json, learnt=True)
    report_reading(sources)
    if result.disputed:
        report(f"{plural(len(result.disputed))} had copies in several classes, such as {result.disputed[0]}")
    for notice in _notices(sources, result.spam_like):
        # cron mails whatever is on standard error, so a notice that still stands is not put there every hour.
        report(notice) if as_json or result.is_collection else say(notice)
    if not as_json:
        _print_summary(sources, result, path, request)
    if request.list_set_aside:
        _print_set_aside(result, as_json)


def preview_and_report(sources: Sources, request: Request, model: str | None, as_json: bool) -> None:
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
    columns = ["messages", *["new", "moved", "set_aside"] * learnt, "deleted", "unreadable"]
    if as_json:
        for folder in sources.folders:
            print_json(
                {"folder": folder.title, "label": folder.label} | {name: getattr(folder, name) for name in columns}
            )
        return
    columns = [name for name in columns if name == "messages" or any(getattr(each, name) for each in sources.folders)]
    rows = [
        [short_path(each.title), each.label, *(getattr(each, name) for name in columns)] for each in sources.folders
    ]
    print_table(["Folder", "Class", *(f">{_HEADINGS[name]}" for name in columns)], rows)


def _print_summary(sources: Sources, result: Training, path: str, request: Request) -> None:
    new, moved, set_aside = (
        sum(getattr(each, name) for each in sources.folders) for name in ("new", "moved", "set_aside")
    )
    counts = ", ".join(f"{count:,} {name}" for name, count in result.model.message_counts().items())
    say("\n" + learnt_in_words(new, moved) if new or moved else "\nNothing new to learn.")
    if postponed := sum(folder.postponed for folder in sources.folders):
        say(f"It left {plural(postponed, 'older message')} for later runs, to keep each day's download small.")
    if set_aside and not request.list_set_aside:
        say(f"It has set aside {plural(set_aside)} that may be spam; add --list-set-aside to see which.")
    say(f"The {result.model.settings.kind} model at {short_path(path)} has {counts}.")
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
