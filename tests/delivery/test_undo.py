"""`sort --undo`, and the stop on a run that would junk most of the inbox."""

import pytest
from hosted import HAM, SPAM, command, counts, lesson, moved, rows_of, train
from mailboxes import SEEN, allowed, sent_by


def junk_some(store, messages):
    store.add("INBOX", messages)
    assert moved(store.address) == len(messages)


@pytest.mark.parametrize("trains", [False, True])
def test_the_last_run_is_put_back_unlearnt_and_is_no_rescue(store, trains):
    junk_some(store, SPAM[:2])
    junk_some(store, SPAM[2:5])
    if trains:
        train(store.address)
    assert [row["moved"] for row in rows_of("sort", store.address, "--undo")] == [True] * 3
    assert set(SPAM[:5]) & set(store.messages("INBOX")) == set(SPAM[2:5])
    assert list(map(lesson, SPAM[2:5])) == [None] * 3
    assert rows_of("sort", store.address, "--undo") == []
    assert moved(store.address, since=0) == 0
    train(store.address)
    assert counts() == {"ham": 20, "spam": 22}
    assert allowed() == []


def test_since_reaches_earlier_runs_and_a_dry_run_moves_nothing(store):
    junk_some(store, SPAM[:2])
    junk_some(store, SPAM[2:5])
    assert "Would move 5 messages back" in command("sort", store.address, "--undo", "--since", "1h", "--dry-run")
    assert len(store.messages("Junk")) == 25
    assert "Moved 5 messages back" in command("sort", store.address, "--undo", "--since", "1h")
    assert len(store.messages("Junk")) == 20


def test_what_the_owner_has_since_done_stands(store, tmp_path):
    junk_some(store, SPAM[:3])
    (tmp_path / "spam.eml").write_bytes(SPAM[0])
    command("learn", "--as", "spam", tmp_path / "spam.eml")
    store.move(SPAM[1], "Junk", "Trash")
    assert len(rows_of("sort", store.address, "--undo")) == 1
    assert lesson(SPAM[0]) == "spam"


def test_the_owner_can_still_junk_and_rescue_what_was_put_back(store):
    junk_some(store, [raw := sent_by("shop", SPAM[0])])
    command("sort", store.address, "--undo")
    for source, destination, label in (("INBOX", "Junk", "spam"), ("Junk", "INBOX", "ham")):
        store.move(raw, source, destination)
        train(store.address)
        assert lesson(raw) == label


def test_a_run_that_would_junk_most_of_the_inbox_stops(store):
    store.add("INBOX", SPAM[:51])
    assert "would junk 51 of the 71 messages" in command("sort", store.address, status=1)
    assert len(store.messages("Junk")) == 20
    assert len(rows_of("sort", store.address, "--all")) == 71
    assert len(store.messages("Junk")) == 71


@pytest.mark.parametrize(("spam", "read"), [(50, 0), (51, 31)])
def test_a_smaller_run_or_share_goes_ahead(maildir, spam, read):
    maildir.add("INBOX", HAM[:read], SEEN)
    junk_some(maildir, SPAM[:spam])
