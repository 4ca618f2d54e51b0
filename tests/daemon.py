"""A daemon on a socket of our own, and its clients."""

import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from helpers import NBSPAM, SPAM_MESSAGE, program


class Daemon:
    def __init__(self, process, address):
        self.process, self.address = process, address

    def connect(self):
        client = socket.socket(socket.AF_UNIX if isinstance(self.address, str) else socket.AF_INET)
        client.connect(self.address)
        client.settimeout(60)
        return client

    def ask(self, data, half_close=True):
        with self.connect() as client:
            client.sendall(data)
            if half_close:
                client.shutdown(socket.SHUT_WR)
            return client.makefile("rb").read()

    def spamc(self, *options, raw=SPAM_MESSAGE):
        where = (
            ["-U", self.address] if isinstance(self.address, str) else ["-d", "127.0.0.1", "-p", str(self.address[1])]
        )
        done = subprocess.run(
            [program("spamc"), "-F", "/dev/null", "-x", *where, *options], input=raw, capture_output=True
        )
        return done.returncode, done.stdout


@contextmanager
def serving(model, *options):
    # pytest's own folders can be too deep for a socket's name.
    with tempfile.TemporaryDirectory() as folder:
        where = [] if "--port" in options else ["--socket", f"{folder}/s"]
        process = subprocess.Popen(
            [NBSPAM, "serve", "--model", model, *where, *options], stderr=subprocess.PIPE, text=True
        )
        try:
            line = next(line for line in process.stderr if "listening" in line)
            yield Daemon(process, where[1] if where else (line.split()[-3], int(line.split()[-1])))
        finally:
            process.terminate()
            log = process.communicate(timeout=30)[1]
        assert process.returncode == 0, log
        assert "Traceback" not in log, log
        assert not list(Path(folder).iterdir())


def request(verb, raw=SPAM_MESSAGE, *headers, version="1.5"):
    return "\r\n".join([f"{verb} SPAMC/{version}", *headers, f"Content-length: {len(raw)}", "", ""]).encode() + raw
