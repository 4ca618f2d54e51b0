"""The public classifiers: each with scikit-learn's protocol added. The kinds use the plain ones, to load less."""

from typing import Any

from numpy.typing import ArrayLike

from nbspam.bayes import adaptive_nb, textbook
from nbspam.bayes.arrays import Array, Matrix
from nbspam.bayes.base import Classifier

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

    class Estimator:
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

        def __sklearn_tags__(self) -> Any:
            tags = super().__sklearn_tags__()
            tags.input_tags.sparse = True
            # The checks score a classifier on Gaussian blobs, which are not counts.
            tags.input_tags.positive_only = tags.classifier_tags.poor_score = self._takes_counts
            return tags

        def _check_fitted(self) -> None:
            try:
                super()._check_fitted()
            except ValueError as fault:
                raise NotFittedError(str(fault)) from None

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


class AdaptiveNB(Estimator, adaptive_nb.AdaptiveNB):
    __doc__ = adaptive_nb.AdaptiveNB.__doc__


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
