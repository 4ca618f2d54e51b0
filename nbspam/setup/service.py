"""Keeping a bare `sort --watch` running, with the system's own manager of a user's services."""

import os
import plistlib
import subprocess
import sys
from pathlib import Path

from nbspam.errors import NbspamError
from nbspam.setup.quoting import systemd_command, systemd_word
from nbspam.stores.login import is_imap, parse_address

_UNIT, _LABEL = "nbspam-sort", "nbspam.sort"


def install(command: list[str], model: str) -> str:
    """Start it now and at each login, in place of any earlier one. Returns how to look after it."""
    if sys.platform == "darwin":
        log, domain = Path.home() / "Library/Logs/nbspam.log", f"gui/{os.getuid()}"
        path = Path.home() / "Library/LaunchAgents" / f"{_LABEL}.plist"
        _write(path, launchd_agent(command, model, str(log)))
        # This fails if there is no earlier one.
        subprocess.run(["launchctl", "bootout", f"{domain}/{_LABEL}"], capture_output=True)
        _run("launchctl", "bootstrap", domain, str(path))
        return f"It logs to {log}.\nTo stop it: launchctl bootout {domain}/{_LABEL}"
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", f"{_UNIT}.service")
    _write(path, "".join(f"{line}\n" for line in unit(command, None, model, {})).encode())
    for words in (["daemon-reload"], ["enable", _UNIT], ["restart", _UNIT]):
        _run("systemctl", "--user", *words)
    return (
        f"To see its log: journalctl --user -u {_UNIT}\n"
        "To keep it running after you log out: loginctl enable-linger\n"
        f"To stop it: systemctl --user disable --now {_UNIT}"
    )


def launchd_agent(command: list[str], model: str, log: str) -> bytes:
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


# A systemd user unit that runs `sort --watch`.

_PASSWORD_FILE = ".config/nbspam.env"


def unit(
    command: list[str], store: str | None, model: str, options: dict[str, str | None], signs_in: bool = False
) -> list[str]:
    """The unit for one store, or with none for all that are set up.

    `options` are those of `sort`, by flag. `signs_in` says that the configuration has a way to sign in to the store.
    """
    is_remote = store is not None and is_imap(store)
    if store is not None:
        store = parse_address(store).account.url() if is_remote else os.path.abspath(os.path.expanduser(store))
    given = [word for flag, value in options.items() if value for word in (flag, value)]
    arguments = [*command[1:], "sort", *filter(None, [store]), "--watch", "--model", os.path.abspath(model), *given]
    service = [f"ExecStart={systemd_command([command[0], *arguments])}"]
    if is_remote and not signs_in and not any(word.endswith("-command") for word in given[::2]):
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
