import io
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from daemon import request
from helpers import (
    HAM_MESSAGE,
    NBSPAM,
    ROOT,
    SPAM_MESSAGE,
    THREE_CLASSES,
    learnt,
    mail,
    mbox,
    records,
    refusal,
    run,
    sample,
    teach,
    topical_mail,
    trained,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import nbspam
from nbspam.counts import counts
from nbspam.delivery.answers import Answers, parse_head
from nbspam.delivery.judge import Judge, filter_message
from nbspam.kinds import accumulator
from nbspam.model import file, held
from nbspam.model.dump import dump
from nbspam.model.file import MAPPED, open_file
from nbspam.training import corrections

NEW = [SPAM_MESSAGE, HAM_MESSAGE, *topical_mail("other", 3), mail(" ".join(f"w{n:x}z" for n in range(4000)))]


def changes_in(path):
    return open_file(str(path), MAPPED).file.journal.length


def contents(path):
    """All but what only a whole write refits. Scores are summed in another order, so they are rounded."""
    lines = [line.split() for line in dump(open_file(str(path))) if not line.startswith(("calib", "envelope-shift"))]
    for fields in lines:
        for place in (4, 5, 9) if fields[0] == "message" else ():
            fields[place] = f"{float(fields[place]):z.7f}"
    return lines, sorted(bytes(open_file(str(path)).names).split())


def field(model, raw=SPAM_MESSAGE):
    output = io.BytesIO()
    filter_message(io.BytesIO(raw), output.write, Judge(str(model)))
    first, rest = output.getvalue().split(b"\n", 1)
    assert rest == raw
    return first.decode()


@pytest.fixture(scope="module")
def starts(tmp_path_factory):
    """By name, a model, its base, its classes and some mail that it has learnt."""
    folder = tmp_path_factory.mktemp("starts")
    trained(sample()).save(folder / "two")
    trained(THREE_CLASSES).save(folder / "three")
    personal = nbspam.Filter.load(folder / "personal", base=folder / "two")
    own = [(raw, label) for label in ("ham", "spam") for raw in topical_mail(label, 9)]
    for raw, label in own:
        personal.learn(raw, label)
    personal.save(folder / "personal")
    return {
        "two": (folder / "two", None, ["ham", "spam"], sample()[::16]),
        "three": (folder / "three", None, ["personal", "spam", "work"], THREE_CLASSES[::30]),
        "personal": (folder / "personal", folder / "two", ["ham", "spam"], own[::5]),
    }


@pytest.mark.parametrize("start", ["two", "three", "personal"])
@settings(max_examples=12)
@given(data=st.data())
def test_the_journal_gives_the_model_and_the_verdicts_that_rewriting_gives(starts, start, tmp_path, monkeypatch, data):
    original, base, classes, known = starts[start]
    quick, slow = shutil.copy(original, tmp_path / "quick"), shutil.copy(original, tmp_path / "slow")
    messages, daemon = NEW + [raw for raw, _ in known], Judge(str(quick), for_many=True)
    lessons = st.tuples(st.sampled_from(messages), st.sampled_from([*classes, None]))
    monkeypatch.setattr(corrections, "_MAX_LAYERS", 3)
    monkeypatch.setattr(counts, "_MIN_TO_INDEX", 2000)
    changes, readers = 0, st.sampled_from([lambda path: open_file(path, MAPPED), daemon.read])
    for raw, label in data.draw(st.lists(lessons, min_size=5, max_size=8)):
        with monkeypatch.context() as patch:
            patch.setattr(corrections, "journal_learner", lambda *_: None)
            before = file.file_stamp(str(slow))
            expected = teach(slow, raw, label, base)
        assert teach(quick, raw, label, base, read_layers=data.draw(readers)) == expected
        changes += file.file_stamp(str(slow)) != before
        verdict = nbspam.Filter.load(quick).classify(raw)
        assert Judge(str(quick))(raw).verdict == daemon(raw).verdict == verdict
    assert changes_in(quick) == changes
    assert changes_in(slow) == 0
    assert contents(quick) == contents(slow)


@pytest.mark.parametrize("arguments", [["learn", "--as", "spam", "--json"], ["forget"]])
def test_one_message_is_appended_without_the_big_libraries(model, arguments):
    before, command = model.read_bytes(), [sys.executable, "-X", "importtime", "-m", "nbspam", *arguments]
    done = subprocess.run([*command, "--model", model], input=sample()[0][0], capture_output=True, check=True)
    imported = {line.rpartition(b"|")[2].strip().decode() for line in done.stderr.splitlines()}
    assert "nbspam.training.corrections" in imported
    assert not imported & {"numpy", "joblib", "typer", "rich", "scipy", "email"}
    assert model.read_bytes().startswith(before)
    assert changes_in(model) == 1
    assert learnt(model)["ham"] == 31
    assert joblib.load(model)["messages"] == "32 32"


def test_vouching_for_a_weak_label_is_a_change_that_keeps_the_records_place(mailbox, tmp_path):
    run("train", mailbox, "--model", model := tmp_path / "model")
    before = [fields for fields in contents(model)[0] if fields[0] == "message"]
    for _ in range(2):
        assert teach(model, sample()[3][0], "ham")["unchanged"] == 1
    after = [fields for fields in contents(model)[0] if fields[0] == "message"]
    [(weak, vouched_for)] = [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]
    assert changes_in(model) == 1
    assert weak[:7] == vouched_for[:7]
    assert weak[7] == "1"
    assert vouched_for[7] == "0"


def test_train_folds_the_journal_in_even_with_nothing_new(mailbox, tmp_path):
    run("train", mailbox, "--model", model := tmp_path / "model")
    teach(model, SPAM_MESSAGE, "spam")
    before = contents(model)
    run("train", mailbox, "--model", model)
    assert changes_in(model) == 0
    assert joblib.load(model)["messages"] == "32 33"
    assert contents(model) == before


def test_a_full_journal_is_folded_in_and_the_thresholds_are_refitted(model):
    lengths, thresholds = [], set()
    for raw in topical_mail("other", 19):
        teach(model, raw, "spam")
        lengths.append(changes_in(model))
        thresholds.add(open_file(str(model), MAPPED).thresholds())
    assert lengths == [*range(1, 17), 0, 1, 2]
    assert len(thresholds) == 2
    assert learnt(model)["spam"] == 51


def test_what_a_journal_cannot_hold_rewrites_the_model(model, tmp_path):
    teach(model, HAM_MESSAGE, "work")
    teach(model, SPAM_MESSAGE, "spam")
    assert changes_in(model) == 1
    assert learnt(model)["work"] == 1
    teach(model, HAM_MESSAGE, None)
    assert changes_in(model) == 0
    assert learnt(model) == {"ham": 32, "spam": 33}
    trained(sample(), kind="multinomial").save(fitted := tmp_path / "fitted")
    trained(sample()[::4]).save(young := tmp_path / "young")
    old = shutil.copy(ROOT / "tests" / "models" / "format-1-adaptive.joblib", tmp_path)
    previous = shutil.copy(ROOT / "tests" / "models" / "format-2-journal.joblib", tmp_path)
    for path in (fitted, young, old, previous):
        teach(path, SPAM_MESSAGE, "spam")
        assert changes_in(path) == 0
        assert joblib.load(path)["format_version"] == 3


def test_a_backup_by_hard_link_stays_as_it_was(model, tmp_path):
    os.link(model, backup := tmp_path / "backup")
    teach(model, SPAM_MESSAGE, "spam")
    assert learnt(backup)["spam"] == 32
    assert learnt(model)["spam"] == 33


@pytest.fixture
def grown(model):
    """The model's bytes, and our header, before and after each of three changes."""
    stages = [(model.read_bytes(), field(model))]
    for raw in (SPAM_MESSAGE, *topical_mail("other", 2)):
        teach(model, raw, "ham")
        stages.append((model.read_bytes(), field(model)))
    assert len({header for _, header in stages}) > 2
    return stages


def test_a_torn_change_loses_only_itself(model, grown):
    (before, header), (whole, _) = grown[-2:]
    # The spare gets a change only once the model has it whole.
    model.with_name(model.name + ".spare").write_bytes(before)
    chance = random.Random(0)
    cuts = [*range(len(whole) - 100, len(whole), 7), *chance.sample(range(len(before), len(whole)), 10)]
    # A crash can also leave the file's new length without its new data.
    for torn in [
        *(whole[:cut] for cut in cuts),
        before + bytes(200) + whole[len(before) + 200 :],
        before + bytes(4096),
    ]:
        model.write_bytes(torn)
        assert field(model) == header
        assert nbspam.Filter.load(model).messages["ham"] == 34
    [found] = [each for each in records("doctor", "--model", model) if each["check"] == "journal"]
    said = run("learn", "--as", "ham", "--model", model, stdin=HAM_MESSAGE).stderr.decode()
    assert "the last 4,096 bytes" in said
    assert found["status"] == "warning"
    assert learnt(model)["ham"] == 35
    assert open_file(str(model), MAPPED).file.journal.torn_bytes == 0


def test_damage_to_an_earlier_change_is_an_error(model, grown):
    whole = grown[-1][0]
    ends = [len(content) for content, _ in grown]
    damaged = [whole[: ends[0]] + whole[ends[1] :], whole[: ends[1]] + whole[ends[2] :]]
    for at in [*range(ends[0], ends[2], 997), *range(ends[2] - 70, ends[2], 5)]:
        damaged.append(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    for content in damaged:
        model.write_bytes(content)
        assert field(model).endswith("reason=bad-model")
        with pytest.raises(nbspam.ModelError, match="damaged"):
            nbspam.Filter.load(model)


def test_a_rebuild_keeps_the_settings_of_a_model_whose_journal_is_damaged(mailbox, tmp_path):
    run("train", mailbox, "--alpha", "2", "--model", model := tmp_path / "model")
    size = model.stat().st_size
    teach(model, SPAM_MESSAGE, "spam"), teach(model, HAM_MESSAGE, "ham")
    model.write_bytes((content := model.read_bytes())[:size] + bytes(99) + content[size + 99 :])
    run("train", mailbox, "--rebuild", "--model", model)
    assert open_file(str(model)).settings.alpha == 2


def test_the_daemon_reads_only_the_new_changes_and_only_if_they_follow_its_own(model, grown, monkeypatch):
    model.write_bytes(grown[1][0])
    (judge := Judge(str(model), for_many=True))(SPAM_MESSAGE)
    with monkeypatch.context() as patch:
        patch.setattr(held, "open_file", None)
        model.write_bytes(grown[3][0])
        assert judge(SPAM_MESSAGE).field == grown[3][1]
    # A copy that went another way is put in its place.
    model.write_bytes(grown[0][0])
    for raw in (SPAM_MESSAGE, *topical_mail("other", 2), HAM_MESSAGE):
        teach(model, raw, "spam")
    assert judge(SPAM_MESSAGE).field == field(model) != grown[3][1]


@pytest.mark.parametrize("room", [0, 1, 5000])
def test_a_full_disk_refuses_the_message_and_loses_no_other(model, room):
    teach(model, HAM_MESSAGE, "ham")
    before, limit = contents(model), model.stat().st_size + room
    arguments = "learn", "--as", "spam", "--model", model
    said = refusal(
        *arguments, stdin=SPAM_MESSAGE, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert "cannot write" in said
    assert contents(model) == before
    run(*arguments, stdin=SPAM_MESSAGE)
    assert learnt(model) == {"ham": 33, "spam": 33}


@pytest.mark.slow
def test_a_hundred_learners_beside_readers_and_kills_lose_nothing_acknowledged(model):
    def learn(number):
        process = subprocess.Popen(
            [NBSPAM, "learn", "--as", "spam", "--model", model], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        process.stdin.write(raw := mail(f"offer {number}"))
        process.stdin.close()
        # Every third is killed as the file next changes, which may be its own doing, or a moment later.
        stamp = file.file_stamp(str(model))
        while number % 3 == 0 and process.poll() is None:
            if file.file_stamp(str(model)) != stamp:
                time.sleep(random.Random(number).random() * 0.05)
                process.kill()
            time.sleep(0.01)
        return raw, process.wait()

    daemon, seen = Judge(str(model), for_many=True), [32]
    with ThreadPoolExecutor(100) as pool:
        learners = [pool.submit(learn, number) for number in range(150)]
        while not all(each.done() for each in learners):
            assert "reason" not in field(model)
            seen.append(daemon(HAM_MESSAGE).model.messages[1])
            time.sleep(0.05)
    results, final = [each.result() for each in learners], nbspam.Filter.load(model)
    acknowledged = [raw for raw, status in results if status == 0]
    assert {status for _, status in results} == {0, -9}
    assert seen == sorted(seen)
    assert len(acknowledged) >= 100
    assert all(map(final.forget, acknowledged))


@pytest.mark.parametrize("kind", ["adaptive", "multinomial"])
def test_classify_notices_damage_in_what_it_reads_of_a_large_model(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(file, "_QUICKLY_CHECKED_BYTES", 0)
    trained(sample(), kind=kind).save(model := tmp_path / "model")
    good, header, chance, outcomes = model.read_bytes(), field(model, short := mail("free lunch")), random.Random(0), []
    for start in range(0, len(good) - 4096, 3 * 4096):
        for page in (bytes(4096), chance.randbytes(4096)):
            model.write_bytes(good[:start] + page + good[start + 4096 :])
            outcomes.append(field(model, short))
    assert set(outcomes) == {header, "X-Nbspam: unsure; p=0.5000; score=0.0; reason=bad-model"}


def test_several_messages_at_once_rewrite_the_model(model):
    teach(model, HAM_MESSAGE, "ham")
    run("learn", "--as", "spam", "--model", model, stdin=mbox(topical_mail("other", 2)))
    assert changes_in(model) == 0
    assert learnt(model) == {"ham": 33, "spam": 34}


def test_a_model_that_is_moved_into_place_meanwhile_is_not_appended_to(model, grown, tmp_path, monkeypatch):
    def replacing(*arguments, real=corrections.journal_learner):
        (other := tmp_path / "other").write_bytes(grown[1][0])
        learner = real(*arguments)
        other.replace(model)
        return learner

    monkeypatch.setattr(corrections, "journal_learner", replacing)
    assert teach(model, HAM_MESSAGE, "spam")["learnt"] == 1
    assert learnt(model) == {"ham": 33, "spam": 33}


@pytest.mark.parametrize("has_users", [False, True])
def test_the_daemon_learns_without_mapping_a_model(model, tmp_path, monkeypatch, has_users):
    """A copy over a mapped file would crash it."""
    monkeypatch.setattr(file.mmap, "mmap", None)
    answers = Answers(str(model), str(tmp_path / "users") if has_users else None)
    for raw in topical_mail("other", 3):
        received = bytearray(request("TELL", raw, "User: pat", "Set: local", "Message-class: spam"))
        assert answers.answer(parse_head(received), raw).outcome == "learnt=spam"
    assert open_file(str(tmp_path / "users" / "pat.joblib" if has_users else model)).file.changes == 3 - has_users


def test_reading_a_full_table_prunes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(accumulator, "TABLE_BYTES", 24 * 2000)
    trained(sample()).save(model := tmp_path / "model")
    teach(model, SPAM_MESSAGE, "ham")
    assert Judge(str(model))(SPAM_MESSAGE).verdict == nbspam.Filter.load(model).classify(SPAM_MESSAGE)
    assert len(open_file(str(model)).statistics.counts.keys) > 2000


@pytest.mark.parametrize("entry", ["records", "transit", "constants"])
def test_the_other_columns_of_a_large_model_are_checked_when_they_are_used(entry, tmp_path, monkeypatch):
    monkeypatch.setattr(file, "_QUICKLY_CHECKED_BYTES", 0)
    raw, kind = b"Received: from relay.example\n" + SPAM_MESSAGE, "multinomial" if entry == "constants" else "adaptive"
    trained([*sample(), (raw, "spam")], kind=kind).save(model := tmp_path / "model")
    column = joblib.load(model)[entry]
    model.write_bytes(model.read_bytes().replace(column, bytes([column[0] ^ 1]) + column[1:]))
    assert field(model).endswith("bad-model") == (entry == "constants")
    with pytest.raises(nbspam.ModelError, match="damaged"):
        teach(model, raw, None)
