from array import array
from collections import defaultdict
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbspam.counts.counts import Counts, looked_up_weights
from nbspam.counts.table import CountTable, Table
from nbspam.errors import ModelError

KEYS = [0, 1, 2, 7, 2**32, 2**63, 2**64 - 1]
STEP = st.tuples(
    st.sampled_from(["add", "add to reserved rows", "subtract", "consolidate"]),
    st.lists(st.sampled_from(KEYS), min_size=1, unique=True),
    st.integers(0, 1),
    st.integers(1, 1000),
)


@settings(max_examples=60)
@given(st.lists(STEP, min_size=4, max_size=12))
def test_counts_agree_with_a_dict(steps):
    counts, added = Counts(CountTable(), 2), []
    for action, keys, column, weight in steps:
        keys = np.array(keys, dtype=np.uint64)
        if action == "consolidate":
            counts.consolidate(len(KEYS))
        elif action != "subtract":
            rows = counts.rows(keys) if action == "add" else counts.reserve([keys[:1], keys])[1]
            assert counts.add(rows, column, weight) == weight * len(keys)
            added.append((keys, column, weight))
        elif added:
            keys, column, weight = added.pop(weight % len(added))
            assert counts.subtract(keys, column, weight) == weight * len(keys)

    expected = defaultdict(lambda: [0, 0, 0, 0])
    for keys, column, weight in added:
        for key in keys.tolist():
            expected[key][column] += 1
            expected[key][2 + column] += weight
    weights = [expected.get(key, [0] * 4)[2:] for key in KEYS]
    assert counts.weights(np.array(KEYS, dtype=np.uint64)).tolist() == weights
    counts.consolidate(len(KEYS))
    assert counts.table().rows(KEYS) == {key: tuple(row) for key, row in expected.items()}
    assert counts.totals() == np.sum(weights, axis=0).tolist()
    table = counts.table()
    assert looked_up_weights(table, np.array(KEYS, dtype=np.uint64), 2).tolist() == weights
    assert table.rows(KEYS) == expected  # Now through numpy.
    assert table.weights(KEYS) == {key: row[2:] for key, row in expected.items()}


@pytest.mark.parametrize(("by_weight", "kept"), [(False, [10, 20]), (True, [20, 30])])
def test_pruning_drops_the_rarest_or_the_lightest(by_weight, kept):
    counts = Counts(CountTable(), 2)
    for key, messages, weight in [(10, 3, 1), (20, 2, 5), (30, 1, 50)]:
        for number in range(messages):
            counts.add(counts.rows(np.array([key], dtype=np.uint64)), number % 2, weight)
    counts.consolidate(2, by_weight)
    assert counts.keys.tolist() == kept


@given(st.data())
def test_a_checked_table_gives_the_true_rows_or_an_error(data):
    keys, cells = array("Q", range(10, 2010, 10)), array("I", range(1, 401))
    good = Table(memoryview(keys.tobytes()), memoryview(cells.tobytes()))
    damaged = data.draw(st.sampled_from([keys, cells]))
    damaged[data.draw(st.sampled_from([0, 63, 64, 127, 128, 199]))] = data.draw(st.integers(0, 2020))
    table = Table(memoryview(keys.tobytes()), memoryview(cells.tobytes()))
    table.check_as_read(good.checksums(good.blocks()), "a model")
    for key in range(0, 2025, 5):
        with suppress(ModelError):
            assert table.rows([key]) == good.rows([key])
