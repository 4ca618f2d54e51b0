"""The log of messages: enough to know each one again, to take it out exactly, to calibrate, and to report."""

import math
import struct
from collections.abc import Iterable
from enum import IntFlag
from functools import cache, cached_property
from itertools import filterfalse, islice
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from nbspam.errors import DAMAGE_REMEDY, DamagedModel
from nbspam.features.vector import key_of
from nbspam.kinds.statistics import ENVELOPE, EVERYDAY
from nbspam.model.state import Model
from nbspam.settings import HAM, SPAM

MAX_MESSAGES = 1_000_000  # Beyond this, the oldest records go.
# Only the newest records keep their delivery keys. To forget an older message, those of the given copy are used.
MESSAGES_WITH_DELIVERY_KEYS = 30_000
RECORD = struct.Struct("=QiBIddIdQHIH")
SIGHTING = struct.Struct("=QQIIQII?")  # The identity, and then a Sighting.
_KEY_COUNT = struct.Struct(f"=8xi{RECORD.size - 12}x")
NO_COLUMN = 255

SET_ASIDE = ""  # The label of a message that is known and not learnt.
NO_MESSAGE = 0  # The identity of an entry that has been read and has no record, such as sent mail.
UNKNOWN = 0  # In a sighting.


class Flag(IntFlag):
    """What else a record says of its message."""

    NONE = 0
    WEAK = 1  # Its label is a guess from where it lay, and not the owner's word.
    ARRIVED = 2  # It came once the filter was at work, so the next three say what happened to it.
    SEEN_BY_FILTER = 4  # It had our header, or `sort` has seen it.
    CALLED_SPAM = 8
    FOUND_IN_JUNK = 16  # When `train` first saw it.
    UNTHINNED = 32  # Format 1 learnt every feature of a message, however many.
    DISCARDED = 128  # It was set aside, and has since been deleted or put in Trash.
    UNFAMILIAR = 256  # It is set aside or spam, but was so like everyday mail that it would not have been junked.
    DISPUTED = 512  # The model had been tested already, and its score contradicted this message's label.
    REPEAT = 1024  # The model had met its text before, so its scores are no test.

    JUDGED_ON_ARRIVAL = ARRIVED | SEEN_BY_FILTER
    JUNKED = CALLED_SPAM | FOUND_IN_JUNK
    OUTCOME = JUDGED_ON_ARRIVAL | JUNKED  # All that says what happened to it, which outlasts a change of label.

    def without(self, other: "Flag") -> "Flag":
        return self ^ (self & other)


_flag_of = cache(Flag)  # Calling the class is slow, and a log has many records with few distinct flags.

# A record's places: where copies of the message lay, and how they were marked. They are no enum, since each further
# class takes some of the higher bits, chosen by its name.
IN_INBOX, IN_OTHER_FOLDER, IN_SPAM_FOLDER, IN_HAM_FOLDER = 1, 2, 4, 8
MARKED_JUNK, MARKED_GOOD = 16, 64  # It has been seen with a junk keyword; answered or flagged.
_MARKED_NOT_JUNK = 32  # Only format 2 set this.
_MARKS = MARKED_JUNK | _MARKED_NOT_JUNK | MARKED_GOOD
_SHARED_PLACES = 57
_OWN_PLACES = {key_of(SPAM): IN_SPAM_FOLDER, key_of(HAM): IN_HAM_FOLDER}


class Record(NamedTuple):
    label: str
    weight: int = 0
    # The scores are from just before the message was learnt or set aside; NaN if the model could not say.
    spam_score: float = math.nan
    lead: float = math.nan  # Over the best rival, among classes other than spam.
    envelope_weight: int = 0
    envelope_score: float = math.nan
    places: int = 0  # When `train` last looked; 0 if it never did.
    flags: Flag = Flag.NONE
    everyday_weight: int = 0
    day: int = 0  # Since 1970, on which it reached the store, if it has the flag ARRIVED.
    delivery_keys: bytes | None = None

    def further_weights(self) -> dict[str, int]:
        """The weight that it was learnt with in each opinion but the whole message's."""
        return {ENVELOPE: self.envelope_weight, EVERYDAY: self.everyday_weight}

    def folder_places(self) -> int:
        return self.places & ~_MARKS

    def is_owners_word(self) -> bool:
        """Whether it is learnt with a label that the owner gave, and not with a guess."""
        return bool(self.label) and Flag.WEAK not in self.flags

    def was_junked(self) -> bool:
        """Whether it went to Junk as the filter's spam. The owner may have rescued it before `train` looked."""
        if Flag.CALLED_SPAM not in self.flags:
            return False
        is_rescued = Flag.SEEN_BY_FILTER in self.flags and self.label != SPAM and self.is_owners_word()
        return Flag.FOUND_IN_JUNK in self.flags or is_rescued

    def is_doubted(self) -> bool:
        """Whether it is set aside as possible spam. Mail in Junk that says nothing of spam has no score."""
        return not self.label and not math.isnan(self.spam_score)


class Sighting(NamedTuple):
    """One copy of a message, as `train` last saw it."""

    fingerprint: int = UNKNOWN  # Knows the store's entry again without opening it.
    store: int = UNKNOWN  # These two are hashes.
    folder: int = UNKNOWN
    place: int = UNKNOWN  # The kind of folder, as in a record's places.
    route: int = UNKNOWN  # Tells one delivery from another.
    date: int = UNKNOWN  # When it reached the store.
    is_gone: bool = False  # It has left that folder, and was not found in another.

    def has_route(self, route: int) -> bool:
        return route == self.route or UNKNOWN in (route, self.route)

    def is_at(self, other: "Sighting") -> bool:
        return self.fingerprint == other.fingerprint and self.folder == other.folder


class MessageLog:
    """The model's record of each message. With `only`, it holds just that message's, and cannot be stored."""

    def __init__(self, model: Model, only: int | None = None) -> None:
        self.records: dict[int, Record] = {}  # By identity, in the order of learning.
        self.sightings: dict[int, list[Sighting]] = {}  # By identity.
        try:
            if only is not None:
                self._read_one(model, only)
                return
            self._read(model, RECORD.iter_unpack(model.records), bytes(model.delivery_keys))
            for row in SIGHTING.iter_unpack(model.sightings):
                self.sightings.setdefault(row[0], []).append(Sighting._make(row[1:]))
        except (struct.error, KeyError, TypeError, ValueError):
            raise DamagedModel(f"the model's record of messages is damaged; {DAMAGE_REMEDY}") from None

    @cached_property
    def by_fingerprint(self) -> dict[int, tuple[int, Sighting]]:
        """Each identity and sighting, as they were when this was first asked for."""
        return {each.fingerprint: (identity, each) for identity, copies in self.sightings.items() for each in copies}

    def _read(self, model: Model, rows: Iterable[tuple[Any, ...]], delivery_keys: bytes) -> None:
        labels, start = dict(enumerate(model.classes)) | {NO_COLUMN: SET_ASIDE}, 0
        for row in rows:
            identity, size, column = row[:3]
            keys = None
            if size >= 0:
                keys = delivery_keys[start : start + 8 * size]
                start += 8 * size
            self.records[identity] = _unpacked(labels[column], row, keys)

    def _read_one(self, model: Model, identity: int) -> None:
        for change in model.file.journal.changes() if model.file.journal else ():
            if change.identity == identity:
                return self.apply(model, identity, change.record())
        records, wanted = bytes(_checked(model, "records", model.records)), struct.pack("=Q", identity)
        at = records.find(wanted)
        while at >= 0 and at % RECORD.size:  # An identity stands only at the start of a record.
            at = records.find(wanted, at + 1)
        if at < 0:
            return
        row, keys = RECORD.unpack_from(records, at), b""
        if row[1] > 0:
            # Its delivery keys come just before those of the later messages.
            from_end = 8 * sum(size for (size,) in _KEY_COUNT.iter_unpack(records[at:]) if size > 0)
            keys = bytes(_checked(model, "transit", model.delivery_keys)[-from_end:][: 8 * row[1]])
        self._read(model, [row], keys)

    def apply(self, model: Model, identity: int, packed: memoryview | bytes) -> None:
        """Take in the record from a change of the journal. A message that keeps its label keeps its place in order."""
        row, keys = packed[: RECORD.size], packed[RECORD.size :]
        rows, earlier = list(RECORD.iter_unpack(row)), self.records.get(identity)
        if earlier and not (rows and model.classes[rows[0][2]] == earlier.label):
            del self.records[identity]
        self._read(model, rows, bytes(keys))

    def packed(self, model: Model, identity: int) -> bytes:
        """One message's record for a change; empty if it has none."""
        if (record := self.records.get(identity)) is None:
            return b""
        keys = record.delivery_keys
        return _packed(identity, record, model.classes.index(record.label), keys) + (keys or b"")

    def update(self, identity: int, **changes: object) -> None:
        self.records[identity] = self.records[identity]._replace(**changes)  # type: ignore[arg-type]

    def arrivals(self) -> list[Record]:
        """The records of the mail that came while the filter was at work."""
        arrived = Flag.ARRIVED.value  # Testing plain numbers is several times quicker, and `train` does this each run.
        return [record for record in self.records.values() if int(record.flags) & arrived]

    def set_flag(self, identity: int, flag: Flag, is_set: bool) -> None:
        flags = self.records[identity].flags
        if (flag in flags) != is_set:
            self.update(identity, flags=flags ^ flag)

    def store(self, model: Model) -> None:
        self._let_oldest_go()
        columns = {label: column for column, label in enumerate(model.classes)} | {SET_ASIDE: NO_COLUMN}
        oldest_kept = len(self.records) - MESSAGES_WITH_DELIVERY_KEYS
        rows, kept = [], []
        for position, (identity, record) in enumerate(self.records.items()):
            keys = record.delivery_keys if position >= oldest_kept else None
            rows.append(_packed(identity, record, columns[record.label], keys))
            kept.append(keys or b"")
        model.records, model.delivery_keys = memoryview(b"".join(rows)), memoryview(b"".join(kept))
        known = [identity for identity in self.sightings if identity in self.records or identity == NO_MESSAGE]
        sightings = [SIGHTING.pack(identity, *each) for identity in known for each in self.sightings[identity]]
        model.sightings = memoryview(b"".join(sightings))

    def _let_oldest_go(self) -> None:
        """Drop records but not their counts. Mail that is still in a store stays, or `train` would learn it twice."""
        if (excess := len(self.records) - MAX_MESSAGES) > 0:
            # The newest tenth stays too, since mail that `learn` has just been given is in no known store.
            older = islice(self.records, len(self.records) - MAX_MESSAGES // 10)
            for identity in list(islice(filterfalse(self.is_in_a_store, older), excess)):
                del self.records[identity]

    def is_in_a_store(self, identity: int) -> bool:
        """Whether it was in one when `train` last looked. A restored model has places, but no sightings."""
        if sightings := self.sightings.get(identity):
            return not all(each.is_gone for each in sightings)
        return identity in self.records and bool(self.records[identity].folder_places())


def _checked(model: Model, name: str, column: memoryview) -> memoryview:
    if name in model.file.unchecked and model.file.unchecked[name] != xxh3_64_hexdigest(column):
        raise ValueError("wrong checksum")
    return column


def _unpacked(label: str, row: tuple[Any, ...], delivery_keys: bytes | None) -> Record:
    """The record in a row of RECORD. That begins with the identity, the number of delivery keys and the class."""
    _, _, _, weight, score, lead, envelope_weight, envelope_score, places, flags, everyday_weight, day = row
    flags = _flag_of(flags)
    return Record(
        label, weight, score, lead, envelope_weight, envelope_score, places, flags, everyday_weight, day, delivery_keys
    )


def _packed(identity: int, record: Record, column: int, delivery_keys: bytes | None) -> bytes:
    return RECORD.pack(identity, -1 if delivery_keys is None else len(delivery_keys) // 8, column, *record[1:-1])


def stored_records(model: Model) -> int:
    """How many records there are, without the journal's."""
    return len(model.records) // RECORD.size


def latest_records(model: Model, count: int) -> list[Record]:
    """The latest records without their delivery keys. The rest of the log is not read."""
    labels = dict(enumerate(model.classes))
    rows = RECORD.iter_unpack(model.records[-count * RECORD.size :])
    return [_unpacked(labels.get(row[2], SET_ASIDE), row, None) for row in rows]


def class_places(class_key: int) -> int:
    """The bits of a record's places that stand for a class's folders.

    Ham and spam have a bit each. Any other class has up to three of the high bits, which another class may have too.
    """
    if class_key in _OWN_PLACES:
        return _OWN_PLACES[class_key]
    return sum({128 << (class_key >> shift) % _SHARED_PLACES for shift in (0, 16, 32)})
