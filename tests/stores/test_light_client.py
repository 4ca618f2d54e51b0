"""How little is asked of a server."""

import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from helpers import mail
from hosted import HAM, OLD_HAM, OLD_SPAM, SPAM, command, counts, lesson, model_file, moved, train
from imap_server import JUNK, Proxy, crlf

from nbspam.model.file import open_model
from nbspam.model.log import Flag, MessageLog
from nbspam.stores import store
from nbspam.stores.imap import messages
from nbspam.stores.login import Login
from nbspam.stores.sources import open_store

LONG_AGO = datetime(2020, 2, 3)


@pytest.fixture
def account(server, monkeypatch):
    monkeypatch.setenv("NBSPAM_MODEL", model_file())
    account = server.account()
    account.add("INBOX", OLD_HAM, ["\\Seen"], LONG_AGO)
    account.add(JUNK, OLD_SPAM)
    return account


def listed(url, kept):
    store = open_store(url, Login())
    store.cache = kept
    return list(store.entries())


def test_a_run_with_nothing_new_lists_no_message(account):
    account.add("INBOX", HAM, ["\\Seen"], LONG_AGO)
    for name in ("train", "sort"):
        command(name, account.url)
    with Proxy(account) as proxy:
        for name in ("train", "sort"):
            command(name, proxy.url)
    assert not proxy.verbs() & {"UID FETCH", "UID SEARCH"}
    assert proxy.bytes < 6_000


@pytest.mark.parametrize("hide", [[], ["CONDSTORE"]])
def test_the_kept_listing_follows_every_change(account, monkeypatch, hide):
    def expunge(raw):
        account.client.delete_messages(account.select("INBOX", raw))
        account.client.expunge()

    monkeypatch.setattr(messages, "_LISTED_AT_ONCE", 6)
    changes = [
        lambda: None,
        lambda: account.add("INBOX", HAM[:2]),
        lambda: account.client.add_flags(account.select("INBOX", OLD_HAM[3]), ["\\Flagged"]),
        lambda: account.client.remove_flags(account.select("INBOX", OLD_HAM[3]), ["\\Flagged", "\\Seen"]),
        lambda: expunge(OLD_HAM[0]),
        lambda: (expunge(OLD_HAM[9]), account.add("INBOX", HAM[2:3])),
        lambda: account.move(HAM[2], "INBOX", JUNK),
        lambda: account.add("INBOX", HAM[3:19]),
        account.renumber,
        lambda: [path.write_bytes(path.read_bytes()[:-9]) for path in Path(model_file() + ".cache").iterdir()],
    ]
    with Proxy(account, hide) as proxy:
        for change in changes:
            change()
            assert listed(proxy.url, store.Cache(model_file())) == listed(proxy.url, store.Cache())


def test_one_new_spam_does_not_make_it_list_the_inbox_again(account, monkeypatch):
    monkeypatch.setattr(messages, "_LISTED_AT_ONCE", 4)
    train(account.url)
    account.add("INBOX", SPAM[:1])
    with Proxy(account) as proxy:
        command("sort", proxy.url)
        command("sort", proxy.url)
    assert SPAM[0] in account.messages(JUNK)
    assert sum(line.startswith("UID SEARCH") for line in proxy.commands) <= 1


def test_only_the_headers_of_sent_are_read(account):
    account.add("INBOX.Post", [mail("long line\n" * 20_000, To="friend@example.net")])
    with Proxy(account) as proxy:
        train(proxy.url)
    assert proxy.bytes < 50_000
    assert len(open_model(model_file()).conversations.keys) == 2


def test_a_first_training_takes_the_newest_mail_up_to_a_days_allowance(account, monkeypatch):
    for age in range(10):
        account.add("INBOX", HAM[20 * age : 20 * age + 20], date=datetime(2024, 1, 1) - timedelta(days=age))
    account.add("INBOX", [mail(subject=f"late {number}") for number in range(25)])
    monkeypatch.setattr(store, "DAILY_BYTES", sum(len(crlf(raw)) for raw in HAM[:120]))
    assert "older messages for later runs" in command("train", account.url)
    assert lesson(HAM[0]) == "weak ham"
    assert lesson(HAM[150]) is None
    assert lesson(OLD_HAM[0]) is None
    account.add(JUNK, SPAM[:1])
    with Proxy(account) as proxy:
        train(proxy.url)
    assert proxy.bodies == 1
    now = time.time()
    monkeypatch.setattr(store.time, "time", lambda: now + 26 * 3600)
    monkeypatch.setattr(store, "DAILY_BYTES", 10**6)
    train(account.url)
    assert counts() == {"ham": 245, "spam": 21}
    assert sum(Flag.ARRIVED in record.flags for record in MessageLog(open_model(model_file())).records.values()) == 1


def test_sort_takes_new_mail_before_years_of_unread_mail(account, monkeypatch):
    train(account.url)
    account.add("INBOX", SPAM[:9], date=LONG_AGO)
    account.add("INBOX", SPAM[9:10])
    monkeypatch.setattr(store, "DAILY_BYTES", 1)
    assert "8 older messages" in command("sort", account.url)
    account.add("INBOX", SPAM[10:11])
    command("sort", account.url)
    assert set(account.messages(JUNK)) == {*OLD_SPAM, *SPAM[8:11]}
    monkeypatch.setattr(store, "DAILY_BYTES", 10**6)
    assert moved(account.url) == 8
