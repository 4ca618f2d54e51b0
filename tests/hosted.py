"""What the tests of `sort` and IMAP share. They start a process only where that matters, since it is slow."""

import json
import os
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from helpers import identity_of, make_mailbox, topical_mail
from typer.testing import CliRunner

from nbspam.bulk import Workers
from nbspam.cli.app import application
from nbspam.delivery.folders import open_mailbox
from nbspam.delivery.sort import Options, Sorter
from nbspam.delivery.watch import Watched, Watcher
from nbspam.model.file import open_model
from nbspam.model.log import Flag, MessageLog
from nbspam.stores.login import Login
from nbspam.stores.sources import Source, Sources
from nbspam.training.stages import train_in_stages
from nbspam.training.train import TrainingOptions

(OLD_HAM, HAM), (OLD_SPAM, SPAM) = ((each[:20], each[20:]) for each in (topical_mail(t, 220) for t in ("work", "spam")))
DAY = 86_400


def old_mailbox(path):
    """Enough read mail from a month ago to train on."""
    make_mailbox(path, [(raw, "ham") for raw in OLD_HAM] + [(raw, "spam") for raw in OLD_SPAM])
    for file in path.rglob("*,S"):
        os.utime(file, (time.time() - 30 * DAY,) * 2)
    return path


def deliver(maildir, raw, name=None, days_old=0):
    path = maildir / (name or f"new/{time.time_ns()}.host")
    path.write_bytes(raw)
    os.utime(path, (time.time() - days_old * DAY,) * 2)
    return path


def files_of(maildir, raw):
    return [path for path in [*maildir.glob("new/*"), *maildir.glob("cur/*")] if path.read_bytes() == raw]


def refile(raw, source, destination, name=None):
    [path] = files_of(source, raw)
    return path.rename(destination / (name or f"new/{time.time_ns()}.client"))


def model_file():
    return str(Path.home() / "model")


def command(*arguments, status=0):
    done = CliRunner().invoke(application(arguments[0]), list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def rows_of(*arguments):
    return [json.loads(line) for line in command(*arguments, "--json").splitlines()]


def train(*addresses, roles=None, by_folder=False, **request):
    given = [address if isinstance(address, Source) else Source(str(address)) for address in addresses]
    sources = Sources(given, roles or {}, by_folder, login=Login())
    train_in_stages(model_file(), sources, TrainingOptions(**request), Workers(1))
    return sources


def sort(address, **options):
    """What became of each message that was judged, and the summary."""
    outcomes = []
    summary = Sorter(open_mailbox(str(address), Login()), model_file(), Options(**options)).sort(outcomes.append)
    return outcomes, summary


def moved(address, **options):
    return sort(address, **options)[1].moved


def watch(monkeypatch, wait, login, *addresses):
    """`sort --watch` on a clock of its own. `wait` is told the number and length of each wait, and may interrupt."""
    waits = []

    def select(sockets, writing, failing, seconds):
        waits.append(seconds)
        wait(len(waits), seconds)
        return [], [], []

    def sorter_of(address):
        return Sorter(open_mailbox(address, login), model_file(), Options())

    monkeypatch.setattr("nbspam.delivery.watch.select", SimpleNamespace(select=select))
    monkeypatch.setattr("nbspam.delivery.watch.time", SimpleNamespace(monotonic=lambda: sum(waits)))
    stores = [Watched(address, partial(sorter_of, address)) for address in addresses]
    Watcher(stores, login, print, print).watch()


def pauses_of_watching(monkeypatch, count, login, *addresses):
    def wait(number, seconds):
        pauses.append(seconds)
        if number == count:
            raise KeyboardInterrupt

    pauses = []
    watch(monkeypatch, wait, login, *addresses)
    return pauses


def lesson(raw):
    """The class that the model has for a message, after "weak " unless the owner is taken to have said so."""
    record = MessageLog(open_model(model_file())).records.get(identity_of(raw))
    return record and ("weak " if Flag.WEAK in record.flags else "") + (record.label or "none")


def counts():
    return open_model(model_file()).message_counts()
