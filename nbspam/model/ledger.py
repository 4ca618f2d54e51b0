"""The record of learnt messages: enough to know each one again, to take it out exactly, and to calibrate."""

import struct
from array import array
from itertools import chain
from typing import NamedTuple

from nbspam.errors import ModelError
from nbspam.model.state import Model

MOST_MESSAGES = 1_000_000
# Older messages give up their transit keys, and are forgotten by the headers of the copy at hand.
MESSAGES_WITH_TRANSIT = 30_000
_MOST_SIGHTINGS = 2 * MOST_MESSAGES
_RECORD = struct.Struct("=QQIddiB")


class Record(NamedTuple):
    label: str
    weight: int
    # Both from before the message was learnt; NaN if the model could not say.
    spam_score: float
    lead: float  # Over the best rival, among classes other than spam.
    filed: int  # The key of the class whose folder `train` last found it in; 0 if it never did.
    transit: bytes | None


class Ledger:
    def __init__(self, model: Model) -> None:
        self.records: dict[int, Record] = {}  # By identity, in the order of learning.
        # A store's entry, known by a fingerprint that needs no parsing, to the identity of the message in it.
        self.sightings: dict[int, int] = {}
        transit, start = bytes(model.transit), 0
        try:
            for identity, filed, weight, score, lead, size, column in _RECORD.iter_unpack(model.records):
                keys = transit[start : (start := start + 8 * size)] if size >= 0 else None
                self.records[identity] = Record(model.classes[column], weight, score, lead, filed, keys)
            pairs = model.sightings.cast("Q").tolist()
            self.sightings = dict(zip(pairs[::2], pairs[1::2], strict=True))
        except (struct.error, IndexError, TypeError, ValueError):
            raise ModelError("the model's record of messages is damaged; run `nbspam train --rebuild`") from None

    def store(self, model: Model) -> None:
        columns = {label: column for column, label in enumerate(model.classes)}
        oldest_with_transit = len(self.records) - MESSAGES_WITH_TRANSIT
        rows, transits = [], []
        for position, (identity, (label, weight, score, lead, filed, transit)) in enumerate(self.records.items()):
            size = -1
            if transit is not None and position >= oldest_with_transit:
                size = len(transit) // 8
                transits.append(transit)
            rows.append(_RECORD.pack(identity, filed, weight, score, lead, size, columns[label]))
        sightings = [pair for pair in self.sightings.items() if pair[1] in self.records][-_MOST_SIGHTINGS:]
        model.records, model.transit = memoryview(b"".join(rows)), memoryview(b"".join(transits))
        model.sightings = memoryview(array("Q", chain.from_iterable(sightings)).tobytes())
