"""What a model has learnt, and what drove one verdict."""

from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from nbspam.bayes.arrays import Array
from nbspam.features.extractor import NamingExtractor
from nbspam.features.keys import key_of
from nbspam.kinds.opinion import StoredTables
from nbspam.mail.message import Message
from nbspam.model.names import feature_names
from nbspam.model.state import Model
from nbspam.scoring.verdict import Verdict, decide, starting_score
from nbspam.settings import HAM, SPAM


class Profile(NamedTuple):
    """A feature by class. For a measure, the rate is its mean and the interval is that mean's."""

    messages: dict[str, int]
    rates: dict[str, float]
    intervals: dict[str, tuple[float, float]]

    def points_to(self) -> str:
        return max(self.rates, key=self.rates.__getitem__)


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
    opinion: str = "message"  # Or "envelope" if that decided, or "everyday" while the model awaits spam.


def top_features(model: Model, count: int, label: str | None = None, by_rate: bool = False) -> list[RankedFeature]:
    """The features in use, by mutual information. `label` keeps those that point to a class, or ranks by rate in it."""
    if not model.classes:
        return []
    keys, information, rates = model.kind.ranking(model.statistics)
    wanted, merit = (
        np.isin(keys, model.features_in_use()) if model.kind.needs_fit else np.full(len(keys), True),
        information,
    )
    if label and by_rate:
        merit = rates[model.classes.index(label)]
    elif label:
        wanted &= rates.argmax(axis=0) == model.classes.index(label)
    rows = np.flatnonzero(wanted)
    rows = rows[np.argsort(-merit[rows], kind="stable")[:count]]
    chosen = keys[rows].tolist()
    return list(map(RankedFeature, feature_names(model, chosen), information[rows].tolist(), _profiles(model, chosen)))


def explain(model: Model, raw: bytes) -> Explanation:
    kind, tables = model.kind, StoredTables(model.statistics)
    statistics = tables.statistics
    extractor, message = NamingExtractor(kind.feature_spec), Message(raw)
    vector = extractor.vector(message)
    scores = kind.score(statistics, vector)
    verdict, classes = decide(model, tables, vector, scores), model.classes
    if kind.everyday and starting_score(model, tables, vector) is not None:
        classes, scores = [HAM, SPAM], [-verdict.score, verdict.score]
        keys, offsets, columns, opinion = kind.everyday.terms_with_built_in(tables, vector)
    elif len(classes) < 2:
        return Explanation(verdict, (SPAM, HAM), 0.0, 0.0, [])
    else:
        keys, offsets, columns, opinion = kind.terms(statistics, vector)
    first, second, *_ = sorted(range(len(scores)), key=lambda column: (classes[column] != SPAM, -scores[column]))
    names = kind.fixed_names() or {key_of(name): name for name in extractor.names(message)}
    evidence = map(
        Evidence,
        [names[key] for key in keys],
        map(kind.lead, columns[first], columns[second]),
        vector.values_of(keys),
        kind.feature_weights(statistics, keys, first, second) or repeat(None),
        _profiles(model, keys),
    )
    lead = kind.lead(scores[first], scores[second])
    score = verdict.score if SPAM in classes else lead
    # Spam's score is against all its rivals, so the baseline also holds what those beyond the best take from it.
    baseline = kind.lead(offsets[first], offsets[second]) + score - lead
    ranked = sorted(evidence, key=lambda item: (-abs(item.contribution), item.name))
    return Explanation(verdict, (classes[first], classes[second]), score, baseline, ranked, opinion)


def _profiles(model: Model, keys: list[int]) -> list[Profile]:
    def by_class(values: Array) -> list[dict[str, Any]]:
        return [dict(zip(model.classes, column, strict=True)) for column in np.moveaxis(values, 1, 0).tolist()]

    messages, rates, low, high = model.kind.rates(model.statistics.with_base(), keys)
    return list(map(Profile, by_class(messages), by_class(rates), by_class(np.stack([low, high], axis=-1))))
