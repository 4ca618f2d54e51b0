"""What the tests share: running the command, making mail, and finding outside programs and data."""

import csv
import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from launcher import launched

import nbspam
from nbspam.features.extractor import NamingExtractor
from nbspam.features.samples import prepare
from nbspam.features.vector import key_of
from nbspam.kinds import kind
from nbspam.mail.identity import identity
from nbspam.mail.message import Message
from nbspam.model.dump import dump, restore
from nbspam.model.file import open_model
from nbspam.model.state import Model
from nbspam.model.writing import write_model
from nbspam.settings import Settings
from nbspam.training.corrections import correct

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "corpora" / "sample"
NBSPAM = str(Path(sys.executable).with_name("nbspam"))
KINDS = list(kind.KINDS)
SPAM_MESSAGE = (SAMPLE / "try" / "invoice-scam.eml").read_bytes()
HAM_MESSAGE = (SAMPLE / "try" / "meeting.eml").read_bytes()


def missing(reason):
    """Skip, unless this is CI, where everything must run."""
    (pytest.fail if os.environ.get("NBSPAM_TEST_ALL") else pytest.skip)(reason)


def program(name):
    return shutil.which(name, path=f"{os.defpath}:/usr/sbin:/usr/lib/dovecot") or missing(f"needs {name}")


def needs_nbspam_for(user):
    """`user` has the options with which `subprocess` changes account."""
    try:
        subprocess.run([NBSPAM, "--version"], check=True, capture_output=True, **user)
    except (OSError, subprocess.CalledProcessError):
        missing("needs nbspam installed where an unprivileged user can run it")


def run(*arguments, stdin=b"", status=0, **options):
    command = [NBSPAM, *map(str, arguments)]
    # `classify` is quick to start, and how it starts is part of what is tested.
    if options or command[1:2] == ["classify"]:
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=300, **options)
    else:
        done = launched(command, stdin)
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    assert done.returncode == status, done.stderr.decode()
    return done


def records(*arguments, **options):
    return [json.loads(line) for line in run(*arguments, "--json", **options).stdout.splitlines()]


def refusal(*arguments, **options):
    """The one line that a command prints when it refuses."""
    [line] = run(*arguments, status=1, **options).stderr.decode().splitlines()
    return line


def learnt(model):
    return records("info", "--model", model)[0]["messages"]


def mail(body="hello", subject="note", **headers):
    fields = {"From": "Sender <sender@example.com>", "To": "reader@example.org", "Subject": subject}
    fields |= {name.replace("_", "-"): value for name, value in headers.items()}
    return ("".join(f"{name}: {value}\n" for name, value in fields.items()) + f"\n{body}\n").encode()


def html_mail(body):
    return mail(body, Content_Type="text/html; charset=utf-8")


def topical_mail(topic, count):
    """Seeded messages, mostly in words that only this topic uses."""
    chance = random.Random(topic)
    own = ["".join(chance.choices("abcdefghiklmnoprtuvw", k=4 + sum(topic.encode()) % 7)) for _ in range(40)]
    words = own + "the of and with from this that".split()
    return [
        mail(" ".join(chance.choices(words, k=chance.randint(20, 50))), f"{chance.choice(own)} {number}")
        for number in range(count)
    ]


THREE_CLASSES = [(raw, topic) for topic in ("work", "personal", "spam") for raw in topical_mail(topic, 40)]


def sample():
    return [(path.read_bytes(), label) for label in ("ham", "spam") for path in sorted((SAMPLE / label).iterdir())]


def make_maildir(path, messages=()):
    for stage in ("cur", "new", "tmp"):
        (path / stage).mkdir(parents=True, exist_ok=True)
    for number, raw in enumerate(messages):
        (path / "cur" / f"{number:05}.host:2,S").write_bytes(raw)
    return path


def make_mailbox(path, labelled):
    make_maildir(path / ".Junk", [raw for raw, label in labelled if label == "spam"])
    return make_maildir(path, [raw for raw, label in labelled if label == "ham"])


def mbox(messages):
    separator = b"From sender@example.com Thu Jan  1 00:00:00 2026\n"
    return b"".join(separator + re.sub(rb"(?m)^(>*From )", rb">\1", raw) + b"\n" for raw in messages)


def delivered(maildir):
    return [path.read_bytes() for path in sorted((maildir / "new").glob("*"))]


def indexed(index):
    lines = [line.split(" ", 1) for line in index.read_text().splitlines()]
    return [((index.parent / name).read_bytes(), label) for label, name in lines]


def split_verdict(raw):
    """The verdict fields in the header block, and the message without them."""
    gap = re.search(rb"(?m)^\r?\n", raw)
    end = gap.start() if gap else len(raw)
    field = re.compile(rb"(?im)^x-nbspam:.*\n(?:[ \t].*\n)*")
    return field.findall(raw[:end]), field.sub(b"", raw[:end]) + raw[end:]


def procmail(recipe, home, raw):
    """Deliver to home/Maildir with an rc file of our own."""
    rc = home / "procmailrc"
    # procmail takes HOME from the password file, not from its environment.
    settings = f'SHELL=/bin/sh\nHOME="{home}"\nMAILDIR="$HOME/Maildir"\nDEFAULT="$MAILDIR/"\nORGMAIL="$DEFAULT"\n'
    rc.write_text(settings + recipe)
    done = subprocess.run([program("procmail"), "-m", rc], input=raw, capture_output=True, env={"HOME": str(home)})
    assert done.returncode == 0, done.stderr


def maildrop(recipe, home, raw):
    rc = home / "mailfilter"
    rc.write_text(f'SHELL="/bin/sh"\nHOME="{home}"\nDEFAULT="{home}/Maildir/"\n{recipe}\nto "$DEFAULT"\n')
    rc.chmod(0o600)
    done = subprocess.run([program("maildrop"), rc], input=raw, capture_output=True, cwd=home, env={"HOME": str(home)})
    assert done.returncode == 0, done.stderr


def trained(messages, **options):
    spam_filter = nbspam.Filter(**options)
    for raw, label in messages:
        spam_filter.learn(raw, label)
    return spam_filter


def teach(path, raw, label, base=None, **options):
    """A label of None forgets."""

    def read(spec, note_names):
        samples = prepare(naming := NamingExtractor(spec), [Message(raw)], label or "")
        note_names(naming.take_names())
        return samples

    return vars(correct(str(path), read, label is None, base and str(base), **options))


def extractor(**settings):
    return NamingExtractor(Model(Settings(**settings)).kind.feature_spec)


def identity_of(raw):
    return identity(Message(raw).root)


def stored(spam_filter, tmp_path):
    spam_filter.save(tmp_path / "model")
    return open_model(str(tmp_path / "model"))


def counts_of(spam_filter, tmp_path):
    lines = dump(stored(spam_filter, tmp_path))
    return [line for line in lines if line.startswith(("class", "feature", "burst", "moments"))]


def in_format_1(model):
    """Make a model file as the first release would have left it, had it found each message in its class's folder."""
    lines = []
    for sort, *fields in map(str.split, dump(open_model(str(model)))):
        if sort == "message":
            fields[5:11] = [f"{key_of(fields[1]):x}"]
        if sort in ("setting", "calibration", "class", "feature", "message", "end"):
            lines.append(" ".join([sort, *fields]))
    write_model(restore(["nbspam-dump 1 1", *lines], "a dump"), str(model))


def topical_texts(count):
    """Seeded labels and one-line texts, with so many of each class."""
    bodies = {label: topical_mail(label, count) for label in ("ham", "spam")}
    return [(label, bodies[label][number].decode().splitlines()[-1]) for number in range(count) for label in bodies]


def write_table(path, rows, **dialect):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path
