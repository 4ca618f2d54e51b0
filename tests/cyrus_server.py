"""A real Cyrus on loopback, in Dovecot's place. It needs root: see docs/development.md."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from imap_server import JUNK, PASSWORD, Account, Server, crlf, make_certificate, wait_until
from imapclient import IMAPClient

_USES = {"Werbung": "Junk", "Post": "Sent", "Eimer": "Trash", "Alles": "All"}
_SETTINGS = """\
configdirectory: {base}/state
partition-default: {base}/mail
defaultpartition: default
sievedir: {base}/sieve
admins: admin
virtdomains: userid
defaultdomain: localhost
servername: localhost
allowplaintext: yes
failedloginpause: 0
delete_mode: immediate
imapidlepoll: 1
specialuse_extra: \\All
specialuse_nochildren: \\Drafts
sasl_pwcheck_method: auxprop
sasl_auxprop_plugin: sasldb
sasl_sasldb_path: {base}/passwords
sasl_mech_list: PLAIN
tls_server_cert: {base}/cert.pem
tls_server_key: {base}/key.pem
altnamespace: {is_slashed}
unixhierarchysep: {is_slashed}
"""


class Cyrus(Server):
    """Each layout has ports of its own."""

    def __init__(self, base):
        super().__init__(base)
        self.slashed, self._numbers = Server(base), itertools.count()

    def account(self, layout="prefixed", folders=(JUNK,)):
        user = f"pat{next(self._numbers)}@{layout}"
        self.add_password(user)
        assert self.as_admin("CREATE", f"user.{user}") == "OK"
        if layout == "full":
            self.as_admin("SETQUOTA", f"user.{user}", "(MESSAGE 4)")
        return CyrusAccount(self if layout == "prefixed" else self.slashed, user, folders, self)

    def add_password(self, user):
        name, _, domain = user.partition("@")
        command = ["/usr/sbin/saslpasswd2", "-p", "-c", "-f", self.base / "passwords", "-u", domain, name]
        subprocess.run(command, input=PASSWORD.encode(), check=True)

    def reset(self, user):
        assert self.as_admin("SETACL", f"user.{user}", "admin", "lrswipkxtecda") == "OK"
        assert self.as_admin("DELETE", f"user.{user}") == "OK"
        assert self.as_admin("CREATE", f"user.{user}") == "OK"

    def as_admin(self, *command):
        with IMAPClient("localhost", self.port, ssl=False) as client:
            client.plain_login("admin", PASSWORD)
            return client._imap._simple_command(*command)[0]


class CyrusAccount(Account):
    def __init__(self, server, user, folders, cyrus):
        self._cyrus = cyrus
        super().__init__(server, user, folders)

    def create(self, folder):
        use = _USES.get(folder.removeprefix("INBOX."))
        name = self.client._normalise_folder(folder)
        assert self.client._imap._simple_command("CREATE", name, use and f"(USE (\\{use}))")[0] == "OK"

    def renumber(self):
        everything = self.everything()
        self.client.logout()
        self._cyrus.reset(self.user)
        self._log_in()
        for folder, messages in everything.items():
            self.create(folder) if folder != "INBOX" else None
            for raw, flags, date in messages.values():
                self.client.append(folder, crlf(raw), flags, date)


@contextmanager
def cyrus(imapd):
    server = Cyrus(base := Path(tempfile.mkdtemp(prefix="nbspam-cyrus-")))
    make_certificate(base, "DNS:localhost")
    services = []
    for name, each in (("prefixed", server), ("slashed", server.slashed)):
        (base / name).write_text(_SETTINGS.format(base=base, is_slashed=int(name == "slashed")))
        services.append(f'{name} cmd="{imapd} -C {base / name}" listen="127.0.0.1:{each.port}"')
        services.append(f'{name}tls cmd="{imapd} -s -C {base / name}" listen="127.0.0.1:{each.tls_port}"')
    (base / "services").write_text("SERVICES {\n" + "\n".join(services) + "\n}\n")
    for folder in ("mail", "sieve", "state/db", "state/proc", "state/socket", "state/lock"):
        (base / folder).mkdir(parents=True)
    server.add_password("admin@localhost")
    subprocess.run(["chown", "-R", "cyrus:mail", base], check=True)
    options = ["-C", base / "prefixed", "-M", base / "services", "-p", base / "pid"]
    process = subprocess.Popen(["/usr/lib/cyrus/bin/master", *options], start_new_session=True)
    try:
        wait_until(lambda: process.poll() is not None or server.slashed.is_up())
        assert process.poll() is None
        yield server
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        shutil.rmtree(base, ignore_errors=True)
