import os
import re
import subprocess

import numpy as np
import pytest
import typer
from helpers import (
    HAM_MESSAGE,
    KINDS,
    NBSPAM,
    ROOT,
    SAMPLE,
    SPAM_MESSAGE,
    mail,
    make_maildir,
    records,
    refusal,
    run,
    topical_mail,
    trained,
)
from scipy.sparse import load_npz
from sklearn.naive_bayes import MultinomialNB

import nbspam
from nbspam.cli.app import application

COMMANDS = typer.main.get_command(application()).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_examples_and_every_option_is_documented(name):
    assert f"  nbspam {name}" in run(name, "--help").stdout.decode()
    manual = (ROOT / "docs" / "commands.md").read_text()
    options = {max(parameter.opts, key=len) for parameter in COMMANDS[name].params if parameter.opts[0][0] == "-"}
    assert f"`{name}" in manual
    assert "--model" in options
    assert {option for option in options if not re.search(rf"{option}\b", manual)} == set()


def test_score(sample_model):
    rows = records("score", SAMPLE / "try", "--model", sample_model)
    assert len(rows) == 4
    for row in rows:
        verdict = nbspam.Filter.load(sample_model).classify((SAMPLE / row["path"]).read_bytes())
        assert row["label"] == verdict.label
        assert row["score"] == verdict.score
        assert row["probabilities"] == verdict.probabilities
    assert run("score", "--model", sample_model, stdin=SPAM_MESSAGE).stdout.startswith(b"spam\t")


def test_frequent_is_not_informative(sample_model):
    informative = records("top-features", "-n", 5, "--model", sample_model)
    frequent = records("top-features", "-n", 5, "--by", "likelihood", "--class", "spam", "--model", sample_model)
    assert [row["mi"] for row in informative] == sorted((row["mi"] for row in informative), reverse=True)
    assert informative[-1]["mi"] > 0.1 > max(row["mi"] for row in frequent)
    assert frequent[0]["rates"]["spam"] == pytest.approx(33 / 34)
    assert "█" in run("top-features", "--model", sample_model).stdout.decode()


def test_two_of_two_does_not_look_like_two_hundred_of_two_hundred(tmp_path):
    ham = [(mail("lunch", "", Message_ID=n), "ham") for n in range(2)]
    trained(ham + [(mail("prize", "", Message_ID=n), "spam") for n in range(200)], features="text").save()
    rows = {row["feature"]: row for row in records("top-features")}
    assert rows["lunch"]["intervals"]["ham"][0] < 0.3
    assert rows["prize"]["intervals"]["spam"][0] > 0.98
    table = run("top-features").stdout.decode()
    assert re.search(r"(?m)^lunch .* \(29-100%\) .* \(0.0-1.8%\)$", table)
    assert re.search(r"(?m)^prize .* \(0-71%\) .* \(98-100%\)$", table)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_works_with_a_class_for_each_folder(kind, tmp_path):
    for folder, topic in ((".Work", "work"), ("", "personal"), (".Junk", "spam")):
        make_maildir(tmp_path / "Maildir" / folder, topical_mail(topic, 45))
    raw = topical_mail("work", 46)[-1]
    run("train", tmp_path / "Maildir", "--by-folder", "--kind", kind)
    assert records("info")[0]["messages"] == {"ham": 45, "spam": 45, "work": 45}
    assert run("classify", stdin=raw).stdout.startswith(b"X-Nbspam: work;")
    assert b"work" in run("top-features").stdout
    table = run("explain", "-n", 2, stdin=raw).stdout.decode()
    *parts, total = map(float, re.findall(r"(?m)^[a-z]+ +([-+]\d+\.\d\d)$", table))
    assert sum(parts) == pytest.approx(total, abs=0.01)
    assert total == pytest.approx(records("explain", stdin=raw)[0]["score"], abs=0.006)
    assert ("Weight" in table) == (kind == "gda")
    assert records("evaluate", tmp_path / "Maildir", "--by-folder", "--kind", kind)[0]["accuracy_percent"] > 90


def test_text_from_mail_prints_as_plain_text(mailbox):
    hostile = "\x1b[2J[/bold][red]x\x9b:smile:\u202e"
    for number in range(25):
        (mailbox / ".Junk" / "new" / f"{number}\x1b[2J").write_bytes(
            mail(f"{hostile} {number}", hostile, Content_Type='text/plain; charset="[red]\x1b"')
        )
    raw = mail(hostile, hostile)
    (mailbox / "new" / "misfiled").write_bytes(raw)
    run("train", mailbox)
    for command in (["top-features", "-n", 99], ["explain", "-n", 99], ["tokens"], ["audit", mailbox]):
        printed = run(*command, stdin=raw).stdout.decode()
        assert "[red]" in printed
        assert printed.replace("\n", "").isprintable()
    assert b"\x1b" not in run("score", mailbox).stdout


def test_an_export_serves_scikit_learn_and_gives_the_models_indices(mailbox, tmp_path):
    options = ["--features", "text", "--min-df", 2]
    run("vectorize", mailbox, *options, "--output", tmp_path / "data")
    run("train", mailbox, *options, "--kind", "multinomial")
    vocabulary, labels = (
        (tmp_path / "data" / name).read_text().splitlines() for name in ("vocabulary.txt", "labels.txt")
    )
    indices = list(
        map(int, run("tokens", "--indices", "--vocabulary", tmp_path / "data", stdin=HAM_MESSAGE).stdout.split())
    )
    assert indices == [row["index"] for row in records("tokens", "--indices", stdin=HAM_MESSAGE)]
    words = run("tokens", stdin=HAM_MESSAGE).stdout.decode().split()
    assert [vocabulary[index] for index in indices] == [word for word in words if word in vocabulary]
    reference = MultinomialNB().fit(load_npz(tmp_path / "data" / "matrix.npz"), labels)
    ham, spam = reference.predict_log_proba([np.bincount(indices, minlength=len(vocabulary))])[0]
    assert records("score", stdin=HAM_MESSAGE)[0]["score"] == pytest.approx(spam - ham)


def test_evaluate_compares_draws_and_leaves_the_model_alone(mailbox, model, tmp_path):
    before = model.read_bytes()
    options = [mailbox, "--kind", "adaptive,bernoulli", "--select", "50", "--select", "all", "--model", model]
    results = records("evaluate", *options, "--method", "k-fold", "--folds", 3)
    assert [(row["kind"], row["select"], row["messages"]) for row in results] == [
        (kind, select, 64) for kind in ("adaptive", "bernoulli") for select in (50, None)
    ]
    printed = run("evaluate", mailbox, "--method", "holdout", "--plot", tmp_path / "curves.png").stdout.decode()
    assert all(word in printed for word in ("(1-ROCA)%", "Log loss", "Called unsure", "Score from", "█"))
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    make_maildir(mailbox / ".Copies", [path.read_bytes() for path in (SAMPLE / "ham").iterdir()])
    assert records("evaluate", mailbox)[0]["messages"] == 24
    assert model.read_bytes() == before
    assert not (tmp_path / ".nbspam").exists()
    assert "one class" in refusal("evaluate", SAMPLE / "ham")


def test_audit_names_folder_sender_and_subject(mailbox):
    (mailbox / ".Junk" / "new" / "misfiled").write_bytes(HAM_MESSAGE)
    first = records("audit", mailbox)[0]
    assert first["path"] == f"{mailbox}/.Junk/new/misfiled"
    assert first["folder"] == f"{mailbox}/Junk"
    assert first["suggested"] == "ham"
    assert f"Subject: {first['subject']}\n".encode() in HAM_MESSAGE
    assert f"From: {first['sender']}\n".encode() in HAM_MESSAGE


def test_doctor(model, tmp_path):
    def statuses(status=0):
        return {row["check"]: row["status"] for row in records("doctor", "--model", model, status=status)}

    assert statuses() == dict.fromkeys("model permissions age balance catch threshold libraries delivery".split(), "ok")
    model.chmod(0o644)
    os.utime(model, (0, 0))
    assert [check for check, status in statuses().items() if status == "warning"] == ["permissions", "age"]
    run("forget", SAMPLE / "spam", "--model", model)
    assert statuses()["balance"] == "warning"
    run("forget", SAMPLE / "ham", "--model", model)
    assert statuses(1)["balance"] == "failure"
    model.unlink()
    assert statuses(1) == {"model": "failure"}


def test_a_closed_pipe_is_no_error(sample_model):
    done = subprocess.run(f"'{NBSPAM}' dump --model '{sample_model}' | head -n 1", shell=True, capture_output=True)
    assert done.stdout == b"nbspam-dump 3 1\n"
    assert done.stderr == b""


def test_the_most_telling_features_of_one_class(sample_model):
    everything = records("top-features", "-n", 99, "--model", sample_model)
    for label in ("ham", "spam"):
        rows = records("top-features", "-n", 5, "--by", "mi", "--class", label, "--model", sample_model)
        assert [row["feature"] for row in rows] == [row["feature"] for row in everything if row["points_to"] == label][
            :5
        ]
    of_spam = ["top-features", "--class", "spam", "--model", sample_model]
    assert records(*of_spam) == records(*of_spam, "--by", "mi")
    rates = [row["rates"]["spam"] for row in records(*of_spam, "--by", "likelihood")]
    assert rates == sorted(rates, reverse=True)


def test_the_help_lists_every_command_under_a_task():
    printed = run("--help").stdout.decode()
    assert re.search(r"(?m)^Correct it:\n  learn ", printed)
    assert re.findall(r"(?m)^  ([a-z][a-z-]+)  ", printed) == list(COMMANDS)
    source = "".join(path.read_text() for path in ROOT.glob("nbspam/cli/*.py"))
    assert {name.replace("-", "_") for name in COMMANDS} == set(re.findall(r"(?m)^def (\w+)_command\(", source))


@pytest.mark.parametrize("command", [["learn", "x"], ["vectorize", "x"], ["suggest-rule", "x"], ["recipe"]])
def test_a_required_option_is_required(command):
    assert b"Missing" in run(*command, status=2).stderr


def test_the_demo_gives_verdicts_with_reasons_and_writes_nothing(tmp_path):
    printed = run("demo", cwd=tmp_path).stdout.decode()
    assert re.search(r'"Unpaid invoice.*" is spam.\n  It has.*\n  \S+ +0 +[1-9]', printed)
    assert re.search(r'"Moving Wednesday.*" is good mail', printed)
    assert not list(tmp_path.iterdir())
