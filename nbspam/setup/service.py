"""Keeping a bare `sort --watch` running, with the system's own manager of a user's services."""

import os
import plistlib
import subprocess
import sys
from pathlib import Path

from nbspam.delivery.recipes import systemd
from nbspam.errors import NbspamError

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
    _write(path, "".join(f"{line}\n" for line in systemd.unit(command, None, model, {})).encode())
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
