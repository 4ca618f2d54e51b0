import gzip
import io
import json
import os
import pickle
import pickletools
import random
import resource
import shutil
import signal
import subprocess
import time

import joblib
import psutil
import pytest
from helpers import (
    HAM_MESSAGE,
    KINDS,
    NBSPAM,
    ROOT,
    SAMPLE,
    SPAM_MESSAGE,
    learnt,
    mail,
    mbox,
    refusal,
    run,
    sample,
)
from hypothesis import given
from hypothesis import strategies as st

import nbspam
from nbspam.delivery import judge
from nbspam.delivery.judge import Judge
from nbspam.model.dump import dump, restore
from nbspam.model.file import open_file, open_model

RELEASED = ROOT / "tests" / "models"


def test_joblib_opens_a_model_and_it_is_a_flat_pickle(sample_model):
    entries = joblib.load(sample_model)
    assert entries["format_version"] == 3
    assert entries["classes"] == "ham spam"
    assert {type(value) for value in entries.values()} == {int, float, str, bytes}
    assert {opcode.name for opcode, _, _ in pickletools.genops(sample_model.read_bytes())} <= {
        *("PROTO", "FRAME", "EMPTY_DICT", "MEMOIZE", "BINGET", "MARK", "SETITEMS", "STOP"),
        *("SHORT_BINUNICODE", "BININT1", "BINFLOAT", "SHORT_BINBYTES", "BINBYTES"),
    }


def test_a_pickle_that_would_run_code_is_refused_without_running_it(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    hostile = [pickle.dumps(Payload()), pickle.dumps({"format": "nbspam-model", "x": Payload()})]
    for data in [*hostile, b"\x80\x04\x8e" + b"\xff" * 8, b"\x80\x04}r\xff\xff\xff\x0f.", b"\x80\x04" + b"(" * 10**6]:
        (tmp_path / "model").write_bytes(data)
        with pytest.raises(nbspam.ModelError):
            nbspam.Filter.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["adaptive", "dcm", "gaussian"])
@given(st.data())
def test_a_damaged_model_is_an_error_or_gives_a_verdict(kind, tmp_path, data):
    good = (RELEASED / f"format-1-{kind}.joblib").read_bytes()
    at = data.draw(st.integers(0, 900) | st.integers(0, len(good) - 1))
    bad = good[:at] + data.draw(st.binary(max_size=9)) + good[at + data.draw(st.integers(1, 9) | st.just(len(good))) :]
    (path := tmp_path / "damaged").unlink(missing_ok=True)
    path.write_bytes(bad)
    output = io.BytesIO()
    judge.filter_message(io.BytesIO(HAM_MESSAGE), output.write, Judge(str(path)))
    field, rest = output.getvalue().split(b"\n", 1)
    assert rest == HAM_MESSAGE
    assert b"reason=error" not in field
    assert b"nan" not in field
    try:
        loaded = nbspam.Filter.load(path)
    except nbspam.ModelError:
        return
    assert loaded.classify(HAM_MESSAGE) == nbspam.Filter.load(RELEASED / f"format-1-{kind}.joblib").classify(
        HAM_MESSAGE
    )


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_released_models_keep_their_meaning(kind, version, tmp_path):
    """These files are never rebuilt."""
    expected = json.loads((RELEASED / f"format-{version}.json").read_text())[kind]
    spam_filter = nbspam.Filter.load(RELEASED / f"format-{version}-{kind}.joblib")
    scores = {name: spam_filter.classify((ROOT / name).read_bytes()).score for name in expected["scores"]}
    assert scores == pytest.approx(expected["scores"], abs=1e-6)
    assert all(spam_filter.forget((ROOT / name).read_bytes()) for name in expected["learnt"])
    spam_filter.save(tmp_path / "emptied")
    assert not open_model(str(tmp_path / "emptied")).classes


def in_format_2(lines):
    """A dump without what format 3 has added."""
    fields = [line.split(" ") for line in lines if not line.startswith(("nbspam-dump", "everyday "))]
    return [" ".join(each[:10] + each[12:] if each[0] == "message" else each) for each in fields]


def test_a_released_model_keeps_all_that_train_told_it(tmp_path):
    """It has a role, conversations, mail that is set aside, a second opinion in use, and a base."""
    expected = gzip.decompress((RELEASED / "format-2-trained.txt.gz").read_bytes()).decode().splitlines()
    opened = list(dump(open_file(str(RELEASED / "format-2-trained.joblib"))))
    assert in_format_2(opened) == expected[1:]
    assert list(dump(restore(expected, "a dump"))) == opened


@pytest.mark.parametrize("name", ["format-3-trained", "format-3-journal"])
def test_a_model_of_format_3_and_its_dump_open_whole(name):
    expected = gzip.decompress((RELEASED / f"{name}.txt.gz").read_bytes()).decode().splitlines()
    assert list(dump(open_file(str(RELEASED / f"{name}.joblib")))) == expected
    assert list(dump(restore(expected, "a dump"))) == expected


def test_a_released_journal_keeps_its_meaning():
    path = str(RELEASED / "format-2-journal.joblib")
    expected = gzip.decompress((RELEASED / "format-2-journal.txt.gz").read_bytes()).decode().splitlines()
    assert in_format_2(dump(model := open_file(path))) == expected[1:]
    assert model.file.changes == 24
    assert model.message_counts() == {"ham": 49, "spam": 72}


@pytest.mark.parametrize("name", ["format-1-adaptive", "format-2-adaptive", "format-2-journal"])
def test_a_released_model_judges_alike_before_and_after_it_is_written_again(name, tmp_path):
    old = shutil.copy(RELEASED / f"{name}.joblib", tmp_path / "old")
    nbspam.Filter.load(old).save(tmp_path / "new")
    mail_of_all_sorts = [*(raw for raw, _ in sample()), mail("free cash prize"), mail("cheap watches")]
    for for_many in (False, True):
        before, after = (Judge(str(path), for_many=for_many) for path in (old, tmp_path / "new"))
        assert [before(raw).field for raw in mail_of_all_sorts] == [after(raw).field for raw in mail_of_all_sorts]


def test_a_released_model_learns_and_forgets_exactly_in_the_opinion_of_everyday_mail(tmp_path):
    path = shutil.copy(RELEASED / "format-2-journal.joblib", tmp_path / "model")
    assert b" watch\n" in run("dump", "--model", path).stdout
    run("forget", "--model", path, stdin=mbox(mail(f"cheap watches {number}") for number in range(22)))
    lines = run("dump", "--model", path).stdout.decode().splitlines()
    spam, everyday = (
        {(key, weight) for sort, key, _, _, _, weight, *_ in rows if sort == wanted and weight != "0"}
        for rows in [[line.split() for line in lines if line.startswith(("feature ", "everyday "))]]
        for wanted in ("feature", "everyday")
    )
    assert len(spam) > 50
    assert everyday == spam


def test_a_model_keeps_the_feature_set_version_that_it_was_stored_with(model, monkeypatch):
    for module in ("model.state", "model.file"):
        monkeypatch.setattr(f"nbspam.{module}.FEATURE_SET_VERSION", 2)
    spam_filter = nbspam.Filter.load(model)
    spam_filter.learn(SPAM_MESSAGE, "spam")
    spam_filter.save(model)
    assert joblib.load(model)["feature_set_version"] == 1
    assert restore(dump(open_model(str(model))), "a dump").feature_set_version == 1
    nbspam.Filter().save(model)
    assert joblib.load(model)["feature_set_version"] == 2


@pytest.mark.parametrize("kind", KINDS)
def test_dump_and_restore(kind, tmp_path):
    odd = mail("back\\slash \x1b[31m \\x41 слово", subject="odd")
    run(
        "train", "--class", f"work={SAMPLE / 'ham'}", "--spam", SAMPLE / "spam", "--ham", "-", "--kind", kind, stdin=odd
    )
    text = run("dump").stdout
    assert b"\x1b" not in text
    run("restore", "--model", tmp_path / "copy", stdin=b"\xef\xbb\xbf\n" + text.replace(b"\n", b"\r\n\r\n"))
    assert run("dump", "--model", tmp_path / "copy").stdout == text
    assert nbspam.Filter.load(tmp_path / "copy").classify(odd) == nbspam.Filter.load().classify(odd)


def test_a_bad_dump_is_refused(model):
    before, text = model.read_bytes(), run("dump", "--model", model).stdout
    for bad, cause in [
        (text.removesuffix(b"end\n"), "truncated"),
        (text.replace(b"\nfeature ", b"\nfeature x", 1), "line 24"),
        (text.replace(b"dump 3", b"dump 9"), "newer"),
        (b"\xff\xfe", "dump"),
        (HAM_MESSAGE, "not a dump"),
    ]:
        assert cause in refusal("restore", "--model", model, stdin=bad)
    assert model.read_bytes() == before


def learner(model, raw):
    process = subprocess.Popen(
        [NBSPAM, "learn", "--as", "spam", "--model", model], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    )
    process.stdin.write(raw)
    process.stdin.close()
    return process


def test_twenty_learners_lose_no_update_and_readers_see_whole_models(model, mailbox):
    (mailbox / "new" / "fresh").write_bytes(HAM_MESSAGE)
    processes = [learner(model, mail(f"offer {number}")) for number in range(20)]
    processes.append(subprocess.Popen([NBSPAM, "train", mailbox, "--model", model], stdout=subprocess.DEVNULL))
    while any(process.poll() is None for process in processes):
        assert 32 <= nbspam.Filter.load(model).messages["spam"] <= 52
        time.sleep(0.02)
    assert learnt(model) == {"ham": 33, "spam": 52}


@pytest.mark.slow
def test_a_hundred_kills_never_damage_the_model(model):
    """Two messages at a time, so that the file is rewritten."""
    chance, temporary, litter_seen = random.Random(0), model.with_name(model.name + ".tmp"), 0
    for number in range(100):
        before = nbspam.Filter.load(model).messages["spam"]
        temporary.unlink(missing_ok=True) if number % 2 else None
        process = learner(model, mbox([mail(f"offer {number}"), mail(f"prize {number}")]))
        # Half are aimed at the write itself, which a random moment would rarely hit.
        while number % 2 and process.poll() is None and not temporary.exists():
            pass
        time.sleep(chance.random() * (0.002 if number % 2 else 0.3))
        process.kill()
        process.wait()
        litter_seen += temporary.exists()
        assert nbspam.Filter.load(model).messages["spam"] in (before, before + 2)
    assert litter_seen
    assert learner(model, mbox([SPAM_MESSAGE, HAM_MESSAGE])).wait() == 0
    assert sorted(path.name for path in model.parent.iterdir()) == [
        "model.joblib",
        "model.joblib.lock",
        "model.joblib.spare",
    ]


def test_a_full_disk_leaves_the_old_model(model):
    before = model.read_bytes()

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    assert "cannot write" in refusal(
        "learn", "--as", "spam", "--model", model, stdin=SPAM_MESSAGE, preexec_fn=little_room
    )
    assert model.read_bytes() == before
    assert not list(model.parent.glob("*.tmp"))


@pytest.mark.parametrize(("victim", "status", "said"), [("group", 130, b"interrupted"), ("worker", 1, b"was killed")])
def test_interrupted_training_says_so_and_leaves_the_old_model(model, tmp_path, victim, status, said):
    before = model.read_bytes()
    (tmp_path / "big").write_bytes(mbox([raw + b"%d\n" % copy for copy in range(300) for raw, _ in sample()]))
    command = [NBSPAM, "train", "--ham", tmp_path / "big", "--model", model, "-j", "2"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True)
    while len(workers := psutil.Process(process.pid).children()) < 2 or workers[0].cpu_times().user < 0.1:
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT) if victim == "group" else workers[0].kill()
    [line] = process.communicate(timeout=60)[1].splitlines()
    assert process.returncode == status
    assert said in line
    assert model.read_bytes() == before


def test_mode_owner_and_links_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    nbspam.Filter().save(real)
    assert real.stat().st_mode & 0o777 == 0o600
    link.symlink_to(real)
    real.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(real, 1234, 5678)
    owner = real.stat().st_uid, real.stat().st_gid
    run("learn", "--as", "spam", "--model", link, stdin=SPAM_MESSAGE)
    assert link.is_symlink() is True
    assert learnt(real)["spam"] == 1
    for path in (real, tmp_path / "real.lock"):
        assert path.stat().st_mode & 0o777 == 0o640
        assert (path.stat().st_uid, path.stat().st_gid) == owner
