"""The textbook classifiers, and the mutual information by which they choose features."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import digamma, gammaln, rel_entr, softmax

from nbspam.bayes.arrays import Floats, Matrix
from nbspam.bayes.base import CountClassifier, MomentClassifier
from nbspam.bayes.conjugate import BetaBinomial, DirichletMultinomial

# Bernoulli naive Bayes: each feature is present or absent, and absence is evidence too.


class BernoulliNB(CountClassifier):
    """`feature_log_prob_[c, j]` is the log probability that a message of class c has feature j."""

    feature_count_: Floats
    feature_log_prob_: Floats

    def _count(self, X: Matrix, weights: Floats) -> list[Matrix]:
        return [weights @ X.sign()]

    def _derive(self, *statistics: Matrix) -> None:
        self.feature_count_ = present = np.maximum(np.asarray(statistics[0], dtype=float), 0)
        absent = np.maximum(self.class_count_[:, None] - present, 0)
        prior = BetaBinomial(self.alpha, self.alpha)
        self.feature_log_prob_ = np.log(self._probabilities(prior.update(present, absent)))
        log_absent = np.log(self._probabilities(prior.update(absent, present)))
        # Start from a message with no features, then swap each present one in.
        self._all_absent: Floats = log_absent.sum(axis=1)
        self._presence: Floats = self.feature_log_prob_ - log_absent

    def _log_likelihood(self, X: Matrix) -> Floats:
        return np.asarray(X.sign() @ self._presence.T + self._all_absent)

    def linear_form(self) -> tuple[Floats, Floats]:
        """The `W` and `b` for which the joint log probability of a 0/1 row is `W @ x + b`."""
        return self._presence, self._all_absent + self.class_log_prior_


# Multinomial naive Bayes: a message is so many independent draws from its class's bag of features.


class MultinomialNB(CountClassifier):
    """`feature_log_prob_[c, j]` is the log probability that one draw in class c is feature j."""

    feature_count_: Floats
    feature_log_prob_: Floats

    def _count(self, X: Matrix, weights: Floats) -> list[Matrix]:
        return [weights @ X]

    def _derive(self, *statistics: Matrix) -> None:
        self.feature_count_ = np.maximum(np.asarray(statistics[0], dtype=float), 0)
        prior = DirichletMultinomial(np.full(self.feature_count_.shape[1], self.alpha))
        self.feature_log_prob_ = np.log(self._probabilities(prior.update(self.feature_count_)))

    def _log_likelihood(self, X: Matrix) -> Floats:
        # The multinomial coefficient is the same for every class, and is left out.
        return np.asarray(X @ self.feature_log_prob_.T)


# The Dirichlet compound multinomial: a feature's second occurrence surprises less than its first.

_MAX_ITERATIONS = 1_000
_TOLERANCE = 1e-7
HISTOGRAM_WIDTH = 2**31 - 1


class DcmNB(CountClassifier):
    """`concentration_[c]` is class c's fitted Dirichlet vector; `predict_joint_log_proba` has the whole likelihood."""

    concentration_: Floats

    def _count(self, X: Matrix, weights: Floats) -> list[Matrix]:
        """Two histograms: messages by feature and its count in them, and messages by length."""
        entries, lengths = X.tocoo(), X.sum(axis=1)
        return [
            _shared_histogram(entries.col, entries.data, weights[entries.row], X.shape[1]),
            _shared_histogram(np.zeros(len(lengths)), lengths, weights, 1),
        ]

    def _derive(self, *statistics: Matrix) -> None:
        vectors = []
        for counts, lengths in zip(*statistics, strict=True):
            fitted = maximum_likelihood(counts.tocoo(), lengths.tocoo())
            precision = fitted.sum() or 1.0
            # Smooth the mean as the multinomial does, with one observation for each feature of each message.
            observed = fitted / precision * max(counts.data.sum(), 0)
            posterior = DirichletMultinomial(np.full(len(fitted), self.alpha)).update(observed)
            vectors.append(precision * self._probabilities(posterior))
        self.concentration_ = np.array(vectors)

    def _log_likelihood(self, X: Matrix) -> Floats:
        entries, lengths = X.tocoo(), X.sum(axis=1)

        def per_message(terms: Floats) -> Floats:
            return np.bincount(entries.row, terms, minlength=X.shape[0]).astype(float)

        orderings = gammaln(lengths + 1) - per_message(gammaln(entries.data + 1))
        columns = []
        for vector in self.concentration_:
            alpha, total = vector[entries.col], vector.sum()
            features = per_message(gammaln(entries.data + alpha) - gammaln(alpha))
            columns.append(orderings + features + gammaln(total) - gammaln(total + lengths))
        return np.column_stack(columns)


def histogram(rows: Matrix, values: Matrix, messages: Matrix, height: int) -> Matrix:
    """Entry [row, value] is how many messages had that value."""
    coordinates = np.asarray(rows, dtype=np.int64), np.asarray(values, dtype=np.int64)
    return sparse.csr_array((np.asarray(messages, dtype=float), coordinates), shape=(height, HISTOGRAM_WIDTH))


def _shared_histogram(rows: Matrix, values: Floats, messages: Floats, height: int) -> Matrix:
    """A fraction, as tf-idf gives, is shared between the whole counts on either side, which keeps its mean."""
    if values.max(initial=0) >= HISTOGRAM_WIDTH - 1:
        raise ValueError(f"a row's counts must add up to less than {HISTOGRAM_WIDTH - 1}")
    above, below = np.modf(values)
    rows, values = np.tile(rows, 2), np.append(below, below + 1)
    messages = np.append(messages * (1 - above), messages * above)
    kept = (values > 0) & (messages != 0)
    return histogram(rows[kept], values[kept], messages[kept], height)


def maximum_likelihood(counts: Matrix, lengths: Matrix) -> Floats:
    """Minka's fixed point: a_j <- a_j sum_i[psi(x_ij + a_j) - psi(a_j)] / sum_i[psi(n_i + A) - psi(A)]."""
    messages = np.maximum(counts.data, 0)
    alpha = np.bincount(counts.row, messages, minlength=counts.shape[0]).astype(float)
    sizes, of_size = lengths.col, np.maximum(lengths.data, 0)
    if not alpha.any() or not sizes @ of_size:
        return np.zeros_like(alpha)
    # A count of 1 adds exactly 1 to the numerator, so only features that repeat within a message need iterating.
    repeats = (counts.col > 1) & (messages > 0)
    bursty, owner = np.unique(counts.row[repeats], return_inverse=True)
    count, times = counts.col[repeats], messages[repeats]
    document_frequency, others = alpha[bursty], alpha.sum() - alpha[bursty].sum()
    numerator, denominator = document_frequency, of_size.sum()
    for _ in range(_MAX_ITERATIONS):
        current, total = (numerator / denominator)[owner], (others + numerator.sum()) / denominator
        beyond_first = times * current * (digamma(count + current) - digamma(1 + current))
        numerator = document_frequency + np.bincount(owner, beyond_first, minlength=len(bursty))
        previous, denominator = denominator, of_size @ (digamma(sizes + total) - digamma(total))
        if abs(denominator / previous - 1) < _TOLERANCE:
            break
    alpha[bursty] = numerator
    return np.asarray(alpha / denominator)


# Gaussian naive Bayes: each class has its own mean and variance for each feature.


class GaussianNB(MomentClassifier):
    """Every variance is raised by `var_smoothing` times the largest, so that a constant feature does no harm."""

    variances_: Floats

    def __init__(self, var_smoothing: float = 1e-9) -> None:
        self.var_smoothing = var_smoothing

    def _check_parameters(self) -> None:
        if not 0 < self.var_smoothing < np.inf:
            raise ValueError(f"var_smoothing must be positive, not {self.var_smoothing}")

    def _count(self, X: Matrix, weights: Floats) -> list[Matrix]:
        X = X - self._origin
        return [weights @ X, weights @ X**2]

    def _derive(self, *statistics: Matrix) -> None:
        means, squares = map(self._per_message, statistics)
        self.means_ = means + self._origin
        shares = self.class_count_ / self.class_count_.sum()
        largest = (shares @ squares - (shares @ means) ** 2).max(initial=0) or 1.0
        self.variances_ = np.maximum(squares - means**2, 0) + self.var_smoothing * largest

    def _log_likelihood(self, X: Matrix) -> Floats:
        distances = [
            ((X - mean) ** 2 / spread).sum(axis=1) for mean, spread in zip(self.means_, self.variances_, strict=True)
        ]
        return np.asarray(-(np.column_stack(distances) + np.log(2 * np.pi * self.variances_).sum(axis=1)) / 2)


# Gaussian discriminant analysis: a mean for each class, and one covariance for all.

_NEGLIGIBLE = 1e-11


class GDA(MomentClassifier):
    """Directions in which no class varies (a singular covariance) are ignored."""

    covariance_: Floats

    def _count(self, X: Matrix, weights: Floats) -> list[Matrix]:
        X = X - self._origin
        return [weights @ X, (X.T * weights) @ X]

    def _derive(self, *statistics: Matrix) -> None:
        sums, products = map(np.asarray, statistics)
        means = self._per_message(sums)
        self.means_ = means + self._origin
        second_moments = products.sum(axis=0) / self.class_count_.sum()
        self.covariance_ = second_moments - sums.T @ means / self.class_count_.sum()
        # Invert the correlations, so that what counts as singular does not depend on the features' units.
        variances = np.diag(self.covariance_)
        varies = variances > _NEGLIGIBLE * np.diag(second_moments)
        scale = np.where(varies, 1 / np.sqrt(np.where(varies, variances, 1)), 0)
        scaling = np.outer(scale, scale)
        precision = np.linalg.pinv(self.covariance_ * scaling, rcond=100 * _NEGLIGIBLE, hermitian=True) * scaling
        self._weights: Floats = means @ precision
        self._offsets: Floats = -(self._weights * (means / 2 + self._origin)).sum(axis=1)

    def _log_likelihood(self, X: Matrix) -> Floats:
        # The quadratic term and the normaliser are the same for every class, and are left out.
        return np.asarray(X @ self._weights.T + self._offsets)

    def linear_form(self) -> tuple[Floats, Floats]:
        """The `W` and `b` for which the joint log probability is `W @ x + b`, but for a term that all classes share."""
        return self._weights, self._offsets + self.class_log_prior_

    def logistic_form(self) -> tuple[Floats, float]:
        """With two classes, the `w` and `b` for which p(classes_[1] | x) = sigmoid(w @ x + b)."""
        if len(getattr(self, "classes_", ())) != 2:
            raise ValueError("the logistic form needs a classifier fitted on exactly two classes")
        weights, intercepts = self.linear_form()
        return weights[1] - weights[0], float(intercepts[1] - intercepts[0])


# Mutual information between a feature and the class, in bits.

_QUADRATURE_POINTS = 60


def mutual_information(X: Matrix, y: ArrayLike, alpha: float = 1.0) -> Floats:
    """What the presence of each column of X tells of the class."""
    counted = BernoulliNB(alpha).fit(X, y)
    return presence_information(counted.feature_count_, counted.class_count_, alpha)


def presence_information(document_frequency: Matrix, class_count: Floats, alpha: float) -> Floats:
    """The same, from the number of messages in each class (row) that have each feature (column)."""
    rates = presence_belief(document_frequency, class_count, alpha).mean()
    shares = class_count / class_count.sum()
    overall = shares @ rates
    return np.asarray(shares @ (rel_entr(rates, overall) + rel_entr(1 - rates, 1 - overall)) / np.log(2))


def presence_belief(document_frequency: Matrix, class_count: Floats, alpha: float) -> BetaBinomial:
    absent = np.maximum(class_count[:, None] - document_frequency, 0)
    return BetaBinomial(alpha, alpha).update(document_frequency, absent)


def gaussian_information(means: Floats, variances: Floats, class_count: Floats) -> Floats:
    """The mutual information of features that are Gaussian within each class (row), by Gauss-Hermite quadrature."""
    shares = class_count / class_count.sum()
    nodes, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_POINTS)
    information = np.zeros(means.shape[1])
    for share, mean, variance in zip(shares, means, variances, strict=True):
        points = (mean + np.sqrt(variance) * nodes[:, None])[:, None, :]
        joint = np.log(shares)[:, None] - ((points - means) ** 2 / variances + np.log(variances)) / 2
        gain = rel_entr(softmax(joint, axis=1), shares[:, None]).sum(axis=1)
        information += share * (weights / weights.sum()) @ gain
    return np.asarray(information / np.log(2))
