import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import SPAM_MESSAGE, THREE_CLASSES, extractor, sample, topical_texts, trained
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from nbspam import Vectorizer, bayes
from nbspam.bayes import textbook
from nbspam.mail.message import Message

CLASSIFIERS = [getattr(bayes, name) for name in bayes.__all__ if hasattr(getattr(bayes, name), "predict")]
TABLE = pd.DataFrame(topical_texts(15), columns=["label", "text"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_scikit_learns_checks_pass_with_none_excused(classifier, monkeypatch):
    # Their data is not bursty, so each of the DCM's fits would run to its limit.
    monkeypatch.setattr(textbook, "_MAX_ITERATIONS", 30)
    assert {check["status"] for check in check_estimator(classifier())} - {"skipped"} == {"passed"}
    check_dataframe_column_names_consistency(classifier.__name__, classifier())


@pytest.mark.parametrize("classifier", [bayes.AdaptiveNB, bayes.BernoulliNB, bayes.MultinomialNB, bayes.DcmNB])
def test_a_tuned_pipeline_can_be_pickled(classifier):
    steps = Vectorizer(), SelectKBest(bayes.mutual_information, k=50), TfidfTransformer(), classifier()
    grid = {"vectorizer__features": ["text", "mail"], f"{classifier.__name__.lower()}__alpha": [0.1]}
    search = GridSearchCV(make_pipeline(*steps), grid, cv=2, error_score="raise").fit(TABLE.text, TABLE.label)
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    assert search.best_score_ == 1
    assert list(copy.predict(TABLE.text)) == list(TABLE.label)
    assert len(copy[:-1].get_feature_names_out()) == 50


@pytest.mark.parametrize("classes", [("work", "spam"), ("work", "spam", "personal")])
def test_adaptive_nb_learns_the_default_kinds_weights(classes):
    stream = [each for number in range(12) for each in THREE_CLASSES[number::40] if each[1] in classes]
    X = Vectorizer(features="text").fit_transform(raw for raw, _ in stream)
    spam_filter, classifier = trained([], features="text"), bayes.AdaptiveNB()
    for row, (raw, label) in enumerate(stream):
        spam_filter.learn(raw, label)
        spam_filter.classify(raw)
        classifier.partial_fit(X[row], [label])
    totals = dict(zip(classifier.classes_, classifier.feature_weight_.sum(axis=1), strict=True))
    assert totals == dict(zip(spam_filter._model.classes, spam_filter._model.statistics.totals, strict=True))
    assert list(classifier.predict(X)) == [label for _, label in stream]


def test_adaptive_nb_ignores_the_order_of_rows_and_cannot_forget():
    X, y = Vectorizer().fit_transform(TABLE.text), TABLE.label.to_numpy()
    order = np.argsort(y)
    mixed, apart = bayes.AdaptiveNB().fit(X, y), bayes.AdaptiveNB().fit(X[order], y[order])
    assert mixed.predict_proba(X) == pytest.approx(apart.predict_proba(X))
    with pytest.raises(ValueError, match="cannot forget"):
        mixed.partial_fit(X[:1], y[:1], sample_weight=[-1])


def test_the_dcm_shares_a_fraction_between_whole_counts():
    halves = bayes.DcmNB().fit([[2.5, 1], [0, 7], [6, 0]], ["a"] * 3)
    wholes = bayes.DcmNB().fit([[2, 1], [3, 1], [0, 7], [6, 0]], ["a"] * 4, sample_weight=[0.5, 0.5, 1, 1])
    assert halves.concentration_ == pytest.approx(wholes.concentration_)


def test_the_vectorizer_counts_texts():
    vectorizer = Vectorizer(features="text")
    matrix = vectorizer.fit_transform(["WIN: prizes, prizes", b"a prize for $5"])
    assert list(vectorizer.get_feature_names_out()) == ["a", "dollarnumb", "for", "prize", "win"]
    assert matrix.toarray().tolist() == [[0, 0, 0, 2, 1], [1, 1, 1, 1, 0]]
    assert vectorizer.transform(["win win unseen", ""]).toarray().tolist() == [[0, 0, 0, 0, 2], [0] * 5]
    rarer = clone(vectorizer).set_params(min_df=2, binary=True).fit(["win win", "win now"])
    assert rarer.transform(["win win now"]).toarray().tolist() == [[1]]


def test_the_vectorizer_reads_mail_as_the_filter_does():
    messages = [SPAM_MESSAGE, *(raw for raw, _ in sample()[:3])]
    matrix = (vectorizer := Vectorizer()).fit_transform(messages)
    assert set(vectorizer.get_feature_names_out()[matrix[0].indices]) == set(extractor().names(Message(SPAM_MESSAGE)))
    assert (vectorizer.transform(messages) != matrix).nnz == 0


@pytest.mark.parametrize(
    ("documents", "message"),
    [("one text", "not one"), (TABLE, "not a table"), (["a", np.nan], "document 1 is nan"), ([], "empty vocabulary")],
)
def test_the_vectorizer_names_misuse(documents, message):
    with pytest.raises(ValueError, match=message):
        Vectorizer().fit(documents)
    with pytest.raises(NotFittedError):
        Vectorizer().transform(documents)


def test_scikit_learn_is_optional_and_the_kinds_never_load_it():
    code = """
import sys, nbspam
from nbspam.kinds.kind import KINDS
for kind in KINDS:
    spam_filter = nbspam.Filter(kind=kind)
    spam_filter.learn("win cash", "spam"), spam_filter.learn("see you", "ham"), spam_filter.classify("cash")
print("sklearn" in sys.modules)
sys.modules["sklearn"] = None
X = nbspam.Vectorizer().fit_transform(["win cash", "see you"])
print(*nbspam.bayes.MultinomialNB().fit(X, ["spam", "ham"]).predict(X))
"""
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"False", b"spam", b"ham"]
