import fcntl
import os
import shutil
import signal
import subprocess
from pathlib import Path

import cyrus_server
import imap_server
import pytest
from helpers import ROOT, make_mailbox, missing, sample, trained
from hypothesis import HealthCheck, settings
from mailboxes import Imap, Maildir, filled

from nbspam.cli.app import application

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell's background job starts with SIGINT ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("NBSPAM_MODEL", raising=False)


@pytest.fixture(scope="session")
def corpora(tmp_path_factory):
    """The public corpora, unpacked once for all of pytest's workers."""
    archives = sorted(Path(os.environ.get("NBSPAM_CORPORA", ROOT.parent / "shared" / "corpora")).glob("*.tar.xz"))
    if not archives:
        missing("needs the public corpora; set NBSPAM_CORPORA to the folder of their archives")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "corpora"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for archive in archives if not folder.exists() else ():
            folder.mkdir(exist_ok=True)
            subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def sample_model(tmp_path_factory):
    """Not to be changed; `model` is a copy."""
    path = tmp_path_factory.mktemp("sample") / "model.joblib"
    trained(sample()).save(path)
    return path


@pytest.fixture
def model(sample_model, tmp_path):
    (tmp_path / "models").mkdir()
    return Path(shutil.copy(sample_model, tmp_path / "models"))


@pytest.fixture
def mailbox(tmp_path):
    return make_mailbox(tmp_path / "Maildir", sample())


@pytest.fixture(scope="session")
def running_server():
    imapd = os.environ.get("NBSPAM_TEST_CYRUS")
    with cyrus_server.cyrus(imapd) if imapd else imap_server.dovecot() as server:
        yield server


@pytest.fixture
def server(running_server, monkeypatch):
    """An IMAP server whose certificate and password nbspam has been given."""
    monkeypatch.setenv("SSL_CERT_FILE", str(running_server.certificate))
    monkeypatch.setenv("NBSPAM_PASSWORD", imap_server.PASSWORD)
    monkeypatch.delenv("NBSPAM_TOKEN", raising=False)
    return running_server


@pytest.fixture
def maildir(tmp_path, monkeypatch):
    """One whose old mail has been learnt."""
    return filled(Maildir(tmp_path / "Maildir"), monkeypatch)


@pytest.fixture(params=["maildir", "imap"])
def store(request, monkeypatch):
    if request.param == "maildir":
        return request.getfixturevalue("maildir")
    return filled(Imap(request.getfixturevalue("server").account()), monkeypatch)


@pytest.fixture
def printed(capsys):
    def call(name, *arguments):
        application(name)([name, *map(str, arguments)], standalone_mode=False)
        return capsys.readouterr().out

    return call
