"""nbspam doctor"""

import os

from typer import Exit

from nbspam.cli import options as shared
from nbspam.cli.output import print_json, print_table, say, short_path
from nbspam.delivery.doctor.checks import examine
from nbspam.delivery.doctor.finding import FAILURE, WARNING, Finding
from nbspam.delivery.recipes.agents import own_command
from nbspam.errors import NbspamError
from nbspam.setup.checks import examine_stores, sorted_stores
from nbspam.setup.config import Config

EXAMPLES = [""]


def command(model: shared.ModelFile = None, as_json: shared.Json = False) -> None:
    """It signs in to each store that `setup` has added. Exits 1 if something would stop the filtering."""
    config, findings = Config(model), list[Finding]()
    try:
        stores = sorted_stores(config)
    except NbspamError as fault:
        stores, findings = [], [Finding("config", FAILURE, str(fault))]
    from_environment = not model and bool(os.environ.get("NBSPAM_MODEL"))
    findings += examine(config.model, from_environment, own_command(), is_sorted=bool(stores))
    findings += examine_stores(config, stores)
    failures = [finding.check for finding in findings if finding.status == FAILURE]
    if as_json:
        for finding in findings:
            print_json(finding._asdict())
    else:
        rows = [[check, status, " ".join(map(short_path, detail.split(" ")))] for check, status, detail in findings]
        print_table(["Check", "Status", "Detail"], rows)
        has_warnings = any(finding.status == WARNING for finding in findings)
        good = "Nothing is broken, but see the warnings." if has_warnings else "All is well."
        say(f"\nIt is not working: see {' and '.join(dict.fromkeys(failures))} above." if failures else f"\n{good}")
    raise Exit(int(bool(failures)))
