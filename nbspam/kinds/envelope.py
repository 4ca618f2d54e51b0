"""How the envelope's opinion raises the whole message's score.

The envelope is a message's header, links and structure. Padding the body with good words cannot change it.
"""

from __future__ import annotations

import math

from nbspam.bayes import adaptive
from nbspam.kinds.kind import Terms
from nbspam.kinds.statistics import ENVELOPE
from nbspam.settings import SPAM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    from nbspam.bayes.arrays import Array, Floats
    from nbspam.features.vector import FeatureVector
    from nbspam.kinds.statistics import Statistics

    Score = TypeVar("Score", float, Floats)

# Mail without real headers gives an opinion that only adds noise, so it must first rank this well on this much of each.
_MAX_RANKING_ERROR, _MIN_SCORES = 0.01, 50
_HARD_HAM_QUANTILE = 0.998
# Good mail by an unusual route looks far worse here than it is, so beyond this its score counts for a share.
_DAMPED_FROM, _DAMPED_SHARE = 2.5, 1 / 3


def part(vector: FeatureVector) -> slice:
    return slice(vector.envelope_start, None)


def is_used(statistics: Statistics) -> bool:
    return statistics.envelope_shift < math.inf and SPAM in statistics.classes and len(statistics.classes) > 1


def fit_shift(scores: Floats, envelope_scores: Floats, spam: Array) -> float:
    """What to take off the envelope's score so that it alarms no more easily than the whole message's does."""
    import numpy as np

    known = ~np.isnan(envelope_scores)
    of_ham, of_spam = np.sort(envelope_scores[known & ~spam]), envelope_scores[known & spam]
    if min(len(of_ham), len(of_spam)) < _MIN_SCORES:
        return math.inf
    if 1 - of_ham.searchsorted(of_spam).mean() / len(of_ham) > _MAX_RANKING_ERROR:
        return math.inf
    hard = [np.quantile(values, _HARD_HAM_QUANTILE) for values in (_damped(of_ham), scores[~spam])]
    return max(0.0, float(hard[0] - hard[1]))


def combined(statistics: Statistics, scores: Floats, envelope_scores: Floats) -> Floats:
    """Spam's margin from both opinions, as `raised` gives it. A NaN from the envelope says nothing."""
    import numpy as np

    return np.asarray(np.fmax(scores, _damped(envelope_scores) - statistics.envelope_shift))


def raised(statistics: Statistics, scores: list[float], envelope_scores: list[float]) -> list[float]:
    """The whole message's scores, with spam's margin lifted to the envelope's if that is higher."""
    spam = statistics.classes.index(SPAM)
    own = _damped(adaptive.margin(envelope_scores, spam)) - statistics.envelope_shift
    gain = own - adaptive.margin(scores, spam)
    return [score + 2 * max(gain, 0) * (column == spam) for column, score in enumerate(scores)]


def deciding_terms(statistics: Statistics, whole: Terms, keys: list[int], columns: list[list[float]]) -> Terms:
    """The whole message's terms, or else the envelope's, arranged to add up to what `raised` gives."""
    spam = statistics.classes.index(SPAM)
    scores, own = list(map(math.fsum, whole.columns)), list(map(math.fsum, columns))
    if (offsets := raised(statistics, scores, own)) == scores:
        return whole
    rivals = [column for column in range(len(scores)) if column != spam]
    offsets[spam] -= 2 * adaptive.margin(own, spam)
    against = columns[max(rivals, key=own.__getitem__)]
    leads = [term - other for term, other in zip(columns[spam], against, strict=True)]
    columns = [leads if column == spam else [0.0] * len(leads) for column in range(len(scores))]
    return Terms(keys, offsets, columns, ENVELOPE)


def _damped(score: Score) -> Score:
    beyond = score - _DAMPED_FROM
    return score - (1 - _DAMPED_SHARE) * (beyond + abs(beyond)) / 2
