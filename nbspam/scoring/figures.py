"""How a filter is doing, from its log."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from nbspam.model.log import ARRIVED, CALLED_SPAM, UNFAMILIAR, MessageLog, Record
from nbspam.model.state import Model
from nbspam.settings import SPAM

_RECENT_SPAM, _RECENT_HAM = 200, 2_000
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
        low, high = ((self.part + extra / 2 + side * reach) / (self.whole + extra) for side in (-1, 1))
        return max(low, 0.0) if self.part else 0.0, min(high, 1.0)


class Figures(NamedTuple):
    caught: Share
    false_alarms: Share
    presumed_missed: int = 0  # Of the spam: mail that is set aside and looks like spam, but that nobody has confirmed.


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
    presumed = sum(not record.label and not record.flags & CALLED_SPAM for record in spam)
    return Figures(_called_spam(spam), _called_spam(ham), presumed)


def caught_before(model: Model, log: MessageLog) -> Share:
    """The catch until the latest spam; at first, that in training."""
    spam, _ = _arrivals(model, log)
    if len(spam) >= 2 * _RECENT_SPAM:
        return _called_spam(spam[:-_RECENT_SPAM])
    return figures.caught if (figures := in_training(model)) else Share(0, 0)


def in_words(figures: Figures) -> str:
    """To follow "it". Each range is rounded outwards."""
    (caught, false_alarms, presumed), parts = figures, []
    if caught.whole:
        low, high = caught.interval()
        parts.append(
            f"caught {caught.part:,} of {caught.whole:,} spam ({math.floor(100 * low)}-{math.ceil(100 * high)}%)"
        )
    if false_alarms.whole:
        high = math.ceil(10_000 * false_alarms.interval()[1]) / 100
        parts.append(
            f"junked {false_alarms.part:,} of {false_alarms.whole:,} good messages (a rate of at most {high:g}%)"
        )
    return " and ".join(parts) + f"; {presumed:,} of the misses are set aside and unconfirmed" * bool(presumed)


def _arrivals(model: Model, log: MessageLog) -> tuple[list[Record], list[Record]]:
    spam: list[Record] = []
    ham: list[Record] = []
    for record in log.records.values():
        if record.flags & ARRIVED:
            is_doubted = not record.label and not record.flags & UNFAMILIAR
            is_spam = record.label == SPAM or (
                is_doubted and model.kind.log_odds(record.spam_score, model.calibration) > 0
            )
            (spam if is_spam else ham).append(record)
    return spam, ham


def _called_spam(records: Sequence[Record]) -> Share:
    return Share(sum(bool(record.flags & CALLED_SPAM) for record in records), len(records))
