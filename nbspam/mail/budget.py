"""A limit on the work of reading one message, so that none can stall delivery. limits.py has the prices."""

from __future__ import annotations

from itertools import filterfalse

from nbspam import limits
from nbspam.mail.text import count_controls

_LONGEST_STEP, _SHORTEST_STEP = 2**14, 16  # Characters that are paid for at once.


class Budget:
    """The work that is left. A costly step gets only a share, so that spam cannot hide its text behind a decoy."""

    __slots__ = ("_whole", "left")

    def __init__(self, work: int = limits.WORK, whole: Budget | None = None) -> None:
        self.left, self._whole = work, whole

    def share(self, divisor: int) -> Budget:
        """A fraction of what is left. What it does not spend stays here."""
        return Budget(max(self.left, 0) // divisor, self)

    def above(self, reserve: int) -> Budget:
        """All that is left, but for a reserve."""
        return Budget(max(self.left - reserve, 0), self) if reserve else self

    def spend(self, work: int) -> None:
        """Pay for work that is done, even if that leaves a debt."""
        budget: Budget | None = self
        while budget is not None:
            budget.left -= work
            budget = budget._whole

    def buy(self, work: int) -> bool:
        """Pay for all of a piece of work, or for none of it."""
        if work > self.left:
            return False
        self.spend(work)
        return True

    def take(self, wanted: int, price: int) -> int:
        """Pay for as many as there is work left for, and return their number."""
        count = min(wanted, max(self.left, 0) // price)
        self.spend(count * price)
        return count


class TextMeter:
    """Pays for making text into features. Most of that work is done once for each word and each character."""

    def __init__(self) -> None:
        self._words: set[str] = set()
        self._characters: set[str] = set()

    def affordable(self, text: str, budget: Budget) -> str:
        end, step = 0, _LONGEST_STEP
        while end < len(text) and step >= _SHORTEST_STEP:
            if self._buy(text[end : end + step], budget):
                end += step
            else:
                step = min(step, len(text) - end) // 2
        return text[:end]

    def _buy(self, text: str, budget: Budget) -> bool:
        written = text.split()
        price = len(text.encode()) * limits.TEXT_BYTE + len(written) * limits.WORD
        if not text.isascii():
            price += count_controls(text) * limits.DIRECTION_CONTROL
        words = set(written) - self._words
        wide = "".join(filterfalse(str.isascii, words))
        characters = set(wide) - self._characters
        price += (len("".join(words).encode()) + len(wide.encode())) * limits.NEW_WORD_BYTE
        if not budget.buy(price + len(characters) * limits.NEW_CHARACTER):
            return False
        # A long word may be only a piece of a longer one.
        self._words.update([word for word in words if len(word) <= limits.WORD_CHARACTERS])
        self._characters |= characters
        return True
