"""`sort` on a real Dovecot, directly and through mbsync."""

import re
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest
from helpers import NBSPAM, program
from hosted import (
    DAY,
    HAM,
    OLD_HAM,
    OLD_SPAM,
    SPAM,
    command,
    lesson,
    model_file,
    moved,
    old_mailbox,
    pauses_of_watching,
    rows_of,
    sort,
    train,
    watch,
)
from imap_server import JUNK, TOKEN, Proxy, wait_until
from test_docs import blocks

from nbspam.delivery.folders import open_mailbox
from nbspam.delivery.lookup import junked_since
from nbspam.errors import StoreError
from nbspam.stores.login import Login
from nbspam.stores.sources import Source, Sources

LONG_AGO = datetime(2020, 2, 3, 4, 5, 6)


@pytest.fixture
def account(server, tmp_path, monkeypatch):
    monkeypatch.setenv("NBSPAM_MODEL", model_file())
    train(old_mailbox(tmp_path / "elsewhere"))
    return server.account()


def test_spam_is_moved_with_its_flags_and_date(account):
    account.add("INBOX", [SPAM[0], HAM[0]], ["$Label1"], LONG_AGO)
    account.add("INBOX", [SPAM[1]], ["NonJunk"])
    account.add("INBOX", [SPAM[2]], ["\\Seen"], LONG_AGO)
    before = account.everything()
    assert [row["moved"] for row in rows_of("sort", account.url, "--dry-run")] == [False, False]
    assert account.everything() == before
    assert [row["moved"] for row in rows_of("sort", account.url)] == [True, False, True]
    assert list(account.contents(JUNK).values()) == [before["INBOX"][uid] for uid in (1, 3)]
    assert account.contents("INBOX") == {uid: before["INBOX"][uid] for uid in (2, 4)}
    account.add(JUNK, SPAM[3:9], date=LONG_AGO.replace(year=2021))
    with Proxy(account) as proxy:
        assert sort(proxy.url)[0] == []
        assert proxy.bodies == 0
        found = junked_since(int(time.time()) - DAY, Sources([Source(proxy.url)], login=Login()), model_file())
        assert len(found) == proxy.bodies == 2


def test_a_rescue_outlasts_new_uids_and_a_rebuild(account):
    account.add("INBOX", OLD_HAM, ["\\Seen"], LONG_AGO)
    account.add(JUNK, OLD_SPAM)
    account.add("INBOX", SPAM[:2])
    account.add("INBOX", SPAM[2:3], ["\\Seen"], LONG_AGO)
    assert moved(account.url) == 2
    account.move(SPAM[0], JUNK, "INBOX")
    for request in ({}, {"rebuild": True}):
        account.renumber()
        assert moved(account.url) == 0
        train(account.url, **request)
        assert list(map(lesson, SPAM[:2])) == ["ham", "weak spam"]


@pytest.mark.parametrize(
    ("layout", "hide", "made"), [("prefixed", [], "INBOX.Junk"), ("slashed", ["NAMESPACE"], "Junk")]
)
def test_a_missing_junk_folder_is_made(account, server, layout, hide, made):
    account = server.account(layout, folders=())
    account.add("INBOX", SPAM[:2])
    with Proxy(account, hide) as proxy:
        assert moved(proxy.url) == 2
    assert account.messages(made) == sorted(SPAM[:2])
    assert account.client.list_sub_folders()[-1][2] == made


@pytest.mark.parametrize("hide", [["MOVE"], ["MOVE", "UIDPLUS"]])
def test_without_move_no_other_message_is_expunged(account, hide):
    account.add("INBOX", [HAM[0]], ["\\Deleted"])
    account.add("INBOX", [SPAM[0]])
    with Proxy(account, hide) as proxy:
        assert [moved(proxy.url), moved(proxy.url)] == [1, 0]
    assert not proxy.verbs() & {"EXPUNGE", "CLOSE", "UID MOVE"}
    assert [each[:2] for each in account.contents(JUNK).values()] == [(SPAM[0], set())]
    left = [HAM[0], *[SPAM[0]] * ("UIDPLUS" in hide)]
    assert [each[:2] for each in account.contents("INBOX").values()] == [(raw, {b"\\Deleted"}) for raw in left]


def test_a_full_quota_leaves_mail_in_the_inbox_until_there_is_room(account, server):
    account = server.account("full", ["Junk"])
    account.add("INBOX", [*SPAM[:2], *HAM[:2]])
    before = account.everything()
    with Proxy(account, ["MOVE"]) as proxy:
        assert re.search("Quota exceeded|Over quota", command("sort", proxy.url, status=1))
        assert account.everything() == before
        account.client.delete_messages(account.select("INBOX", HAM[0]))
        account.client.expunge()
        account.renumber()
        assert moved(proxy.url) == 2


@pytest.mark.parametrize("hide", [[], ["MOVE"]])
def test_cutting_the_connection_at_every_command(account, hide):
    """The server carries out the command, and its answer never arrives."""
    account.add("INBOX", [HAM[0]])
    with Proxy(account, hide) as proxy:
        for step, spam in enumerate(SPAM, 1):
            account.add("INBOX", [spam])
            proxy.commands.clear()
            proxy.before = lambda _, step=step: len(proxy.commands) >= step and "cut after"
            try:
                sort(proxy.url)
                break
            except StoreError:
                assert {*account.messages("INBOX"), *account.messages(JUNK)} == {*SPAM[:step], HAM[0]}
            proxy.before = lambda _: None
            sort(proxy.url)
            assert account.messages("INBOX") == [HAM[0]]
            assert account.messages(JUNK) == sorted(SPAM[:step])
    assert step > 12
    assert account.messages(JUNK) == sorted(SPAM[:step])
    assert ("UID MOVE" in proxy.verbs()) != bool(hide)


@pytest.mark.parametrize("verb", ["UID COPY", "UID STORE"])
def test_killing_sort_in_the_middle_of_a_move(account, verb):
    def kill(command):
        if command.startswith(verb):
            process.kill()
            return "cut"

    account.add("INBOX", SPAM[:2])
    with Proxy(account, ["MOVE"], kill) as proxy:
        process = subprocess.Popen([NBSPAM, "sort", proxy.url])
        assert process.wait() == -9
    train(account.url)
    assert "ham" not in map(lesson, SPAM[:2])
    sort(account.url)
    assert account.messages("INBOX") == []
    assert account.messages(JUNK) == sorted(SPAM[:2])


def test_watching_idles_reconnects_learns_and_stops(account):
    account.add("INBOX", OLD_HAM, ["\\Seen"], LONG_AGO)
    account.add(JUNK, OLD_SPAM)
    Path(model_file()).unlink()
    with Proxy(account) as proxy:
        process = subprocess.Popen([NBSPAM, "sort", proxy.url, "--watch"], stderr=subprocess.PIPE)
        try:
            wait_until(lambda: "IDLE" in proxy.commands)
            proxy.cut()
            account.add("INBOX", [SPAM[0], HAM[0]])
            wait_until(lambda: SPAM[0] in account.messages(JUNK) and proxy.commands[-1] == "IDLE")
            account.move(HAM[0], "INBOX", JUNK)
            wait_until(lambda: lesson(HAM[0]) == "spam")
        finally:
            process.terminate()
        said = process.communicate()[1]
    assert b"lost the connection" in said, said
    assert said.count(b"\n") == 1, said
    assert process.returncode == 0, said


def test_news_that_comes_before_idling_begins_ends_the_wait(account):
    with Proxy(account, reply=lambda line: line.replace(b"+ idling", b"* 0 EXISTS\r\n+ idling")) as proxy:
        (mailbox := open_mailbox(proxy.url, Login())).connect()
        stamp = mailbox.stamp()
        assert mailbox.listen()[1] == 0
        assert mailbox.stop_listening()
        assert mailbox.stamp() == stamp


def test_without_idle_it_polls(account, monkeypatch):
    def wait(_, seconds):
        if account.messages(JUNK):
            raise KeyboardInterrupt
        account.add("INBOX", SPAM[:1])

    with Proxy(account, ["IDLE"]) as proxy:
        watch(monkeypatch, wait, Login(), proxy.url)
    assert "IDLE" not in proxy.verbs()
    assert account.messages(JUNK) == SPAM[:1]


def test_watching_backs_off_from_a_server_that_is_down_and_not_from_a_wrong_password(account, monkeypatch):
    with Proxy(account, before=lambda _: "cut") as proxy:
        assert pauses_of_watching(monkeypatch, 11, Login(), proxy.url) == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    with pytest.raises(StoreError, match="cannot log in"):
        pauses_of_watching(monkeypatch, 1, Login("echo wrong"), account.url)


def test_a_round_trip_through_mbsync_as_the_docs_set_it_up(server, tmp_path):
    def sync():
        done = subprocess.run([program("mbsync"), "-c", tmp_path / "mbsyncrc", "-a"], capture_output=True)
        assert done.returncode == 0, done.stderr
        assert b"UID" not in done.stderr.replace(b"UIDVALIDITY", b""), done.stderr

    def on_server(folder):
        return {subject_of(raw): (flags, date) for raw, flags, date in account.contents(folder).values()}

    def subject_of(raw):
        return raw.partition(b"Subject: ")[2].partition(b"\n")[0]

    account, root = server.account(folders=()), tmp_path / "Mail"
    account.add("INBOX", OLD_HAM, ["\\Seen"], LONG_AGO)
    account.add("INBOX.Junk", OLD_SPAM)
    [channel] = blocks("docs/hosted-mail.md", "mbsyncrc")
    far = f"Host localhost\nPort {server.tls_port}\nUser {account.user}\nPass {TOKEN}\nAuthMechs LOGIN\nSSLType IMAPS"
    near = "Path ~/Mail/\nInbox ~/Mail/INBOX\nSubFolders Verbatim\nMaxSize 20k"
    stores = f"IMAPStore remote\n{far}\nCertificateFile {server.certificate}\n\nMaildirStore local\n{near}\n\n"
    (tmp_path / "mbsyncrc").write_text(stores + channel)
    root.mkdir()
    sync()
    train(root)
    account.add("INBOX", [SPAM[0], SPAM[1], HAM[0]], date=LONG_AGO)
    account.add("INBOX", [SPAM[2]])
    account.add("INBOX", [SPAM[3]], ["\\Seen"], LONG_AGO)
    account.add("INBOX", [SPAM[4] + b"too big to sync\n" * 2000])
    before = on_server("INBOX")
    sync()
    assert [outcome.moved for outcome in sort(root)[0]].count(False) == 1
    sync()
    assert before.keys() - on_server("INBOX").keys() == set(map(subject_of, SPAM[:3]))
    assert all(on_server("INBOX.Junk")[subject_of(raw)] == before[subject_of(raw)] for raw in SPAM[:3])
    [rescued] = [raw for raw in account.messages("INBOX.Junk") if subject_of(raw) == subject_of(SPAM[0])]
    account.move(rescued, "INBOX.Junk", "INBOX")
    sync()
    assert moved(root) == 0
    train(root)
    sync()
    assert list(map(lesson, SPAM[:3])) == ["ham", "weak spam", "weak spam"]
    assert len(account.contents("INBOX")) == 24
    assert len(account.contents("INBOX.Junk")) == 22
