"""nbspam score"""

from typing import Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.cli.scoring import score_and_report
from nbspam.errors import NbspamError
from nbspam.features.workers import Workers
from nbspam.model.file import model_path, read_model
from nbspam.stores.sources import all_mail

EXAMPLES = ["~/Maildir/new", "--json archive.mbox", "--csv texts.csv > scored.csv"]


def command(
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
    stored = read_model(model_path(model), base=base).with_settings(**thresholds.given())
    sources = all_mail(paths or [], server.login(model), tables.table_options())
    score_and_report(stored, sources, Workers(parallel.jobs, parallel.cluster), as_json, as_csv)
