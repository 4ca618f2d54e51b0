"""A maildir and an IMAP account with the same tools, for playing their owner."""

import itertools
import os
import time
from datetime import datetime

from helpers import make_maildir
from hosted import DAY, OLD_HAM, OLD_SPAM, model_file, rows_of, train
from imap_server import JUNK

from nbspam.delivery.judge import Judge

LETTERS = {
    "\\Seen": "S",
    "\\Answered": "R",
    "\\Flagged": "F",
    "Junk": "a",
    "NonJunk": "b",
    "$Junk": "c",
    "$NotJunk": "d",
}
KEYWORDS = "0 Junk\n1 NonJunk\n2 $Junk\n3 $NotJunk\n"
SEEN = ["\\Seen"]


class Maildir:
    """The same owner's tools as `Imap` has. Each delivery is a second later than the last."""

    def __init__(self, root):
        self.root, self.address, self.clock = root, str(root), itertools.count(int(time.time()) - DAY)

    def _folder(self, name):
        folder = make_maildir(self.root if name == "INBOX" else self.root / f".{name}")
        (folder / "dovecot-keywords").write_text(KEYWORDS)
        return folder

    def _files(self, name):
        return sorted(path for stage in ("new", "cur") for path in (self._folder(name) / stage).iterdir())

    def add(self, name, messages, flags=(), date=None):
        for raw in messages:
            number, letters = next(self.clock), "".join(sorted(map(LETTERS.get, flags)))
            path = self._folder(name) / (f"cur/{number}.host:2,{letters}" if flags else f"new/{number}.host")
            path.write_bytes(raw)
            os.utime(path, (date or number,) * 2)

    def messages(self, name):
        return [path.read_bytes() for path in self._files(name)]

    def move(self, raw, source, destination, flags=()):
        path = next(path for path in self._files(source) if path.read_bytes() == raw)
        unique, _, letters = path.name.partition(":2,")
        letters = "".join(sorted({*letters, *map(LETTERS.get, flags)}))
        path.rename(self._folder(destination) / "cur" / f"{unique}:2,{letters}")

    def empty(self, name):
        for path in self._files(name):
            path.unlink()

    def rename(self, name, new_name):
        self._folder(name).rename(self.root / f".{new_name}")


class Imap:
    def __init__(self, account):
        self.account, self.client, self.address = account, account.client, account.url
        self.clock = itertools.count(int(time.time()) - DAY)

    def _folder(self, name):
        folder = {"INBOX": "INBOX", "Junk": JUNK}.get(name, f"INBOX.{name}")
        if not self.client.folder_exists(folder):
            self.client.create_folder(folder)
        return folder

    def add(self, name, messages, flags=(), date=None):
        self.account.add(self._folder(name), messages, flags, datetime.fromtimestamp(date or next(self.clock)))

    def messages(self, name):
        return self.account.messages(self._folder(name))

    def move(self, raw, source, destination, flags=()):
        target = self._folder(destination)
        uids = self.account.select(self._folder(source), raw)[:1]
        if flags:
            self.client.add_flags(uids, flags)
        if source != destination:
            self.client.move(uids, target)

    def empty(self, name):
        self.client.select_folder(self._folder(name))
        self.client.delete_messages(self.client.search())
        self.client.expunge()

    def rename(self, name, new_name):
        self.client.select_folder("INBOX")
        self.client.rename_folder(self._folder(name), f"INBOX.{new_name}")


def filled(store, monkeypatch):
    monkeypatch.setenv("NBSPAM_MODEL", model_file())
    store.add("INBOX", OLD_HAM, SEEN)
    store.add("Junk", OLD_SPAM)
    train(store.address)
    return store


def received(raw, number=0, to="reader"):
    route = f"Delivered-To: {to}@example.org\nReceived: by mx.example.org; 1 Mar 2026 10:00:{number:02} +0000\n"
    return route.encode() + raw


def sent_by(name, raw):
    return raw.replace(b"Sender <sender@example.com>", f"{name}@example.com".encode())


def allowed():
    return [row["sender"] for row in rows_of("allow")]


def stamped(raw):
    return Judge(model_file())(raw).field.encode() + b"\n" + raw
