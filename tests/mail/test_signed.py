"""Opaque S/MIME. All of this mail is made up."""

import base64
import subprocess

import pytest
from helpers import mail, program

from nbspam import limits
from nbspam.mail.budget import Budget
from nbspam.mail.message import Message
from nbspam.mail.mime import signed_content

ENTITY = b"Content-Type: text/html\r\n\r\n<p>" + b"some words " * 2_000 + b"jackpot</p>\r\n"
# Signed data of indefinite length, up to the first piece of its content.
OPENING = bytes.fromhex("3080 06092a864886f70d010702 a080 3080 020101 3100 3080 06092a864886f70d010701 a080 2480")


@pytest.fixture(scope="module")
def cms(tmp_path_factory):
    folder, openssl = tmp_path_factory.mktemp("smime"), program("openssl")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=made-up -keyout key -out certificate"
    subprocess.run([openssl, *request.split()], cwd=folder, check=True, capture_output=True)

    def cms(content, options="-sign -nodetach"):
        keys = "-recip certificate" if "-encrypt" in options else "-signer certificate -inkey key"
        command = [openssl, *f"cms -binary -outform DER {options} {keys}".split()]
        return subprocess.run(command, input=content, cwd=folder, check=True, capture_output=True).stdout

    return cms


def wrapped(encoded, content_type="application/pkcs7-mime; smime-type=signed-data"):
    return mail(base64.encodebytes(encoded).decode(), Content_Type=content_type, Content_Transfer_Encoding="base64")


def words(raw):
    return Message(raw).content.text.split()


@pytest.mark.parametrize("options", ["", "-stream", "-nocerts -noattr", "-md sha512 -keyid"])
def test_the_signed_text_is_read_and_nothing_else(cms, options):
    assert words(wrapped(cms(ENTITY, f"-sign -nodetach {options}"))) == ["some", "words"] * 2_000 + ["jackpot"]


@pytest.mark.parametrize("content_type", ["Application/X-PKCS7-MIME", "application/octet-stream; name=SMIME.P7M"])
def test_under_its_other_types(cms, content_type):
    assert "jackpot" in words(wrapped(cms(ENTITY), content_type))


def test_signed_twice_and_given_a_footer_by_a_list(cms):
    parts = b"--b\n%s\n--b\n\nfooter\n--b--" % wrapped(cms(wrapped(cms(ENTITY))))
    assert words(mail(parts.decode(), Content_Type="multipart/mixed; boundary=b"))[-2:] == ["jackpot", "footer"]


def test_a_message_that_is_cut_short_is_read_as_far_as_it_goes(cms):
    assert words(wrapped(cms(ENTITY)[:1_000]))[:2] == ["some", "words"]


@pytest.mark.parametrize(
    ("content", "options"), [(ENTITY, "-encrypt"), (ENTITY, "-sign"), (b"%PDF-1.7 jackpot", "-sign -nodetach")]
)
def test_what_holds_no_readable_mail_stays_an_attachment(cms, content, options):
    message = Message(wrapped(cms(content, options)))
    assert message.content.text == ""
    assert message.content.attachments == [message.root]


def test_a_signed_report_keeps_its_own_identity(cms):
    report = b"Content-Type: message/rfc822; x-spam-type=original\r\n\r\n" + mail(subject="inner")
    assert Message(wrapped(cms(report))).subject == "note"


def test_each_piece_is_paid_for():
    content = signed_content(OPENING + b"\x04\x01a" * 10_000, Budget(110 * limits.ASN1_VALUE))
    assert content == b"a" * 100
