"""nbspam learn"""

from typing import Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.cli.correcting import correct_and_report

EXAMPLES = ["--as spam < message", "--as ham rescued.eml"]


def command(
    *,
    label: Annotated[str, Option("--as", metavar="LABEL", help="spam, ham, or another class.")],
    paths: shared.Paths = None,
    new_class: shared.NewClass = False,
    server: shared.Server,
    model: shared.ModelFile = None,
    base: shared.Base = None,
    user: shared.User,
    as_json: shared.Json = False,
) -> None:
    model, base = user.model_and_base(model, base)
    correct_and_report(paths or [], label, model, as_json, new_class, base, server.login(model))
