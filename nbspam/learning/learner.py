"""Adds messages to a model and takes them out again, for every kind."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from nbspam.bayes import adaptive, plain
from nbspam.bayes.arrays import Array
from nbspam.errors import NbspamError
from nbspam.learning.lessons import Lesson
from nbspam.learning.tallies import Tallies
from nbspam.learning.thresholds import calibrate
from nbspam.model.index import positions
from nbspam.model.ledger import MOST_MESSAGES, Ledger, Record
from nbspam.model.state import Model
from nbspam.settings import MOST_CLASSES, SPAM
from nbspam.text.bulk import keys_of
from nbspam.text.features import Example
from nbspam.verdict import class_scores, spam_score

_BLOCK_KEYS = 5_000_000
_FEWEST_FOR_BLOCK, _ROWS_A_LESSON_REPAYS = 100, 20_000
_FEWEST_TO_TEST = 3
# A correction should carry its message clear of the thresholds. Its weight is doubled for that, this often at most.
_CLEAR_MARGIN, _MOST_DOUBLINGS = 4.0, 2
# Fitting takes time in proportion to the model, so in training it waits until this share of it has changed.
_REFIT_SHARE = 0.25
_RECALIBRATE_SHARE, _ALWAYS_RECALIBRATE_BELOW = 0.01, 500


class Learner:
    """While one is at work, the model's tables and ledger are only up to date after `settle`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.ledger = Ledger(model)
        self.tallies = Tallies(model)
        self._changes = self._calibrated_at = self._fitted_at = 0
        # A model restored from text has counts and no parameters yet.
        self._fitted_classes = list(model.classes) if model.constants else []

    def scores(self, example: Example, refit_share: float = 0.0) -> list[float]:
        """Each class's score. The parameters may lag behind the counts by `refit_share` of the messages."""
        model = self.model
        self._drop_empty_classes()
        messages = sum(model.messages)
        if self._changes - self._calibrated_at > messages * _RECALIBRATE_SHARE * (messages > _ALWAYS_RECALIBRATE_BELOW):
            self._recalibrate()
        if model.settings.scores_from_counts:
            counts = self.tallies.counts
            return adaptive.class_scores(
                counts.weights(counts.find(keys_of(example))), model.totals, model.settings.alpha
            )
        self._refit(refit_share)
        return class_scores(model, example)

    def learn(self, lesson: Lesson, rows: Array | None = None) -> bool:
        """Learn one message, or move it from another class. Say whether anything changed."""
        earlier = self.ledger.records.get(lesson.identity)
        if earlier and earlier.label == lesson.label:
            return False
        self._check_room(lesson.label, is_new=earlier is None)
        self.forget(lesson.identity, lesson.example)
        model, example = self.model, lesson.example
        if model.settings.kind != "adaptive":
            self._refit(_REFIT_SHARE)
            held_out = self._held_out(class_scores(model, example), lesson.label)
            column, weight = self._column(lesson.label), 1
        else:
            column = self._column(lesson.label)
            rows = self.tallies.counts.rows(keys_of(example)) if rows is None else rows
            scores, weight = self._weigh(rows[self._in_vocabulary(example)], column)
            held_out = self._held_out(scores, lesson.label)
        self.tallies.add(example, column, weight, rows)
        transit = keys_of(example)[len(example.keys) - example.transit :].tobytes()
        filed = earlier.filed if earlier else 0
        self.ledger.records[lesson.identity] = Record(lesson.label, weight, *held_out, filed, transit)
        self._changes += 1
        return True

    def learn_all(self, lessons: Sequence[Lesson]) -> None:
        """Learn each in turn, faster than `learn` would."""
        if self.model.settings.kind == "adaptive" and not self.model.settings.scores_from_counts:
            self._choose_vocabulary(lessons)
        for block in _blocks(lessons):
            rows: Sequence[Array | None] = [None] * len(block)
            # Reserving rows moves the whole table, and a refit would drop them as empty.
            is_worth_it = len(block) >= _FEWEST_FOR_BLOCK + len(self.tallies.counts) // _ROWS_A_LESSON_REPAYS
            if is_worth_it and self.model.settings.scores_from_counts:
                self._check_room(block[0].label, is_new=False)
                self._column(block[0].label)
                rows = self.tallies.counts.reserve([keys_of(lesson.example) for lesson in block])
            for lesson, own_rows in zip(block, rows, strict=True):
                self.learn(lesson, own_rows)
            if self.tallies.is_over_size():
                self.tallies.settle_counts()

    def forget(self, identity: int, example: Example) -> bool:
        record = self.ledger.records.pop(identity, None)
        if record is None:
            return False
        self.tallies.subtract(example, self.model.classes.index(record.label), record.weight, record.transit)
        self._changes += 1
        return True

    def settle(self) -> None:
        """Bring every part of the model up to date."""
        self._drop_empty_classes()
        self.tallies.settle()
        if not self.model.settings.scores_from_counts:
            self._refit(0.0)
        self._recalibrate()
        self.ledger.store(self.model)

    def _choose_vocabulary(self, lessons: Sequence[Lesson]) -> None:
        """Count the new messages without weight, choose, and take them out again. Weights suit only one vocabulary."""
        new = {lesson.identity: lesson for lesson in lessons if lesson.identity not in self.ledger.records}.values()
        for lesson in new:
            self._check_room(lesson.label, is_new=True)
            self.tallies.add(lesson.example, self._column(lesson.label), 0)
        self._changes += len(new)
        self._refit(0.0)
        for lesson in new:
            self.tallies.subtract(lesson.example, self._column(lesson.label), 0, None)

    def _in_vocabulary(self, example: Example) -> Array | slice:
        """A message must be weighted by the mistakes of the features that will do the scoring."""
        if self.model.settings.scores_from_counts or not len(self.model.parameters.keys):
            return slice(None)
        return positions(np.frombuffer(self.model.parameters.keys, dtype=np.uint64), keys_of(example))[1]

    def _weigh(self, rows: Array, column: int) -> tuple[list[float], int]:
        """The adaptive scores of a message, and the weight to learn it with."""
        totals, alpha = list(self.model.totals), self.model.settings.alpha
        counts = self.tallies.counts.cells.take(rows, axis=0)[:, 1].astype(float)
        scores = adaptive.class_scores(counts, totals, alpha)
        margin = plain.margin(scores, column)
        weight = added = adaptive.message_weight(margin, len(rows))
        for _ in range(_MOST_DOUBLINGS if margin < 0 else 0):
            counts[:, column] += added
            totals[column] += added * len(rows)
            if plain.margin(adaptive.class_scores(counts, totals, alpha), column) >= _CLEAR_MARGIN:
                break
            weight, added = 2 * weight, weight
        return scores, weight

    def _held_out(self, scores: list[float], label: str) -> tuple[float, float]:
        """The spam score, and the label's lead over other classes, where the model knew enough for them to count."""
        model = self.model
        known = [name for name, count in zip(model.classes, model.messages, strict=True) if count >= _FEWEST_TO_TEST]
        score = spam_score(model, scores) if SPAM in known and len(known) > 1 else math.nan
        rivals = [scores[model.classes.index(name)] for name in known if name not in (SPAM, label)]
        if label == SPAM or label not in known or not rivals:
            return score, math.nan
        return score, scores[model.classes.index(label)] - max(rivals)

    def _check_room(self, label: str, is_new: bool) -> None:
        if is_new and len(self.ledger.records) >= MOST_MESSAGES:
            raise NbspamError(f"a model holds at most {MOST_MESSAGES:,} messages; run `train --rebuild` on recent mail")
        if label not in self.model.classes and len(self.model.classes) >= MOST_CLASSES:
            raise NbspamError(f"a model holds at most {MOST_CLASSES} classes; join some folders with --role")

    def _column(self, label: str) -> int:
        column = bisect_left(self.model.classes, label)
        if label not in self.model.classes:
            self.tallies.add_class(column, label)
        return column

    def _drop_empty_classes(self) -> None:
        while 0 in self.model.messages:
            self.tallies.remove_class(self.model.messages.index(0))

    def _refit(self, share: float) -> None:
        model = self.model
        self._drop_empty_classes()
        if self._changes - self._fitted_at > share * sum(model.messages) or self._fitted_classes != model.classes:
            from nbspam.learning.fitting import fit

            self.tallies.settle_counts()
            fit(model, self.tallies.counts, self.tallies.bursts)
            self._fitted_at, self._fitted_classes = self._changes, list(model.classes)

    def _recalibrate(self) -> None:
        self.model.calibration = calibrate(self.model, self.ledger)
        self._calibrated_at = self._changes


def _blocks(lessons: Sequence[Lesson]) -> Iterator[Sequence[Lesson]]:
    """Runs of lessons whose keys fit in a bounded amount of memory."""
    start = keys = 0
    for end, lesson in enumerate(lessons, 1):
        keys += len(lesson.example.keys)
        if keys >= _BLOCK_KEYS or end == len(lessons):
            yield lessons[start:end]
            start, keys = end, 0
