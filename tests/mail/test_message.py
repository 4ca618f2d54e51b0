import base64
import email

import pytest
from helpers import extractor, html_mail, mail, sample
from hypothesis import given
from mangling import SAVED_ANOTHER_WAY, mail_like

from nbspam.mail import mime
from nbspam.mail.identity import identity
from nbspam.mail.message import Message, canonical

EXTRACTOR = extractor()


def view(raw):
    message = Message(raw)
    return EXTRACTOR.names(message), identity(message.root), message.arrival()


def visible(raw):
    return Message(raw).content.text.split()


@pytest.mark.parametrize("save", SAVED_ANOTHER_WAY.values(), ids=SAVED_ANOTHER_WAY)
def test_a_message_saved_another_way_is_the_same(save):
    for raw, _ in sample():
        assert view(save(raw)) == view(raw)


@given(mail_like.map(lambda raw: b"Subject: s\n" + raw.replace(b"\r", b"")))
def test_delivery_changes_neither_tokens_nor_identity(raw):
    arrived = b"From a@example.com Thu Jan  1 00:00:00 2026\nX-Nbspam: ham; p=0.0\n" + raw + b"\n"
    assert view(arrived.replace(b"\n", b"\r\n")) == view(raw)


def test_text_parts_match_the_standard_librarys(corpora):
    """The stdlib keeps list footers in base64 and padding in soft breaks, so a few broken messages may differ."""

    def texts(parts):
        return [body.split() for kind, body in parts if kind in ("text/plain", "text/html") and body and body.strip()]

    def differs(path):
        raw = canonical(path.read_bytes())
        ours = [(part.content_type, part.body(2**30)) for part in mime.parse(raw).walk() if not part.children]
        theirs = [
            (part.get_content_type(), part.get_payload(decode=True)) for part in email.message_from_bytes(raw).walk()
        ]
        return texts(ours) != texts(theirs)

    assert {path.stem for path in corpora.glob("mime-fixtures/**/*.eml") if differs(path)} == {
        *("example13", "raw_email_incorrect_header", "multipart_report_multiple_status", "008")
    }
    different = sum(map(differs, corpora.glob("spamassassin/*/*")))
    assert different <= 3


@pytest.mark.parametrize(
    "hidden",
    [
        '<span style="visibility:hidden">{}</span>',
        '<span style="FONT-SIZE: 1px">{}</span>',
        '<span style="font-size:0"><b style="font-size:2em">{}</b></span>',
        '<span style="font:0/0 serif">{}</span>',
        '<span style="opacity:0">{}</span>',
        '<span style="color:transparent">{}</span>',
        '<font color="#FFFFFF">{}</font>',
        '<table bgcolor="#102030"><tr><td><span style="color:rgb(16,32,50)">{}</span></td></tr></table>',
        '<div style="max-height:0;overflow:hidden">{}</div>',
        '<div style="position:absolute;left:-9999px">{}</div>',
        '<div style="display:/**/none !important"><p style="display:block">{}</p></div>',
        "<div hidden>{}</div>",
        '<p id="x">{}</p><style>/* c */ h1, #x {{ display: none }}</style>',
        '<style media="all">.a {{display:none!important}}</style><p class=a style="display:block">{}</p>',
        '<p style="opacity:0%">{}</p>',
        '<p style="color:#ffffff00">{}</p>',
        '<p style="transform:scale(0)">{}</p>',
        '<p style="position:absolute;clip:rect(0,0,0,0)">{}</p>',
        '<p style="background:#fff none;color:#fff">{}</p>',
        "<title>{}</title>",
        "<template><p>{}</p></template>",
    ],
)
def test_hidden_text_is_left_out(hidden):
    assert visible(html_mail("<p>claim</p>" + hidden.format("walnut") + "<p>jackpot</p>")) == ["claim", "jackpot"]


@pytest.mark.parametrize(
    "shown",
    [
        '<style>@media (max-width:600px) {.m {display:none}}</style><p class="m">jackpot</p>',
        '<style media="print">.m {display:none}</style><p class="m">jackpot</p>',
        '<style>@media screen {.m {display:block!important}}</style><p class="m" style="display:none">jackpot</p>',
        '<style>.m {display:none} @media (min-width:1px) {.m {display:block}}</style><p class="m">jackpot</p>',
        "<style>.never p {display:none}</style><p>jackpot</p>",
        "<!-- <style>p {display:none}</style> --><p>jackpot</p>",
        '<div style="font-size:0"><font size=3>jackpot',
        "<style>* {background:#000}</style><font color=white>jackpot",
        "<style>:root {background:#000}</style><font color=white>jackpot",
        "<body bgcolor=blue link=white><a href=x>jackpot",
        '<style>.a {display:block!important}</style><p class=a style="display:none">jackpot',
        '<style>.a {display:none} .b {display:block}</style><p class="b a">jackpot',
        '<table><tr><td style="height:1px;overflow:hidden">jackpot',
        '<span style="text-indent:-999px;left:-999px;position:static">jackpot',
        '<p title="<style>p{display:none}</style>">jackpot',
        '<p style="mso-hide:all">jackpot</p>',
        '<p style="visibility:hidden"><b style="visibility:visible">jackpot</b></p>',
        '<table><tr><td bgcolor="navy"><font color="white">jackpot</font></td></tr></table>',
        '<div style="background:url(a.png)"><font color="white">jackpot</font></div>',
        '<style>td .b {background:#00f}</style><p class="b" style="color:#fff">jackpot</p>',
        '<p style="height:0">jackpot</p>',
        'jack<span style="display:none"> x </span><madeup>pot</madeup>',
        "<b>" * 3000 + "<p>jackpot</p>",
    ],
)
def test_text_that_some_screen_shows_counts(shown):
    assert visible(html_mail(shown)) == ["jackpot"]


@pytest.mark.parametrize(
    ("html", "expected"), [("<p>jackpot</p>", ["jackpot"]), ("<img src=a>", []), (" ", ["walnut"])]
)
def test_only_the_alternative_that_is_shown_counts(html, expected):
    body = f"--b\n\nwalnut\n--b\nContent-Type: text/html\n\n{html}\n--b--"
    assert visible(mail(body, Content_Type="multipart/alternative; boundary=b")) == expected


def test_a_footer_after_base64_is_not_decoded():
    body = base64.b64encode(b"claim jackpot").decode() + "\n-- \nlist footer here"
    assert visible(mail(body, Content_Transfer_Encoding="base64")) == ["claim", "jackpot"]


def test_a_body_without_its_blank_line_is_read():
    assert visible(b"Subject: s\nclaim the jackpot\n") == ["claim", "the", "jackpot"]


@pytest.mark.parametrize(
    "raw",
    [
        b"Subject: s\njackpot\nhttp://a.example/",
        b"broken line\nSubject: s\nContent-Transfer-Encoding: base64\n\namFja3BvdA==",
        mail(
            "--xy\nContent-Transfer-Encoding: base64\n\namFja3BvdA==", Content_Type="multipart/mixed; boundary=xy (c)"
        ),
        mail("--xy\nX: y\n\njackpot", Content_Type="multipart/mixed; boundary*0=x; boundary*1=y"),
        mail("<b>jackpot</b>", Content_Type="text/html, charset=utf-8"),
        mail("jackpot", Content_Type="text/plain; charset=iso-2022-kr"),
        mail("ICBqYWNrcG90\n-- \nlist footer", Content_Transfer_Encoding="base64"),
        html_mail(f'<img src="data:image/png;base64,{"A" * 5_000_000}">jackpot'),
    ],
    ids=range(8),
)
def test_broken_or_bloated_mail_still_shows_its_text(raw):
    assert visible(raw)[0] == "jackpot"


@pytest.mark.parametrize("kind", ["text/plain", "text/html", "text/csv; name=a.csv"])
def test_a_pitch_after_huge_text_parts_is_read(kind):
    huge = f"--b\nContent-Type: {kind}\n\n{'some words ' * 900_000}\n"
    assert (
        visible(mail(f"{huge * 3}--b\n\njackpot\n--b--", Content_Type="multipart/mixed; boundary=b"))[-1] == "jackpot"
    )
