"""`setup`, and the bare commands that follow it, with two accounts on a real server."""

import json
import subprocess
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import keyring.backend
import pytest
from helpers import NBSPAM, indexed, make_mailbox, make_maildir, topical_mail
from hosted import (
    HAM,
    OLD_HAM,
    OLD_SPAM,
    SPAM,
    command,
    counts,
    lesson,
    model_file,
    old_mailbox,
    pauses_of_watching,
    rows_of,
    train,
    watch,
)
from imap_server import JUNK, PASSWORD, Proxy, refusing, wait_until
from typer.testing import CliRunner

from nbspam.cli import starting
from nbspam.cli.app import application
from nbspam.setup.config import Config, Configured
from nbspam.stores.login import Login, SignIn
from nbspam.stores.store import WrongPassword

CLUB = topical_mail("club", 61)


class MemoryKeyring(keyring.backend.KeyringBackend):
    priority = -1
    kept = {}  # noqa: RUF012

    def get_password(self, service, username):
        return self.kept.get(username)

    def set_password(self, service, username, password):
        self.kept[username] = password


@pytest.fixture(autouse=True)
def own_keyring(monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("NBSPAM_MODEL", model_file())


@pytest.fixture
def first(server):
    account = server.account()
    account.add("INBOX", OLD_HAM, ["\\Seen"], datetime(2020, 2, 3))
    account.add(JUNK, OLD_SPAM)
    return account


@pytest.fixture
def second(server):
    account = server.account(folders=())
    account.add("INBOX", CLUB[:60])
    return account


def files_with(secret):
    return [path for path in Path.home().rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def test_two_setups_and_a_bare_watch_keep_two_accounts_sorted(first, second, tmp_path, monkeypatch):
    monkeypatch.delenv("NBSPAM_PASSWORD")
    (tmp_path / "password").write_text(PASSWORD)
    for account in (first, second):
        command("setup", account.url, "--yes", "--password-command", "cat ~/password")
    monkeypatch.delenv("SSL_CERT_FILE")
    process = subprocess.Popen([NBSPAM, "sort", "--watch"], stderr=subprocess.PIPE)
    try:
        first.add("INBOX", [SPAM[0], HAM[0]])
        second.add("INBOX", [SPAM[1], CLUB[60]])
        wait_until(lambda: len(first.contents("INBOX")) == 21 and len(second.contents("INBOX")) == 61)
        second.move(SPAM[1], "INBOX.Junk", "INBOX")
        wait_until(lambda: lesson(SPAM[1]) == "ham")
    finally:
        process.terminate()
    assert process.communicate()[1] == b""
    assert process.returncode == 0
    assert SPAM[0] in first.messages(JUNK)
    assert second.messages("INBOX") == sorted([*CLUB, SPAM[1]])
    assert files_with(PASSWORD[3:7]) == [tmp_path / "password"]


def test_setup_shows_the_folders_and_the_moves_and_changes_no_mail(first):
    train(first.url)
    first.add("INBOX", SPAM[:1])
    before = first.everything()
    said = command("setup", first.url, "--yes")
    assert "Werbung  spam" in said
    assert "would now move 1 of 1" in said
    assert first.everything() == before


def test_the_password_is_kept_in_the_keyring_alone(first, monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", f"{__name__}.MemoryKeyring")
    command("setup", first.url, "--yes")
    monkeypatch.setenv("NBSPAM_PASSWORD", "another account's")
    assert "Nothing new" in command("train")
    assert len(rows_of("score", first.url + "/INBOX")) == 20
    assert files_with(PASSWORD[3:7]) == []


def test_without_a_keyring_the_password_is_not_kept(first):
    assert "The password is not kept" in command("setup", first.url, "--yes")
    assert not Config(None).stores[0].sign_in.is_stored
    assert files_with(PASSWORD[3:7]) == []


def test_a_wrong_password_sets_nothing_up(first, tmp_path):
    with pytest.raises(WrongPassword):
        command("setup", first.url, "--yes", "--password-command", "echo wrong")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("answers", "stores", "services"), [("n\n", 0, 0), ("\n\n", 1, 0), ("y\ny\n", 1, 1)])
def test_it_asks_before_it_learns_and_before_it_starts_a_service(tmp_path, monkeypatch, answers, stores, services):
    installed = []
    monkeypatch.setattr(starting, "service", SimpleNamespace(install=lambda *given: installed.append(given)))
    CliRunner().invoke(
        application("setup"), ["setup", str(old_mailbox(tmp_path / "Mail"))], answers, catch_exceptions=False
    )
    assert len(Config(None).stores) == stores
    assert len(installed) == services


def test_an_empty_store_can_be_set_up(tmp_path):
    command("setup", make_maildir(tmp_path / "Mail"), "--yes")
    assert Config(None).stores == [Configured(str(tmp_path / "Mail"))]


@pytest.mark.parametrize("cut_at", [("AUTHENTICATE", "LOGIN"), "LIST"])
def test_a_store_that_is_down_does_not_stop_the_others(first, second, tmp_path, cut_at):
    with Proxy(second, before=refusing(cut_at, "cut")) as down:
        for address in (down.url, str(tmp_path / "unmounted"), first.url):
            Config(None).add(Configured(address))
        assert down.url in command("train", status=1)
        assert counts() == {"ham": 20, "spam": 20}
        first.add("INBOX", SPAM[:1])
        assert down.url in command("sort", status=1)
        assert SPAM[0] in first.messages(JUNK)
        assert "21 messages junked" in command("review", status=1)


def test_doctor_checks_each_store(first, second):
    train(first.url)
    Config(None).add(Configured(second.url, SignIn("echo wrong")))
    Config(None).add(Configured(first.url))
    rows = map(json.loads, command("doctor", "--json", status=1).splitlines())
    assert [row["status"] for row in rows if row["check"] == "store"] == ["failure", "ok"]


def test_watching_goes_on_without_a_store_that_is_down_or_refuses_its_password(first, second, server, monkeypatch):
    def wait(number, seconds):
        if number == 2:
            first.add("INBOX", SPAM[:1])
        if number == 9:
            raise KeyboardInterrupt

    with Proxy(second, before=lambda _: "cut") as down, Proxy(server.account()) as refused:
        Config(None).add(Configured(refused.url, SignIn("echo wrong")))
        watch(monkeypatch, wait, Config(None), down.url, refused.url, first.url)
    assert SPAM[0] in first.messages(JUNK)
    assert refused.commands.count("AUTHENTICATE PLAIN") == 1


def test_watching_leaves_a_throttled_account_alone_for_as_long_as_it_asks(first, monkeypatch):
    throttled = refusing("EXAMINE", "BAD Request is throttled. Suggested Backoff Time: 90000 milliseconds")
    with Proxy(first, before=throttled) as proxy:
        assert pauses_of_watching(monkeypatch, 2, Login(), proxy.url) == [90, 90]


def test_watching_gives_up_a_password_that_has_stopped_working(first, monkeypatch):
    def wait(number, seconds):
        assert number < 9
        proxy.before = refusing(("AUTHENTICATE", "LOGIN"), "NO [AUTHENTICATIONFAILED] Invalid credentials")
        proxy.cut()

    with Proxy(first) as proxy, pytest.raises(WrongPassword):
        watch(monkeypatch, wait, Login(), proxy.url)
    assert proxy.commands.count("AUTHENTICATE PLAIN") == 4


@pytest.mark.parametrize("how", ["train", "sort", "watch"])
def test_a_second_accounts_unfamiliar_mail_is_believed(corpora, tmp_path, monkeypatch, how):
    def interrupt(*_):
        raise KeyboardInterrupt

    known, other = indexed(corpora / "spamassassin" / "index-shuffled")[:450], indexed(corpora / "enron1" / "index")
    train(make_mailbox(tmp_path / "first", known))
    before, root = counts()["ham"], make_mailbox(tmp_path / "second", [])
    for number, raw in enumerate([raw for raw, label in other if label == "ham"][:200]):
        (root / "new" / str(number)).write_bytes(raw)
    assert "  Junk  " in command("sort", root, "--dry-run")
    assert sum(row["label"] != "ham" for row in rows_of("score", root)) > 20
    watch(monkeypatch, interrupt, Login(), str(root)) if how == "watch" else command(how, root)
    assert list(root.glob(".Junk/*/*")) == []
    assert counts()["ham"] - before >= 198
