"""What a model has learnt, and what drove one verdict."""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np

from nbspam.bayes.arrays import Array
from nbspam.features.extractor import NamingExtractor
from nbspam.features.vector import key_of
from nbspam.features.words import stemmer
from nbspam.kinds.opinion import StoredTables
from nbspam.mail.message import Message
from nbspam.model.names import feature_names
from nbspam.model.state import Model
from nbspam.scoring.verdict import Verdict, decide, starting_score
from nbspam.scoring.wording import GROUPS, STRUCTURE, Wording, group_of, is_plain
from nbspam.settings import HAM, SPAM

# A group's best features are sought among this many of the model's best, and spellings among as many of its commonest.
_CANDIDATES = 50_000
_LEAST_BITS = 0.0005  # A feature with less information than this is not worth showing.


class Profile(NamedTuple):
    """A feature by class. For a measure, the rate is its mean and the interval is that mean's."""

    messages: dict[str, int]
    rates: dict[str, float]
    intervals: dict[str, tuple[float, float]]

    def points_to(self) -> str:
        return max(self.rates, key=self.rates.__getitem__)


class RankedFeature(NamedTuple):
    name: str
    description: str
    information: float
    profile: Profile


class Term(NamedTuple):
    """What one feature adds to a score."""

    name: str
    key: int
    contribution: float
    value: float
    weight: float | None  # GDA's logistic weight.


class Reason(NamedTuple):
    """Features that say the same thing, described by the strongest of them."""

    description: str
    contribution: float  # Their sum.
    strongest: Term


class Explanation(NamedTuple):
    """The contributions and the baseline add up to `score`, which is for the first of `sides` against the second."""

    verdict: Verdict
    sides: tuple[str, str]
    score: float
    baseline: float
    evidence: list[Term]  # The strongest first.
    wording: Wording | None  # None for measures, whose names are plain already.
    opinion: str = "message"  # Or "envelope" if that decided, or "everyday" while the model awaits spam.

    def by_group(self) -> dict[str, float]:
        totals = dict.fromkeys(GROUPS, 0.0)
        for item in self.evidence:
            totals[group_of(item.name) if self.wording else STRUCTURE] += item.contribution
        return totals

    def reasons(self, sign: float) -> list[Reason]:
        """The reasons for the first of `sides` if `sign` is positive, or else for the second; the strongest first."""
        topics: dict[str, list[Term]] = {}
        for item in self.evidence:
            topics.setdefault(self.wording.topic(item.name) if self.wording else item.name, []).append(item)
        reasons = []
        for items in topics.values():
            if (total := sum(item.contribution for item in items)) * sign > 0:
                agreeing = [item for item in items if item.contribution * sign > 0]
                best = next((item for item in agreeing if not item.name.startswith("prefix:")), agreeing[0])
                reasons.append(Reason(self.wording.description(best.name) if self.wording else best.name, total, best))
        return sorted(reasons, key=lambda reason: -abs(reason.contribution))


class Ranking:
    """The features in use, by mutual information.

    With `label`, only those that point to that class. With `by_rate` as well, all of them, by their rate in it.
    """

    def __init__(self, model: Model, label: str | None = None, by_rate: bool = False, at_least: int = 0) -> None:
        self._model, self._ranked = model, list[tuple[int, str, float]]()
        self._wording, self._least_bits = Wording(str, []), 0.0 if by_rate else _LEAST_BITS
        if not model.classes:
            return
        keys, information, rates = model.kind.information(model.statistics)
        rows = np.flatnonzero(np.isin(keys, model.features_in_use())) if model.kind.needs_fit else np.arange(len(keys))
        common = rows[np.argsort(-rates.max(axis=0)[rows], kind="stable")[:_CANDIDATES]]
        merit = rates[model.classes.index(label)] if label and by_rate else information
        if label and not by_rate:
            rows = rows[rates.argmax(axis=0)[rows] == model.classes.index(label)]
        rows = rows[np.argsort(-merit[rows], kind="stable")[: max(at_least, _CANDIDATES)]]
        names = feature_names(model, keys[np.append(rows, common)].tolist())
        self._ranked = list(zip(keys[rows].tolist(), names, information[rows].tolist(), strict=False))
        chunks = [name.removeprefix("raw:") for name in names[len(rows) :] if name.startswith("raw:")]
        self._wording = Wording(stemmer(model.settings.stemmer), chunks)

    def exact(self, count: int, group: str | None = None) -> list[RankedFeature]:
        return self._described(islice(self._of_group(group), count))

    def folded(self, count: int, group: str) -> list[RankedFeature]:
        """Like `exact`, but with one feature for each topic, and only features that are plain."""
        topics: dict[str, tuple[int, str, float]] = {}
        for key, name, information in self._of_group(group):
            if len(topics) == count:
                break
            if is_plain(name) and information >= self._least_bits:
                topics.setdefault(self._wording.topic(name), (key, name, information))
        return self._described(topics.values())

    def _of_group(self, group: str | None) -> Iterator[tuple[int, str, float]]:
        return (each for each in self._ranked if group in (None, feature_group(self._model, each[1])))

    def _described(self, chosen: Iterable[tuple[int, str, float]]) -> list[RankedFeature]:
        features = list(chosen)
        found = profiles(self._model, [key for key, _, _ in features]) if features else []
        describe = str if self._model.kind.measures else self._wording.description
        return [
            RankedFeature(name, describe(name), information, profile)
            for (_, name, information), profile in zip(features, found, strict=True)
        ]


def feature_group(model: Model, name: str) -> str:
    """The Gaussian kinds' measures all describe a message's structure."""
    return STRUCTURE if model.kind.measures else group_of(name)


def explain(model: Model, raw: bytes) -> Explanation:
    kind, tables = model.kind, StoredTables(model.statistics)
    statistics = tables.statistics
    extractor, message = NamingExtractor(kind.feature_spec), Message(raw)
    vector = extractor.vector(message)
    scores = kind.score(statistics, vector)
    verdict, classes = decide(model, tables, vector, scores), model.classes
    if kind.everyday and starting_score(model, tables, vector) is not None:
        classes, scores = [HAM, SPAM], [-verdict.score, verdict.score]
        keys, offsets, columns, opinion = kind.everyday.starting_terms(tables, vector)
    elif len(classes) < 2:
        return Explanation(verdict, (SPAM, HAM), 0.0, 0.0, [], None)
    else:
        keys, offsets, columns, opinion = kind.terms(statistics, vector)
    # Spam against its best rival, or else the best class against the next.
    first, second, *_ = sorted(range(len(scores)), key=lambda column: (classes[column] != SPAM, -scores[column]))
    names = kind.measures or {key_of(name): name for name in extractor.names(message)}
    evidence = map(
        Term,
        [names[key] for key in keys],
        keys,
        map(kind.scale.lead, columns[first], columns[second]),
        vector.values_of(keys),
        kind.feature_weights(statistics, keys, first, second) or repeat(None),
    )
    lead = kind.scale.lead(scores[first], scores[second])
    score = verdict.score if SPAM in classes else lead
    # Spam's score is against all its rivals, so the baseline also holds what those beyond the best take from it.
    baseline = kind.scale.lead(offsets[first], offsets[second]) + score - lead
    ranked = sorted(evidence, key=lambda item: (-abs(item.contribution), item.name))
    wording = None if kind.measures else Wording(stemmer(model.settings.stemmer), _chunks(message))
    return Explanation(verdict, (classes[first], classes[second]), score, baseline, ranked, wording, opinion)


def profiles(model: Model, keys: list[int]) -> list[Profile]:
    def by_class(values: Array) -> list[dict[str, Any]]:
        return [dict(zip(model.classes, column, strict=True)) for column in np.moveaxis(values, 1, 0).tolist()]

    messages, rates, low, high = model.kind.rates(model.statistics.with_base(), keys)
    return list(map(Profile, by_class(messages), by_class(rates), by_class(np.stack([low, high], axis=-1))))


def _chunks(message: Message) -> Iterable[str]:
    return dict.fromkeys(f"{message.subject} {message.content.text}".split()[:_CANDIDATES])
