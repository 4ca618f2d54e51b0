"""Printed recipes, run by the real delivery agents."""

import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from helpers import (
    NBSPAM,
    delivered,
    indexed,
    mail,
    maildrop,
    make_mailbox,
    make_maildir,
    procmail,
    program,
    records,
    refusal,
    run,
    split_verdict,
    topical_mail,
)

from nbspam.mail.message import Message

AGENTS = {"procmail": procmail, "maildrop": maildrop}
WORK, PERSONAL, SPAM = (topical_mail(topic, 41) for topic in ("work", "personal", "spam"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home with a space in its path, nbspam installed in an awkward one, and three classes learnt."""
    home = tmp_path / "my home"
    for folder, messages in ((".Work &- Caf&AOk-", WORK), ("", PERSONAL), (".Spam", SPAM)):
        make_maildir(home / "Maildir" / folder, messages[:40])
    monkeypatch.setenv("HOME", str(home))
    run("train", home / "Maildir", "--by-folder")
    (home / "it's $a `bin`;").mkdir()
    shutil.copy(NBSPAM, home / "it's $a `bin`;")
    return home


def recipe(home, *arguments):
    return subprocess.check_output([home / "it's $a `bin`;" / "nbspam", "recipe", *arguments], text=True)


@pytest.mark.parametrize("agent", AGENTS)
def test_each_class_goes_to_its_folder(home, agent):
    text = recipe(home, agent)
    shutil.rmtree(home / "Maildir" / ".Spam")
    forged = (b"X-Nbspam: spam; p=1\n" + PERSONAL[40] + b"X-Nbspam: spam; p=1\n").replace(b"\n", b"\r\n")
    for raw in (WORK[40], forged, b"X-Nbspam: ham\n" + SPAM[40]):
        AGENTS[agent](text, home, raw)
    for folder, raw in ((".Work &- Caf&AOk-", WORK[40]), ("", forged), (".Spam", SPAM[40])):
        [arrived] = delivered(home / "Maildir" / folder)
        fields, rest = split_verdict(arrived.replace(b"\r", b""))
        assert len(fields) == 1
        assert rest.rstrip() == split_verdict(raw.replace(b"\r", b""))[1].rstrip()


@pytest.mark.parametrize("agent", AGENTS)
def test_a_senders_verdict_decides_nothing_when_the_filter_fails(home, agent):
    text = recipe(home, agent)
    (home / "it's $a `bin`;" / "nbspam").write_text("#!/bin/sh\nexit 69\n")
    AGENTS[agent](text, home, b"X-Nbspam: spam; p=1\n" + PERSONAL[40])
    assert len(delivered(home / "Maildir")) == 1


@pytest.mark.parametrize("agent", AGENTS)
def test_mail_arrives_when_nbspam_is_gone(home, agent):
    text = recipe(home, agent)
    shutil.rmtree(home / "it's $a `bin`;")
    AGENTS[agent](text, home, SPAM[40])
    assert [raw.rstrip() for raw in delivered(home / "Maildir")] == [SPAM[40].rstrip()]


@pytest.mark.slow
def test_a_hundred_real_messages_through_procmail(corpora, tmp_path):
    messages = indexed(corpora / "spamassassin" / "index-shuffled")
    maildir = make_mailbox(tmp_path / "Maildir", messages[:3000])
    run("train", maildir)
    text, right = run("recipe", "procmail").stdout.decode(), 0
    for raw, label in messages[3000:3100]:
        procmail(text, tmp_path, raw)
        [path] = [*maildir.glob("new/*"), *maildir.glob(".Junk/new/*")]
        # procmail itself drops the From line, and ends the message with a blank one.
        sent = raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw
        fields, rest = split_verdict(path.read_bytes())
        assert len(fields) == 1
        assert rest.rstrip(b"\n") == sent.rstrip(b"\n")
        right += (label == "spam") == (".Junk" in path.parts)
        path.unlink()
    print(f"{right} of 100 in the right folder")
    assert right >= 93


class Dovecot:
    """Dovecot's tools with a configuration of our own. They refuse to handle mail as root."""

    def __init__(self, home):
        self.home = home
        self.user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        self.settings = (
            f'mail_location = "maildir:{home}/Maildir"\nbase_dir = "{home}/run"\nssl = no\nlog_path = /dev/stderr\n'
            'stats_writer_socket_path = ""\n'
        )

    def call(self, name, *arguments, stdin=b""):
        (self.home / "dovecot.conf").write_text(self.settings)
        for path in [self.home, *self.home.rglob("*")] if self.user else ():
            os.chown(path, 65534, 65534, follow_symlinks=False)
        command = [program(name), "-c", self.home / "dovecot.conf", *arguments]
        environment = {"HOME": str(self.home), "USER": "reader"}
        done = subprocess.run(
            command, input=stdin, capture_output=True, env=environment, cwd=self.home, timeout=60, **self.user
        )
        assert done.returncode == 0, done.stderr
        return (done.stdout + done.stderr).decode()

    def sieve(self, script, raw, *options):
        (self.home / "script.sieve").write_text(script)
        (self.home / "message").write_bytes(raw)
        return self.call("sieve-test", *options, self.home / "script.sieve", self.home / "message")


@pytest.fixture
def dovecot(monkeypatch):
    program("sieve-test")
    with tempfile.TemporaryDirectory(prefix="nbspam sieve ") as folder:
        monkeypatch.setenv("HOME", folder)
        make_maildir(Path(folder, "Maildir"))
        yield Dovecot(Path(folder))


def suggestion(tmp_path, examples, others, *options, command=run):
    make_maildir(tmp_path / "examples", examples)
    make_maildir(tmp_path / "among", others)
    return command("suggest-rule", tmp_path / "examples", "--among", tmp_path / "among", *options)


@pytest.mark.parametrize(
    ("field", "value"),
    [(b"list-id", b"<fork.xent.com>"), (b"list-id", b"<ilug.linux.ie>"), (b"from", b"tomwhore@slack.net")],
)
def test_a_rule_from_four_real_posts(corpora, tmp_path, field, value):
    messages = [raw for raw, _ in indexed(corpora / "spamassassin" / "index-shuffled")]
    meant = [value in Message(raw).headers.raw(field) for raw in messages]
    examples = [raw for raw, wanted in zip(messages[300:], meant[300:], strict=True) if wanted][:4]
    text = suggestion(tmp_path, examples, messages[300:3300], "--folder", ".filed").stdout.decode()
    maildir, right = make_maildir(tmp_path / "Maildir"), 0
    for raw, wanted in zip(messages[:300], meant, strict=False):
        before = len(list(maildir.glob(".filed/new/*")))
        procmail(text, tmp_path, raw)
        right += len(list(maildir.glob(".filed/new/*"))) - before == wanted
    print(f"{text}{right} of 300, of which {sum(meant[:300])} were meant")
    assert any(meant[:300])
    assert right >= 297


def crowd():
    chance = random.Random(0)
    return [
        mail(
            number,
            f"{chance.choice(['lunch', 'report', 'photos'])} {number}",
            From=f"p{number % 20}@d{number % 10}.example",
        )
        for number in range(300)
    ]


@pytest.mark.parametrize(
    ("rule", "example"),
    [
        ("list club.example", lambda n: mail(n, f"s{n}", From=f"p{n}@d{n}.example", List_Id="Club <Club.example>")),
        ("sender p3@d3.example", lambda n: mail(n, f"s{n}", From="P3@d3.example (Three)")),
        ("domain shop.example", lambda n: mail(n, f"s{n}", From=f"n{n}@m{n}.shop.example")),
        ("recipient alias@example.org", lambda n: mail(n, f"s{n}", From=f"p{n}@d{n}.example", Cc="alias@example.org")),
        ("subject tag [ci]", lambda n: mail(n, f"Re: [CI] s{n}", From=f"p{n}@d{n}.example")),
        ("subject word invoice", lambda n: mail(n, f"Invoice s{n}", From=f"p{n}@d{n}.example")),
    ],
)
def test_each_kind_of_rule_is_inferred(tmp_path, rule, example):
    rows = suggestion(tmp_path, list(map(example, range(4))), crowd(), "--folder", "x", command=records)
    assert rows[0]["rule"] == rule
    assert rows[0]["matches"] == (19 if "sender" in rule else 4)


def test_two_conditions_together(tmp_path):
    examples = [mail(f"own {n}", f"report s{n}", From="p3@d3.example") for n in range(8)]
    others = crowd() + [mail(n, f"chat {n}", From="p3@d3.example") for n in range(200)]
    done = suggestion(tmp_path, examples, others, "--folder", "x")
    assert b"sender p3@d3.example and subject word report" in done.stderr.splitlines()[1]
    assert done.stdout.count(b"\n* ") == 2


def test_no_common_rule(tmp_path):
    examples = [mail(n, f"s{n}", From=f"p{n}@d{n}.example") for n in range(4)]
    assert "no common rule" in suggestion(tmp_path, examples, crowd(), "--folder", "x", command=refusal)


@pytest.mark.parametrize("agent", [*AGENTS, "sieve"])
@pytest.mark.parametrize("tag", ["[.*|$HOME `touch ran` \\/ \\< (a+)?]", "[\"'{1} /) ^TO_ $(touch ran) #\\]", "[счёт]"])
def test_header_text_stays_text(request, tmp_path, agent, tag):
    examples = [mail(n, f"{tag}s{n}", From=f"p{n}@d{n}.example") for n in range(5)]
    # Others have the tag's words, so that only the whole tag sets the examples apart.
    others = crowd() + [mail(n, tag.strip("[]")) for n in range(99)]
    folder = "|touch ran; it's $x" if agent != "sieve" else 'it"s'
    text = suggestion(tmp_path, examples[:4], others, "--folder", folder, "--format", agent).stdout.decode()
    if agent == "sieve":
        dovecot = request.getfixturevalue("dovecot")
        filed = [f"store message in folder: {folder}" in dovecot.sieve(text, raw) for raw in (examples[4], others[-1])]
        assert filed == [True, False]
        return
    maildir = make_maildir(tmp_path / "Maildir")
    for raw in (examples[4], others[-1]):
        AGENTS[agent](text, tmp_path, raw)
    filed = delivered((maildir if agent == "procmail" else tmp_path) / folder)
    assert [raw.rstrip() for raw in filed + delivered(maildir)] == [examples[4].rstrip(), others[-1].rstrip()]
    assert not list(tmp_path.rglob("ran"))
