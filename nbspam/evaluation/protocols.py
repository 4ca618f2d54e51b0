"""Ways to get a verdict on each message from a model that has not learnt it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from nbspam.errors import NbspamError
from nbspam.learning.learner import Learner
from nbspam.learning.lessons import Lesson, interleaved
from nbspam.model.state import Model
from nbspam.scoring import BulkScorer
from nbspam.settings import SPAM, Settings
from nbspam.verdict import Verdict, decide

# Online, a kind with fitted parameters is refitted whenever this share of its messages is new.
_REFIT_SHARE = 0.02


class Trial(NamedTuple):
    position: int  # Among the lessons.
    label: str
    verdict: Verdict


def online(settings: Settings, lessons: Sequence[Lesson], warm_up: int = 20) -> list[Trial]:
    """The TREC protocol: judge each message, then learn it. Verdicts count once two sides have warmed up."""
    learner, trials = Learner(Model(settings)), []
    has_spam = any(lesson.label == SPAM for lesson in lessons)
    seen: Counter[object] = Counter()
    for position, lesson in enumerate(lessons):
        if sum(count >= warm_up for count in seen.values()) >= 2:
            verdict = decide(learner.model, learner.scores(lesson.example, _REFIT_SHARE))
            trials.append(Trial(position, lesson.label, verdict))
        learner.learn(lesson)
        seen[lesson.label == SPAM if has_spam else lesson.label] += 1
    if len({trial.label for trial in trials}) < 2:
        raise NbspamError(
            f"online evaluation needs more than {warm_up} messages of each class, mixed in order; try --method kfold"
        )
    return trials


def holdout(settings: Settings, lessons: Sequence[Lesson], test_share: float) -> list[Trial]:
    """Train on the earlier messages, as `train` would, and judge the later ones."""
    if not 0 < test_share < 1:
        raise NbspamError(f"--test-share must be between 0 and 1, not {test_share}")
    split = int(len(lessons) * (1 - test_share))
    if len({lesson.label for lesson in lessons[:split]}) < 2 or len({lesson.label for lesson in lessons[split:]}) < 2:
        raise NbspamError("one side of the hold-out split has fewer than two classes; try --method kfold")
    return _train_and_test(settings, lessons, range(split), range(split, len(lessons)))


def kfold(settings: Settings, lessons: Sequence[Lesson], folds: int) -> list[Trial]:
    """Deal each class round the folds. Copies of a message share a fold, so that none is judged by its twin."""
    if not 2 <= folds <= 100:
        raise NbspamError(f"--folds must be from 2 to 100, not {folds}")
    fold_of: dict[int, int] = {}
    for lesson in sorted(lessons, key=lambda lesson: (lesson.label, lesson.arrival, lesson.identity)):
        fold_of.setdefault(lesson.identity, len(fold_of) % folds)
    trials = []
    for fold in range(folds):
        inside = [fold_of[lesson.identity] == fold for lesson in lessons]
        test = [position for position, held_out in enumerate(inside) if held_out]
        train = [position for position, held_out in enumerate(inside) if not held_out]
        trials += _train_and_test(settings, lessons, train, test)
    return sorted(trials, key=lambda trial: trial.position)


def _train_and_test(
    settings: Settings, lessons: Sequence[Lesson], train: Sequence[int], test: Sequence[int]
) -> list[Trial]:
    learner = Learner(Model(settings))
    learner.learn_all(interleaved(lessons[position] for position in train))
    learner.settle()
    scorer = BulkScorer(learner.model)
    return [Trial(position, lessons[position].label, scorer.verdict(lessons[position].example)) for position in test]
