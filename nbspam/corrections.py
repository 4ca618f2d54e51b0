"""Learn or forget given messages in a model file, without losing anyone else's update."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from nbspam.learning.learner import Learner
from nbspam.learning.lessons import Lesson, interleaved
from nbspam.model.file import read_model
from nbspam.model.state import Model
from nbspam.model.writing import check_writable, locked, write_model
from nbspam.settings import Settings
from nbspam.verdict import training_shortfall

# Given the model's settings and somewhere to put feature names, gives the messages.
Reader = Callable[[Settings, Callable[[bytes], None]], list[Lesson]]


@dataclass
class Correction:
    learnt: int = 0
    moved: int = 0
    forgotten: int = 0
    unchanged: int = 0
    new_classes: list[str] = field(default_factory=list)
    unmixed: bool = False  # Whether the classes came one after the other, which leaves the filter untested.


def correct(path: str, read: Reader, forget: bool = False) -> Correction:
    """Learning starts a model with the default settings if there is none."""
    check_writable(path)
    settings = _open(path, forget, verify=False).settings
    names: list[bytes] = []
    lessons = read(settings, names.append)
    with locked(path):
        learner = Learner(_open(path, forget, verify=True))
        settings.check_still(learner.model.settings)
        correction = _forget(learner, lessons) if forget else _learn(learner, lessons, names)
        if correction.unchanged < len(lessons):
            learner.settle()
            write_model(learner.model, path)
            untested = learner.model.spam_column() is not None and not learner.model.calibration.messages_tested
            correction.unmixed = untested and not forget and not training_shortfall(learner.model)
    return correction


def _open(path: str, must_exist: bool, verify: bool) -> Model:
    return read_model(path, verify) if must_exist or os.path.exists(path) else Model(Settings())


def _forget(learner: Learner, lessons: list[Lesson]) -> Correction:
    forgotten = sum(learner.forget(lesson.identity, lesson.example) for lesson in lessons)
    return Correction(forgotten=forgotten, unchanged=len(lessons) - forgotten)


def _learn(learner: Learner, lessons: list[Lesson], names: list[bytes]) -> Correction:
    records = learner.ledger.records
    changes = {
        lesson.identity: lesson
        for lesson in lessons
        if lesson.identity not in records or records[lesson.identity].label != lesson.label
    }
    moved = sum(identity in records for identity in changes)
    new_classes = sorted({lesson.label for lesson in lessons}.difference(learner.model.classes))
    for packed in names:
        learner.tallies.note_names(packed)
    learner.learn_all(interleaved(changes.values()))
    return Correction(len(changes) - moved, moved, 0, len(lessons) - len(changes), new_classes)
