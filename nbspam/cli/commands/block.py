"""nbspam block"""

from nbspam.cli import options as shared
from nbspam.cli.senders import change_or_list
from nbspam.settings import SPAM

EXAMPLES = ["offers@shop.example @casino.example", "--remove @casino.example", ""]


def command(
    *,
    senders: shared.Senders = None,
    remove: shared.Remove = False,
    model: shared.ModelFile = None,
    user: shared.User,
    as_json: shared.Json = False,
) -> None:
    """Junking two messages from a sender who passes authentication blocks them too."""
    change_or_list(SPAM, senders or [], remove, *user.model_and_base(model), as_json)
