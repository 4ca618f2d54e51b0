import numpy as np
import pytest
from scipy import io, sparse, stats
from scipy.special import expit
from sklearn import naive_bayes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from nbspam import bayes
from nbspam.bayes.calibration import Line, budget_threshold, fit_logistic
from nbspam.bayes.textbook import gaussian_information

CLASSIFIERS = [bayes.BernoulliNB, bayes.MultinomialNB, bayes.DcmNB, bayes.GaussianNB, bayes.GDA]


@pytest.fixture
def counts():
    chance = np.random.default_rng(0)
    labels = chance.integers(3, size=300)
    rates = chance.gamma(0.5, size=(3, 25))[labels] * chance.gamma(1, size=(300, 25))
    return sparse.csr_matrix(chance.poisson(rates)), np.array(["a", "bb", "ccc"])[labels]


@pytest.mark.parametrize("name", ["BernoulliNB", "MultinomialNB"])
@pytest.mark.parametrize("alpha", [1.0, 0.05])
def test_log_probabilities_match_scikit_learn(counts, name, alpha):
    ours, theirs = (getattr(module, name)(alpha=alpha).fit(*counts) for module in (bayes, naive_bayes))
    assert ours.predict_log_proba(counts[0]) == pytest.approx(theirs.predict_log_proba(counts[0]), abs=1e-9)
    assert ours.feature_log_prob_ == pytest.approx(theirs.feature_log_prob_, abs=1e-9)
    assert (ours.predict(counts[0]) == theirs.predict(counts[0])).all()


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_learning_in_parts_and_forgetting_equal_one_fit(counts, classifier):
    X, y = counts
    first = y == "a"
    stepwise = classifier().partial_fit(X[first], y[first], classes=["a", "bb"]).partial_fit(X[~first], y[~first])
    stepwise.partial_fit(X[:9] * 3, y[:9]).partial_fit(X[:9] * 3, y[:9], sample_weight=[-1] * 9)
    assert stepwise.predict_proba(X) == pytest.approx(classifier().fit(X, y).predict_proba(X), abs=1e-8)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_misuse_is_named(counts, classifier):
    with pytest.raises(ValueError, match="call fit"):
        classifier().predict(counts[0])
    with pytest.raises(ValueError, match="fitted on 25"):
        classifier().fit(*counts).predict(counts[0][:, :3])
    with pytest.raises(ValueError, match="finite"):
        classifier().fit([[np.nan]], ["a"])


def test_dcm_likelihood_matches_scipy(counts):
    dcm, rows = bayes.DcmNB().fit(*counts), counts[0].toarray()
    expected = [stats.dirichlet_multinomial.logpmf(rows, alpha, rows.sum(axis=1)) for alpha in dcm.concentration_]
    assert dcm.predict_joint_log_proba(rows) - dcm.class_log_prior_ == pytest.approx(np.transpose(expected), abs=1e-9)


def test_dcm_recovers_a_known_vector_and_beats_the_multinomial():
    chance = np.random.default_rng(1)
    truth = chance.uniform(0.1, 1.5, size=20)
    rows = chance.multinomial(chance.integers(30, 120, size=5000), chance.dirichlet(truth, size=5000))
    train, test, labels = rows[:4000], rows[4000:], np.zeros(4000)
    dcm = bayes.DcmNB().fit(train, labels)
    assert dcm.concentration_[0] == pytest.approx(truth, rel=0.1)
    rates = np.exp(bayes.MultinomialNB().fit(train, labels).feature_log_prob_[0])
    assert dcm.predict_joint_log_proba(test).sum() > stats.multinomial.logpmf(test, test.sum(axis=1), rates).sum()


@pytest.mark.parametrize("classifier", CLASSIFIERS[:3])
def test_a_zero_count_under_mle_warns_and_stays_defined(classifier):
    with pytest.warns(UserWarning, match="zero count"):
        fitted = classifier(estimate="mle").fit([[2, 0, 0], [0, 1, 0]], ["a", "b"])
    probabilities = fitted.predict_proba([[1, 0, 0], [1, 1, 1]])
    assert probabilities[0, 0] == pytest.approx(1)
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_map_estimates_are_the_mode():
    fitted = bayes.MultinomialNB(alpha=2, estimate="map").fit([[3, 1, 0]], ["a"])
    assert np.exp(fitted.feature_log_prob_[0]) == pytest.approx([4 / 7, 2 / 7, 1 / 7])


def test_murphys_table_and_error_rates(corpora):
    data = io.loadmat(corpora / "textbook" / "XwindowsDocData.mat")
    words = [word.item() for word in data["vocab"].ravel()]
    information = bayes.mutual_information(data["xtrain"], data["ytrain"])
    table = [(words[index], round(information[index], 3)) for index in np.argsort(-information)[:5]]
    assert table == [("windows", 0.215), ("microsoft", 0.095), ("dos", 0.092), ("motif", 0.078), ("window", 0.067)]
    fitted = bayes.BernoulliNB().fit(data["xtrain"], data["ytrain"])
    for rates in np.exp(fitted.feature_log_prob_):
        assert words[rates.argmax()] == "subject"
        assert round(rates.max(), 3) == 0.998
    errors = [np.mean(fitted.predict(data[f"x{part}"]) != data[f"y{part}"].ravel()) for part in ("train", "test")]
    assert np.round(errors, 4).tolist() == [0.0833, 0.1867]


def test_gaussian_models_match_scikit_learn(counts):
    X, y = np.log1p(counts[0].toarray()), counts[1]
    for ours, theirs in (
        (bayes.GDA(), LinearDiscriminantAnalysis(solver="lsqr")),
        (bayes.GaussianNB(), naive_bayes.GaussianNB()),
    ):
        assert ours.fit(X, y).predict_proba(X) == pytest.approx(theirs.fit(X, y).predict_proba(X), abs=1e-6)


@pytest.mark.parametrize("classifier", CLASSIFIERS[3:])
def test_gaussian_models_do_not_mind_a_large_offset(counts, classifier):
    X, y = counts[0].toarray(), counts[1]
    assert classifier().fit(X + 1e8, y).predict_proba(X + 1e8) == pytest.approx(
        classifier().fit(X, y).predict_proba(X), abs=1e-5
    )


def test_gda_is_a_logistic_model_even_when_singular(counts):
    X, y = np.log1p(counts[0].toarray()), counts[1] == "a"
    padded = np.column_stack([X, X[:, 0] * 1000, np.full(len(X), 0.3)])
    gda = bayes.GDA().fit(padded, y)
    weights, intercept = gda.logistic_form()
    assert expit(padded @ weights + intercept) == pytest.approx(gda.predict_proba(padded)[:, 1])
    assert gda.predict_proba(padded) == pytest.approx(bayes.GDA().fit(X, y).predict_proba(X), abs=1e-6)


def test_gaussian_information_runs_from_nothing_to_one_bit():
    information = gaussian_information(np.array([[0.0, 0], [0, 50]]), np.ones((2, 2)), np.array([5.0, 5]))
    assert information == pytest.approx([0, 1], abs=1e-9)


def test_three_tails():
    belief = bayes.BetaBinomial().update(0, 3)
    assert belief.mle() == pytest.approx(0)
    assert belief.map() == pytest.approx(0)
    assert belief.mean() == pytest.approx(1 / 5)
    assert belief.predictive(1) == pytest.approx(1 / 5)


def test_prior_odds_of_1_to_10_become_1_to_2():
    X, y = [[1], [0], [1], [0]], ["spam", "spam", "ham", "ham"]
    fitted = bayes.BernoulliNB(estimate="mle").fit(X, y, sample_weight=[75, 25, 150, 850])
    ham, spam = fitted.predict_proba([[1]])[0]
    assert spam / ham == pytest.approx(1 / 2)


def test_beta_binomial_matches_scipy():
    belief, reference = bayes.BetaBinomial(2, 3).update(4, 1).update(1, 7), stats.beta(7, 11)
    assert belief.predictive(np.arange(-1, 12), 10) == pytest.approx(stats.betabinom.pmf(np.arange(-1, 12), 10, 7, 11))
    assert belief.a == pytest.approx(7)
    assert belief.b == pytest.approx(11)
    assert belief.variance() == pytest.approx(reference.var())
    assert belief.interval(0.9) == pytest.approx(reference.interval(0.9))


def test_dirichlet_estimates():
    prior, seen = np.array([2.0, 3, 4]), np.array([5, 0, 2])
    belief = bayes.DirichletMultinomial(prior).update([1, 0, 2]).update([4, 0, 0])
    assert belief.map() == pytest.approx((seen + prior - 1) / (7 + 9 - 3))
    assert belief.mean() == pytest.approx(9 / 16 * prior / 9 + 7 / 16 * belief.mle())
    assert belief.variance() == pytest.approx(stats.dirichlet(prior + seen).var())
    assert belief.predictive([1, 2, 0]) == pytest.approx(stats.dirichlet_multinomial.pmf([1, 2, 0], prior + seen, 3))
    with pytest.raises(ValueError, match="below zero"):
        belief.update([0, -1, 0])


def test_the_number_game():
    hypotheses, examples = {each.name: each for each in bayes.number_game()}, [16, 8, 2, 64]
    likelihood = {name: np.exp(each.log_likelihood(examples)) for name, each in hypotheses.items()}
    assert likelihood["powers of 2"] == pytest.approx(7.7e-4, rel=0.01)
    assert likelihood["even"] == pytest.approx(1.6e-7, rel=0.01)
    assert likelihood["powers of 2 except 32"] > likelihood["powers of 2"]
    sure = bayes.ConceptLearner(hypotheses.values(), examples)
    assert sure.posterior()[0][0].name == "powers of 2"
    assert sure.membership(32) > 0.99 > 0.01 > sure.membership(10)
    vague = bayes.ConceptLearner(hypotheses.values(), [16])
    assert vague.plug_in_membership(8) == 0 < vague.membership(8) < vague.membership(4)
    assert bayes.ConceptLearner(hypotheses.values(), [16, 17, 19, 20]).posterior()[0][0].name == "16 to 20"
    assert bayes.ConceptLearner(hypotheses.values(), [101]).posterior() == []


def test_calibration_finds_the_true_line_and_keeps_the_budget_despite_wrong_labels():
    chance = np.random.default_rng(2)
    spam = chance.random(20_000) < 0.5
    scores = chance.normal(np.where(spam, 4, -4), 2)  # The true log-odds are 2 * score.
    spam[:60] = ~spam[:60]
    line = fit_logistic(scores, spam, np.ones(len(spam)), Line(1, 0), Line(1, 1))
    assert line == pytest.approx((2, 0), abs=0.15)
    threshold = budget_threshold(scores, spam, np.ones(len(spam)), line, 0.001)
    assert 0.0003 < stats.norm.sf(threshold, -4, 2) < 0.001
