"""The public classifiers, with scikit-learn's protocol. The kinds use the plain ones in textbook.py, to load less."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from xxhash import xxh3_64_digest

from nbspam.bayes import adaptive, textbook
from nbspam.bayes.arrays import Array, Floats, Matrix
from nbspam.bayes.base import Classifier, sparse_counts
from nbspam.bayes.calibration import Line, fit_logistic, recency_weights

# scikit-learn's base classes, or empty ones where it is missing or older than 1.6: it is optional.

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, column_or_1d, validate_data
except ImportError:
    NotFittedError = ValueError

    class Transformer:
        pass

    class Estimator(Classifier):
        pass

else:

    class Transformer(TransformerMixin, BaseEstimator):  # type: ignore[no-redef, misc]
        """A scikit-learn transformer from a sequence of documents to a sparse matrix."""

        def __sklearn_tags__(self) -> Any:
            tags = super().__sklearn_tags__()
            tags.input_tags.string, tags.input_tags.two_d_array = True, False
            return tags

    class Estimator(ClassifierMixin, BaseEstimator, Classifier):  # type: ignore[no-redef, misc]
        """Checks input as scikit-learn does, before the classifier's own checks."""

        _not_fitted_error = NotFittedError

        def __sklearn_tags__(self) -> Any:
            tags = super().__sklearn_tags__()
            tags.input_tags.sparse = True
            # The checks score a classifier on Gaussian blobs, which are not counts.
            tags.input_tags.positive_only = tags.classifier_tags.poor_score = self._takes_counts
            return tags

        def _checked(self, X: Matrix) -> Matrix:
            # With these arguments it only notes or compares the names of a data frame's columns.
            validate_data(self, X, reset=not self._has_learnt(), skip_check_array=True, ensure_2d=False)
            X = check_array(X, accept_sparse="csr", dtype=float, ensure_all_finite=False, ensure_min_samples=0)
            return super()._checked(X)

        def _checked_labels(self, y: ArrayLike) -> Array:
            labels: Array = column_or_1d(y, warn=True)
            check_classification_targets(check_array(labels, dtype=None, ensure_2d=False, input_name="y"))
            return labels


__all__ = ["Estimator", "NotFittedError", "Transformer"]


class BernoulliNB(Estimator, textbook.BernoulliNB):
    __doc__ = textbook.BernoulliNB.__doc__


class MultinomialNB(Estimator, textbook.MultinomialNB):
    __doc__ = textbook.MultinomialNB.__doc__


class DcmNB(Estimator, textbook.DcmNB):
    __doc__ = textbook.DcmNB.__doc__


class GaussianNB(Estimator, textbook.GaussianNB):
    __doc__ = textbook.GaussianNB.__doc__


class GDA(Estimator, textbook.GDA):
    __doc__ = textbook.GDA.__doc__


# The default kind's formula (adaptive.py) on a matrix.

# From scores to log-odds: the line that is expected and its spread, for two classes and for more.
_TWO_CLASS_PRIOR = Line(1.8, 0.0), Line(0.6, 1.0)
_TEMPERATURE_PRIOR = Line(1.0, 0.0), Line(0.5, 1e-6)
_RECENT_ROWS = 20_000
_MIN_TO_TEST = 3


class AdaptiveNB(Estimator):
    """Naive Bayes on presence, which learns most from the rows that it predicts worst. `alpha` scales the smoothing.

    `feature_weight_[c, j]` is the weight that class c's rows have given feature j. The probabilities are fitted to each
    row's score from just before it was learnt. The rows of one call are mixed, so their order does not matter.
    """

    _takes_counts = True
    feature_weight_: Floats

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def _check_parameters(self) -> None:
        if not 0 < self.alpha < np.inf:
            raise ValueError(f"alpha must be positive, not {self.alpha}")

    def _prepared(self, X: Matrix) -> Matrix:
        return sparse_counts(X).sign()

    def _start(self, X: Matrix) -> None:
        self._held_out: list[tuple[float, object]] = []  # Each row's margin for its own class, and that class.

    def _learn(self, X: Matrix, labels: Array, weights: Floats, classes: Array) -> None:
        if (weights < 0).any():
            raise ValueError("sample_weight must not be negative: AdaptiveNB cannot forget a row")
        seen = self._make_room(X.shape[1], classes, labels, weights)
        table, names = self.feature_weight_.T, self.classes_.tolist()
        totals = table.sum(axis=0).tolist()
        for column, features, weight in _mixed(X, self.classes_.searchsorted(labels), weights):
            scores, step = adaptive.weigh(table[features], totals, self.alpha, column)
            table[features, column] += step * weight
            totals[column] += step * weight * len(features)
            if seen[column] >= _MIN_TO_TEST and seen.sum() - seen[column] >= _MIN_TO_TEST:
                self._held_out.append((adaptive.margin(scores, column), names[column]))
            seen[column] += weight
        del self._held_out[:-_RECENT_ROWS]
        self._evidence = np.column_stack(adaptive.evidence(table, totals, self.alpha))
        self._calibrate()

    def _make_room(self, features: int, classes: Array, labels: Array, weights: Floats) -> Floats:
        """Take in the new rows' classes and counts, and return the counts from before them."""
        old = self.classes_ if self._has_learnt() else classes[:0]
        classes = np.union1d(old, classes)
        before, table = np.zeros(len(classes)), np.zeros((len(classes), features))
        if len(old):
            before[classes.searchsorted(old)] = self.class_count_
            table[classes.searchsorted(old)] = self.feature_weight_
        self._set_classes(classes, before + np.bincount(classes.searchsorted(labels), weights, len(classes)))
        self.feature_weight_ = table
        return before

    def _calibrate(self) -> None:
        margins = np.array([margin for margin, _ in self._held_out])
        recency = recency_weights(len(margins))
        if len(self.classes_) == 2:
            is_first = np.array([label == self.classes_[0] for _, label in self._held_out], dtype=bool)
            self._line = fit_logistic(np.where(is_first, margins, -margins), is_first, recency, *_TWO_CLASS_PRIOR)
        else:
            self._line = fit_logistic(2 * margins, np.ones(len(margins), dtype=bool), recency, *_TEMPERATURE_PRIOR)

    def _log_likelihood(self, X: Matrix) -> Floats:
        """Calibrated scores stand in for likelihoods. They allow for the prior, which the caller adds back."""
        scores = self._line.slope * adaptive.length_scale(X.sum(axis=1))[:, None] * (X @ self._evidence)
        if len(self.classes_) == 2:
            scores = (scores + self._line.intercept) * [0.5, -0.5]
        return np.asarray(np.where(self.class_count_ > 0, scores - self.class_log_prior_, 0))


def _mixed(X: Matrix, columns: Array, weights: Floats) -> list[tuple[int, Array, float]]:
    """Each distinct row's class, features and total weight, with each class spread evenly among the others."""
    by_class: dict[int, dict[bytes, float]] = {}
    indices = X.indices.astype("<i8")
    for (start, end), column, weight in zip(pairwise(X.indptr), columns.tolist(), weights.tolist(), strict=True):
        if weight:
            rows, row = by_class.setdefault(column, {}), indices[start:end].tobytes()
            rows[row] = rows.get(row, 0) + weight
    places = [
        ((rank + 0.5) / len(rows), column, row)
        for column, rows in by_class.items()
        for rank, row in enumerate(sorted(rows, key=xxh3_64_digest))
    ]
    return [(column, np.frombuffer(row, "<i8"), by_class[column][row]) for _, column, row in sorted(places)]
