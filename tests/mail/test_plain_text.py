import pytest
from helpers import extractor, identity_of, sample

import nbspam
from nbspam.mail.message import Message


def words(raw):
    return extractor(features="text", stemmer="none").names(Message(raw))


@pytest.mark.parametrize("form", [str, str.encode])
@pytest.mark.parametrize(
    "text",
    [
        "URGENT: you have won",
        "URGENT: you have won\n\nCall: now",
        "To: all staff, the lift is out",
        "Date: Friday at eight",
        "From Monday we open late\nCome along\n",
        "Hi-Fi: half price\r\n\r\nToday only",
    ],
)
def test_text_that_begins_like_a_header_keeps_every_word(text, form):
    assert words(form(text)) == "".join(each if each.isalpha() else " " for each in text.lower()).split()


def test_a_str_needs_a_whole_header_to_be_mail_and_bytes_do_not():
    forwarded = "Subject: meter\nplease see below\ncc : anna\nthanks"
    assert words(forwarded) == "subject meter please see below cc anna thanks".split()
    assert Message(forwarded.encode()).subject == Message("Subject: meter\n\nplease").subject == "meter"


@pytest.mark.parametrize(
    "raw", [b"Subject: only", b"From: a@example.com", b"Date: today\n\nbody", b"X-Loop: a\n\nbody"]
)
def test_the_barest_mail_is_still_mail(raw):
    assert len(Message(raw).headers.fields) == 1


def test_mail_is_the_same_message_as_str_or_bytes():
    for raw, _ in sample():
        text = raw.decode("utf-8", "surrogateescape")
        assert identity_of(text) == identity_of(raw)
        assert words(text) == words(raw)


def test_short_texts_are_each_a_message_however_they_are_saved():
    spam_filter = nbspam.Filter()
    assert [spam_filter.learn(text, "spam") for text in ("WIN: a car", b"WIN: a boat", "half \ud83d")] == [True] * 3
    assert not spam_filter.learn(b"\xef\xbb\xbfWIN: a car\r\n", "spam")
    assert spam_filter.forget("WIN: a boat")
    assert spam_filter.messages["spam"] == 2
