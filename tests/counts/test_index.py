import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nbspam.counts.counts import Index, distinct_keys

KEY = st.integers(0, 20) | st.integers(0, 2**64 - 1)


def key_array(keys):
    return np.array(keys, dtype=np.uint64)


@settings(max_examples=40)
@given(st.sets(KEY), st.lists(KEY))
def test_an_index_finds_what_a_dict_finds(stored, others):
    rows = {key: row for row, key in enumerate(sorted(stored))}
    wanted = [*others, *rows]
    assert Index(key_array(list(rows))).find(key_array(wanted)).tolist() == [rows.get(key, -1) for key in wanted]


def test_keys_that_share_a_slot_are_told_apart():
    keys = np.unique(np.random.default_rng(0).integers(2**64, size=4000, dtype=np.uint64))
    assert Index(keys[::2]).find(keys).tolist() == [-1 if place % 2 else place // 2 for place in range(4000)]


@settings(max_examples=25)
@given(st.lists(st.lists(KEY), min_size=1, max_size=4))
@example([[1], [0]])
def test_distinct_keys_are_the_sorted_union(runs):
    assert distinct_keys(map(key_array, runs)).tolist() == sorted(set().union(*runs))
