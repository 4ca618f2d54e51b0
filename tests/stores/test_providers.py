"""Each provider's habit, played by a proxy in front of Dovecot."""

import re
from datetime import datetime
from types import SimpleNamespace

import pytest
from helpers import make_maildir
from hosted import HAM, OLD_HAM, OLD_SPAM, SPAM, command, counts, lesson, model_file, moved, old_mailbox, sort, train
from imap_server import JUNK, TOKEN, Proxy, asks_for, dovecot, refusing

from nbspam.stores.imap import connection
from nbspam.stores.login import Login
from nbspam.stores.sources import open_store
from nbspam.stores.store import Unreachable, WrongPassword

STUB = (
    b"MIME-Version: 1.0\nFrom: Microsoft Exchange Server 2010\nTo: pat@example.org\n"
    b"Subject: Retrieval using the IMAP4 protocol failed for the following message:\n %d\n\nNo mail is here.\n"
)
TEMPORARY = [
    "BAD User is authenticated but not connected.",
    "NO [ALERT] Too many simultaneous connections. (Failure)",
    "NO [UNAVAILABLE] Server error - Please try again later",
    "NO [INUSE] Someone else holds a lock",
]


@pytest.fixture
def account(server):
    account = server.account()
    account.add("INBOX", OLD_HAM, ["\\Seen"], datetime(2020, 2, 3))
    account.add(JUNK, OLD_SPAM)
    return account


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=taken.append))
    return taken


def folders(sources):
    return {"/".join(folder.names): folder.label for folder in sources.folders}


def test_exchanges_stubs_are_not_learnt_reported_or_downloaded_twice(account):
    account.add("INBOX.Kalender", [STUB % number for number in range(30)])
    with Proxy(account, hide=["CONDSTORE"]) as proxy:
        assert train(proxy.url).problems == []
        train(proxy.url)
    assert counts() == {"ham": 20, "spam": 20}
    assert proxy.bodies == 70


def test_stubs_in_a_synced_copy_are_not_learnt_but_mail_that_poses_as_one_is(tmp_path):
    posing = b"Received: from elsewhere\n" + STUB % 2
    make_maildir(old_mailbox(tmp_path / "Mail") / ".Contacts", [STUB % 1, posing])
    train(tmp_path / "Mail")
    assert lesson(STUB % 1) is None
    assert lesson(posing) is not None


@pytest.mark.parametrize("item", ["BODY", "UID FETCH"])
def test_messages_that_can_never_be_fetched_are_skipped_with_a_notice(account, item):
    def before(line):
        return item in line and asks_for(line, range(21, 29)) and "NO [UNAVAILABLE] UID FETCH Server error"

    train(account.url)
    account.add("INBOX", [*HAM[:8], SPAM[0], HAM[8]])
    with Proxy(account, before=before) as proxy:
        assert command("sort", proxy.url, "--model", model_file()).count("skipped imap") == 8
        assert command("train", proxy.url, "--model", model_file()).count("/INBOX;UID") == 8
    assert SPAM[0] in account.messages(JUNK)
    assert lesson(HAM[8]) == "weak ham"


def test_five_messages_that_cut_the_connection_are_skipped(account):
    account.add("INBOX", HAM[:6])
    with Proxy(account, before=lambda line: "BODY" in line and asks_for(line, range(21, 26)) and "cut") as proxy:
        assert len(train(proxy.url).problems) == 5
    assert counts() == {"ham": 21, "spam": 20}


@pytest.mark.parametrize("body", [b"BODY[] NIL", b"BODY[] nil", b'BODY[] ""', b"FLAGS ()", None])
def test_a_body_that_is_missing_for_a_moment_is_sorted_later(account, body):
    def before(line):
        return "BODY" in line and (b"* 21 FETCH (UID 21 %s)\r\n" % body if body else b"", "OK done")

    train(account.url)
    account.add("INBOX", SPAM[:1])
    with Proxy(account, before=before) as proxy:
        assert len(sort(proxy.url)[1].problems) == 1
    assert moved(account.url) == 1


@pytest.mark.parametrize("answer", ["cut", "NO [AUTHENTICATIONFAILED] Authentication failed", "BAD Parse error"])
def test_icloud_offers_plain_and_takes_only_login(account, answer):
    with Proxy(account, before=lambda line: line.startswith("AUTHENTICATE") and answer) as proxy:
        assert len(list(open_store(proxy.url, Login(f"echo {TOKEN}")).entries())) == 40


@pytest.mark.parametrize("mechanism", ["LOGIN", "CRAM-MD5"])
def test_a_server_with_only_an_older_mechanism(account, mechanism):
    offer = f"AUTH={mechanism} LOGINDISABLED".encode()
    with Proxy(
        account, ["AUTH=LOGIN", "AUTH=CRAM-MD5"], reply=lambda line: line.replace(b"AUTH=PLAIN", offer)
    ) as proxy:
        open_store(proxy.url, Login(f"echo {TOKEN}"))
    assert f"AUTHENTICATE {mechanism}" in proxy.commands


def test_a_wrong_password_is_tried_in_two_ways_and_no_more(account):
    with Proxy(account) as proxy, pytest.raises(WrongPassword):
        open_store(proxy.url, Login("echo wrong"))
    assert [line.split()[0] for line in proxy.commands if line != "CAPABILITY"] == ["AUTHENTICATE", "LOGIN"]


def test_netease_opens_no_folder_before_id(account):
    def before(line):
        return line.startswith("EXAMINE") and "ID" not in proxy.verbs() and "NO EXAMINE Unsafe Login"

    with Proxy(account, before=before) as proxy:
        train(proxy.url)
    assert counts() == {"ham": 20, "spam": 20}


@pytest.mark.parametrize(
    ("verb", "refusal"),
    [*zip(["NAMESPACE", "AUTHENTICATE", "EXAMINE", "UID MOVE"], TEMPORARY, strict=True), ("UID FETCH", TEMPORARY[0])],
)
def test_a_temporary_refusal_is_waited_out(account, pauses, verb, refusal):
    train(account.url)
    account.add("INBOX", SPAM[:1])
    with Proxy(account, before=refusing(verb, refusal, times=2)) as proxy:
        assert moved(proxy.url) == 1
    assert pauses == [1, 2]


def test_it_backs_off_for_as_long_as_exchange_asks(account, pauses):
    throttled = "BAD Request is throttled. Suggested Backoff Time: 92415 milliseconds"
    with Proxy(account, before=refusing("UID FETCH", throttled, times=1)) as proxy:
        assert train(proxy.url).problems == []
    assert pauses == [92.415]


@pytest.mark.parametrize("refusal", TEMPORARY)
def test_a_busy_server_does_not_blame_the_password(account, refusal):
    with Proxy(account, before=refusing("AUTHENTICATE", refusal)) as proxy, pytest.raises(Unreachable) as caught:
        open_store(proxy.url, Login())
    assert "password" not in str(caught.value)


@pytest.mark.parametrize(
    "namespaces",
    [b'(("INBOX." ".")) (("user." ".")) (("" "."))', b'(("INBOX." "." "X-A" ("b"))) nil (("" "." "X-A" ("b")))'],
)
def test_on_cyrus_a_shared_spam_folder_may_have_no_prefix(server, tmp_path, namespaces):
    def as_cyrus(line):
        shared = b'* LIST () "." Spam\r\n* LIST (\\Junk) "." user.sam.Junk\r\n' * line.endswith(b'"." INBOX\r\n')
        return b"* NAMESPACE %s\r\n" % namespaces if line.startswith(b"* NAMESPACE") else shared + line

    train(old_mailbox(tmp_path / "elsewhere"))
    (account := server.account(folders=())).add("INBOX", SPAM[:1])
    with Proxy(account, reply=as_cyrus) as proxy:
        sort(proxy.url)
    assert account.messages("INBOX.Junk") == SPAM[:1]


def test_a_shared_folder_is_refused_even_by_name(server, tmp_path):
    train(old_mailbox(tmp_path / "elsewhere"))
    (account := server.account("slashed", folders=["Team/Spam"])).add("INBOX", SPAM[:1])
    with Proxy(account, reply=lambda line: line.replace(b" NIL NIL", b' NIL (("Team/" "/"))')) as proxy:
        assert list(sort(proxy.url, junk="Team/Spam")[1].refusals.values()) == [
            "it is among the folders that others share"
        ]
    assert account.messages("INBOX") == SPAM[:1]


@pytest.mark.parametrize(
    ("present", "chosen"),
    [
        (["Shared Folders/Spam"], None),
        (["Other Users/sam/Junk", "Team/Spam"], None),
        (["Spam", "INBOX/Sent"], None),
        (["Junk", "INBOX/Trash"], None),
        (["Spam", "INBOX/Unerwünscht"], "INBOX/Unerwünscht"),
        (["shared/Junk", "Spamverdacht"], "Spamverdacht"),
        (["[Gmail]/Spam"], "[Gmail]/Spam"),
        (["Junk", "Sent", "INBOX/Club"], "Junk"),
    ],
)
def test_in_a_synced_copy_mail_goes_only_where_the_owners_folders_are(tmp_path, present, chosen):
    train(old_mailbox(tmp_path / "elsewhere"))
    root = tmp_path / "Mail"
    for name in ["INBOX", *present]:
        (make_maildir(root / name) / ".uidvalidity").touch()
    (root / "INBOX/new/1.host,U=1").write_bytes(SPAM[0])
    sort(root)
    assert [path.parents[1] for path in root.glob("**/new/*")] == [root / (chosen or "INBOX")]


def test_gmails_views_in_a_synced_copy_are_skipped(tmp_path):
    names = ["INBOX", "[Gmail]/Spam", "[Gmail]/Important", "[Gmail]/Suivis", "[Google Mail]/Todos", "Important"]
    for name, raw in zip(names, HAM, strict=False):
        make_maildir(tmp_path / "Mail" / name, [raw])
    assert folders(train(tmp_path / "Mail")) == dict(zip(names, "ham spam skip skip skip ham".split(), strict=True))


def in_lower_case(line):
    if line.startswith(b"* LIST"):
        return line.replace(b"* LIST", b"* list").replace(b"\\Junk", b"\\junk")
    if line.startswith((b"* NAMESPACE", b"* STATUS")):
        return re.sub(rb"[A-Z]+(?=[ \r])", lambda word: word[0].lower(), line)
    tag, space, rest = line.partition(b" ")
    return tag + space + rest.lower()


def with_names_as_literals(line):
    found = re.fullmatch(rb'(\* LIST .*"\." )(\S+)\r\n', line)
    return b'%s{%d}\r\n%s ("CHILDINFO" ("SUBSCRIBED"))\r\n' % (found[1], len(found[2]), found[2]) if found else line


LEGAL_REPLIES = {
    "lower case": in_lower_case,
    "extension data": lambda line: re.sub(rb"(\* LIST .*)\r", rb'\1 ("OLDNAME" ("a b"))\r', line),
    "literals": with_names_as_literals,
    "brackets in text": lambda line: line.replace(b"UIDs valid", b"UIDs [still] valid"),
    "split search": lambda line: re.sub(rb"\* SEARCH (\d+) ", rb"* SEARCH \1\r\n* SEARCH ", line),
    "others' flags": lambda line: re.sub(rb"\A(\w+ OK Fetch)", rb"* 21 FETCH (FLAGS (\\Deleted))\r\n\1", line),
    "an odd name": lambda line: re.sub(rb"\A(\w+ OK List)", rb"* LIST (\\Noselect) NIL [odd\r\n\1", line),
}


@pytest.mark.parametrize("form", LEGAL_REPLIES)
def test_replies_in_other_legal_forms(account, form):
    with Proxy(account, reply=LEGAL_REPLIES[form]) as proxy:
        assert folders(train(proxy.url)) == {"INBOX": "ham", "INBOX/Werbung": "spam"}
        account.add("INBOX", SPAM[:1])
        assert moved(proxy.url) == 1
        train(proxy.url)
    assert counts() == {"ham": 20, "spam": 21}


def test_yahoo_shows_only_a_folders_newest_and_the_rest_stay_learnt(account):
    train(account.url)
    account.add("INBOX", HAM[:5])
    hiding = Proxy(account, hide=["CONDSTORE"], reply=lambda line: line.replace(b"* SEARCH 1 2 3 4 5 ", b"* SEARCH "))
    with hiding as proxy:
        assert train(proxy.url).folders[0].messages == 20
    assert counts() == {"ham": 25, "spam": 20}


def test_proton_bridges_certificate_is_for_the_number_of_localhost(monkeypatch):
    with dovecot(name="IP:127.0.0.1") as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
        store = open_store(f"imap://pat@slashed@localhost:{server.port}", Login(f"echo {TOKEN}"))
        assert list(store.entries()) == []
