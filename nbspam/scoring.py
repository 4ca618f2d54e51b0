"""Verdicts for many messages, from a model that does not change."""

import numpy as np

from nbspam.bayes import adaptive
from nbspam.model.index import Index
from nbspam.model.state import Model
from nbspam.text.bulk import keys_of
from nbspam.text.features import Example
from nbspam.verdict import Verdict, class_scores, decide


class BulkScorer:
    def __init__(self, model: Model) -> None:
        self.model = model
        if model.settings.scores_from_counts:
            keys = np.array(np.frombuffer(model.counts.keys, dtype=np.uint64))
            cells = np.frombuffer(model.counts.cells, dtype=np.uint32).reshape(len(keys), 2, len(model.classes))
            self._index = Index(keys)
            # An unknown feature finds row -1, which says nothing.
            evidence = adaptive.evidence(cells[:, 1], model.totals, model.settings.alpha)
            self._evidence = [np.append(column, 0.0) for column in evidence]

    def scores(self, example: Example) -> list[float]:
        if not self.model.settings.scores_from_counts:
            return class_scores(self.model, example)
        rows = self._index.find(keys_of(example))
        return adaptive.scores_of([column.take(rows) for column in self._evidence], len(self.model.classes))

    def verdict(self, example: Example) -> Verdict:
        return decide(self.model, self.scores(example))
