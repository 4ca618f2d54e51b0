"""From a message's features to a verdict, in plain Python."""

from __future__ import annotations

import math

from nbspam.bayes import plain
from nbspam.errors import ModelError
from nbspam.settings import HAM, SPAM, UNSURE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from nbspam.model.state import Model
    from nbspam.text.features import Example

FEWEST_MESSAGES = 15
# The plain and the numpy formulas add in different orders; rounding makes them give the same verdict.
_SCORE_DECIMALS = 9


class Verdict:
    """`label` is a class or "unsure". `score` rises with spamminess. `reason` says why a filter could not judge."""

    __slots__ = ("label", "probabilities", "reason", "score")

    def __init__(self, label: str, score: float, probabilities: dict[str, float], reason: str | None = None) -> None:
        self.label = label
        self.score = score
        self.probabilities = probabilities
        self.reason = reason

    def __repr__(self) -> str:
        return f"Verdict({self.label!r}, {self.score!r}, {self.probabilities!r}, reason={self.reason!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Verdict) and all(
            getattr(self, name) == getattr(other, name) for name in self.__slots__
        )


def undecided(reason: str) -> Verdict:
    return Verdict(UNSURE, 0.0, {HAM: 0.5, SPAM: 0.5}, reason)


def score_terms(model: Model, example: Example) -> tuple[list[int], list[float], list[list[float]]]:
    """The keys that the model knows; each class's constant; and each class's term for each of those keys."""
    settings = model.settings
    if settings.scores_from_counts:
        found = model.counts.rows(example.keys, first_column=len(model.classes))
        return list(found), *plain.adaptive(list(found.values()), len(example.keys), model.totals, settings.alpha)
    found = model.parameters.rows(example.keys)
    rows = list(found.values())
    if settings.kind == "adaptive":
        return list(found), *plain.adaptive(rows, len(rows), model.constants, settings.alpha)
    values: Sequence[float] = [1] * len(rows)
    if example.values is not None:
        values = list(map(dict(zip(example.keys, example.values, strict=True)).__getitem__, found))
    formula = {"dcm": plain.dcm, "gaussian": plain.gaussian}.get(settings.kind, plain.linear)
    return list(found), *formula(rows, values, model.constants)


def class_scores(model: Model, example: Example) -> list[float]:
    try:
        _, constants, terms = score_terms(model, example)
        scores = [constant + math.fsum(column) for constant, column in zip(constants, terms, strict=True)]
        if all(map(math.isfinite, scores)):
            return scores
    except (ValueError, ArithmeticError):
        pass
    raise ModelError("the model's parameters are damaged; restore a backup or run `nbspam train --rebuild`")


def spam_score(model: Model, scores: Sequence[float]) -> float:
    column = model.spam_column()
    if column is None:
        return 0.0
    rivals = [*scores[:column], *scores[column + 1 :]]
    adaptive = model.settings.kind == "adaptive"
    score = plain.margin(scores, column) if adaptive else scores[column] - plain.log_sum_exp(rivals)
    return round(score, _SCORE_DECIMALS) + 0.0


def training_shortfall(model: Model) -> str | None:
    """Why the model has learnt too little to judge, if it has."""
    counts = dict(zip(model.classes, model.messages, strict=True))
    spam = counts.pop(SPAM, 0)
    sides = sorted(counts.values())[-2:] if not spam and len(counts) > 1 else [spam, sum(counts.values())]
    if min(sides) >= FEWEST_MESSAGES:
        return None
    learnt = ", ".join(f"{count} {name}" for name, count in message_counts(model).items())
    return f"too little training: the model has learnt {learnt}, and needs {FEWEST_MESSAGES} of each"


def message_counts(model: Model) -> dict[str, int]:
    """Messages by class. A model of fewer than two classes shows what it lacks."""
    counts = {name: count for name, count in zip(model.classes, model.messages, strict=True) if count}
    for name in (SPAM, HAM):
        if len(counts) < 2:
            counts.setdefault(name, 0)
    return dict(sorted(counts.items()))


def decide(model: Model, scores: Sequence[float]) -> Verdict:
    reason = training_shortfall(model)
    if len(model.classes) < 2:
        return Verdict(UNSURE, 0.0, dict.fromkeys(message_counts(model), 0.5), reason)
    score, calibration = spam_score(model, scores), model.calibration
    calibrated = model.settings.kind == "adaptive"
    temperature = calibration.temperature if calibrated else 1.0
    others = {
        name: round(value, _SCORE_DECIMALS) * temperature
        for name, value in zip(model.classes, scores, strict=True)
        if name != SPAM
    }
    label, total = max(others, key=others.__getitem__), plain.log_sum_exp(list(others.values()))
    probabilities = {name: math.exp(value - total) for name, value in others.items()}
    if SPAM in model.classes:
        log_odds = calibration.slope * score + calibration.intercept if calibrated else score
        probabilities = {name: share * plain.sigmoid(-log_odds) for name, share in probabilities.items()}
        probabilities[SPAM] = plain.sigmoid(log_odds)
        ham_threshold, spam_threshold = model.thresholds()
        label = SPAM if score >= spam_threshold else label if score < ham_threshold else UNSURE
    return Verdict(UNSURE if reason else label, score, dict(sorted(probabilities.items())), reason)
