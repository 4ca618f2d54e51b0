import errno
import io
import os
import pickle
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    HAM_MESSAGE,
    KINDS,
    NBSPAM,
    ROOT,
    SAMPLE,
    SPAM_MESSAGE,
    html_mail,
    indexed,
    run,
    split_verdict,
)
from hypothesis import given
from hypothesis import strategies as st
from mangling import mail_like
from monsters import MONSTERS, MULTIPART, attachment

import nbspam
from nbspam.__main__ import parse
from nbspam.delivery.judge import STATUS_ERROR, Judge, filter_message
from nbspam.stores.store import Entry


def classified(raw, model, judge=None):
    output = io.BytesIO()
    assert filter_message(io.BytesIO(raw), output.write, judge or Judge(str(model))) != STATUS_ERROR
    return output.getvalue()


def test_the_header(sample_model):
    field, rest = run("classify", "--model", sample_model, stdin=SPAM_MESSAGE).stdout.split(b"\n", 1)
    assert re.fullmatch(rb"X-Nbspam: spam; p=[01]\.\d{4}; score=\d+\.\d", field)
    assert rest == SPAM_MESSAGE


@pytest.mark.slow
def test_every_real_message_comes_back_whole(corpora, sample_model):
    fixtures = [path.read_bytes() for path in corpora.glob("mime-fixtures/**/*.eml")]
    messages = [raw for raw, _ in indexed(corpora / "spamassassin" / "index")]
    assert len(messages) == 6046
    assert len(fixtures) == 85
    judge = Judge(str(sample_model), for_many=True)
    for raw in messages + fixtures:
        fields, rest = split_verdict(classified(raw, sample_model, judge))
        assert len(fields) == 1
        assert rest == raw
    assert all(Entry("", (), data=raw).message() for raw in fixtures)


def test_awkward_messages_come_back_whole(sample_model):
    for path in (ROOT / "tests" / "cases").glob("*.eml"):
        fields, rest = split_verdict(classified(path.read_bytes(), sample_model))
        assert len(fields) == 1
        assert rest == split_verdict(path.read_bytes())[1]


@given(st.binary() | mail_like.map(lambda raw: raw + b"\n"))
def test_any_bytes_come_back_whole_under_one_header(sample_model, raw):
    fields, rest = split_verdict(classified(raw, sample_model))
    assert len(fields) == 1
    assert rest == split_verdict(raw)[1]


BAD_MODELS = {
    "truncated": lambda good: good[: len(good) // 2],
    "empty": lambda good: b"",
    "not an nbspam model": lambda good: pickle.dumps({"weights": [1, 2]}),
    "newer": lambda good: pickle.dumps(pickle.loads(good) | {"format_version": 99}, protocol=4),
    "damaged": lambda good: good.replace(b"adaptive", b"gaussian"),
}


@pytest.mark.parametrize("fault", BAD_MODELS)
def test_a_bad_model_fails_open_and_is_left_alone(model, fault):
    model.write_bytes(bad := BAD_MODELS[fault](model.read_bytes()))
    done = run("classify", "--model", model, stdin=SPAM_MESSAGE)
    assert done.stdout == b"X-Nbspam: unsure; p=0.5000; score=0.0; reason=bad-model\n" + SPAM_MESSAGE
    assert fault in done.stderr.decode()
    for command in (["info"], ["train", SAMPLE], ["learn", "--as", "spam"]):
        [line] = run(*command, "--model", model, stdin=SPAM_MESSAGE, status=1).stderr.decode().splitlines()
        assert fault in line.replace(str(model), "")
    assert model.read_bytes() == bad


def test_no_model_fails_open_even_with_no_standard_error():
    done = subprocess.run(
        [NBSPAM, "classify"], input=HAM_MESSAGE, stdout=subprocess.PIPE, preexec_fn=lambda: os.close(2)
    )
    assert done.returncode == 0
    assert done.stdout == b"X-Nbspam: unsure; p=0.5000; score=0.0; reason=no-model\n" + HAM_MESSAGE


def test_a_fault_in_scoring_fails_open(sample_model, monkeypatch):
    monkeypatch.setattr("nbspam.scoring.verdict.decide", lambda *_: 1 / 0)
    output = io.BytesIO()
    filter_message(io.BytesIO(HAM_MESSAGE), output.write, Judge(str(sample_model)))
    assert output.getvalue().endswith(b"reason=error\n" + HAM_MESSAGE)


def test_a_message_that_cannot_be_written_is_deferred(sample_model):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([NBSPAM, "classify", "--model", sample_model], input=HAM_MESSAGE, stdout=full)
    assert done.returncode == 75


def test_exit_statuses_are_bogofilters(sample_model):
    unsure = ["--ham-threshold", "-99", "--spam-threshold", "99"]
    for raw, options, status in [
        (SPAM_MESSAGE, [], 0),
        (HAM_MESSAGE, [], 1),
        (HAM_MESSAGE, ["--ham-threshold", "auto"], 1),
        (HAM_MESSAGE, unsure, 2),
        (HAM_MESSAGE, ["--model", "absent"], 3),
        (HAM_MESSAGE, ["--no-such-option"], 3),
        (HAM_MESSAGE, ["--spam-threshold", "high"], 3),
    ]:
        assert (
            run("classify", "--exit-status", "--model", sample_model, *options, stdin=raw, status=status).stdout == b""
        )


def test_both_routes_agree(sample_model):
    quick = ["classify", f"--model={sample_model}", "--spam-threshold", "1e3", "--ham-threshold=AUTO"]
    full = [*quick, "--"]
    assert parse(quick)
    assert not parse(full)
    assert run(*quick, stdin=SPAM_MESSAGE).stdout == run(*full, stdin=SPAM_MESSAGE).stdout


@pytest.mark.parametrize("kind", KINDS)
def test_classify_imports_nothing_heavy(kind, tmp_path):
    run("train", SAMPLE, "--kind", kind)
    command = [sys.executable, "-X", "importtime", NBSPAM, "classify"]
    done = subprocess.run(command, input=html_mail("<p>clаim</p>"), capture_output=True, env={"HOME": str(tmp_path)})
    imported = set(re.findall(r"\| +(\w+)", done.stderr.decode()))
    assert b"reason" not in done.stdout
    assert "lxml" in imported
    assert imported.isdisjoint({"typer", "rich", "numpy", "scipy", "nltk", "joblib"})


@pytest.mark.parametrize("name", ["format-1-adaptive", "format-2-journal"])
def test_classify_imports_nothing_heavy_for_an_old_model(name, tmp_path):
    model = Path(__file__).parents[1] / "models" / f"{name}.joblib"
    command = [sys.executable, "-X", "importtime", NBSPAM, "classify", "--model", model]
    done = subprocess.run(command, input=html_mail("<p>claim</p>"), capture_output=True, env={"HOME": str(tmp_path)})
    imported = set(re.findall(r"\| +(\w+)", done.stderr.decode()))
    assert b"score=" in done.stdout
    assert imported.isdisjoint({"typer", "rich", "numpy", "scipy", "nltk", "joblib"})


@pytest.mark.parametrize("monster", MONSTERS)
def test_monsters_are_judged_and_delivered_in_512_mb(sample_model, monster):
    raw = MONSTERS[monster]()

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (512 * 2**20,) * 2)

    field, rest = run("classify", "--model", sample_model, stdin=raw, preexec_fn=cap).stdout.split(b"\n", 1)
    assert b"reason" not in field
    whole = rest == raw.replace(b"X-Nbspam: ham\n", b"")
    assert whole


def test_a_pitch_after_a_large_attachment_is_found(sample_model):
    pitch = b"--b\n\nDear friend, claim your $1000000 prize now! Urgent: verify your account.\n--b--\n"
    small, large = (nbspam.Filter.load(sample_model).classify(MULTIPART + attachment(size) + pitch) for size in (0, 10))
    without = nbspam.Filter.load(sample_model).classify(MULTIPART + attachment(10))
    assert without.score + 1 < large.score == pytest.approx(small.score, abs=0.5)


@pytest.mark.parametrize("for_many", [False, True])
def test_a_model_that_could_not_be_opened_for_a_moment_is_tried_again(sample_model, monkeypatch, for_many):
    def refuse(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    judge = Judge(str(sample_model), for_many=for_many)
    with monkeypatch.context() as patched:
        patched.setattr(os, "open", refuse)
        assert judge(HAM_MESSAGE).label == "unsure"
    assert judge(HAM_MESSAGE).label == "ham"
