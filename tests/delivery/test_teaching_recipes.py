import os
import pty
import subprocess

import pytest
from helpers import learnt, make_maildir, program, run
from owner import Home, about


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "it's 100% $mine")
    home.train()
    return home


def test_the_cron_line_trains_in_silence(home):
    _, line = run("recipe", "cron", "--maildir", home.inbox, "--model", home.model).stdout.decode().splitlines()
    command = line.split(" ", 5)[5]
    assert "%" not in command.replace("\\%", "")
    home.put(about("new", 0))
    done = subprocess.run(["/bin/sh", "-c", command.replace("\\%", "%")], env={}, capture_output=True, check=True)
    assert done.stdout + done.stderr == b""
    assert learnt(home.model) == {"ham": 61, "spam": 60}


def test_mutt_learns_each_tagged_message(home, tmp_path):
    folder = make_maildir(tmp_path / "folder", [about(f"tagged{number}", 1) for number in range(3)])
    recipe = run("recipe", "mutt", "--maildir", home.inbox, "--model", home.model).stdout
    keys = b'\nset quit=yes move=no folder=%s\npush "<tag-pattern>~A<enter>S<exit>"\n' % bytes(tmp_path)
    (tmp_path / "muttrc").write_bytes(recipe + keys)
    ours, theirs = pty.openpty()
    command = [program("mutt"), "-n", "-F", tmp_path / "muttrc", "-R", "-f", folder]
    subprocess.run(command, stdin=theirs, stdout=theirs, env=os.environ | {"TERM": "vt100"}, timeout=60, check=True)
    os.close(ours)
    assert learnt(home.model) == {"ham": 60, "spam": 63}
