"""nbspam repair"""

import os
import textwrap

from nbspam.cli import options as shared
from nbspam.errors import printable
from nbspam.model.file import model_path
from nbspam.model.writing import DAMAGED, beside
from nbspam.training.repair import repair

EXAMPLES = [""]


def command(model: shared.ModelFile = None) -> None:
    """It needs no mail, and says what was lost, if anything. A sound model is left as it is."""
    path = model_path(model)
    recovery, notes = repair(path)
    counts = ", ".join(f"{count:,} {name}" for name, count in recovery.model.message_counts().items())
    if recovery.damage is None:
        print(f"The model at {printable(path)} is sound, and has {counts}.")
    else:
        print(f"Repaired the model at {printable(path)}. It has {counts}.")
        print("It has lost:" if recovery.losses else "Nothing that it had learnt was lost.")
        for loss in recovery.losses:
            print(textwrap.fill(loss, 80, initial_indent="  - ", subsequent_indent="    "))
        if recovery.losses and os.path.exists(damaged := beside(path, DAMAGED)):
            print(f"The damaged file is kept as {printable(damaged)}.")
    for note in notes:
        print(textwrap.fill(note, 80))
