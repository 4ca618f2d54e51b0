"""Ways to get a verdict on each message from a model that has not learnt it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from nbspam.bulk import Workers, read_samples
from nbspam.errors import NbspamError, TooFewMessages
from nbspam.features.samples import Sample, interleaved
from nbspam.kinds.kind import kind_of
from nbspam.model.state import Model
from nbspam.scoring.verdict import Scorer, Verdict
from nbspam.settings import SPAM, Settings
from nbspam.stores.sources import Folder, Sources, one_class_error
from nbspam.stores.store import Entry
from nbspam.training.learner import Learner

# Online, a kind with fitted parameters is refitted whenever this share of its messages is new.
_REFIT_SHARE = 0.02


class Trial(NamedTuple):
    position: int  # Among the samples.
    label: str
    verdict: Verdict


def online(settings: Settings, samples: Sequence[Sample], warm_up: int = 20) -> list[Trial]:
    """The TREC protocol: judge each message, then learn it. Verdicts count once two sides have warmed up."""
    learner, trials = Learner(Model(settings)), []
    has_spam = any(sample.label == SPAM for sample in samples)
    seen: Counter[object] = Counter()
    for run in _runs_of_repeats(samples):
        if sum(count >= warm_up for count in seen.values()) >= 2:
            scorer = learner.scorer(_REFIT_SHARE)
            trials += [Trial(position, sample.label, scorer.verdict(sample.vector)) for position, sample in run]
        for _, sample in run:
            learner.learn(sample)
            seen[sample.label == SPAM if has_spam else sample.label] += 1
    if len({trial.label for trial in trials}) < 2:
        raise TooFewMessages(
            f"online evaluation needs more than {warm_up} messages of each class, mixed in order; try --method kfold"
        )
    return trials


def _runs_of_repeats(samples: Sequence[Sample]) -> Iterator[list[tuple[int, Sample]]]:
    """Group the repeats of each text, so that all are judged before any is learnt."""
    # Mail has no group, so each message's position stands in for one.
    return (list(run) for _, run in groupby(enumerate(samples), key=lambda pair: pair[1].group or -pair[0]))


def holdout(settings: Settings, samples: Sequence[Sample], test_share: float) -> list[Trial]:
    """Train on the earlier messages, as `train` would, and judge the later ones, but for repeats of their texts."""
    if not 0 < test_share < 1:
        raise NbspamError(f"--test-share must be between 0 and 1, not {test_share}")
    split = int(len(samples) * (1 - test_share))
    learnt = {sample.group for sample in samples[:split] if sample.group}
    test = [position for position in range(split, len(samples)) if samples[position].group not in learnt]
    if any(len({samples[position].label for position in side}) < 2 for side in (range(split), test)):
        raise TooFewMessages("one side of the hold-out split has fewer than two classes; try --method kfold")
    return _train_and_test(settings, samples, range(split), test)


def kfold(settings: Settings, samples: Sequence[Sample], folds: int) -> list[Trial]:
    trials, assigned = [], fold_numbers(samples, folds)
    for fold in range(folds):
        test = [position for position, number in enumerate(assigned) if number == fold]
        train = [position for position, number in enumerate(assigned) if number != fold]
        trials += _train_and_test(settings, samples, train, test)
    return sorted(trials, key=lambda trial: trial.position)


def fold_numbers(samples: Sequence[Sample], folds: int) -> list[int]:
    """Deal each class round the folds. Copies and repeats share a fold, so that none is judged by its twin."""
    if not 2 <= folds <= 100:
        raise NbspamError(f"--folds must be from 2 to 100, not {folds}")
    fold_of: dict[int, int] = {}
    for sample in sorted(samples, key=lambda sample: (sample.label, sample.arrival, sample.identity)):
        fold_of.setdefault(_group_of(sample), len(fold_of) % folds)
    return [fold_of[_group_of(sample)] for sample in samples]


def _group_of(sample: Sample) -> int:
    return sample.group or sample.identity


def _train_and_test(
    settings: Settings, samples: Sequence[Sample], train: Sequence[int], test: Sequence[int]
) -> list[Trial]:
    learner = Learner(Model(settings))
    learner.learn_all(samples[position] for position in train)
    learner.consolidate()
    scorer = Scorer.for_many(learner.model)
    return [Trial(position, samples[position].label, scorer.verdict(samples[position].vector)) for position in test]


# Run one protocol for several settings on the same mail.

Protocol = Callable[[Settings, Sequence[Sample]], list[Trial]]


@dataclass
class Result:
    title: str
    settings: Settings
    trials: list[Trial]
    learning: list[Trial]  # Online trials, which alone show the error falling as mail is learnt.
    samples: Sequence[Sample] = ()
    locations: Mapping[int, str] = field(default_factory=dict)  # By identity.


def compare(
    sources: Sources, candidates: Sequence[Settings], protocol: Protocol, workers: Workers, curves: bool = False
) -> list[Result]:
    results: list[Result] = []
    spec = None
    for settings in candidates:
        if kind_of(settings).feature_spec != spec:
            spec = kind_of(settings).feature_spec
            found = labelled_samples(sources, settings, workers)
            samples = [sample for sample, _, _ in found]
            locations = {sample.identity: entry.location for sample, entry, _ in found}
            if not all(folder.store.is_stream for _, _, folder in found):
                samples = _mixed(samples)
        title = settings.kind if settings.select is None else f"{settings.kind} {settings.select}"
        if len({each.alpha for each in candidates}) > 1:
            title += f" alpha={settings.alpha:g}"
        trials = protocol(settings, samples)
        learning = online(settings, samples, warm_up=1) if curves and protocol is not online else trials
        results.append(Result(title, settings, trials, learning, samples, locations))
    return results


def _mixed(samples: Sequence[Sample]) -> list[Sample]:
    """The samples in the order of `train`, without second copies of mail, and with a text's repeats side by side."""
    groups: dict[int, list[Sample]] = {}
    for _, sample in sorted({sample.identity: sample for sample in samples}.items()):
        groups.setdefault(_group_of(sample), []).append(sample)
    firsts = interleaved(group[0] for group in groups.values())
    return [sample for first in firsts for sample in groups[_group_of(first)]]


def labelled_samples(sources: Sources, settings: Settings, workers: Workers) -> list[tuple[Sample, Entry, Folder]]:
    found = list(read_samples(sources, kind_of(settings).feature_spec, workers))
    if len(labels := {sample.label for sample, _, _ in found}) == 1:
        raise one_class_error(*labels)
    return found


# The messages that are most probably in the wrong folder.

_FOLDS = 5


class Suspect(NamedTuple):
    path: str
    folder: str
    label: str
    suggested: str
    probability: float  # That the label is wrong.
    score: float
    sender: str
    subject: str


def audit(sources: Sources, count: int, workers: Workers) -> list[Suspect]:
    settings = Settings()
    found = labelled_samples(sources, settings, workers)
    trials = kfold(settings, [sample for sample, _, _ in found], _FOLDS)
    if all(trial.verdict.reason for trial in trials):
        raise TooFewMessages(f"there is too little mail to audit; with a fifth held out, {trials[0].verdict.reason}")
    trials.sort(key=lambda trial: trial.verdict.probabilities.get(trial.label, 0.0))
    suspects = []
    for position, label, verdict in trials[:count]:
        sample, entry, folder = found[position]
        rivals = {name: share for name, share in verdict.probabilities.items() if name != label}
        suggested, doubt = max(rivals, key=rivals.__getitem__), sum(rivals.values())
        suspects.append(
            Suspect(entry.location, folder.title, label, suggested, doubt, verdict.score, *sample.heading())
        )
    return suspects
