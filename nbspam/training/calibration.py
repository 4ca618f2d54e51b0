"""A model's calibration and thresholds, from the scores in its log."""

import math

import numpy as np

from nbspam.bayes.arrays import Array, Floats
from nbspam.bayes.calibration import Line, budget_threshold, fit_logistic, recency_weights
from nbspam.kinds import envelope
from nbspam.kinds.statistics import Calibration
from nbspam.model.log import DISCARDED, DISPUTED, REPEAT, UNFAMILIAR, MessageLog, Record, latest_records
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


def calibrate(model: Model, log: MessageLog) -> Calibration:
    """Also fits the shift of the envelope's opinion."""
    records = [*(latest_records(model.base, _BASE_MESSAGES) if model.base else ()), *log.records.values()]
    records = [record for record in records if not record.flags & REPEAT]
    # The same share of each side, so that one which stopped arriving long ago is still there.
    share = min(1 - _WARM_UP_SHARE, _RECENT_MESSAGES / max(len(records), 1))
    labelled = [record for record in records if record.label]
    scores, envelope_scores, spam, weights = _held_out(_without_handful(labelled), share)
    if model.kind.envelope:
        model.statistics.envelope_shift = envelope.fit_shift(scores, envelope_scores, spam)
    scores = envelope.combined(model.statistics, scores, envelope_scores)
    axis, prior = model.kind.calibration_axis(scores), [Line(*each) for each in model.kind.calibration_prior]

    tested = min(spam.sum(), (~spam).sum()) >= _MIN_SCORES
    line = prior[0]
    if tested:
        # Doubted mail holds the hardest ham, and like the rest it counts towards the budget as its chance of being ham.
        set_aside = [each for each in records if not each.label and not each.flags & UNFAMILIAR]
        doubted, discarded = _latest(
            np.array([(each.spam_score, each.flags & DISCARDED) for each in set_aside]).reshape(-1, 2), share
        ).T
        all_scores = np.append(axis, model.kind.calibration_axis(doubted))
        all_spam = np.append(spam, np.ones(len(doubted), dtype=bool))
        all_weights = np.append(weights, recency_weights(len(doubted)))
        # An owner who answers doubted ham and deletes doubted spam labels only the ham. Alone, that skews the line.
        fitted = np.append(np.ones(len(axis), dtype=bool), discarded > 0)
        is_contradicted = np.where(spam, -axis, axis) > model.kind.contradicting_score
        guessed = np.append(is_contradicted, discarded > 0)
        line = fit_logistic(
            all_scores[fitted], all_spam[fitted], all_weights[fitted], prior[0], prior[1], guessed[fitted]
        )
        threshold = budget_threshold(all_scores, all_spam, all_weights, line, model.settings.max_false_alarms)
    else:
        # One class was learnt after all of the other, and the scores lean its way.
        usual_spam = float(np.quantile(axis[spam], 0.25)) if spam.any() else 0.0
        threshold = max(_score_at(line, _UNTESTED_SPAM_LOG_ODDS), usual_spam)
    on_axis = _score_at(line, _HAM_LOG_ODDS), max(threshold, _score_at(line, 0))
    ham_threshold, spam_threshold = model.kind.thresholds(*on_axis, scores[~spam])

    trust = _trust(model)
    temperature = _temperature(_latest(np.array([record.lead for record in records]), share))
    calibration = Calibration(line.slope * trust, line.intercept * trust, temperature, spam_threshold, ham_threshold)
    if tested:
        # The figures leave nothing out.
        scores, envelope_scores, spam, weights = _held_out(labelled, share)
        called = (
            envelope.combined(model.statistics, scores, envelope_scores) >= calibration.thresholds(model.settings)[1]
        )
        calibration.expected_catch = float(np.average(called[spam], weights=weights[spam]))
        calibration.expected_false_alarms = float(np.average(called[~spam], weights=weights[~spam]))
        calibration.messages_tested, calibration.spam_tested = float(len(scores)), float(spam.sum())
    return calibration


def _without_handful(records: list[Record]) -> list[Record]:
    disputed: dict[bool, list[tuple[float, int]]] = {True: [], False: []}
    for place, record in list(enumerate(records))[-_RECENT_MESSAGES:]:
        if record.flags & DISPUTED:
            disputed[record.label == SPAM].append((abs(record.spam_score), place))
    left_out = {place for side in disputed.values() for _, place in sorted(side)[-_HANDFUL:]}
    return [record for place, record in enumerate(records) if place not in left_out]


def _held_out(records: list[Record], share: float) -> tuple[Floats, Floats, Array, Floats]:
    """Of the latest on each side: the whole message's score, the envelope's, whether it is spam, and its weight."""
    every_score = np.array([(record.spam_score, record.envelope_score) for record in records]).reshape(-1, 2)
    is_spam = np.array([record.label == SPAM for record in records], dtype=bool)
    sides = [_latest(every_score[side], share) for side in (~is_spam, is_spam)]
    scores, envelope_scores = np.concatenate(sides).T
    weights = np.concatenate([recency_weights(len(side)) for side in sides])
    return scores, envelope_scores, np.arange(len(scores)) >= len(sides[0]), weights


def _latest(values: Floats, share: float) -> Floats:
    values = values[int(len(values) * (1 - share)) :]
    return values[~np.isnan(values if values.ndim == 1 else values[:, 0])]


def _score_at(line: Line, log_odds: float) -> float:
    return (log_odds - line.intercept) / line.slope


def _trust(model: Model) -> float:
    """Scores from a handful of messages are as large as any, and mean much less."""
    counts = model.known_messages()
    return min(1.0, min(counts.pop(SPAM, 0), sum(counts.values())) / MIN_MESSAGES) ** 2


def _temperature(leads: Floats) -> float:
    return fit_logistic(leads, np.ones(len(leads), dtype=bool), recency_weights(len(leads)), *_TEMPERATURE_PRIOR).slope
