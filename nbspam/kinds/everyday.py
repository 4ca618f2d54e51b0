"""The opinion that knows what ordinary people are sent.

The owner's own counts say which of their two piles a message is nearer to. If their good mail is all lists and letters,
every receipt is nearer to spam. So mail is junked only if it is also nearer to spam than to the built-in everyday mail.
This opinion's own table adds the owner's spam to the built-in spam. Until there is enough of that for the owner's own
counts to judge, it adds their good mail too, and gives the score.
"""

from __future__ import annotations

import math
import mmap
import os
import sys
from array import array
from functools import cache

from nbspam.bayes import adaptive
from nbspam.counts.pickled import CutShort, NotFlat, Value, read_flat_dict
from nbspam.counts.table import CountTable, summed
from nbspam.errors import NbspamError
from nbspam.features.origin import PASS
from nbspam.kinds.opinion import Opinion, Terms, stored_weights
from nbspam.kinds.statistics import EVERYDAY, MESSAGE
from nbspam.settings import MIN_MESSAGES, SPAM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from nbspam.bayes.adaptive import Weights
    from nbspam.bayes.arrays import Array
    from nbspam.features.samples import Sample
    from nbspam.features.vector import FeatureVector
    from nbspam.kinds.accumulator import Accumulator
    from nbspam.kinds.opinion import Tables, Trust


_GOOD_COLUMN, _SPAM_COLUMN = 0, 1  # Of the built-in table, and of the weights here.
# A feature that the built-in counts lack may be the owner's name, which their good mail has as well as their spam.
# So it is taken to be this common in everyday mail, as a share of how common it is in spam.
_UNKNOWN_SHARE = 0.1
# It agrees that a message is spam from this score up. One that passes authentication needs the higher score, since
# nearly all everyday mail passes, and much spam does not.
_AGREEING_SCORE, _AGREEING_SCORE_WITH_PASS = 0.75, 2.0
# The owner's threshold may be low, so this opinion's score and the model's own must also add up to this.
_JOINT_SCORE = 4.25
# Padding with good words lowers the score. So a message that has not passed authentication, and has this many features
# of text, may be judged by what padding cannot lower. That runs higher than the score, so it is shifted down.
_PADDED_FEATURES, _PADDED_SHIFT = 400, 1.25
# It skips good mail that it scores at 1 or less, which would teach it a list's footer that the list's spam has too.
# It skips spam that it scores at 6 or more, which would add many rows and almost no weight. These are those margins.
_KNOWN_MARGINS = {_GOOD_COLUMN: -1.0, _SPAM_COLUMN: 6.0}
# The built-in counts are those of thousands of messages, and must give way to a few dozen corrections.
_CORRECTION_GAIN = 4.0
# One or two features can decide the score of a short note. So while this opinion judges alone, a message that leans
# towards spam is scored as if it had at least this many features.
_MIN_LENGTH_OF_SPAM = 160
# A text is taken to be in a new language if good mail has had less than the first share of its features, and any mail
# less than the second. A shorter text than this says too little of its language.
_GOOD_SHARE_OF_KNOWN_LANGUAGE, _SHARE_OF_KNOWN_TEXT, _MIN_TO_TELL_LANGUAGE = 0.4, 2 / 3, 50


class Everyday(Opinion):
    """The opinion of everyday mail.

    It reads only what the author wrote, since the built-in mail came by other routes.
    """

    def __init__(self) -> None:
        super().__init__(EVERYDAY, alpha=1.0)

    def trust(self, sample: Sample) -> Trust:
        gain = _CORRECTION_GAIN if sample.is_correction else 1.0
        return lambda margin: gain * sample.trust * adaptive.belief_in(margin)

    def learn(
        self, accumulator: Accumulator, vector: FeatureVector, column: int, trust: Trust, rows: Array | None = None
    ) -> tuple[list[float], int]:
        """The scores that it returns are for good mail and for spam. There are none if it did not read the message."""
        statistics = accumulator.statistics
        side = _SPAM_COLUMN if statistics.classes[column] == SPAM else _GOOD_COLUMN
        has_enough_spam = statistics.known_messages().get(SPAM, 0) >= MIN_MESSAGES
        if not vector.origin.is_mail or (side == _GOOD_COLUMN and has_enough_spam):
            return [], 0
        own = accumulator.weights(EVERYDAY, accumulator.keys(vector), rows)[: vector.delivery_start]
        scores, weight = adaptive.weigh(*self._weights(accumulator, vector, own), self.alpha, side, trust)
        if scores[side] >= _KNOWN_MARGINS[side] or weight <= 1:
            return scores, 0
        self.add(accumulator, vector, column, weight, rows)
        return scores, weight

    def reserve(self, accumulator: Accumulator, samples: Sequence[Sample]) -> Sequence[Array | None]:
        """Reserve rows only for spam, since this opinion learns little else."""
        spam = [sample for sample in samples if sample.label == SPAM]
        rows = iter(super().reserve(accumulator, spam) if spam else ())
        return [next(rows) if sample.label == SPAM else None for sample in samples]

    def score(self, tables: Tables, vector: FeatureVector) -> float:
        """Above 0, the message is nearer to spam than to everyday mail."""
        return adaptive.class_scores(*self._weights(tables, vector), self.alpha)[_SPAM_COLUMN]

    def agrees(self, tables: Tables, vector: FeatureVector, own_score: float = math.inf) -> bool:
        """Whether a message is so unlike everyday mail that it may be junked. `own_score` is the model's for it."""
        weights, totals = self._weights(tables, vector)
        if suffices(adaptive.class_scores(weights, totals, self.alpha)[_SPAM_COLUMN], own_score, vector):
            return True
        if vector.envelope_start < _PADDED_FEATURES or vector.origin.authentication() == PASS:
            return False
        return suffices(self._score_despite_padding(weights, totals, vector.envelope_start), own_score, vector)

    def _score_despite_padding(self, weights: Weights, totals: list[float], envelope_start: int) -> float:
        """The mean of the envelope's score and of the whole message's signs of spam, with no sign of good mail."""
        rows = _as_lists(weights)
        signs = sum(term for term in adaptive.terms(rows, len(rows), totals, self.alpha)[_SPAM_COLUMN] if term > 0)
        envelope = adaptive.class_scores(rows[envelope_start:], totals, self.alpha)[_SPAM_COLUMN]
        return (signs + envelope) / 2 - _PADDED_SHIFT

    def is_in_new_language(self, tables: Tables, vector: FeatureVector) -> bool:
        """Whether no good mail has been in the text's language, and the text is not close to any spam either.

        If some spam has been in that language, even its commonest words count as signs of spam.
        """
        keys = tables.keys(vector)[: vector.envelope_start]
        if len(keys) < _MIN_TO_TELL_LANGUAGE:
            return False
        enough_good = _GOOD_SHARE_OF_KNOWN_LANGUAGE * len(keys)
        rows = _as_lists(stored_weights(built_in()[0], keys, 2))
        if sum(row[_GOOD_COLUMN] > 0 for row in rows) >= enough_good:
            return False  # This spares most mail the second lookup.
        sides, own = _sides(tables), _as_lists(tables.weights(MESSAGE, keys))
        rows = [summed(row, added, sides) for row, added in zip(rows, own, strict=True)]
        good, known = sum(row[_GOOD_COLUMN] > 0 for row in rows), sum(map(any, rows))
        return good < enough_good and known < _SHARE_OF_KNOWN_TEXT * len(keys)

    def starting_score(self, tables: Tables, vector: FeatureVector) -> float:
        """The message's score while the model has too little spam to judge by its own counts."""
        score = self.score(tables, vector)
        return score * _discount_for_shortness(score, vector)

    def starting_terms(self, tables: Tables, vector: FeatureVector) -> Terms:
        """The terms of `starting_score`, for good mail and then for spam. In plain Python."""
        weights, totals = self._weights(tables, vector)
        known = {key: row for key, row in zip(vector.keys, weights, strict=False) if any(row)}
        columns = adaptive.terms(list(known.values()), len(weights), totals, self.alpha)
        discount = _discount_for_shortness(math.fsum(columns[_SPAM_COLUMN]), vector)
        return Terms(list(known), [0.0, 0.0], [[term * discount for term in column] for column in columns], EVERYDAY)

    def _weights(
        self, tables: Tables, vector: FeatureVector, own: Weights | None = None
    ) -> tuple[Weights, list[float]]:
        """Each feature's weight in good mail and in spam, and the totals of both. `own` saves looking those up."""
        keys, (table, built_in_totals) = tables.keys(vector)[: vector.delivery_start], built_in()
        sides = _sides(tables)
        totals = summed(built_in_totals, tables.statistics.summed_totals(EVERYDAY), sides)
        known = stored_weights(table, keys, 2)
        if own is None:
            own = tables.weights(EVERYDAY, keys)
        unknown_share = _UNKNOWN_SHARE * totals[_GOOD_COLUMN] / totals[_SPAM_COLUMN]
        # The owner's address is on their spam and on no built-in mail, so it would count against every message.
        recipients = vector.recipient_places()
        if isinstance(known, list):
            for place, added in enumerate(own):
                if any(added):
                    good, spam = summed(known[place], added, sides)
                    known[place] = (good, spam) if any(known[place]) else (good + unknown_share * spam, spam)
            for place in recipients:
                known[place] = (0, 0)
            return known, totals
        unknown = (known[:, _GOOD_COLUMN] + known[:, _SPAM_COLUMN] == 0).nonzero()[0]
        for column, side in enumerate(sides):
            known[:, side] += own[:, column]  # type: ignore[call-overload]
        known[unknown, _GOOD_COLUMN] += unknown_share * known[unknown, _SPAM_COLUMN]
        known[recipients] = 0
        return known, totals


def _discount_for_shortness(score: float, vector: FeatureVector) -> float:
    if score <= 0:
        return 1.0
    return min(1.0, math.pow(vector.delivery_start / _MIN_LENGTH_OF_SPAM, adaptive.LENGTH_EXPONENT))


def _sides(tables: Tables) -> list[int]:
    """The column here in which each of the model's classes counts."""
    return [_SPAM_COLUMN if name == SPAM else _GOOD_COLUMN for name in tables.statistics.classes]


def _as_lists(weights: Weights) -> list[Sequence[float]]:
    return weights if isinstance(weights, list) else weights.tolist()


def suffices(score: float, own_score: float, vector: FeatureVector) -> bool:
    """Whether this everyday score lets a message be junked, given the model's own score for it."""
    if score < max(_AGREEING_SCORE, _JOINT_SCORE - own_score):
        return False
    return score >= _AGREEING_SCORE_WITH_PASS or vector.origin.authentication() != PASS


# The built-in counts.


def bundled(folder: str, name: str) -> str:
    """The path of something that a wheel holds in the package, and a checkout in this folder beside it."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    in_wheel = os.path.join(package, name)
    return in_wheel if os.path.exists(in_wheel) else os.path.join(os.path.dirname(package), folder, name)


def starter_path() -> str:
    return bundled("models", "starter.joblib")


@cache
def built_in() -> tuple[CountTable, list[int]]:
    """The starter model's table of ham and spam, and the total weight of each."""
    entries: dict[str, Value] = {}
    try:
        with open(starter_path(), "rb") as file:
            read_flat_dict(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)), entries)
        keys, cells = (memoryview(entries[f"counts.{name}"]) for name in ("keys", "cells"))  # type: ignore[arg-type]
        if entries["byte_order"] != sys.byteorder:
            keys, cells = _swapped(keys, "Q"), _swapped(cells, "I")
        return CountTable(keys, cells), [int(total) for total in str(entries["totals"]).split()]
    except (OSError, ValueError, KeyError, CutShort, NotFlat):
        raise NbspamError(f"{starter_path()} is missing or damaged; install nbspam again") from None


def _swapped(column: memoryview, cell_type: str) -> memoryview:
    numbers = array(cell_type, bytes(column))
    numbers.byteswap()
    return memoryview(numbers.tobytes())
