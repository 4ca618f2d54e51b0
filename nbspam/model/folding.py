"""Folding a journal into the model that it follows, in memory. Nothing is refitted or pruned, so no verdict changes."""

from nbspam.counts.counts import Counts
from nbspam.counts.layers import LayeredTable
from nbspam.counts.lookup import keys_and_cells
from nbspam.kinds.statistics import MESSAGE
from nbspam.model.journal import Journal
from nbspam.model.log import MessageLog
from nbspam.model.migration import current_change_record
from nbspam.model.names import NewNames
from nbspam.model.state import FORMAT_VERSION, Model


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
