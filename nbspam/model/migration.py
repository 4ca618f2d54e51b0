"""Bring a model up to date in memory as it is opened: migrate formats 1 and 2, and fold in the journal."""

import struct

from nbspam.counts.counts import Counts, keys_and_cells
from nbspam.features.vector import key_of
from nbspam.kinds.statistics import EVERYDAY, MESSAGE
from nbspam.model.journal import Journal
from nbspam.model.log import (
    IN_INBOX,
    IN_OTHER_FOLDER,
    RECORD,
    SIGHTING,
    Flag,
    MessageLog,
    Record,
    Sighting,
    class_places,
)
from nbspam.model.names import NewNames
from nbspam.model.state import FORMAT_VERSION, Model, seed_everyday_table
from nbspam.settings import HAM

_FORMAT_1_RECORD, _FORMAT_2_RECORD = struct.Struct("=QQIddiB"), struct.Struct("=QiBIddIdQH")
_OLD_SIGHTING = struct.Struct("=QQ")  # A fingerprint and an identity.


def bring_up_to_date(model: Model) -> None:
    is_old = model.file.format < FORMAT_VERSION
    if is_old:
        model.records = memoryview(current_records(model, model.records))
        model.sightings = memoryview(current_sightings(model.sightings))
    if model.file.journal and model.file.journal.length:
        fold(model, model.file.journal)
    if is_old:
        migrate(model, MessageLog(model))


def migrate(model: Model, log: MessageLog) -> None:
    """Give an old model what learning needs: a real table for the everyday opinion, and each message's weight in it."""
    seeded = seed_everyday_table(model)
    counts = Counts(model.statistics.tables[EVERYDAY], len(model.classes))
    counts.keep(counts.document_frequency() > 0)
    model.statistics.tables[EVERYDAY] = counts.table()
    for identity, record in log.records.items():
        if record.label in seeded:
            log.update(identity, everyday_weight=record.weight)
    log.store(model)


def format_1_record(label: str, weight: int, score: float, lead: float, filed: int) -> Record:
    """Today's record for one of format 1. `filed` is the key of the class whose folder it was last in, or 0."""
    places = class_places(filed) if filed else 0
    if filed == key_of(HAM):
        places |= IN_INBOX | IN_OTHER_FOLDER
    return Record(label, weight, score, lead, places=places, flags=Flag.UNTHINNED)


def stored_sizes(model: Model) -> tuple[int, int]:
    """The sizes of a record and of a sighting in the model's file."""
    sizes = {1: (_FORMAT_1_RECORD.size, _OLD_SIGHTING.size), 2: (_FORMAT_2_RECORD.size, _OLD_SIGHTING.size)}
    return sizes.get(model.file.format, (RECORD.size, SIGHTING.size))


def current_records(model: Model, records: memoryview) -> bytes:
    """An old model's records in today's layout."""
    if model.file.format == 1:
        rows = [
            (identity, size, column, *format_1_record("", weight, score, lead, filed)[1:-3])
            for identity, filed, weight, score, lead, size, column in _FORMAT_1_RECORD.iter_unpack(records)
        ]
    else:
        rows = list(_FORMAT_2_RECORD.iter_unpack(records))
    return b"".join(RECORD.pack(*row, 0, 0) for row in rows)


def current_sightings(sightings: memoryview) -> bytes:
    pairs = _OLD_SIGHTING.iter_unpack(sightings)
    return b"".join(SIGHTING.pack(identity, *Sighting(fingerprint)) for fingerprint, identity in pairs)


def _current_change_record(model: Model, record: memoryview) -> bytes:
    """The record in a change of a format 2 journal, in today's layout. The delivery keys after it stay as they are."""
    return current_records(model, record[: _FORMAT_2_RECORD.size]) + record[_FORMAT_2_RECORD.size :]


def fold(model: Model, journal: Journal) -> None:
    """Merge a journal into the model's tables, names and log. Nothing is refitted or pruned, so no verdict changes.

    The model's tables must already be stacks with the journal's layers.
    """
    statistics = model.statistics
    named_keys, _ = keys_and_cells(statistics.counts.without_layers(), len(model.classes))
    names, log = NewNames(named_keys), MessageLog(model)
    is_old = model.file.format < FORMAT_VERSION
    for change in reversed(list(journal.changes())):
        names.note(bytes(change.names()))
        record = _current_change_record(model, change.record()) if is_old else change.record()
        log.apply(model, change.identity, record)
    tables = {name: Counts(table, len(model.classes)) for name, table in statistics.tables.items()}
    for name, table in tables.items():
        table.keep(table.document_frequency() > 0)
        statistics.tables[name] = table.table()
    names.store(model, tables[MESSAGE].keys)
    log.store(model)
