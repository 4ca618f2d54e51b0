import json
import random

import pytest
from helpers import ROOT, extractor, html_mail, identity_of, indexed, mail, run, sample
from hypothesis import given
from hypothesis import strategies as st

from nbspam.features.extractor import Extractor
from nbspam.features.vector import key_of
from nbspam.features.vectorizer import vectorize
from nbspam.features.words import stemmer
from nbspam.mail.message import Message

CASES = ROOT / "tests" / "cases"


def words(raw, **settings):
    return extractor(features="text", **settings).names(Message(raw))


def features(raw):
    return extractor().names(Message(raw))


def test_the_textbook_sample_matches_exactly(corpora):
    printed = run("tokens", "--features", "text", corpora / "textbook" / "pipeline-input.txt").stdout.decode()
    assert printed.split() == (corpora / "textbook" / "pipeline-output.txt").read_text().split()


@pytest.mark.parametrize("case", (CASES / "expected.jsonl").read_text().splitlines(), ids=lambda line: line[10:40])
def test_awkward_messages(case):
    case = json.loads(case)
    raw = (CASES / case["file"]).read_bytes()
    for found, prefix in ((set(words(raw)), ""), (set(features(raw)), "mail_")):
        assert found >= set(case.get(f"{prefix}has", ()))
        assert found.isdisjoint(case.get(f"{prefix}lacks", ()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$100 EC2 running", "dollarnumb ecnumb run"),
        ("see https://a.example/x?y=1, or WWW.b.example.", "see httpaddr or httpaddr"),
        ("write to <first.last+tag@mail.example.org> @home", "write to emailaddr home"),
        ("скидка σοφία сор", "скидка σοφία сор"),
        ("скидкa рaypal", "скидка paypal"),
        ("发票咨询 http://a.example/中文", "发票 票咨 咨询 httpaddr 中文"),
        ("할인쿠폰 ฟรี", "할인 인쿠 쿠폰 ฟร รี"),
        ("हिन्दी cafe\u0301", "हिन्दी café"),
        ("🅵🆁🅴🅴 ⓒⓐⓢⓗ brand™ ja\u2060ck\ufe0fpot", "free cash brand jackpot"),
        ("v\u0336i\u0336p\u0336 lօan", "vip loan"),
        ("a" * 65 + " short", "short"),
    ],
)
def test_words(text, expected):
    assert words(mail(text, subject="")) == expected.split()


def test_stemmers():
    raw = mail("Häusern generously", subject="")
    assert words(raw, stemmer="none") == ["häusern", "generously"]
    assert words(raw, stemmer="german")[0] == "haus"
    assert words(raw, stemmer="nltk") == words(raw) == ["häusern", "gener"]


def test_porter_agrees_with_nltk(corpora):
    vocabulary = {word for raw, _ in indexed(corpora / "enron1" / "index")[:600] for word in words(raw, stemmer="none")}
    ours, reference = stemmer("porter"), stemmer("nltk")
    assert len(vocabulary) > 5000
    assert sum(ours(word) != reference(word) for word in vocabulary) <= 2


@pytest.mark.parametrize(
    "block",
    [
        "-----BEGIN PGP MESSAGE-----\n\n{line}\n{line}\nwalnutAB\n=harb\n-----END PGP MESSAGE-----",
        "> {line}\n> {line}\n> walnut==",
        "begin 644 pgp\nM86)C9&5F9VAI:FML;6YO<'%R<W1U=G=X>7I!0D-$149'2$E*2TQ-3D]045)3\n`\nend",
    ],
)
def test_encoded_blocks_are_not_words(block):
    line = "".join(random.Random(1).choices("abcdXYZ019+/", k=64))
    found = words(mail(f"claim\n{block.format(line=line)}\n\njackpot", subject=""))
    assert set(found) - {"begin", "end", "pgp", "messag"} == {"claim", "jackpot"}


def test_mail_features_name_their_origin():
    raw = mail(
        '--b\nContent-Type: text/html\n\n<p>Buy NOW!</p><a href="http://evil.example/login/x">bank.example</a>'
        '<img src="http://cdn.example/a.png"><i hidden>x</i>\n'
        "--b\nContent-Type: application/zip\nContent-Disposition: attachment;\n"
        " filename*0*=utf-8''%D1%81%D1%87%D0%B5%D1%82; filename*1=.zip\n\nAAAA\n--b--",
        subject="Cheap",
        Content_Type="multipart/mixed; boundary=b",
        Authentication_Results="mx.example.org; spf=fail smtp.mailfrom=a.example; dkim=none",
        Received="from relay.example ([192.0.2.7]) by mx.example.org id 4XYZ; Thu, 1 Jan 2026 00:00:00 +0000",
    )
    assert set(features(raw)) >= {
        *("bui now", "raw:NOW!", "subject:cheap", "from:@example.com", "link:evil.example", "link:path:login"),
        *("html:link-names-another-host", "html:image-only", "html:hidden:removed", "image:cdn.example"),
        *("attachment:application/zip", "attachment:.zip", "attachment:name:счет", "received:192.0.2"),
        "authentication-results:spf=fail",
    }


def test_a_link_within_one_site_names_no_other_host():
    raw = html_mail('<a href="https://click.bank.co.uk/x">www.bank.co.uk</a>')
    assert "html:link-names-another-host" not in features(raw)


@pytest.mark.parametrize(
    "field",
    """Status X-Status X-Keywords X-UID X-TUID X-Mozilla-Status2 X-Gmail-Labels X-Spam-Flag X-Rspamd-Action X-Bogosity
    X-Nbspam X-Microsoft-Antispam X-DSPAM-Result X-MS-Exchange-Organization-SCL Content-Length Delivery-Date""".split(),
)
def test_fields_that_leak_the_label_leave_no_feature(field):
    assert features(f"{field}: junk\n".encode() + mail()) == features(mail())


@pytest.mark.parametrize("field", "X-Ham-Report x-ham-status X-Example-Ham X-Mox-Reason X-GND-Status".split())
def test_a_verdict_on_good_mail_leaves_no_feature(field):
    assert features(f"{field}: no bad signals\n".encode() + mail()) == features(mail())


def test_a_field_with_ham_inside_a_word_is_no_verdict():
    assert "x-durham-office:west" in features(b"X-Durham-Office: west\n" + mail())


@pytest.mark.parametrize("tag", ["[SPAM]", "***SPAM***", "*****SPAM*****", "[Spam?]", "{Spam}", "[SPAM 7.5]"])
def test_subject_tags_are_dropped(tag):
    tagged, plain = mail(subject=f"{tag} offer"), mail(subject="offer")
    assert features(tagged) == features(plain)
    assert identity_of(tagged) == identity_of(plain)


def test_a_list_named_after_spam_keeps_its_tag():
    assert "spambay" in features(mail(subject="[Spambayes] news"))


def test_spamassassins_wrapper_is_taken_off():
    inner = mail("claim the jackpot")
    wrapped = mail(
        f"--b\n\nSpam detection software\n--b\nContent-Type: message/rfc822; x-spam-type=original\n\n"
        f"{inner.decode()}\n--b--",
        Content_Type="multipart/mixed; boundary=b",
    )
    assert features(wrapped) == features(inner)
    assert identity_of(wrapped) == identity_of(inner)


def test_dates_leave_no_feature():
    def dated(date):
        return features(mail(Date=date, Received=f"by mx.example; {date}", X_Queued=f"relay; {date}"))

    assert dated("Thu, 1 Jan 2026 00:00:00 +0000") == dated("Mon, 22 Jul 2002 13:45:10 -0700 (PDT)")


@pytest.mark.parametrize("kind", ["adaptive", "multinomial"])
def test_names_and_both_extractors_agree(kind):
    plain = extractor(kind=kind)
    bulk = Extractor(plain.spec, in_bulk=True, cache_bytes=20_000)
    for raw, _ in sample():
        message, expected = Message(raw), {}
        for key in map(key_of, plain.names(message)):
            expected[key] = expected.get(key, 0) + 1 if kind == "multinomial" else 1
        for vector in (plain.vector(message), bulk.vector(message)):
            assert dict(zip(vector.keys, vector.values or [1] * len(vector.keys), strict=True)) == expected


@given(st.text(), st.text(), st.booleans())
def test_any_text_gives_names_that_match_their_keys(subject, body, as_html):
    message = Message(mail(body, subject, Content_Type="text/html" if as_html else "text/plain"))
    assert set(map(key_of, extractor().names(message))) == set(extractor().vector(message).keys)


def test_vocabulary_limits():
    documents = [["a", "a", "b"], ["b", "c"], ["b", "a", "d"]]
    vocabulary, matrix = vectorize(documents)
    assert vocabulary.features == list("abcd")
    assert matrix.toarray().tolist() == [[2, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 1]]
    assert vectorize(documents, min_df=2, binary=True)[1].toarray().tolist() == [[1, 1], [0, 1], [1, 1]]
    assert vectorize(documents, max_size=1)[0].features == ["b"]
    assert vocabulary.indices(["d", "z", "a", "d"]) == [3, 0, 3]


def test_a_names_key_never_changes():
    assert [key_of("offer"), key_of("link:shop.example"), key_of("click here")] == [
        0x9E81127B4154F682,
        0x6A3B401C8C540C31,
        0xFCD6E0DC46CE0286,
    ]
