"""The formulas of docs/models.md, worked out again."""

import math
from collections import Counter

import numpy as np
import pytest
from helpers import mail, sample, stored, trained
from scipy import stats
from scipy.special import expit, logit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

import nbspam
from nbspam.features.measures import MEASURE_NAMES, measure
from nbspam.kinds.kind import kind_of
from nbspam.mail.message import Message
from nbspam.model.dump import dump
from nbspam.scoring.explanation import Ranking
from nbspam.settings import Settings

PLAIN_WORDS = {"features": "text", "stemmer": "none"}


def adaptive_score(weights, words):
    totals = {label: counts.total() for label, counts in weights.items()}
    scale = {label: sum(totals.values()) / 2 / total if all(totals.values()) else 1 for label, total in totals.items()}
    ratios = [
        math.log((weights["spam"][word] * scale["spam"] + 0.1) / (weights["ham"][word] * scale["ham"] + 0.1))
        for word in words
    ]
    return sum(ratio * abs(ratio) for ratio in ratios) / len(words) ** (2 / 3)


def adaptive_learn(weights, words, label):
    sign = 1 if label == "spam" else -1
    margin = sign * adaptive_score(weights, words)
    weight = 36 * (0.005 + expit(2.5 - margin)) * max(0.02, expit(3 * (margin + 3.5))) / len(words) ** (2 / 3)
    return weights | {label: weights[label] + Counter(dict.fromkeys(words, weight))}


def test_the_adaptive_kind_scores_and_weighs_as_documented():
    spam_filter, weights = nbspam.Filter(**PLAIN_WORDS), {"ham": Counter(), "spam": Counter()}
    spam_filter.learn(mail("lunch at noon today", ""), "ham")
    weights = adaptive_learn(weights, ["lunch", "at", "noon", "today"], "ham")
    assert spam_filter.messages == {"ham": 1, "spam": 0}
    probe = "free lunch today or cash at noon"
    for text, label in [
        ("free cash prize today", "spam"),
        ("lunch at one", "ham"),
        ("free cash prize", "ham"),
        ("lunch at noon prize", "spam"),
        ("cash today", "spam"),
    ]:
        spam_filter.learn(mail(text, ""), label)
        weights = adaptive_learn(weights, text.split(), label)
        expected = adaptive_score(weights, probe.split())
        assert spam_filter.classify(mail(probe, "")).score == pytest.approx(expected, abs=2e-3)


def test_words_outside_a_limited_vocabulary_do_not_change_a_messages_weight(tmp_path):
    def weight(text):
        spam_filter = trained(
            [(mail("free cash", ""), "spam"), (mail("free lunch", ""), "ham")], **PLAIN_WORDS, min_df=2
        )
        assert spam_filter.messages == {"ham": 1, "spam": 1}
        assert spam_filter.learn(mail(text, ""), "spam")
        return [line.split()[3] for line in dump(stored(spam_filter, tmp_path)) if line.startswith("message ")][-1]

    assert weight("cash free") == weight("cash free walnut harbour violin")


def test_with_three_classes_spam_is_scored_against_both_others():
    texts, labels = ["free cash today", "lunch today today", "report due cash"], ["spam", "personal", "work"]
    words = CountVectorizer().fit(texts)
    [expected] = MultinomialNB().fit(words.transform(texts), labels).predict_proba(words.transform(["cash today"]))
    messages = [(mail(text, ""), label) for text, label in zip(texts, labels, strict=True)]
    verdict = trained(messages, kind="multinomial", **PLAIN_WORDS).classify(mail("cash today", ""))
    assert verdict.probabilities == pytest.approx(dict(zip(sorted(labels), expected, strict=True)))
    assert verdict.score == pytest.approx(logit(expected[1]))


@pytest.mark.parametrize(("budget", "threshold"), [(0.001, 80), (0.1, 30), (0.5, math.sinh(2))])
def test_a_textbook_threshold_excuses_one_ham_and_the_budgets_share(budget, threshold):
    ham_scores = np.array([30.0, 500, 80, *[-40] * 7])
    scale = kind_of(Settings(kind="multinomial")).scale
    assert scale.thresholds((-1, 2), ham_scores, budget) == pytest.approx((0, threshold))


def test_a_measures_interval_is_that_of_its_mean(tmp_path):
    ranked = Ranking(stored(trained(sample(), kind="gda"), tmp_path)).exact(len(MEASURE_NAMES))
    [profile] = [feature.profile for feature in ranked if feature.name == "log-count:words"]
    column = MEASURE_NAMES.index("log-count:words")
    values = np.array([measure(Message(raw))[column] for raw, label in sample() if label == "spam"])
    expected = stats.norm.interval(0.95, values.mean(), stats.sem(values, ddof=0))
    assert profile.intervals["spam"] == pytest.approx(expected, abs=1e-3)
