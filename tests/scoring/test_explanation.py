import json

import numpy as np
import pytest
from helpers import (
    KINDS,
    SPAM_MESSAGE,
    THREE_CLASSES,
    extractor,
    sample,
    stored,
    trained,
)

import nbspam
from nbspam import bayes
from nbspam.features.measures import MEASURE_NAMES, measure
from nbspam.features.vectorizer import vectorize
from nbspam.mail.message import Message
from nbspam.model.file import entries_of
from nbspam.scoring.explanation import Ranking, explain
from nbspam.scoring.verdict import Scorer


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("select", [None, 10])
@pytest.mark.parametrize("messages", [sample(), THREE_CLASSES, THREE_CLASSES[:80]], ids=["two", "three", "no spam"])
def test_a_saved_filter_gives_and_explains_the_same_verdict(kind, select, messages, tmp_path):
    spam_filter = trained(messages, kind=kind, select=select)
    raw = messages[3][0] + messages[43][0] + messages[-1][0]
    verdict, model = spam_filter.classify(raw), stored(spam_filter, tmp_path)
    assert nbspam.Filter.load(tmp_path / "model").classify(raw) == verdict
    assert sum(verdict.probabilities.values()) == pytest.approx(1)
    found = explain(model, raw)
    assert found.evidence
    assert sum(item.contribution for item in found.evidence) + found.baseline == pytest.approx(found.score, abs=1e-6)
    # The classes are of equal size, so these kinds owe nothing to the prior.
    if kind == "adaptive" or (kind in ("multinomial", "dcm", "gaussian") and len(model.classes) == 2):
        assert found.baseline == pytest.approx(0, abs=1e-8)
    assert json.dumps(Ranking(model).exact(3), allow_nan=False)


@pytest.mark.parametrize("kind", ["bernoulli", "multinomial", "gda"])
def test_a_contribution_is_what_the_feature_changes_in_the_classifiers_log_odds(kind, tmp_path):
    messages, labels = zip(*sample(), strict=True)
    if kind == "gda":
        names, matrix = list(MEASURE_NAMES), [measure(Message(raw)) for raw in messages]
        row = np.array(measure(Message(SPAM_MESSAGE)))
    else:
        vocabulary, matrix = vectorize(extractor(features="text").names(Message(raw)) for raw in messages)
        names, known = vocabulary.features, vocabulary.indices(extractor(features="text").names(Message(SPAM_MESSAGE)))
        row = np.bincount(known, minlength=len(names))
    classifier = {"bernoulli": bayes.BernoulliNB, "multinomial": bayes.MultinomialNB, "gda": bayes.GDA}[kind]()
    classifier.fit(matrix, labels)

    def log_odds(row):
        return np.diff(classifier.predict_joint_log_proba([row])[0])[0]

    found = explain(stored(trained(sample(), kind=kind, features="text"), tmp_path), SPAM_MESSAGE)
    assert found.baseline == pytest.approx(log_odds(0 * row), abs=1e-5)
    for item in found.evidence:
        without = np.where(np.array(names) == item.name, 0, row)
        assert item.contribution == pytest.approx(log_odds(row) - log_odds(without), abs=1e-5)
        assert item.weight is None or item.weight * item.value == pytest.approx(item.contribution)


@pytest.mark.parametrize("kind", KINDS)
def test_scoring_leaves_the_model_as_it_was(kind, tmp_path):
    model = stored(trained(sample(), kind=kind), tmp_path)
    before, vector = entries_of(model), extractor(kind=kind).vector(Message(SPAM_MESSAGE))
    assert (
        Scorer(model).verdict(vector) == Scorer.for_many(model).verdict(vector) == explain(model, SPAM_MESSAGE).verdict
    )
    assert Scorer(model.with_settings(spam_threshold=1e12, ham_threshold=-1e12)).verdict(vector).label == "unsure"
    Ranking(model).exact(5)
    assert entries_of(model) == before
