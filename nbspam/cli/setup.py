"""The commands that connect nbspam to a mail system."""

import os
import re
from typing import Annotated

from typer import Argument, Exit, Option

from nbspam.cli import options as shared
from nbspam.cli.output import plural, print_json, print_lines, print_table, report_problems
from nbspam.errors import NbspamError

_AGENTS = "procmail|maildrop|sieve"
_LEADING_RULES = 5


def _agent(name: str) -> str:
    if name.lower() not in _AGENTS.split("|"):
        raise NbspamError(f"the delivery agent must be procmail, maildrop or sieve, not {name!r}")
    return name.lower()


def recipe(
    agent: Annotated[str, Argument(metavar=_AGENTS, help="Your delivery agent.")],
    maildir: Annotated[str, Option("--maildir", metavar="PATH", help="Where your mail is.")] = "~/Maildir",
    junk: Annotated[
        str | None, Option("--junk", metavar="FOLDER", help="Default: the one you have, else Junk.")
    ] = None,
    part: Annotated[
        str | None,
        Option("--part", metavar="commands|learn|config", help="For sieve: print only this part of the set-up."),
    ] = None,
    model: shared.ModelFile = None,
) -> None:
    """Print a recipe that files each class in its folder."""
    from nbspam.model.file import model_path
    from nbspam.rules import recipes

    writers = {"procmail": recipes.procmail, "maildrop": recipes.maildrop, "sieve": recipes.sieve}
    parts = {"commands": recipes.sieve_commands, "learn": recipes.sieve_learner, "config": recipes.sieve_config}
    if part and (_agent(agent) != "sieve" or part not in parts):
        raise NbspamError("--part is for sieve, and must be commands, learn or config")
    write = parts[part] if part else writers[_agent(agent)]
    print_lines(write(recipes.plan(model_path(model), maildir, junk)))


def suggest_rule(
    examples: Annotated[list[str], Argument(metavar="EXAMPLE...", help="A few messages that belong together.")],
    among: Annotated[list[str], Option("--among", metavar="PATH", help="Your mail, to count each rule's matches in.")],
    folder: Annotated[str, Option("--folder", metavar="DEST", help="A maildir's path; for sieve, a mailbox's name.")],
    agent: Annotated[str, Option("--format", metavar=_AGENTS, help="The recipe's language.")] = "procmail",
    model: shared.UnusedModel = None,
    as_json: shared.Json = False,
) -> None:
    """Infer a filing recipe from a few messages.

    Standard error shows the leading rules. If the messages share none, it says so and exits 1.
    """
    from nbspam.rules import conditions
    from nbspam.rules.suggestion import suggest
    from nbspam.sources import all_mail

    agent, shown, mailbox = _agent(agent), all_mail(examples), all_mail(among)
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
        "procmail": conditions.procmail_rule,
        "maildrop": conditions.maildrop_rule,
        "sieve": conditions.sieve_rule,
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


def doctor(model: shared.ModelFile = None, as_json: shared.Json = False) -> None:
    """Check the model and a test delivery. Exits 1 if something would stop the filtering."""
    from nbspam.checkup import FAILURE, examine
    from nbspam.model.file import model_path
    from nbspam.rules.recipes import own_command

    findings = list(examine(model_path(model), not model and bool(os.environ.get("NBSPAM_MODEL")), own_command()))
    if as_json:
        for finding in findings:
            print_json(finding._asdict())
    else:
        print_table(["Check", "Status", "Detail"], findings)
    raise Exit(int(any(finding.status == FAILURE for finding in findings)))


def serve(
    socket: Annotated[str | None, Option("--socket", metavar="PATH", help="Listen on this Unix socket.")] = None,
    socket_mode: Annotated[str, Option("--socket-mode", metavar="OCTAL", help="Who may use the socket.")] = "600",
    port: Annotated[
        int | None, Option("--port", min=0, max=65535, metavar="N", help="Listen on this TCP port.")
    ] = None,
    host: Annotated[str, Option("--host", metavar="ADDRESS", help="The address for --port.")] = "127.0.0.1",
    allow_learning: Annotated[bool, Option("--allow-learning", help="Accept TELL over TCP.")] = False,
    timeout: Annotated[float, Option("--timeout", min=0.1, metavar="SECONDS", help="To send a whole request.")] = 15,
    max_clients: Annotated[int, Option("--max-clients", min=1, metavar="N", help="Connections at once.")] = 256,
    model: shared.ModelFile = None,
) -> None:
    """Run a daemon for spamc, Exim and other clients of spamd."""
    from nbspam.model.file import model_path
    from nbspam.spamd import server
    from nbspam.spamd.answers import Answers

    if (socket is None) == (port is None):
        raise NbspamError("give either --socket PATH or --port N")
    if not re.fullmatch("0?[0-7]{3}", socket_mode):
        raise NbspamError(f"--socket-mode takes three octal digits, such as 660, not {socket_mode!r}")
    answers = Answers(model_path(model))
    listener = (
        server.tcp_listener(host, port or 0) if socket is None else server.unix_listener(socket, int(socket_mode, 8))
    )
    server.serve(listener, answers, server.Policy(allow_learning or socket is not None, timeout, max_clients))
