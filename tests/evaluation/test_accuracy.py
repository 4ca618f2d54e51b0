"""The figures of docs/accuracy.md, as bounds."""

import base64
import html
import random
import re
from functools import cache, partial

import numpy as np
import pytest
from helpers import indexed, make_mailbox, records, trained
from sklearn.metrics import roc_auc_score

import nbspam
from nbspam.evaluation.metrics import area_above_roc, reliability, spam_missed
from nbspam.evaluation.protocols import Trial
from nbspam.mail.message import Message
from nbspam.mail.text import to_text

STREAMS = {
    "spamassassin/index": 0.038,
    "spamassassin/index-shuffled": 0.027,
    "enron1/index": 0.060,
    "enron2/index": 0.017,
    "enron3/index": 0.016,
}
pytestmark = pytest.mark.slow


def catch(spam_filter, spam):
    return 100 * np.mean([spam_filter.classify(raw).label == "spam" for raw in spam])


def halves(index):
    messages = indexed(index)
    return messages[: len(messages) // 2], messages[len(messages) // 2 :]


@pytest.fixture(scope="module")
def held_out(corpora):
    """Half the SpamAssassin corpus, a filter trained on it, and the other half's spam."""
    first, second = halves(corpora / "spamassassin" / "index-shuffled")
    return first, trained(first), [raw for raw, label in second if label == "spam"]


def flipped(messages, seed=0):
    wrong = set(random.Random(seed).sample(range(len(messages)), 20))
    other = {"ham": "spam", "spam": "ham"}
    return [(raw, other[label] if index in wrong else label) for index, (raw, label) in enumerate(messages)], wrong


@pytest.mark.parametrize(("stream", "target"), STREAMS.items())
def test_online_ranking(corpora, stream, target):
    [result] = records("evaluate", corpora / stream)
    print(stream, result["one_minus_roca_percent"], result["one_minus_roca_interval"])
    assert result["one_minus_roca_percent"] <= target


def test_false_alarms_catch_and_calibration(corpora):
    results = [records("evaluate", corpora / stream, "--method", "holdout")[0] for stream in list(STREAMS)[1:]]
    ham, spam = ([result["confusion"][label] for result in results] for label in ("ham", "spam"))
    print(ham, spam, [result["calibration_error"] for result in results])
    assert sum(sum(row.values()) for row in ham) == 8092
    assert sum(row["spam"] for row in ham) <= 8
    assert np.mean([row["spam"] / sum(row.values()) for row in spam]) >= 0.88
    assert max(result["calibration_error"] for result in results) <= 0.02


@pytest.mark.parametrize(("size", "false_alarms", "accuracy"), [(500, 10, 93), (2000, 4, 97)])
def test_a_small_vocabulary_keeps_near_the_budget(corpora, size, false_alarms, accuracy):
    [result] = records("evaluate", corpora / "spamassassin" / "index-shuffled", "--method", "holdout", "--select", size)
    assert result["confusion"]["ham"]["spam"] <= false_alarms
    assert result["accuracy_percent"] > accuracy


def test_audit_finds_flipped_labels(corpora, tmp_path):
    messages, wrong = flipped(indexed(corpora / "spamassassin" / "index-shuffled"))
    suspects = records("audit", make_mailbox(tmp_path / "Maildir", messages), "-n", 40)
    with_wrong_label = {messages[index][0] for index in wrong}
    found = sum((tmp_path / suspect["path"]).read_bytes() in with_wrong_label for suspect in suspects)
    print(f"audit found {found} of 20")
    assert found >= 17


def test_flipped_labels_cost_little(held_out):
    messages, clean, spam = held_out
    before, after = catch(clean, spam), catch(trained(flipped(messages)[0]), spam)
    print(f"catch {before:.1f}%, and {after:.1f}% with 20 labels flipped")
    assert before - after <= 5


def test_a_list_post_that_is_wrongly_called_spam_does_not_condemn_its_list(corpora):
    first, second = halves(corpora / "spamassassin" / "index-shuffled")
    spam_filter = trained(flipped(first, seed=2)[0])
    assert sum(spam_filter.classify(raw).label == "spam" for raw, label in second if label == "ham") <= 4


def rebuilt(raw, prose, way):
    """The spam as HTML, with the prose added in one way."""
    message = Message(raw)
    pages = [part for part in message.root.walk() if part.content_type == "text/html"]
    markup = [to_text(part.body(2**22), part.headers.charset()) for part in pages]
    page = markup[0] if markup else f"<pre>{html.escape(message.content.text)}</pre>"
    extra = {"hidden": '<div style="display:none">{}</div>', "visible": "<p>{}</p>"}.get(way, "")
    parts = [("plain", prose)] * (way == "alternative") + [("html", page + extra.format(html.escape(prose)))]
    head = re.sub(rb"(?im)^content-.*\n(?:[ \t].*\n)*", b"", raw.partition(b"\n\n")[0] + b"\n")
    layout = b"--b\nContent-Type: text/%s; charset=utf-8\nContent-Transfer-Encoding: base64\n\n%s\n"
    body = b"".join(layout % (kind.encode(), base64.encodebytes(text.encode())) for kind, text in parts)
    return head + b"Content-Type: multipart/alternative; boundary=b\n\n" + body + b"--b--\n"


def test_unseen_prose_does_not_save_spam(held_out):
    messages, spam_filter, spam = *held_out[:2], held_out[2][:300]
    texts = [Message(raw).content.text.split() for raw, label in messages[:1000] if label == "ham"]
    prose = random.Random(0).choices([" ".join(words[:300]) for words in texts if len(words) >= 300], k=len(spam))
    caught = {
        way: catch(spam_filter, [rebuilt(raw, words, way) for raw, words in zip(spam, prose, strict=True)])
        for way in ("none", "hidden", "alternative", "visible")
    }
    print(caught)
    assert min(caught["hidden"], caught["alternative"]) >= max(caught["none"], catch(spam_filter, spam)) - 3


@pytest.mark.parametrize(("kind", "target"), [("adaptive", 96), ("multinomial", 90), ("dcm", 90)])
def test_sorting_four_classes(corpora, kind, target):
    messages = [
        (raw, label if label == "spam" else owner)
        for owner in ("enron1", "enron2", "enron3")
        for raw, label in indexed(corpora / owner / "index")[:1200]
    ]
    spam_filter = trained(messages[::2], kind=kind)
    verdicts = [(spam_filter.classify(raw).probabilities, label) for raw, label in messages[1::2]]
    accuracy = 100 * np.mean([max(shares, key=shares.get) == label for shares, label in verdicts])
    print(f"{kind}: {accuracy:.1f}%")
    assert accuracy >= target


def test_other_scripts_rank_as_well(corpora):
    """English respelt in Cyrillic, or with one or two unspaced ideographs a word."""

    @cache
    def respelt(word, script):
        if script == "cyrillic":
            return "".join(chr(0x430 + ord(letter) - ord("a")) for letter in word.strip()) + " "
        chance = random.Random(word.strip())
        return "".join(chr(0x4E00 + chance.randrange(3000)) for _ in range(1 + (len(word) > 4)))

    def in_script(script, raw):
        return (
            b"Subject:" + re.sub("[a-z]+ ?", lambda word: respelt(word[0], script), raw[8:].decode("latin-1")).encode()
        )

    def error(convert):
        first, second = (
            [(convert(raw), label) for raw, label in half[:1500]] for half in halves(corpora / "enron2" / "index")
        )
        spam_filter = trained(first)
        scores = [spam_filter.classify(raw).score for raw, _ in second]
        return 100 * (1 - roc_auc_score([label == "spam" for _, label in second], scores))

    english = error(bytes)
    for script in ("cyrillic", "chinese"):
        other = error(partial(in_script, script))
        print(f"{script}: {other:.4f}; English: {english:.4f}")
        assert other <= 2 * english


def test_metrics_against_worked_values():
    spam, ham = np.array([1.0, 2, 3, 4]), np.array([0.0, 0.5, 1, 2.5])
    area, low, high = area_above_roc(spam, ham)
    assert low < area == pytest.approx(100 * (1 - roc_auc_score([1] * 4 + [0] * 4, [*spam, *ham])))
    assert area < high < 100
    assert spam_missed(spam, ham, 0.001) == 50
    assert spam_missed(spam, ham, 0.25) == 25
    trials = [Trial(0, label, nbspam.Verdict("unsure", 0, {"spam": 0.75})) for label in ("spam", "ham")]
    assert [values.tolist() for values in reliability(trials)] == [[0.75], [0.5], [2]]
