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
        joint = [(math.log(each.prior) + each.log_likelihood(examples), each) for each in hypotheses]
        joint = sorted((pair for pair in joint if pair[0] > -math.inf), key=lambda pair: -pair[0])
        weights = [(each, math.exp(log - joint[0][0])) for log, each in joint]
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
