"""Which mail that merely lies in the inbox to believe.

The default kind learns most from what surprises it. So one missed spam that is learnt as ham causes more misses, and
a filter that believes its own inbox soon catches nothing.
"""

from collections.abc import Sequence

import numpy as np

from nbspam.bayes import adaptive
from nbspam.bayes.arrays import Floats
from nbspam.features.samples import Sample
from nbspam.model.log import Record
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import HAM, SPAM
from nbspam.training.learner import Learner

_CONTRADICTED_LOG_ODDS = 2.2
# A Beta prior on the share of a store's weak ham that is spam, as a mean and a number of messages.
_MISFILED_SHARE, _MISFILED_STRENGTH = 0.002, 500
_MAX_ROUNDS = 6
_SUSPECT_SCORE = -1.0
_NEGLIGIBLE_SHARE = 0.003
_EQUAL_WEIGHT = adaptive.WEIGHT_UNIT / 4
# How much a label counts for when it is only where the message lies.
_TRUST_IN_INBOX = 0.25


def as_junked(learner: Learner, sample: Sample) -> Sample:
    """A message that the filter itself put in Junk. A false alarm that had any weight would bring more."""
    is_divided = learner.model.kind.is_divided(learner.accumulator, sample.vector)
    return sample._replace(trust=0.0) if is_divided else sample


def admit(learner: Learner, samples: Sequence[Sample]) -> None:
    """Learn as ham those that the filter does not doubt, and set the rest aside."""
    learner.refresh()
    model, believed = learner.model, []
    can_judge = model.spam_column() is not None or model.awaits_spam()
    for sample in samples:
        if not can_judge or not model.kind.doubts(learner.spam_score(sample), model.calibration):
            believed.append(sample._replace(trust=_TRUST_IN_INBOX))
        elif sample.identity not in learner.log.records:
            learner.set_aside(sample)
    learner.learn_all(believed)


def set_aside(learner: Learner, sample: Sample) -> None:
    """Whatever its score."""
    if learner.label_of(sample.identity):
        learner.withdraw(sample)
    learner.refresh()
    if sample.identity in learner.log.records:
        learner.note_doubt(sample, learner.spam_score(sample))
    else:
        learner.set_aside(sample)


def withdraw_contradicted(learner: Learner, samples: Sequence[Sample]) -> None:
    """Judge each of some learnt weak ham by all the rest."""
    if not samples or not (learner.model.awaits_spam() or _can_review(learner)):
        return
    for sample in samples:
        record = learner.log.records[sample.identity]
        learner.withdraw(sample)
        score = learner.spam_score(sample)
        if learner.model.kind.log_odds(score, learner.model.calibration) < _CONTRADICTED_LOG_ODDS:
            learner.reinstate(sample, record)
        else:
            learner.note_doubt(sample, score)


def withdraw_misfiled(learner: Learner, samples: Sequence[Sample]) -> list[Sample]:
    """Find the spam among weak ham that was learnt on trust. The rest is left exactly as it was.

    Misfiled messages vouch for each other, so all the suspects are taken out together, and come back only as the rest
    clears them. The first suspects are those that surprised the model as it learnt them.
    """
    if learner.model.awaits_spam():
        # The built-in counts alone would convict a whole run of good mail, so here each message vouches for its like.
        withdraw_contradicted(learner, [each for each in samples if learner.log.records[each.identity].everyday_weight])
        return []
    if not _can_review(learner):
        return []
    records = {sample.identity: learner.log.records[sample.identity] for sample in samples}
    suspects: list[Sample] = []
    for number in range(_MAX_ROUNDS):
        learnt = [sample for sample in samples if learner.label_of(sample.identity)]
        if number:
            found = [sample for sample in learnt if _unweighted_score(learner, sample) > 0]
        else:
            found = [sample for sample in learnt if not records[sample.identity].spam_score < _SUSPECT_SCORE]
        for sample in found:
            learner.withdraw(sample)
        before, suspects = len(suspects), suspects + found
        suspects = _reinstate_cleared(learner, suspects, records)
        if len(suspects) - before <= _NEGLIGIBLE_SHARE * len(samples):
            break
    return suspects


def _reinstate_cleared(learner: Learner, suspects: list[Sample], records: dict[int, Record]) -> list[Sample]:
    """Return the rest. Each one that goes back may clear others."""
    while suspects:
        scores = np.array([learner.spam_score(sample) for sample in suspects])
        log_odds = learner.model.kind.calibration_prior[0][0] * scores
        misfiled = _chances_misfiled(log_odds, len(records)) > 0.5
        for sample, score, is_misfiled in zip(suspects, scores.tolist(), misfiled, strict=True):
            if is_misfiled:
                learner.note_doubt(sample, score)
            else:
                learner.reinstate(sample, records[sample.identity])
        suspects = [sample for sample in suspects if not learner.label_of(sample.identity)]
        if misfiled.all():
            break
    return suspects


def _can_review(learner: Learner) -> bool:
    """Leaving one message out must not need a new fit."""
    model = learner.model
    if model.kind.needs_fit or not {SPAM, HAM} <= set(model.classes) or training_shortfall(model, for_mail=False):
        return False
    learner.refresh()
    return HAM in model.classes and SPAM in model.classes


def _unweighted_score(learner: Learner, sample: Sample) -> float:
    """Spam's margin for a learnt ham by all the other messages, each counting the same, so that none can sway it."""
    counts, model = learner.accumulator.counts, learner.model
    rows, ham = counts.find(sample.vector.key_array()), model.classes.index(HAM)
    frequencies = counts.class_frequencies[rows[rows >= 0]].astype(float)
    frequencies[:, ham] = (frequencies[:, ham] - 1).clip(min=0)
    scores = adaptive.class_scores(frequencies * _EQUAL_WEIGHT, model.messages, 1.0)
    return adaptive.margin(scores, model.classes.index(SPAM))


def _chances_misfiled(log_odds: Floats, messages: int) -> Floats:
    """By expectation-maximisation over the share that is misfiled: in a tidy store, it takes far more to convict."""
    odds, share = np.exp(log_odds.clip(-50, 50)), 0.1
    for _ in range(20):
        chances: Floats = share * odds / (share * odds + 1 - share)
        share = (chances.sum() + _MISFILED_SHARE * _MISFILED_STRENGTH) / (messages + _MISFILED_STRENGTH)
    return chances
