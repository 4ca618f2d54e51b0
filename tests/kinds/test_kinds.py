import math

import numpy as np
import pytest
from helpers import (
    HAM_MESSAGE,
    KINDS,
    SPAM_MESSAGE,
    THREE_CLASSES,
    counts_of,
    extractor,
    mail,
    sample,
    stored,
    trained,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import nbspam
from nbspam import bayes
from nbspam.features.measures import measure
from nbspam.features.vectorizer import vectorize
from nbspam.kinds import accumulator
from nbspam.mail.message import Message
from nbspam.scoring.explanation import Ranking, explain, profiles


@pytest.mark.parametrize(
    ("kind", "classifier"),
    [("bernoulli", bayes.BernoulliNB), ("multinomial", bayes.MultinomialNB), ("dcm", bayes.DcmNB)],
)
@pytest.mark.parametrize("features", ["text", "mail"])
def test_one_message_in_plain_python_agrees_with_the_batch_classifier(kind, classifier, features):
    messages, labels = zip(*sample(), strict=True)
    names = extractor(features=features).names
    vocabulary, matrix = vectorize(names(Message(raw)) for raw in messages)
    row = np.bincount(vocabulary.indices(names(Message(SPAM_MESSAGE))), minlength=matrix.shape[1])
    ham, spam = classifier(alpha=0.5).fit(matrix, labels).predict_log_proba([row])[0]
    verdict = trained(sample(), kind=kind, features=features, alpha=0.5).classify(SPAM_MESSAGE)
    assert verdict.score == pytest.approx(spam - ham, abs=1e-6)
    assert verdict.probabilities["ham"] == pytest.approx(math.exp(ham))


@pytest.mark.parametrize(("kind", "classifier"), [("gda", bayes.GDA()), ("gaussian", bayes.GaussianNB(1e-4))])
def test_the_gaussian_kinds_agree_with_their_classifiers(kind, classifier):
    classifier.fit([measure(Message(raw)) for raw, _ in sample()], [label for _, label in sample()])
    ham, spam = classifier.predict_log_proba([measure(Message(HAM_MESSAGE))])[0]
    assert trained(sample(), kind=kind).classify(HAM_MESSAGE).score == pytest.approx(spam - ham, rel=1e-6)


def test_select_keeps_the_features_of_highest_information(tmp_path):
    messages, labels = zip(*sample(), strict=True)
    vocabulary, matrix = vectorize(extractor(features="text").names(Message(raw)) for raw in messages)
    information = bayes.mutual_information(matrix, labels)
    spam_filter = trained(sample(), kind="multinomial", features="text", select=12)
    ranked = Ranking(stored(spam_filter, tmp_path)).exact(100)
    assert [feature.information for feature in ranked] == pytest.approx(sorted(information)[:-13:-1])
    chosen = matrix[:, vocabulary.indices(feature.name for feature in ranked)]
    ham, spam = bayes.MultinomialNB().fit(chosen, labels).predict_log_proba(chosen[0])[0]
    assert spam_filter.classify(messages[0]).score == pytest.approx(spam - ham)


@pytest.mark.parametrize("kind", KINDS[:4])
def test_several_classes(kind):
    spam_filter = trained([pair for number, pair in enumerate(THREE_CLASSES) if number % 40], kind=kind)
    assert [spam_filter.classify(raw).label for raw, _ in THREE_CLASSES[::40]] == ["work", "personal", "spam"]


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=12)
@given(raw=st.binary() | st.text().map(mail), label=st.sampled_from(["ham", "spam", "other"]))
def test_learn_then_forget_restores_the_counts(kind, tmp_path, raw, label):
    spam_filter = trained(sample()[28:36], kind=kind)
    before = counts_of(spam_filter, tmp_path)
    assert spam_filter.learn(raw, label)
    assert counts_of(spam_filter, tmp_path) != before
    spam_filter = nbspam.Filter.load(tmp_path / "model")
    assert spam_filter.forget(raw)
    assert counts_of(spam_filter, tmp_path) == before


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_that_came_another_way_is_forgotten_exactly(kind, tmp_path):
    spam_filter = trained(sample(), kind=kind)
    before = counts_of(spam_filter, tmp_path)
    assert spam_filter.learn(b"Received: from first.example\nX-Route: one\n" + SPAM_MESSAGE, "ham")
    assert not spam_filter.learn(SPAM_MESSAGE, "ham")
    assert spam_filter.messages == {"ham": 33, "spam": 32}
    assert spam_filter.learn(b"Delivered-To: b@example.org\n" + SPAM_MESSAGE, "spam")
    assert spam_filter.messages == {"ham": 32, "spam": 33}
    assert spam_filter.forget(b"Received: from other.example\n" + SPAM_MESSAGE)
    assert not spam_filter.forget(SPAM_MESSAGE)
    assert counts_of(spam_filter, tmp_path) == before


def test_the_table_is_bounded_and_forgetting_stays_sane(tmp_path, monkeypatch):
    monkeypatch.setattr(accumulator, "TABLE_BYTES", 24 * 2000)
    spam_filter = trained(sample())
    model = stored(spam_filter, tmp_path)
    assert len(model.statistics.counts.keys) == 2000
    assert bytes(model.names).count(b"\n") <= 2000
    assert spam_filter.classify(SPAM_MESSAGE).score > 0 > spam_filter.classify(HAM_MESSAGE).score
    assert all(spam_filter.forget(raw) for raw, _ in sample())
    assert counts_of(spam_filter, tmp_path) == []


@pytest.mark.parametrize("kind", KINDS)
def test_the_only_message_can_be_moved_and_forgotten(kind, tmp_path):
    spam_filter = nbspam.Filter(kind=kind)
    for label in ("ham", "spam"):
        spam_filter.learn(HAM_MESSAGE, label)
        assert spam_filter.messages == {"ham": 0, "spam": 0, label: 1}
    spam_filter.forget(HAM_MESSAGE)
    assert counts_of(spam_filter, tmp_path) == []


@pytest.mark.parametrize("kind", KINDS[:4])
def test_max_features_keeps_the_commonest(kind, tmp_path):
    model = stored(trained(sample(), kind=kind, max_features=50), tmp_path)
    assert len(model.features_in_use()) == 50
    used = profiles(model, [item.key for item in explain(model, SPAM_MESSAGE).evidence])
    assert min(sum(profile.messages.values()) for profile in used) > 20


def test_a_rare_measure_is_not_informative(tmp_path):
    messages = [(mail(Message_ID=n), "ham") for n in range(100)]
    messages += [(mail(Message_ID=-n, **{"Reply_To": "a@b"} if n < 3 else {}), "spam") for n in range(1, 101)]
    assert Ranking(stored(trained(messages, kind="gda"), tmp_path)).exact(1)[0].information < 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_a_message_that_an_earlier_reader_saw_differently_is_still_forgotten(kind, tmp_path, monkeypatch):
    spam_filter = trained(sample()[:4] + sample()[-1:], kind=kind)
    raw = mail("Claim your prize now, now, now! Send $500 to http://prize.example/claim today.")
    with monkeypatch.context() as earlier_reader:
        earlier_reader.setattr("nbspam.mail.content._plain_text", lambda part, budget: "only this was read")
        assert Message(raw).content.text.strip() == "only this was read"
        spam_filter.learn(raw, "spam")
        spam_filter.save(tmp_path / "earlier")
    spam_filter = nbspam.Filter.load(tmp_path / "earlier")
    assert not spam_filter.learn(raw, "spam")
    assert spam_filter.forget(raw)
    assert spam_filter.messages == {"ham": 4, "spam": 1}
    statistics = stored(spam_filter, tmp_path).statistics
    # The cells are unsigned, so a count below zero would be huge.
    assert max([0, *statistics.counts.cells, *statistics.count_histograms.cells]) < 2**24
    assert min([0, *statistics.moments.cast("d"), *statistics.totals]) == 0
    assert math.isfinite(spam_filter.classify(raw).score)
