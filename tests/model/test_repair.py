"""Damage to each part of a model, with its spare copy and without."""

import contextlib
import random
import shutil

import joblib
import pytest
from helpers import HAM_MESSAGE, KINDS, ROOT, SPAM_MESSAGE, learnt, mail, records, refusal, run, sample, teach, trained
from mangling import PAGE, damages
from owner import FILED, Home, about

import nbspam
from nbspam.model import file
from nbspam.model.dump import dump
from nbspam.model.file import open_file
from nbspam.model.log import MessageLog
from nbspam.training.corrections import change_senders
from nbspam.training.repair import recover, repair

RELEASED = ROOT / "tests" / "models"
LESSONS = [
    (about(f"lesson {number}", number % 2, From=f"{number}@example.net"), ("ham", "spam")[number % 2])
    for number in range(4)
]
UNSEEN = [about(f"unseen {number}", (0, 0.1, 0.9, 1)[number % 4]) for number in range(36)]


@pytest.fixture(scope="module")
def lived_in(tmp_path_factory):
    """The folder of a model that has something in every part, and a journal."""
    home = Home(tmp_path_factory.mktemp("lived"), FILED + sample())
    home.put(mail("see you then", To="kim@example.net", Message_ID="<1@example.org>"), "Sent", "S")
    home.train()
    change_senders(str(home.model), ["pat@example.net"], "ham", remove=False)
    for lesson in LESSONS:
        teach(home.model, *lesson)
    return home.model.parent


@pytest.fixture
def model(lived_in, tmp_path):
    return shutil.copytree(lived_in, tmp_path / "copy") / "model.joblib"


def spare_of(model):
    return model.with_name(model.name + ".spare")


def places_in(model):
    """By the name of a part, a place in the middle of it."""
    content, places = model.read_bytes(), {"settings": 150, "last byte": model.stat().st_size - 1}
    for name, value in joblib.load(model).items():
        if isinstance(value, bytes) and len(value) > 8:
            places[name] = content.index(b"%c%s\x94" % (len(name), name.encode())) + len(name) + 12 + len(value) // 2
    start = content.index(b"column_checksum")
    return places | {f"journal {part}/7": start + (len(content) - start) * part // 7 for part in (1, 3, 6)}


def labels(model):
    spam_filter = nbspam.Filter.load(model)
    return [spam_filter.classify(raw).label for raw in UNSEEN]


def flip(path, at=None):
    content = path.read_bytes()
    path.write_bytes(damages(content, len(content) // 2 if at is None else at, random.Random(0))["bit"])


@pytest.mark.parametrize("harm", ["bit", "zeros", "noise", "cut"])
def test_any_damage_is_repaired_whole_from_the_spare(model, harm):
    sound, chance, repaired = model.read_bytes(), random.Random(0), {}
    for part, at in (places_in(model) | {"first byte": 0}).items():
        model.write_bytes(damages(sound, at, chance)[harm])
        losses = repair(str(model))[0].losses
        repaired[part] = model.read_bytes() == sound and not losses
    assert len(repaired) > 18
    assert [part for part in repaired if not repaired[part]] == []


def with_a_lesson_that_the_spare_lacks(model):
    """As a power cut may leave them. Return the model's content."""
    earlier = spare_of(model).read_bytes()
    teach(model, about("latest", 1), "spam")
    spare_of(model).write_bytes(earlier)
    return model.read_bytes()


def test_a_lesson_that_only_the_damaged_file_has_is_kept(model):
    sound = with_a_lesson_that_the_spare_lacks(model)
    flip(model)
    assert not repair(str(model))[0].losses
    assert model.read_bytes() == sound


def test_if_that_lesson_is_damaged_too_its_loss_is_reported(model):
    sound = with_a_lesson_that_the_spare_lacks(model)
    flip(model)
    flip(model, len(sound) - 200)
    [loss] = repair(str(model))[0].losses
    assert "which the spare copy lacks" in loss


@pytest.mark.parametrize("harm", ["bit", "zeros", "noise", "cut"])
def test_every_error_for_damage_names_repair(model, harm):
    sound, chance, errors = model.read_bytes(), random.Random(1), []
    for at in [*range(160), *places_in(model).values()]:
        model.write_bytes(damages(sound, at, chance)[harm])
        try:
            open_file(str(model))
        except nbspam.ModelError as fault:
            errors.append(str(fault))
    assert len(errors) > 150
    assert [error for error in errors if "`nbspam repair`" not in error] == []


@pytest.mark.slow
@pytest.mark.parametrize("harm", ["bit", "noise"])
def test_without_a_spare_nearly_all_is_salvaged(model, harm):
    """But for the latest lesson, which no later one repeats."""
    sound, chance, counts, expected = model.read_bytes(), random.Random(2), learnt(model), labels(model)
    lost, places = {}, places_in(model)
    del places["last byte"], places["journal 6/7"]
    for part, at in places.items():
        model.write_bytes(damages(sound, at, chance)[harm])
        spare_of(model).unlink()
        kept = repair(str(model))[0].model.message_counts()
        agreed = sum(map(str.__eq__, labels(model), expected))
        lost[part] = max(1 - agreed / len(expected), *(1 - kept[name] / counts[name] for name in counts))
    assert {part: share for part, share in lost.items() if share > 0.03} == {}


def test_salvage_keeps_the_senders_conversations_and_sightings_and_the_lessons_after_a_damaged_one(model):
    before = open_file(str(model))
    flip(model, places_in(model)["journal 1/7"])
    spare_of(model).unlink()
    said = run("repair", "--model", model).stdout.decode()
    after = open_file(str(model))
    assert "lost 1 of 4 lessons" in said
    assert after.senders.packed() == before.senders.packed()
    assert after.conversations.keys == before.conversations.keys
    assert after.labelling.stores == before.labelling.stores
    assert [each for each in MessageLog(after).sightings.items() if each[0]] == [
        each for each in MessageLog(before).sightings.items() if each[0]
    ]
    assert [nbspam.Filter.load(model).forget(raw) for raw, _ in LESSONS] == [False, True, True, True]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_a_released_model_with_a_damaged_name_keeps_all_its_counts(kind, version, tmp_path):
    model = tmp_path / "model"
    shutil.copy(RELEASED / f"format-{version}-{kind}.joblib", model)

    def counted():
        lines = (line.split() for line in dump(open_file(str(model))))
        return [line[:6] for line in lines if line[0] in ("class", "feature", "burst", "moments", "message")]

    before = counted()
    flip(model, model.read_bytes().index(b"column_checksum") + 20)
    repair(str(model))
    assert counted() == before


@pytest.mark.parametrize("name", ["format-1-adaptive", "format-1-dcm", "format-2-gaussian", "format-2-journal"])
def test_any_damage_to_a_released_model_gives_a_usable_model_or_an_error(name, tmp_path):
    sound, chance, usable = (RELEASED / f"{name}.joblib").read_bytes(), random.Random(3), 0
    for at in [chance.randrange(1000), *chance.sample(range(len(sound)), 4)]:
        for content in damages(sound, at, chance).values():
            (model := tmp_path / "model").write_bytes(content)
            with contextlib.suppress(nbspam.ModelError):
                nbspam.Filter.load(model).classify(HAM_MESSAGE)
            with contextlib.suppress(nbspam.ModelError):
                usable += bool(list(dump(recover(str(model)).model)))
    assert usable >= 3


def test_a_released_model_that_has_lost_its_first_page_says_what_that_held(tmp_path):
    sound = (RELEASED / "format-2-adaptive.joblib").read_bytes()
    (model := tmp_path / "model").write_bytes(bytes(PAGE) + sound[PAGE:])
    said = run("repair", "--model", model).stdout.decode()
    assert "lost the settings" in said
    assert learnt(model) == learnt(RELEASED / "format-2-adaptive.joblib")
    assert (tmp_path / "model.damaged").read_bytes() == bytes(PAGE) + sound[PAGE:]


def test_a_sound_model_is_left_as_it_is_and_gets_a_sound_spare(model):
    before = file.file_stamp(str(model))
    flip(spare_of(model))
    assert [row["status"] for row in records("doctor", "--model", model) if row["check"] == "spare"] == ["warning"]
    assert b"is sound" in run("repair", "--model", model).stdout
    assert file.file_stamp(str(model)) == before
    assert spare_of(model).read_bytes() == model.read_bytes()


def test_the_spare_of_a_model_that_was_copied_over_is_not_taken_for_it(model, tmp_path):
    trained(sample()).save(tmp_path / "other")
    shutil.copy(tmp_path / "other", model)
    flip(model)
    assert repair(str(model))[0].model.message_counts() == {"ham": 32, "spam": 32}


def test_what_is_no_model_is_not_repaired(tmp_path):
    (notes := tmp_path / "notes").write_bytes(b"\0" * 9000)
    assert "too little of a model" in refusal("repair", "--model", notes)
    assert notes.read_bytes() == b"\0" * 9000
    assert "there is no model" in refusal("repair", "--model", tmp_path / "absent")


def test_a_lesson_that_a_damaged_model_takes_outlasts_the_repair(model, monkeypatch):
    monkeypatch.setattr(file, "_QUICKLY_CHECKED_BYTES", 0)
    flip(model, places_in(model)["names"])
    assert teach(model, SPAM_MESSAGE, "spam")["learnt"] == 1
    repair(str(model))
    assert nbspam.Filter.load(model).forget(SPAM_MESSAGE)


def test_a_damaged_model_without_a_spare_takes_no_lesson(model, monkeypatch):
    monkeypatch.setattr(file, "_QUICKLY_CHECKED_BYTES", 0)
    flip(model, places_in(model)["names"])
    spare_of(model).unlink()
    with pytest.raises(nbspam.ModelError, match="nbspam repair"):
        teach(model, SPAM_MESSAGE, "spam")
    assert not spare_of(model).exists()


@pytest.mark.parametrize("harm", ["bit", "cut"])
@pytest.mark.parametrize("writer", ["learn", "allow", "save"])
def test_the_next_writer_keeps_a_latest_lesson_that_is_damaged(model, harm, writer):
    model.write_bytes(damages(content := model.read_bytes(), len(content) - 300, random.Random(0))[harm])
    {
        "learn": lambda: teach(model, SPAM_MESSAGE, "spam"),
        "allow": lambda: change_senders(str(model), ["kim@example.net"], "ham", remove=False),
        "save": lambda: nbspam.Filter.load(model).save(model),
    }[writer]()
    assert nbspam.Filter.load(model).forget(LESSONS[-1][0])
