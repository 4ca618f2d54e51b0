"""Models of formats 1 and 2, brought up to date in memory as they are opened."""

from __future__ import annotations

import struct

from nbspam.counts.counts import Counts, keys_and_cells
from nbspam.counts.table import LayeredTable, SelectedTable
from nbspam.features.vector import key_of
from nbspam.kinds.statistics import EVERYDAY, MESSAGE
from nbspam.model.journal import Journal
from nbspam.model.log import MessageLog
from nbspam.model.names import NewNames
from nbspam.model.state import FORMAT_VERSION, Model
from nbspam.settings import HAM, MIN_MESSAGES, SPAM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.counts.table import View
    from nbspam.model.log import Record


_FORMAT_1_RECORD, _FORMAT_2_RECORD = struct.Struct("=QQIddiB"), struct.Struct("=QiBIddIdQH")


def seed_everyday_table(model: Model) -> None:
    """The opinion of everyday mail starts from the whole message's weights, for the classes that it would have learnt.

    The table is a view, which is all that scoring needs.
    """
    statistics, seeded = model.statistics, _seeded_classes(model)
    columns = [column for column, name in enumerate(model.classes) if name in seeded]
    statistics.tables[EVERYDAY] = SelectedTable(statistics.counts, len(model.classes), columns)
    statistics.table_totals[EVERYDAY] = [
        total if name in seeded else 0 for name, total in zip(model.classes, statistics.totals, strict=True)
    ]


def migrate(model: Model, log: MessageLog) -> None:
    """What learning needs: a table of its own for that opinion, and each message's weight in it."""
    from nbspam.counts.counts import Counts

    seed_everyday_table(model)
    counts, seeded = Counts(model.statistics.tables[EVERYDAY], len(model.classes)), _seeded_classes(model)
    counts.keep(counts.document_frequency() > 0)
    model.statistics.tables[EVERYDAY] = counts.table()
    for identity, record in log.records.items():
        if record.label in seeded:
            log.update(identity, everyday_weight=record.weight)
    log.store(model)


def _seeded_classes(model: Model) -> list[str]:
    if not model.kind.everyday:
        return []
    has_spam = model.statistics.base_path or model.known_messages().get(SPAM, 0) >= MIN_MESSAGES
    return [SPAM] if has_spam else model.classes


def format_1_record(label: str, weight: int, score: float, lead: float, filed: int) -> Record:
    """`filed` is the key of the class whose folder `train` last found it in, or 0."""
    from nbspam.model import log

    places = filed and log.class_places(filed)
    if filed == key_of(HAM):
        places |= log.IN_INBOX | log.IN_OTHER_FOLDER
    return log.Record(label, weight, score, lead, places=places, flags=log.UNTHINNED)


def stored_sizes(model: Model) -> tuple[int, int]:
    """Those of a record and of a sighting in its file."""
    from nbspam.model.log import RECORD, SIGHTING

    sizes = {1: (_FORMAT_1_RECORD.size, 16), 2: (_FORMAT_2_RECORD.size, 16)}
    return sizes.get(model.stored_format, (RECORD.size, SIGHTING.size))


def current_records(model: Model, records: View) -> bytes:
    """Those of the log's column in today's layout."""
    from nbspam.model.log import RECORD

    if model.stored_format == 1:
        rows = [
            (identity, size, column, *format_1_record("", weight, score, lead, filed)[1:-3])
            for identity, filed, weight, score, lead, size, column in _FORMAT_1_RECORD.iter_unpack(records)
        ]
    else:
        rows = list(_FORMAT_2_RECORD.iter_unpack(records))
    return b"".join(RECORD.pack(*row, 0, 0) for row in rows)


def current_sightings(sightings: View) -> bytes:
    """These formats had only pairs of a fingerprint and an identity."""
    from nbspam.model.log import SIGHTING, Sighting

    pairs = struct.iter_unpack("=QQ", sightings)
    return b"".join(SIGHTING.pack(identity, *Sighting(fingerprint)) for fingerprint, identity in pairs)


def current_change_record(model: Model, record: View) -> bytes:
    """That of a change in a journal of format 2, which its delivery keys follow."""
    return current_records(model, record[: _FORMAT_2_RECORD.size]) + record[_FORMAT_2_RECORD.size :]


# Folding a journal into the model that it follows, in memory. Nothing is refitted or pruned, so no verdict changes.


def fold(model: Model, journal: Journal) -> None:
    """The model's statistics already lie under the journal's layers, and its names are for the table beneath."""
    statistics = model.statistics
    assert isinstance(statistics.counts, LayeredTable)
    names, log = NewNames(keys_and_cells(statistics.counts.stored, len(model.classes))[0]), MessageLog(model)
    is_old = model.stored_format < FORMAT_VERSION
    for change in reversed(list(journal.changes())):
        names.note(bytes(change.names()))
        record = current_change_record(model, change.record()) if is_old else change.record()
        log.apply(model, change.identity, record)
    tables = {name: Counts(table, len(model.classes)) for name, table in statistics.tables.items()}
    for name, table in tables.items():
        table.keep(table.document_frequency() > 0)
        statistics.tables[name] = table.table()
    names.store(model, tables[MESSAGE].keys)
    log.store(model)
