"""What `allow` and `block` share."""

import os

from nbspam.cli.output import print_json, print_table
from nbspam.errors import NbspamError, printable
from nbspam.model.file import model_path, read_mapped
from nbspam.model.senders import typed_sender
from nbspam.settings import HAM
from nbspam.training.corrections import change_senders


def change_or_list(
    label: str, written: list[str], remove: bool, model: str | None, base: str | None, as_json: bool
) -> None:
    path, state = model_path(model), "allowed" if label == HAM else "blocked"
    if not written:
        if remove:
            raise NbspamError("--remove needs a sender, such as pat@example.org or @example.org")
        _list(path, label, state, as_json)
        return
    senders = list(dict.fromkeys(map(typed_sender, written)))
    changed = change_senders(path, senders, label, remove, base)
    if as_json:
        for rule in changed:
            print_json({"sender": rule.sender, "source": rule.source})
        return
    names = {rule.sender for rule in changed}
    for sender in senders:
        outcome = "is now" if not remove else "is no longer" if sender in names else "was not listed as"
        print(f"{printable(sender)} {outcome} {state}.")


def _list(path: str, label: str, state: str, as_json: bool) -> None:
    rules = [rule for rule in read_mapped(path).senders.rules() if rule.label == label] if os.path.lexists(path) else []
    if as_json:
        for rule in rules:
            print_json({"sender": rule.sender, "source": rule.source})
    elif rules:
        print_table(["Sender", "Source"], [[rule.sender, rule.source] for rule in rules])
    else:
        print(f"No sender is {state}.")
