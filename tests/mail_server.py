"""A mail server of our own on loopback, with no way out. What concerns nbspam must come from the printed recipes."""

import grp
import imaplib
import os
import pwd
import re
import shlex
import shutil
import smtplib
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from helpers import make_maildir, missing, needs_nbspam_for, program, run

NOBODY = 65534  # All virtual users share this uid.
ACCOUNT = "daemon"  # Every Debian has it, so the tests need not make one.
USERS = ALICE, BOB = "alice@example.org", "bob@example.org"

_DOVECOT = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/dovecot.log
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
hostname = mail.example.org
postmaster_address = postmaster@example.org
sendmail_path = /bin/false
namespace inbox {{
  inbox = yes
  prefix = {prefix}
  separator = {separator}
}}
service imap-login {{
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = 0
  }}
}}
"""
_DOVECOT_2_3 = """
mail_location = maildir:~/Maildir
passdb {{
  driver = passwd-file
  args = {root}/passwd
}}
userdb {{
  driver = passwd-file
  args = {root}/passwd
}}
"""
_DOVECOT_2_4 = """dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
mail_driver = maildir
mail_path = ~/Maildir
passdb passwd-file {{
  passwd_file_path = {root}/passwd
}}
userdb passwd-file {{
  passwd_file_path = {root}/passwd
}}
"""
_POSTFIX = """
compatibility_level = 3.6
queue_directory = {root}/queue
data_directory = {root}/data
maillog_file = {root}/postfix.log
maillog_file_prefixes = {root}
myhostname = mail.example.org
mydestination =
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
alias_maps =
smtpd_peername_lookup = no
default_transport = error
relay_transport = error
virtual_mailbox_domains = example.org
virtual_transport = lmtp:unix:{root}/run/lmtp
"""
# There is no SMTP client among them.
_POSTFIX_SERVICES = """
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
error unix - - n - - error
retry unix - - n - - error
lmtp unix - - n - - lmtp
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
proxymap unix - - n - - proxymap
postlog unix-dgram n - n - 1 postlogd
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(address):
    with socket.socket(socket.AF_INET if isinstance(address, int) else socket.AF_UNIX) as probe:
        return not probe.connect_ex(("127.0.0.1", address) if isinstance(address, int) else str(address))


def shell(script, **options):
    done = subprocess.run(["/bin/sh"], input=script.encode(), capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def give(path, user):
    for each in [path, *path.rglob("*")]:
        os.chown(each, user, user, follow_symlinks=False)


@contextmanager
def mail_server(prefix="", separator="."):
    if os.geteuid():
        missing("needs root, to start servers under their own accounts")
    program("dovecot"), program("sievec"), program("lmtp")
    needs_nbspam_for({"user": NOBODY})
    with tempfile.TemporaryDirectory(prefix="mail-") as root, ExitStack() as running:
        os.chmod(root, 0o755)
        server = MailServer(Path(root), running, prefix, separator)
        running.callback(lambda: print(server.logs()))
        yield server


class MailServer:
    def __init__(self, root, running, prefix, separator):
        self.root, self._running, self._prefix, self._separator = root, running, prefix, separator
        self._imap_port, self._smtp_port = free_port(), None
        self.is_2_3 = subprocess.check_output([program("dovecot"), "--version"]).startswith(b"2.3")
        self.config = root / "dovecot.conf"
        template = (_DOVECOT_2_3 if self.is_2_3 else _DOVECOT_2_4) + _DOVECOT
        self.config.write_text(template.format(root=root, port=self._imap_port, prefix=prefix, separator=separator))
        (root / "passwd").write_text(
            "".join(f"{user}:{{PLAIN}}secret:{NOBODY}:{NOBODY}::{self.home(user)}\n" for user in USERS)
        )
        for user in USERS:
            make_maildir(self.home(user) / "Maildir")

    def home(self, user):
        return self.root / "the homes" / user

    def configure(self, settings):
        self.config.write_text(self.config.read_text() + settings)

    def logs(self):
        return "".join(path.read_text() for path in sorted(self.root.glob("*.log")))

    def wait_for(self, condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return result

    def _start(self, name, command, address, **options):
        with open(self.root / f"{name}.out.log", "w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd="/", start_new_session=True, **options)
        self._running.callback(process.wait)
        # The milter would take five seconds to notice a gentler signal.
        self._running.callback(process.kill if name == "milter" else process.terminate)
        self.wait_for(lambda: process.poll() is not None or is_listening(address))
        assert process.poll() is None
        return process

    def start_dovecot(self):
        give(self.root / "the homes", NOBODY)
        self._start("dovecot", [program("dovecot"), "-F", "-c", self.config], self._imap_port)

    def server_recipe(self, name, part, *options):
        paths = ["--model", self.root / "base", "--socket", self.root / "daemon" / "socket", "--account", ACCOUNT]
        return run("recipe", name, "--part", part, *paths, *options).stdout.decode()

    def start_daemon(self, unit, base):
        """As systemd would, less the sandbox."""
        settings = re.findall(r"(?m)^(\w+)=(.*)", unit)
        user, group, command = (dict(settings)[name] for name in ("User", "Group", "ExecStart"))
        shutil.chown(shutil.copy(base, self.root / "base"), user)
        for folder in (Path(value) for name, value in settings if name == "ReadWritePaths"):
            folder.mkdir()
            shutil.chown(folder, user, group)
        address = self.root / "daemon" / "socket"
        return self._start("nbspam", shlex.split(command), address, user=user, group=group, extra_groups=[], env={})

    def start_milter(self, defaults):
        """As Debian's init script would."""
        milter, address = program("spamass-milter"), self.root / "queue" / "spamass" / "spamass.sock"
        address.parent.mkdir(parents=True)
        shutil.chown(address.parent, "spamass-milter")
        options = shell(defaults + "printf '%s\\n' $OPTIONS").splitlines()
        account = {"user": "spamass-milter", "group": "spamass-milter", "extra_groups": [grp.getgrnam(ACCOUNT).gr_gid]}
        process = self._start("milter", [milter, "-p", address, *options], address, **account)
        os.chown(address, pwd.getpwnam("postfix").pw_uid, -1)
        return process

    def start_postfix(self, commands):
        folder, self._smtp_port = self.root / "postfix", free_port()
        folder.mkdir()
        (folder / "main.cf").write_text(_POSTFIX.format(root=self.root))
        (folder / "master.cf").write_text(_POSTFIX_SERVICES.format(port=self._smtp_port))
        environment = {"MAIL_CONFIG": str(folder), "PATH": f"{os.path.dirname(program('postfix'))}:{os.defpath}"}
        shell(commands, env=environment)
        # Postfix waits for a file that was changed in the last second.
        for path in folder.iterdir():
            os.utime(path, (0, 0))
        master = shell("postfix check >&2 && postconf -h daemon_directory", env=environment).strip() + "/master"
        self._start("postfix", [master, "-c", folder], self._smtp_port)

    def send(self, raw, *users):
        """By SMTP if Postfix runs, and else by LMTP. For each user, the folder and the message as they arrived."""
        before = self._new_mail()
        client = smtplib.SMTP if self._smtp_port else smtplib.LMTP
        address = ("127.0.0.1", self._smtp_port) if self._smtp_port else (str(self.root / "run" / "lmtp"),)
        with client(*address, local_hostname="client.example.com") as connection:
            connection.sendmail("sender@example.com", users, raw.replace(b"\n", b"\r\n"))
        return [self._arrival(user, before) for user in users]

    def send_by_lda(self, raw, recipient, **account):
        before = self._new_mail()
        command = [program("dovecot-lda"), "-c", self.config, "-d", recipient]
        subprocess.run(command, input=raw, check=True, cwd="/", **account)
        return self._arrival(recipient, before)

    def call(self, service, argument, raw, user, uid):
        """Ask one of this Dovecot's script services as Sieve does, but under any uid."""
        with socket.socket(socket.AF_UNIX) as client:
            os.seteuid(uid)
            try:
                client.connect(str(self.root / "run" / service))
            finally:
                os.seteuid(0)
            client.sendall(f"VERSION\tscript\t4\t0\nenv_USER={user}\n-\n{argument}\n\n".encode() + raw)
            client.shutdown(socket.SHUT_WR)
            with suppress(ConnectionResetError):
                return client.makefile("rb").read()
        return b""

    def _new_mail(self, user="*"):
        return set(self.root.glob(f"the homes/{user}/Maildir/**/new/*"))

    def _arrival(self, user, before):
        [path] = self.wait_for(lambda: self._new_mail(user) - before)
        return path.parents[1].name.replace("Maildir", "INBOX"), path.read_bytes()

    def move(self, user, source, target, raw=None):
        """Read and move the last message in `source`, after uploading `raw` there if it is given."""
        source, target = (
            name if name == "INBOX" else f'"{self._prefix}{name.replace("/", self._separator)}"'
            for name in (source, target)
        )
        with imaplib.IMAP4("127.0.0.1", self._imap_port) as client:
            client.login(user, "secret")
            client.create(source), client.create(target)
            if raw:
                assert client.append(source, None, None, raw)[0] == "OK"
            assert client.select(source)[0] == "OK"
            assert client.uid("STORE", "*", "+FLAGS", r"(\Seen)")[0] == "OK"
            assert client.uid("MOVE", "*", target)[0] == "OK"
