"""What several commands say of a model."""

import math
from collections import Counter
from typing import TYPE_CHECKING

from nbspam.model.log import REPEAT, MessageLog
from nbspam.model.state import Model
from nbspam.scoring.figures import in_training, in_words, lately
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import MIN_MESSAGES, SPAM

if TYPE_CHECKING:
    from nbspam.scoring.explanation import Profile

_ENOUGH_LIVED = 50  # Spam. From then on, what really happened is all that is told.


def outlook(model: Model, log: MessageLog) -> str:
    if shortfall := training_shortfall(model):
        return f"It will say unsure for now, because of {shortfall}."
    if model.awaits_spam():
        return (
            f"Until it has learnt {MIN_MESSAGES} spam, it leans on its built-in knowledge of mail.\n"
            "That junks only the plainest spam, so move the rest to Junk."
        )
    if model.spam_column() is None:
        return "It has no spam, so it will only sort mail. `nbspam evaluate` tells how well to expect that to go."
    recent, tested, budget = lately(model, log), in_training(model), model.settings.max_false_alarms
    lines = [f"Lately it {in_words(recent)}."] if recent else []
    if model.base:
        return "\n".join([f"It adds to a base of {sum(model.base.messages):,} messages.", *lines])
    if not tested:
        distinct = Counter(record.label == SPAM for record in log.records.values() if not record.flags & REPEAT)
        if min(distinct[True], distinct[False]) < MIN_MESSAGES:
            lines.append("Too few of its messages differ from each other for it to test itself.")
        else:
            remedy = "`nbspam train --rebuild` will do better"
            lines.append(f"It learnt one class after the other and could not test itself; {remedy}.")
        return "\n".join(lines)
    if not recent or recent.caught.whole < _ENOUGH_LIVED:
        expected = f"Expect it to catch about {tested.caught.rate():.0%} of spam"
        lines.append(f"{expected}: on mail that it had not yet learnt, it {in_words(tested)}.")
    if budget * (sum(model.messages) - model.messages[model.classes.index("spam")]) < 1:
        lines.append(
            f"So little good mail cannot vouch for 1 false alarm in {1 / budget:,.0f}; look in Junk now and then."
        )
    if caveat := model.kind.caveat(model.statistics):
        lines.append(caveat)
    return "\n".join(lines)


def rate_cells(model: Model, profile: "Profile") -> list[str]:
    """With two classes there is room for each share's 95% interval."""
    cells = []
    for name in model.classes:
        rate, (low, high) = profile.rates[name], profile.intervals[name]
        if not model.kind.rates_are_shares:
            cells.append(f"{rate:z.2f}")
        else:
            share = f"{rate:.1%}" if rate < 0.0995 else f"{rate:.0%}"
            cells.append(f"{share} ({_interval(low, high)})" if len(model.classes) <= 2 else share)
    return cells


def _interval(low: float, high: float) -> str:
    """Large shares are rounded outwards to whole percents, which keeps the table within 80 columns."""
    if high < 0.0995:
        return f"{100 * low:.1f}-{100 * high:.1f}"
    return f"{math.floor(100 * low)}-{math.ceil(100 * high)}"
