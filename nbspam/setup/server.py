"""The recipes for a mail server: the daemon as a system service, and Postfix. Dovecot's uses the same service."""

import json
import os
import re
import socket
from contextlib import suppress
from dataclasses import dataclass

from nbspam import limits
from nbspam.errors import NbspamError
from nbspam.kinds.everyday import starter_path
from nbspam.setup.quoting import shell_file, shell_line, shell_word, systemd_command, systemd_word

ACCOUNT = "nbspam"
SOCKET = "/run/nbspam/socket"
BASE = "/var/lib/nbspam/base.joblib"
UNITS = "/etc/systemd/system"
_HARDENING = """
    CapabilityBoundingSet= LockPersonality=yes NoNewPrivileges=yes PrivateDevices=yes PrivateNetwork=yes
    ProtectClock=yes ProtectControlGroups=yes ProtectHostname=yes ProtectKernelLogs=yes ProtectKernelModules=yes
    ProtectKernelTunables=yes ProtectProc=invisible ProtectSystem=strict RemoveIPC=yes RestrictAddressFamilies=AF_UNIX
    RestrictNamespaces=yes RestrictRealtime=yes RestrictSUIDSGID=yes SystemCallArchitectures=native
    SystemCallErrorNumber=EPERM SystemCallFilter=@system-service UMask=0077
""".split()


@dataclass
class Daemon:
    command: list[str]
    base: str
    users: str
    socket: str
    account: str  # A user, and the group of the same name, which may use the socket.

    def spamc_options(self, seconds: int) -> list[str]:
        """Without -F spamc would follow SpamAssassin's settings, and without -s pass over mail of 500 kB."""
        return ["-F", "/dev/null", "-U", self.socket, "-s", str(limits.MESSAGE_BYTES), "-t", str(seconds)]

    def unit(self) -> list[str]:
        options = ["--socket", self.socket, "--socket-mode", "660", "--model", self.base, "--users", self.users]
        sockets = os.path.dirname(self.socket)
        in_run = re.fullmatch(r"/run/([\w-]+)", sockets)
        paths = [self.command[0], os.path.realpath(self.command[0]), self.base, self.users, self.socket]

        def uses(*folders: str) -> bool:
            return any(path.startswith(folders) for path in paths)

        return [
            "[Unit]",
            "Description=nbspam, the spam filter's daemon",
            "Before=postfix.service dovecot.service",
            "",
            "[Service]",
            f"ExecStart={systemd_command([*self.command, 'serve', *options])}",
            "ExecReload=/bin/kill -HUP $MAINPID",
            "Restart=on-failure",
            f"User={self.account}",
            f"Group={self.account}",
            f"RuntimeDirectory={in_run[1]}" if in_run else f"ReadWritePaths={systemd_word(sockets)}",
            "# It reads mail from strangers, so it has no network, and can write only the users' models.",
            f"ReadWritePaths={systemd_word(self.users)}",
            f"ProtectHome={'read-only' if uses('/home/', '/root/', '/run/user/') else 'yes'}",
            f"PrivateTmp={'no' if uses('/tmp/', '/var/tmp/') else 'yes'}",
            *_HARDENING,
            "",
            "[Install]",
            "WantedBy=multi-user.target",
        ]

    def catch_up_unit(self, script: str) -> list[str]:
        return [
            "[Unit]",
            "Description=nbspam, learning from every user's folders",
            "After=dovecot.service",
            "",
            "[Service]",
            "Type=oneshot",
            f"ExecStart={systemd_command([script])}",
            "Nice=10",
            "IOSchedulingClass=idle",
            "# Only root can read everyone's mail. It has no network, and can write only the users' models.",
            "ProtectSystem=strict",
            "ProtectHome=read-only",
            f"ReadWritePaths={systemd_word(self.users)}",
            "CapabilityBoundingSet=CAP_CHOWN CAP_DAC_OVERRIDE CAP_FOWNER CAP_SETGID CAP_SETUID",
            "NoNewPrivileges=yes",
            "PrivateDevices=yes",
            "PrivateNetwork=yes",
            "ProtectKernelTunables=yes",
            "ProtectControlGroups=yes",
        ]

    def steps(self) -> list[str]:
        account = self.account
        # `train` makes the base and its folder private. Only the usual folder is opened up: another may hold more.
        folder = os.path.dirname(self.base)
        shared = shell_line(self.base, folder) if folder == os.path.dirname(BASE) else shell_line(self.base)
        return [
            "#!/bin/sh",
            "# Read this, and run it as root. It is safe to run again.",
            "set -e",
            "",
            "# The daemon's account. Whoever is in its group can teach any user's model.",
            f"getent passwd {account} > /dev/null ||",
            f"    useradd --system --user-group --home-dir /nonexistent --shell /usr/sbin/nologin {account}",
            f"chgrp {account} {shared}",
            f"chmod g+rX {shared}",
            f"install -d -o {account} -g {account} -m 700 {shell_word(self.users)}",
            "# This stops here if that account cannot run nbspam, or read the base model.",
            f"runuser -u {account} -- {shell_line(*self.command, 'info', '--model', self.base)} > /dev/null",
            "",
            "# The daemon (--part unit).",
            *shell_file(f"{UNITS}/nbspam.service", self.unit()),
            "# This tells `nbspam doctor` where it listens.",
            *shell_file(address_file(self.base), [json.dumps(self.socket)]),
            "systemctl daemon-reload",
            "systemctl enable nbspam",
            "systemctl restart nbspam",
        ]


def plan_daemon(command: list[str], base: str, users: str | None, socket: str, account: str) -> Daemon:
    if not re.fullmatch(r"[a-z_][a-z0-9_-]*", account):
        raise NbspamError(f"--account takes the name of a system user, such as {ACCOUNT}, not {account!r}")
    users = users or os.path.join(os.path.dirname(base), "users")
    base, users, socket = (os.path.abspath(os.path.expanduser(path)) for path in (base, users, socket))
    return Daemon(command, base, users, socket, account)


# `serve` leaves its address in a file beside the model, so that `doctor` can ask whether it is running.

_PING_SECONDS = 5


def address_file(model: str) -> str:
    return os.path.realpath(model) + ".daemon"


def note_address(model: str, listener: socket.socket) -> None:
    """Record where the daemon listens. If it may not write beside the model, its recipe has done so for it."""
    if model == starter_path():
        return
    address = listener.getsockname()
    with suppress(OSError), open(address_file(model), "w", encoding="ascii") as file:
        json.dump(os.path.abspath(address) if isinstance(address, str) else address[:2], file)


def ping(address: str | list[str]) -> bool:
    """Whether a daemon answers at a socket's path, or at a host and port. Raises OSError."""
    if isinstance(address, str):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(_PING_SECONDS)
    else:
        client = socket.create_connection((address[0], int(address[1])), _PING_SECONDS)
    with client:
        if isinstance(address, str):
            client.connect(address)
        client.sendall(b"PING SPAMC/1.5\r\n\r\n")
        return b"PONG" in client.recv(100)


# Postfix, which asks the daemon through Debian's spamass-milter and can reject spam while the sender waits.

# Mail gets at most 99.9 points, so this rejects only GTUBE, the test message.
REJECT_POINTS = 100
_MILTER_ACCOUNT = "spamass-milter"
_MILTER_DEFAULTS = "/etc/default/spamass-milter"
# Where Debian puts it. The path is relative to Postfix's queue folder, so it is right with or without a chroot.
_MILTER_SOCKET = "spamass/spamass.sock"
_CLIENT_SECONDS = 30


class Postfix:
    def __init__(self, daemon: Daemon, reject: int, domain: str | None) -> None:
        if domain is not None and not re.fullmatch(r"\w[\w.-]*", domain):
            raise NbspamError(f"--domain takes a mail domain, such as example.org, not {domain!r}")
        if re.search(r"[\s*?\[]", daemon.socket):
            raise NbspamError(f"the milter cannot take a space or wildcard in {daemon.socket}; give another --socket")
        self._daemon, self._reject, self._domain = daemon, reject, domain
        self.unit = daemon.unit

    def whole(self) -> list[str]:
        return [
            *self._daemon.steps(),
            "",
            "# The milter (--part milter).",
            f"usermod --append --groups {self._daemon.account} {_MILTER_ACCOUNT}",
            f"sed -i '/^# nbspam: /,/^OPTIONS=/d' {_MILTER_DEFAULTS}",
            *shell_file(_MILTER_DEFAULTS, self.milter(), append=True),
            "systemctl restart spamass-milter",
            "",
            "# Postfix (--part commands).",
            *self.commands(),
            "systemctl restart postfix",
        ]

    def milter(self) -> list[str]:
        options = ["-m", "-I", "-r", str(self._reject), "-u", _MILTER_ACCOUNT]
        options += ["-e", self._domain] if self._domain else []
        options += ["--", *self._daemon.spamc_options(_CLIENT_SECONDS)]
        return [
            "# nbspam: -m leaves the subject and body alone, -I passes senders who logged in, -r rejects from",
            "# those points, and -u judges by the recipient's model, or by the base if there are several.",
            f"OPTIONS={shell_word(' '.join(options))}",
        ]

    def commands(self) -> list[str]:
        ours = f"{{ unix:{_MILTER_SOCKET}, default_action=accept }}"
        return [
            "# Other milters stay as they are. If this one is down, mail is accepted.",
            "milters=$(postconf -h smtpd_milters)",
            'case "$milters" in',
            f"    *{_MILTER_SOCKET}*) ;;",
            f'    *) postconf -e "smtpd_milters = ${{milters:+$milters, }}{ours}" ;;',
            "esac",
        ]
