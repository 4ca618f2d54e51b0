"""nbspam review"""

from typing import Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.cli.output import heading_cells, plural, print_json, print_table, report_problems, reporting_failures, say
from nbspam.cli.times import local_time, time_since
from nbspam.delivery.sorting.junked import Junked, junked_since
from nbspam.model.file import model_path
from nbspam.settings import SPAM
from nbspam.stores.maildir_layout import maildir_root
from nbspam.stores.sources import Source, Sources

EXAMPLES = ["", "~/Maildir", "imaps://pat@mail.example.org --since 24h"]


def command(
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
