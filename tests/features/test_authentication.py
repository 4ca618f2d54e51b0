"""Reading the receiving server's results."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbspam.features.origin import Origin
from nbspam.mail.message import Message

OURS, RECEIVED = "Authentication-Results: mx.example.org; ", "Received: from a.example by b.example\n"


def result(fields, sender="pat@mail.shop.co.uk"):
    return Origin(Message(f"{fields}\nFrom: {sender}\nSubject: note\n\nhello\n".encode())).authentication()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (RECEIVED.strip(), "none"),
        (OURS + "none", "none"),
        ("Authentication-Results: bimi.icloud.com; none\nAuthentication-Results: dmarc.icloud.com; dmarc=fail", "fail"),
        (OURS + "dmarc=pass", "pass"),
        (OURS + "DMARC = Pass (p=reject) header.from=mail.shop.co.uk", "pass"),
        (OURS + "dmarc=pass header.from=other.example", "none"),
        (OURS + "dkim=pass header.d=shop.co.uk; dmarc=fail", "fail"),
        (OURS + "dkim=pass header.i=@news.shop.co.uk; spf=fail smtp.mailfrom=forwarder.example", "pass"),
        (OURS + "dkim=pass header.d=other.co.uk", "none"),
        (OURS + "dkim=pass header.d=other.co.uk; spf=softfail", "fail"),
        (OURS + "dkim=fail; spf=pass smtp.mailfrom=bounce@shop.co.uk", "pass"),
        (OURS + "spf=pass smtp.mailfrom=list.example; dkim=fail", "fail"),
        (OURS + "spf=fail smtp.mailfrom=dmarc=pass@evil.example", "fail"),
        (OURS + 'spf=fail smtp.mailfrom="a; dmarc=pass b"@evil.example', "fail"),
        (OURS + "spf=fail (a (nested); dmarc=pass ) smtp.mailfrom=evil.example", "fail"),
        (OURS + "spf=pass smtp.mailfrom=dmarc=fail@shop.co.uk", "pass"),
        (OURS + "arc=pass (i=1 dmarc=fail); dmarc=pass", "pass"),
        ("Authentication-Results: spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=shop.co.uk;dmarc=none", "pass"),
        ("Authentication-Results: spf=none smtp.mailfrom=a.example; compauth=fail reason=001", "fail"),
        ("Received-SPF: fail (forwarded)\n" + OURS + "dkim=pass header.i=@shop.co.uk; spf=fail", "pass"),
        ("Received-SPF: Pass (mailfrom) envelope-from=a@shop.co.uk; helo=a\n" + RECEIVED + OURS + "dkim=fail", "pass"),
        ("Received-SPF: Softfail (mailfrom) envelope-from=a@shop.co.uk", "fail"),
        (OURS + "spf=fail\n" + OURS + "dkim=pass header.d=shop.co.uk", "pass"),
        (OURS + "spf=fail\nAuthentication-Results: evil.example; dmarc=pass", "fail"),
        (OURS + "spf=fail\n" + RECEIVED + OURS + "dmarc=pass", "fail"),
        (OURS + "dmarc=pass\n" + RECEIVED + "Authentication-Results: list.example; dmarc=fail", "pass"),
        (OURS + "spf=fail\nReceived-SPF: pass envelope-from=a@shop.co.uk", "fail"),
    ],
)
def test_only_the_receiving_servers_results_count(fields, expected):
    assert result(fields) == expected


@given(st.text('abc ;=()"\\@.', max_size=30))
def test_nothing_in_a_quoted_envelope_sender_turns_a_failure_into_a_pass(text):
    quoted = (text + "; dmarc=pass " + text).replace("\\", "\\\\").replace('"', '\\"')
    assert result(f'{OURS}spf=fail smtp.mailfrom="{quoted}"@evil.example') == "fail"
