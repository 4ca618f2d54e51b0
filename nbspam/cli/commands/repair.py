"""nbspam repair"""

import os

from nbspam.cli import options as shared
from nbspam.cli.output import say, short_path
from nbspam.model.file import model_path
from nbspam.model.writing import DAMAGED, beside
from nbspam.training.repair import repair
from nbspam.training.sorted_mail import sort_log_of

EXAMPLES = [""]


def command(model: shared.ModelFile = None) -> None:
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
