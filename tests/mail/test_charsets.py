import base64
import codecs
from encodings.aliases import aliases

import pytest
from helpers import mail

from nbspam.mail.message import Message
from nbspam.mail.text import to_text

PRIZE = "приз"


def message(content_type, body, subject=b"note"):
    return Message(b"Subject: %s\nContent-Type: %s\n\n%s" % (subject, content_type.encode(), body))


def text(content_type, body):
    return message(content_type, body).content.text.strip()


@pytest.mark.parametrize(
    ("label", "encoding", "written"),
    [
        ("CP932", "cp932", "当選①"),
        ("windows-31j", "cp932", "当選"),
        ("x-sjis", "cp932", "当選"),
        ("cp51932", "euc_jp", "当選"),
        ("iso-2022-jp", "iso2022_jp_ext", "当選ｾｰﾙ"),
        ("iso-2022-jp-2", "iso2022_jp_2", "当選"),
        ("iso-2022-kr", "iso2022_kr", "당첨"),
        ("ks_c_5601-1987", "cp949", "당첨"),
        ("cp949", "cp949", "당첨"),
        ("hz-gb-2312", "hz", "中奖"),
        ("cp936", "gbk", "中奖"),
        ("cp950", "cp950", "中獎"),
        ("ibm850", "cp850", "prêmio"),
        ("cp-850", "cp850", "prêmio"),
        ("IBM437", "cp437", "Glück"),
        ("latin_1", "latin-1", "Glück"),
        ("win-1251", "cp1251", PRIZE),
        ("windows1251", "cp1251", PRIZE),
        ("UTF7", "utf-7", PRIZE),
        ("unicode-1-1-utf-7", "utf-7", "приз 😀"),
        ("utf-32", "utf-32", PRIZE),
        ("utf-16be", "utf-16-be", PRIZE),
        ("koi8-r", "utf-8-sig", PRIZE),
        *[(label, "utf-8", PRIZE) for label in ("zlib", "rot13", "hex", "idna", "unicode_escape", "unknown-8bit")],
    ],
)
def test_a_label_decides_the_charset(label, encoding, written):
    assert to_text(written.encode(encoding), label) == written


def test_any_label_gives_text_that_can_be_encoded_again():
    data = b"+2AA- \x1b.J\x1bNa \x1b$" + bytes(range(256))
    for label in {*aliases, *aliases.values()}:
        assert to_text(data, label).encode()


def test_nothing_is_guessed_from_the_bytes():
    assert to_text(PRIZE.encode(), "iso-8859-1") == PRIZE.encode().decode("cp1252")
    assert to_text(PRIZE.encode("koi8-r")) == "\ufffd" * 4


@pytest.mark.parametrize(
    "head",
    [
        "<meta charset=koi8-r>",
        "<META CHARSET='KOI8-R'/>",
        '<meta content="text/html; charset=koi8-r" http-equiv="Content-Type">',
        "<meta http-equiv=content-type content='text/html;charset = koi8-r'>",
        '<?xml version="1.0" encoding="KOI8-R"?>',
        "<!-- <meta charset=utf-8> --><meta charset=koi8-r>",
        '<meta name=description content="charset=utf-8"><meta charset=nonsense><meta charset=koi8-r>',
        f"<style>{' ' * 3000}</style><meta charset=koi8-r>",
    ],
    ids=range(8),
)
@pytest.mark.parametrize("content_type", ["text/html", "text/html; charset=unknown-8bit", "a/b; name=a.htm"])
def test_html_may_name_its_own_charset(head, content_type):
    assert text(content_type, f"{head}<p>{PRIZE}".encode("koi8-r")) == PRIZE


@pytest.mark.parametrize(
    ("content_type", "inner"), [("text/html; charset=utf-8", "koi8-r"), ("text/html", "utf-16"), ("text/html", "cp037")]
)
def test_the_label_in_html_yields_to_the_parts_and_to_ascii(content_type, inner):
    assert text(content_type, f"<meta charset={inner}>{PRIZE}".encode()) == PRIZE


@pytest.mark.parametrize(
    "content_type",
    [
        "text/plain; charset=(Russian) koi8-r",
        "text/plain; charset (of the text) = koi8-r",
        "text/plain (charset=utf-8); charset=koi8-r",
        "(a (nested \\) one) comment) text/(b)plain; charset=koi8-r",
        'text/plain; charset="koi8\\-r"',
        'text/plain; title="a\\"; charset=utf-8 ("; charset=koi8-r',
        "text/plain; charset*=us-ascii'en'koi8%2Dr",
        "text/plain; charset*=''koi8-r",
        'text/plain; charset*1="8-r"; charset*0=koi',
        "text/plain; charset*0*=''koi; charset*1*=8%2Dr",
        "text/plain;\n\tCHARSET = KOI8-R;",
    ],
)
def test_every_form_of_a_parameter_is_read(content_type):
    assert text(content_type, PRIZE.encode("koi8-r")) == PRIZE


@pytest.mark.parametrize(
    ("parameter", "boundary"),
    [('"a\\b"', "ab"), ('"a\\b"', "a\\b"), ("(c)ab", "ab"), ("a(b)", "a(b)"), ('"a(b)"', "a(b)")],
)
def test_a_boundary_is_found_by_the_standard_or_as_written(parameter, boundary):
    body = f"--{boundary}\nContent-Type: text/html\n\n<b>jackpot</b>\n--{boundary}--"
    assert text(f"multipart/mixed; boundary={parameter}", body.encode()) == "jackpot"


@pytest.mark.parametrize(
    ("content_type", "body", "encoding"),
    [
        ("text/plain; charset=windows-1251", "x", "cp1251"),
        ("text/plain; charset=iso-2022-jp", "x", "iso2022_jp"),
        ("text/html", "<meta charset=koi8-r>", "koi8-r"),
        ("multipart/mixed; boundary=b", "--b\nContent-Type: text/plain; charset=koi8-r\n\nx", "koi8-r"),
        ("multipart/mixed; boundary=b", "--b\n\nx\n--b\nContent-Type: text/html; charset=koi8-r\n\nx", "koi8-r"),
        ("multipart/mixed; boundary=b", "--b\n\nx\n--b\nContent-Type: text/x; charset=koi8-r; name=a\n\nx", "utf-8"),
        ("text/plain; charset=us-ascii", "x", "utf-8"),
        ("text/plain; charset=utf-16", "x", "utf-8"),
    ],
)
def test_a_raw_subject_is_in_the_bodys_charset(content_type, body, encoding):
    subject = PRIZE.encode(encoding) + b" and =?utf-8?b?%s?=" % base64.b64encode("день".encode())
    assert message(content_type, body.encode(), subject).subject == "приз and день"


def test_a_raw_file_name_is_in_its_parts_charset():
    raw = f"Content-Type: text/plain; charset=koi8-r; name={PRIZE}\n\nx".encode("koi8-r")
    assert Message(raw).headers.filename() == PRIZE


def test_a_forwarded_raw_subject_is_in_its_own_bodys_charset():
    inner = f"Subject: {PRIZE}\nContent-Type: text/plain; charset=koi8-r\n\n".encode("koi8-r")
    assert text("message/rfc822", inner) == PRIZE


@pytest.mark.parametrize(
    ("parameters", "body", "expected"),
    [
        ('DelSp="Yes"; Format="Flowed"', "ja \nck \npot", "jackpot"),
        ("format=flowed; delsp=yes", "claim  \njackpot", "claim jackpot"),
        ("format=flowed; delsp=yes", ">> jack \n>> pot", ">> jackpot"),
        ("format=flowed; delsp=yes", "jack \n pot", "jackpot"),
        ("format=flowed; delsp=yes", "> jack \npot", "> jack pot"),
        ("format=flowed; delsp=yes", "jack \n-- \npot", "jack -- pot"),
        ("format=flowed", "jack \npot", "jack pot"),
        ("delsp=yes", "jack \npot", "jack pot"),
    ],
)
def test_flowed_lines_are_joined_only_with_delsp(parameters, body, expected):
    assert text(f"text/plain; {parameters}", body.encode()).split() == expected.split()


def test_flowed_lines_are_joined_after_decoding():
    body = codecs.encode("当 \r\n選".encode(), "base64").decode()
    raw = mail(body, Content_Type="text/plain; format=flowed; delsp=yes", Content_Transfer_Encoding="base64")
    assert Message(raw).content.text == "当選"
