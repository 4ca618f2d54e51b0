"""All that is still sound in a damaged file of any format, for a model that has no spare copy."""

import math
import re
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from nbspam.counts.counts import view
from nbspam.counts.pickled import CutShort, NotFlat, first_value
from nbspam.counts.table import BLOCK_ROWS, NOTHING, CountTable, Table
from nbspam.kinds.accumulator import Accumulator
from nbspam.kinds.statistics import BASE_CLASSES
from nbspam.model import migration
from nbspam.model.conversations import Conversations
from nbspam.model.file import TABLE_ENTRIES, check_shapes, entries_of
from nbspam.model.journal import SoundChanges
from nbspam.model.log import NO_COLUMN, NO_MESSAGE, RECORD, SIGHTING, MessageLog
from nbspam.model.names import join_names, name_keys, split_names
from nbspam.model.senders import Senders, checked_act
from nbspam.model.state import FORMAT_VERSION, Model
from nbspam.settings import Settings, class_name
from nbspam.stores.labelling import Labelling

_FRAME = rb"(?:\x95...\0{5})?"
_HEADING = re.compile(rb"(?s)\x8c[\4-\x28]([a-z_.]{4,40})\x94" + _FRAME)
_AFTER_VALUE = re.compile(rb"(?s)" + _FRAME + rb"\x94" + _FRAME + rb"\Z")
_NAMES = [*entries_of(Model(Settings())), *(f"settings.{name}" for name in Settings.__annotations__)]
# The long columns, by the entry that follows each.
_COLUMN_BEFORE = {"names": "senders", "moments": "names", "transit": "records"} | {
    after: name for name, after in pairwise(_NAMES) if name.endswith((".keys", ".cells"))
}
_RECORDS_A_PAGE = 100  # A class's size may come from a log that has lost a page, and be short by this many.
UNSOUND = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


class Salvage:
    """Makes a model of what is sound in a damaged file. Raises one of UNSOUND if too little is left.

    `losses` says what the model lacks, besides its calibration.
    """

    def __init__(self, content: bytes) -> None:
        self.losses: list[str] = []
        self._entries = entries = _found_entries(content)
        self.model = model = Model(self._settings())
        model.file.format = self._format()
        if not (entries.get("counts.keys") or entries.get("moments")):
            raise ValueError("its counts are gone")
        self._read_classes()
        self._read_log()
        self._read_tables()
        self._read_the_rest()
        self._apply_journal(SoundChanges(content, model.file.format))
        if model.file.format < FORMAT_VERSION:
            migration.migrate(model, MessageLog(model))
        with np.errstate(divide="raise", invalid="raise"):
            Accumulator(model.kind, model.statistics).store()
        check_shapes(model)

    def _lose(self, count: int, whole: int, things: str) -> None:
        if count:
            self.losses.append(f"{count:,} of {whole:,} {things}")

    def _column(self, name: str) -> memoryview:
        return value if isinstance(value := self._entries.get(name), memoryview) else NOTHING

    def _numbers(self, name: str) -> list[int]:
        """An entry's number for each class; empty if it is damaged."""
        words = str(self._entries.get(name)).split()
        return list(map(int, words)) if len(words) == len(self.model.classes) and all(map(str.isdecimal, words)) else []

    def _settings(self) -> Settings:
        settings, lost = Settings(), []
        for name in Settings.__annotations__:
            try:
                settings = Model(settings.changed(**{name: self._entries[f"settings.{name}"]})).settings
            except UNSOUND:
                if getattr(Settings, name) is not None:  # A setting of None is not stored.
                    lost.append(name)
        if "kind" in lost and any(map(self._column, ("parameters.keys", "bursts.keys", "moments"))):
            raise ValueError("its kind is not known")
        if lost:
            self.losses.append(f"the settings {', '.join(lost).replace('_', '-')}, which now have their defaults")
        return settings

    def _format(self) -> int:
        if "checksum" not in self._entries:
            return min(max(int(self._entries["format_version"]), 1), FORMAT_VERSION)
        # Each format has added one table.
        return sum(any(name.startswith(table) for name in self._entries) for table, _ in TABLE_ENTRIES.values())

    def _read_classes(self) -> None:
        statistics = self.model.statistics
        with suppress(*UNSOUND):
            statistics.classes = list(map(class_name, self._entries["classes"].split()))
        if not statistics.classes:
            if round(len(self._column("counts.cells")) / max(len(self._column("counts.keys")), 1)) != 2:
                raise ValueError("its classes are not known")
            statistics.classes = list(BASE_CLASSES)
            self.losses.append("the names of the two classes, which are taken to be ham and spam")

    def _read_log(self) -> None:
        model, records, sightings = self.model, self._column("records"), self._column("sightings")
        record_size, sighting_size = migration.stored_sizes(model)
        if "transit" in self._entries:  # The column's end is known, so any stray bytes are at its start.
            records = records[len(records) % record_size :]
        records = records[: len(records) - len(records) % record_size]
        sightings = sightings[: len(sightings) - len(sightings) % sighting_size]
        if model.file.format < FORMAT_VERSION:
            records = memoryview(migration.current_records(model, records))
            sightings = memoryview(migration.current_sightings(sightings))
        rows = list(RECORD.iter_unpack(records))
        sound = [row for row in rows if _is_sound_record(row, len(model.classes))]
        transit = self._column("transit")
        is_whole = len(transit) == 8 * sum(max(row[1], 0) for row in sound)
        if is_whole and self._entries.get("transit.checksum") in (None, xxh3_64_hexdigest(transit)):
            model.delivery_keys = transit
        else:
            sound = [(identity, -1, *rest) for identity, _, *rest in sound]
        model.records = memoryview(b"".join(RECORD.pack(*row) for row in sound))
        model.sightings = memoryview(
            b"".join(SIGHTING.pack(*row) for row in SIGHTING.iter_unpack(sightings) if row[0] != NO_MESSAGE)
        )
        MessageLog(model).store(model)
        logged = [Counter(row[2] for row in sound)[column] for column in range(len(model.classes))]
        model.statistics.messages = list(map(max, self._numbers("messages") or logged, logged))
        lost = max(len(rows) - len(sound), sum(model.messages) - sum(logged))
        self._lose(lost, len(sound) + lost, "records of messages, which still count but cannot be forgotten")

    def _read_tables(self) -> None:
        model, lost, rows = self.model, 0, 0
        statistics = model.statistics
        for name, (entry, totals_entry) in [*TABLE_ENTRIES.items(), ("", ("bursts", ""))]:
            keys, cells, is_vouched_for = self._rows(entry, 2 * len(model.classes))
            messages, weights = np.split(cells.astype(np.int64), 2, axis=1)
            totals = self._numbers(totals_entry)
            is_sound = (messages <= np.add(model.messages, _RECORDS_A_PAGE)).all(axis=1) & messages.any(axis=1)
            is_sound &= ((messages > 0) == (weights > 0)).all(axis=1) | (keys == 0)  # Key 0 counts empty messages.
            # If the table adds up, it is the checksums that are damaged.
            if weights.sum(axis=0).tolist() != totals or not (keys[1:] > keys[:-1]).all():
                is_sound &= is_vouched_for & (weights <= (totals or math.inf)).all(axis=1)
            kept, at = np.unique(keys[is_sound], return_index=True)
            table = CountTable(view(kept), view(cells[is_sound][at]))
            if name:
                statistics.tables[name], statistics.table_totals[name] = table, [0] * len(model.classes)
            else:
                statistics.count_histograms = table
            if any(totals) and not len(keys):
                self.losses.append(f"the {name} table")
            lost, rows = lost + len(keys) - len(kept), rows + len(keys)
        self._lose(lost, rows, "counts of features")
        keys, cells, is_vouched_for = self._rows("conversations", 1)
        kept, at = np.unique(keys[is_vouched_for], return_index=True)
        model.conversations = Conversations(view(kept), view(cells[is_vouched_for][at]))
        self._lose(len(keys) - len(kept), len(keys), "notes on sent mail")

    def _rows(self, entry: str, width: int) -> tuple[Any, Any, Any]:
        """A table's keys and cells, and whether each row passes its checksum, if that is there."""
        keys, cells = self._column(f"{entry}.keys"), self._column(f"{entry}.cells")
        if "checksum" in self._entries:
            # A column whose heading is lost begins with some of what came before.
            count = min(len(keys) // 8, len(cells) // (4 * width))
            keys, cells = keys[len(keys) - 8 * count :], cells[len(cells) - 4 * width * count :]
        else:
            count = len(keys) // 8
            size = 4 * width * count
            keys, cells = keys[: 8 * count], memoryview(bytes(cells).ljust(size, b"\0")[:size])
        table, checksums = Table(keys, cells), self._column(f"{entry}.checksums")
        is_vouched_for = np.ones(count, dtype=bool)
        if len(checksums) == 8 * len(table.blocks()):
            found = np.array(table.checksums(table.blocks()), dtype=np.uint64)
            is_vouched_for = (found == np.frombuffer(checksums, dtype=np.uint64)).repeat(BLOCK_ROWS)[:count]
        return np.frombuffer(keys, np.uint64), np.frombuffer(cells, np.uint32).reshape(count, width), is_vouched_for

    def _read_the_rest(self) -> None:
        model, entries, statistics = self.model, self._entries, self.model.statistics
        statistics.moments = self._column("moments")
        moments = np.frombuffer(statistics.moments).reshape(len(model.classes), *[model.kind.moment_size] * 2)
        if not np.allclose(moments, moments.transpose(0, 2, 1)):
            raise ValueError("its measures are damaged")
        names = split_names(bytes(self._column("names")))
        is_known = np.isin(name_keys(names), np.frombuffer(statistics.counts.keys, dtype=np.uint64))
        model.names = memoryview(join_names([name for name, known in zip(names, is_known, strict=True) if known]))
        if not is_known.all():
            self.losses.append("the names of some features, which verdicts do not need")
        acts, lines = [], split_names(bytes(self._column("senders")))
        for line in lines:
            with suppress(*UNSOUND):
                acts.append(checked_act(line.decode().split(" ")))
        model.senders = Senders.of(acts)
        if model.file.format > 2 and (len(acts) < len(lines) or "base" not in entries):
            self.losses.append("some of the senders that were allowed, blocked or corrected")
        with suppress(*UNSOUND):
            model.folders = dict(line.split(" ", 1) for line in entries["folders"].splitlines())
        with suppress(*UNSOUND):
            model.libraries = dict(line.split() for line in entries["libraries"].splitlines())
        try:
            if model.file.format > 1:
                statistics.base_path = bytes(entries["base"]).decode(errors="surrogateescape")
                model.labelling = Labelling.unpacked(bytes(entries["labelling"]))
        except UNSOUND:
            self.losses.append("any base, and the roles of folders; give them to `train` again")

    def _apply_journal(self, journal: SoundChanges) -> None:
        """A change holds the new values of its rows, so those after a damaged one still apply."""
        if journal.length:
            model = self.model
            model.statistics = journal.applied_to(model.statistics)
            model.senders = model.senders.with_changes(journal.changed_senders())
            migration.fold(model, journal)
        self._lose(journal.lost, journal.lost + journal.length, "lessons since the last `train`")


def _is_sound_record(row: tuple[Any, ...], classes: int) -> bool:
    _, delivery_keys, column, weight, *_ = row
    is_learnt = column < classes and 0 < weight < 2**24
    is_set_aside = column == NO_COLUMN and weight == 0
    return bool(-1 <= delivery_keys < 2**20 and (is_learnt or is_set_aside))


def _found_entries(content: bytes) -> dict[str, Any]:
    """Each entry is found by its name, so that damage to one does not hide the rest."""
    headings = [found for found in _HEADING.finditer(content) if found[1].decode() in _NAMES]
    has_checksums = any(found[1].endswith(b".checksums") for found in headings)
    column_before = _COLUMN_BEFORE | ({} if has_checksums else {"bursts.keys": "counts.cells"})
    entries: dict[str, Any] = {}
    data, heading_end, value_end, earlier = memoryview(content), 0, 0, ""
    for heading in headings:
        name, gap = heading[1].decode(), _AFTER_VALUE.search(content, max(heading.start() - 19, 0), heading.start())
        # A column whose heading or length is damaged still ends where the next entry begins.
        if gap and (column := column_before.get(name)):
            if column != earlier:
                entries[column] = data[value_end : gap.start()]
            elif gap.start() != value_end:
                entries[column] = data[heading_end : gap.start()]
        earlier, heading_end, value_end = name, heading.end(), heading.end()
        with suppress(NotFlat, CutShort):
            entries[name], size = first_value(data[heading_end:])
            value_end += size
    return entries
