"""The commands that judge mail and file it: as it arrives, after delivery, or by rules."""

import math
import os
import re
import shlex
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from typer import Exit

from nbspam.bulk import Workers
from nbspam.cli import Judged
from nbspam.cli import options as shared
from nbspam.cli.options import REQUIRED, argument, examples, flag, option
from nbspam.cli.output import (
    heading_cells,
    plural,
    print_json,
    print_json_lines,
    print_lines,
    print_table,
    report_problems,
    reporting_failures,
    say,
    shortened,
)
from nbspam.cli.plain_commands import score_and_report
from nbspam.cli.training import learnt_in_words, total
from nbspam.delivery.folders import open_mailbox
from nbspam.delivery.judge import classify
from nbspam.delivery.lookup import Junked, junked_since
from nbspam.delivery.sort import Options, Outcome, Sorter, Summary, last_run, undo
from nbspam.delivery.watch import BACKLOG_SECONDS, Watched, Watcher
from nbspam.errors import ModelError, NbspamError, SettingsError, StoreError, TooFewMessages, printable, report
from nbspam.model.file import model_path, open_model
from nbspam.model.writing import check_writable
from nbspam.settings import SPAM
from nbspam.setup.config import Configured
from nbspam.stores.login import Login
from nbspam.stores.maildir import maildir_root
from nbspam.stores.roles import SKIP
from nbspam.stores.sources import Source, Sources, all_mail
from nbspam.stores.store import Cache
from nbspam.training.moves import sort_log_of
from nbspam.training.stages import has_learnt, train_in_stages
from nbspam.training.train import TrainingOptions


@examples("< message", "--exit-status < message && echo spam")
def classify_command(
    *,
    exit_status: bool = flag(
        "--exit-status", "Print nothing, and exit 0 for spam, 1 for ham, 2 for unsure, 3 on any error."
    ),
    thresholds: shared.Thresholds,
    model: str | None = shared.MODEL,
    base: str | None = shared.BASE,
) -> None:
    """The message always comes out whole. If it cannot be judged, the header says unsure and why."""
    raise Judged(classify(model, exit_status, thresholds.given(), base))


@examples("~/Maildir/new", "--json archive.mbox", "--csv texts.csv > scored.csv")
def score_command(
    *,
    paths: list[str] | None = shared.PATHS,
    tables: shared.Tables,
    thresholds: shared.Thresholds,
    parallel: shared.Parallel,
    server: shared.Server,
    model: str | None = shared.MODEL,
    base: str | None = shared.BASE,
    as_json: bool = shared.JSON,
    as_csv: bool = flag("--csv", "Print CSV, with the text of each table row."),
) -> None:
    if as_json and as_csv:
        raise NbspamError("choose one of --json and --csv")
    stored = open_model(model_path(model), base=base).with_settings(**thresholds.given())
    sources = all_mail(paths or [], server.login(model), tables.table_options())
    score_and_report(stored, sources, parallel.workers(), as_json, as_csv)


@examples("--socket ~/.nbspam/socket", "--port 7830", "--socket socket --model base.joblib --users users")
def serve_command(
    socket: str | None = option("--socket PATH", "Listen on this Unix socket."),
    socket_mode: str = option("--socket-mode OCTAL", "Who may use the socket.", default="600"),
    port: int | None = option("--port N", "Listen on this TCP port.", min=0, max=65535),
    host: str = option("--host ADDRESS", "The address for --port.", default="127.0.0.1"),
    allow_learning: bool = flag("--allow-learning", "Accept TELL over TCP."),
    timeout: float = option("--timeout SECONDS", "To send a whole request.", default=15, min=0.1),
    max_clients: int = option("--max-clients N", "Connections at once.", default=256, min=1),
    users: str | None = option("--users DIR", "Keep a model for each User here, with --model as the base."),
    quiet: bool = flag("--quiet", "Log errors, but not each request."),
    model: str | None = shared.MODEL,
) -> None:
    from nbspam.delivery import daemon  # It is slow to import, and the other commands do without it.
    from nbspam.delivery.answers import Answers
    from nbspam.setup.server import note_address

    if (socket is None) == (port is None):
        raise NbspamError("give either --socket PATH or --port N")
    if not re.fullmatch("0?[0-7]{3}", socket_mode):
        raise NbspamError(f"--socket-mode takes three octal digits, such as 660, not {socket_mode!r}")
    answers = Answers(model_path(model), users)
    if socket is None:
        listener = daemon.tcp_listener(host, port or 0)
    else:
        listener = daemon.unix_listener(socket, int(socket_mode, 8))
    note_address(model_path(model), listener)
    daemon.serve(listener, answers, daemon.Policy(allow_learning or socket is not None, timeout, max_clients, quiet))


_LEADING_RULES = 5


@examples("a.eml b.eml --among ~/Maildir --folder ~/Maildir/.Club")
def suggest_rule_command(
    *,
    examples: list[str] = argument("EXAMPLE...", "A few messages that belong together.", REQUIRED),
    among: list[str] = option("--among PATH", "Your mail, to count each rule's matches in.", REQUIRED),
    folder: str = option("--folder DEST", "A maildir's path; for sieve, a mailbox's name.", REQUIRED),
    agent: str = option("--format procmail|maildrop|sieve", "The recipe's language.", default="procmail"),
    server: shared.Server,
    model: str | None = shared.UNUSED_MODEL,
    as_json: bool = shared.JSON,
) -> None:
    """Standard error shows the leading rules. If the messages share none, it says so and exits 1."""
    from nbspam.setup.rules import WRITERS, suggest  # It is slow to import too.

    if agent.lower() not in WRITERS:
        raise NbspamError(f"the delivery agent must be procmail, maildrop or sieve, not {agent!r}")
    agent, login = agent.lower(), server.login(model)
    shown, mailbox = all_mail(examples, login), all_mail(among, login)
    if not folder.strip("./ "):
        raise NbspamError("--folder needs the name of a folder")
    suggestions, searched = suggest(shown, mailbox, decoded=agent != "procmail")
    report_problems(shown.problems + mailbox.problems)
    if not suggestions[0].rule:
        raise NbspamError("the examples have no common rule that sets them apart from the rest; give more, or others")
    if agent != "sieve":
        folder = os.path.expanduser(folder)
        folder = folder if os.path.isfile(folder) else os.path.join(folder, "")
    leading = [suggestion for suggestion in suggestions[:_LEADING_RULES] if suggestion.rule]
    if as_json:
        for name, rule, posterior, matches in leading:
            recipe = "\n".join(WRITERS[agent](rule, folder))
            print_json({"rule": name, "posterior": posterior, "matches": matches, "recipe": recipe})
        return
    rows = [[f"{posterior:.3f}", matches, name] for name, _, posterior, matches in leading]
    print_table([">Posterior", f">Matches in {plural(searched)}", "Rule"], rows, error=True)
    print_lines(WRITERS[agent](suggestions[0].rule, folder))


# Mail that has already been delivered.

_STORE = argument("[STORE]", "A maildir, or imaps://USER@HOST. Default: all that are set up.")
# With fewer messages an account has little to teach, and its own spam would have too much say.
_MIN_TO_LEARN = 50


@examples("--watch", "~/Mail --dry-run", "--undo", "imaps://pat@mail.example.org --since 30d")
def sort_command(
    *,
    store: str | None = _STORE,
    dry_run: bool = flag("--dry-run", "List what would move, and change nothing."),
    watch: bool = flag("--watch", "Keep running, and learn from your moves."),
    is_undo: bool = flag("--undo", "Move back and unlearn what the last run moved, or all that moved --since then."),
    since: str | None = option("--since AGE|DATE", "Judge read mail this recent too, such as 30d."),
    everything: bool = flag("--all", "Judge read mail too, and junk however much it finds."),
    junk: str | None = shared.JUNK,
    thresholds: shared.Thresholds,
    server: shared.Server,
    model: str | None = shared.MODEL,
    base: str | None = shared.BASE,
    as_json: bool = shared.JSON,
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
    status = 0
    if is_undo and start is None:
        start = last_run(config.model, [sorter_of(each).mailbox.key for each in stores])
    with reporting_failures(failures):
        for each in stores:
            if len(stores) > 1 and not as_json:
                print(f"{printable(each.address)}:")
            try:
                sorter = sorter_of(each)
                if is_undo:
                    summary = undo(sorter, start or 0, tell)
                else:
                    _learn_if_new(sorter, config, as_json)
                    summary = sorter.sort(tell)
            except (StoreError, SettingsError) as fault:
                if store:
                    raise
                failures[each.address] = fault
            else:
                _print_summary(summary, dry_run, bool(since), is_undo, as_json)
                if summary.refusals or (summary.runaway and not dry_run) or (is_undo and summary.problems):
                    status = 1
    raise Exit(status)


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
        _print_learnt(total(sources, "new"), total(sources, "moved"), as_json)


def _print_summary(summary: Summary, dry_run: bool, has_since: bool, is_undo: bool, as_json: bool) -> None:
    for complaint in summary.complaints():
        report(complaint)
    if as_json:
        return
    verb = "would move" if dry_run else "moved"
    if is_undo:
        print(f"{verb.capitalize()} {plural(summary.moved)} back to the inbox.")
        return
    print(f"Judged {plural(summary.judged, 'new message')}, and {verb} {summary.moved:,}.")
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
    store: str | None = _STORE,
    since: str = option("--since AGE|DATE", "Such as 24h, 7d or 2026-03-01.", default="7d"),
    junk: str | None = option("--junk FOLDER", "Take this folder for junk too."),
    server: shared.Server,
    model: str | None = shared.MODEL,
    base: str | None = shared.BASE,
    as_json: bool = shared.JSON,
) -> None:
    """It prints nothing if there is none, so cron can mail it to you as a digest."""
    start, config = time_since(since), server.login(model)
    stores = config.chosen(store)
    roles = {name: SPAM for each in stores if (name := junk or each.junk)}
    sources = Sources([Source(maildir_root(each.address)) for each in stores], roles, login=config, forgiving=not store)
    with reporting_failures(sources.failures):
        found = junked_since(start, sources, model_path(model), base)
        report_problems(sources.problems)
        _print_junked(found, as_json)


def _print_junked(found: list[Junked], as_json: bool) -> None:
    if as_json:
        print_json_lines(each._asdict() | {"date": local_time(each.date).isoformat()} for each in found)
    elif found:
        rows = [
            [each.id, f"{each.score:z.1f}", f"{local_time(each.date):%b %d}", *heading_cells(each.sender, each.subject)]
            for each in found
        ]
        print_table(["ID", ">Score", "Date", "Sender", "Subject"], rows)
        say(f"\n{plural(len(found))} junked, least certain first. Move any that is good back to the inbox.")
        print("`nbspam explain ID` says why one was junked.")


# Times as the user types and reads them.

# No m, which could be minutes or months.
_SECONDS = {"h": 3_600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
_LAST_PRINTABLE = 2**37


def time_since(text: str) -> int:
    """Seconds since 1970, from an age or a date."""
    if age := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([hdwy])", text.strip().lower()):
        return max(int(time.time() - float(age[1]) * _SECONDS[age[2]]), 0)
    try:
        return max(int(datetime.fromisoformat(text.strip()).timestamp()), 0)
    except (ValueError, OverflowError):
        raise NbspamError(
            f"--since takes an age such as 12h, 7d or 2w, or a date such as 2026-03-01, not {text!r}"
        ) from None


def local_time(seconds: int) -> datetime:
    return datetime.fromtimestamp(min(max(seconds, 0), _LAST_PRINTABLE), UTC).astimezone()
