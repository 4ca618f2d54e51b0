"""The default kind's second opinion."""

import random

import pytest
from helpers import in_format_1, indexed, records, run, stored, trained
from owner import Home, about

from nbspam.mail.message import Message
from nbspam.model.dump import dump
from nbspam.model.file import open_model

ROUTES = {
    "ham": {
        "From": "friend@example.net",
        "X_Mailer": "Mutt",
        "Organization": "Rowing club",
        "To": "reader@example.org",
    },
    "spam": {"From": "deals@example.biz", "X_Mailer": "Blaster", "X_Priority": "1 (Highest)", "To": "undisclosed:;"},
}
FILED = [
    (about(f"{label}{n}", n % 6 / 10 + 0.5 * (label == "spam"), **ROUTES[label]), label)
    for n in range(80)
    for label in ROUTES
]
PADDED = about("padded", 0, **ROUTES["spam"])


def test_good_words_do_not_save_spam_and_explain_says_why(tmp_path):
    trained(FILED).save(path := tmp_path / "model")
    [padded], [plain] = (
        records("explain", "-n", 1000, "--model", path, stdin=raw)
        for raw in (PADDED, about("plain", 1, **ROUTES["ham"]))
    )
    assert padded["label"] == "spam"
    assert padded["opinion"] == "envelope"
    assert plain["opinion"] == "message"
    assert padded["baseline"] + sum(each["contribution"] for each in padded["features"]) == pytest.approx(
        padded["score"]
    )
    assert all(":" in each["feature"] for each in padded["features"])
    assert records("score", "--model", path, stdin=PADDED)[0]["score"] == pytest.approx(padded["score"])


def test_an_envelope_that_tells_nothing_is_not_used(tmp_path):
    same_route = [(about(f"{label}{n}", label == "spam"), label) for n in range(80) for label in ROUTES]
    assert stored(trained(same_route), tmp_path).statistics.envelope_shift == float("inf")


def test_forgetting_is_exact(tmp_path):
    def envelope_lines():
        return [line for line in dump(stored(spam_filter, tmp_path)) if line.startswith("envelope")]

    spam_filter = trained(FILED)
    before = envelope_lines()
    spam_filter.learn(PADDED, "ham")
    assert envelope_lines() != before
    spam_filter.forget(b"Received: from elsewhere.example.net\n" + PADDED)
    assert envelope_lines() == before


def test_a_model_of_format_1_lacks_it_until_it_is_rebuilt(tmp_path):
    home = Home(tmp_path, FILED)
    home.train()
    in_format_1(home.model)
    before = open_model(str(home.model)).statistics
    assert records("explain", stdin=PADDED)[0]["opinion"] == "message"
    after = home.train().model.statistics
    assert after.messages == before.messages
    assert after.totals == before.totals
    run("train", home.inbox, "--rebuild")
    assert records("explain", stdin=PADDED)[0]["opinion"] == "envelope"


@pytest.mark.slow
def test_real_spam_padded_with_the_recipients_own_words_is_mostly_caught(corpora):
    messages = indexed(corpora / "spamassassin" / "index-shuffled")
    spam_filter, chance = trained(messages[:1500]), random.Random(0)
    texts = [Message(raw).content.text.split()[:300] for raw, label in messages[:1000] if label == "ham"]
    prose = [" ".join(words).encode() for words in texts if len(words) == 300]
    spam = [raw for raw, label in messages[1500:2500] if label == "spam" and not Message(raw).root.children]
    plain, padded = (
        sum(spam_filter.classify(raw + b"\n" + pad * chance.choice(prose)).label == "spam" for raw in spam)
        for pad in (False, True)
    )
    print(f"of {len(spam)} spam, {plain} caught as they are and {padded} with the recipient's words")
    assert padded >= 0.7 * plain
