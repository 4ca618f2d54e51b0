"""Texts that share no words can only be told apart by a filter that has learnt one of their repeats."""

import random
from functools import partial

import pytest
from helpers import write_table
from sklearn.metrics import precision_recall_fscore_support

from nbspam.bulk import Workers
from nbspam.evaluation.metrics import precision_recall_f1
from nbspam.evaluation.protocols import Trial, compare, holdout, kfold, online
from nbspam.scoring.verdict import Verdict
from nbspam.settings import Settings
from nbspam.stores.sources import Source, Sources


@pytest.mark.parametrize(
    ("protocol", "at_least"), [(online, 100), (partial(kfold, folds=5), 150), (partial(holdout, test_share=0.45), 65)]
)
def test_no_text_is_judged_by_its_repeat(tmp_path, protocol, at_least):
    chance = random.Random(0)
    texts = [(label, "".join(chance.choices("bcdfghklmnp", k=12))) for label in ("ham", "spam") for _ in range(25)]
    table = write_table(tmp_path / "t.csv", [*texts, *texts, *((label, text.upper()) for label, text in texts)])
    [result] = compare(Sources([Source(str(table))]), [Settings(features="text")], protocol, Workers())
    assert len(result.trials) >= at_least
    assert {trial.verdict.score for trial in result.trials} == {0}


@pytest.mark.parametrize(("classes", "averaged"), [(["ham", "spam", "work"], ["spam"]), (["a", "b", "c"], None)])
def test_precision_recall_and_f1_match_scikit_learn(classes, averaged):
    chance = random.Random(1)
    labels, called = chance.choices(classes, k=60), chance.choices(classes[:2], k=60)
    trials = [Trial(0, label, Verdict("unsure", 0, {name: 1})) for label, name in zip(labels, called, strict=True)]
    expected = precision_recall_fscore_support(labels, called, labels=averaged, average="macro", zero_division=0)
    assert precision_recall_f1(trials) == pytest.approx(expected[:3])
