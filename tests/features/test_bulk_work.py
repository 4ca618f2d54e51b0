import pytest
from helpers import mail, sample

from nbspam.bulk import Job, Workers
from nbspam.features.extractor import FeatureSpec
from nbspam.features.samples import Sample, interleaved
from nbspam.features.vector import key_of
from nbspam.features.words import Memo
from nbspam.stores.store import Entry


# dask's tests may have left threads in this process.
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("jobs", [1, 2])
def test_each_batch_comes_back_in_order_with_its_own_result(jobs):
    items, reports = [(Entry(str(number), ()), number) for number in range(1250)], []
    workers = Workers(jobs, progress=lambda done, total: reports.append((done, total)))
    results = list(workers.map(lambda entries: [int(entry.location) for entry in entries], items))
    assert [item for batch, _ in results for item in batch] == items
    assert [numbers for _, numbers in results] == [[tag for _, tag in batch] for batch, _ in results]
    assert reports == [(done, 1250) for done in (*range(0, 1250, 100), 1250)]


def test_each_job_reads_with_its_own_settings():
    entries = [Entry("", (), data=mail("running", ""))]
    for stemmer, word in [("porter", "run"), ("none", "running")]:
        [vector] = Job(FeatureSpec("text", stemmer)).vectors(entries)
        assert list(vector.keys) == [key_of(word)]


def test_a_small_class_is_spread_evenly_through_a_large_one():
    arrivals = {"ham": [6, 5, 4, 3, 2, 1], "spam": [20, 10]}
    samples = [
        Sample(100 - time, (b"1 Jan 1970 00:00:%02d GMT" % time,), None, label)
        for label, times in arrivals.items()
        for time in times
    ]
    assert [sample.arrival for sample in interleaved(samples)] == [1, 2, 10, 3, 4, 5, 20, 6]


def test_a_memo_computes_once_and_starts_afresh_when_full():
    computed = []
    memo = Memo(lambda key: computed.append(key) or key.upper(), capacity=5, cost=len)
    assert [memo[key] for key in ("ab", "cde", "ab", "f", "ab", "f")] == ["AB", "CDE", "AB", "F", "AB", "F"]
    assert computed == ["ab", "cde", "f", "ab"]
    assert list(memo) == ["f", "ab"]


def test_a_batch_of_one_gives_the_vector_that_a_larger_batch_does():
    """Otherwise the model would depend on which worker got the last message."""
    entries = [Entry("", ("",), data=raw) for raw, _ in sample()[:2]]
    [alone], [together, _] = (Job(FeatureSpec("mail", "porter")).vectors(entries[:count]) for count in (1, 2))
    assert alone.keys == together.keys
