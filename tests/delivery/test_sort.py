"""`sort` and `review` on maildirs, and what `train` makes of their moves."""

import os
import shutil
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest
from helpers import NBSPAM, identity_of, make_maildir, mbox, program, run, topical_mail
from hosted import (
    DAY,
    HAM,
    OLD_HAM,
    OLD_SPAM,
    SPAM,
    command,
    deliver,
    files_of,
    lesson,
    model_file,
    moved,
    old_mailbox,
    refile,
    rows_of,
    sort,
    train,
)
from imap_server import wait_until

from nbspam.delivery.lookup import junked_since
from nbspam.errors import NbspamError
from nbspam.stores import maildir_mailbox
from nbspam.stores.marks import maildir_keywords
from nbspam.stores.sources import Source, Sources
from nbspam.training import survey


@pytest.fixture
def inbox(tmp_path, monkeypatch):
    monkeypatch.setenv("NBSPAM_MODEL", model_file())
    train(old_mailbox(tmp_path / "Maildir"))
    return tmp_path / "Maildir"


@pytest.fixture
def junk(inbox):
    return inbox / ".Junk"


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_spam_is_moved_as_it_is_and_judged_once(inbox, junk):
    read = deliver(inbox, SPAM[0], "cur/1.host,S=400,U=7,FMD5=abc:2,P", days_old=2)
    unread, ham, date = deliver(inbox, SPAM[1]), deliver(inbox, HAM[0]), read.stat().st_mtime_ns
    model = Path(model_file()).stat()
    rows = {row["path"]: (row["label"], row["moved"], row["score"] > 0) for row in rows_of("sort", inbox)}
    assert rows == {str(read): ("spam", True, True), str(unread): ("spam", True, True), str(ham): ("ham", False, False)}
    [now_read], [now_unread] = files_of(junk, SPAM[0]), files_of(junk, SPAM[1])
    assert now_read.match("cur/*,S=400:2,P")
    assert "U=" not in now_read.name
    assert now_read.stat().st_mtime_ns == date
    assert now_unread.parent.name == "new"
    assert ":" not in now_unread.name
    assert not read.exists()
    assert not unread.exists()
    assert Path(model_file()).stat().st_ino == model.st_ino
    ham.rename(inbox / "cur" / "another-name:2,S")
    assert sort(inbox)[0] == []


def test_a_dry_run_lists_what_would_move_and_changes_nothing(inbox, tmp_path):
    spam, _ = deliver(inbox, SPAM[0].replace(b"Subject: ", b"Subject: \x1b[2J ")), deliver(inbox, HAM[0])
    before = snapshot(tmp_path)
    line, summary, *_ = command("sort", inbox, "--dry-run").splitlines()
    assert line.split()[:2] == [f"{identity_of(spam.read_bytes()):016x}"[:8], "Junk"]
    assert "\x1b" not in line
    assert summary == "Judged 2 new messages, and would move 1."
    assert snapshot(tmp_path) == before
    assert moved(inbox) == 1


def test_read_mail_is_left_unless_it_is_asked_for(inbox):
    month, _ = deliver(inbox, SPAM[0], "cur/a:2,S", days_old=20), deliver(inbox, SPAM[1], "cur/b:2,S", days_old=900)
    deliver(inbox, SPAM[2], "cur/c:2,", days_old=900)
    deliver(inbox, SPAM[3], "cur/today:2,S")
    assert [outcome.path for outcome in sort(inbox)[0]] == [str(inbox / "cur/c:2,")]
    month.rename(inbox / "cur/a:2,")
    assert moved(inbox) == 0
    assert moved(inbox, since=int(time.time()) - 25 * DAY) == 2
    assert moved(inbox, since=0) == 1


@pytest.mark.parametrize("flags", ["F", "RS", "a", "T"])
def test_mail_that_the_owner_has_marked_stays(inbox, flags):
    (inbox / "dovecot-keywords").write_text("0 $NotJunk\n")
    path = deliver(inbox, SPAM[0], f"cur/1:2,{flags}")
    assert moved(inbox) == 0
    assert path.exists()


def test_mail_that_was_given_as_ham_stays(inbox):
    command("learn", "--as", "ham", deliver(inbox, SPAM[0]))
    [outcome], _ = sort(inbox, thresholds={"spam_threshold": -50, "ham_threshold": -60})
    assert outcome.label == "ham"
    assert not outcome.moved


@pytest.mark.parametrize("trained", ["never", "in the inbox", "in Junk"])
def test_a_move_back_is_a_correction_and_is_never_undone(inbox, junk, trained):
    for raw in SPAM[:6]:
        deliver(inbox, raw)
    if trained == "in the inbox":
        train(inbox)
    assert moved(inbox) == 6
    if trained == "in Junk":
        train(inbox)
    for raw in SPAM[:5]:
        refile(raw, junk, inbox)
    assert moved(inbox) == 0
    for request in ({}, {}, {"rebuild": True}):
        train(inbox, **request)
        assert list(map(lesson, SPAM[:6])) == ["ham"] * 5 + ["weak spam"]
        refile(SPAM[0], inbox, inbox)
        assert moved(inbox, since=0, thresholds={"spam_threshold": 0, "ham_threshold": 0}) == 0
    refile(SPAM[0], inbox, junk)
    train(inbox)
    assert lesson(SPAM[0]) == "spam"


def test_a_move_back_outweighs_the_keyword_that_a_client_set_in_junk(inbox, junk):
    deliver(inbox, SPAM[0])
    assert moved(inbox) == 1
    (inbox / "dovecot-keywords").write_text("0 $Junk\n")
    refile(SPAM[0], junk, inbox, "cur/back:2,Sa")
    train(inbox)
    assert lesson(SPAM[0]) == "ham"


def test_a_move_back_under_the_old_name(inbox, junk):
    deliver(inbox, SPAM[0], "new/same")
    train(inbox)
    assert moved(inbox) == 1
    refile(SPAM[0], junk, inbox, "new/same")
    assert moved(inbox) == 0
    train(inbox)
    assert lesson(SPAM[0]) == "ham"


def test_mail_rescued_from_the_providers_filter_stays(inbox, junk):
    refile(OLD_SPAM[0], junk, inbox)
    deliver(inbox, OLD_SPAM[1])
    assert moved(inbox) == 1
    assert len(files_of(inbox, OLD_SPAM[0])) == 1
    assert len(files_of(junk, OLD_SPAM[1])) == 2


def test_the_same_spam_sent_again_is_no_rescue(inbox):
    for day in (1, 2):
        deliver(inbox, b"Received: by mx; %d Mar 2026 10:00:00 +0000\n" % day + SPAM[0])
        assert moved(inbox) == 1
        train(inbox)
    assert lesson(SPAM[0]) == "weak spam"


def test_a_stale_copy_of_the_mailbox_is_no_rescue(inbox, tmp_path):
    deliver(inbox, SPAM[0])
    shutil.copytree(inbox, tmp_path / "backup")
    assert moved(inbox) == 1
    train(tmp_path / "backup")
    assert lesson(SPAM[0]) == "weak none"


def test_two_accounts_get_the_same_spam(inbox, junk, tmp_path):
    other = make_maildir(tmp_path / "Other")
    for each in (inbox, other):
        deliver(each, SPAM[0])
        assert moved(each) == 1
    refile(SPAM[0], junk, inbox)
    assert moved(inbox.rename(tmp_path / "Renamed")) == 0


def test_a_move_while_train_is_reading_is_no_rescue(inbox, monkeypatch):
    def read_then_sort(*arguments, read=survey.read_samples):
        samples = list(read(*arguments))
        assert moved(inbox) == 1
        return samples

    deliver(inbox, SPAM[0])
    with monkeypatch.context() as patched:
        patched.setattr(survey, "read_samples", read_then_sort)
        train(inbox)
    assert lesson(SPAM[0]) == "weak none"
    train(inbox)
    assert lesson(SPAM[0]) == "weak spam"


def test_a_forged_header_does_not_pass_for_a_rescue(inbox):
    deliver(inbox, b"X-Nbspam: spam; p=1\n" + SPAM[0], "cur/1:2,")
    assert moved(inbox, thresholds={"spam_threshold": 500}) == 0
    train(inbox)
    assert lesson(SPAM[0]) == "weak none"


def test_other_classes_go_to_their_folders(inbox):
    club = topical_mail("club", 23)
    make_maildir(inbox / ".Trash.Listen.B&APw-cher")
    folder = make_maildir(inbox / ".Listen.B&APw-cher", club[:20])
    train(inbox, by_folder=True)
    for raw in (*club[20:], HAM[0]):
        deliver(inbox, raw)
    assert moved(inbox) == 3
    assert len(list(folder.glob("new/*"))) == 3
    refile(club[20], folder, inbox)
    train(inbox)
    assert lesson(club[20]) == "ham"
    assert lesson(club[21])[:18] == "weak listen-bucher"


@pytest.mark.parametrize(
    ("folders", "given", "expected"),
    [
        ([""], "", ".Junk"),
        (["", ".spam-2019", ".Spam", ".Old.Junk"], "", ".Spam"),
        (["INBOX", "Sent"], "", "Junk"),
        (["", "Sent"], "", "Junk"),
        (["INBOX"], "INBOX", "INBOX/.Junk"),
        (["INBOX", "[Gmail]/Spam"], "INBOX", "[Gmail]/Spam"),
        (["Inbox", "[Gmail]/Spam", "[Gmail]/All Mail"], "", "[Gmail]/Spam"),
        (["INBOX", "INBOX.Junk"], "INBOX", "INBOX.Junk"),
    ],
)
def test_layouts(inbox, tmp_path, folders, given, expected):
    root = tmp_path / "Other"
    for name in folders:
        make_maildir(root / name)
    deliver(root / folders[0], SPAM[0])
    assert moved(root / given) == 1
    assert len(files_of(root / expected, SPAM[0])) == 1


def test_a_junk_folder_must_be_one_that_train_knows(inbox):
    make_maildir(inbox / ".Mist")
    deliver(inbox, SPAM[0])
    with pytest.raises(NbspamError, match="--role 'Mist=spam'"):
        sort(inbox, junk="Mist")
    train(inbox, roles={"Mist": "spam"})
    assert moved(inbox, junk="mist") == 1
    assert len(files_of(inbox / ".Mist", SPAM[0])) == 1


def test_no_folder_is_made_that_mbsync_might_not_upload(inbox, junk):
    shutil.rmtree(junk)
    (inbox / ".uidvalidity").write_text("1\n1\n")
    path = deliver(inbox, SPAM[0])
    assert "make it on the server" in command("sort", inbox, status=1)
    assert path.exists()
    assert not junk.exists()
    make_maildir(junk)
    assert moved(inbox) == 1


def test_keywords_keep_their_meaning(inbox, junk):
    (inbox / "dovecot-keywords").write_text("0 $Forwarded\n1 blue\n")
    (junk / "dovecot-keywords").write_text("0 $NotJunk\n2 blue\n")
    deliver(inbox, SPAM[0], "cur/1:2,Pab")
    assert moved(inbox) == 1
    assert files_of(junk, SPAM[0])[0].name.endswith(":2,Pbc")
    assert maildir_keywords(str(junk)) == {"a": "$NotJunk", "b": "$Forwarded", "c": "blue"}


@pytest.mark.parametrize(("new_name", "moves"), [("cur/1:2,S", 1), ("cur/1:2,F", 0), ("tmp/gone", 0)])
def test_a_client_renames_the_file_at_the_last_moment(inbox, junk, monkeypatch, new_name, moves):
    def move(*arguments, real=maildir_mailbox.MaildirMailbox.move):
        path.rename(inbox / new_name)
        return real(*arguments)

    path = deliver(inbox, SPAM[0], "new/1")
    monkeypatch.setattr(maildir_mailbox.MaildirMailbox, "move", move)
    assert moved(inbox) == moves == len(list(junk.glob("cur/*R*:2,S")))
    assert (inbox / new_name).exists() != moves


def test_two_at_once_move_each_message_once(inbox, junk):
    for raw in SPAM[:60]:
        deliver(inbox, raw)
    both = [subprocess.Popen([NBSPAM, "sort", inbox, "--all", "--json"], stdout=subprocess.PIPE) for _ in range(2)]
    assert sum(each.communicate()[0].count(b'"moved": true') for each in both) == 60
    assert [each.returncode for each in both] == [0, 0]
    assert sorted(path.read_bytes() for path in junk.glob("new/*")) == sorted(SPAM[:60])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda model: model.unlink(), "no model"),
        (lambda model: model.write_bytes(model.read_bytes()[:900]), "truncated"),
        (lambda model: Path(f"{model}.sorted").write_text("rubbish" * 99), "log .* is damaged"),
    ],
)
def test_without_a_usable_model_nothing_moves(inbox, damage, cause):
    path = deliver(inbox, SPAM[0])
    damage(Path(model_file()))
    with pytest.raises(NbspamError, match=cause):
        sort(inbox)
    assert path.exists()


def test_too_little_training_moves_nothing_and_judges_nothing(tmp_path):
    inbox = make_maildir(tmp_path / "Maildir", OLD_HAM[:3])
    make_maildir(inbox / ".Junk", OLD_SPAM)
    train(inbox)
    deliver(inbox, SPAM[0])
    with pytest.raises(NbspamError, match="too little training"):
        sort(inbox)
    train(Source(str(make_maildir(tmp_path / "more", OLD_HAM)), "ham"))
    assert moved(inbox) == 1


def test_a_base_is_enough_to_start(inbox, tmp_path):
    base = Path(model_file()).rename(tmp_path / "base")
    deliver(inbox, SPAM[0])
    assert [row["moved"] for row in rows_of("sort", inbox, "--base", base)] == [True]
    assert len(rows_of("review", inbox, "--base", base)) == 1


def test_what_cannot_be_sorted(inbox, junk, tmp_path):
    (tmp_path / "mbox").write_bytes(mbox(SPAM[:2]))
    for path, cause in ((tmp_path / "mbox", "not a maildir"), (junk, "not an inbox"), (tmp_path, "has no inbox")):
        with pytest.raises(NbspamError, match=cause):
            sort(path)
    deliver(inbox, b"\0\1\2")
    assert [len(sort(inbox)[1].problems) for _ in range(2)] == [1, 0]


def test_watching_trains_sorts_learns_and_stops(tmp_path):
    inbox = old_mailbox(tmp_path / "Maildir")
    process = subprocess.Popen([NBSPAM, "sort", inbox, "--watch", "--model", model_file()], stderr=subprocess.PIPE)
    try:
        wait_until(lambda: os.path.exists(model_file()))
        deliver(inbox, SPAM[0])
        wait_until(lambda: list(inbox.glob(".Junk/new/*")))
        refile(SPAM[0], inbox / ".Junk", inbox)
        wait_until(lambda: lesson(SPAM[0]) == "ham")
    finally:
        process.terminate()
    assert process.communicate()[1] == b""
    assert process.returncode == 0


def test_review_lists_what_was_junked_least_certain_first(inbox, junk):
    assert command("review", inbox) == ""
    doubtful = SPAM[0].replace(b"Subject: ", b"Subject: [red]\x1b ") + HAM[0][-90:]
    deliver(inbox, SPAM[1])
    deliver(inbox, doubtful, days_old=90)
    scores = sorted(outcome.score for outcome in sort(inbox, thresholds={"spam_threshold": 0, "ham_threshold": 0})[0])
    deliver(junk, HAM[1], days_old=3)
    deliver(junk, SPAM[2], "cur/deleted:2,T")
    train(inbox)
    rows = rows_of("review", inbox, "--since", "7d")
    assert [Path(row["path"]).read_bytes() for row in rows] == [HAM[1], doubtful, SPAM[1]]
    assert [row["score"] for row in rows[1:]] == scores
    assert round((time.time() - datetime.fromisoformat(rows[1]["date"]).timestamp()) / DAY) == 90
    assert rows[0]["sender"] == "Sender <sender@example.com>"
    assert "[red]\\x1b " in command("review", inbox, "--since", "2d").splitlines()[1]
    assert len(junked_since(0, Sources([Source(str(inbox))]), model_file())) == len(OLD_SPAM) + 3
    with pytest.raises(NbspamError, match="such as 12h"):
        command("review", inbox, "--since", "3m")


def test_the_systemd_unit_is_valid_and_quotes_its_command(tmp_path):
    given = 'pass "my 100% $HOME\\mail"'
    unit = run("recipe", "systemd", "imaps://pat@example.org@mail.example.org", "--password-command", given).stdout
    [line] = [line for line in unit.decode().splitlines() if line.startswith("ExecStart=")]
    assert line.startswith(f"ExecStart={NBSPAM} sort imaps://pat@example.org@mail.example.org --watch --model /")
    assert line.endswith(r'--password-command "pass \"my 100%% $$HOME\\mail\""')
    (tmp_path / "nbspam.service").write_bytes(unit)
    done = subprocess.run([program("systemd-analyze"), "verify", tmp_path / "nbspam.service"], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"nbspam" not in done.stderr, done.stderr
