import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics

from nbspam import Verdict
from nbspam.evaluation.metrics import area_above_roc, new_figure, plot, summarise
from nbspam.evaluation.protocols import Result, Trial
from nbspam.settings import Settings


def trials_of(labels, scores):
    def verdict(score):
        label = "spam" if score >= 2 else "ham" if score < 0 else "unsure"
        return Verdict(label, score, {"ham": expit(-score), "spam": expit(score)})

    return [
        Trial(place, label, verdict(score)) for place, (label, score) in enumerate(zip(labels, scores, strict=True))
    ]


def test_the_interval_is_delongs():
    spam, ham = np.array([1.0, 2, 3, 4, 0.2]), np.array([0.0, 0.5, 1, 2.5])
    lost = (spam[:, None] < ham) + (spam[:, None] == ham) / 2
    area, error = lost.mean(), np.hypot(stats.sem(lost.mean(axis=0)), stats.sem(lost.mean(axis=1)))
    ends = expit(stats.norm.interval(0.95, logit(area), error / (area * (1 - area))))
    assert area_above_roc(spam, ham) == pytest.approx((100 * area, *100 * ends))


def test_the_summary_matches_scikit_learn():
    is_spam = np.arange(1500) >= 1200
    labels, scores = np.where(is_spam, "spam", "ham"), np.random.default_rng(0).normal(np.where(is_spam, 2, -2), 1.5)
    summary, chances = summarise(trials_of(labels.tolist(), scores)), expit(scores)
    false_alarms, caught, _ = metrics.roc_curve(is_spam, scores, drop_intermediate=False)
    expected = {
        "accuracy_percent": 100 * metrics.accuracy_score(is_spam, scores > 0),
        "log_loss": metrics.log_loss(is_spam, chances),
        "one_minus_roca_percent": 100 * (1 - metrics.roc_auc_score(is_spam, scores)),
        "missed_at_1_in_1000_percent": 100 * (1 - caught[false_alarms <= 0.001].max()),
        "missed_at_1_in_100_percent": 100 * (1 - caught[false_alarms <= 0.01].max()),
        "calibration_error": np.abs(np.histogram(chances, 10, (0, 1), weights=chances - is_spam)[0]).sum() / 1500,
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    called = np.histogram(scores[is_spam], [-99, 0, 2, 99])[0]
    assert summary["confusion"]["spam"] == dict(zip(["ham", "unsure", "spam"], called, strict=True))


def test_the_curves_have_the_worked_points(monkeypatch):
    trials, figure = trials_of(["ham", "spam"] * 3, [-3, 4, 1, -1, -2, 3]), new_figure()
    monkeypatch.setattr(figure, "savefig", lambda path: None)
    plot(figure, [Result("adaptive", Settings(), trials, trials)], "unused.png")
    roc, learning = (axes.lines[0] for axes in figure.axes[:2])
    assert roc.get_xydata() == pytest.approx(np.array([[1, 2], [2, 3], [3, 3]]) * 100 / 3)
    assert learning.get_ydata() == pytest.approx([0, 0, 100 / 3, 50, 40, 100 / 3])
