"""One person's jobs in the background: `sort --watch` under systemd or launchd, and `train` under cron."""

import os
import plistlib
import subprocess
import sys
from pathlib import Path

from nbspam.errors import NbspamError
from nbspam.setup.quoting import shell_line, systemd_command, systemd_word
from nbspam.stores.login import SignIn, is_imap

_UNIT, _LABEL = "nbspam-sort", "nbspam.sort"
_PASSWORD_FILE = ".config/nbspam.env"


def install(command: list[str], model: str) -> str:
    """Start a bare `sort --watch` now and at each login, in place of any other. Returns how to look after it."""
    if sys.platform == "darwin":
        log, domain = Path.home() / "Library/Logs/nbspam.log", f"gui/{os.getuid()}"
        path = Path.home() / "Library/LaunchAgents" / f"{_LABEL}.plist"
        _write(path, _launchd_agent(command, model, str(log)))
        # This fails if there is no earlier one.
        subprocess.run(["launchctl", "bootout", f"{domain}/{_LABEL}"], capture_output=True)
        _run("launchctl", "bootstrap", domain, str(path))
        return f"It logs to {log}.\nTo stop it: launchctl bootout {domain}/{_LABEL}"
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", f"{_UNIT}.service")
    lines = unit(command, model, store=None, junk=None, sign_in=SignIn(), signs_in=False)
    _write(path, "".join(f"{line}\n" for line in lines).encode())
    for words in (["daemon-reload"], ["enable", _UNIT], ["restart", _UNIT]):
        _run("systemctl", "--user", *words)
    return (
        f"To see its log: journalctl --user -u {_UNIT}\n"
        "To keep it running after you log out: loginctl enable-linger\n"
        f"To stop it: systemctl --user disable --now {_UNIT}"
    )


def _launchd_agent(command: list[str], model: str, log: str) -> bytes:
    return plistlib.dumps(
        {
            "Label": _LABEL,
            "ProgramArguments": [*command, "sort", "--watch", "--model", os.path.abspath(model)],
            "EnvironmentVariables": {"PATH": os.environ.get("PATH", os.defpath)},
            "RunAtLoad": True,
            # It waits out a server that is down by itself. When it exits, as for a wrong password, it must stay so.
            "KeepAlive": {"Crashed": True},
            "ThrottleInterval": 300,
            "StandardOutPath": log,
            "StandardErrorPath": log,
        }
    )


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _run(*command: str) -> None:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        cause = done.returncode and (done.stderr.strip() or f"status {done.returncode}")
    except OSError as fault:
        cause = str(fault.strerror)
    if cause:
        raise NbspamError(f"`{' '.join(command)}` failed ({cause}); run `nbspam sort --watch` some other way")


def cron(command: list[str], model: str, store: str | None, sign_in: SignIn) -> list[str]:
    """The line for crontab. Without a store, it trains on all that are set up."""
    train = shell_line(*command, "train", *filter(None, [store]), *_options(model, None, sign_in))
    # To cron a bare % ends the command.
    line = "17 * * * * " + train.replace("%", "\\%") + " > /dev/null"
    return ["# For `crontab -e`. Each hour it learns what is new; cron mails you only errors.", line]


def unit(
    command: list[str], model: str, store: str | None, junk: str | None, sign_in: SignIn, signs_in: bool
) -> list[str]:
    """The systemd user unit that sorts one store, or with none all that are set up.

    `sign_in` is from the command line. `signs_in` says that the configuration has a way to sign in to the store.
    """
    is_remote = store is not None and is_imap(store)
    sort = [*command, "sort", *filter(None, [store]), "--watch", *_options(model, junk, sign_in)]
    service = [f"ExecStart={systemd_command(sort)}"]
    if is_remote and not signs_in and not sign_in.is_stored:
        service.append(f"# Run `nbspam setup` first, or put NBSPAM_PASSWORD=... in ~/{_PASSWORD_FILE} with mode 600.")
        service.append(f"EnvironmentFile=%h/{_PASSWORD_FILE}")
    if store is None or signs_in:
        # So that the password commands in the configuration are found, as they are now.
        service.append(f"Environment={systemd_word('PATH=' + os.environ.get('PATH', os.defpath))}")
    if is_remote and (trusted := os.environ.get("SSL_CERT_FILE")):
        service.append(f"Environment={systemd_word(f'SSL_CERT_FILE={os.path.abspath(trusted)}')}")
    return [
        "# For ~/.config/systemd/user/nbspam-sort.service. Then: systemctl --user enable --now nbspam-sort",
        "# To keep it running after you log out: loginctl enable-linger",
        "[Unit]",
        "Description=nbspam, sorting new mail",
        "",
        "[Service]",
        *service,
        "# It waits out a server that is down by itself, and stops its own workers.",
        "Restart=on-failure",
        "# It exits 1 for what only you can mend. Trying a wrong password again and again could lock the account.",
        "RestartPreventExitStatus=1",
        "RestartSec=5min",
        "KillMode=mixed",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]


def _options(model: str, junk: str | None, sign_in: SignIn) -> list[str]:
    options = {
        "--model": os.path.abspath(model),
        "--junk": junk,
        "--password-command": sign_in.password_command,
        "--token-command": sign_in.token_command,
    }
    return [word for flag, value in options.items() if value for word in (flag, value)]
