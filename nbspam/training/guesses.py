"""Which mail that merely lies in the inbox to learn as ham, and which to set aside.

The default kind learns most from what surprises it. So one missed spam that is learnt as ham causes more misses, and a
filter that believes its own inbox soon catches nothing.
"""

from collections.abc import Sequence

import numpy as np

from nbspam.bayes import adaptive
from nbspam.bayes.arrays import Floats
from nbspam.features.samples import Sample
from nbspam.model.log import (
    Record,
)
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import HAM, SPAM
from nbspam.training.learner import Learner

# If more than this share of the weak ham was spam, it has skewed the weights and scores of the other mail too.
_RELEARN_SHARE = 0.005
_CONTRADICTED_LOG_ODDS = 2.2
# A Beta prior on the share of a store's weak ham that is spam, as a mean and a number of messages.
_MISFILED_SHARE, _MISFILED_STRENGTH = 0.002, 500
_MAX_ROUNDS = 6
_SUSPECT_SCORE = -1.0
_NEGLIGIBLE_SHARE = 0.003
_EQUAL_WEIGHT = adaptive.WEIGHT_UNIT / 4
# The weight of a guess at ham that `_admit` accepts. Those in a collection, which is learnt on trust, count in full.
_TRUST_IN_GUESS = 0.25


def learn_with_guesses(
    learner: Learner, samples: dict[int, Sample], weak: set[int], is_collection: bool, is_old_mail: bool
) -> None:
    """Learn the samples. `weak` has the identities of those that are only guessed to be ham, and need checking."""
    unlearnt = {identity for identity in weak if not learner.label_of(identity)}
    # The model knows too little to judge a whole collection, so that is learnt on trust and reviewed afterwards.
    # Mail that the model already calls spam is held back, except in a new account or a backlog, which it judges badly.
    plainly_spam = _called_spam(learner, samples, unlearnt) if is_collection and not is_old_mail else set()
    on_trust = unlearnt - plainly_spam if is_collection else set()
    # The others are learnt last, and only if the model does not doubt them then.
    to_judge = unlearnt - on_trust
    learner.learn_all(sample for identity, sample in samples.items() if identity not in to_judge)
    if on_trust:
        misfiled = _withdraw_misfiled(learner, [samples[identity] for identity in sorted(on_trust)])
        if len(misfiled) > _RELEARN_SHARE * len(on_trust):
            learner.relearn(samples.values())
    _withdraw_contradicted(learner, [samples[identity] for identity in sorted(weak - unlearnt)])
    _admit(learner, [samples[identity] for identity in sorted(to_judge)])


def _called_spam(learner: Learner, samples: dict[int, Sample], among: set[int]) -> set[int]:
    if training_shortfall(learner.model):
        return set()
    scorer = learner.scorer()
    return {identity for identity in among if scorer.verdict(samples[identity].vector).label == SPAM}


def _admit(learner: Learner, samples: Sequence[Sample]) -> None:
    """Learn as ham those that the filter does not doubt, and set the rest aside."""
    learner.refresh()
    model, believed = learner.model, []
    can_judge = model.spam_column() is not None or model.awaits_spam()
    for sample in samples:
        if not can_judge or not model.kind.scale.doubts(learner.spam_score(sample), model.calibration):
            believed.append(sample._replace(trust=_TRUST_IN_GUESS))
        elif sample.identity not in learner.log.records:
            learner.set_aside(sample)
    learner.learn_all(believed)


def set_aside(learner: Learner, sample: Sample) -> None:
    """Set a message aside whatever its score, and unlearn it first if need be."""
    if learner.label_of(sample.identity):
        learner.withdraw(sample)
    learner.refresh()
    if sample.identity in learner.log.records:
        learner.note_doubt(sample, learner.spam_score(sample))
    else:
        learner.set_aside(sample)


def _withdraw_contradicted(learner: Learner, samples: Sequence[Sample]) -> None:
    """Judge each of these guesses at ham by all the other mail, and set aside those that are clearly spam."""
    if not samples or not (learner.model.awaits_spam() or _can_review(learner)):
        return
    for sample in samples:
        record = learner.log.records[sample.identity]
        learner.withdraw(sample)
        score = learner.spam_score(sample)
        if learner.model.kind.scale.log_odds(score, learner.model.calibration) < _CONTRADICTED_LOG_ODDS:
            learner.reinstate(sample, record)
        else:
            learner.note_doubt(sample, score)


def _withdraw_misfiled(learner: Learner, samples: Sequence[Sample]) -> list[Sample]:
    """Find the spam among weak ham that was learnt on trust. The rest is left exactly as it was.

    Misfiled messages vouch for each other, so all the suspects are taken out together, and come back only as the rest
    clears them. The first suspects are those that surprised the model as it learnt them.
    """
    if learner.model.awaits_spam():
        # Taken out together, a whole run of unusual good mail would look like spam. So each is judged by the others.
        _withdraw_contradicted(
            learner, [each for each in samples if learner.log.records[each.identity].everyday_weight]
        )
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
            # A message that had no score, which is NaN, is a suspect too.
            found = [sample for sample in learnt if not records[sample.identity].spam_score < _SUSPECT_SCORE]
        for sample in found:
            learner.withdraw(sample)
        before, suspects = len(suspects), suspects + found
        suspects = _reinstate_cleared(learner, suspects, records)
        if len(suspects) - before <= _NEGLIGIBLE_SHARE * len(samples):
            break
    return suspects


def _reinstate_cleared(learner: Learner, suspects: list[Sample], records: dict[int, Record]) -> list[Sample]:
    """Put back the suspects that the other mail clears, and return the rest. Each that goes back may clear others."""
    (prior_slope, _), _ = learner.model.kind.scale.prior
    while suspects:
        scores = np.array([learner.spam_score(sample) for sample in suspects])
        misfiled = _chances_misfiled(prior_slope * scores, len(records)) > 0.5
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
    """Whether the model can judge its own ham: it knows enough, and can leave a message out without a new fit."""
    model = learner.model
    if model.kind.needs_fit or not {SPAM, HAM} <= set(model.classes) or training_shortfall(model, for_mail=False):
        return False
    learner.refresh()  # This drops any class that has become empty.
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
    """Each suspect's chance of being spam, given the share of the store's ham that is misfiled.

    That share is estimated too, by expectation-maximisation. So in a tidy store a suspect needs a far higher score.
    """
    odds, share = np.exp(log_odds.clip(-50, 50)), 0.1
    for _ in range(20):
        chances: Floats = share * odds / (share * odds + 1 - share)
        share = (chances.sum() + _MISFILED_SHARE * _MISFILED_STRENGTH) / (messages + _MISFILED_STRENGTH)
    return chances
