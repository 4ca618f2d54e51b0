"""Learning or forgetting one message by adding a change to the model's journal, at a cost that is the message's."""

import os

from xxhash import xxh3_64_intdigest

from nbspam.counts.plain import merged
from nbspam.features.samples import Sample
from nbspam.kinds.plain_accumulator import PlainAccumulator
from nbspam.model.journal import Journal
from nbspam.model.log import MessageLog, stored_records
from nbspam.model.state import FORMAT_VERSION, Model
from nbspam.scoring.verdict import training_shortfall
from nbspam.training.message_learner import MessageLearner

# The thresholds are refitted only when the journal is folded in, so a small model keeps a short one.
_MIN_CHANGES, _MAX_CHANGES, _MAX_SHARE = 16, 256, 0.25
_MAX_BYTES = 64 * 2**20
# Each layer slows `classify`, and merging them takes time and room.
_MAX_LAYERS = 20


class JournalLearner(MessageLearner):
    """For one sample. The model that it is given stays as it was."""

    def __init__(self, model: Model, journal: Journal, sample: Sample) -> None:
        model = model.with_settings()
        model.statistics, model.senders = model.statistics.copy(), model.senders.copy()
        self._journal, self._identity, self._changes = journal, sample.identity, PlainAccumulator(model.statistics)
        super().__init__(model, MessageLog(model, only=sample.identity), self._changes)  # type: ignore[arg-type]

    def change(self, names: bytes) -> bytes:
        """`names` are those of the sample's features, a line each."""
        counts, journal = self._changes.counts, self._journal
        new_names = [name + b"\n" for name in names.split(b"\n") if xxh3_64_intdigest(name) in counts.new_keys]
        layers = [table.layer() for table in self._changes.tables.values()]
        if is_cumulative := len(earlier := journal.in_effect()) >= _MAX_LAYERS:
            layers = list(map(merged, zip(*(change.layers() for change in earlier), layers, strict=True)))
        record, statistics = self.log.packed(self.model, self._identity), self.model.statistics
        names, senders = b"".join(new_names), self.model.senders.packed_changes()
        return journal.next_change(self._identity, statistics, record, names, layers, is_cumulative, senders)


def journal_learner(model: Model, path: str, sample: Sample, forget: bool) -> JournalLearner | None:
    """None if the model must be written afresh for this sample."""
    journal = model.journal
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
        and model.stored_format == FORMAT_VERSION
        # Another link may be a backup.
        and os.stat(path).st_nlink == 1
    )


def _can_wait_for_fitting(model: Model) -> bool:
    is_tested = model.own_calibration.messages_tested or model.spam_column() is None
    return bool(not model.kind.needs_fit and is_tested and not training_shortfall(model, for_mail=False))
