"""Whether the daemon that serves a model is running. `serve` leaves its address in a file beside the model."""

import json
import os
import socket
from contextlib import suppress

from nbspam.delivery.doctor.finding import FAILURE, OK, WARNING, Finding
from nbspam.kinds.built_in import starter_path

_SECONDS = 5


def address_file(model: str) -> str:
    return os.path.realpath(model) + ".daemon"


def note_address(model: str, listener: socket.socket) -> None:
    """A daemon that may not write there has had it written by its recipe."""
    if model == starter_path():
        return
    address = listener.getsockname()
    with suppress(OSError), open(address_file(model), "w", encoding="ascii") as file:
        json.dump(os.path.abspath(address) if isinstance(address, str) else address[:2], file)


def daemon(model: str) -> Finding | None:
    """None if no daemon has ever served this model."""
    path = address_file(model)
    if not os.path.exists(path):
        return None
    try:
        with open(path, encoding="ascii") as file:
            address = json.load(file)
        name = address if isinstance(address, str) else f"port {int(address[1])} of {address[0]}"
    except (OSError, ValueError, TypeError, LookupError):
        return Finding("daemon", WARNING, f"{path} does not say where the daemon listens; delete it, and restart that")
    try:
        is_running = b"PONG" in _ping(address)
    except PermissionError:
        return Finding("daemon", WARNING, f"you may not use its socket, {name}; run doctor as root")
    except OSError:
        is_running = False
    if is_running:
        return Finding("daemon", OK, f"it answers at {name}")
    return Finding(
        "daemon",
        FAILURE,
        f"it is not running at {name}, so mail is delivered unjudged; start it, as with `systemctl start nbspam`."
        f" If you no longer use a daemon, delete {path}",
    )


def _ping(address: str | list[str]) -> bytes:
    if isinstance(address, str):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(_SECONDS)
    else:
        client = socket.create_connection((address[0], int(address[1])), _SECONDS)
    with client:
        if isinstance(address, str):
            client.connect(address)
        client.sendall(b"PING SPAMC/1.5\r\n\r\n")
        return client.recv(100)
