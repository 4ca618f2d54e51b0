"""What `doctor`, `info` and `train` say of a filter that is at work."""

import os

import pytest
from helpers import NBSPAM, missing, records, run
from owner import Home, about

from nbspam.model.file import open_model
from nbspam.model.writing import write_model
from nbspam.scoring.figures import Share
from nbspam.setup.doctor import examine


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    home.train()
    return home


def findings(home):
    return {check: (status, detail) for check, status, detail in examine(str(home.model), False, [NBSPAM])}


def failures(home):
    return {check: detail for check, (status, detail) in findings(home).items() if status == "failure"}


def test_wilsons_interval():
    assert Share(0, 1100).interval() == pytest.approx((0, 0.00348), abs=1e-5)
    assert Share(81, 263).interval() == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_recent_mail_is_reported_with_intervals(home):
    for number in range(20):
        home.deliver(about(f"good{number}", 0))
        home.deliver(about(f"bad{number}", 1))
    missed, _ = home.deliver(about("missed", 0))
    home.train()
    home.move(missed, "Junk")
    said = b"caught 20 of 21 spam and junked 0 of 20 good messages"
    for command in (["train", home.inbox], ["info"]):
        assert said + b". Its catch is probably 77-100%." in b" ".join(run(*command).stdout.split())
    assert said.decode() in findings(home)["catch"][1]
    assert records("info")[0]["recent"]["caught"] == 20
    assert failures(home) == {}


def test_a_falling_catch_fails(home):
    missed = [home.deliver(about(f"missed{number}", 0.4))[0] for number in range(40)]
    for path in missed:
        home.move(path, "Junk")
    home.train()
    assert "caught 0 of 40" in failures(home)["catch"]


def test_a_threshold_above_most_spam_fails(home):
    run("train", home.inbox, "--spam-threshold", 500)
    assert "--spam-threshold auto" in failures(home)["threshold"]


def test_new_mail_without_our_header_fails(home):
    for number in range(6):
        home.put(about(number, 0))
    assert "none of the latest 6" in failures(home)["delivery"]
    home.train()
    assert "none of the latest 6" in failures(home)["delivery"]
    home.deliver(about("filtered", 0))
    assert not failures(home)


@pytest.mark.parametrize(
    ("before", "is_shadowed"),
    [(":0\n$DEFAULT\n", True), (":0 c\nbackup/\n", False), (":0\n* ^To:.*club\n{\n:0\n.Club/\n}\n", False)],
)
def test_a_recipe_below_a_rule_for_all_mail_fails(home, tmp_path, before, is_shadowed):
    (tmp_path / ".procmailrc").write_text(f"{before}\n:0fw\n| {NBSPAM} classify\n")
    assert ("delivery" in failures(home)) == is_shadowed


def test_roots_model_for_another_users_mail_fails(home):
    if os.geteuid():
        missing("needs root")
    os.chown(home.inbox, 1234, 1234)
    assert "user 1234, cannot read it" in failures(home)["permissions"]


def test_other_libraries_than_those_of_training_are_pointed_out(home):
    assert findings(home)["libraries"][0] == "ok"
    model = open_model(str(home.model))
    model.libraries["libxml2"] = "2.9.14"
    write_model(model, str(home.model))
    status, detail = findings(home)["libraries"]
    assert status == "warning"
    assert "libxml2 2.9.14" in detail


def test_mail_that_sort_has_judged_needs_no_header(home):
    for number in range(6):
        home.put(about(number, 0))
    run("sort", home.inbox)
    assert not failures(home)
