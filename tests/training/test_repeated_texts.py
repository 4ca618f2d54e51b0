"""Texts that share no words can only be caught by a filter that has learnt one of their repeats."""

import random

import pytest
from helpers import mail, make_mailbox, records, run, write_table

from nbspam.model.file import open_model

CHANCE = random.Random(0)
TEXTS = [
    (label, " ".join("".join(CHANCE.choices("bcdfghklmnp", k=8)) for _ in range(12))) for label in ["ham", "spam"] * 20
]


def as_table(path, times):
    return write_table(path.with_suffix(".csv"), TEXTS * times)


def as_mail(path, times):
    numbered = enumerate(TEXTS * times)
    return make_mailbox(path, [(mail(text, Message_ID=f"<{number}@b>"), label) for number, (label, text) in numbered])


def train(store, model, *options):
    run("train", store, "--model", model, *options)
    return records("info", "--model", model)[0]["tested"]


@pytest.mark.parametrize("store", [as_table, as_mail])
@pytest.mark.parametrize("options", [[], ["--features", "text"], ["--kind", "multinomial"]], ids=str)
def test_each_text_is_tested_once_and_before_its_repeats(tmp_path, store, options):
    tested = train(store(tmp_path / "store", 10), tmp_path / "model", *options)
    assert 10 <= tested["spam"] <= 20
    assert tested["caught"] == 0


@pytest.mark.parametrize(("store", "features"), [(as_table, "mail"), (as_table, "text"), (as_mail, "mail")])
def test_repeats_that_come_later_move_neither_the_estimate_nor_the_thresholds(tmp_path, store, features):
    model = tmp_path / "model"
    tested = train(store(tmp_path / "store", 1), model, "--features", features)
    thresholds = open_model(str(model)).thresholds()
    assert train(store(tmp_path / "store", 5), model) == tested
    assert open_model(str(model)).thresholds() == thresholds


def test_a_body_is_a_repeat_under_any_subject_and_in_any_case(tmp_path):
    copies = [
        (mail(spelt(text), f"note {number}"), label)
        for number, spelt in enumerate([str.lower, str.upper, str.title])
        for label, text in TEXTS
    ]
    assert train(make_mailbox(tmp_path / "Maildir", copies), tmp_path / "model")["spam"] <= 20


def test_too_few_texts_are_given_as_the_reason_for_no_estimate(tmp_path):
    done = run("train", write_table(tmp_path / "table.csv", TEXTS[:6] * 20))
    assert b"Too few of its messages differ" in done.stdout
