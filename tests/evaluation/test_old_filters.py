import pytest
from helpers import make_mailbox, topical_mail
from hosted import command, rows_of

from nbspam.stores.marks import header_marks, verdicts_in


@pytest.mark.parametrize(
    ("header", "verdicts"),
    [
        (b"X-Bogosity: Spam, tests=bogofilter, spamicity=1.0\n", {"bogofilter": "spam"}),
        (b"x-bogosity: No, tests=bogofilter\r\n", {"bogofilter": "ham"}),
        (b"X-Spam-Status:\n\tYes, score=9\nX-Bogosity: Unsure\n", {"SpamAssassin": "spam", "bogofilter": "unsure"}),
        (b"X-Spam-Status: Yes, score=9\nX-Spam-Status: No, score=0\n", {"SpamAssassin": "spam"}),
        (b"X-Spam-Status: Nothing\nX-Old-X-Bogosity: Spam\n\nX-Bogosity: Spam\n", {}),
    ],
)
def test_verdicts_in_a_header(header, verdicts):
    assert verdicts_in(header_marks(b"Subject: x\n" + header + b"\nbody\n")) == verdicts


def test_the_old_filter_beside_ours(tmp_path):
    # The first ten of each class came before the old filter did.
    said = {"spam": [b"Ham"] * 2 + [b"Unsure"] + [b"Spam"] * 17, "ham": [b"Spam"] + [b"Ham"] * 19}
    labelled = [
        (field + raw, label)
        for label, topic in (("spam", "spam"), ("ham", "work"))
        for field, raw in zip(
            [b""] * 10 + [b"X-Bogosity: %s\n" % word for word in said[label]], topical_mail(topic, 30), strict=True
        )
    ]
    options = make_mailbox(tmp_path / "Maildir", labelled), "--method", "kfold", "--disagreements"
    summary, *differing = rows_of("evaluate", *options)
    old, ours = {"missed": 3, "false_alarms": 1, "unsure": 1}, {"missed": 0, "false_alarms": 0, "unsure": 0}
    assert summary["old_filters"] == [{"name": "bogofilter", "spam": 20, "ham": 20, "old": old, "nbspam": ours}]
    assert sorted((row["label"], row["old_verdict"], row["path"][-14:-9]) for row in differing) == [
        ("ham", "spam", "00010"),
        ("spam", "ham", "00010"),
        ("spam", "ham", "00011"),
        ("spam", "unsure", "00012"),
    ]
    lines = [line.split() for line in command("evaluate", *options).splitlines()]
    assert ["Spam", "missed,", "of", "20", "3", "0"] in lines
    assert sum("(bogofilter)" in line for line in lines) == 4
