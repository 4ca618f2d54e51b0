"""A model's probabilities and thresholds, fitted to the scores that its messages had just before they were learnt."""

import math
from typing import NamedTuple

import numpy as np

from nbspam.bayes.arrays import Array, Floats
from nbspam.bayes.calibration import Line, budget_threshold, fit_logistic, recency_weights
from nbspam.kinds import opinion
from nbspam.kinds.scale import Calibration
from nbspam.model.log import Flag, MessageLog, latest_records
from nbspam.model.state import Model
from nbspam.settings import MIN_MESSAGES, SPAM

_RECENT_MESSAGES = 20_000
# A user who teaches only the filter's mistakes gives no fair sample, so this many of the base's scores come first.
_BASE_MESSAGES = 1_000
# On each side, this many of the most disputed labels are left out. So a few slips cannot move the thresholds, and a
# run of real mistakes does.
_HANDFUL = 12
_WARM_UP_SHARE = 0.1
_MIN_SCORES = 5
_TEMPERATURE_PRIOR = Line(1.0, 0.0), Line(0.5, 1e-6)
_HAM_LOG_ODDS = math.log(0.3 / 0.7)
_UNTESTED_SPAM_LOG_ODDS = math.log(99)
# What is needed of a record, as a row of an array.
_ROW = np.dtype(
    [("score", float), ("envelope", float), ("lead", float), ("flags", int), ("is_learnt", bool), ("is_spam", bool)]
)


class _HeldOut(NamedTuple):
    """The latest ham that has a score, and then the latest spam."""

    scores: Floats  # The whole message's, or the envelope's where that raises it.
    is_spam: Array
    weights: Floats


def calibrate(model: Model, log: MessageLog) -> Calibration:
    """Fit the probabilities and thresholds to the log's scores. This also sets the model's `envelope_shift`."""
    rows = _rows(model, log)
    # The same share is taken of ham and of spam, so a class that stopped arriving long ago still has scores.
    share = min(1 - _WARM_UP_SHARE, _RECENT_MESSAGES / max(len(rows), 1))
    learnt, set_aside = rows[rows["is_learnt"]], rows[~rows["is_learnt"]]
    if model.kind.envelope:
        latest = np.concatenate(_latest_by_side(learnt, share))
        model.statistics.envelope_shift = opinion.fit_shift(latest["score"], latest["envelope"], latest["is_spam"])

    held_out = _held_out(model, _without_handful(learnt), share)
    is_tested = min(held_out.is_spam.sum(), (~held_out.is_spam).sum()) >= _MIN_SCORES
    if is_tested:
        doubted = _latest(set_aside[~_has(set_aside, Flag.UNFAMILIAR)], share)
        line, threshold = _fitted_line_and_threshold(model, held_out, doubted)
    else:
        line, threshold = _prior_line_and_threshold(model, held_out)
    on_axis = _score_at(line, _HAM_LOG_ODDS), max(threshold, _score_at(line, 0))
    ham_scores = held_out.scores[~held_out.is_spam]
    ham_threshold, spam_threshold = model.kind.scale.thresholds(on_axis, ham_scores, model.settings.max_false_alarms)

    trust, temperature = _trust(model), _temperature(_latest(rows, share, "lead")["lead"])
    calibration = Calibration(line.slope * trust, line.intercept * trust, temperature, spam_threshold, ham_threshold)
    if is_tested:
        # These figures also count the disputed labels that the fit left out.
        scores, is_spam, weights = _held_out(model, _as_judged(learnt), share)
        is_junked = scores >= calibration.thresholds(model.settings)[1]
        calibration.expected_catch = float(np.average(is_junked[is_spam], weights=weights[is_spam]))
        calibration.expected_false_alarms = float(np.average(is_junked[~is_spam], weights=weights[~is_spam]))
        calibration.messages_tested, calibration.spam_tested = float(len(scores)), float(is_spam.sum())
    return calibration


def _fitted_line_and_threshold(model: Model, held_out: _HeldOut, doubted: Array) -> tuple[Line, float]:
    """The good mail that looks most like spam has been set aside, so the `doubted` rows count towards the budget."""
    scale = model.kind.scale
    axis = scale.axis(held_out.scores)
    scores = np.append(axis, scale.axis(doubted["score"]))
    is_spam = np.append(held_out.is_spam, np.ones(len(doubted), dtype=bool))
    weights = np.append(held_out.weights, recency_weights(len(doubted)))
    # Owners answer doubtful good mail and delete doubtful spam, so what was deleted is fitted as probable spam.
    is_discarded = _has(doubted, Flag.DISCARDED)
    fitted = np.append(np.ones(len(axis), dtype=bool), is_discarded)
    is_contradicted = np.where(held_out.is_spam, -axis, axis) > scale.contradicting_score
    is_guess = np.append(is_contradicted, is_discarded)
    mean, spread = map(Line._make, scale.prior)
    line = fit_logistic(scores[fitted], is_spam[fitted], weights[fitted], mean, spread, is_guess[fitted])
    return line, budget_threshold(scores, is_spam, weights, line, model.settings.max_false_alarms)


def _prior_line_and_threshold(model: Model, held_out: _HeldOut) -> tuple[Line, float]:
    """For a model with too few scores of ham or of spam, as when it learnt one class after all of the other."""
    line, spam_scores = Line(*model.kind.scale.prior[0]), held_out.scores[held_out.is_spam]
    usual_spam = float(np.quantile(model.kind.scale.axis(spam_scores), 0.25)) if len(spam_scores) else 0.0
    return line, max(_score_at(line, _UNTESTED_SPAM_LOG_ODDS), usual_spam)


def _rows(model: Model, log: MessageLog) -> Array:
    """The records whose scores are a fair test, the oldest first."""
    of_base = latest_records(model.base, _BASE_MESSAGES) if model.base else []
    fields = [
        (each.spam_score, each.envelope_score, each.lead, each.flags, bool(each.label), each.label == SPAM)
        for each in (*of_base, *log.records.values())
    ]
    rows = np.array(fields, dtype=_ROW)
    return np.compress(~_has(rows, Flag.REPEAT), rows)


def _has(rows: Array, flag: Flag) -> Array:
    return np.asarray(rows["flags"] & flag.value, dtype=bool)


def _as_judged(rows: Array) -> Array:
    """Spam that the everyday opinion would have let through is missed, whatever its score."""
    is_missed = rows["is_spam"] & _has(rows, Flag.UNFAMILIAR) & ~np.isnan(rows["score"])
    rows = rows.copy()
    rows["score"][is_missed], rows["envelope"][is_missed] = -math.inf, math.nan
    return rows


def _without_handful(rows: Array) -> Array:
    is_disputed = _has(rows, Flag.DISPUTED)
    is_disputed[:-_RECENT_MESSAGES] = False
    left_out: list[int] = []
    for is_on_side in (rows["is_spam"], ~rows["is_spam"]):
        places = np.flatnonzero(is_disputed & is_on_side)
        left_out.extend(places[np.abs(rows["score"][places]).argsort(kind="stable")[-_HANDFUL:]])
    return np.delete(rows, left_out)


def _held_out(model: Model, rows: Array, share: float) -> _HeldOut:
    ham, spam = _latest_by_side(rows, share)
    both = np.append(ham, spam)
    weights = np.append(recency_weights(len(ham)), recency_weights(len(spam)))
    return _HeldOut(opinion.combined(model.statistics, both["score"], both["envelope"]), both["is_spam"], weights)


def _latest_by_side(rows: Array, share: float) -> tuple[Array, Array]:
    return _latest(rows[~rows["is_spam"]], share), _latest(rows[rows["is_spam"]], share)


def _latest(rows: Array, share: float, needed: str = "score") -> Array:
    """Of the latest share of the rows, those that have a value in the `needed` column."""
    rows = rows[int(len(rows) * (1 - share)) :]
    return np.compress(~np.isnan(rows[needed]), rows)


def _score_at(line: Line, log_odds: float) -> float:
    return (log_odds - line.intercept) / line.slope


def _trust(model: Model) -> float:
    """Scores from a handful of messages are as large as any, and mean much less."""
    counts = model.known_messages()
    return min(1.0, min(counts.pop(SPAM, 0), sum(counts.values())) / MIN_MESSAGES) ** 2


def _temperature(leads: Floats) -> float:
    return fit_logistic(leads, np.ones(len(leads), dtype=bool), recency_weights(len(leads)), *_TEMPERATURE_PRIOR).slope
