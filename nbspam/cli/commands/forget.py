"""nbspam forget"""

from nbspam.cli import options as shared
from nbspam.cli.correcting import correct_and_report

EXAMPLES = ["< message"]


def command(
    *, paths: shared.Paths = None, server: shared.Server, model: shared.ModelFile = None, as_json: shared.Json = False
) -> None:
    correct_and_report(paths or [], None, model, as_json, login=server.login(model))
