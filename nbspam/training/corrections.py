"""Learn or forget given messages in a model file, without losing anyone else's update."""

import os
from collections.abc import Callable

from nbspam.errors import report
from nbspam.features.extractor import FeatureSpec
from nbspam.features.samples import Sample
from nbspam.model.file import Read, file_stamp, has_another_base, read_file, read_mapped, read_model, read_outline
from nbspam.model.senders import TYPED, Rule
from nbspam.model.state import Model
from nbspam.model.writing import append_change, check_writable, locked, torn_end, write_model
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import HAM, SPAM
from nbspam.stores.folder_classes import meant_class
from nbspam.training.journalling import journal_learner
from nbspam.training.message_learner import MessageLearner

# Given the model's features and somewhere to put feature names, gives the messages.
Reader = Callable[[FeatureSpec, Callable[[bytes], None]], list[Sample]]


class Correction:
    def __init__(self) -> None:
        self.learnt = self.moved = self.forgotten = self.unchanged = 0
        self.new_classes: list[str] = []
        self.unmixed = False  # Whether the classes came one after the other, which leaves the filter untested.


def class_for(path: str, label: str, insist: bool) -> str:
    """The class that the user means by a label."""
    if label.lower() in (SPAM, HAM):
        return label.lower()
    return meant_class(label, read_outline(path).classes if os.path.exists(path) else (), insist)


def correct(
    path: str, read: Reader, forget: bool = False, base: str | None = None, read_layers: Read = read_mapped
) -> Correction:
    """Learning starts a model with the default settings if there is none. A daemon has its own `read_layers`."""
    check_writable(path)
    stamp, correction = file_stamp(path), Correction()
    model = _open(path, base, forget, read_layers)
    settings, names = model.settings, list[bytes]()
    samples = read(model.kind.feature_spec, names.append)
    with locked(path):
        if stamp != (stamp := file_stamp(path)):
            settings.check_still((model := _open(path, base, forget, read_layers)).settings)
        is_small = len(samples) == 1 and not (base and has_another_base(path, model, read_layers))
        if is_small and (quick := journal_learner(model, path, samples[0], forget)):
            is_changed = _carry_out(quick, samples, forget, correction)
            if not is_changed or append_change(quick.change(b"".join(names)), path, stamp):
                return correction
        from nbspam.training.learner import Learner  # It imports numpy.

        learner = Learner(model := _open(path, base, forget, read_file))
        settings.check_still(model.settings)
        for packed in names:
            learner.names.note(packed)
        if _carry_out(learner, samples, forget, correction) or model.changes or model.torn_bytes:
            learner.consolidate()
            write_model(model, path)
            if notice := torn_end(model, path):
                report(notice)
            untested = model.spam_column() is not None and not model.calibration.messages_tested
            correction.unmixed = untested and not forget and not training_shortfall(model, for_mail=False)
    return correction


def change_senders(path: str, senders: list[str], label: str, remove: bool) -> list[Rule]:
    """Allow them with the label ham, block them with spam, or take that back. Return the rules made or removed."""
    with locked(path):
        model = read_file(path) if remove or os.path.exists(path) else _open(path, None, False, read_file)
        if remove:
            rules = [rule for sender in senders if (rule := model.senders.remove(sender, label))]
        else:
            model.senders.set_typed(senders, label)
            rules = [Rule(sender, label, TYPED) for sender in senders]
        if rules:
            write_model(model, path)
            if notice := torn_end(model, path):
                report(notice)
    return rules


def _open(path: str, base: str | None, must_exist: bool, read: Read) -> Model:
    if base or must_exist or os.path.exists(path):
        return read_model(path, base, read)
    from nbspam.training.rebuilding import new_model

    return new_model({})


def _carry_out(learner: MessageLearner, samples: list[Sample], forget: bool, correction: Correction) -> bool:
    """Fill in `correction`, and say whether the model has changed."""
    if forget:
        correction.forgotten = sum(map(learner.forget, samples))
        correction.unchanged = len(samples) - correction.forgotten
        return bool(correction.forgotten)
    changes = {sample.identity: sample for sample in samples if learner.label_of(sample.identity) != sample.label}
    correction.moved = sum(learner.label_of(identity) is not None for identity in changes)
    correction.learnt, correction.unchanged = len(changes) - correction.moved, len(samples) - len(changes)
    correction.new_classes = sorted({sample.label for sample in samples}.difference(learner.model.classes))
    is_news = learner.note_corrections(samples)
    learner.learn_all(changes.values())
    return bool(sum(learner.confirm(sample.identity) for sample in samples) or changes or is_news)
