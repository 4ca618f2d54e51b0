"""The commands that take a model to plain text and back."""

import io
import sys
from typing import Annotated

from typer import Argument

from nbspam.cli import options as shared
from nbspam.cli.output import plural, print_lines
from nbspam.errors import NbspamError
from nbspam.printable import printable


def dump(model: shared.ModelFile = None) -> None:
    """Write the whole model to standard output as plain text."""
    from nbspam import text_form
    from nbspam.model.file import model_path, read_model

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    print_lines(text_form.dump(read_model(model_path(model))))


def restore(
    file: Annotated[str, Argument(metavar="[FILE]", help="A dump. Default: standard input.", show_default=False)] = "-",
    model: shared.ModelFile = None,
) -> None:
    """Replace the model with the one in a dump."""
    from nbspam import text_form
    from nbspam.model.file import model_path
    from nbspam.model.writing import locked, write_model

    path = model_path(model)
    try:
        with open(0 if file == "-" else file, encoding="utf-8-sig") as lines:
            restored = text_form.restore(lines, "standard input" if file == "-" else file)
    except OSError as fault:
        raise NbspamError(f"cannot read {file}: {fault.strerror}; check the path") from None
    with locked(path):
        write_model(restored, path)
    print(f"Restored a model of {plural(sum(restored.messages))} to {printable(path)}.")
