"""Each protocol's scores are those of a filter that has learnt just the messages that it should have."""

from functools import partial

import pytest
from helpers import SAMPLE, extractor, topical_mail, trained

from nbspam.bulk import Workers
from nbspam.evaluation.protocols import compare, holdout, kfold, online
from nbspam.features.samples import prepare
from nbspam.mail.message import Message
from nbspam.settings import Settings
from nbspam.stores.sources import Source, Sources

# This kind's scores do not depend on the order of learning.
OPTIONS = {"kind": "multinomial", "features": "text"}
STREAM = [(topical_mail(label, 4)[number], label) for number in range(4) for label in ("ham", "spam")]


def samples_of(stream):
    return [prepare(extractor(**OPTIONS), [Message(raw)], label)[0] for raw, label in stream]


def scores(trials):
    return {trial.position: trial.verdict.score for trial in trials}


def score_after(learnt, position):
    return trained(learnt, **OPTIONS).classify(STREAM[position][0]).score


def test_online_judges_each_message_before_learning_it():
    trials = online(Settings(**OPTIONS), samples_of(STREAM), warm_up=2)
    assert scores(trials) == pytest.approx({place: score_after(STREAM[:place], place) for place in range(4, 8)})


def test_holdout_judges_the_latest_share():
    trials = holdout(Settings(**OPTIONS), samples_of(STREAM), test_share=0.25)
    assert scores(trials) == pytest.approx({place: score_after(STREAM[:6], place) for place in (6, 7)})


def test_with_a_fold_for_each_message_none_is_judged_by_itself_or_its_copy():
    expected = {place: score_after(STREAM[:place] + STREAM[place + 1 :], place) for place in range(8)}
    trials = kfold(Settings(**OPTIONS), samples_of([*STREAM, STREAM[0]]), folds=8)
    assert scores(trials) == pytest.approx(expected | {8: expected[0]})


def test_settings_that_are_compared_do_as_they_would_alone():
    def last_scores(*candidates):
        sources = Sources([Source(str(SAMPLE / label), label) for label in ("ham", "spam")])
        return scores(compare(sources, candidates, partial(holdout, test_share=0.5), Workers())[-1].trials)

    assert last_scores(Settings(features="text"), Settings(**OPTIONS)) == last_scores(Settings(**OPTIONS))
