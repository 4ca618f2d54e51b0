"""Weeks of mail for careless owners. The benchmark of that name gives the figures in docs/accuracy.md."""

import pytest
from helpers import indexed
from owner import OWNERS, lived


@pytest.mark.parametrize("owner", ["deletes", "away"])
def test_the_filter_does_not_decay(corpora, tmp_path, owner):
    seen = lived(indexed(corpora / "enron1" / "index"), OWNERS[owner], tmp_path, rounds=15, a_round=100)
    assert seen["spam junked"] >= 0.85 * seen["spam"]
    assert seen["ham junked"] <= 2
