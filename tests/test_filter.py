import inspect
import math
import pickle
import random

import pytest
from helpers import (
    HAM_MESSAGE,
    KINDS,
    SPAM_MESSAGE,
    THREE_CLASSES,
    counts_of,
    sample,
    stored,
    trained,
)

import nbspam
from nbspam import bayes
from nbspam.settings import Settings


def test_the_public_api():
    assert nbspam.__all__ == ["Filter", "ModelError", "NbspamError", "SettingsError", "Vectorizer", "Verdict"]
    for package in (nbspam, bayes):
        assert all(getattr(package, name).__doc__ for name in package.__all__)


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_filter_is_unsure(kind, tmp_path):
    nbspam.Filter(kind=kind).save(tmp_path / "empty")
    for spam_filter in (nbspam.Filter(kind=kind), nbspam.Filter.load(tmp_path / "empty")):
        verdict = spam_filter.classify(SPAM_MESSAGE)
        assert verdict.label == "unsure"
        assert verdict.score == 0.0
        assert verdict.probabilities == {"ham": 0.5, "spam": 0.5}


@pytest.mark.parametrize(("ham", "spam"), [(14, 0), (0, 32), (14, 32), (5, 5)])
def test_little_or_one_sided_training_says_why_it_is_unsure(ham, spam):
    verdict = trained(sample()[:ham] + sample()[32 : 32 + spam]).classify(SPAM_MESSAGE)
    assert verdict.label == "unsure"
    assert f"{ham} ham, {spam} spam" in verdict.reason


def test_twenty_of_each_is_useful():
    spam_filter = trained(sample()[:20] + sample()[32:52])
    assert [spam_filter.classify(raw).label for raw in (HAM_MESSAGE, SPAM_MESSAGE)] == ["ham", "spam"]


def test_one_correction_flips_a_message_and_its_near_copies():
    spam_filter = trained(sample())
    near_copy = HAM_MESSAGE.replace(b"Message-ID: <", b"Message-ID: <2") + b"Thanks again.\n"
    assert spam_filter.classify(near_copy).label == "ham"
    spam_filter.learn(HAM_MESSAGE, "spam")
    assert [spam_filter.classify(raw).label for raw in (HAM_MESSAGE, near_copy)] == ["spam", "spam"]


def test_the_model_does_not_depend_on_the_order_given(tmp_path):
    shuffled = random.Random(0).sample(THREE_CLASSES, len(THREE_CLASSES))
    assert counts_of(trained(shuffled), tmp_path) == counts_of(trained(THREE_CLASSES), tmp_path)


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


def test_the_filter_takes_every_setting_with_its_default():
    parameters = inspect.signature(nbspam.Filter).parameters
    assert {name: parameter.default for name, parameter in parameters.items()} == vars(Settings())


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickled_filter_judges_and_goes_on_learning_as_the_original(kind):
    original = trained(sample(), kind=kind)
    copy = pickle.loads(pickle.dumps(original))
    assert copy.classify(SPAM_MESSAGE) == original.classify(SPAM_MESSAGE)
    assert copy.learn(*sample()[0]) is False
    assert copy.forget(sample()[1][0]) is True
    assert copy.learn("Lunch?", "ham") is True
    assert copy.messages == original.messages == {"ham": 32, "spam": 32}


def test_a_pickled_filter_carries_its_base(model, tmp_path):
    personal = nbspam.Filter.load(tmp_path / "own", base=model)
    personal.learn("Lunch?", "ham")
    pickled = pickle.dumps(personal)
    model.unlink()
    assert pickle.loads(pickled).classify(SPAM_MESSAGE) == personal.classify(SPAM_MESSAGE)


def test_a_label_that_is_a_number_is_refused():
    with pytest.raises(TypeError, match="such as 'spam'"):
        nbspam.Filter().learn("hello", 1)
