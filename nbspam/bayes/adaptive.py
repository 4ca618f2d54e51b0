"""The default classifier: naive Bayes on presence, learning most from the messages that it predicts worst."""

from collections.abc import Sequence

import numpy as np

from nbspam.bayes.arrays import Array
from nbspam.bayes.plain import ADAPTIVE_SMOOTHING, LENGTH_EXPONENT, WEIGHT_UNIT, sigmoid, size_corrections

WANTED_MARGIN = 2.5
_LEAST_SURPRISE = 0.005
_GAIN = 36


def class_scores(counts: Array, totals: Sequence[float], alpha: float) -> list[float]:
    """Each class against the rest, from the weighted counts (a row a feature, zeros if unknown) of one message."""
    smoothing, scale = ADAPTIVE_SMOOTHING * alpha, max(len(counts), 1) ** -LENGTH_EXPONENT
    two_classes = len(totals) == 2
    everywhere = counts[:, 1] if two_classes else counts.sum(axis=1)
    scores = []
    for column, total in enumerate(totals[:1] if two_classes else totals):
        own, other = size_corrections(total, sum(totals) - total)
        inside = counts[:, column]
        outside = everywhere if two_classes else everywhere - inside
        ratios = np.log((inside * own + smoothing) / (outside * other + smoothing))
        scores.append(float((ratios * np.abs(ratios)).sum()) * scale)
    return [scores[0], -scores[0]] if two_classes else scores


def margin(scores: Sequence[float], column: int) -> float:
    """Half the lead of a class over its best rival; with two classes, simply its score."""
    rivals = [*scores[:column], *scores[column + 1 :]]
    return (scores[column] - max(rivals)) / 2 if rivals else scores[column]


def message_weight(margin: float, features: int) -> int:
    """What to add to the count of each feature of a message that was predicted with this margin."""
    surprise = _LEAST_SURPRISE + sigmoid(WANTED_MARGIN - margin)
    return max(1, round(float(WEIGHT_UNIT * _GAIN * surprise * max(features, 1) ** -LENGTH_EXPONENT)))
