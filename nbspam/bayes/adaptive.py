"""The default classifier: naive Bayes on presence, learning most from the messages that it predicts worst."""

from __future__ import annotations

from math import exp, fsum, log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from nbspam.bayes.arrays import Array

    Weights = Array | list[Sequence[float]]  # Of one message: a row a feature, and zeros if it is unknown.

# Weights are whole numbers, with this many to one unit.
WEIGHT_UNIT = 4096
_SMOOTHING = 0.1 * WEIGHT_UNIT
LENGTH_EXPONENT = 2 / 3
_WANTED_MARGIN = 2.5
_MIN_SURPRISE = 0.005
_GAIN = 36
# A label that the model flatly contradicts is a slip, or is about one sender, so it teaches the words little.
_CONTRADICTING_MARGIN, _CONTRADICTION_SLOPE, MIN_BELIEF = -3.5, 3.0, 0.02


def terms(rows: Sequence[Sequence[float]], features: int, totals: Sequence[float], alpha: float) -> list[list[float]]:
    """What each row of weights adds to each class's score, in plain Python. `features` counts unknown ones too."""
    smoothing, scale = _SMOOTHING * alpha, max(features, 1) ** -LENGTH_EXPONENT
    everywhere = list(map(sum, rows))
    columns: list[list[float]] = []
    two_classes = len(totals) == 2
    for column, size in enumerate(totals[:1] if two_classes else totals):
        own, other = _size_corrections(size, sum(totals) - size)
        ratios = [
            log((row[column] * own + smoothing) / ((total - row[column]) * other + smoothing))
            for row, total in zip(rows, everywhere, strict=True)
        ]
        columns.append([ratio * abs(ratio) * scale for ratio in ratios])
    if two_classes:
        columns.append([-term for term in columns[0]])
    return columns


def evidence(weights: Array, totals: Sequence[float], alpha: float) -> list[Array]:
    """`terms` in numpy, before scaling by length. With two classes, the second is left out: it is minus the first."""
    import numpy as np

    smoothing, two_classes = _SMOOTHING * alpha, len(totals) == 2
    everywhere = weights[:, 1] if two_classes else weights.sum(axis=1)
    columns = []
    for column, total in enumerate(totals[:1] if two_classes else totals):
        own, other = _size_corrections(total, sum(totals) - total)
        inside = weights[:, column]
        outside = everywhere if two_classes else everywhere - inside
        ratios = np.log((inside * own + smoothing) / (outside * other + smoothing))
        columns.append(ratios * np.abs(ratios))
    return columns


def scores_of(evidence: Iterable[Array], classes: int) -> list[float]:
    scores = [float(column.sum()) * max(len(column), 1) ** -LENGTH_EXPONENT for column in evidence]
    return [scores[0], -scores[0]] if classes == 2 else scores


def class_scores(weights: Weights, totals: Sequence[float], alpha: float) -> list[float]:
    """The score of each class against all the others together."""
    if isinstance(weights, list):
        return list(map(fsum, terms(weights, len(weights), totals, alpha)))
    return scores_of(evidence(weights, totals, alpha), len(totals))


def margin(scores: Sequence[float], column: int) -> float:
    """Half the lead of a class over its best rival; with two classes, simply its score."""
    rivals = [*scores[:column], *scores[column + 1 :]]
    return (scores[column] - max(rivals)) / 2 if rivals else scores[column]


def belief_in(own_margin: float) -> float:
    """How far to believe a label, given the margin that the model had for it."""
    return max(MIN_BELIEF, sigmoid(_CONTRADICTION_SLOPE * (own_margin - _CONTRADICTING_MARGIN)))


def weigh(
    weights: Weights, totals: Sequence[float], alpha: float, column: int, trust: Callable[[float], float] = belief_in
) -> tuple[list[float], int]:
    """A message's scores, and what to add to each of its features to learn it as this class.

    `trust` takes the margin for the label, and gives the share of the full weight that the label deserves.
    """
    scores = class_scores(weights, totals, alpha)
    own_margin = margin(scores, column)
    surprise = _MIN_SURPRISE + sigmoid(_WANTED_MARGIN - own_margin)
    weight = WEIGHT_UNIT * _GAIN * surprise * trust(own_margin) * max(len(weights), 1) ** -LENGTH_EXPONENT
    return scores, max(1, round(float(weight)))


def length_scale(features: Array) -> Array:
    """What the summed evidence of messages with so many features is multiplied by."""
    scale: Array = features.clip(min=1) ** -LENGTH_EXPONENT
    return scale


def _size_corrections(own: float, other: float) -> tuple[float, float]:
    """The factors that bring two totals of weight to their mean."""
    return ((own + other) / (2 * own), (own + other) / (2 * other)) if own > 0 and other > 0 else (1.0, 1.0)


# Between log-odds and probabilities, in plain Python: importing numpy takes longer than all of `classify`.


def sigmoid(value: float) -> float:
    return 1 / (1 + exp(-value)) if value >= 0 else exp(value) / (1 + exp(value))


def log_sum_exp(values: Sequence[float]) -> float:
    largest = max(values)
    return largest + log(sum(exp(value - largest) for value in values))
