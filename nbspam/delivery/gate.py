"""Dovecot runs this as root, on a socket that is open to all, to have a message judged for the user whom USER names.

`dovecot-lda` may run as any user, and so cannot be given the daemon's group. The gate lets it speak for those whose
mail it could read anyway. It reads nothing of the message, and hands over to the daemon's client, as the daemon.
"""

import os
import pwd
import sys
from array import array
from socket import SO_PEERCRED, SOL_SOCKET, socket

_SO_PEERGROUPS, _MAX_BYTES = 59, 1024


def main(account: str, client: str, *doveadm: str) -> None:
    daemon, user = pwd.getpwnam(account), os.environ["USER"]
    with socket(fileno=os.dup(0)) as connection:
        _, caller, _ = array("I", connection.getsockopt(SOL_SOCKET, SO_PEERCRED, 12))
        groups = array("I", connection.getsockopt(SOL_SOCKET, _SO_PEERGROUPS, _MAX_BYTES))
    if daemon.pw_gid not in groups and caller and str(caller) != _uid_of(user, doveadm):
        sys.exit(f"nbspam: uid {caller} may not have mail judged for {user!r}")
    os.setgroups([])
    os.setgid(daemon.pw_gid)
    os.setuid(daemon.pw_uid)
    os.execv(client, [client, "classify"])


def _uid_of(user: str, doveadm: tuple[str, ...]) -> str:
    import subprocess

    command = [*doveadm, "user", "-f", "uid", "--", user]
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True).stdout.strip()


if __name__ == "__main__":
    main(*sys.argv[1:])
