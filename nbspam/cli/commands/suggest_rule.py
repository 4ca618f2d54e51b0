"""nbspam suggest-rule"""

import os
from typing import Annotated

from typer import Argument, Option

from nbspam.cli import options as shared
from nbspam.cli.output import plural, print_json, print_lines, print_table, report_problems
from nbspam.delivery.recipes import conditions
from nbspam.delivery.recipes.agents import AGENTS, agent_named
from nbspam.delivery.recipes.suggestion import suggest
from nbspam.errors import NbspamError
from nbspam.stores.sources import all_mail

EXAMPLES = ["a.eml b.eml --among ~/Maildir --folder ~/Maildir/.Club"]
_LEADING_RULES = 5


def command(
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
