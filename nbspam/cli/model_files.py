"""The commands that look after the model's file."""

import io
import os
import sys
from typing import Annotated

from typer import Argument

from nbspam.cli import options as shared
from nbspam.cli.options import examples
from nbspam.cli.output import plural, print_lines, say, short_path
from nbspam.errors import NbspamError, printable
from nbspam.model.dump import MAX_LINE, dump, restore
from nbspam.model.file import model_path, open_file
from nbspam.model.writing import DAMAGED, beside, locked
from nbspam.training.moves import sort_log_of
from nbspam.training.repair import Replaced, repair, undo


@examples("")
def undo_command(model: shared.ModelFile = None) -> None:
    """The two models change places, so a second undo takes back the first."""
    path = model_path(model)
    counts = ", ".join(f"{count:,} {name}" for name, count in undo(path).message_counts().items())
    print(f"Put back the earlier model at {printable(path)}, with {counts}.")


@examples("")
def repair_command(model: shared.ModelFile = None) -> None:
    """It needs no mail, and says what was lost, if anything. A sound model is left as it is."""
    path = model_path(model)
    if outcome := sort_log_of(path).repair():
        say(f"{outcome[0].upper()}{outcome[1:]}.")
    recovery, notes = repair(path)
    counts = ", ".join(f"{count:,} {name}" for name, count in recovery.model.message_counts().items())
    if recovery.damage is None:
        say(f"The model at {short_path(path)} is sound, and has {counts}.")
    else:
        say(f"Repaired the model at {short_path(path)}. It has {counts}.")
        for loss in recovery.losses:
            say(f"It has lost {loss}.")
        if not recovery.losses:
            say("Nothing that it had learnt was lost.")
        elif os.path.exists(damaged := beside(path, DAMAGED)):
            say(f"The damaged file is kept as {short_path(damaged)}.")
    for note in notes:
        say(note)


@examples("> model.txt")
def dump_command(model: shared.ModelFile = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    print_lines(dump(open_file(model_path(model))))


@examples("model.txt")
def restore_command(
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
