"""Which labels `train` believes."""

import shutil

import pytest
from helpers import learnt, mail, mbox, records, run
from owner import FILED, Home, about

from nbspam.model.file import open_model
from nbspam.model.log import Flag, MessageLog

GOOD, DOUBTFUL, BAD = about("good", 0), about("doubtful", 0.55), about("bad", 1)


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    home.train()
    return home


@pytest.mark.parametrize("flags", [None, "", "S"])
@pytest.mark.parametrize("has_header", [False, True])
def test_lying_in_the_inbox_teaches_only_what_the_filter_does_not_doubt(home, flags, has_header):
    for raw in (GOOD, DOUBTFUL, BAD):
        home.put(home.stamped(raw) if has_header and raw != BAD else raw, flags=flags)
    for _ in range(2):
        home.train()
        assert list(map(home.label_of, (GOOD, DOUBTFUL, BAD))) == ["ham", "", ""]


@pytest.mark.parametrize(
    ("folder", "flags", "label"),
    [
        ("", "RS", "ham"),
        ("", "F", "ham"),
        ("", "Sb", ""),
        ("", "Sa", ""),
        ("Work", "", ""),
        ("Archive", "S", ""),
        ("Archives.2026", "S", ""),
        ("Work", "S", "ham"),
        ("Junk", "S", "spam"),
        ("", "S", ""),
        ("Trash", "S", ""),
    ],
)
def test_what_the_owner_does_settles_a_doubt(home, folder, flags, label):
    (home.inbox / "dovecot-keywords").write_text("0 $Junk\n1 $NotJunk\n")
    path = home.put(DOUBTFUL)
    home.train()
    home.move(path, folder, flags)
    home.train()
    assert home.label_of(DOUBTFUL) == label


def test_an_answer_in_sent_is_evidence_without_any_flag(home):
    home.put(DOUBTFUL)
    home.train()
    home.put(mail("Thanks.", "Re: note", From="reader@example.org", In_Reply_To="<doubtful@example.com>"), "Sent")
    home.train()
    assert home.label_of(DOUBTFUL) == "ham"


@pytest.mark.parametrize("trains_between", [False, True])
def test_a_rescue_from_junk_is_believed(home, trains_between):
    path, is_junked = home.deliver(BAD)
    assert is_junked
    if trains_between:
        home.train()
    home.move(path)
    home.train()
    assert home.label_of(BAD) == "ham"


def test_archiving_a_whole_inbox_vouches_for_nothing(home):
    home.put(DOUBTFUL, flags="S")
    home.train()
    for path in list((home.inbox / "cur").iterdir()):
        home.move(path, "Archive")
    home.train()
    assert home.label_of(DOUBTFUL) == ""


def test_a_weak_label_is_withdrawn_when_later_evidence_contradicts_it(home):
    campaign = [mail(" ".join(f"zq{letter}x" for letter in "abcdefghijklmnopqrst"), Message_ID=n) for n in range(6)]
    first = campaign[0] + about("cover", 0).partition(b"\n\n")[2][:60]
    home.put(first)
    home.train()
    assert home.label_of(first) == "ham"
    for raw in campaign[1:]:
        home.put(raw, "Junk", "S")
    home.train()
    assert home.label_of(first) == ""


def test_mail_that_was_set_aside_and_deleted_is_noted_unless_another_store_is_read(home, tmp_path):
    def is_discarded():
        [record] = [each for each in MessageLog(open_model(str(home.model))).records.values() if not each.label]
        return Flag.DISCARDED in record.flags

    path = home.put(DOUBTFUL)
    home.train()
    (tmp_path / "other.mbox").write_bytes(mbox([about("other", 0)]))
    home.train(tmp_path / "other.mbox")
    assert not is_discarded()
    path.unlink()
    for number in range(2):
        home.put(about(number, 0))
        home.train()
    assert is_discarded()


def test_a_first_training_learns_unread_mail_and_sets_aside_the_spam_among_it(tmp_path):
    home, misfiled = Home(tmp_path), [about(f"misfiled{number}", 1) for number in range(5)]
    paths = {str(home.put(raw)) for raw in misfiled}
    home.put(GOOD)
    assert b"set aside 5 messages that may be spam; add --list-set-aside" in run("train", home.inbox).stdout
    assert learnt(home.model) == {"ham": 61, "spam": 60}
    assert {row["path"] for row in records("train", home.inbox, "--list-set-aside")} == paths


def test_a_path_given_as_ham_is_taken_at_its_word(home, tmp_path):
    (tmp_path / "good.eml").write_bytes(BAD)
    run("train", "--ham", tmp_path / "good.eml")
    assert home.label_of(BAD) == "ham"


@pytest.mark.parametrize("change", ["copied store", "restored model", "status field"])
def test_a_copy_in_junk_stays_spam_however_the_inbox_copy_is_seen_again(home, tmp_path, change):
    raw = FILED[0][0]
    home.put(raw, "Junk", "S")
    home.train()
    assert home.label_of(raw) == "spam"
    store = shutil.copytree(home.inbox, tmp_path / "copy") if change == "copied store" else home.inbox
    if change == "restored model":
        run("restore", stdin=run("dump").stdout)
    if change == "status field":
        (home.inbox / "cur" / "1.host:2,S").write_bytes(b"Status: RO\n" + raw)
    home.train(store)
    assert home.label_of(raw) == "spam"


def test_a_backlog_larger_than_the_model_is_not_taken_on_trust_where_it_is_plainly_spam(tmp_path):
    home, backlog = Home(tmp_path, FILED[:40]), [about(f"backlog{number}", 1) for number in range(70)]
    home.train()
    for raw in [*backlog, GOOD]:
        home.put(raw)
    home.train()
    assert learnt(home.model) == {"ham": 21, "spam": 20}
