"""ROC, learning and reliability curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nbspam.errors import NbspamError
from nbspam.evaluation.comparison import Result
from nbspam.evaluation.metrics import likeliest, reliability, spam_scores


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
