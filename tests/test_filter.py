import json
import math
import random

import numpy as np
import pytest
from helpers import HAM_MESSAGE, KINDS, SPAM_MESSAGE, mail, sample, topical_mail, trained
from hypothesis import given, settings
from hypothesis import strategies as st

import nbspam
from nbspam import bayes, text_form
from nbspam.explanation import explain, top_features
from nbspam.learning import tallies
from nbspam.mail.message import Message
from nbspam.model.file import read_model
from nbspam.settings import Settings
from nbspam.text.features import Extractor
from nbspam.text.measures import measure
from nbspam.text.vocabulary import vectorize

THREE_CLASSES = [(raw, topic) for topic in ("work", "personal", "spam") for raw in topical_mail(topic, 40)]


def stored(spam_filter, tmp_path):
    spam_filter.save(tmp_path / "model")
    return read_model(str(tmp_path / "model"))


def counts_of(spam_filter, tmp_path):
    lines = text_form.dump(stored(spam_filter, tmp_path))
    return [line for line in lines if line.startswith(("class", "feature", "burst", "moments"))]


def test_the_public_api():
    assert nbspam.__all__ == ["Filter", "ModelError", "NbspamError", "SettingsError", "Verdict"]
    for package in (nbspam, bayes):
        assert all(getattr(package, name).__doc__ for name in package.__all__)


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_filter_is_unsure(kind, tmp_path):
    nbspam.Filter(kind=kind).save(tmp_path / "empty")
    for spam_filter in (nbspam.Filter(kind=kind), nbspam.Filter.load(tmp_path / "empty")):
        verdict = spam_filter.classify(SPAM_MESSAGE)
        assert (verdict.label, verdict.score, verdict.probabilities) == ("unsure", 0.0, {"ham": 0.5, "spam": 0.5})


@pytest.mark.parametrize(("ham", "spam"), [(32, 0), (0, 32), (32, 2), (5, 5)])
def test_little_or_one_sided_training_says_why_it_is_unsure(ham, spam):
    verdict = trained(sample()[:ham] + sample()[32 : 32 + spam]).classify(SPAM_MESSAGE)
    assert verdict.label == "unsure"
    assert f"{ham} ham, {spam} spam" in verdict.reason


def test_twenty_of_each_is_useful():
    spam_filter = trained(sample()[:20] + sample()[32:52])
    assert [spam_filter.classify(raw).label for raw in (HAM_MESSAGE, SPAM_MESSAGE)] == ["ham", "spam"]


@pytest.mark.parametrize(
    ("kind", "classifier"),
    [("bernoulli", bayes.BernoulliNB), ("multinomial", bayes.MultinomialNB), ("dcm", bayes.DcmNB)],
)
@pytest.mark.parametrize("features", ["text", "mail"])
def test_one_message_in_plain_python_agrees_with_the_batch_classifier(kind, classifier, features):
    messages, labels = zip(*sample(), strict=True)
    names = Extractor(Settings(features=features)).names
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
    vocabulary, matrix = vectorize(Extractor(Settings(features="text")).names(Message(raw)) for raw in messages)
    information = bayes.mutual_information(matrix, labels)
    spam_filter = trained(sample(), kind="multinomial", features="text", select=12)
    ranked = top_features(stored(spam_filter, tmp_path), 100)
    assert [feature.information for feature in ranked] == pytest.approx(sorted(information)[:-13:-1])
    chosen = matrix[:, vocabulary.indices(feature.name for feature in ranked)]
    ham, spam = bayes.MultinomialNB().fit(chosen, labels).predict_log_proba(chosen[0])[0]
    assert spam_filter.classify(messages[0]).score == pytest.approx(spam - ham)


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
    assert sum(item.contribution for item in found.evidence) + found.baseline == pytest.approx(found.score)
    # The classes are of equal size, so these kinds owe nothing to the prior.
    if kind == "adaptive" or (kind in ("multinomial", "dcm", "gaussian") and len(model.classes) == 2):
        assert found.baseline == pytest.approx(0, abs=1e-8)
    assert json.dumps(top_features(model, 3), allow_nan=False)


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


def test_one_correction_flips_a_message_and_its_near_copies():
    spam_filter = trained(sample())
    near_copy = HAM_MESSAGE.replace(b"Message-ID: <", b"Message-ID: <2") + b"Thanks again.\n"
    assert spam_filter.classify(near_copy).label == "ham"
    spam_filter.learn(HAM_MESSAGE, "spam")
    assert [spam_filter.classify(raw).label for raw in (HAM_MESSAGE, near_copy)] == ["spam", "spam"]


def test_the_model_does_not_depend_on_the_order_given(tmp_path):
    shuffled = random.Random(0).sample(THREE_CLASSES, len(THREE_CLASSES))
    assert counts_of(trained(shuffled), tmp_path) == counts_of(trained(THREE_CLASSES), tmp_path)


def test_the_table_is_bounded_and_forgetting_stays_sane(tmp_path, monkeypatch):
    monkeypatch.setattr(tallies, "TABLE_BYTES", 24 * 2000)
    spam_filter = trained(sample())
    model = stored(spam_filter, tmp_path)
    assert len(model.counts.keys) == 2000
    assert bytes(model.names).count(b"\n") <= 2000
    assert spam_filter.classify(SPAM_MESSAGE).score > 0 > spam_filter.classify(HAM_MESSAGE).score
    assert all(spam_filter.forget(raw) for raw, _ in sample())
    assert counts_of(spam_filter, tmp_path) == []


def test_a_looser_budget_lowers_the_threshold_and_overrides_win(tmp_path):
    strict, loose = (stored(trained(sample(), max_false_alarms=budget), tmp_path) for budget in (0.001, 0.05))
    assert loose.thresholds()[1] < strict.thresholds()[1]
    assert trained(sample(), spam_threshold=-100).classify(HAM_MESSAGE).label == "spam"
    assert trained(sample(), ham_threshold=100).classify(SPAM_MESSAGE).label == "ham"


@pytest.mark.parametrize("label", ["", "unsure", "not-spam", "a b", "a\nb", "wörk", "a;b", "-a"])
def test_unsafe_class_names_are_refused(label):
    with pytest.raises(nbspam.SettingsError):
        nbspam.Filter().learn(HAM_MESSAGE, label)


@pytest.mark.parametrize(
    "options",
    [{"kind": "svm"}, {"alpha": 0}, {"alpha": math.nan}, {"select": 0}, {"stemmer": "x"}, {"estimate": "mle"}],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(nbspam.SettingsError, match=next(iter(options))):
        nbspam.Filter(**options)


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
    assert min(sum(item.profile.messages.values()) for item in explain(model, SPAM_MESSAGE).evidence) > 20


def test_a_rare_measure_is_not_informative(tmp_path):
    messages = [(mail(Message_ID=n), "ham") for n in range(100)]
    messages += [(mail(Message_ID=-n, **{"Reply_To": "a@b"} if n < 3 else {}), "spam") for n in range(1, 101)]
    assert top_features(stored(trained(messages, kind="gda"), tmp_path), 1)[0].information < 0.05
