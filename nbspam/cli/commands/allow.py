"""nbspam allow"""

from nbspam.cli import options as shared
from nbspam.cli.senders import change_or_list
from nbspam.settings import HAM

EXAMPLES = ["receipts@shop.example @school.example", "--remove @school.example", ""]


def command(
    *,
    senders: shared.Senders = None,
    remove: shared.Remove = False,
    model: shared.ModelFile = None,
    user: shared.User,
    as_json: shared.Json = False,
) -> None:
    """Mail that fails authentication gains nothing. Rescuing a message from Junk allows its sender too."""
    change_or_list(HAM, senders or [], remove, *user.model_and_base(model), as_json)
