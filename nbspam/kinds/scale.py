"""What a kind's scores mean: how they become probabilities and thresholds, given what was fitted to earlier ones."""

from __future__ import annotations

import math
from collections.abc import Sequence

from nbspam.bayes.adaptive import log_sum_exp, margin
from nbspam.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.bayes.arrays import Floats

_DOUBTED_LOG_ODDS = -2.2  # A chance of 1 in 10.


class Calibration:
    """Fitted to the scores that messages had just before they were learnt."""

    def __init__(
        self,
        slope: float = 0.0,
        intercept: float = 0.0,
        temperature: float = 1.0,
        spam_threshold: float = 0.0,
        ham_threshold: float = 0.0,
        expected_catch: float = 0.0,
        expected_false_alarms: float = 0.0,
        messages_tested: float = 0.0,
        spam_tested: float = 0.0,
    ) -> None:
        self.slope = slope
        self.intercept = intercept
        self.temperature = temperature  # Shares out the probability of not being spam among the other classes.
        self.spam_threshold = spam_threshold
        self.ham_threshold = ham_threshold
        self.expected_catch = expected_catch
        self.expected_false_alarms = expected_false_alarms
        self.messages_tested = messages_tested
        self.spam_tested = spam_tested

    def towards(self, other: Calibration, share: float) -> Calibration:
        return Calibration(
            **{name: value + share * (getattr(other, name) - value) for name, value in vars(self).items()}
        )

    def thresholds(self, settings: Settings) -> tuple[float, float]:
        """Scores below the first are not spam, and scores from the second up are."""
        ham, spam = settings.ham_threshold, settings.spam_threshold
        if spam is None:
            spam = self.spam_threshold if ham is None else max(ham, self.spam_threshold)
        return min(self.ham_threshold, spam) if ham is None else ham, spam


class Scale:
    """The scale of a textbook kind, whose scores are log probabilities."""

    # The prior of the logistic line over `axis`: its slope and intercept, and then their spreads.
    prior = (1.0, 0.0), (0.5, 1.0)
    contradicting_score = math.inf  # A label with more than this against it, on that axis, may well be wrong.

    def lead(self, first: float, second: float) -> float:
        """One class's score against another's."""
        return first - second

    def lead_over_rest(self, scores: Sequence[float], column: int) -> float:
        return scores[column] - log_sum_exp([*scores[:column], *scores[column + 1 :]])

    def log_odds(self, spam_score: float, calibration: Calibration) -> float:
        return spam_score

    def doubts(self, spam_score: float, calibration: Calibration) -> bool:
        """Whether lying in the inbox is too little reason to learn a message as ham."""
        return spam_score >= 0

    def temperature(self, calibration: Calibration) -> float:
        return 1.0

    def axis(self, scores: Floats | float) -> Floats:
        """The scores, changed so that the true log-odds are roughly linear in them. These run into thousands."""
        import numpy as np

        return np.asarray(np.arcsinh(scores))

    def thresholds(self, on_axis: tuple[float, float], ham_scores: Floats, budget: float) -> tuple[float, float]:
        """The ham and spam thresholds as scores. A verdict must not contradict the plain posterior."""
        spam = math.sinh(min(max(on_axis[1], 1e-6), 700))
        # These kinds give some good mail a huge score, and calibration takes such mail to be misfiled. So the threshold
        # must also lie above all good mail but for the budget of false alarms and one message that may be misfiled.
        excused = 1 + int(budget * len(ham_scores))
        if rest := sorted(ham_scores.tolist(), reverse=True)[excused:]:
            spam = max(spam, math.nextafter(rest[0], math.inf))
        return 0.0, spam


class MarginScale(Scale):
    """The scale of the default kind, whose scores are margins. Only the fitted line makes probabilities of them."""

    prior = (1.8, 0.0), (0.6, 1.0)
    contradicting_score = 3.0

    def lead(self, first: float, second: float) -> float:
        return (first - second) / 2

    def lead_over_rest(self, scores: Sequence[float], column: int) -> float:
        return margin(scores, column)

    def log_odds(self, spam_score: float, calibration: Calibration) -> float:
        return calibration.slope * spam_score + calibration.intercept

    def doubts(self, spam_score: float, calibration: Calibration) -> bool:
        return self.log_odds(spam_score, calibration) > _DOUBTED_LOG_ODDS

    def temperature(self, calibration: Calibration) -> float:
        return calibration.temperature

    def axis(self, scores: Floats | float) -> Floats:
        import numpy as np

        return np.asarray(scores)

    def thresholds(self, on_axis: tuple[float, float], ham_scores: Floats, budget: float) -> tuple[float, float]:
        return on_axis
