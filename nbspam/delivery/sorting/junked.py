"""`review`: recent mail in the junk folders, least certain first."""

import math
from typing import NamedTuple

from nbspam.delivery.judge import Judge
from nbspam.errors import StoreError
from nbspam.mail.identity import identity, short_id
from nbspam.model.file import read_model
from nbspam.model.log import ARRIVED, MessageLog
from nbspam.settings import SPAM
from nbspam.stores.cache import Cache
from nbspam.stores.sources import Sources
from nbspam.stores.store import Entry
from nbspam.training import labelling
from nbspam.training.sorted_mail import sort_log_of


class Junked(NamedTuple):
    score: float
    date: int
    sender: str
    subject: str
    path: str
    id: str  # For `explain`.


def junked_since(since: int, sources: Sources, path: str, base: str | None = None) -> list[Junked]:
    """What came since then, and older mail that `sort` has moved since then."""
    model, judge = read_model(path, base=base), Judge(path, for_many=True, base=base)
    sources.name_classes(model.classes)
    labelling.recall(model.labelling, sources, ())
    records, moves = MessageLog(model).records, sort_log_of(path).moves()
    lately = {known_as: move for known_as, (*_, move) in moves.items() if move.time >= since}
    dates = {move.date for move in lately.values()}

    def may_be_recent(entry: Entry) -> bool:
        return not entry.date or entry.date >= since or entry.date in dates

    sources.cache, found = Cache(path), []
    for entry, folder in sources.entries(lambda entry, folder: folder.label == SPAM and may_be_recent(entry)):
        try:
            message = (entry := entry.loaded()).message()
        except StoreError as fault:
            sources.note_unreadable(entry, folder, str(fault))
            continue
        known_as, date = identity(message.root), entry.date or message.arrival()
        record = records.get(known_as)
        if date < since and known_as not in lately:
            continue
        # Once it has learnt a message the model is sure of it, so a score from before that says more.
        if known_as in moves:
            score = moves[known_as][-1].score
        elif record and record.flags & ARRIVED and not math.isnan(record.spam_score):
            score = record.spam_score
        else:
            score = verdict.score if (verdict := judge(entry.data).verdict) else 0.0
        sender, subject = message.headers.text(b"from")[:200], message.subject[:200]
        found.append(Junked(score, date, sender, subject, entry.location, short_id(known_as)))
    return sorted(found)
