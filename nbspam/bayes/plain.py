"""Each classifier's formula for one message, in plain Python: importing numpy takes longer than all of `classify`.

A formula takes the parameter rows of the message's known features and their values. It returns a constant for each
class and, for each class, a term for each feature. A class's score is its constant plus its terms.
"""

from __future__ import annotations

from math import exp, lgamma, log, tau

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    Rows = Sequence[Sequence[float]]
    Terms = tuple[list[float], list[list[float]]]

# The adaptive classifier's counts are whole numbers, with this many to one unit of weight.
WEIGHT_UNIT = 4096
ADAPTIVE_SMOOTHING = 0.1 * WEIGHT_UNIT
LENGTH_EXPONENT = 2 / 3


def linear(rows: Rows, values: Sequence[float], offsets: Sequence[float]) -> Terms:
    """Bernoulli, multinomial and GDA: a weight for each feature and class."""
    pairs = list(zip(rows, values, strict=True))
    return list(offsets), [[row[column] * value for row, value in pairs] for column in range(len(offsets))]


def dcm(rows: Rows, values: Sequence[float], priors_then_totals: Sequence[float]) -> Terms:
    """The normaliser grows with the message's length, so each occurrence carries an equal share of it."""
    classes, length = len(priors_then_totals) // 2, sum(values)
    pairs = list(zip(rows, values, strict=True))
    terms = []
    for column, total in enumerate(priors_then_totals[classes:]):
        share = (lgamma(total) - lgamma(total + length)) / length if length else 0.0
        terms.append([lgamma(row[column] + count) - lgamma(row[column]) + count * share for row, count in pairs])
    return list(priors_then_totals[:classes]), terms


def gaussian(rows: Rows, values: Sequence[float], priors: Sequence[float]) -> Terms:
    """A row holds each class's mean, then each class's variance."""
    classes = len(priors)
    terms = []
    for column in range(classes):
        bells = [(row[column], row[classes + column], value) for row, value in zip(rows, values, strict=True)]
        terms.append([-((value - mean) ** 2 / spread + log(tau * spread)) / 2 for mean, spread, value in bells])
    return list(priors), terms


def adaptive(rows: Rows, features: int, totals: Sequence[float], alpha: float) -> Terms:
    """Each class against all the others together. `features` counts unknown ones too."""
    smoothing, scale = ADAPTIVE_SMOOTHING * alpha, max(features, 1) ** -LENGTH_EXPONENT
    everywhere = list(map(sum, rows))
    terms: list[list[float]] = []
    for column in range(len(totals)):
        if column == 1 and len(totals) == 2:
            terms.append([-term for term in terms[0]])
            break
        own, other = size_corrections(totals[column], sum(totals) - totals[column])
        ratios = [
            log((row[column] * own + smoothing) / ((total - row[column]) * other + smoothing))
            for row, total in zip(rows, everywhere, strict=True)
        ]
        terms.append([ratio * abs(ratio) * scale for ratio in ratios])
    return [0.0] * len(totals), terms


def margin(scores: Sequence[float], column: int) -> float:
    """Half the lead of a class over its best rival; with two classes, simply its score."""
    rivals = [*scores[:column], *scores[column + 1 :]]
    return (scores[column] - max(rivals)) / 2 if rivals else scores[column]


def size_corrections(own: float, other: float) -> tuple[float, float]:
    """The factors that bring two totals of weight to their mean."""
    return ((own + other) / (2 * own), (own + other) / (2 * other)) if own > 0 and other > 0 else (1.0, 1.0)


def sigmoid(value: float) -> float:
    return 1 / (1 + exp(-value)) if value >= 0 else exp(value) / (1 + exp(value))


def log_sum_exp(values: Sequence[float]) -> float:
    largest = max(values)
    return largest + log(sum(exp(value - largest) for value in values))
