"""The daemon as an admin runs it."""

import fcntl
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from daemon import request, serving
from helpers import (
    HAM_MESSAGE,
    SPAM_MESSAGE,
    learnt,
    mail,
    missing,
    records,
    refusal,
    run,
    sample,
    topical_mail,
    trained,
)

from nbspam.delivery import answers
from nbspam.delivery.answers import Users
from nbspam.model.file import open_model
from nbspam.scoring.verdict import Scorer

GTUBE = mail("XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X")


@pytest.fixture
def daemon(model, tmp_path):
    with serving(model, "--users", tmp_path / "users") as daemon:
        yield daemon


def tell(user, raw=SPAM_MESSAGE):
    return request("TELL", raw, "Message-class: ham", "Set: local", f"User: {user}")


def test_one_users_correction_changes_nothing_for_another(daemon, model, tmp_path):
    base, before = model.read_bytes(), daemon.spamc("-c", "-u", "sam")
    assert b"successfully" in daemon.spamc("-L", "ham", "-u", "Pat@Example.org")[1]
    assert before[0] == 1
    assert daemon.spamc("-c", "-u", "pat@example.ORG")[0] == 0
    assert daemon.spamc("-c", "-u", "sam") == before
    assert model.read_bytes() == base
    (tmp_path / "users" / "pat@example.org.joblib").write_bytes(b"damaged")
    assert daemon.spamc("-c", "-u", "pat@example.org") == before
    assert daemon.spamc("-L", "ham", "-u", "pat@example.org")[0] == 74
    assert b"needs a User" in daemon.ask(tell(""))


def test_a_name_is_never_a_path(tmp_path):
    names = ["../x", "/etc/passwd", "..", ".", "a/b", "a%2fb", "a\\b", "nul\0", "é", "e", "x" * 300, "x" * 301, "-"]
    path = Users(str(tmp_path), "base").path
    for name in names:
        with open(path(name) + ".previous.tmp", "x"):
            pass
    assert len(list(tmp_path.glob("[!.]*"))) == len(names)
    assert path("JOSÉ") == path("jose\u0301")


def test_a_user_whose_model_is_locked_holds_up_nobody_else(daemon, tmp_path):
    with open(tmp_path / "users" / "busy.joblib.lock", "w") as lock, ThreadPoolExecutor(8) as clients:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = [clients.submit(daemon.ask, tell("busy", mail(number))) for number in range(8)]
        assert all(b"DidSet" in daemon.ask(tell("other", mail(number))) for number in range(3))
        assert b"Spam: True" in daemon.ask(request("CHECK", SPAM_MESSAGE, "User: busy"))
        assert not any(each.done() for each in waiting)
        fcntl.flock(lock, fcntl.LOCK_UN)
        assert all(b"DidSet" in each.result() for each in waiting)


def test_only_the_latest_users_stay_in_memory(model, tmp_path, monkeypatch):
    monkeypatch.setattr(answers, "_MAX_BYTES_KEPT", 2.5 * model.stat().st_size)
    monkeypatch.setattr(answers, "_QUICK_BYTES", 0)
    kept, base = Users(str(tmp_path), str(model)), Scorer(open_model(str(model)))
    for name in "abc":
        (tmp_path / f"{name}.joblib").write_bytes(model.read_bytes())
    for name in "abac":
        assert kept.scorer(name, base) is not base
    assert list(map(kept.is_ready, "abc")) == [True, False, True]


def test_each_request_is_one_line_that_nobody_can_forge(daemon):
    raw = b"Message-ID:\n <1\x1b[2J@example.com>\n" + mail("secret\nMessage-ID: <body@example.com>")
    daemon.ask(request("CHECK", raw, "User: pat verdict=ham\x1b\rnbspam:"))
    daemon.ask(tell("pat", b"\0"))
    assert re.fullmatch(
        r"nbspam: CHECK user=pat%20verdict=ham%1B%0Dnbspam%3A verdict=\w+ score=-?\d+\.\d "
        rf"bytes={len(raw)} ms=\d+\.\d id=<1%1B%5B2J@example.com>\n",
        daemon.process.stderr.readline(),
    )
    assert daemon.process.stderr.readline().startswith("nbspam: TELL user=pat refused=EX_DATAERR bytes=1 ")


def test_quiet_logs_no_request_and_sighup_reads_the_model_again(model):
    model.write_bytes(b"damaged")
    with serving(model, "--quiet") as daemon:
        daemon.ask(request("CHECK", HAM_MESSAGE))
        daemon.process.send_signal(signal.SIGHUP)
        for _ in range(3):
            assert b"Spam: False" in daemon.ask(request("CHECK", HAM_MESSAGE))
        daemon.process.terminate()
        [line] = daemon.process.stderr.readlines()
        assert "not an nbspam model" in line
        daemon.process.wait()


def test_gtube_scores_above_any_real_mail(daemon):
    assert daemon.spamc("-c", raw=GTUBE) == (1, b"1000.0/5.0\n")
    assert b"X-Spam-Flag: YES" in daemon.spamc(raw=GTUBE)[1]


def test_a_refused_tell_makes_spamc_fail(model):
    with serving(model, "--port", "0") as daemon:
        status, said = daemon.spamc("-L", "spam")
        assert status == 74
        assert b"already" not in said


@pytest.mark.parametrize(
    ("options", "classes"), [({"stemmer": "none"}, []), ({}, ["work"]), ({"kind": "bernoulli"}, [])]
)
def test_corrections_hold_whatever_becomes_of_the_base(daemon, model, options, classes):
    daemon.ask(request("TELL", HAM_MESSAGE, "Message-class: spam", "Set: local", "User: pat"))
    trained(sample() + [(raw, name) for name in classes for raw in topical_mail(name, 20)], **options).save(model)
    assert b"Spam: False" in daemon.ask(request("CHECK", HAM_MESSAGE, "User: sam"))
    assert b"Spam: True" in daemon.ask(request("CHECK", HAM_MESSAGE, "User: pat"))


@pytest.mark.parametrize(("options", "classes"), [({"stemmer": "none"}, []), ({}, ["work"])])
def test_users_go_on_teaching_over_a_changed_base(daemon, model, tmp_path, options, classes):
    daemon.ask(tell("pat"))
    trained(sample() + [(raw, name) for name in classes for raw in topical_mail(name, 20)], **options).save(model)
    for user in ("pat", "sam"):
        assert b"DidSet" in daemon.ask(tell(user, HAM_MESSAGE))
    assert learnt(tmp_path / "users" / "pat.joblib")["ham"] == 2


def test_commands_reach_the_model_that_the_daemon_has_for_a_user(daemon, model, mailbox, tmp_path):
    def of(user):
        return "--users", tmp_path / "users", "--user", user

    run("learn", "--as", "ham", "--model", model, *of("Pat@Example.org"), stdin=SPAM_MESSAGE)
    assert b"Spam: False" in daemon.ask(request("CHECK", SPAM_MESSAGE, "User: pat@example.org"))
    assert records("explain", *of("pat@example.org"), stdin=SPAM_MESSAGE)[0]["label"] == "ham"
    # The base is now known from the first user's model.
    assert records("explain", *of("new"), stdin=SPAM_MESSAGE)[0]["label"] == "spam"
    run("train", mailbox, *of("../sam"))
    assert records("info", *of("../sam"))[0]["messages"]["spam"] == 32
    run("block", "@example.com", *of("kim"))
    assert b"reason=blocked" in daemon.ask(request("PROCESS", mail(), "User: kim"))
    run("allow", "@example.com", *of("kim"))
    assert b"reason=allowed" in daemon.ask(request("PROCESS", mail(), "User: kim"))
    assert "--users DIR and --user NAME" in refusal("learn", "--as", "ham", "--user", "pat", stdin=SPAM_MESSAGE)


def test_root_makes_a_users_files_for_the_folders_owner(model, tmp_path):
    if os.geteuid():
        missing("needs root")
    (folder := tmp_path / "users").mkdir()
    os.chown(folder, 1234, 5678)
    run("learn", "--as", "ham", "--model", model, "--users", folder, "--user", "pat", stdin=SPAM_MESSAGE)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in folder.iterdir()} == {(1234, 5678)}


def test_rspamd_can_find_the_tests_in_the_status(daemon):
    """Its client sends this, and older releases of it want the version too."""
    answer = daemon.ask(request("HEADERS", SPAM_MESSAGE, "User: root"))
    found = re.search(rb"X-Spam-Status: Yes, score=[\d.]+ .*tests=(.*) autolearn=.*version=\d\.\d\.\d", answer)
    assert found[1] == b"NBSPAM_SPAM"
