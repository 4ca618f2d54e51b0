import re
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from daemon import request, serving
from helpers import (
    HAM_MESSAGE,
    SAMPLE,
    SPAM_MESSAGE,
    learnt,
    mail,
    refusal,
    run,
    sample,
)

import nbspam
from nbspam.delivery.answers import points
from nbspam.delivery.judge import Judgement
from nbspam.model.file import open_model


@pytest.fixture
def daemon(model):
    with serving(model) as daemon:
        yield daemon


def without_our_fields(raw):
    return re.sub(rb"\A(?:X-(?:Nbspam|Spam-\w[\w-]*):.*\n)+", b"", raw)


def test_spamc_with_every_verb(daemon, model):
    status, processed = daemon.spamc(raw=b"x-spam-status: No,\n score=-9\nX-Nbspam: ham\n" + SPAM_MESSAGE)
    assert status == 0
    assert without_our_fields(processed) == SPAM_MESSAGE
    assert processed.startswith(run("classify", "--model", model, stdin=SPAM_MESSAGE).stdout.partition(b"\n")[0])
    assert re.search(
        rb"X-Spam-Flag: YES\nX-Spam-Level: \*{5,}\nX-Spam-Status: Yes, score=\d+\.\d required=5\.0", processed
    )
    assert daemon.spamc("-E") == (1, processed)
    assert daemon.spamc("--headers") == (0, processed)
    crlf = HAM_MESSAGE.replace(b"\n", b"\r\n")
    assert without_our_fields(daemon.spamc("--headers", raw=crlf)[1]) == crlf
    assert daemon.spamc("--headers", raw=b"\nbody\n\nmore\n")[1].endswith(b"\n\nbody\n\nmore\n")
    assert [daemon.spamc("-c", raw=raw)[0] for raw in (SPAM_MESSAGE, HAM_MESSAGE)] == [1, 0]
    assert daemon.spamc("-y") == (0, b"NBSPAM_SPAM")
    assert b"X-Nbspam: spam" in daemon.spamc("-r")[1]
    assert b"X-Nbspam: ham" in daemon.spamc("-R", raw=HAM_MESSAGE)[1]
    assert daemon.spamc("-r", raw=HAM_MESSAGE) == (0, b"")
    assert daemon.spamc("-K")[0] == 0
    for action, word, counts in [
        ("ham", b"successfully", (33, 32)),
        ("spam", b"successfully", (32, 33)),
        ("spam", b"already", (32, 33)),
        ("forget", b"successfully", (32, 32)),
        ("forget", b"already", (32, 32)),
    ]:
        assert word in daemon.spamc("-L", action)[1]
        assert tuple(learnt(model).values()) == counts


def test_what_other_clients_need(daemon):
    exim = daemon.ask(request("REPORT", SPAM_MESSAGE, "User: ../../etc/passwd", version="1.2"))
    assert re.match(rb"SPAMD/1\.1 0 EX_OK\r\nSpam: True ; \d+\.\d / 5\.0\r\n\r\nX-Nbspam", exim)
    haraka = daemon.ask(b"HEADERS SPAMC/1.4\r\nUser: default\r\n\r\n" + HAM_MESSAGE)
    assert re.search(
        rb"Spam: False ; -?\d+\.\d / 5\.0\r\n.*X-Spam-Status: No, score=-?\d+\.\d required=5\.0", haraka, re.S
    )
    assert haraka.endswith(HAM_MESSAGE.partition(b"\n\n")[0] + b"\n\n")
    milter = daemon.ask(request("PROCESS", b"X-Spam-Flag: YES\n" + HAM_MESSAGE), half_close=False)
    assert b"X-Spam-Flag" not in milter
    assert daemon.ask(b"SKIP SPAMC/1.5\r\n\r\n") == b""
    assert daemon.ask(request("PROCESS", zlib.compress(HAM_MESSAGE), "Compress: zlib")).endswith(HAM_MESSAGE)


def test_rounding_never_takes_points_across_the_threshold(sample_model):
    model = open_model(str(sample_model))
    threshold = model.thresholds()[1]
    assert points(Judgement("", nbspam.Verdict("spam", threshold, {}), model)) == 5.0
    assert f"{points(Judgement('', nbspam.Verdict('unsure', threshold - 0.001, {}), model)):.1f}" == "4.9"


def test_a_new_model_is_picked_up_and_a_bad_one_is_not(tmp_path):
    model = tmp_path / "model"
    with serving(model) as daemon:
        reply = daemon.ask(request("PROCESS"))
        assert b"reason=no-model" in reply
        assert reply.endswith(SPAM_MESSAGE)
        run("train", "--ham", SAMPLE / "ham", "--spam", SAMPLE / "spam", "--model", model)
        assert b"Spam: True" in daemon.ask(request("CHECK"))
        letter = request("CHECK", (SAMPLE / "ham" / "03-planning-meeting.eml").read_bytes())
        assert b"Spam: False" in daemon.ask(letter)
        swapped = "--spam", SAMPLE / "ham", "--ham", SAMPLE / "spam"
        run("train", *swapped, "--model", model, "--rebuild", "--stemmer", "none")
        assert b"Spam: True" in daemon.ask(letter)
        model.write_bytes(b"garbage")
        assert b"Spam: True" in daemon.ask(letter)
        assert b"EX_IOERR" in daemon.ask(request("TELL", HAM_MESSAGE, "Message-class: ham", "Set: local"))


def test_who_may_connect_and_learn(model, daemon, tmp_path):
    tell = request("TELL", SPAM_MESSAGE, "Message-class: spam", "Set: local")
    assert Path(daemon.address).stat().st_mode & 0o777 == 0o600
    assert "another daemon" in refusal("serve", "--socket", daemon.address, "--model", model)
    assert "not a socket" in refusal("serve", "--socket", model, "--model", model)
    with serving(model, "--port", "0") as tcp:
        assert tcp.address[0] == "127.0.0.1"
        assert tcp.spamc("-c")[0] == 1
        assert b"EX_NOPERM" in tcp.ask(tell)
    with serving(model, "--port", "0", "--allow-learning") as tcp:
        assert b"DidSet: local" in tcp.ask(tell)


def test_bad_requests_are_refused(daemon):
    for data, cause in [
        (b"", b"incomplete"),
        (b"GET / HTTP/1.1\r\n\r\n", b"bad request line"),
        (b"x" * 20_000, b"too long"),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", b"bad Content-length"),
        (b"CHECK SPAMC/1.5\r\nContent-length: 999999999\r\n\r\n", b"is over"),
        (request("CHECK", b"x", "Content-length: 1"), b"repeated"),
        (request("PROCESS")[:-5], b"shorter"),
        (request("CHECK", b"x", "Compress: zlib"), b"compress"),
        (request("TELL", SPAM_MESSAGE, "Set: local"), b"Message-class"),
        (request("TELL", b"\0", "Set: local", "Message-class: ham"), b"not mail"),
    ]:
        assert re.match(rb"SPAMD/1\.1 [1-9]\d EX_\w+ .*" + cause, daemon.ask(data))


def test_slow_and_surplus_clients_do_not_hold_up_the_rest(model):
    with serving(model, "--max-clients", "4", "--timeout", "3") as daemon, ExitStack() as stack:
        idle = [stack.enter_context(daemon.connect()) for _ in range(8)]
        assert b"Spam: True" in daemon.ask(request("CHECK"))
        assert b"too many clients" in idle[0].recv(200)
        assert b"timed out" in idle[-1].recv(200)


def test_stopping_finishes_the_request_in_hand(daemon):
    large = HAM_MESSAGE + b"more words\n" * 300_000
    with daemon.connect() as client:
        client.sendall(request("PROCESS", large)[:-9])
        daemon.process.terminate()
        time.sleep(0.2)
        client.sendall(large[-9:])
        assert client.makefile("rb").read().endswith(large)
    assert daemon.process.wait(timeout=30) == 0


@pytest.mark.slow
def test_sixteen_clients_while_the_model_is_retrained(daemon, model):
    messages = sample()

    def send(number):
        raw, label = messages[number % len(messages)]
        raw = b"X-Serial: s%dx\n" % number + raw
        head, _, body = daemon.ask(request("PROCESS", raw)).partition(b"\r\n\r\n")
        assert b"Spam: %r" % (label == "spam") in head
        assert head.endswith(b"Content-length: %d" % len(body))
        assert without_our_fields(body) == raw

    memory = []
    with ThreadPoolExecutor(16) as clients:
        for start in range(0, 10_000, 1_000):
            replies = clients.map(send, range(start, start + 1_000))
            run("learn", "--as", "spam", "--model", model, stdin=mail(f"offer {start}"))
            assert len(list(replies)) == 1_000
            memory.append(psutil.Process(daemon.process.pid).memory_info().rss)
    print([size // 2**20 for size in memory])
    assert memory[-1] < 1.25 * memory[1]
