"""nbspam restore"""

from typing import Annotated

from typer import Argument

from nbspam.cli import options as shared
from nbspam.cli.output import plural
from nbspam.errors import NbspamError, printable
from nbspam.model.file import model_path
from nbspam.model.restore import MAX_LINE, restore
from nbspam.model.writing import locked
from nbspam.training.repair import Replaced

EXAMPLES = ["model.txt"]


def command(
    file: Annotated[str, Argument(metavar="[FILE]", help="A dump. Default: standard input.", show_default=False)] = "-",
    model: shared.ModelFile = None,
) -> None:
    path = model_path(model)
    try:
        with open(0 if file == "-" else file, encoding="utf-8-sig") as text:
            lines = iter(lambda: text.readline(MAX_LINE), "")
            restored = restore(lines, "standard input" if file == "-" else file)
    except OSError as fault:
        raise NbspamError(f"cannot read {file}: {fault.strerror}; check the path") from None
    with locked(path):
        Replaced(path).replace_with(restored)
    print(f"Restored a model of {plural(sum(restored.messages))} to {printable(path)}.")
