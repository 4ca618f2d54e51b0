"""nbspam explain"""

import os
from typing import Annotated

from typer import Argument, Option

from nbspam.cli import options as shared
from nbspam.cli.explaining import print_explanation
from nbspam.cli.output import print_json, verdict_fields
from nbspam.errors import NbspamError, StoreError
from nbspam.evaluation.message_history import MessageHistory
from nbspam.evaluation.message_search import Found, find, is_short_id, moved_from
from nbspam.model.file import read_model
from nbspam.model.state import Model
from nbspam.scoring.explanation import explain, profiles
from nbspam.setup.config import Config
from nbspam.stores.imap.address import is_imap, parse_address
from nbspam.stores.maildir import renamed_to
from nbspam.stores.maildir_layout import maildir_root
from nbspam.stores.message_files import STANDARD_INPUT
from nbspam.stores.registry import message_at
from nbspam.training.sorted_mail import sort_log_of

EXAMPLES = ["message.eml", "--find 'your booking'", "--find hotel.example ~/Maildir", "3fa29c01"]


def command(
    *,
    file: Annotated[
        str | None,
        Argument(
            metavar="[FILE|ID|STORE]",
            help="One message, or the ID that sort or review printed. Default: standard input."
            " With --find, the store to search. Default: all that are set up or learnt.",
        ),
    ] = None,
    text: Annotated[
        str | None,
        Option(
            "--find", metavar="TEXT", help="Take the newest message with this in its sender, subject or Message-ID."
        ),
    ] = None,
    count: Annotated[int, Option("-n", "--count", min=1, metavar="N", help="Reasons to show each way.")] = 6,
    server: shared.Server,
    model: shared.ModelFile = None,
    base: shared.Base = None,
    user: shared.User,
    as_json: shared.Json = False,
) -> None:
    """A message that has been learnt is explained as if it had not been, since the model is sure of what it knows."""
    given = shared.given(**{"--model": model, "--users": user.users, "--user": user.user})
    model, base = user.model_and_base(model, base)
    config = server.login(model)
    stored = read_model(config.model, base=base)
    location, raw = _message(file, text, stored, config)
    history = MessageHistory(stored, raw, sort_log_of(config.model))
    if as_json:
        print_json(_fields(stored, raw, history) | {"path": location})
    else:
        print_explanation(stored, raw, history, count, location, [str(word) for pair in given.items() for word in pair])


def _message(file: str | None, text: str | None, model: Model, config: Config) -> Found:
    if text is not None:
        if not text.strip():
            raise NbspamError("--find needs some text of the message's sender, subject or Message-ID")
        return find(text, [file] if file else _stores(model, config), model, config)
    try:
        data = message_at(file or STANDARD_INPUT, config)
    except StoreError:
        if not file or os.path.exists(file):
            raise
        if not (known_as := file if is_short_id(file) else moved_from(file, sort_log_of(config.model))):
            raise
        stores = [parse_address(file).account.url()] if is_imap(file) else _stores(model, config)
        return find(known_as, stores, model, config)
    return Found((file and renamed_to(file)) or file or STANDARD_INPUT, data)


def _stores(model: Model, config: Config) -> list[str]:
    known = [store.address for store in config.stores] or [*model.labelling.stores, *model.labelling.paths]
    # `sort` may have been run on a maildir that was never learnt.
    sorted_inboxes = {move.inbox for moves in sort_log_of(config.model).moves().values() for move in moves}
    known += [maildir_root(inbox) for inbox in sorted(sorted_inboxes) if os.path.isdir(inbox)]
    if stores := [address for address in known if is_imap(address) or os.path.exists(address)]:
        return stores
    raise StoreError("no store is set up or learnt, so say where to look: nbspam explain --find TEXT STORE")


def _fields(model: Model, raw: bytes, history: MessageHistory) -> dict[str, object]:
    """By the model as it is. Only `score_unlearnt` leaves the message out."""
    found, (sender, subject) = explain(model, raw), history.sample.heading()
    features = [
        {"feature": item.name, "contribution": item.contribution, "value": item.value, "weight": item.weight}
        | profile._asdict()
        for item, profile in zip(found.evidence, profiles(model, [item.key for item in found.evidence]), strict=True)
    ]
    fields = verdict_fields(found.verdict) | {
        "sides": found.sides,
        "total": found.score,
        "baseline": found.baseline,
        "groups": found.by_group(),
        "features": features,
        "opinion": found.opinion,
        "base": model.statistics.base_path or None,
        "sender": sender,
        "subject": subject,
    }
    if history.record and history.record.label:
        history.unlearn()
        fields["score_unlearnt"] = explain(model, raw).verdict.score
    return fields
