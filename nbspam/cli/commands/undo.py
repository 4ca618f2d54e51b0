"""nbspam undo"""

from nbspam.cli import options as shared
from nbspam.errors import printable
from nbspam.model.file import model_path
from nbspam.training.repair import undo

EXAMPLES = [""]


def command(model: shared.ModelFile = None) -> None:
    """The two models change places, so a second undo takes back the first."""
    path = model_path(model)
    counts = ", ".join(f"{count:,} {name}" for name, count in undo(path).message_counts().items())
    print(f"Put back the earlier model at {printable(path)}, with {counts}.")
