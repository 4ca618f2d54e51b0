"""Figures from a list of trials."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from nbspam.bayes.arrays import Array, Floats
from nbspam.errors import NbspamError
from nbspam.evaluation.protocols import Result, Trial
from nbspam.settings import SPAM, UNSURE
from nbspam.stores.marks import verdicts_in

_NORMAL_95 = 1.959964
_LEAST_PROBABILITY = 1e-15
_BINS = 10


def spam_scores(trials: Sequence[Trial]) -> tuple[Floats, Floats]:
    """The scores of the spam, and of everything else."""
    scores, spam = np.array([trial.verdict.score for trial in trials]), _is_spam(trials)
    return scores[spam], scores[~spam]


def _is_spam(trials: Sequence[Trial]) -> Array:
    return np.array([trial.label == SPAM for trial in trials], dtype=bool)


def _share_below(values: Floats, others: Floats) -> Floats:
    """For each value, the share of the others below it, with ties as half."""
    others = np.sort(others)
    return np.asarray((others.searchsorted(values) + others.searchsorted(values, "right")) / (2 * len(others)))


def area_above_roc(spam: Floats, ham: Floats) -> tuple[float, float, float]:
    """(1-ROCA)%, and its 95% interval by DeLong's variance on the logit scale."""
    spam_beaten, ham_beating = 1 - _share_below(spam, ham), _share_below(ham, spam)
    area = float(ham_beating.mean())
    if not 0 < area < 1 or min(len(spam), len(ham)) < 2:
        # No variance to go by, so the rule of three bounds it.
        reach = 3 / min(len(spam), len(ham))
        return 100 * area, 100 * max(area - reach, 0), 100 * min(area + reach, 1)
    error = np.sqrt(spam_beaten.var(ddof=1) / len(spam) + ham_beating.var(ddof=1) / len(ham))
    low, high = expit(logit(area) + np.array([-1, 1]) * _NORMAL_95 * error / (area * (1 - area)))
    return 100 * area, 100 * float(low), 100 * float(high)


def spam_missed(spam: Floats, ham: Floats, false_alarms: float) -> float:
    """The percentage missed at the lowest threshold that keeps within this share of false alarms."""
    threshold = np.sort(ham)[::-1][min(int(false_alarms * len(ham) + 1e-9), len(ham) - 1)]
    return 100 * float((spam <= threshold).mean())


def reliability(trials: Sequence[Trial]) -> tuple[Floats, Floats, Array]:
    """For each tenth of probability in use: the mean probability of spam, the share that was, and the count."""
    predicted = np.array([trial.verdict.probabilities.get(SPAM, 0.0) for trial in trials])
    bins = np.minimum((predicted * _BINS).astype(int), _BINS - 1)
    counts = np.bincount(bins)
    used = counts > 0
    return (
        np.bincount(bins, predicted)[used] / counts[used],
        np.bincount(bins, _is_spam(trials))[used] / counts[used],
        counts[used],
    )


def likeliest(trial: Trial) -> str:
    return max(trial.verdict.probabilities, key=trial.verdict.probabilities.__getitem__)


def precision_recall_f1(trials: Sequence[Trial]) -> Floats:
    """Precision, recall and F1 for spam, when each message is given its likeliest class.

    If there is no spam, each is the mean over the classes. One that is undefined is 0.
    """
    actual, called = Counter(trial.label for trial in trials), Counter(map(likeliest, trials))
    right = Counter(trial.label for trial in trials if likeliest(trial) == trial.label)
    figures = []
    for name in [SPAM] if SPAM in actual else actual:
        precision, recall = right[name] / max(called[name], 1), right[name] / actual[name]
        figures.append((precision, recall, 2 * right[name] / (called[name] + actual[name])))
    return np.asarray(np.mean(figures, axis=0))


def summarise(trials: Sequence[Trial]) -> dict[str, Any]:
    """The fields of `evaluate --json`. Those that rank spam are left out if there is none."""
    outcomes = Counter((trial.label, trial.verdict.label) for trial in trials)
    labels = sorted({label for label, _ in outcomes})
    verdicts = [*sorted({name for pair in outcomes for name in pair} - {UNSURE}), UNSURE]
    precision, recall, f1 = (100 * precision_recall_f1(trials)).tolist()
    stated = [max(trial.verdict.probabilities.get(trial.label, 0.0), _LEAST_PROBABILITY) for trial in trials]
    summary = {
        "messages": len(trials),
        "accuracy_percent": 100 * sum(likeliest(trial) == trial.label for trial in trials) / len(trials),
        "precision_percent": precision,
        "recall_percent": recall,
        "f1_percent": f1,
        "log_loss": float((-np.log(stated)).mean()),
        "confusion": {label: {verdict: outcomes[label, verdict] for verdict in verdicts} for label in labels},
    }
    spam, ham = spam_scores(trials)
    if len(spam) and len(ham):
        area, *interval = area_above_roc(spam, ham)
        predicted, observed, counts = reliability(trials)
        summary |= {
            "one_minus_roca_percent": area,
            "one_minus_roca_interval": interval,
            "missed_at_1_in_1000_percent": spam_missed(spam, ham, 0.001),
            "missed_at_1_in_100_percent": spam_missed(spam, ham, 0.01),
            "calibration_error": float(np.abs(predicted - observed) @ counts / counts.sum()),
        }
    return summary


# How the filter that the user is leaving did on the same mail.


class Errors(NamedTuple):
    """Spam that is called unsure stays in the inbox, so it counts as missed too."""

    missed: int
    false_alarms: int
    unsure: int


class Contest(NamedTuple):
    """A comparison with another filter, on the messages that both have judged."""

    name: str
    spam: int
    ham: int
    old: Errors
    nbspam: Errors


class Disagreement(NamedTuple):
    path: str
    label: str
    old_filter: str
    old_verdict: str
    verdict: str
    score: float
    sender: str
    subject: str


def contests(result: Result) -> list[Contest]:
    by_filter = defaultdict(list)
    for name, old, trial in _judged_by_both(result):
        by_filter[name].append((trial.label == SPAM, old, trial.verdict.label))
    found = []
    for name, rows in sorted(by_filter.items()):
        is_spam, old_verdicts, verdicts = zip(*rows, strict=True)
        spam = sum(is_spam)
        found.append(Contest(name, spam, len(rows) - spam, _errors(is_spam, old_verdicts), _errors(is_spam, verdicts)))
    return found


def disagreements(result: Result) -> list[Disagreement]:
    """The messages that one filter would junk and the other would not, by rising score."""
    found = []
    for name, old, (position, label, verdict) in _judged_by_both(result):
        if (old == SPAM) != (verdict.label == SPAM):
            sample = result.samples[position]
            path = result.locations[sample.identity]
            found.append(Disagreement(path, label, name, old, verdict.label, verdict.score, *sample.heading()))
    return sorted(found, key=lambda each: each.score)


def _judged_by_both(result: Result) -> Iterator[tuple[str, str, Trial]]:
    for trial in result.trials:
        for name, old in verdicts_in(result.samples[trial.position].marks).items():
            yield name, old, trial


def _errors(is_spam: tuple[bool, ...], verdicts: tuple[str, ...]) -> Errors:
    junked = Counter((truth, verdict == SPAM) for truth, verdict in zip(is_spam, verdicts, strict=True))
    return Errors(junked[True, False], junked[False, True], verdicts.count(UNSURE))


# ROC, learning and reliability curves.


def new_figure() -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise NbspamError("--plot needs matplotlib; install nbspam with its `plot` extra") from None
    return Figure(figsize=(15, 4.6), layout="constrained")


def plot(figure: Any, results: Sequence[Result], path: str) -> None:
    roc, curve, calibration = figure.subplots(1, 3)
    for result in results:
        spam, ham = map(np.sort, spam_scores(result.trials))
        if len(spam) and len(ham):
            caught = 1 - spam.searchsorted(ham[::-1], "right") / len(spam)
            roc.step(100 * np.arange(1, len(ham) + 1) / len(ham), 100 * caught, where="pre")
            calibration.plot(*reliability(result.trials)[:2], marker="o")
        wrong = np.cumsum([likeliest(trial) != trial.label for trial in result.learning])
        learnt = [trial.position for trial in result.learning]
        curve.plot(learnt, 100 * wrong / np.arange(1, len(wrong) + 1), label=result.title)
    roc.set(title="ROC", xscale="log", xlabel="False alarms (%)", ylabel="Spam caught (%)", xlim=(0.01, 100))
    curve.set(title="Learning", xlabel="Messages learnt", ylabel="Likeliest class wrong so far (%)")
    calibration.plot([0, 1], [0, 1], color="grey", linestyle=":")
    calibration.set(title="Reliability", xlabel="Stated probability of spam", ylabel="Share that was spam")
    curve.legend()
    try:
        figure.savefig(path)
    except (OSError, ValueError) as fault:
        raise NbspamError(f"cannot write the plot {path}: {getattr(fault, 'strerror', None) or fault}") from None
