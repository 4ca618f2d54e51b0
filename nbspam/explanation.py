"""What a model has learnt, and what drove one verdict."""

from typing import NamedTuple

import numpy as np

from nbspam.bayes.arrays import Array, Floats
from nbspam.bayes.information import presence_belief, presence_information
from nbspam.learning.fitting import measure_bells, measure_information
from nbspam.mail.message import Message
from nbspam.model.counts import Counts
from nbspam.model.names import feature_names
from nbspam.model.state import Model
from nbspam.settings import MEASURE_KINDS, SPAM
from nbspam.text.features import Extractor
from nbspam.text.keys import key_of
from nbspam.text.measures import MEASURES
from nbspam.verdict import Verdict, class_scores, decide, score_terms

_NORMAL_95 = 1.959964


class Profile(NamedTuple):
    """A feature by class. For a measure, the rate is its mean and the interval is that mean's."""

    messages: dict[str, int]
    rates: dict[str, float]
    intervals: dict[str, tuple[float, float]]


class RankedFeature(NamedTuple):
    name: str
    information: float
    profile: Profile


class Evidence(NamedTuple):
    name: str
    contribution: float
    value: float
    weight: float | None  # GDA's logistic weight.
    profile: Profile


class Explanation(NamedTuple):
    """The contributions and the baseline add up to `score`, which is for the first of `sides` against the second."""

    verdict: Verdict
    sides: tuple[str, str]
    score: float
    baseline: float
    evidence: list[Evidence]


def top_features(model: Model, count: int, likeliest_in: str | None = None) -> list[RankedFeature]:
    """The features in use, by mutual information or by their rate in one class."""
    if not model.classes:
        return []
    if model.settings.kind in MEASURE_KINDS:
        keys = np.array([key_of(name) for name in MEASURES], dtype=np.uint64)
        information, rates = measure_information(model), measure_bells(model, np.arange(len(keys))).means_
    else:
        counts = Counts(model.counts, len(model.classes))
        keys, rates = counts.keys, counts.cells[:, 0].T
        # A slice at a time, which bounds the memory for any model.
        slices = np.array_split(rates, 1 + rates.size // 200_000, axis=1)
        sizes = np.array(model.messages, dtype=float)
        information = np.concatenate([presence_information(part, sizes, model.settings.alpha) for part in slices])
    merit = information if likeliest_in is None else rates[model.classes.index(likeliest_in)].astype(float)
    rows = np.arange(len(keys))
    if not model.settings.scores_from_counts:
        rows = rows[np.isin(keys, np.frombuffer(model.parameters.keys, dtype=np.uint64))]
    rows = rows[np.argsort(-merit[rows], kind="stable")[:count]]
    chosen = keys[rows].tolist()
    names = [MEASURES[row] for row in rows] if model.settings.kind in MEASURE_KINDS else feature_names(model, chosen)
    return list(map(RankedFeature, names, information[rows].tolist(), _profiles(model, chosen)))


def explain(model: Model, raw: bytes) -> Explanation:
    extractor, message = Extractor(model.settings), Message(raw)
    example = extractor.example(message)
    scores = class_scores(model, example)
    verdict = decide(model, scores)
    if len(model.classes) < 2:
        return Explanation(verdict, (SPAM, "ham"), 0.0, 0.0, [])
    ranked = sorted(range(len(scores)), key=lambda column: (model.classes[column] != SPAM, -scores[column]))
    first, second = ranked[:2]
    keys, _, terms = score_terms(model, example)
    share = 0.5 if model.settings.kind == "adaptive" else 1.0  # Its score is half the lead.
    contributions = share * np.subtract(terms[first], terms[second])
    score = verdict.score if SPAM in model.classes else share * (scores[first] - scores[second])
    measured = model.settings.kind in MEASURE_KINDS
    names = {key_of(name): name for name in (MEASURES if measured else extractor.names(message))}
    values = dict(zip(example.keys, example.values or (), strict=False))
    weights = model.parameters.rows(keys) if model.settings.kind == "gda" else {}
    evidence = [
        Evidence(
            names[key],
            part,
            values.get(key, 1),
            weights[key][first] - weights[key][second] if weights else None,
            profile,
        )
        for key, part, profile in zip(keys, contributions.tolist(), _profiles(model, keys), strict=True)
    ]
    evidence.sort(key=lambda item: (-abs(item.contribution), item.name))
    sides = model.classes[first], model.classes[second]
    return Explanation(verdict, sides, score, score - float(contributions.sum()), evidence)


def _profiles(model: Model, keys: list[int]) -> list[Profile]:
    sizes, classes = np.array(model.messages, dtype=float), len(model.classes)
    if model.settings.kind in MEASURE_KINDS:
        columns = {key_of(name): column for column, name in enumerate(MEASURES)}
        bells = measure_bells(model, np.array([columns[key] for key in keys], dtype=int))
        reach = _NORMAL_95 * np.sqrt(bells.variances_ / sizes[:, None])
        holders: Array = np.repeat(np.array(model.messages)[:, None], len(keys), axis=1)
        rates: Floats = bells.means_
        low, high = rates - reach, rates + reach
    else:
        rows = model.counts.rows(keys)
        holders = np.array([rows[key][:classes] for key in keys], dtype=int).reshape(len(keys), classes).T
        belief = presence_belief(holders, sizes, model.settings.alpha)
        rates, (low, high) = belief.mean(), belief.interval()

    def by_class(values: Array) -> list[dict[str, object]]:
        return [dict(zip(model.classes, column, strict=True)) for column in np.moveaxis(values, 1, 0).tolist()]

    return list(map(Profile, by_class(holders), by_class(rates), by_class(np.stack([low, high], axis=-1))))  # type: ignore[arg-type]
