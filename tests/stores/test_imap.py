"""Reading mail from a real Dovecot."""

import os
import pty
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from helpers import NBSPAM, mail, make_mailbox
from hosted import HAM, OLD_HAM, OLD_SPAM, SPAM, counts, lesson, model_file, rows_of, train
from imap_server import JUNK, PASSWORD, TOKEN, Proxy, wait_until

from nbspam import limits
from nbspam.errors import StoreError
from nbspam.model.dump import dump
from nbspam.model.file import open_model
from nbspam.model.log import Flag, MessageLog
from nbspam.setup.doctor import examine
from nbspam.stores.imap import connection
from nbspam.stores.login import Login, parse_address
from nbspam.stores.sources import Source, Sources, all_mail, message_at, open_store
from nbspam.training import stages

ONLY_READING = {
    *"CAPABILITY AUTHENTICATE ID ENABLE NAMESPACE LIST STATUS EXAMINE LOGOUT".split(),
    "UID SEARCH",
    "UID FETCH",
}


@pytest.fixture
def account(server):
    account = server.account()
    account.add("INBOX", OLD_HAM)
    account.add(JUNK, OLD_SPAM)
    return account


def labels(sources):
    return {"/".join(folder.names): folder.label for folder in sources.folders}


def is_body_fetch(command):
    return "BODY.PEEK" in command


@pytest.mark.parametrize(
    ("address", "meant"),
    [
        ("imaps://pat@Mail.example.org/", ("imaps", "pat", "mail.example.org", 993, "", 0)),
        ("IMAP://pat@example.org@[::1]:1143/A%20b/c/", ("imap", "pat@example.org", "::1", 1143, "A b/c", 0)),
        ("imaps://a%40b%3Ac@host/INBOX;UIDVALIDITY=3/;UID=9", ("imaps", "a@b:c", "host", 993, "INBOX", 9)),
    ],
)
def test_addresses(address, meant):
    account, folder, _, uid = parse_address(address)
    assert (*account, folder, uid) == meant
    assert parse_address(account.url(folder))[:2] == (account, folder)


@pytest.mark.parametrize(
    "rest", ["//pat:hunter2@host", "//pat:hunter2/x@host", "//hunter2", "//hunter2@h:99999", "/hunter2"]
)
def test_a_bad_address_is_not_repeated(rest):
    with pytest.raises(StoreError, match="address") as caught:
        open_store(f"imaps:{rest}", Login())
    assert "hunter2" not in str(caught.value)


def test_training_changes_nothing_and_learns_what_a_maildir_would_teach(account, tmp_path):
    before = account.everything()
    rows = rows_of("train", account.url, "--model", tmp_path / "remote")
    assert [(row["label"], row["new"]) for row in rows] == [("ham", 20), ("spam", 20)]
    train(make_mailbox(tmp_path / "Maildir", [(raw, "ham") for raw in OLD_HAM] + [(raw, "spam") for raw in OLD_SPAM]))
    remote, local = (
        [line for line in dump(open_model(str(path))) if line.startswith(("class", "feature", "message"))]
        for path in (tmp_path / "remote", model_file())
    )
    assert remote == local != []
    assert account.everything() == before
    assert PASSWORD.encode() not in (tmp_path / "remote").read_bytes()


def test_only_what_is_new_is_fetched(account):
    with Proxy(account) as proxy:
        assert [row["messages"] for row in rows_of("train", proxy.url, "--dry-run")] == [20, 20]
        train(proxy.url)
        train(proxy.url)
        assert proxy.bodies == 40
        account.add("INBOX", HAM[:2])
        train(proxy.url)
        account.add("INBOX", HAM[2:3])
        train(proxy.url)
        assert proxy.bodies == 43
        assert counts() == {"ham": 23, "spam": 20}
        account.renumber()
        assert sum(folder.new + folder.moved for folder in train(proxy.url).folders) == 0
        assert proxy.bodies == 86
        assert proxy.verbs() - ONLY_READING == set()


@pytest.mark.parametrize(("layout", "prefix", "separator"), [("prefixed", "INBOX.", "."), ("slashed", "", "/")])
def test_roles_come_from_flags_then_names(server, layout, prefix, separator):
    account = server.account(layout, folders=())
    roles = {"Werbung": "spam", "Post": "skip", "Eimer": "skip", "Eimer/Alt": "skip", "Alles": "skip"}
    roles |= {"Спам": "spam", "Drafts": "skip", "2024": "ham"}
    # Cyrus allows no quotes in a name.
    roles["Q&A/2024" if os.environ.get("NBSPAM_TEST_CYRUS") else 'Q&A "x"/2024'] = "ham"
    for name, raw in zip(roles, HAM, strict=False):
        account.add(prefix + name.replace("/", separator), [raw])
    expected = {prefix.replace(".", "/") + name: role for name, role in roles.items()}
    assert labels(train(account.url)) == expected
    assert counts() == {"ham": 2, "spam": 2}
    assert labels(train(account.url, roles={"Werbung": "ham"})) == expected | {next(iter(expected)): "ham"}


def test_flags_and_sent_are_evidence_and_keywords_are_not(account):
    train(account.url)
    for raw, flag in zip(HAM, ["\\Answered", "\\Flagged", "$NotJunk", "\\Seen", "\\Deleted", "$Junk"], strict=False):
        account.add("INBOX", [raw], [flag])
    account.add("INBOX.Post", [mail(To="friend@example.net")])
    train(account.url)
    assert list(map(lesson, HAM[:6])) == ["ham", "ham", "weak ham", "weak ham", None, "weak none"]
    assert len(open_model(model_file()).conversations.keys) == 2
    account.client.add_flags(account.select("INBOX", HAM[3]), ["Junk"])
    train(account.url)
    assert lesson(HAM[3]) == "weak none"


def test_gmails_all_mail_gives_only_what_is_in_no_other_folder(account):
    def as_gmail(line):
        line = line.replace(b" IDLE", b" IDLE X-GM-EXT-1")
        found = re.match(rb"\* ([1-3]) FETCH .*RFC822.SIZE", line)
        shown = {b"1": rb'"\\Inbox"', b"2": rb'"\\Important"', b"3": rb"\Sent"}
        return line.replace(b"(", b"(X-GM-LABELS (%s) " % shown[found[1]], 1) if found else line

    account.add("INBOX.Alles", [OLD_HAM[0], HAM[0], HAM[1]])
    with Proxy(account, reply=as_gmail, request=lambda line: line.replace(b" X-GM-LABELS", b"")) as proxy:
        train(proxy.url)
    assert proxy.bodies == 41
    assert lesson(HAM[0]) == "weak ham"
    assert lesson(HAM[1]) is None
    assert sum("X-GM-LABELS" in command for command in proxy.commands) == 1


def test_a_folder_or_a_message_as_a_path(account):
    account.add("INBOX.Mist", SPAM[:2])
    account.add("INBOX.Mist.Alt", SPAM[2:3])
    assert len(train(account.url, Source(account.url + "/Mist", "spam")).folders) == 4
    assert counts() == {"ham": 20, "spam": 23}
    account.add("INBOX.Mist", SPAM[3:4])
    train(account.url)
    assert counts() == {"ham": 20, "spam": 24}
    entries = [entry for _, entry, _ in all_mail([account.url + "/INBOX"], Login()).read()]
    assert len(entries) == 20
    assert message_at(entries[3].location, Login()).replace(b"\r\n", b"\n") == OLD_HAM[3]
    train(Source(account.url + "/INBOX.Werbung/;UID=1", "ham"))
    assert lesson(OLD_SPAM[0]) == "ham"
    for rest, cause in (("/Nothing", "no folder"), ("/INBOX;UIDVALIDITY=1/;UID=1", "no longer a message")):
        with pytest.raises(StoreError, match=cause):
            train(account.url + rest)
    account.client.rename_folder("INBOX.Mist", "INBOX.Spam")
    assert labels(train(account.url))["INBOX/Spam"] == "spam"


@pytest.mark.parametrize(
    ("name", "rows"), [("score", 40), ("audit", 40), ("review", 20), ("evaluate --method kfold", 1)]
)
def test_other_commands_take_a_server(account, model, monkeypatch, name, rows):
    monkeypatch.setenv("NBSPAM_PASSWORD", "wrong")
    before = account.everything()
    assert len(rows_of(*name.split(), account.url, "--model", model, "--token-command", f"echo {TOKEN}")) == rows
    assert account.everything() == before


def test_certificates_are_verified(account, server, monkeypatch):
    starttls = f"imap://{account.user}@localhost:{server.port}"
    with open_store(starttls, Login()).connection.session() as client:
        assert client.socket().version()[:3] == "TLS"
        assert client.has_capability("MOVE")
    with pytest.raises(StoreError, match=r"certificate .* mismatch"):
        open_store(account.url.replace("localhost", "127.0.0.1"), Login())
    monkeypatch.delenv("SSL_CERT_FILE")
    for address in (account.url, starttls):
        with pytest.raises(StoreError, match=r"certificate .* cannot be verified"):
            open_store(address, Login())


def test_a_password_goes_in_the_clear_only_to_loopback(account, monkeypatch):
    assert list(map(connection.is_loopback, ["localhost", "::1", "127.0.0.1.example", "192.0.2.1"])) == [1, 1, 0, 0]
    monkeypatch.setattr(connection, "is_loopback", lambda host: False)
    with Proxy(account) as proxy, pytest.raises(StoreError, match="no STARTTLS"):
        open_store(proxy.url, Login())
    assert proxy.verbs() <= {"CAPABILITY"}


def test_where_the_password_comes_from(account, tmp_path, monkeypatch):
    monkeypatch.delenv("NBSPAM_PASSWORD")
    (tmp_path / "password").write_bytes(PASSWORD.encode() + b"\r\nnotes\n")
    assert len(list(open_store(account.url, Login("cat ~/password")).entries())) == 40
    for login, cause in (
        (Login(), "needs a password"),
        (Login("echo hunter2; false"), "failed"),
        (Login("true"), "empty"),
    ):
        with pytest.raises(StoreError, match=cause) as caught:
            open_store(account.url, login)
        assert "hunter2" not in str(caught.value)
    with Proxy(account, hide=["AUTH=PLAIN"]) as proxy:
        open_store(proxy.url, Login(f"echo {TOKEN}"))
        assert "LOGIN" in proxy.verbs()
    quoting = Proxy(account, reply=lambda line: line.replace(b"failed", b"failed for hunter2"))
    with quoting, pytest.raises(StoreError, match=r"cannot log in .* failed for \*\*\*"):
        open_store(quoting.url, Login("echo hunter2"))


def test_a_terminal_gets_a_prompt_and_a_progress_bar(account, monkeypatch):
    monkeypatch.delenv("NBSPAM_PASSWORD")
    ours, theirs = pty.openpty()
    arguments, environment = [NBSPAM, "train", account.url], os.environ | {"TERM": "xterm"}
    process = subprocess.Popen(
        arguments, stdin=theirs, stdout=theirs, stderr=theirs, env=environment, start_new_session=True
    )
    os.close(theirs)
    shown = os.read(ours, 999)
    assert shown.startswith(b"Password for imaps://")
    os.write(ours, TOKEN.encode() + b"\n")
    while b"Learnt 40" not in shown:
        shown += os.read(ours, 9999)
    assert process.wait() == 0
    assert b"Downloading" in shown
    assert TOKEN.encode() not in shown
    os.close(ours)


def test_doctor_does_not_connect(account):
    with Proxy(account) as proxy:
        train(proxy.url)
        proxy.commands.clear()
        list(examine(model_file(), False, ["true"]))
        assert proxy.commands == []


def test_a_dropped_connection_is_made_again(account):
    cuts = iter(["cut", None, "cut after"])
    with Proxy(account, before=lambda command: is_body_fetch(command) and next(cuts, None)) as proxy:
        train(proxy.url)
    assert counts() == {"ham": 20, "spam": 20}
    assert next(cuts, "all used") == "all used"


def test_one_message_that_cannot_be_fetched_does_not_hold_up_the_rest(account):
    account.add("INBOX", HAM[:9])
    with Proxy(account, before=lambda command: re.search(r"\b23\b.*BODY", command) and "cut") as proxy:
        [(location, _)] = train(proxy.url).problems
    assert location.endswith("UID=23")
    assert counts() == {"ham": 28, "spam": 20}


def test_a_malformed_reply_is_an_error_that_names_the_server(account):
    garbling = Proxy(account, reply=lambda line: line.replace(b"* SEARCH", b"* SEARCH x"))
    with garbling, pytest.raises(StoreError, match="connection to localhost"):
        train(garbling.url)


def test_shared_folders_are_not_the_owners(account):
    account.add("INBOX.Team.News", HAM[:1])
    with Proxy(
        account, reply=lambda line: re.sub(rb"(NAMESPACE \(.*?\)\)).*\r", rb'\1 NIL (("INBOX.Team." "."))\r', line)
    ) as proxy:
        assert labels(train(proxy.url)) == {"INBOX": "ham", "INBOX/Werbung": "spam"}


def test_the_mailbox_changes_between_listing_and_fetching(account, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 3 * 2**20)
    account.add("INBOX", [HAM[0] + b"long line\n" * 400_000])
    store = open_store(account.url + "/INBOX", Login())
    entries = list(store.entries())
    account.move(OLD_HAM[0], "INBOX", JUNK)
    store.connection.close()
    gone, *_, huge = store.fetch(entries)
    assert gone.data == b""
    assert len(huge.data) == limits.MESSAGE_BYTES
    store.connection.close()
    account.renumber()
    with pytest.raises(StoreError, match="renumbered"):
        list(store.fetch(entries))


@pytest.mark.parametrize("interruption", ["server", signal.SIGINT])
def test_an_interrupted_first_training_keeps_what_it_learnt(account, interruption):
    def stall(command):
        if is_body_fetch(command) and proxy.bodies >= 100:
            stalled.set()
            over.wait()
            return "cut"

    account.add("INBOX", HAM[:80])
    account.add(JUNK, SPAM[:80])
    stalled, over = threading.Event(), threading.Event()
    with Proxy(account, before=stall) as proxy:
        process = subprocess.Popen([NBSPAM, "train", proxy.url, "--model", model_file()], stderr=subprocess.PIPE)
        wait_until(stalled.is_set)
        proxy.close() if interruption == "server" else process.send_signal(interruption)
        said = process.communicate()[1]
        over.set()
    assert process.returncode == (1 if interruption == "server" else 130)
    assert b"keeps 100 messages" in said
    assert b"Traceback" not in said
    assert counts() == {"ham": 50, "spam": 50}
    with Proxy(account) as proxy:
        train(proxy.url)
    assert proxy.bodies == 100
    assert counts() == {"ham": 100, "spam": 100}


def test_a_slow_first_training_saves_as_it_goes(account, monkeypatch):
    def note_model(command):
        saved.add(sum(counts().values()) if Path(model_file()).exists() else 0)

    account.add("INBOX", HAM)
    account.add(JUNK, SPAM)
    saved = set()
    monkeypatch.setattr(stages, "_STAGE_SECONDS", 0)
    with Proxy(account, before=note_model) as proxy:
        sources = train(proxy.url)
    assert sorted(saved)[:4] == [0, 50, 100, 150]
    assert [folder.new for folder in sources.folders] == [220, 220]
    assert not any(Flag.ARRIVED in record.flags for record in MessageLog(open_model(model_file())).records.values())


def test_a_role_is_dropped_only_once_in_a_training_of_several_stages(account, monkeypatch):
    train(account.url, roles={"Old": "skip"})
    account.add("INBOX", HAM)
    account.add(JUNK, SPAM)
    monkeypatch.setattr(stages, "_STAGE_SECONDS", 0)
    train(account.url, dropped_roles=["Old"])
    assert open_model(model_file()).labelling.roles == {}
    assert counts() == {"ham": 220, "spam": 220}


def test_stores_of_one_account_share_a_connection(account):
    with Proxy(account) as proxy:
        sources = Sources([Source(proxy.url + "/INBOX", "ham"), Source(proxy.url + "/Werbung", "spam")], login=Login())
        assert len(list(sources.read())) == 40
    assert sum(command.startswith("AUTHENTICATE") for command in proxy.commands) == 1
