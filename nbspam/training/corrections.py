"""Learn or forget given messages in a model file, without losing anyone else's update."""

import fcntl
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import tee
from typing import BinaryIO, NamedTuple

from xxhash import xxh3_64_intdigest

from nbspam.counts.table import merged
from nbspam.errors import DamagedModel, ModelError, report
from nbspam.features.extractor import Extractor, FeatureSpec, NamingExtractor
from nbspam.features.samples import Sample, prepare
from nbspam.kinds.statistics import PlainAccumulator
from nbspam.mail.message import Message
from nbspam.model.file import (
    MAPPED,
    OUTLINE,
    Read,
    file_stamp,
    has_another_base,
    open_file,
    open_model,
    with_any_base,
)
from nbspam.model.journal import Journal
from nbspam.model.log import MessageLog, stored_records
from nbspam.model.senders import TYPED, Rule
from nbspam.model.state import FORMAT_VERSION, Model, new_model
from nbspam.model.writing import (
    DAMAGED,
    LESSONS,
    PREVIOUS,
    append_change,
    as_model_error,
    beside,
    check_writable,
    keep_spare,
    locked,
    opened_beside,
    regain_changes,
    torn_end,
    write_files,
    write_model,
)
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import HAM, SPAM
from nbspam.stores.roles import meant_class
from nbspam.training.message_learner import MessageLearner

# Lessons as they were given, so that another model can be taught them whatever its settings.
# A rebuild reads mail for minutes without the writers' lock. Meanwhile it holds a file open, in which whoever teaches
# the old model leaves the same lessons for the new one.


class Lesson(NamedTuple):
    label: str  # Empty to forget the message.
    raw: bytes | str
    occurrence: int = 0  # As in a store's entry.

    def sample(self, extractor: Extractor) -> Sample:
        [sample] = prepare(extractor, [Message(self.raw, is_row=bool(self.occurrence))], self.label)
        return sample.as_row(self.occurrence) if self.occurrence else sample


def pass_on(path: str, lessons: Iterable[Lesson]) -> None:
    """Leave the lessons for any rebuild that is under way. The caller holds the writers' lock."""
    if os.path.exists(beside(path, LESSONS)):
        import json

        with as_model_error(path), open(opened_beside(path, LESSONS), "w") as file:
            for label, raw, occurrence in lessons:
                text = raw if isinstance(raw, str) else raw.decode("latin-1")
                # A line that a kill cut short must not take the next one with it.
                file.write("\n" + json.dumps([label, text, isinstance(raw, str), occurrence]))


@contextmanager
def collecting_lessons(path: str) -> Iterator[Iterator[Lesson]]:
    """Give an iterator over the lessons that are passed on from now until it is read. Rebuilds share the file."""
    with locked(path):
        file = open(opened_beside(path, LESSONS), "rb")  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_SH)
        file.seek(0, os.SEEK_END)
    try:
        yield _read(file)
    finally:
        file.close()
        with locked(path):  # That removes the file once nobody holds it.
            pass


def _read(file: BinaryIO) -> Iterator[Lesson]:
    import json

    for line in file:
        with suppress(ValueError):
            label, text, is_text, occurrence = json.loads(line)
            yield Lesson(label, text if is_text else text.encode("latin-1"), occurrence)


# One message is learnt or forgotten by appending a change to the journal, which takes no longer in a large model.

# The thresholds are refitted only when the journal is folded in, so a small model keeps a short one.
_MIN_CHANGES, _MAX_CHANGES, _MAX_SHARE = 16, 256, 0.25
_MAX_BYTES = 64 * 2**20
# Each change since the last cumulative one slows `classify`, while a cumulative change is slow to write and large.
_MAX_LAYERS = 20


class JournalLearner(MessageLearner):
    """Works out the change that one sample makes. The model that it is given stays as it was."""

    def __init__(self, model: Model, journal: Journal, sample: Sample) -> None:
        model = model.with_settings()
        model.statistics, model.senders = model.statistics.copy(), model.senders.copy()
        self._journal, self._identity, self._changes = journal, sample.identity, PlainAccumulator(model.statistics)
        super().__init__(model, MessageLog(model, only=sample.identity), self._changes)  # type: ignore[arg-type]

    def change(self, names: bytes) -> bytes:
        """The bytes to append to the journal. `names` are those of the sample's features, a line each."""
        new_keys, journal = self._changes.counts.new_keys(), self._journal
        new_names = [name + b"\n" for name in names.split(b"\n") if xxh3_64_intdigest(name) in new_keys]
        layers = [table.layer() for table in self._changes.tables.values()]
        if is_cumulative := len(earlier := journal.in_effect()) >= _MAX_LAYERS:
            layers = list(map(merged, zip(*(change.layers() for change in earlier), layers, strict=True)))
        record, statistics = self.log.packed(self.model, self._identity), self.model.statistics
        names, senders = b"".join(new_names), self.model.senders.packed_changes()
        return journal.next_change(self._identity, statistics, record, names, layers, is_cumulative, senders)


def journal_learner(model: Model, path: str, sample: Sample, forget: bool) -> JournalLearner | None:
    """A learner for this sample, or None if the model must be written afresh for it."""
    journal = model.file.journal
    if not journal or not _has_room(model, journal, path) or not _can_wait_for_fitting(model):
        return None
    learner = JournalLearner(model, journal, sample)
    earlier = learner.label_of(sample.identity)
    starts_class = not forget and sample.label not in model.classes
    may_end_class = earlier and model.messages[model.classes.index(earlier)] <= 1
    # A rebuild keeps the correction of a message that it does not learn.
    is_only_corrected = forget and not earlier and model.senders.correction_of(sample.vector.origin)
    return None if starts_class or may_end_class or is_only_corrected else learner


def _has_room(model: Model, journal: Journal, path: str) -> bool:
    return (
        journal.length < min(max(_MAX_SHARE * stored_records(model), _MIN_CHANGES), _MAX_CHANGES)
        and journal.size < _MAX_BYTES
        and not journal.torn_bytes
        and model.file.format == FORMAT_VERSION
        # Another link may be a backup.
        and os.stat(path).st_nlink == 1
    )


def _can_wait_for_fitting(model: Model) -> bool:
    is_tested = model.own_calibration.messages_tested or model.spam_column() is None
    return bool(not model.kind.needs_fit and is_tested and not training_shortfall(model, for_mail=False))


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
    return meant_class(label, open_file(path, OUTLINE).classes if os.path.exists(path) else (), insist)


def _open_mapped(path: str) -> Model:
    return open_file(path, MAPPED)


def correct(
    path: str,
    read: Reader,
    forget: bool = False,
    base: str | None = None,
    read_layers: Read = _open_mapped,
    lessons: Iterable[Lesson] = (),
) -> Correction:
    """Learning starts a model with the default settings if there is none. A daemon has its own `read_layers`.

    `lessons` has the same messages again, for a model with other settings. It is seldom read.
    """
    check_writable(path)
    stamp = file_stamp(path)
    model = _open(path, base, forget, read_layers)
    settings, names = model.settings, list[bytes]()
    samples = read(model.kind.feature_spec, names.append)
    with locked(path):
        if model.file.torn_bytes:
            regain_changes(path)
        if file_stamp(path) != stamp:
            stamp = file_stamp(path)
            settings.check_still((model := _open(path, base, forget, read_layers)).settings)
        is_small = len(samples) == 1 and not (base and has_another_base(path, model, read_layers))
        correction = _appended(path, model, stamp, samples[0], names, forget) if is_small else None
        if correction is None:
            settings.check_still((model := _open(path, base, forget, open_file)).settings)
            correction = _rewritten(path, model, samples, names, forget)
        if forget:
            lessons, forgotten = tee(lessons)
            forget_in_earlier_models(path, forgotten)
        pass_on(path, lessons)
    return correction


def _appended(
    path: str, model: Model, stamp: object, sample: Sample, names: list[bytes], forget: bool
) -> Correction | None:
    """Carry out the correction in the journal, or return None if the journal cannot take it."""
    if (learner := journal_learner(model, path, sample, forget)) is None:
        return None
    correction = Correction()
    if not _carry_out(learner, [sample], forget, correction):
        keep_spare(path)
        return correction
    return correction if append_change(learner.change(b"".join(names)), path, stamp) else None


def _rewritten(path: str, model: Model, samples: list[Sample], names: list[bytes], forget: bool) -> Correction:
    from nbspam.training.learner import Learner  # It imports numpy.

    learner, correction = Learner(model), Correction()
    for packed in names:
        learner.names.note(packed)
    if _carry_out(learner, samples, forget, correction) or model.file.changes or model.file.torn_bytes:
        learner.consolidate()
        write_model(model, path)
        if notice := torn_end(model, path):
            report(notice)
        untested = model.spam_column() is not None and not model.calibration.messages_tested
        correction.unmixed = untested and not forget and not training_shortfall(model, for_mail=False)
    return correction


def teach(model: Model, lessons: Iterable[Lesson]) -> bool:
    """Give a whole model what another was given. Say whether it has changed."""
    from nbspam.training.learner import Learner

    extractor = NamingExtractor(model.kind.feature_spec)
    samples = {(sample := lesson.sample(extractor)).identity: sample for lesson in lessons}.values()
    if not samples:
        return False
    learner = Learner(model)
    learner.names.note(extractor.take_names())
    has_forgotten = _carry_out(learner, [each for each in samples if not each.label], True, Correction())
    has_learnt = _carry_out(learner, [each for each in samples if each.label], False, Correction())
    learner.consolidate()
    return has_forgotten or has_learnt


def forget_in_earlier_models(path: str, forgotten: Iterable[Lesson]) -> None:
    """Take the messages out of the earlier models too, so that `undo` cannot bring their words back.

    The caller holds the writers' lock.
    """
    previous, damaged = beside(path, PREVIOUS), beside(path, DAMAGED)
    if not ((os.path.exists(previous) or os.path.exists(damaged)) and (forgotten := list(forgotten))):
        return
    from nbspam.training.repair import recover

    with suppress(FileNotFoundError):
        os.unlink(damaged)
    try:
        if os.path.exists(previous):
            recovery = recover(previous)
            if teach(model := with_any_base(recovery.model, previous), forgotten) or recovery.damage:
                write_files(path, {PREVIOUS: model})
    except DamagedModel:
        os.unlink(previous)
    except ModelError as fault:
        report(f"the model that `undo` would put back may still have these messages: {fault}")


def change_senders(path: str, senders: list[str], label: str, remove: bool, base: str | None = None) -> list[Rule]:
    """Allow them with the label ham, block them with spam, or take that back. Return the rules made or removed."""
    with locked(path):
        if os.path.exists(path):
            regain_changes(path)
        model = open_file(path) if os.path.exists(path) else _open(path, base, remove, open_file)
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
        return open_model(path, base, read)
    return new_model()


def _carry_out(learner: MessageLearner, samples: list[Sample], forget: bool, correction: Correction) -> bool:
    """Fill in `correction`, and say whether the model has changed."""
    if forget:
        was_corrected = any(learner.model.senders.correction_of(sample.vector.origin) for sample in samples)
        correction.forgotten = sum(map(learner.forget, samples))
        correction.unchanged = len(samples) - correction.forgotten
        return bool(correction.forgotten) or was_corrected
    changes = {sample.identity: sample for sample in samples if learner.label_of(sample.identity) != sample.label}
    correction.moved = sum(learner.label_of(identity) is not None for identity in changes)
    correction.learnt, correction.unchanged = len(changes) - correction.moved, len(samples) - len(changes)
    correction.new_classes = sorted({sample.label for sample in samples}.difference(learner.model.classes))
    is_news = learner.note_corrections(samples)
    learner.learn_all(changes.values())
    return bool(sum(learner.confirm(sample.identity) for sample in samples) or changes or is_news)
