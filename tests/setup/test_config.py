"""config.toml, the table of providers and the service's files. Nothing here connects."""

import plistlib
import shutil
from pathlib import Path

import pytest
from helpers import make_maildir, refusal
from hosted import command, model_file, old_mailbox

from nbspam.errors import NbspamError, SettingsError
from nbspam.setup import service
from nbspam.setup.config import Config, Configured, resolved
from nbspam.stores.login import SignIn, parse_address

SAMPLE = Path(__file__).with_name("config-1.toml")
STORES = [
    Configured("imaps://pat@example.org@mail.example.org", SignIn(keyring=True)),
    Configured("imap://pat@127.0.0.1:1143", SignIn("pass 'my mail'", certificate="/etc/bridge.pem"), "Folders/Werbung"),
    Configured("imaps://pat@work.example", SignIn(token_command="oama access pat@work.example")),
    Configured("/home/pat/Mail"),
]
FIRST = '[[store]]\naddress = "imaps://pat@one.example"\n\n'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config.toml"


@pytest.mark.parametrize(("start", "line_end"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_the_first_format_is_read(path, start, line_end):
    path.write_bytes(start + SAMPLE.read_bytes().replace(b"\n", line_end))
    assert Config(model_file()).stores == STORES


def test_what_is_written_is_the_sample_and_private(path):
    for store in STORES:
        Config(model_file()).add(store)
    assert path.read_text() == SAMPLE.read_text()
    assert path.stat().st_mode & 0o777 == 0o600


def test_setting_a_store_up_again_replaces_it_and_keeps_comments(path):
    path.write_text(SAMPLE.read_text() + "# my note")
    changed = STORES[0]._replace(sign_in=SignIn('echo "\\\n[[store]]é'))
    Config(model_file()).add(changed)
    Config(model_file()).add(Configured("/srv/mail"))
    assert Config(model_file()).stores == [changed, *STORES[1:], Configured("/srv/mail")]
    assert "# my note" in path.read_text()


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (FIRST + "[[store]]\naddress = imaps://pat@two.example\n", 5, "not valid TOML"),
        (FIRST + '[[store]]\naddress = "imaps://pat@two.example', 5, "not valid TOML"),
        (FIRST + '[[store]]\nadress = "~/Mail"\n', 5, "adress is not a setting"),
        (FIRST + '[[store]]\njunk = "Spam"\n', 4, "no line such as address"),
        (FIRST + 'keyring = "yes"\n', 4, "true or false"),
        (FIRST + 'password = "hunter2"\n', 4, "never kept"),
        (FIRST + '[[store]]\naddress = "imaps://pat:hunter2@two.example"\n', 5, "password in the address"),
        (FIRST + '[[store]]\naddress = "pat@two.example"\n', 5, "an IMAP address is"),
        (FIRST + 'keyring = true\n\ntoken-command = "x"\n', 6, "only one of"),
        (FIRST + FIRST, 5, "same address"),
        ('# mine\n[store]\naddress = "~/Mail"\n', 2, "double brackets"),
        ('\naddress = "~/Mail"\n', 2, "outside any store"),
        (FIRST + 'junk = "Unerw\xfcnscht"\n', 4, "not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_line(path, text, line, cause):
    path.write_bytes(text.encode("latin-1"))
    with pytest.raises(SettingsError, match=f"config.toml, line {line}: .*{cause}") as caught:
        Config(model_file()).chosen(None)
    assert "hunter2" not in str(caught.value)


def test_a_file_that_anyone_can_change_is_refused(path):
    shutil.copy(SAMPLE, path)
    path.chmod(0o666)
    with pytest.raises(SettingsError, match="anyone may change it"):
        Config(model_file()).chosen(None)


def test_an_option_does_not_send_one_password_to_every_account(path):
    shutil.copy(SAMPLE, path)
    named, bare = Config(model_file(), "echo other"), Config(model_file(), "echo other")
    bare.chosen(None)
    account = parse_address(STORES[2].address).account
    assert named.sign_in(account) == SignIn("echo other")
    assert bare.sign_in(account) == STORES[2].sign_in


def test_another_programs_file_does_not_stop_a_command_that_names_its_store(path, tmp_path):
    path.write_text('title = "my site"\n')
    command("train", old_mailbox(tmp_path / "Mail"), "--model", model_file())
    assert "Judged 0" in command("sort", tmp_path / "Mail", "--model", model_file())


@pytest.mark.parametrize(
    ("given", "address", "needs"),
    [
        ("Pat@GMail.com", "imaps://Pat@GMail.com@imap.gmail.com", "app password"),
        ("pat@hotmail.co.uk", "imaps://pat@hotmail.co.uk@outlook.office365.com", "token"),
        ("pat@yahoo.fr", "imaps://pat@yahoo.fr@imap.mail.yahoo.com", "app password"),
        ("pat@me.com", "imaps://pat@me.com@imap.mail.me.com", "app-specific password"),
        ("pat@proton.me", "imap://pat@proton.me@127.0.0.1:1143", "Bridge"),
        ("imaps://pat@firm.example@imap.gmail.com/", "imaps://pat@firm.example@imap.gmail.com", "app password"),
    ],
)
def test_a_well_known_provider(given, address, needs):
    found, provider = resolved(given)
    assert found == address
    assert needs in provider.needs


@pytest.mark.parametrize("given", ["pat@example.org", "pat@gmail.com.example", "pat@live.example"])
def test_no_host_is_guessed(given):
    with pytest.raises(NbspamError, match=f"imaps://{given}@HOST"):
        resolved(given)


def test_a_maildir_may_be_named_like_an_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_maildir(tmp_path / "pat@example.org")
    assert resolved("pat@example.org") == (str(tmp_path / "pat@example.org"), None)


def test_advice_and_recipes_name_the_real_store(tmp_path):
    assert "Maildir" not in refusal("recipe", "systemd")
    command("train", mail := old_mailbox(tmp_path / "Post"))
    assert f"nbspam setup {mail}" in refusal("sort")
    assert f" sort {mail} --watch" in command("recipe", "systemd")
    Config(None).add(Configured(str(mail)))
    assert " sort --watch" in command("recipe", "systemd")
    assert " train --model" in command("recipe", "cron")


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_the_service_is_written_and_started(tmp_path, monkeypatch, platform):
    (programs := tmp_path / "bin").mkdir()
    for name in ("systemctl", "launchctl"):
        (programs / name).write_text(f'#!/bin/sh\necho {name} "$@" >> "$HOME/calls"\n')
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setattr(service.sys, "platform", platform)
    service.install(["/opt/nbspam"], "/a <b>/model")
    last_call = (tmp_path / "calls").read_text().splitlines()[-1]
    if platform == "darwin":
        agent = plistlib.loads((tmp_path / "Library/LaunchAgents/nbspam.sort.plist").read_bytes())
        assert agent["ProgramArguments"] == ["/opt/nbspam", "sort", "--watch", "--model", "/a <b>/model"]
        assert last_call.startswith("launchctl bootstrap gui/")
    else:
        unit = (tmp_path / ".config/systemd/user/nbspam-sort.service").read_text().splitlines()
        assert 'ExecStart=/opt/nbspam sort --watch --model "/a <b>/model"' in unit
        assert "RestartPreventExitStatus=1" in unit
        assert last_call == "systemctl --user restart nbspam-sort"
