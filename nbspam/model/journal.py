"""The changes that follow a model's pickle, one for each message that was learnt or forgotten since it was written.

A change holds the new value of all that it touched, so the latest one wins and nothing is replayed. It ends in a
trailer, and readers go backwards from the last whole one. docs/model-file.md has the layout.
"""

from __future__ import annotations

from array import array
from itertools import accumulate, chain, pairwise
from struct import Struct

from xxhash import xxh3_64_intdigest

from nbspam.counts.table import CountTable, Stack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from mmap import mmap

    from nbspam.counts.table import View
    from nbspam.kinds.statistics import Statistics

# A trailer begins with this. No feature's name can hold it, since it is not UTF-8.
_MAGIC = b"\xffnbspam\xff\0change\0"
# A trailer holds the magic, the previous change's checksum, the body's checksum, the change's number, the message's
# identity, whether the layers are cumulative, and the size of each part of the body. Its own checksum follows it.
_TRAILERS, _CHECKSUM = {2: Struct("=16sQQIQ?7I"), 3: Struct("=16sQQIQ?10I")}, Struct("=Q")  # By format.


class Change:
    """One entry of the journal. Its body is read and checked only when asked for, and damage raises ValueError."""

    def __init__(self, content: View, end: int, layout: Struct) -> None:
        trailer_bytes = layout.size + _CHECKSUM.size
        trailer = content[max(end - trailer_bytes, 0) : end]
        self.checksum = xxh3_64_intdigest(trailer[: layout.size])
        if trailer[layout.size :] != _CHECKSUM.pack(self.checksum):
            raise ValueError("a change has a wrong checksum")
        _, self.previous, self._body_checksum, self.number, self.identity, self.is_cumulative, *self._sizes = (
            layout.unpack_from(trailer)
        )
        self.start, self.end = end - trailer_bytes - sum(self._sizes), end
        self._body, self._parts = content[max(self.start, 0) : end - trailer_bytes], list["View"]()

    def parts(self) -> list[View]:
        if not self._parts:
            if xxh3_64_intdigest(self._body) != self._body_checksum:
                raise ValueError("a change has a wrong checksum")
            self._parts = [self._body[start:end] for start, end in pairwise(accumulate(self._sizes, initial=0))]
        return self._parts

    def numbers(self) -> list[int]:
        """Each class's messages, and then its total in each table."""
        return list(self.parts()[0].cast("q"))

    def record(self) -> View:
        """The message's record, as the log packs one; empty if it was forgotten."""
        return self.parts()[1]

    def names(self) -> View:
        return self.parts()[2]

    def layers(self) -> list[CountTable]:
        """The changed rows of each table. Cumulative ones have every earlier change's too."""
        columns = self.parts()[3:9]
        return list(map(CountTable, columns[::2], columns[1::2]))

    def senders(self) -> bytes:
        """The senders that this change or an earlier one has touched."""
        return b"".join(self.parts()[9:])


class Journal:
    """The changes in `content` from `start` on. They may continue an `earlier` journal, which was read before.

    `follows` is the checksum of the pickle or change before them, so that no change is applied to the wrong model.
    """

    def __init__(
        self, content: bytes | mmap, start: int, follows: int, format_version: int, earlier: Journal | None = None
    ) -> None:
        self._content, self._start, self._follows, self._earlier = memoryview(content), start, follows, earlier
        # Format 1 had no journal, so none is found.
        self._format, self._layout = format_version, _TRAILERS[max(format_version, 2)]
        self._last = last = _last_whole(content, start, self._layout)
        end = last.end if last else start
        self.checksum = last.checksum if last else follows  # What the next change must follow.
        # These three cover the earlier journal too. A change's number counts on from that journal's last.
        self.length: int = earlier.length if earlier else 0  # In changes.
        self.size: int = end - start + (earlier.size if earlier else 0)  # In bytes.
        self.end: int = end + (earlier.end if earlier else 0)  # In the file, of which `content` may be only the tail.
        if last:
            self.length = last.number
        self.torn_bytes = len(content) - end

    def continued(self, content: bytes) -> Journal:
        """This journal and its later changes. `content` is what the file has gained."""
        return Journal(content, 0, self.checksum, self._format, self)

    def check(self) -> None:
        """Raise ValueError if a change is damaged. The earlier journal is not checked again."""
        for change in self._own_changes():
            change.parts()

    def changes(self) -> Iterator[Change]:
        """The latest first."""
        journal: Journal | None = self
        while journal:
            yield from journal._own_changes()
            journal = journal._earlier

    def _own_changes(self) -> Iterator[Change]:
        change = self._last
        while change:
            yield change
            earlier = Change(self._content, change.start, self._layout) if change.start > self._start else None
            if change.start < self._start or change.previous != (earlier.checksum if earlier else self._follows):
                raise ValueError("a change is out of place")
            change = earlier

    def in_effect(self) -> list[Change]:
        """The latest cumulative change and all after it, in order. Only their layers are needed."""
        changes = []
        for change in self.changes():
            changes.append(change)
            if change.is_cumulative:
                break
        return changes[::-1]

    def changed_senders(self) -> bytes:
        return next((change.senders() for change in self.changes()), b"")

    def applied_to(self, statistics: Statistics) -> Statistics:
        if not (changes := self.in_effect()):
            return statistics
        numbers, classes, changed = changes[-1].numbers(), len(statistics.classes), statistics.copy()
        layers = list(zip(*(change.layers() for change in changes), strict=True))
        is_misshapen = any(len(each.cells) != 2 * classes * len(each.keys) for table in layers for each in table)
        if is_misshapen or len(numbers) != (1 + len(layers)) * classes:
            raise ValueError("a change does not fit it")
        changed.messages = numbers[:classes]
        # A change of format 2 has no layer for the last table.
        for number, (name, own_layers) in enumerate(zip(statistics.tables, layers, strict=False), 1):
            changed.table_totals[name] = numbers[number * classes : (number + 1) * classes]
            changed.tables[name] = Stack(statistics.tables[name].without_layers(), classes, own_layers)
        return changed

    def next_change(
        self,
        identity: int,
        statistics: Statistics,
        record: bytes,
        names: bytes,
        layers: Sequence[CountTable],
        is_cumulative: bool,
        senders: bytes,
    ) -> bytes:
        """The bytes to append to the file."""
        numbers = array("q", chain(statistics.messages, *statistics.table_totals.values())).tobytes()
        parts = [
            numbers,
            record,
            names,
            *(column.tobytes() for layer in layers for column in (layer.keys, layer.cells)),
            senders,
        ]
        body = b"".join(parts)
        trailer = self._layout.pack(
            _MAGIC, self.checksum, xxh3_64_intdigest(body), self.length + 1, identity, is_cumulative, *map(len, parts)
        )
        return body + trailer + _CHECKSUM.pack(xxh3_64_intdigest(trailer))


class SoundChanges(Journal):
    """The changes that are whole in a damaged file, wherever they lie. It had at least `lost` more."""

    def __init__(self, content: bytes, format_version: int) -> None:
        super().__init__(b"", 0, 0, format_version)
        self._sound, found, total = list[Change](), -1, content.count(_MAGIC)
        while (found := content.find(_MAGIC, found + 1)) >= 0:
            try:
                change = Change(memoryview(content), found + self._layout.size + _CHECKSUM.size, self._layout)
                total = max(total, change.number)
                change.parts()
            except ValueError:
                continue
            self._sound.append(change)
        self.length, self.lost = len(self._sound), total - len(self._sound)

    def changes(self) -> Iterator[Change]:
        return reversed(self._sound)


def _last_whole(content: bytes | mmap, start: int, layout: Struct) -> Change | None:
    """The last change that was written in full. Nothing is appended after a torn one, so at most one is skipped."""
    end, trailer_bytes = len(content), layout.size + _CHECKSUM.size
    while (found := content.rfind(_MAGIC, start, end)) >= 0:
        try:
            change = Change(memoryview(content), found + trailer_bytes, layout)
            change.parts()
            return change
        except ValueError:
            if found + trailer_bytes < len(content):
                raise
            end = found
    return None
