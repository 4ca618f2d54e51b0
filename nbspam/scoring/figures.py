"""How a filter is doing, from its log."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from nbspam.model.log import Flag, MessageLog, Record
from nbspam.model.state import Model
from nbspam.settings import HAM, SPAM
from nbspam.stores.sort_log import RESCUED, UNDONE, SortLog

_RECENT_SPAM, _RECENT_HAM = 200, 2_000
_WEEKS = 4
_NORMAL_95 = 1.959964


class Share(NamedTuple):
    part: int
    whole: int

    def rate(self) -> float:
        return self.part / max(self.whole, 1)

    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which has a width even when the part is 0."""
        extra = _NORMAL_95**2
        reach = _NORMAL_95 * math.sqrt(self.part * (1 - self.rate()) + extra / 4)
        middle, size = self.part + extra / 2, self.whole + extra
        low, high = (middle - reach) / size, (middle + reach) / size
        return max(low, 0.0) if self.part else 0.0, min(high, 1.0)


class Figures(NamedTuple):
    caught: Share
    false_alarms: Share
    presumed_missed: int = 0  # Of the spam: mail that is set aside and looks like spam, but that nobody has confirmed.


class Week(NamedTuple):
    start: int  # In days since 1970.
    judged: int
    junked: int
    rescued: int  # Of those junked, the ones that the owner has since called good.
    missed: int  # Of the rest, the ones that they have since called spam.


def in_training(model: Model) -> Figures | None:
    """What today's thresholds make of the scores that messages had just before they were learnt.

    A personal model's scores are mixed with its base's, and so tell nothing of it.
    """
    calibration = model.calibration
    if model.base or not (tested := int(calibration.messages_tested)):
        return None
    # Format 1 did not say how many were spam.
    spam = int(calibration.spam_tested) or round(tested * model.message_counts().get(SPAM, 0) / sum(model.messages))
    caught, false_alarms = calibration.expected_catch * spam, calibration.expected_false_alarms * (tested - spam)
    return Figures(Share(round(caught), spam), Share(math.ceil(false_alarms - 1e-9), tested - spam))


def lately(model: Model, log: MessageLog) -> Figures | None:
    """What became of the latest mail that arrived while the filter was at work, by what is now known of it."""
    spam, ham = _arrivals(model, log)
    spam, ham = spam[-_RECENT_SPAM:], ham[-_RECENT_HAM:]
    if not spam and not ham:
        return None
    presumed = sum(not record.label and not record.was_junked() for record in spam)
    return Figures(_junked_share(spam), _junked_share(ham), presumed)


def weeks(log: MessageLog, sort_log: SortLog) -> list[Week]:
    """What the filter did with the mail of the last weeks, the oldest first. The last ends today."""
    today = int(time.time()) // 86_400
    # By identity: its day, whether it was junked, and its class if that is spam or is the owner's word.
    fates = dict.fromkeys(sort_log.judged() - log.records.keys(), (today, False, ""))
    for identity in sort_log.judged() & log.records.keys():
        fates[identity] = log.records[identity].day, False, ""
    for identity, record in log.records.items():
        if Flag.JUDGED_ON_ARRIVAL in record.flags:
            label_counts = record.label == SPAM or Flag.WEAK not in record.flags
            fates[identity] = record.day, record.was_junked(), record.label if label_counts else ""
    for identity, (*_, move) in sort_log.moves().items():
        if move.state != UNDONE:
            _, _, label = fates.get(identity, (today, False, ""))
            if not label and move.state == RESCUED:
                label = HAM
            fates[identity] = int(move.time) // 86_400, move.label == SPAM, label
    totals = []
    for start in range(today + 1 - 7 * _WEEKS, today + 1, 7):
        own = [(is_junked, label) for day, is_junked, label in fates.values() if start <= min(day, today) < start + 7]
        junked = [label for is_junked, label in own if is_junked]
        rescued, missed = sum(label not in (SPAM, "") for label in junked), own.count((False, SPAM))
        totals.append(Week(start, len(own), len(junked), rescued, missed))
    return totals


def unfiltered_spam(log: MessageLog) -> int:
    """How many messages that the model called spam were lying outside Junk when `train` last looked."""
    set_aside = [record for record in log.arrivals() if not record.label and Flag.DISCARDED not in record.flags]
    return sum(Flag.CALLED_SPAM in record.flags and not record.was_junked() for record in set_aside)


def has_judged_lately(log: MessageLog) -> bool:
    return any(Flag.SEEN_BY_FILTER in record.flags for record in log.arrivals()[-_RECENT_HAM:])


def caught_before(model: Model, log: MessageLog) -> Share:
    """The share of spam caught before the spam that `lately` covers. With too little spam, that in training."""
    spam, _ = _arrivals(model, log)
    if len(spam) >= 2 * _RECENT_SPAM:
        return _junked_share(spam[:-_RECENT_SPAM])
    return figures.caught if (figures := in_training(model)) else Share(0, 0)


def in_words(figures: Figures) -> str:
    """A phrase such as "caught 9 of 10 spam and junked 0 of 50 good messages"."""
    (caught, false_alarms, presumed), parts = figures, []
    if caught.whole:
        parts.append(f"caught {caught.part:,} of {caught.whole:,} spam")
    if false_alarms.whole:
        parts.append(f"junked {false_alarms.part:,} of {false_alarms.whole:,} good messages")
    unconfirmed = f" ({presumed:,} of the misses look like spam, but you have not said so)"
    return " and ".join(parts) + (unconfirmed if presumed else "")


def range_in_words(share: Share) -> str:
    """A share's 95% interval, rounded outwards."""
    low, high = share.interval()
    return f"{math.floor(100 * low)}-{math.ceil(100 * high)}%"


def _arrivals(model: Model, log: MessageLog) -> tuple[list[Record], list[Record]]:
    spam: list[Record] = []
    ham: list[Record] = []
    # Mail that came while the filter was not at work says nothing of it, unless there is no other.
    wanted = Flag.JUDGED_ON_ARRIVAL if has_judged_lately(log) else Flag.ARRIVED
    for record in log.arrivals():
        if wanted in record.flags:
            is_doubted = not record.label and Flag.UNFAMILIAR not in record.flags
            is_probable = is_doubted and model.kind.scale.log_odds(record.spam_score, model.calibration) > 0
            (spam if record.label == SPAM or is_probable else ham).append(record)
    return spam, ham


def _junked_share(records: Sequence[Record]) -> Share:
    return Share(sum(record.was_junked() for record in records), len(records))
