"""What a model holds. The big parts are views, of a mapped file or of arrays, so opening one reads almost nothing."""

from __future__ import annotations

from bisect import bisect_left

from nbspam.settings import SPAM, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    View = memoryview[Any]

NOTHING = memoryview(b"")


class Table:
    """A row of numbers for each of some sorted 64-bit keys."""

    def __init__(self, keys: View = NOTHING, cells: View = NOTHING, cell_type: str = "I") -> None:
        self.keys: View = keys.cast("Q")
        self.cells: View = cells.cast(cell_type)  # type: ignore[call-overload]
        self.width = len(self.cells) // max(len(self.keys), 1)

    def rows(self, wanted: Iterable[int], first_column: int = 0) -> dict[int, Sequence[float]]:
        """The row of each wanted key that the table has."""
        keys, cells, width, size = self.keys, self.cells, self.width, len(self.keys)
        found: dict[int, Sequence[float]] = {}
        for key in sorted(wanted):
            index = bisect_left(keys, key)
            if index < size and keys[index] == key:
                found[key] = cells[index * width + first_column : (index + 1) * width].tolist()
        return found


class Calibration:
    """Fitted to the scores that messages had just before they were learnt."""

    def __init__(
        self,
        slope: float = 0.0,
        intercept: float = 0.0,
        temperature: float = 1.0,
        spam_threshold: float = 0.0,
        ham_threshold: float = 0.0,
        expected_catch: float = 0.0,
        expected_false_alarms: float = 0.0,
        messages_tested: float = 0.0,
    ) -> None:
        self.slope = slope
        self.intercept = intercept
        self.temperature = temperature  # Shares out the probability of not being spam among the other classes.
        self.spam_threshold = spam_threshold
        self.ham_threshold = ham_threshold
        self.expected_catch = expected_catch
        self.expected_false_alarms = expected_false_alarms
        self.messages_tested = messages_tested

    def thresholds(self, settings: Settings) -> tuple[float, float]:
        """Scores below the first are not spam, and scores from the second up are."""
        ham, spam = settings.ham_threshold, settings.spam_threshold
        if spam is None:
            spam = self.spam_threshold if ham is None else max(ham, self.spam_threshold)
        return min(self.ham_threshold, spam) if ham is None else ham, spam


class Model:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.classes: list[str] = []  # Sorted; every list and row below follows this order.
        self.messages: list[int] = []
        self.totals: list[int] = []  # Of each class's weights in `counts`.
        self.folders: dict[str, str] = {}  # Where each class's mail was found, for recipes.
        self.calibration = Calibration()
        # A row has the number of messages of each class with the feature, then its weight in each class.
        self.counts = Table()
        self.names: View = NOTHING  # Of the features in `counts` other than pairs, each ending in a newline.
        self.bursts = Table()  # For the DCM: messages by feature and count.
        self.moments: View = NOTHING  # For the Gaussian kinds: each class's sums of products of (1, measures).
        # Derived from all the above, unless the settings score straight from the counts.
        self.parameters = Table(cell_type="d")
        self.constants: list[float] = []
        self.records: View = NOTHING  # These three are the ledger.
        self.transit: View = NOTHING
        self.sightings: View = NOTHING

    def features_in_use(self) -> View:
        return (self.counts if self.settings.scores_from_counts else self.parameters).keys

    def spam_column(self) -> int | None:
        """Where spam is among the classes, if there is spam and something to tell it from."""
        return self.classes.index(SPAM) if SPAM in self.classes and len(self.classes) > 1 else None

    def thresholds(self) -> tuple[float, float]:
        return self.calibration.thresholds(self.settings)
