"""Each command's options take effect, and its figures stand under the right headings."""

import json
import re

import pytest
from helpers import HAM_MESSAGE, SAMPLE, mail, make_mailbox, make_maildir, sample

import nbspam

SPAM_FILE = SAMPLE / "try" / "invoice-scam.eml"


def test_train_counts_what_is_new_and_what_moved(printed, tmp_path):
    mailbox = make_mailbox(tmp_path / "Maildir", sample()[29:34])
    assert "Learnt 5 new messages." in printed("train", mailbox)


def test_of_two_copies_that_appear_together_spam_loses(printed, tmp_path):
    ham = make_maildir(tmp_path / "good", [HAM_MESSAGE, mail("lunch")])
    spam = make_maildir(tmp_path / "bad", [HAM_MESSAGE, mail("jackpot")])
    printed("train", "--ham", ham, "--spam", spam)
    assert nbspam.Filter.load().messages == {"ham": 2, "spam": 1}


def test_learn_with_json_reads_the_files_given(printed, model):
    assert json.loads(printed("learn", "--as", "spam", SPAM_FILE, "--model", model, "--json"))["learnt"] == 1


def test_score_takes_thresholds(printed, sample_model):
    assert printed("score", SPAM_FILE, "--model", sample_model, "--spam-threshold", 999).startswith("unsure\t")


def test_explain_puts_each_feature_on_its_own_side(printed, sample_model):
    table = printed("explain", SPAM_FILE, "--model", sample_model)
    for_spam, _, for_ham = table.partition("Signs of spam")[2].partition("Signs of ham")
    assert set(re.findall(r"  ([-+])\d\.\d\d", for_spam)) == {"+"}
    assert set(re.findall(r"  ([-+])\d\.\d\d", for_ham)) == {"-"}


def test_audit_shows_as_many_as_are_asked_for(printed, mailbox):
    assert len(printed("audit", mailbox, "-n", 3, "--json").splitlines()) == 3


def test_the_histogram_counts_each_side_in_its_own_column(printed, tmp_path):
    mailbox = make_mailbox(tmp_path / "Maildir", sample()[:40])
    histogram = printed("evaluate", mailbox, "--method", "kfold", "--folds", 2).partition("Score from")[2]
    rows = re.findall(r"(?m)^ *-?\d+\.\d +(\d+)[ █#]+(\d+)", histogram)
    assert [sum(map(int, column)) for column in zip(*rows, strict=True)] == [32, 8]


def test_a_recipe_files_spam_in_the_folder_given(printed, tmp_path):
    assert f"{tmp_path}/Maildir/.Rubbish/" in printed("recipe", "procmail", "--junk", "Rubbish")


@pytest.mark.parametrize(("agent", "sees_it"), [("procmail", False), ("maildrop", True), ("sieve", True)])
def test_a_rule_uses_an_encoded_word_only_if_the_agent_decodes_it(printed, tmp_path, agent, sees_it):
    examples = [mail(number, "=?utf-8?q?invoice?=", From="pat@shop.example") for number in range(4)]
    among = make_maildir(tmp_path / "among", [mail(number) for number in range(20)])
    options = ["--among", among, "--folder", "x", "--format", agent, "--json"]
    rules = printed("suggest-rule", make_maildir(tmp_path / "examples", examples), *options)
    assert ("subject word invoice" in rules) == sees_it
