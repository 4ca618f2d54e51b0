"""From each class's score to a verdict, in plain Python."""

from __future__ import annotations

import math

from nbspam.bayes.adaptive import log_sum_exp, sigmoid
from nbspam.features.origin import PASS
from nbspam.kinds.opinion import StoredTables
from nbspam.model.conversations import CORRESPONDENT, REPLY
from nbspam.model.senders import TYPED
from nbspam.settings import HAM, MIN_MESSAGES, SPAM, UNSURE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from nbspam.features.origin import Origin
    from nbspam.features.vector import FeatureVector
    from nbspam.kinds.kind import Kind
    from nbspam.kinds.opinion import BatchScorer, Tables
    from nbspam.model.senders import Rule
    from nbspam.model.state import Model


# The plain and the numpy formulas add in different orders; rounding makes them give the same verdict.
_SCORE_DECIMALS = 9
TOO_LITTLE_TRAINING = "too-little-training"
# Why a score was overruled.
_ALLOWED = "its sender is allowed; `nbspam allow` lists those who are"
_BLOCKED = "its sender is blocked; `nbspam block` lists those who are"
_CORRECTED = "you have corrected this message, or a near-copy from the same sender"
_LIKE_EVERYDAY_MAIL = "it is unfamiliar: unlike your good mail, but like the everyday mail that other people get"
_NEW_LANGUAGE = "it is unfamiliar: no good mail has been in its language, and its sender passed authentication"
_TIES = {
    REPLY: "it answers a message that you sent, so it is never junked",
    CORRESPONDENT: "it is from an address that you have written to, so it is never junked",
}
# The word that our header gives for each of those as its `reason`.
_REASON_WORDS = {
    _ALLOWED: "allowed",
    _BLOCKED: "blocked",
    _CORRECTED: "corrected",
    _LIKE_EVERYDAY_MAIL: "unfamiliar",
    _NEW_LANGUAGE: "unfamiliar",
    **{reason: tie for tie, reason in _TIES.items()},
}


class Verdict:
    """`label` is a class or "unsure". `score` rises with spamminess. `reason` says what overruled it, if anything."""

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


def spam_score(kind: Kind, scores: Mapping[str, float]) -> float:
    if SPAM not in scores or len(scores) < 2:
        return 0.0
    return _rounded(kind.scale.lead_over_rest(list(scores.values()), list(scores).index(SPAM)))


def reason_word(verdict: Verdict) -> str | None:
    return _REASON_WORDS.get(verdict.reason, TOO_LITTLE_TRAINING) if verdict.reason else None


def training_shortfall(model: Model, for_mail: bool = True) -> str | None:
    """Why the model has learnt too little to judge, if it has. For mail, the built-in counts can stand in for spam."""
    counts = model.known_messages()
    spam = counts.pop(SPAM, 0)
    # A model that only sorts good mail needs enough of its two largest classes, and any other enough spam and ham.
    only_sorts = not spam and len(counts) > 1
    sides = sorted(counts.values())[-2:] if only_sorts else [spam, sum(counts.values())]
    if min(sides) >= MIN_MESSAGES or (for_mail and model.awaits_spam()):
        return None
    learnt = ", ".join(f"{count} {name}" for name, count in (model.base or model).message_counts().items())
    needed = HAM if for_mail and model.kind.everyday and sides[0] == spam else "of each"
    return f"too little training: the model has learnt {learnt}, and needs {MIN_MESSAGES} {needed}"


def starting_score(model: Model, tables: Tables, vector: FeatureVector) -> float | None:
    """What replaces the score of mail while the model awaits spam."""
    if not (model.kind.everyday and vector.origin.is_mail and model.awaits_spam()):
        return None
    return _rounded(model.kind.everyday.starting_score(tables, vector))


def decide(model: Model, tables: Tables, vector: FeatureVector, scores: Sequence[float]) -> Verdict:
    by_class = dict(zip(model.classes, scores, strict=True))
    shares = _shares_of_good_classes(model, by_class)
    verdict = _by_score(model, by_class, shares, starting_score(model, tables, vector))
    origin = vector.origin
    if shortfall := training_shortfall(model, origin.is_mail):
        verdict.label, verdict.reason = UNSURE, shortfall
    elif verdict.label == SPAM and (reason := _reason_not_to_junk(model, tables, vector, verdict.score)):
        verdict.label, verdict.reason = UNSURE, reason
    # The owner's word on the sender outranks all that, and their word on this very message outranks that too.
    # But a model with too little training stays unsure of a sender who has no rule.
    likeliest_good = max(shares, key=shares.__getitem__)
    if (rule := sender_rule(model, origin)) and rule.label == HAM:
        verdict.label, verdict.reason = likeliest_good, _ALLOWED
    # A shop whose newsletter was junked may still answer a question.
    elif rule and (rule.source == TYPED or model.tie(origin) != REPLY):
        verdict.label, verdict.reason = SPAM, _BLOCKED
    corrected = model.senders.correction_of(origin)
    if not corrected and not rule:
        corrected = model.senders.correction_of_near_copy(vector)
    if corrected:
        label = corrected if corrected == SPAM or corrected in shares else likeliest_good
        if label != verdict.label and (rule or not shortfall):
            verdict.label, verdict.reason = label, _CORRECTED
    return verdict


def _shares_of_good_classes(model: Model, scores: Mapping[str, float]) -> dict[str, float]:
    """The probability of each class but spam, given that the message is not spam."""
    temperature = model.kind.scale.temperature(model.calibration)
    others = {name: _rounded(value) * temperature for name, value in scores.items() if name != SPAM} or {HAM: 0.0}
    total = log_sum_exp(list(others.values()))
    return {name: math.exp(value - total) for name, value in others.items()}


def _by_score(model: Model, scores: Mapping[str, float], shares: dict[str, float], starting: float | None) -> Verdict:
    if starting is None and len(scores) < 2:
        return Verdict(UNSURE, 0.0, dict.fromkeys(model.message_counts(), 0.5))
    likeliest_good = max(shares, key=shares.__getitem__)
    if starting is None and SPAM not in scores:
        return Verdict(likeliest_good, 0.0, shares)
    score = spam_score(model.kind, scores) if starting is None else starting
    # While the model awaits spam, its calibration is for starting scores. A plain text has none, so it needs the other.
    calibration = model.own_calibration if starting is None and model.awaits_spam() else model.calibration
    log_odds = model.kind.scale.log_odds(score, calibration)
    probabilities = {name: share * sigmoid(-log_odds) for name, share in shares.items()} | {SPAM: sigmoid(log_odds)}
    ham_threshold, spam_threshold = calibration.thresholds(model.settings)
    if score >= spam_threshold:
        label = SPAM
    elif score < ham_threshold:
        label = likeliest_good
    else:
        label = UNSURE
    return Verdict(label, score, dict(sorted(probabilities.items())))


def _reason_not_to_junk(model: Model, tables: Tables, vector: FeatureVector, score: float) -> str | None:
    everyday, origin = model.kind.everyday, vector.origin
    if tie := model.tie(origin):
        return _TIES[tie]
    # A threshold that the owner has fixed may be so low that it junks mail which is like their own.
    if not everyday or not origin.is_mail or score < model.calibration.ham_threshold:
        return None
    if not everyday.agrees(tables, vector, math.inf if model.awaits_spam() else score):
        return _LIKE_EVERYDAY_MAIL
    # Without a pass, mail in a language that only spam has used is nearly always spam.
    if origin.authentication() == PASS and everyday.is_in_new_language(tables, vector):
        return _NEW_LANGUAGE
    return None


def sender_rule(model: Model, origin: Origin) -> Rule | None:
    """The owner's rule for the sender, or else one that was typed into the base."""
    rule = model.senders.rule_for(origin) if model.senders else None
    if not rule and model.base and model.base.senders:
        rule = model.base.senders.rule_for(origin, only_typed=True)
    return rule


def _rounded(score: float) -> float:
    return round(score, _SCORE_DECIMALS) + 0.0  # Adding 0.0 turns -0.0 into 0.0.


class Scorer:
    """Every verdict comes from one of these. The three ways to make one give the same verdicts."""

    def __init__(self, model: Model, class_scores: BatchScorer | None = None, tables: Tables | None = None) -> None:
        """Ready at once, and without numpy. A learner gives its own `class_scores` and `tables`."""
        self.model = model
        self._tables = tables or StoredTables(model.statistics)
        statistics = self._tables.statistics
        self._class_scores = class_scores or (lambda vectors: [model.kind.score(statistics, each) for each in vectors])

    @classmethod
    def for_many(cls, model: Model) -> Scorer:
        """A scorer that is slow to make, and then quick for each message."""
        tables = StoredTables(model.statistics, in_bulk=True)
        return cls(model, model.kind.batch_scorer(tables.statistics), tables)

    def with_model(self, model: Model) -> Scorer:
        """A scorer that reuses this one's work, for a model that has the same counts."""
        return Scorer(model, self._class_scores, self._tables)

    def verdict(self, vector: FeatureVector) -> Verdict:
        return self.verdicts([vector])[0]

    def verdicts(self, vectors: Sequence[FeatureVector]) -> list[Verdict]:
        scores = self._class_scores(vectors)
        return [decide(self.model, self._tables, vector, own) for own, vector in zip(scores, vectors, strict=True)]
