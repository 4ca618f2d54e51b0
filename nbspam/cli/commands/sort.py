"""nbspam sort"""

import sys
from functools import partial
from typing import Annotated

from typer import Argument, Exit, Option

from nbspam.cli import options as shared
from nbspam.cli.output import plural, print_json
from nbspam.cli.times import time_since
from nbspam.delivery.sorting.destinations import open_mailbox
from nbspam.delivery.sorting.sorter import Options, Outcome, Sorter
from nbspam.delivery.sorting.watching import Watcher
from nbspam.errors import NbspamError, printable, report
from nbspam.model.file import model_path

EXAMPLES = ["~/Mail --dry-run", "imaps://pat@mail.example.org --password-command 'pass mail' --watch"]


def command(
    *,
    store: Annotated[str, Argument(metavar="STORE", help="A maildir, or imaps://USER@HOST.")],
    dry_run: Annotated[bool, Option("--dry-run", help="List what would move, and change nothing.")] = False,
    watch: Annotated[bool, Option("--watch", help="Keep running, and learn from your moves.")] = False,
    since: Annotated[
        str | None, Option("--since", metavar="AGE|DATE", help="Judge read mail this recent too, such as 30d.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Judge read mail of any age too.")] = False,
    junk: Annotated[
        str | None, Option("--junk", metavar="FOLDER", help="Default: the one you have, else Junk.")
    ] = None,
    thresholds: shared.Thresholds,
    server: shared.Server,
    model: shared.ModelFile = None,
    base: shared.Base = None,
    as_json: shared.Json = False,
) -> None:
    """Each message is judged once. One that you have read, moved back, answered or flagged stays where it is."""
    if watch and dry_run:
        raise NbspamError("--watch moves mail and learns, so it does not go with --dry-run")
    start = 0 if everything else time_since(since) if since else None
    options, login = Options(junk, start, dry_run, thresholds.given(), base), server.login()
    sorter = Sorter(open_mailbox(store, login), model_path(model), options)
    tell = partial(_print_outcome, dry_run=dry_run, as_json=as_json)
    if watch:
        Watcher(sorter, login, tell, partial(_print_learnt, as_json=as_json)).watch()
        return
    summary = sorter.sort(tell)
    for complaint in summary.complaints():
        report(complaint)
    if not as_json:
        moved = "would move" if dry_run else "moved"
        print(f"Judged {plural(summary.judged, 'new message')}, and {moved} {summary.moved:,}.")
        if summary.read:
            age = " from before then" if since else ""
            print(f"Left alone {plural(summary.read, 'read message')}{age}; --all judges those too.")
    raise Exit(int(bool(summary.refusals)))


def _print_outcome(outcome: Outcome, dry_run: bool, as_json: bool) -> None:
    is_moving = outcome.moved or (dry_run and outcome.folder)
    if as_json and (is_moving or not dry_run):
        print_json(outcome._asdict())
    elif is_moving:
        cells = outcome.folder, f"{outcome.score:z.1f}", outcome.sender[:50], outcome.subject[:70], outcome.path
        print("\t".join(printable(str(cell)) for cell in cells))
    sys.stdout.flush()


def _print_learnt(new: int, moved: int, as_json: bool) -> None:
    if (new or moved) and not as_json:
        print(f"Learnt {plural(new, 'new message')} and changed the class of {moved:,}.", flush=True)
