"""Probabilities and thresholds as docs/models.md derives them, from the scores that a dump shows."""

import math
import random

import numpy as np
import pytest
from helpers import SPAM_MESSAGE, mail, sample, stored, trained
from scipy.special import expit, logit

from nbspam.bayes.calibration import recency_weights
from nbspam.model.dump import dump

BUDGET = 0.02


def message_lines(model):
    return [line.split() for line in dump(model) if line.startswith("message ")]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Of classes that use the same words at different rates, so that their scores overlap."""
    chance, words = random.Random(0), [first + second for first in "bcdfg" for second in "aeiou"]
    rates = {"ham": range(5, 30), "spam": range(29, 4, -1)}
    messages = [
        (mail(" ".join(chance.choices(words, rates[label], k=8)), "", Message_ID=number), label)
        for number, label in enumerate(["ham", "spam"] * 205)
    ]
    return stored(trained(messages, features="text", max_false_alarms=BUDGET), tmp_path_factory.mktemp("overlap"))


def held_out(model, label):
    """One side's scores without the first tenth, and their weights."""
    scores = np.array([float(fields[4]) for fields in message_lines(model) if fields[2] == label])
    scores = scores[len(scores) // 10 :]
    return scores, recency_weights(len(scores))


def probability(model, score):
    return expit(model.calibration.slope * score + model.calibration.intercept)


def test_the_ham_threshold_is_where_spam_has_three_chances_in_ten(model):
    assert probability(model, model.thresholds()[0]) == pytest.approx(0.3)


def test_the_spam_threshold_spends_seven_tenths_of_the_budget(model):
    ham, spam = held_out(model, "ham"), held_out(model, "spam")
    scores, weights = np.concatenate([ham, spam], axis=1)
    as_ham, above = weights * (1 - probability(model, scores)), scores >= model.thresholds()[1]
    next_down = as_ham[~above][scores[~above].argmax()]
    assert as_ham[above].sum() <= 0.7 * BUDGET * len(ham[0]) < as_ham[above].sum() + next_down


def test_the_outlook_is_the_share_of_each_side_above_the_threshold(model):
    expected = [
        np.average(scores >= model.thresholds()[1], weights=weights)
        for scores, weights in (held_out(model, "spam"), held_out(model, "ham"))
    ]
    assert [model.calibration.expected_catch, model.calibration.expected_false_alarms] == pytest.approx(expected)


def test_three_spams_are_too_few_for_confidence():
    verdict = trained(sample()[:35], features="text").classify(SPAM_MESSAGE)
    assert logit(verdict.probabilities["spam"]) == pytest.approx((3 / 15) ** 2 * 1.8 * verdict.score)


def test_a_message_is_logged_with_its_score_and_lead_from_just_before(tmp_path):
    texts = {"work": "report due", "personal": "lunch today", "spam": "free cash"}
    messages = [(mail(text, "", Message_ID=number), label) for label, text in texts.items() for number in range(4)]
    spam_filter, raw = trained(messages, kind="multinomial", features="text"), mail("report due today", "")
    before = spam_filter.classify(raw)
    spam_filter.learn(raw, "work")
    score, lead = map(float, message_lines(stored(spam_filter, tmp_path))[-1][4:6])
    # With four of each, a word is five times as likely in its own class. Two words are work's, and one is personal's.
    assert score == pytest.approx(before.score)
    assert lead == pytest.approx(math.log(5))
