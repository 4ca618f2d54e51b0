"""The sort log is mended when it is damaged, and does not grow for ever."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers import ROOT, identity_of, records, run
from hosted import HAM, SPAM, command, deliver, files_of, lesson, model_file, old_mailbox, refile, sort, train
from mangling import PAGE, damages

from nbspam.stores import sort_log
from nbspam.training.moves import sort_log_of


@pytest.fixture
def inbox(tmp_path, monkeypatch):
    monkeypatch.setenv("NBSPAM_MODEL", model_file())
    train(inbox := old_mailbox(tmp_path / "Maildir"))
    for raw in SPAM[:45] + HAM[:20]:
        deliver(inbox, raw)
    sort(inbox)
    return inbox


@pytest.fixture
def log(inbox):
    return Path(sort_log_of(model_file()).path)


def rows_in(log):
    with closing(sqlite3.connect(log)) as database:
        tables = ("seen", "left_in_inbox", "moves")
        return {row for table in tables for row in database.execute(f"SELECT * FROM {table}")}


def damaged_copies(sound, harm):
    chance = random.Random(0)
    places = [0, 16, 18, 25, *(start + at for start in range(0, len(sound), PAGE) for at in (3, PAGE - 9))]
    return [damages(sound, at, chance)[harm] for at in places]


@pytest.mark.parametrize("harm", ["bit", "zeros", "noise", "cut"])
def test_any_damage_is_mended_whole_from_the_spare(log, harm):
    sound, spare, expected = log.read_bytes(), Path(f"{log}.spare").read_bytes(), rows_in(log)
    assert len(expected) > 100
    for content in damaged_copies(sound, harm):
        log.write_bytes(content)
        Path(f"{log}.spare").write_bytes(spare)
        sort_log_of(model_file()).repair()
        assert rows_in(log) == expected


@pytest.mark.slow
@pytest.mark.parametrize("harm", ["bit", "zeros", "noise", "cut"])
def test_without_a_spare_no_damage_stops_train_or_sort(inbox, log, harm):
    for content in damaged_copies(log.read_bytes(), harm)[::2]:
        log.write_bytes(content)
        Path(f"{log}.spare").unlink(missing_ok=True)
        train(inbox)
        assert sort(inbox)[1].moved == 0


def test_without_a_spare_a_lost_first_page_loses_no_row(log):
    expected = rows_in(log)
    log.write_bytes(bytes(PAGE) + log.read_bytes()[PAGE:])
    Path(f"{log}.spare").unlink()
    assert "may have lost" in " ".join(command("repair").split())
    assert rows_in(log) == expected


def test_doctor_finds_the_damage_and_train_still_sees_a_rescue(inbox, log):
    refile(SPAM[0], inbox / ".Junk", inbox)
    log.write_bytes(log.read_bytes()[: 2 * PAGE])
    [finding] = [row for row in records("doctor", status=1) if row["check"] == "sort log"]
    assert "nbspam repair" in finding["detail"]
    assert b"was damaged" in run("train", inbox).stderr
    assert lesson(SPAM[0]) == "ham"


def test_only_the_oldest_rows_of_mail_that_has_left_go(inbox, monkeypatch):
    monkeypatch.setattr(sort_log, "_KEPT_AFTER_LEAVING", 2)
    for raw in SPAM[45:47]:
        deliver(inbox, raw)
    sort(inbox)
    train(inbox)
    for folder, deleted in ((inbox / ".Junk", SPAM[10:47]), (inbox, HAM[5:20])):
        for raw in deleted:
            files_of(folder, raw)[0].unlink()
    train(inbox)
    log = sort_log_of(model_file())
    assert set(log.moves()) == set(map(identity_of, SPAM[:10] + SPAM[45:47]))
    assert log.judged() > set(map(identity_of, HAM[:5]))
    assert len(log.judged()) == 5 + 2


@pytest.mark.parametrize("version", [2, 3])
def test_a_released_log_opens_whole_and_keeps_its_meaning(version, tmp_path, monkeypatch, capsys):
    """It moved the first two spam, and left one good message. These files are never rebuilt."""
    monkeypatch.setenv("NBSPAM_MODEL", model_file())
    train(inbox := old_mailbox(tmp_path / "Maildir"))
    shutil.copy(ROOT / "tests" / "models" / f"format-{version}.sorted", model_file() + ".sorted")
    assert not sort_log_of(model_file()).is_damaged()
    for raw in (SPAM[0], HAM[0], SPAM[2]):
        os.utime(deliver(inbox, raw), (10**9, 10**9))
    outcomes, summary = sort(inbox)
    assert [outcome.id for outcome in outcomes] == [f"{identity_of(SPAM[2]):016x}"[:8]]
    assert summary.rescued == 1
    assert len(sort_log_of(model_file()).moves()) == 3
    assert capsys.readouterr().err == ""
