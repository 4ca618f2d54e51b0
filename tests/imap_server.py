"""A real Dovecot on loopback, and a proxy in front of it that can watch, limit or cut a connection."""

import grp
import itertools
import os
import pwd
import re
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from helpers import program
from imapclient import IMAPClient

TOKEN = "ya29.made-up-token"  # Dovecot also takes it as a password.
PASSWORD = TOKEN if os.environ.get("NBSPAM_TEST_CYRUS") else 'sé cret "pass\\word'
JUNK = "INBOX.Werbung"  # Only its flag says that it is for junk.

# The domain in a user's name picks a line of `layouts`.
_LAYOUTS = """\
prefixed:{password}:{ids}::::userdb_namespace/inbox/prefix=INBOX. userdb_namespace/inbox/separator=.
slashed:{password}:{ids}
full:{password}:{ids}::::userdb_quota_rule=*:messages=4
"""
_SETTINGS = """\
base_dir = {base}/run
state_dir = {base}/state
log_path = {base}/log
listen = 127.0.0.1
protocols = imap
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
ssl_cert = <{base}/cert.pem
ssl_key = <{base}/key.pem
auth_mechanisms = plain xoauth2 login cram-md5
auth_failure_delay = 0
mail_location = maildir:{base}/mail/%u
mail_fsync = never
mail_plugins = quota
mail_max_userip_connections = 100
mailbox_list_index = yes
passdb {{
  driver = static
  args = password={token}
}}
passdb {{
  driver = passwd-file
  args = username_format=%d {base}/layouts
  override_fields = nodelay=y
}}
userdb {{
  driver = passwd-file
  args = username_format=%d {base}/layouts
}}
plugin {{
  quota = count
  quota_vsizes = yes
}}
namespace inbox {{
  inbox = yes
  separator = /
  mailbox Werbung {{
    special_use = \\Junk
  }}
  mailbox Post {{
    special_use = \\Sent
  }}
  mailbox Eimer {{
    special_use = \\Trash
  }}
  mailbox Alles {{
    special_use = \\All
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


class Server:
    def __init__(self, base):
        self.base, self.port, self.tls_port, self.certificate = base, free_port(), free_port(), base / "cert.pem"
        self._numbers = itertools.count()

    def account(self, layout="prefixed", folders=(JUNK,)):
        """A new and empty one."""
        return Account(self, f"pat{next(self._numbers)}@{layout}", folders)

    def is_up(self):
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", self.tls_port))


def make_certificate(base, name):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    files = f"-addext subjectAltName={name} -keyout key.pem -out cert.pem"
    subprocess.run([program("openssl"), *request.split(), *files.split()], cwd=base, check=True, capture_output=True)


@contextmanager
def dovecot(name="DNS:localhost"):
    """`name` is the one in its certificate."""
    command, base = program("dovecot"), Path(tempfile.mkdtemp(prefix="nbspam-imap-"))
    # Dovecot will not handle mail as root.
    owner = pwd.getpwuid(os.geteuid() or 65534)
    server = Server(base)
    make_certificate(base, name)
    (base / "layouts").write_text(_LAYOUTS.format(password="{PLAIN}" + PASSWORD, ids=f"{owner.pw_uid}:{owner.pw_gid}"))
    names = {"user": owner.pw_name, "group": grp.getgrgid(owner.pw_gid).gr_name}
    (base / "dovecot.conf").write_text(_SETTINGS.format(token=TOKEN, **names, **vars(server)))
    (base / "mail").mkdir()
    os.chown(base / "mail", owner.pw_uid, owner.pw_gid)
    base.chmod(0o755)
    process = subprocess.Popen([command, "-F", "-c", base / "dovecot.conf"], start_new_session=True)
    try:
        wait_until(lambda: process.poll() is not None or server.is_up())
        assert process.poll() is None
        yield server
    finally:
        # Asked politely, it would wait for the clients that are still connected.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        shutil.rmtree(base, ignore_errors=True)


def crlf(raw):
    return re.sub(rb"\r?\n", b"\r\n", raw)


class Account:
    """With a client of its own, which plays the owner."""

    def __init__(self, server, user, folders):
        self.server, self.user, self.maildir = server, user, server.base / "mail" / user
        self.url = f"imaps://{user}@localhost:{server.tls_port}"
        self._log_in()
        for folder in folders:
            self.create(folder)

    def create(self, folder):
        self.client.create_folder(folder)

    def _log_in(self):
        context = ssl.create_default_context(cafile=self.server.certificate)
        self.client = IMAPClient("localhost", self.server.tls_port, ssl_context=context, timeout=60)
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.plain_login(self.user, PASSWORD)

    def add(self, folder, messages, flags=(), date=None):
        if not self.client.folder_exists(folder):
            self.create(folder)
        dated = {"date": date} if date else {}
        self.client.multiappend(folder, [{"msg": crlf(raw), "flags": flags, **dated} for raw in messages])

    def contents(self, folder):
        """Each message's bytes, flags and date, by UID."""
        self.client.select_folder(folder, readonly=True)
        found = self.client.fetch(self.client.search(), ["BODY.PEEK[]", "FLAGS", "INTERNALDATE"])
        return {
            uid: (items[b"BODY[]"].replace(b"\r\n", b"\n"), {*items[b"FLAGS"]} - {b"\\Recent"}, items[b"INTERNALDATE"])
            for uid, items in found.items()
            if items.get(b"BODY[]") is not None  # A watcher may have just moved it.
        }

    def messages(self, folder):
        return sorted(raw for raw, _, _ in self.contents(folder).values())

    def everything(self):
        return {
            name: self.contents(name) for flags, _, name in self.client.list_folders() if b"\\Noselect" not in flags
        }

    def select(self, folder, raw):
        """Open the folder for changes, and give this message's UIDs."""
        uids = [uid for uid, (found, _, _) in self.contents(folder).items() if found == raw]
        assert uids
        self.client.select_folder(folder)
        return uids

    def move(self, raw, source, destination):
        self.client.move(self.select(source, raw), destination)

    def renumber(self):
        """Give every folder a new UIDVALIDITY, as a restore from backup does."""
        self.client.logout()
        for path in [*self.maildir.rglob("dovecot*index*"), *self.maildir.rglob("dovecot-uidlist")]:
            path.unlink()
        self._log_in()


def refusing(verb, answer, times=-1):
    """For a proxy's `before`."""
    count = itertools.count()
    return lambda command: command.startswith(verb) and (times < 0 or next(count) < times) and answer


def asks_for(command, uids):
    return command.startswith("UID FETCH") and not set(map(str, uids)).isdisjoint(command.split()[2].split(","))


class Proxy:
    """It hides STARTTLS, and so can read the commands. `before` may say "cut" or "cut after" to any of them, or answer
    it in the server's place, as with "NO never", or with a pair of some untagged lines and that.

    `hide` has capabilities to deny, and `request` and `reply` rewrite lines.
    """

    def __init__(self, account, hide=(), before=lambda command: None, request=bytes, reply=bytes):
        self.commands, self.bodies, self.before, self._request, self._reply = [], 0, before, request, reply
        self.bytes = 0  # From the server.
        self._hidden = re.compile(rb" (?:%s)(?=[ \]\r])" % "|".join(["STARTTLS", *hide]).encode())
        self._port, self._listener, self._sockets = account.server.port, socket.create_server(("127.0.0.1", 0)), []
        self.url = f"imap://{account.user}@localhost:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._sockets.append(self._listener)
        self.cut()
        for each in self._sockets:
            each.close()

    def cut(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def verbs(self):
        return {" ".join(command.split()[: 1 + command.startswith("UID")]) for command in self.commands}

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
                self._sockets += near, far
                last = []
                for each, relay in ((near, self._requests), (far, self._replies)):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=relay, args=(near, far, last), daemon=True).start()

    def _requests(self, near, far, last):
        with suppress(OSError), near.makefile("rb") as lines:
            for line in lines:
                tag, _, command = line.decode().strip().partition(" ")
                self.commands += [command] * bool(command)
                if (action := command and self.before(command)) == "cut":
                    break
                if action and action != "cut after":
                    untagged, answer = action if isinstance(action, tuple) else (b"", action)
                    near.sendall(untagged + f"{tag} {answer}\r\n".encode())
                    continue
                last += [tag.encode() + b" "] * (action == "cut after")
                far.sendall(self._request(line))
        with suppress(OSError):
            far.shutdown(socket.SHUT_RDWR)

    def _replies(self, near, far, last):
        with suppress(OSError), far.makefile("rb") as lines:
            for line in lines:
                if line.startswith(tuple(last)):
                    break
                self.bodies += b" BODY[] {" in line
                literal = lines.read(int(size[1])) if (size := re.search(rb"\{(\d+)\}\r\n", line)) else b""
                self.bytes += len(line) + len(literal)
                near.sendall(self._reply(self._hidden.sub(b"", line) if b"CAPABILITY" in line else line) + literal)
        with suppress(OSError):
            near.shutdown(socket.SHUT_RDWR)
