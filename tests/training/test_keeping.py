"""An acknowledged lesson stays, a forgotten one goes, and learning never stops."""

import os
import random
import shutil

import pytest
from helpers import identity_of, learnt, mail, refusal, run, teach
from mangling import damages
from owner import FILED, Home, about

import nbspam
from nbspam.model import log
from nbspam.model.file import open_file
from nbspam.training import train
from nbspam.training.repair import undo

SECRET = mail("the walnut is under the marmot", Message_ID="<secret@example.com>", From="zebedee@example.net")


@pytest.fixture
def home(tmp_path):
    (home := Home(tmp_path)).train()
    return home


def beside(home, ending):
    return home.model.with_name(home.model.name + ending)


def damage(path, at=30_000):
    path.write_bytes(damages(path.read_bytes(), at, random.Random(0))["noise"])


def empty_junk(home, leaving=3):
    for path in sorted((home.inbox / ".Junk" / "cur").iterdir())[leaving:]:
        path.unlink()


def files_with(home, word):
    return [path.name for path in home.model.parent.rglob("*") if path.is_file() and word in path.read_bytes()]


@pytest.mark.parametrize("has_spare", [True, False])
@pytest.mark.parametrize("at", [0, 30_000])
def test_a_rebuild_of_a_damaged_model_has_its_guard_and_can_be_undone(home, has_spare, at):
    if not has_spare:
        beside(home, ".spare").unlink()
    damage(home.model, at)
    empty_junk(home)
    assert "would leave 3 spam where the model has 60" in refusal("train", home.inbox, "--rebuild")
    assert b"`nbspam undo`" in run("train", home.inbox, "--rebuild", "--force").stdout
    assert undo(str(home.model)).message_counts() == {"ham": 60, "spam": 60}


def test_a_ruined_model_never_replaces_a_sound_previous_one(home):
    home.train(rebuild=True)
    previous = beside(home, ".previous").read_bytes()
    for path in (home.model, beside(home, ".spare")):
        path.write_bytes(b"\0" * 5000)
    assert b"undo" not in run("train", home.inbox, "--rebuild").stdout
    assert beside(home, ".previous").read_bytes() == previous


def test_undo_refuses_a_damaged_previous_model_until_it_is_repaired(home):
    home.train(rebuild=True)
    damage(beside(home, ".previous"))
    assert "nbspam repair" in refusal("undo")
    run("repair")
    assert undo(str(home.model)).message_counts() == {"ham": 60, "spam": 60}


@pytest.mark.parametrize("renames", range(3))
def test_undo_that_is_killed_between_renames_loses_neither_model(home, renames):
    empty_junk(home, leaving=20)
    home.train(rebuild=True, force=True)
    if not (child := os.fork()):
        replace, left = os.replace, iter(range(renames))
        os.replace = lambda *paths: os._exit(9) if next(left, None) is None else replace(*paths)
        try:
            undo(str(home.model))
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    assert {undo(str(home.model)).message_counts()["spam"] for _ in range(2)} == {20, 60}


@pytest.mark.parametrize("options", [{}, {"stemmer": "none"}])
def test_lessons_given_during_a_rebuild_are_in_the_new_model(home, monkeypatch, tmp_path, options):
    (tmp_path / "file.eml").write_bytes(about("file", 1))
    survey = train.Survey

    def slow_survey(*arguments):
        found = survey(*arguments)
        run("learn", "--as", "spam", stdin=SECRET)
        run("learn", "--as", "spam", tmp_path / "file.eml")
        run("forget", stdin=FILED[1][0])
        (spam_filter := nbspam.Filter.load()).learn(FILED[0][0], "spam")
        spam_filter.save()
        return found

    monkeypatch.setattr(train, "Survey", slow_survey)
    home.train(rebuild=True, options=options)
    taught = [SECRET, about("file", 1), FILED[1][0], FILED[0][0]]
    assert list(map(home.label_of, taught)) == ["spam", "spam", None, "spam"]
    assert files_with(home, b"under the marmot") == []


def test_save_keeps_what_others_have_learnt_since_load(home):
    spam_filter = nbspam.Filter.load()
    spam_filter.learn(about("mine", 1), "spam")
    spam_filter.forget(FILED[0][0])
    spam_filter.save(home.model.with_name("backup"))
    for number in range(2):
        teach(home.model, about(f"theirs {number}", 1), "spam")
        spam_filter.save()
    assert learnt(home.model) == spam_filter.messages == {"ham": 59, "spam": 63}


def test_save_over_another_model_can_be_undone(home):
    spam_filter = nbspam.Filter()
    for raw in (SECRET, about("more", 1)):
        spam_filter.learn(raw, "spam")
        spam_filter.save()
    assert undo(str(home.model)).message_counts() == {"ham": 60, "spam": 60}


@pytest.mark.parametrize(
    "steps", ["forget", "rebuild forget", "forget rebuild", "delete rebuild forget", "restem forget", "salvage forget"]
)
def test_a_forgotten_messages_words_leave_every_file(home, steps):
    path = home.put(SECRET, "Junk", "S")
    home.train()
    teach(home.model, SECRET, "spam")
    assert len(files_with(home, b"walnut")) == 2
    for step in steps.split():
        if step in ("forget", "delete"):
            path.unlink(missing_ok=True)
        if step == "forget":
            run("forget", stdin=SECRET)
        elif step == "salvage":
            beside(home, ".spare").unlink()
            damage(home.model, home.model.stat().st_size // 2)
            run("repair")
        elif step != "delete":
            home.train(rebuild=True, options={"stemmer": "none"} if step == "restem" else {})
    home.train()
    assert files_with(home, b"walnut") == []
    assert files_with(home, b"zebedee") == []


def test_train_gives_a_spare_to_a_model_that_has_none(home):
    beside(home, ".spare").unlink()
    home.train()
    assert beside(home, ".spare").read_bytes() == home.model.read_bytes()


def test_a_full_log_lets_only_the_oldest_records_of_deleted_mail_go(home, monkeypatch):
    monkeypatch.setattr(log, "MAX_MESSAGES", 120)
    order = list(log.MessageLog(open_file(str(home.model))).records)
    spam = {identity_of(raw) for raw, label in FILED if label == "spam"}
    shutil.rmtree(home.inbox / ".Junk")
    for number in range(5):
        home.put(about(f"new {number}", 1), "Junk", "S")
    model = home.train().model
    assert model.message_counts() == {"ham": 60, "spam": 65}
    gone = [identity for identity in order if identity not in log.MessageLog(model).records]
    assert gone == [identity for identity in order if identity in spam][:5]


def test_a_log_that_is_full_of_stored_mail_still_takes_a_rescue_and_a_lesson(home, monkeypatch):
    monkeypatch.setattr(log, "MAX_MESSAGES", 100)
    home.move(min((home.inbox / ".Junk" / "cur").iterdir()))
    teach(home.model, SECRET, "spam")
    for _ in range(2):
        assert home.train().model.message_counts() == {"ham": 61, "spam": 60}
    assert home.label_of(SECRET) == "spam"
