"""nbspam doctor"""

import os

from typer import Exit

from nbspam.cli import options as shared
from nbspam.cli.output import print_json, print_table
from nbspam.delivery.doctor.checks import examine
from nbspam.delivery.doctor.finding import FAILURE
from nbspam.delivery.recipes.agents import own_command
from nbspam.model.file import model_path
from nbspam.setup.checks import examine_stores
from nbspam.setup.config import Config

EXAMPLES = [""]


def command(model: shared.ModelFile = None, as_json: shared.Json = False) -> None:
    """It signs in to each store that `setup` has added. Exits 1 if something would stop the filtering."""
    findings = list(examine(model_path(model), not model and bool(os.environ.get("NBSPAM_MODEL")), own_command()))
    findings += examine_stores(Config(model))
    if as_json:
        for finding in findings:
            print_json(finding._asdict())
    else:
        print_table(["Check", "Status", "Detail"], findings)
    raise Exit(int(any(finding.status == FAILURE for finding in findings)))
