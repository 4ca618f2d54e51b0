"""The built-in knowledge of everyday mail."""

import re
import string

import pytest
from helpers import (
    ROOT,
    SAMPLE,
    delivered,
    indexed,
    learnt,
    mail,
    make_mailbox,
    procmail,
    records,
    refusal,
    run,
    topical_mail,
    trained,
    write_table,
)
from owner import FILED, Home, about, as_written

import nbspam
from nbspam.delivery.judge import Judge
from nbspam.features.extractor import Extractor
from nbspam.kinds.everyday import starter_path
from nbspam.kinds.opinion import StoredTables
from nbspam.mail.message import Message
from nbspam.model.dump import dump
from nbspam.model.file import open_model

# None of the sample is in the built-in counts.
RECEIPT, ESTATE = ((SAMPLE / name).read_bytes() for name in ("ham/07-bookshop-receipt.eml", "spam/02-estate-funds.eml"))
SPAM = [(path.read_bytes(), "spam") for path in sorted((SAMPLE / "spam").iterdir())]
LISTS = [(raw, "ham") for raw in topical_mail("lists", 60)]


@pytest.fixture(scope="module")
def list_reader(tmp_path_factory):
    """The model of someone whose good mail is nothing like a receipt."""
    trained(LISTS + SPAM).save(path := tmp_path_factory.mktemp("lists") / "model")
    return path


def test_a_receipt_that_is_nearer_to_the_owners_spam_is_only_unsure(list_reader):
    for for_many in (False, True):
        judgement = Judge(str(list_reader), for_many=for_many)(RECEIPT)
        assert judgement.verdict.score > judgement.model.thresholds()[1]
        assert re.fullmatch("X-Nbspam: unsure; .*; reason=unfamiliar", judgement.field)
    assert b"Why: it is unfamiliar" in run("explain", "--model", list_reader, stdin=RECEIPT).stdout


def test_it_is_not_used_for_a_text_or_a_table(list_reader, tmp_path):
    text = "Thanks for your order. Keep this receipt if you might want to exchange anything within thirty days."
    table = write_table(tmp_path / "texts.csv", [["text"], [text], [RECEIPT.decode()]])
    assert [row["label"] for row in records("score", table, "--model", list_reader)] == ["spam", "spam"]
    assert nbspam.Filter.load(list_reader).classify(text).label == "spam"


def test_it_gives_way_to_what_the_owner_junks(list_reader):
    spam_filter = nbspam.Filter.load(list_reader)
    swedish = [path.read_bytes() for path in sorted((ROOT / "corpora" / "everyday" / "sv" / "ham").iterdir())]
    assert {spam_filter.classify(raw).label for raw in swedish} == {"unsure"}
    for _ in range(2):
        for raw in swedish[:12]:
            spam_filter.learn(raw.replace(b"Message-ID: <", b"Message-ID: <%d" % _), "spam")
    copies = [re.sub(rb"(?m)^From: .*", b"From: other@example.net", raw) for raw in swedish[:12]]
    assert sum(spam_filter.classify(raw).label == "spam" for raw in copies) >= 9


def in_georgian_letters(label):
    """The made-up German mail, as mail in a language that the built-in counts lack."""
    letters = str.maketrans(string.ascii_lowercase, "".join(map(chr, range(0x10D0, 0x10EA))))
    for number, path in enumerate(sorted((ROOT / "corpora" / "everyday" / "de" / label).iterdir())):
        message = Message(path.read_bytes())
        body = f"{message.subject}\n{message.content.text}".lower().translate(letters)
        raw = mail(body, From=f"{label}@sender{number}.example", Content_Type="text/plain; charset=utf-8")
        yield b"Authentication-Results: mx.example.org; dmarc=pass\n" + raw


@pytest.mark.parametrize("for_many", [False, True])
def test_good_mail_is_not_junked_because_only_spam_has_been_in_its_language(tmp_path, for_many):
    foreign_spam = list(in_georgian_letters("spam"))
    trained(LISTS + SPAM + [(raw, "spam") for raw in foreign_spam]).save(tmp_path / "model")
    judge = Judge(str(tmp_path / "model"), for_many=for_many)
    judgements = list(map(judge, in_georgian_letters("ham")))
    assert [each.field for each in judgements if each.label == "spam"] == []
    assert any("in its language" in (each.verdict.reason or "") for each in judgements)
    assert all(each.field.endswith("reason=unfamiliar") for each in judgements if each.verdict.reason)


def test_spam_in_such_a_language_is_junked_if_it_is_a_near_copy_or_has_not_passed():
    *earlier, last = in_georgian_letters("spam")
    spam_filter = trained(LISTS + SPAM + [(raw, "spam") for raw in earlier])
    assert spam_filter.classify(earlier[0].replace(b"spam@sender", b"other@host")).label == "spam"
    assert spam_filter.classify(last.replace(b"dmarc=pass", b"dmarc=none")).label == "spam"


def test_the_owners_name_in_their_spam_does_not_condemn_a_receipt():
    greeting = b"\n\nDear Quillfeather Marchbanks, quillfeather.marchbanks@example.org\n"
    spam_filter = trained(
        LISTS + [(mail(f"{n}").replace(b"\n\n", greeting) + raw, "spam") for n, (raw, _) in enumerate(SPAM)]
    )
    code = mail(
        "Your verification code is 482913. It expires in 10 minutes. If you did not request it, ignore this email."
    )
    assert spam_filter.classify(code.replace(b"\n\n", greeting)).label != "spam"


@pytest.mark.parametrize("in_bulk", [False, True])
def test_the_owners_address_on_their_spam_does_not_count_against_a_message(in_bulk, tmp_path):
    def to(address, raw):
        return re.sub(rb"(?m)^To: .*", b"To: " + address, raw)

    spam_filter = trained(LISTS + [(to(b"pat@home.example", raw), label) for raw, label in SPAM])
    spam_filter.save(tmp_path / "model")
    model = open_model(str(tmp_path / "model"))
    extractor, tables = Extractor(model.kind.feature_spec), StoredTables(model.statistics, in_bulk)
    to_owner, to_another = (
        model.kind.everyday.score(tables, extractor.vector(Message(to(address, RECEIPT))))
        for address in (b"pat@home.example", b"sam@away.example")
    )
    assert to_owner == pytest.approx(to_another)


def test_forgetting_is_exact(list_reader, tmp_path):
    def everyday_lines():
        spam_filter.save(tmp_path / "model")
        return [line for line in dump(open_model(str(tmp_path / "model"))) if line.startswith("everyday")]

    spam_filter = nbspam.Filter.load(list_reader)
    before = everyday_lines()
    spam_filter.learn(RECEIPT, "spam")
    assert everyday_lines() != before
    spam_filter.forget(RECEIPT)
    assert everyday_lines() == before


def test_with_an_empty_junk_folder_it_trains_and_junks_plain_spam(tmp_path):
    home = Home(tmp_path, LISTS)
    assert b"built-in knowledge" in run("train", home.inbox).stdout
    assert [home.deliver(raw)[1] for raw in (RECEIPT, topical_mail("lists", 61)[-1])] == [False, False]
    home.put(ESTATE)
    assert [row["moved"] for row in records("sort", home.inbox) if row["label"] == "spam"] == [True]
    [found] = records("explain", stdin=ESTATE)
    assert found["opinion"] == "everyday"
    assert sum(each["contribution"] for each in found["features"]) == pytest.approx(found["score"])
    assert "too little training" in nbspam.Filter.load().classify("Dear friend, I have funds for you").reason


def test_with_an_empty_junk_folder_a_short_note_is_not_junked_for_one_phrase(tmp_path):
    Home(tmp_path, LISTS).train()
    note = mail("( see attached file : rota . xls )", "rota for july 12 , 2000")
    [found] = records("explain", stdin=note)
    assert found["label"] == "unsure"
    assert sum(each["contribution"] for each in found["features"]) == pytest.approx(found["score"])


def test_without_spam_it_does_not_learn_plain_spam_in_the_inbox_as_ham(tmp_path):
    home = Home(tmp_path, [*LISTS, (ESTATE, "ham")])
    home.train()
    assert home.label_of(ESTATE) == ""
    home.put(lottery := (SAMPLE / "spam" / "20-lottery.eml").read_bytes())
    home.train()
    assert home.label_of(lottery) == ""


def test_blocked_mail_does_not_make_up_the_spam_that_a_model_needs(tmp_path):
    home = Home(tmp_path, LISTS)
    run("block", "news@shop.example")
    home.train()
    for number in range(20):
        home.deliver(about(number, 0, From="news@shop.example"))
    home.train()
    assert home.deliver(ESTATE)[1]


@pytest.mark.parametrize("options", [["--kind", "bernoulli"], ["--features", "text"]])
def test_other_models_still_need_spam(tmp_path, options):
    assert "only one class" in refusal("train", Home(tmp_path, LISTS).inbox, *options)


def test_an_unnoticed_false_alarm_brings_no_more(tmp_path):
    home = Home(tmp_path, FILED)
    home.train()
    passed = {"Authentication_Results": "mx.example.org; dmarc=pass", "From": "shop@shop.example"}
    first, second = (
        about(seed, 0.75, **passed) + b"Weekly notes from the walnut harbour violin club\n" for seed in "ab"
    )
    before = nbspam.Filter.load().classify(second).score
    assert home.deliver(first)[1]
    home.train()
    assert learnt(home.model)["spam"] == 61
    assert nbspam.Filter.load().classify(second).score == pytest.approx(before, abs=0.02)


def test_unfamiliar_mail_in_the_inbox_is_not_taken_for_missed_spam(tmp_path):
    home = Home(tmp_path, LISTS + SPAM)
    home.train()
    home.deliver(RECEIPT)
    home.train()
    assert records("info")[0]["recent"]["presumed_missed"] == 0


def test_the_expected_catch_leaves_out_spam_that_is_too_like_everyday_mail(tmp_path):
    def expected_catch(spam):
        trained(LISTS + spam).save(path := tmp_path / f"model-{len(spam)}")
        return open_model(str(path)).calibration.expected_catch

    receipts = sorted((ROOT / "corpora" / "everyday" / "en" / "ham").glob("a-*"))[:32]
    assert expected_catch(SPAM + [(path.read_bytes(), "spam") for path in receipts]) < 0.7 * expected_catch(SPAM)


def test_the_starter_does_not_take_a_mailing_lists_footer_for_spam():
    footer = (
        b"\n" + b"_" * 47 + b"\ndevel mailing list\ndevel@lists.example\nhttp://lists.example/mailman/listinfo/devel\n"
    )
    assert (
        records("score", "--model", "starter", stdin=mail("That works for me, thanks.") + footer)[0]["label"] == "ham"
    )


def test_the_starter_has_no_message_and_names_nobody():
    model = open_model(starter_path())
    lines = [line.split(" ", 6) for line in dump(model)]
    features = [fields for fields in lines if fields[0] == "feature"]
    assert (ROOT / "models" / "starter.joblib").stat().st_size <= 4_000_000
    assert not {"message", "conversation", "sender"} & {fields[0] for fields in lines}
    assert min(int(fields[2]) + int(fields[3]) for fields in features) >= 3
    assert [fields[6] for fields in features if "@" in fields[6] and "shape:" not in fields[6]] == []
    words = {word for fields in features for word in re.findall("[a-z]+", fields[6].lower())}
    assert words.isdisjoint(["harris", "biden", "kamala", "obama", "david", "smith", "mohammed"])
    assert [records("score", "--model", "starter", stdin=raw)[0]["label"] for raw in (RECEIPT, ESTATE)] == [
        "ham",
        "spam",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("spam", "catch"), [(None, 0.9), (5, 0.55), (0, 0.25)])
def test_strangers_good_mail_is_not_junked(corpora, tmp_path, spam, catch):
    stream = [(as_written(raw), label) for raw, label in indexed(corpora / "nvdimm" / "index")[:3000]]
    first_spam = [each for each in stream[:1500] if each[1] == "spam"]
    filed = [each for each in stream[:1500] if each[1] == "ham"] + first_spam[::-1][:spam]
    run("train", make_mailbox(tmp_path / "Maildir", filed))
    strangers = [raw for index in (corpora / "everyday" / "test").glob("*/index") for raw, _ in indexed(index)]
    judge = Judge(None, for_many=True)
    junked = [label for raw, label in stream[1500:] if judge(raw).label == "spam"]
    assert len(strangers) == 498
    assert sum(judge(raw).label == "spam" for raw in strangers) <= 7
    assert junked.count("ham") <= 0.002 * sum(label == "ham" for _, label in stream[1500:])
    assert junked.count("spam") >= catch * sum(label == "spam" for _, label in stream[1500:])


@pytest.mark.slow
def test_procmail_delivers_receipts_to_the_inbox_and_spam_to_junk(corpora, tmp_path):
    stream = indexed(corpora / "nvdimm" / "index")
    run("train", inbox := make_mailbox(tmp_path / "Maildir", stream[:1500]))
    recipe = run("recipe", "procmail").stdout.decode()
    receipts = indexed(corpora / "everyday" / "test" / "receipts" / "index")
    for raw, _ in receipts:
        procmail(recipe, tmp_path, raw)
    assert len(delivered(inbox)) == len(receipts)
    for raw in [raw for raw, label in stream[1500:] if label == "spam"][:40]:
        procmail(recipe, tmp_path, raw)
    assert len(delivered(inbox / ".Junk")) >= 36
