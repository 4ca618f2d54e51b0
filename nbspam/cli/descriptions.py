"""What several commands say of a model."""

import math
from collections import Counter
from typing import TYPE_CHECKING

from nbspam.cli.output import plural
from nbspam.model.log import REPEAT, MessageLog
from nbspam.model.state import Model
from nbspam.scoring.figures import has_judged_lately, in_training, in_words, lately, range_in_words, unfiltered_spam
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import MIN_MESSAGES, SPAM

if TYPE_CHECKING:
    from nbspam.scoring.explanation import Profile

_ENOUGH_LIVED = 50  # Spam. From then on, what really happened is all that is told.


def outlook(model: Model, log: MessageLog) -> str:
    """How well it is doing, or can be expected to do. Each line is a paragraph."""
    if shortfall := training_shortfall(model):
        return f"It will say unsure for now, because of {shortfall}."
    lines = _recent_record(model, log)
    if model.awaits_spam():
        lines.append(
            f"Until it has learnt {MIN_MESSAGES} spam, it leans on its built-in knowledge of mail."
            " That junks only the plainest spam, so move the rest to Junk."
        )
    elif model.spam_column() is None:
        lines.append("It has no spam, so it will only sort mail. `nbspam evaluate` tells how well that will go.")
    elif model.base:
        lines.append(f"It adds to a base of {sum(model.base.messages):,} messages.")
    else:
        lines += _expectation(model, log)
    return "\n".join(lines)


def _recent_record(model: Model, log: MessageLog) -> list[str]:
    lines = []
    if (recent := lately(model, log)) and has_judged_lately(log):
        likely = f" Its catch is probably {range_in_words(recent.caught)}." if recent.caught.whole else ""
        lines.append(f"Lately it {in_words(recent)}.{likely}")
    if unfiltered := unfiltered_spam(log):
        lines.append(
            f"It would call {plural(unfiltered)} in your inbox spam, but nothing has moved them to Junk."
            " `nbspam doctor` checks the set-up."
        )
    return lines


def _expectation(model: Model, log: MessageLog) -> list[str]:
    if not (tested := in_training(model)):
        distinct = Counter(record.label == SPAM for record in log.records.values() if not record.flags & REPEAT)
        if min(distinct[True], distinct[False]) < MIN_MESSAGES:
            return ["Too few of its messages differ from each other for it to test itself."]
        return [
            "It learnt one class after the other and could not test itself; `nbspam train --rebuild` will do better."
        ]
    recent, lines = lately(model, log), []
    if not (recent and has_judged_lately(log)) or recent.caught.whole < _ENOUGH_LIVED:
        lines.append(
            f"Expect it to catch about {tested.caught.rate():.0%} of spam ({range_in_words(tested.caught)})."
            f" Tested on each message just before learning it, it {in_words(tested)}."
        )
    if (good := sum(model.messages) - model.messages[model.classes.index(SPAM)]) * model.settings.max_false_alarms < 1:
        lines.append(
            f"With only {good:,} good messages to go by, it may junk some good mail, so look in Junk now and then."
        )
    if caveat := model.kind.caveat(model.statistics):
        lines.append(caveat)
    return lines


def rate_cells(model: Model, profile: "Profile") -> list[str]:
    """With two classes there is room for each share's 95% interval."""
    cells = []
    for name in model.classes:
        rate, (low, high) = profile.rates[name], profile.intervals[name]
        if not model.kind.rates_are_shares:
            cells.append(f"{rate:z.2f} ({low:z.2f} to {high:z.2f})" if len(model.classes) <= 2 else f"{rate:z.2f}")
        else:
            share = f"{rate:.1%}" if rate < 0.0995 else f"{rate:.0%}"
            cells.append(f"{share} ({_interval(low, high)})" if len(model.classes) <= 2 else share)
    return cells


def _interval(low: float, high: float) -> str:
    """Large shares are rounded outwards to whole percents, which keeps the table within 80 columns."""
    if high < 0.0995:
        return f"{100 * low:.1f}-{high:.1%}"
    return f"{math.floor(100 * low)}-{math.ceil(100 * high)}%"
