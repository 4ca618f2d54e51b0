import os
import pty
import shutil
import subprocess

import pytest
from helpers import (
    HAM_MESSAGE,
    KINDS,
    NBSPAM,
    SAMPLE,
    SPAM_MESSAGE,
    learnt,
    mail,
    make_maildir,
    mbox,
    records,
    refusal,
    run,
    sample,
)

import nbspam


@pytest.fixture
def home_model(tmp_path):
    return tmp_path / ".nbspam" / "model.joblib"


def changes(*arguments):
    folders = records("train", *arguments)
    return sum(folder["new"] for folder in folders), sum(folder["moved"] for folder in folders)


def counts(*options):
    return [line for line in run("dump", *options).stdout.splitlines() if line.startswith((b"feature", b"class"))]


def test_train_reports_each_folder_and_leaves_the_store_alone(mailbox, home_model):
    make_maildir(mailbox / ".Sent", [mail()])
    (mailbox / "cur" / "stray").write_bytes(b"\0\1")
    before = {path: path.stat().st_mtime_ns for path in mailbox.rglob("*")}
    assert b"skip" in run("train", mailbox, "--dry-run").stdout
    assert not home_model.parent.exists()
    done = run("train", mailbox)
    rows = [line.split()[1:3] for line in done.stdout.decode().splitlines()[1:4]]
    assert rows == [["ham", "32"], ["spam", "32"], ["skip", "1"]]
    assert b"Expect it to catch" in done.stdout
    assert b"stray: it is not mail" in done.stderr
    assert learnt(home_model) == {"ham": 32, "spam": 32}
    assert {path: path.stat().st_mtime_ns for path in mailbox.rglob("*")} == before


@pytest.mark.parametrize("kind", KINDS)
def test_training_again_learns_only_what_is_new_or_refiled(mailbox, home_model, kind):
    assert changes(mailbox, "--kind", kind, "--stemmer", "none") == (64, 0)
    written = home_model.stat().st_mtime_ns
    (mailbox / "cur" / "00001.host:2,S").rename(mailbox / "cur" / "00001.host:2,RS")
    (mailbox / "cur" / "00002.host:2,S").unlink()
    assert changes(mailbox) == (0, 0)
    assert home_model.stat().st_mtime_ns == written
    (mailbox / "new" / "fresh").write_bytes(HAM_MESSAGE)
    (mailbox / "cur" / "00000.host:2,S").rename(mailbox / ".Junk" / "cur" / "moved:2,S")
    assert changes(mailbox) == (1, 1)
    info = records("info")[0]
    assert info["messages"] == {"ham": 32, "spam": 33}
    assert info["settings"]["kind"] == kind
    assert info["settings"]["stemmer"] == "none"


def test_train_keeps_a_correction_until_the_message_is_moved(mailbox, home_model):
    run("train", mailbox)
    message = mailbox / "cur" / "00000.host:2,S"
    run("learn", "--as", "spam", message)
    assert changes(mailbox) == (0, 0)
    message.rename(elsewhere := mailbox / ".Junk" / "cur" / "moved:2,S")
    assert changes(mailbox) == (0, 0)
    elsewhere.rename(message)
    assert changes(mailbox) == (0, 1)
    assert learnt(home_model) == {"ham": 32, "spam": 32}


def test_the_newer_of_two_copies_decides_and_then_nothing_flaps(mailbox, home_model):
    run("train", mailbox)
    copy = shutil.copy(mailbox / "cur" / "00000.host:2,S", mailbox / ".Junk" / "new" / "copy")
    assert [changes(mailbox), changes(mailbox), learnt(home_model)] == [(0, 1), (0, 0), {"ham": 31, "spam": 33}]
    # Emptying Junk is no reason to believe the copy in the inbox again.
    os.unlink(copy)
    assert changes(mailbox) == (0, 0)


def test_a_conflicting_setting_asks_for_rebuild(mailbox):
    run("train", mailbox, "--kind", "bernoulli")
    assert "--rebuild" in refusal("train", mailbox, "--kind", "dcm")
    run("train", mailbox, "--kind", "Bernoulli", "--spam-threshold", "7")
    assert records("info")[0]["thresholds"]["spam"] == 7
    run("train", mailbox, "--kind", "dcm", "--rebuild")
    assert records("info")[0]["settings"]["kind"] == "dcm"


def test_bad_input_is_one_line_and_leaves_the_model(model, tmp_path):
    before = model.read_bytes()
    empty = make_maildir(tmp_path / "empty")
    (letter := tmp_path / "letter").write_bytes(HAM_MESSAGE)
    for arguments, cause in [
        ([tmp_path / "absent"], "No such file"),
        ([], "no mail was given"),
        ([empty], "no messages"),
        (["--spam", SAMPLE / "spam", "--rebuild"], "only one class"),
        (["--ham", SAMPLE / "ham", "--rebuild"], "would leave 0 spam"),
        (["--ham", SAMPLE, "--spam", SAMPLE], "both ham and spam"),
        (["--class", "work"], "NAME=PATH"),
        ([SAMPLE, "--rebuild", "--stemmer", "klingon"], "no stemmer"),
        ([SAMPLE, "--jobs", "0"], "--jobs"),
        ([SAMPLE, "--model", model / "below"], "not a writable folder"),
        ([SAMPLE, "--model", tmp_path], "not a regular file"),
        ([SAMPLE, "--model", "starter"], "read-only"),
        ([SAMPLE, "--model", letter, "--rebuild"], "is mail"),
    ]:
        assert cause in refusal("train", "--model", model, *arguments)
    assert model.read_bytes() == before
    assert letter.read_bytes() == HAM_MESSAGE


def test_learn_and_forget(model):
    def say(*command, raw=SPAM_MESSAGE):
        return run(*command, "--model", model, stdin=raw).stdout.decode()

    before = counts("--model", model)
    assert "never learnt" in say("forget")
    assert say("learn", "--as", "ham") == "Learnt 1 message as ham.\n"
    delivered = run("classify", "--model", model, stdin=mbox([SPAM_MESSAGE]).replace(b"\n", b"\r\n")).stdout
    assert "Already" in say("learn", "--as", "ham", raw=delivered)
    assert records("learn", "--as", "Spam", "--model", model, stdin=delivered)[0]["moved"] == 1
    assert learnt(model) == {"ham": 32, "spam": 33}
    assert say("forget") == "Forgot 1 message.\n"
    assert counts("--model", model) == before
    assert "not mail" in refusal("learn", "--as", "spam", "--model", model, stdin=b"\0garbage")
    assert "empty" in refusal("learn", "--as", "spam", "--model", model)


def test_the_model_depends_on_the_mail_alone(mailbox, tmp_path, sample_model):
    (tmp_path / "ham.mbox").write_bytes(mbox([raw for raw, label in sample() if label == "ham"][::-1]))
    spam = mbox([raw for raw, label in sample() if label == "spam"])
    for arguments in ([mailbox, "-j", "1"], [mailbox, "-j", "3"], ["--spam", "-", "--ham", tmp_path / "ham.mbox"]):
        run("train", "--rebuild", *arguments, stdin=spam)
        assert counts() == counts("--model", sample_model)


def test_a_dask_cluster_gives_the_same_model_and_scores(mailbox, sample_model):
    import distributed

    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        run("train", mailbox, "--cluster", cluster.scheduler_address)
        assert records("score", mailbox, "--cluster", cluster.scheduler_address) == records("score", mailbox, "-j", "2")
        assert cluster.scheduler.n_tasks > 0
    assert counts() == counts("--model", sample_model)


def test_mle_warns_once(mailbox, home_model):
    [warning] = run("train", mailbox, "--kind", "multinomial", "--estimate", "mle").stderr.splitlines()
    assert b"zero count" in warning
    assert sum(nbspam.Filter.load(home_model).classify(SPAM_MESSAGE).probabilities.values()) == pytest.approx(1)


def test_a_terminal_gets_a_progress_bar(mailbox):
    ours, theirs = pty.openpty()
    subprocess.run([NBSPAM, "train", mailbox], stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"Reading mail" in os.read(ours, 4096)


def test_a_correction_made_before_train_first_sees_the_message(mailbox, home_model):
    run("train", mailbox)
    for folder, raw, label in ((mailbox, SPAM_MESSAGE, "spam"), (mailbox / ".Junk", HAM_MESSAGE, "ham")):
        (folder / "new" / "fresh").write_bytes(raw)
        run("learn", "--as", label, stdin=raw)
    assert changes(mailbox) == (0, 0)
    assert learnt(home_model) == {"ham": 33, "spam": 33}


def test_mistakes_that_would_pass_unnoticed_are_pointed_out(mailbox):
    assert b"matches no folder" in run("train", mailbox, "--dry-run", "--role", "Nope=spam").stderr
    assert run("train", mailbox, "--dry-run", "--role", "junk=skip").stderr == b""
    run("learn", "--as", "ham", SAMPLE / "ham")
    assert b"--rebuild" in run("learn", "--as", "spam", SAMPLE / "spam").stderr
    assert b"--rebuild" in run("train", mailbox).stdout
    assert b"about 0% of spam" in run("train", mailbox, "--rebuild", "--ham-threshold", 50).stdout
