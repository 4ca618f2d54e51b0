"""The commands that judge mail, and file it by rules."""

import os
import re
from typing import Annotated

from typer import Argument, Option

from nbspam.bulk import Workers
from nbspam.cli import options as shared
from nbspam.cli.options import examples
from nbspam.cli.output import plural, print_json, print_lines, print_table, report_problems
from nbspam.cli.plain_commands import score_and_report
from nbspam.cli.running import Judged
from nbspam.delivery import daemon
from nbspam.delivery.answers import Answers
from nbspam.delivery.judge import classify
from nbspam.errors import NbspamError
from nbspam.model.file import model_path, open_model
from nbspam.setup import rules
from nbspam.setup.agents import AGENTS, agent_named
from nbspam.setup.doctor import note_address
from nbspam.setup.rules import suggest
from nbspam.stores.sources import all_mail


@examples("< message", "--exit-status < message && echo spam")
def classify_command(
    *,
    exit_status: Annotated[
        bool,
        Option("--exit-status", help="Print nothing, and exit 0 for spam, 1 for ham, 2 for unsure, 3 on any error."),
    ] = False,
    thresholds: shared.Thresholds,
    model: shared.ModelFile = None,
    base: shared.Base = None,
) -> None:
    """The message always comes out whole. If it cannot be judged, the header says unsure and why."""
    raise Judged(classify(model, exit_status, thresholds.given(), base))


@examples("~/Maildir/new", "--json archive.mbox", "--csv texts.csv > scored.csv")
def score_command(
    *,
    paths: shared.Paths = None,
    tables: shared.Tables,
    thresholds: shared.Thresholds,
    parallel: shared.Parallel,
    server: shared.Server,
    model: shared.ModelFile = None,
    base: shared.Base = None,
    as_json: shared.Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV, with the text of each table row.")] = False,
) -> None:
    if as_json and as_csv:
        raise NbspamError("choose one of --json and --csv")
    stored = open_model(model_path(model), base=base).with_settings(**thresholds.given())
    sources = all_mail(paths or [], server.login(model), tables.table_options())
    score_and_report(stored, sources, Workers(parallel.jobs, parallel.cluster), as_json, as_csv)


@examples("--socket ~/.nbspam/socket", "--port 7830", "--socket socket --model base.joblib --users users")
def serve_command(
    socket: Annotated[str | None, Option("--socket", metavar="PATH", help="Listen on this Unix socket.")] = None,
    socket_mode: Annotated[str, Option("--socket-mode", metavar="OCTAL", help="Who may use the socket.")] = "600",
    port: Annotated[
        int | None, Option("--port", min=0, max=65535, metavar="N", help="Listen on this TCP port.")
    ] = None,
    host: Annotated[str, Option("--host", metavar="ADDRESS", help="The address for --port.")] = "127.0.0.1",
    allow_learning: Annotated[bool, Option("--allow-learning", help="Accept TELL over TCP.")] = False,
    timeout: Annotated[float, Option("--timeout", min=0.1, metavar="SECONDS", help="To send a whole request.")] = 15,
    max_clients: Annotated[int, Option("--max-clients", min=1, metavar="N", help="Connections at once.")] = 256,
    users: Annotated[
        str | None, Option("--users", metavar="DIR", help="Keep a model for each User here, with --model as the base.")
    ] = None,
    quiet: Annotated[bool, Option("--quiet", help="Log errors, but not each request.")] = False,
    model: shared.ModelFile = None,
) -> None:
    if (socket is None) == (port is None):
        raise NbspamError("give either --socket PATH or --port N")
    if not re.fullmatch("0?[0-7]{3}", socket_mode):
        raise NbspamError(f"--socket-mode takes three octal digits, such as 660, not {socket_mode!r}")
    answers = Answers(model_path(model), users)
    listener = (
        daemon.tcp_listener(host, port or 0) if socket is None else daemon.unix_listener(socket, int(socket_mode, 8))
    )
    note_address(model_path(model), listener)
    daemon.serve(listener, answers, daemon.Policy(allow_learning or socket is not None, timeout, max_clients, quiet))


_LEADING_RULES = 5


@examples("a.eml b.eml --among ~/Maildir --folder ~/Maildir/.Club")
def suggest_rule_command(
    *,
    examples: Annotated[list[str], Argument(metavar="EXAMPLE...", help="A few messages that belong together.")],
    among: Annotated[list[str], Option("--among", metavar="PATH", help="Your mail, to count each rule's matches in.")],
    folder: Annotated[str, Option("--folder", metavar="DEST", help="A maildir's path; for sieve, a mailbox's name.")],
    agent: Annotated[str, Option("--format", metavar="|".join(AGENTS), help="The recipe's language.")] = "procmail",
    server: shared.Server,
    model: shared.UnusedModel = None,
    as_json: shared.Json = False,
) -> None:
    """Standard error shows the leading rules. If the messages share none, it says so and exits 1."""
    agent, login = agent_named(agent), server.login(model)
    shown, mailbox = all_mail(examples, login), all_mail(among, login)
    if not folder.strip("./ "):
        raise NbspamError("--folder needs the name of a folder")
    suggestions, total = suggest(shown, mailbox, decoded=agent != "procmail")
    report_problems(shown.problems + mailbox.problems)
    if not suggestions[0].rule:
        raise NbspamError("the examples have no common rule that sets them apart from the rest; give more, or others")
    if agent != "sieve":
        folder = os.path.expanduser(folder)
        folder = folder if os.path.isfile(folder) else os.path.join(folder, "")
    write = {
        "procmail": rules.procmail_rule,
        "maildrop": rules.maildrop_rule,
        "sieve": rules.sieve_rule,
    }[agent]
    leading = [suggestion for suggestion in suggestions[:_LEADING_RULES] if suggestion.rule]
    if as_json:
        for name, rule, posterior, matches in leading:
            print_json(
                {"rule": name, "posterior": posterior, "matches": matches, "recipe": "\n".join(write(rule, folder))}
            )
        return
    rows = [[f"{posterior:.3f}", matches, name] for name, _, posterior, matches in leading]
    print_table([">Posterior", f">Matches in {plural(total)}", "Rule"], rows, error=True)
    print_lines(write(suggestions[0].rule, folder))
