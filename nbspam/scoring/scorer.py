"""Verdicts from a model."""

from __future__ import annotations

from nbspam.kinds.opinion import StoredTables
from nbspam.scoring.verdict import Verdict, decide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from nbspam.features.vector import FeatureVector
    from nbspam.kinds.kind import BatchScorer
    from nbspam.kinds.opinion import Tables
    from nbspam.model.state import Model


class Scorer:
    """Every verdict comes from one of these. The three ways to make one give the same verdicts."""

    def __init__(self, model: Model, class_scores: BatchScorer | None = None, tables: Tables | None = None) -> None:
        """Ready at once, and without numpy. A learner gives its own `class_scores` and `tables`."""
        self.model = model
        self._tables = tables or StoredTables(model.statistics)
        statistics = self._tables.statistics
        self._class_scores = class_scores or (lambda vectors: [model.kind.score(statistics, each) for each in vectors])

    @classmethod
    def for_many(cls, model: Model) -> Scorer:
        """Slow to make, and then quick."""
        tables = StoredTables(model.statistics, in_bulk=True)
        return cls(model, model.kind.batch_scorer(tables.statistics), tables)

    def with_model(self, model: Model) -> Scorer:
        """For a model that has the same counts."""
        return Scorer(model, self._class_scores, self._tables)

    def verdict(self, vector: FeatureVector) -> Verdict:
        return self.verdicts([vector])[0]

    def verdicts(self, vectors: Sequence[FeatureVector]) -> list[Verdict]:
        scores = self._class_scores(vectors)
        return [decide(self.model, self._tables, vector, own) for own, vector in zip(scores, vectors, strict=True)]
