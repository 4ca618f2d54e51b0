"""What the classifiers share. A variant says how to count, how to derive parameters, and how to score.

Nothing here imports scikit-learn, since the command line uses these classes: estimators.py adds its protocol. Its
estimator checks ask that `fit`, not the constructor, checks the parameters, and that some messages use its words.
"""

import warnings
from abc import ABC, abstractmethod
from operator import add
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import logsumexp

from nbspam.bayes.arrays import Array, Floats, Matrix
from nbspam.bayes.conjugate import BetaBinomial, DirichletMultinomial

# What a zero count is worth when nothing smooths it: close to a veto, yet two vetoes still compare.
_NEARLY_IMPOSSIBLE = 1e-100


class Classifier(ABC):
    classes_: Array
    class_count_: Floats
    class_log_prior_: Floats
    n_features_in_: int
    _takes_counts = False
    _not_fitted_error: type[ValueError] = ValueError

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Forget what was learnt, and learn these rows."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(
        self, X: Matrix, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn more rows. A new class may turn up at any time."""
        self._check_parameters()
        X, labels = self._checked(X), self._checked_labels(y)
        weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, dtype=float).ravel()
        if not X.shape[0] == len(labels) == len(weights) > 0:
            raise ValueError(f"got {X.shape[0]} rows, {len(labels)} labels and {len(weights)} weights")
        if not np.isfinite(weights).all():
            raise ValueError("sample_weight must be finite")
        if not self._has_learnt():
            self._start(X)
        self._learn(X, labels, weights, np.unique(labels if classes is None else np.append(labels, classes)))
        self.n_features_in_ = X.shape[1]
        return self

    def predict_joint_log_proba(self, X: Matrix) -> Floats:
        """log p(x, c), with a row for each row of X and a column for each of `classes_`."""
        if not hasattr(self, "classes_"):
            raise self._not_fitted_error(f"call fit before using this {type(self).__name__}")
        return np.asarray(self._log_likelihood(self._checked(X)) + self.class_log_prior_)

    def predict_log_proba(self, X: Matrix) -> Floats:
        joint = self.predict_joint_log_proba(X)
        return np.asarray(joint - logsumexp(joint, axis=1, keepdims=True))

    def predict_proba(self, X: Matrix) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Matrix) -> Array:
        best = self.predict_joint_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _has_learnt(self) -> bool:
        return hasattr(self, "n_features_in_")

    def _check_parameters(self) -> None:  # noqa: B027
        pass

    def _checked(self, X: Matrix) -> Matrix:
        X = X if sparse.issparse(X) else np.asarray(X, dtype=float)
        if X.ndim != 2:
            raise ValueError(f"X must have two dimensions, not {X.ndim}")
        X = self._prepared(X)
        if self._has_learnt() and X.shape[1] != (wanted := self.n_features_in_):
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {wanted} features as input, "
                f"since it was fitted on {wanted}"
            )
        return X

    def _checked_labels(self, y: ArrayLike) -> Array:
        return np.ravel(y)

    def _set_classes(self, classes: ArrayLike, class_count: ArrayLike) -> None:
        class_count = np.asarray(class_count, dtype=float)
        if class_count.min() < 0 or class_count.sum() <= 0:
            raise ValueError("each class's weights must add up to zero or more, and some class's to more")
        self.classes_, self.class_count_ = np.asarray(classes), class_count
        self.class_log_prior_ = np.log(np.maximum(class_count / class_count.sum(), _NEARLY_IMPOSSIBLE))

    @abstractmethod
    def _prepared(self, X: Matrix) -> Matrix: ...

    @abstractmethod
    def _start(self, X: Matrix) -> None:
        """Become empty, before learning these first rows."""

    @abstractmethod
    def _learn(self, X: Matrix, labels: Array, weights: Floats, classes: Array) -> None: ...

    @abstractmethod
    def _log_likelihood(self, X: Matrix) -> Floats: ...


class AdditiveClassifier(Classifier):
    """Keeps raw statistics, so fitting at once and bit by bit are the same thing, and a weight of -1 forgets a row."""

    def fit_statistics(self, classes: ArrayLike, class_count: ArrayLike, *statistics: Matrix) -> Self:
        """Fit from sufficient statistics, one entry a class, as a stored model has them. See each `_count`."""
        self._set_classes(classes, class_count)
        self._derive(*statistics)
        return self

    def _start(self, X: Matrix) -> None:
        self._statistics: dict[object, list[Matrix]] = {}

    def _learn(self, X: Matrix, labels: Array, weights: Floats, classes: Array) -> None:
        statistics = dict(self._statistics)
        for label in classes.tolist():
            rows = np.flatnonzero(labels == label)
            new = [weights[rows].sum(), *self._count(X[rows], weights[rows])]
            statistics[label] = list(map(add, statistics[label], new)) if label in statistics else new
        names = np.unique(list(statistics))
        by_class = [statistics[name] for name in names.tolist()]
        self.fit_statistics(names, *zip(*by_class, strict=True))
        self._statistics = statistics

    @abstractmethod
    def _count(self, X: Matrix, weights: Floats) -> list[Matrix]:
        """The statistics of one class's rows, which must add and subtract."""

    @abstractmethod
    def _derive(self, *statistics: Matrix) -> None: ...


class CountClassifier(AdditiveClassifier):
    """`alpha` is the prior's pseudo-count; `estimate` is the posterior's "mean" or mode ("map"), or "mle"."""

    _takes_counts = True

    def __init__(self, alpha: float = 1.0, estimate: str = "mean") -> None:
        self.alpha = alpha
        self.estimate = estimate

    def _check_parameters(self) -> None:
        if not 0 < self.alpha < np.inf:
            raise ValueError(f"alpha must be positive, not {self.alpha}; for no smoothing use estimate='mle'")
        if self.estimate not in ("mean", "map", "mle"):
            raise ValueError(f"estimate must be 'mean', 'map' or 'mle', not {self.estimate!r}")

    def _prepared(self, X: Matrix) -> Matrix:
        return sparse_counts(X)

    def _probabilities(self, posterior: BetaBinomial | DirichletMultinomial) -> Floats:
        probabilities: Floats = getattr(posterior, self.estimate)()
        if not probabilities.all():
            warnings.warn(
                f"the {self.estimate} estimate makes a zero count all but impossible; 'mean' smooths it", stacklevel=2
            )
        return np.maximum(probabilities, _NEARLY_IMPOSSIBLE)


class MomentClassifier(AdditiveClassifier):
    """A classifier of continuous features, which keeps each class's sums and sums of products."""

    means_: Floats
    # Sums are taken about this point, since squares of values far from zero would lose their precision.
    _origin: Floats | float = 0.0

    def _start(self, X: Matrix) -> None:
        super()._start(X)
        self._origin = X[0].copy()

    def _prepared(self, X: Matrix) -> Floats:
        dense: Floats = X.toarray().astype(float) if sparse.issparse(X) else X
        _check_finite(dense)
        return dense

    def _per_message(self, sums: ArrayLike) -> Floats:
        return np.asarray((np.asarray(sums).T / np.where(self.class_count_ > 0, self.class_count_, 1)).T)


def sparse_counts(X: Matrix) -> Matrix:
    """A copy in CSR form, with its indices in order and no stored zeros."""
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    _check_finite(X.data)
    if (X.data < 0).any():
        raise ValueError("Negative values in data: X must hold counts")
    return X


def _check_finite(values: Floats) -> None:
    if not np.isfinite(values).all():
        raise ValueError("X must be finite, without NaN or inf")
