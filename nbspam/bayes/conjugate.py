"""The Dirichlet-multinomial model and its two-outcome case, the beta-binomial."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammaln

from nbspam.bayes.arrays import Floats


class DirichletMultinomial:
    """A Dirichlet belief about the probabilities of the outcomes along the last axis of `prior`.

    Any earlier axes hold independent beliefs. `update` returns the posterior and leaves this one as it is.
    """

    def __init__(self, prior: ArrayLike) -> None:
        self.prior: Floats = np.asarray(prior, dtype=float)
        if self.prior.ndim == 0 or not np.all((self.prior > 0) & np.isfinite(self.prior)):
            raise ValueError("the prior needs a positive pseudo-count for each outcome")
        self.counts: Floats = np.zeros_like(self.prior)

    @property
    def concentration(self) -> Floats:
        return self.prior + self.counts

    def update(self, counts: ArrayLike) -> Self:
        """Add observed counts. Negative ones take earlier observations back."""
        posterior = type(self)(self.prior)
        posterior.counts = self.counts + np.asarray(counts, dtype=float)
        if not np.all((posterior.counts >= 0) & np.isfinite(posterior.counts)):
            raise ValueError("counts must be finite, and no total may fall below zero")
        return posterior

    def mle(self) -> Floats:
        """The observed shares; uniform while nothing has been observed."""
        return _shares(self.counts)

    def map(self) -> Floats:
        """The mode. An outcome whose concentration is below 1 has its mode at 0."""
        return _shares(np.maximum(self.concentration - 1, 0))

    def mean(self) -> Floats:
        """The posterior mean, which is also the probability of each outcome on the next trial."""
        return _shares(self.concentration)

    def variance(self) -> Floats:
        mean = self.mean()
        return np.asarray(mean * (1 - mean) / (self.concentration.sum(axis=-1, keepdims=True) + 1))

    def interval(self, mass: float = 0.95) -> tuple[Floats, Floats]:
        """The central credible interval of each outcome's probability."""
        if not 0 < mass < 1:
            raise ValueError(f"an interval's mass must be between 0 and 1, not {mass}")
        own = self.concentration
        rest = own.sum(axis=-1, keepdims=True) - own
        return betaincinv(own, rest, (1 - mass) / 2), betaincinv(own, rest, (1 + mass) / 2)

    def predictive(self, counts: ArrayLike) -> Floats:
        """The probability that the next `sum(counts)` trials give these counts."""
        future, alpha = np.asarray(counts, dtype=float), self.concentration
        possible = np.all(future >= 0, axis=-1)
        future = np.maximum(future, 0)
        trials, total = future.sum(axis=-1), alpha.sum(axis=-1)
        orderings = gammaln(trials + 1) - gammaln(future + 1).sum(axis=-1)
        beta_ratio = (gammaln(future + alpha) - gammaln(alpha)).sum(axis=-1) + gammaln(total) - gammaln(total + trials)
        return np.asarray(np.exp(orderings + beta_ratio) * possible)


class BetaBinomial:
    """A Beta(a, b) belief about the probability of success. With arrays, one belief an element."""

    def __init__(self, a: ArrayLike = 1.0, b: ArrayLike = 1.0) -> None:
        self._belief = DirichletMultinomial(_pair(a, b))

    @property
    def a(self) -> Floats:
        return _first(self._belief.concentration)

    @property
    def b(self) -> Floats:
        return _first(self._belief.concentration[..., 1:])

    def update(self, successes: ArrayLike, failures: ArrayLike) -> Self:
        posterior = type(self)()
        posterior._belief = self._belief.update(_pair(successes, failures))
        return posterior

    def mle(self) -> Floats:
        return _first(self._belief.mle())

    def map(self) -> Floats:
        return _first(self._belief.map())

    def mean(self) -> Floats:
        return _first(self._belief.mean())

    def variance(self) -> Floats:
        return _first(self._belief.variance())

    def interval(self, mass: float = 0.95) -> tuple[Floats, Floats]:
        low, high = self._belief.interval(mass)
        return _first(low), _first(high)

    def predictive(self, successes: ArrayLike, trials: ArrayLike = 1) -> Floats:
        """The probability of this many successes in the next `trials`."""
        return _first(self._belief.predictive(_pair(successes, np.subtract(trials, successes)))[..., None])


def _shares(weights: Floats) -> Floats:
    totals = weights.sum(axis=-1, keepdims=True)
    uniform = np.full(weights.shape, 1 / max(weights.shape[-1], 1))
    return np.asarray(np.divide(weights, totals, out=uniform, where=totals > 0))


def _pair(first: ArrayLike, second: ArrayLike) -> Floats:
    return np.stack(np.broadcast_arrays(first, second), axis=-1).astype(float)


def _first(values: Floats) -> Floats:
    return values[..., 0][()]
