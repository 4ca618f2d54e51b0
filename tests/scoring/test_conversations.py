"""The owner's conversations are never junked."""

import base64

import pytest
from helpers import mail, mbox, records, run
from owner import Home, about

import nbspam

OWNER, FRIEND = "Reader <reader@example.org>", "friend@example.net"
FORWARDED = "mx.example.org; spf=fail smtp.mailfrom=example.net; dkim=pass header.d=example.net"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    to = f'"Friend, A" <{FRIEND}>, reader@example.org'
    home.put(mail(From=OWNER, To=to, Cc="colleague@example.net", Message_ID="<sent@example.org>"), "Sent Items", "S")
    home.train()
    return home


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"In_Reply_To": "<sent@example.org>"}, b"reply"),
        ({"References": "<sent@example.org>\n <later@example.com>"}, b"reply"),
        ({"From": "A Friend <FRIEND@Example.NET>"}, b"correspondent"),
        ({"From": "colleague@example.net (At work)"}, b"correspondent"),
        ({"From": FRIEND, "Authentication_Results": FORWARDED}, b"correspondent"),
        ({}, None),
        ({"In_Reply_To": "<other@example.org>"}, None),
        ({"From": f'"{FRIEND}" <forger@example.com>'}, None),
        ({"From": OWNER}, None),
        ({"From": OWNER, "In_Reply_To": "<sent@example.org>"}, None),
        ({"From": FRIEND, "Authentication_Results": "mx.example.org; dmarc=fail header.from=example.net"}, None),
        ({"From": FRIEND, "Received_SPF": "Fail (not permitted)"}, None),
        ({"In_Reply_To": "<sent@example.org>", "Authentication_Results": "mx.example.org; spf=fail"}, None),
    ],
)
def test_spammy_mail_is_unsure_only_if_it_belongs_to_a_conversation(home, headers, reason):
    field = home.stamped(about("quoted", 1, **headers)).partition(b"\n")[0]
    assert field.startswith(b"X-Nbspam: unsure;" if reason else b"X-Nbspam: spam;")
    assert field.partition(b"reason=")[2] == (reason or b"")


def test_every_way_of_judging_gives_the_reason(home, tmp_path):
    raw, model = about("quoted", 1, From=FRIEND), ["--model", home.model]
    reason = nbspam.Filter.load(home.model).classify(raw).reason
    assert "you have written to" in reason
    assert reason.encode() in run("explain", *model, stdin=raw).stdout
    assert records("score", *model, stdin=raw)[0]["reason"] == reason
    run("restore", stdin=run("dump", *model).stdout)
    done = run("classify", "--exit-status", stdin=raw, status=2)
    assert done.stderr == b""


def test_good_mail_from_a_correspondent_is_plain_ham(home):
    field = home.stamped(about("news", 0, From=FRIEND)).partition(b"\n")[0]
    assert field.startswith(b"X-Nbspam: ham;")
    assert b"reason" not in field


def bounce(returned, encoding="7bit", **headers):
    header = f"From: {OWNER}\nmessage-id:\n {returned}\n".encode()
    part = base64.encodebytes(header) if encoding == "base64" else header
    fields = {"From": "MAILER-DAEMON", "Content_Type": "multipart/report; boundary=r"} | headers
    text = about("bounce", 1).partition(b"\n\n")[2].decode()
    last = f"Content-Type: text/rfc822-headers\nContent-Transfer-Encoding: {encoding}\n\n{part.decode()}"
    return mail(f"--r\n\n{text}--r\n{last}--r--", **fields)


@pytest.mark.parametrize(
    "details", [{}, {"encoding": "base64"}, {"Authentication_Results": "mx.example.org; spf=fail; dmarc=fail"}]
)
@pytest.mark.parametrize(("returned", "label"), [("<sent@example.org>", "unsure"), ("<forged@example.org>", "spam")])
def test_a_bounce_of_the_owners_message_is_an_answer(home, details, returned, label):
    raw = bounce(returned, **details)
    assert home.stamped(raw).startswith(f"X-Nbspam: {label};".encode())
    assert records("score", "--model", home.model, stdin=mbox([raw, raw]))[0]["label"] == label


def write_to(home, address, subject="note", **headers):
    headers = {"From": OWNER, "To": address, "Message_ID": "<written@example.org>"} | headers
    home.put(mail("Hello.", subject, **headers), "Sent", "S")
    home.train()


@pytest.mark.parametrize(
    "details",
    [
        {"Auto_Submitted": "auto-replied"},
        {"X_Autoreply": "yes"},
        {"Content_Type": "multipart/report; report-type=disposition-notification"},
        {"subject": "Unsubscribe"},
        {"subject": "Re: remove me"},
    ],
)
def test_a_vacation_reply_or_a_request_to_unsubscribe_protects_nobody(tmp_path, details):
    write_to(home := Home(tmp_path), FRIEND, **details)
    assert home.deliver(about("offer", 1, From=FRIEND, In_Reply_To="<written@example.org>"))[1]


@pytest.mark.parametrize("answers", [{}, {"In_Reply_To": "<written@example.org>"}])
def test_junking_a_correspondent_ends_their_protection_until_the_owner_writes_again(tmp_path, answers):
    write_to(home := Home(tmp_path), FRIEND)
    path, is_junked = home.deliver(about("first", 1, From=FRIEND, **answers))
    assert not is_junked
    home.move(path, "Junk")
    home.train()
    assert home.deliver(about("second", 1, From=FRIEND, **answers))[1]
    run("train", home.inbox, "--rebuild")
    assert home.deliver(about("third", 1, From=FRIEND, **answers))[1]
    write_to(home, FRIEND, Message_ID="<again@example.org>")
    run("restore", stdin=run("dump").stdout)
    assert not home.deliver(about("fourth", 1, From=FRIEND, **answers))[1]


@pytest.mark.parametrize(
    "details",
    [
        {"From": "Kim via Club <club@example.net>"},
        {"From": "club@example.net", "List_Post": "<mailto:club@example.net>"},
        {"From": "club@example.net", "To": "club@example.net", "List_Id": "<club.example.net>"},
    ],
)
def test_a_post_to_a_list_does_not_protect_its_other_writers(tmp_path, details):
    write_to(home := Home(tmp_path), "club@example.net")
    assert home.deliver(about("post", 1, **details))[1]
    assert not home.deliver(about("answer", 1, In_Reply_To="<written@example.org>", **details))[1]


@pytest.mark.parametrize(
    ("subject", "address"),
    [("Unsubstantiated charge", FRIEND), ("Pension opt-out form", FRIEND), ("Monday", "annual-leave@example.net")],
)
def test_a_letter_that_only_sounds_like_unsubscribing_counts(tmp_path, subject, address):
    write_to(home := Home(tmp_path), address, subject)
    assert not home.deliver(about("answer", 1, From=address))[1]


@pytest.mark.parametrize(
    ("headers", "ending"),
    [
        ({"In_Reply_To": "<sent@example.org>", "Authentication_Results": "mx.example.org; dmarc=fail"}, b""),
        ({}, b"Message-ID: &lt;sent@example.org&gt;<br>"),
        ({}, b"Message-Id: sent@example.org\n"),
    ],
)
def test_bounces_of_other_shapes_are_answers(home, headers, ending):
    assert b"reason=reply" in home.stamped(about("failure", 1, From="postmaster@example.net", **headers) + ending)


def test_a_forger_who_quotes_a_message_id_gains_nothing(home):
    raw = about("quoted", 1, Authentication_Results="mx.example.org; dmarc=fail") + b"Message-ID: <sent@example.org>"
    assert home.stamped(raw).startswith(b"X-Nbspam: spam;")
