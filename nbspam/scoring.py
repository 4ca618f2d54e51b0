"""Verdicts for many messages, from a model that does not change."""

from nbspam.bayes import adaptive
from nbspam.learning.tallies import keys_of
from nbspam.model.counts import Counts
from nbspam.model.state import Model
from nbspam.text.features import Example
from nbspam.verdict import Verdict, class_scores, decide


class BulkScorer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._counts = Counts(model.counts, len(model.classes)) if model.settings.scores_from_counts else None

    def scores(self, example: Example) -> list[float]:
        if self._counts is None:
            return class_scores(self.model, example)
        return adaptive.class_scores(
            self._counts.weights(keys_of(example)), self.model.totals, self.model.settings.alpha
        )

    def verdict(self, example: Example) -> Verdict:
        return decide(self.model, self.scores(example))
