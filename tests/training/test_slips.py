"""A careless command must not undo what the model knows."""

import random
import shutil

import pytest
from helpers import indexed, learnt, mail, make_maildir, mbox, records, refusal, run, trained
from owner import FILED, Home, about


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


@pytest.mark.parametrize(
    ("given", "shown", "dropped"),
    [
        (["--role", "Held=spam"], "--role Held=spam", "held"),
        (["--spam", "{}/.Held"], "--spam {}/.Held", "{}/.Held"),
        (["--class", "junk={}/.Held"], "--spam {}/.Held", "{}/.Held/"),
    ],
)
def test_a_role_is_remembered_until_it_is_dropped(home, given, shown, dropped):
    home.put(about("held", 0), "Held", "S")
    run("train", home.inbox, *(word.format(home.inbox) for word in given))
    home.put(about("held later", 0), "Held", "S")
    for again in ([], ["--rebuild"]):
        run("train", home.inbox, *again)
        assert learnt(home.model) == {"ham": 60, "spam": 62}
    assert shown.format("~/Maildir").encode() in run("info").stdout
    run("train", home.inbox, "--drop-role", dropped.format(home.inbox))
    assert learnt(home.model) == {"ham": 62, "spam": 60}
    assert b"Remembered" not in run("info").stdout


def test_a_rebuild_keeps_settings_refuses_a_great_loss_and_can_be_undone(home):
    run("train", home.inbox, "--stemmer", "none", "--max-false-alarms", 0.01)
    assert "nothing to undo" in refusal("undo")
    before = home.model.read_bytes()
    for path in list((home.inbox / ".Junk" / "cur").iterdir())[5:]:
        path.unlink()
    assert "would leave 5 spam where the model has 60" in refusal("train", home.inbox, "--rebuild")
    assert home.model.read_bytes() == before
    run("train", home.inbox, "--rebuild", "--force")
    [info] = records("info")
    assert info["messages"]["spam"] == 5
    assert info["settings"]["stemmer"] == "none"
    assert info["settings"]["max_false_alarms"] == 0.01
    run("undo")
    assert home.model.read_bytes() == before
    run("undo")
    run("train", home.inbox, "--rebuild", "--defaults")
    assert records("info")[0]["settings"]["stemmer"] == "porter"


def test_a_restore_can_be_undone(model, home):
    home.train()
    before = home.model.read_bytes()
    run("restore", stdin=run("dump", "--model", model).stdout)
    assert learnt(home.model) == {"ham": 32, "spam": 32}
    run("undo")
    assert home.model.read_bytes() == before


def test_a_mistyped_class_starts_none(home):
    home.train()
    raw = about("new", 1)
    for slip in ("span", "sapm", "spm", "hma", "Hamm"):
        assert "--new-class" in refusal("learn", "--as", slip, stdin=raw)
    run("learn", "--as", "Junk", stdin=raw)
    assert learnt(home.model) == {"ham": 60, "spam": 61}
    run("learn", "--as", "junk", "--new-class", stdin=raw)
    run("learn", "--as", "junk", stdin=about("newer", 1))
    assert learnt(home.model) == {"ham": 60, "junk": 2, "spam": 60}


def test_a_doubtful_folder_is_skipped_and_one_that_looks_like_spam_is_pointed_out(home):
    home.put(about("held", 1), "Quarantine", "S")
    for number in range(12):
        home.put(about(f"kept{number}", 1), "Nonsense", "S")
    notices = run("train", home.inbox).stderr.decode()
    assert "Quarantine, whose name is doubtful" in notices
    assert "Nonsense is taken for ham, but most of it looks like spam" in notices
    assert learnt(home.model) == {"ham": 60, "spam": 60}


def test_renaming_junk_does_not_make_it_ham(home):
    home.train()
    shutil.move(home.inbox / ".Junk", home.inbox / ".Nonsense")
    assert b"most of it looks like spam" in run("train", home.inbox).stdout
    assert learnt(home.model) == {"ham": 60, "spam": 60}


def test_mail_marked_deleted_is_not_learnt(tmp_path):
    (apple := tmp_path / "mail" / "apple").mkdir(parents=True)
    for number, flags in enumerate((1, 3)):
        raw = FILED[2 * number][0]
        plist = b"<?xml?><plist><dict><key>flags</key><integer>%d</integer></dict></plist>" % flags
        (apple / f"{number}.emlx").write_bytes(b"%d\n%s%s" % (len(raw), raw, plist))
    make_maildir(
        tmp_path / "mail" / "bird", [b"X-Mozilla-Status: %s\n" % bits + about(bits, 0) for bits in (b"0001", b"0009")]
    )
    folders = records("train", tmp_path / "mail", "--dry-run")
    assert [(folder["messages"], folder["deleted"]) for folder in folders] == [(1, 1), (1, 1)]


def test_a_takeout_inbox_is_ham_by_folder(tmp_path):
    path, labels = tmp_path / "All mail Including Spam and Trash.mbox", (b"Inbox,Opened", b"Spam", b"Archived,Work")
    path.write_bytes(mbox([b"X-Gmail-Labels: %s\n" % each + about(each, 0) for each in labels]))
    assert [folder["label"] for folder in records("train", path, "--by-folder", "--dry-run")] == ["ham", "spam", "work"]


@pytest.mark.parametrize(("label", "count"), [("ham", 1), ("spam", 6)])
@pytest.mark.slow
def test_huge_messages_have_little_influence_and_take_little_room(corpora, tmp_path, label, count):
    messages = indexed(corpora / "spamassassin" / "index-shuffled")[:1600]
    spam_filter = trained(messages[:1000])

    def measured():
        spam_filter.save(tmp_path / "model")
        junked = [truth for raw, truth in messages[1000:] if spam_filter.classify(raw).label == "spam"]
        return junked.count("spam"), junked.count("ham"), (tmp_path / "model").stat().st_size

    caught, false_alarms, size = measured()
    for number in range(count):
        letters = "".join(random.Random(number).choices("abcdefghijklmnopqrstuvwxyz", k=440_000))
        spam_filter.learn(mail(" ".join(letters[at : at + 7] for at in range(0, len(letters), 7))), label)
    after = measured()
    assert after[0] >= 0.97 * caught
    assert after[1] <= false_alarms
    assert after[2] < 1.2 * size
