"""Learning a concept from positive examples alone."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A candidate concept: the items it holds, how many there are, and its prior weight (on any scale)."""

    name: str
    extension: Container[Any]
    size: float
    prior: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.size < math.inf and 0 < self.prior < math.inf):
            raise ValueError(f"hypothesis {self.name!r} needs a positive size and prior")

    def log_likelihood(self, examples: Iterable[Any]) -> float:
        """The size principle: each example is a uniform draw from the extension."""
        return sum(-math.log(self.size) if example in self.extension else -math.inf for example in examples)


class ConceptLearner:
    """The posterior over `hypotheses` once `examples` are seen."""

    def __init__(self, hypotheses: Iterable[Hypothesis], examples: Iterable[Any] = ()) -> None:
        examples = list(examples)
        log_joint = [(each, math.log(each.prior) + each.log_likelihood(examples)) for each in hypotheses]
        log_joint.sort(key=lambda pair: -pair[1])
        # Relative to the likeliest, so that many examples cannot underflow.
        weights = [(each, math.exp(log - log_joint[0][1])) for each, log in log_joint if log > -math.inf]
        total = math.fsum(weight for _, weight in weights)
        self._posterior = [(each, weight / total) for each, weight in weights]

    def posterior(self) -> list[tuple[Hypothesis, float]]:
        """The hypotheses that hold every example, likeliest first. Empty if there are none."""
        return list(self._posterior)

    def membership(self, item: Any) -> float:
        """Model averaging: the posterior mass of the hypotheses that hold the item."""
        return math.fsum(probability for each, probability in self._posterior if item in each.extension)

    def plug_in_membership(self, item: Any) -> float:
        """1 if the likeliest hypothesis holds the item, else 0."""
        return float(any(item in each.extension for each, _ in self._posterior[:1]))


# Tenenbaum's number game, the worked example of concept learning.

_NUMBERS = range(1, 101)
_CONTRIVED = 0.001


def number_game(rule_share: float = 2 / 3) -> list[Hypothesis]:
    """Concepts over 1 to 100. Arithmetic rules have `rule_share` of the prior, and intervals the rest."""
    if not 0 <= rule_share <= 1:
        raise ValueError(f"rule_share must be from 0 to 1, not {rule_share}")
    powers = {base: {base**exponent for exponent in range(1, 7)}.intersection(_NUMBERS) for base in range(2, 11)}
    natural = {
        "even": set(_NUMBERS[1::2]),
        "odd": set(_NUMBERS[::2]),
        "squares": {root * root for root in range(1, 11)},
        **{f"multiples of {step}": set(_NUMBERS[step - 1 :: step]) for step in range(3, 11)},
        **{f"powers of {base}": members for base, members in powers.items()},
        **{f"ends in {digit}": {number for number in _NUMBERS if number % 10 == digit} for digit in range(1, 10)},
    }
    contrived = {"powers of 2 except 32": powers[2] - {32}, "powers of 2 and 37": powers[2] | {37}}
    rules = [(name, members, 1.0) for name, members in natural.items()]
    rules += [(name, members, _CONTRIVED) for name, members in contrived.items()]
    intervals = [(f"{low} to {high}", range(low, high + 1), 1.0) for low in _NUMBERS for high in _NUMBERS[low - 1 :]]
    hypotheses = []
    for family, share in ((rules, rule_share), (intervals, 1 - rule_share)):
        total = sum(weight for _, _, weight in family)
        if share:
            hypotheses += [
                Hypothesis(name, items, len(items), share * weight / total) for name, items, weight in family
            ]
    return hypotheses
