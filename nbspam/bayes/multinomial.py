"""Multinomial naive Bayes: a message is so many independent draws from its class's bag of features."""

import numpy as np

from nbspam.bayes.arrays import Floats, Matrix
from nbspam.bayes.base import CountClassifier
from nbspam.bayes.conjugate import DirichletMultinomial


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
