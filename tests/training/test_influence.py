"""No handful of labels moves the filter far, and a run of real corrections does."""

import random

import pytest
from helpers import indexed, mail, trained
from owner import as_written

import nbspam
from nbspam.mail.message import Message
from nbspam.model.file import open_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stream(corpora):
    return [(as_written(raw), label) for raw, label in indexed(corpora / "spamassassin" / "index-shuffled")[:3000]]


def side(messages, wanted):
    return [raw for raw, label in messages if label == wanted]


def count(spam_filter, messages, label="spam"):
    return sum(spam_filter.classify(raw).label == label for raw in messages)


def calibrated(messages):
    (spam_filter := trained(messages)).classify(b"")
    return spam_filter


@pytest.mark.parametrize("size", [400, 2000])
def test_ten_spams_that_are_called_ham_cost_little_catch(stream, size, tmp_path):
    spam_filter, spam = calibrated(stream[:size]), side(stream[2000:], "spam")
    spam_filter.save(tmp_path / "before")
    before = count(spam_filter, spam[10:])
    for raw in spam[:10]:
        spam_filter.learn(raw, "ham")
        assert spam_filter.classify(raw).label == "ham"
    spam_filter.save(tmp_path / "after")
    first, second = (open_model(str(tmp_path / name)).thresholds()[1] for name in ("before", "after"))
    assert second == pytest.approx(first, abs=0.3)
    after = count(spam_filter, spam[10:])
    print(f"{size} learnt, ten spams called ham: of {len(spam) - 10} spam, {before} caught and then {after}")
    assert after >= 0.92 * before


@pytest.mark.parametrize("size", [400, 2000])
def test_five_good_messages_that_are_called_spam_bring_no_false_alarms(stream, size):
    spam_filter, ham = calibrated(stream[:size]), side(stream[2000:], "ham")
    before = count(spam_filter, ham[5:])
    for raw in ham[:5]:
        spam_filter.learn(raw, "spam")
        assert spam_filter.classify(raw).label == "spam"
    after = count(spam_filter, ham[5:])
    print(f"{size} learnt, five good messages called spam: of {len(ham) - 5} ham, {before} junked and then {after}")
    assert after <= before + 1


@pytest.mark.parametrize("text", ["letters", "prose"])
def test_four_huge_messages_that_are_called_ham_bring_no_false_alarms(stream, corpora, text):
    spam_filter, ham = calibrated(stream[:1000]), side(stream[1000:], "ham")
    before = count(spam_filter, ham)
    prose = [Message(raw).content.text for raw, _ in indexed(corpora / "enron2" / "index")[:1600]]
    for number in range(4):
        letters = "".join(random.Random(number).choices("abcdefghijklmnopqrstuvwxyz ", k=440_000))
        spam_filter.learn(mail(letters if text == "letters" else " ".join(prose[number::4])), "ham")
    assert count(spam_filter, ham) <= before


@pytest.mark.parametrize("label", ["ham", "spam"])
def test_a_run_of_corrections_teaches_a_new_kind_of_mail(stream, corpora, label):
    spam_filter, by_sender = calibrated(stream[:2000]), {}
    for raw, _ in indexed(corpora / "everyday" / "test" / "newsletters" / "index"):
        by_sender.setdefault(Message(raw).headers.raw(b"from").rpartition(b"@")[2], []).append(raw)
    senders = list(by_sender.values())
    others = [raw for each in senders[40:] for raw in each]
    before = count(spam_filter, others, label)
    assert before < 0.3 * len(others)
    for each in senders[:40]:
        for raw in each[:2]:
            spam_filter.learn(raw, label)
            spam_filter.classify(b"")
    after = count(spam_filter, others, label)
    print(f"40 senders called {label}: of {len(others)} from other senders, {before} were {label} and then {after}")
    assert after > 0.5 * len(others)


def test_a_new_user_over_a_base_has_few_false_alarms(corpora, tmp_path):
    trained([each for name in ("enron2", "enron3") for each in indexed(corpora / name / "index")]).save(
        tmp_path / "base"
    )
    own = indexed(corpora / "enron1" / "index")
    ham = side(own[500:2500], "ham")
    for learnt in (0, 50, 500):
        spam_filter = nbspam.Filter.load(tmp_path / "none", base=tmp_path / "base")
        for raw, label in own[:learnt]:
            spam_filter.learn(raw, label)
        assert count(spam_filter, ham) <= 0.003 * len(ham)
