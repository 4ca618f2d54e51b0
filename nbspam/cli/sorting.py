"""The commands for mail that has already been delivered."""

import math
import os
import shlex
import sys
import time
from contextlib import suppress
from functools import partial
from typing import Annotated

from typer import Exit, Option

from nbspam.bulk import Workers
from nbspam.cli import options as shared
from nbspam.cli.options import examples, local_time, time_since
from nbspam.cli.output import (
    heading_cells,
    plural,
    print_json,
    print_table,
    report_problems,
    reporting_failures,
    say,
    shortened,
)
from nbspam.cli.training import learnt_in_words
from nbspam.delivery.folders import open_mailbox
from nbspam.delivery.lookup import Junked, junked_since
from nbspam.delivery.sort import Options, Outcome, Sorter, Summary, last_run, undo
from nbspam.delivery.watch import BACKLOG_SECONDS, Watched, Watcher
from nbspam.errors import ModelError, NbspamError, SettingsError, StoreError, TooFewMessages, printable, report
from nbspam.model.file import model_path
from nbspam.model.writing import check_writable
from nbspam.settings import SPAM
from nbspam.setup.config import Configured
from nbspam.stores.login import Login
from nbspam.stores.maildir import maildir_root
from nbspam.stores.roles import SKIP
from nbspam.stores.sources import Source, Sources
from nbspam.stores.store import Cache
from nbspam.training.moves import sort_log_of
from nbspam.training.stages import has_learnt, train_in_stages
from nbspam.training.train import TrainingOptions

# With fewer messages an account has little to teach, and its own spam would have too much say.
_MIN_TO_LEARN = 50


@examples("--watch", "~/Mail --dry-run", "--undo", "imaps://pat@mail.example.org --since 30d")
def sort_command(
    *,
    store: shared.OneOrAll = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would move, and change nothing.")] = False,
    watch: Annotated[bool, Option("--watch", help="Keep running, and learn from your moves.")] = False,
    is_undo: Annotated[
        bool, Option("--undo", help="Move back and unlearn what the last run moved, or all that moved --since then.")
    ] = False,
    since: Annotated[
        str | None, Option("--since", metavar="AGE|DATE", help="Judge read mail this recent too, such as 30d.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Judge read mail too, and junk however much it finds.")] = False,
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
    if is_undo and (watch or everything):
        raise NbspamError("--undo goes with neither --watch nor --all; give --since AGE to undo more than one run")
    started = None if watch else time.time()
    start: float | None = 0 if everything else time_since(since) if since else None
    config = server.login(model)
    stores, tell = config.chosen(store), partial(_print_outcome, dry_run=dry_run, as_json=as_json)

    def sorter_of(each: Configured) -> Sorter:
        cache, seconds = Cache("" if dry_run else config.model), BACKLOG_SECONDS if watch else math.inf
        options = Options(junk or each.junk, start, dry_run, thresholds.given(), base, everything, started)
        return Sorter(open_mailbox(each.address, config, cache, seconds), config.model, options)

    if watch:
        watched = [Watched(each.address, partial(sorter_of, each)) for each in stores]
        with sort_log_of(config.model).watching():
            Watcher(watched, config, tell, partial(_print_learnt, as_json=as_json)).watch()
        return
    failures: dict[str, NbspamError] = {}
    is_refused = False
    if is_undo and start is None:
        start = last_run(config.model, [sorter_of(each).mailbox.key for each in stores])
    with reporting_failures(failures):
        for each in stores:
            if len(stores) > 1 and not as_json:
                print(f"{printable(each.address)}:")
            try:
                if is_undo:
                    summary = undo(sorter_of(each), start or 0, tell)
                else:
                    _learn_if_new(sorter := sorter_of(each), config, as_json)
                    summary = sorter.sort(tell)
            except (StoreError, SettingsError) as fault:
                if store:
                    raise
                failures[each.address] = fault
            else:
                _print_summary(summary, dry_run, bool(since), is_undo, as_json)
                is_refused |= bool(
                    summary.refusals or (summary.runaway and not dry_run) or (is_undo and summary.problems)
                )
    raise Exit(int(is_refused))


def _learn_if_new(sorter: Sorter, login: Login, as_json: bool) -> None:
    """Learn an account before it is sorted, since a model of other mail would doubt much of its good mail."""
    mailbox, path = sorter.mailbox, sorter.model_path
    if not (os.path.exists(path) or sorter.options.base):
        raise ModelError(f"there is no model at {path}; run `nbspam train {shlex.quote(mailbox.address)}` first")
    if not os.path.exists(path) or has_learnt(path, mailbox.key):
        return
    try:
        check_writable(path)
    except ModelError:
        return
    sources, request = Sources([Source(mailbox.address)], login=login), TrainingOptions(base=sorter.options.base)
    list(sources.entries(lambda entry, folder: False))
    if sum(folder.messages for folder in sources.folders if folder.label != SKIP) < _MIN_TO_LEARN:
        return
    if sorter.options.dry_run:
        report(f"{mailbox.address} is not learnt yet; a real run learns it first, and may then move less")
        return
    with suppress(TooFewMessages):
        train_in_stages(path, sources, request, Workers(), BACKLOG_SECONDS)
        _print_learnt(sum(each.new for each in sources.folders), sum(each.moved for each in sources.folders), as_json)


def _print_summary(summary: Summary, dry_run: bool, has_since: bool, is_undo: bool, as_json: bool) -> None:
    for complaint in summary.complaints():
        report(complaint)
    if as_json:
        return
    if is_undo:
        print(f"{'Would move' if dry_run else 'Moved'} {plural(summary.moved)} back to the inbox.")
        return
    print(
        f"Judged {plural(summary.judged, 'new message')}, and {'would move' if dry_run else 'moved'} {summary.moved:,}."
    )
    if summary.moved:
        print("`nbspam explain ID` says why, with the ID from the start of a line.")
    if summary.read:
        age = " from before then" if has_since else ""
        say(f"Left alone {plural(summary.read, 'read message')}{age}; --all judges those too.")


def _print_outcome(outcome: Outcome, dry_run: bool, as_json: bool) -> None:
    is_moving = outcome.moved or (dry_run and outcome.folder)
    if as_json and (is_moving or not dry_run):
        print_json(outcome._asdict())
    elif is_moving:
        start = f"{outcome.id}  {shortened(outcome.folder or '', 12)}  {outcome.score:z4.1f}  "
        print(f"{start}{shortened(outcome.sender, 22):22}  {shortened(outcome.subject, 56 - len(start))}")
    sys.stdout.flush()


def _print_learnt(new: int, moved: int, as_json: bool) -> None:
    if (new or moved) and not as_json:
        print(learnt_in_words(new, moved), flush=True)


@examples("", "~/Maildir", "imaps://pat@mail.example.org --since 24h")
def review_command(
    *,
    store: shared.OneOrAll = None,
    since: Annotated[str, Option("--since", metavar="AGE|DATE", help="Such as 24h, 7d or 2026-03-01.")] = "7d",
    junk: Annotated[str | None, Option("--junk", metavar="FOLDER", help="Take this folder for junk too.")] = None,
    server: shared.Server,
    model: shared.ModelFile = None,
    base: shared.Base = None,
    as_json: shared.Json = False,
) -> None:
    """It prints nothing if there is none, so cron can mail it to you as a digest."""
    start, config = time_since(since), server.login(model)
    stores = config.chosen(store)
    roles = {name: SPAM for each in stores if (name := junk or each.junk)}
    sources = Sources([Source(maildir_root(each.address)) for each in stores], roles, login=config, forgiving=not store)
    with reporting_failures(sources.failures):
        found = junked_since(start, sources, model_path(model), base)
        report_problems(sources.problems)
        _print(found, as_json)


def _print(found: list[Junked], as_json: bool) -> None:
    if as_json:
        for each in found:
            print_json(each._asdict() | {"date": local_time(each.date).isoformat()})
    elif found:
        rows = [
            [each.id, f"{each.score:z.1f}", f"{local_time(each.date):%b %d}", *heading_cells(each.sender, each.subject)]
            for each in found
        ]
        print_table(["ID", ">Score", "Date", "Sender", "Subject"], rows)
        say(f"\n{plural(len(found))} junked, least certain first. Move any that is good back to the inbox.")
        print("`nbspam explain ID` says why one was junked.")
