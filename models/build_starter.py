"""Rebuild starter.joblib: python models/build_starter.py CORPUS...

Each CORPUS is an archive of the SpamAssassin public corpus, or a folder that holds its ham and spam folders.
"""

import sys
from pathlib import Path

import joblib

from nbspam.learning.learner import Learner
from nbspam.learning.lessons import Lesson, interleaved
from nbspam.learning.thresholds import calibrate
from nbspam.model.file import entries_of
from nbspam.model.state import NOTHING, Model
from nbspam.scoring import BulkScorer
from nbspam.settings import Settings
from nbspam.sources import Source, Sources
from nbspam.workers import Workers

FEWEST_MESSAGES = 5
MOST_FEATURES = 60_000
FOLDS = 5


def pruned(lessons: list[Lesson], names: list[bytes]) -> Learner:
    learner = Learner(Model(Settings()))
    for packed in names:
        learner.tallies.note_names(packed)
    learner.learn_all(lessons)
    learner.tallies.settle_counts()
    counts = learner.tallies.counts
    counts.keep(counts.holders() >= FEWEST_MESSAGES)
    counts.settle(MOST_FEATURES, by_weight=True)
    learner.settle()
    return learner


def main(paths: list[str]) -> None:
    names: list[bytes] = []
    found = Sources([Source(path) for path in paths]).lessons(Settings(), Workers(), names.append)
    lessons = interleaved(lesson for lesson, _, _ in found)
    learner = pruned(lessons, names)
    # Pruning shrinks the scores, so the thresholds come from models that were pruned too.
    records = learner.ledger.records
    for fold in range(FOLDS):
        scorer = BulkScorer(pruned([each for each in lessons if each.identity % FOLDS != fold], []).model)
        for lesson in lessons:
            if lesson.identity % FOLDS == fold:
                score = scorer.verdict(lesson.example).score
                records[lesson.identity] = records[lesson.identity]._replace(spam_score=score)
    model = learner.model
    model.calibration = calibrate(model, learner.ledger)
    model.records = model.transit = NOTHING
    with Path(__file__).with_name("starter.joblib").open("wb") as file:
        joblib.dump(entries_of(model), file, protocol=4)


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
