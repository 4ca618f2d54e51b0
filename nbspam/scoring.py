"""Verdicts for many messages, from a model that does not change."""

from nbspam.bayes import adaptive
from nbspam.learning.tallies import keys_of
from nbspam.model.counts import Counts
from nbspam.model.index import Index
from nbspam.model.state import Model
from nbspam.text.features import Example
from nbspam.verdict import Verdict, class_scores, decide


class BulkScorer:
    def __init__(self, model: Model) -> None:
        self.model = model
        if model.settings.scores_from_counts:
            self._counts = Counts(model.counts, len(model.classes))
            self._index = Index(self._counts.keys)

    def scores(self, example: Example) -> list[float]:
        model = self.model
        if not model.settings.scores_from_counts:
            return class_scores(model, example)
        weights = self._counts.weights(self._index.find(keys_of(example)))
        return adaptive.class_scores(weights, model.totals, model.settings.alpha)

    def verdict(self, example: Example) -> Verdict:
        return decide(self.model, self.scores(example))
