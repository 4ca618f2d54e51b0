"""The default classifier: naive Bayes on presence, learning most from the messages that it predicts worst."""

from collections.abc import Iterable, Sequence

import numpy as np

from nbspam.bayes.arrays import Array
from nbspam.bayes.plain import ADAPTIVE_SMOOTHING, LENGTH_EXPONENT, WEIGHT_UNIT, sigmoid, size_corrections

WANTED_MARGIN = 2.5
_LEAST_SURPRISE = 0.005
_GAIN = 36


def class_scores(counts: Array, totals: Sequence[float], alpha: float) -> list[float]:
    """Each class against the rest, from the weighted counts (a row a feature, zeros if unknown) of one message."""
    return scores_of(evidence(counts, totals, alpha), len(totals))


def evidence(counts: Array, totals: Sequence[float], alpha: float) -> list[Array]:
    """What each feature says for each class. With two classes, the second's is the negative and is left out."""
    smoothing, two_classes = ADAPTIVE_SMOOTHING * alpha, len(totals) == 2
    everywhere = counts[:, 1] if two_classes else counts.sum(axis=1)
    columns = []
    for column, total in enumerate(totals[:1] if two_classes else totals):
        own, other = size_corrections(total, sum(totals) - total)
        inside = counts[:, column]
        outside = everywhere if two_classes else everywhere - inside
        ratios = np.log((inside * own + smoothing) / (outside * other + smoothing))
        columns.append(ratios * np.abs(ratios))
    return columns


def scores_of(evidence: Iterable[Array], classes: int) -> list[float]:
    scores = [float(column.sum()) * max(len(column), 1) ** -LENGTH_EXPONENT for column in evidence]
    return [scores[0], -scores[0]] if classes == 2 else scores


def message_weight(margin: float, features: int) -> int:
    """What to add to the count of each feature of a message that was predicted with this margin."""
    surprise = _LEAST_SURPRISE + sigmoid(WANTED_MARGIN - margin)
    return max(1, round(float(WEIGHT_UNIT * _GAIN * surprise * max(features, 1) ** -LENGTH_EXPONENT)))
