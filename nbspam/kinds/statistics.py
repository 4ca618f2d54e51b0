"""What a kind keeps of the messages that it has learnt, and what is fitted to that. All in plain Python."""

from __future__ import annotations

import math
from collections.abc import Sequence

from nbspam.counts.table import NOTHING, CountTable, PlainCounts, Stack, Table, summed
from nbspam.features.vector import FeatureVector
from nbspam.settings import HAM, SPAM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.bayes.arrays import Array
    from nbspam.counts.table import View


BASE_CLASSES = [HAM, SPAM]
# Every kind that counts has the first table, and the default kind has one for each of its opinions.
TABLES = MESSAGE, ENVELOPE, EVERYDAY = "message", "envelope", "everyday"


class Parameters:
    """What scoring needs, fitted to the statistics. `offsets` and `totals` have a number for each class, or none."""

    def __init__(self, table: Table | None = None, offsets: Sequence[float] = (), totals: Sequence[float] = ()) -> None:
        self.table = table or Table(cell_type="d")
        self.offsets = list(map(float, offsets))  # The score of a message with no features, such as the log prior.
        self.totals = list(map(float, totals))  # The total of which a class's values in the table are shares.

    @classmethod
    def of(
        cls, keys: Array, values: Array, offsets: Sequence[float] | Array = (), totals: Sequence[float] | Array = ()
    ) -> Parameters:
        """`values` has a column for each of the sorted keys."""
        from nbspam.counts.counts import view

        return cls(Table(view(keys), view(values.T.astype(float)), "d"), list(offsets), list(totals))


class Statistics:
    """Everything but the fitted parts adds and subtracts exactly. A kind leaves empty what it has no use for."""

    def __init__(self) -> None:
        self.classes: list[str] = []  # Sorted; every list and row below follows this order.
        self.messages: list[int] = []
        self.tables = {name: CountTable() for name in TABLES}
        self.table_totals: dict[str, list[int]] = {name: [] for name in TABLES}  # Of each class's weights.
        self.count_histograms = CountTable()  # Messages by feature and how often it occurs in them.
        self.moments: View = NOTHING  # Each class's sums of products of (1, measures).
        # These two are fitted. The envelope's opinion is unused while its shift is infinite.
        self.parameters = Parameters()
        self.envelope_shift = math.inf
        # A personal model's counts add to those of a base. It has the base's classes even while they are empty.
        self.base_path = ""
        self.base: Statistics | None = None

    @property
    def counts(self) -> CountTable:
        return self.tables[MESSAGE]

    @property
    def totals(self) -> list[int]:
        return self.table_totals[MESSAGE]

    def copy(self) -> Statistics:
        """The copy shares the tables, and has its own lists."""
        other = Statistics()
        vars(other).update(vars(self), classes=self.classes[:], messages=self.messages[:], tables=dict(self.tables))
        other.table_totals = {name: totals[:] for name, totals in self.table_totals.items()}
        return other

    def base_columns(self) -> list[int]:
        """Where each of the base's classes counts. Those that only sort good mail count as ham."""
        return [self.classes.index(SPAM if name == SPAM else HAM) for name in (self.base.classes if self.base else ())]

    def known_messages(self) -> dict[str, int]:
        """Messages by class, with the base's."""
        messages = summed(self.messages, self.base.messages, self.base_columns()) if self.base else self.messages
        return dict(zip(self.classes, messages, strict=True))

    def summed_totals(self, table: str) -> list[int]:
        """Each class's total weight in a table, with the base's added."""
        own = self.table_totals[table]
        return summed(own, self.base.table_totals[table], self.base_columns()) if self.base else own

    def with_base(self) -> Statistics:
        """These statistics with the base's added, for scoring. The tables are stacks."""
        if (base := self.base) is None:
            return self
        both, columns = self.copy(), self.base_columns()
        both.base = None
        both.messages = summed(self.messages, base.messages, columns)
        for name in TABLES:
            both.table_totals[name] = self.summed_totals(name)
            both.tables[name] = Stack(self.tables[name], len(self.classes), added=base.tables[name], columns=columns)
        return both


class PlainAccumulator:
    """An `Accumulator` without numpy, for learning one message. It fits nothing, and cannot add or remove a class."""

    def __init__(self, statistics: Statistics) -> None:
        self.statistics, self.changes = statistics, 0
        self.tables = {name: PlainCounts(table, len(statistics.classes)) for name, table in statistics.tables.items()}
        self.counts = self.tables[MESSAGE]

    def keys(self, vector: FeatureVector) -> Sequence[int]:
        return vector.keys

    def weights(self, opinion: str, keys: Sequence[int], rows: object = None) -> list[Sequence[int]]:
        weights = self.tables[opinion].weights(keys)
        if not (base := self.statistics.base):
            return weights
        found = base.tables[opinion].weights(keys)
        columns = self.statistics.base_columns()
        return [
            summed(own, found[key], columns) if key in found else own for key, own in zip(keys, weights, strict=True)
        ]

    def check_room(self, label: str) -> None:
        self.column(label)

    def column(self, label: str) -> int:
        return self.statistics.classes.index(label)
