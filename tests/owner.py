"""A maildir with a filter set up as the README says, driven in this process."""

import io
import random
import re
from collections import Counter
from typing import NamedTuple

from helpers import identity_of, mail, make_maildir

from nbspam.bulk import Workers
from nbspam.delivery.judge import Judge, filter_message
from nbspam.model.file import open_model
from nbspam.model.log import MessageLog
from nbspam.stores.sources import Source, Sources
from nbspam.training.train import TrainingOptions, train


def words_of(topic):
    chance = random.Random(topic)
    return ["".join(chance.choices("bcdfgklmnprtvz", k=7)) for _ in range(60)]


def about(seed, spam_share, **headers):
    """A message of 40 words, this share of them spam's own and the rest ham's."""
    chance, spammy = random.Random(seed), round(40 * spam_share)
    words = chance.sample(words_of("spam"), spammy) + chance.sample(words_of("ham"), 40 - spammy)
    return mail(" ".join(words), **{"Message_ID": f"<{seed}@example.com>"} | headers)


FILED = [
    (about(f"{label}{n}", n % 3 / 10 + 0.8 * (label == "spam")), label) for n in range(60) for label in ("ham", "spam")
]


def as_written(raw):
    """With only the fields that its author wrote, as the everyday mail has, so that no route tells the two apart."""
    head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    wanted = rb"(?im)^(?:from|subject|date|reply-to|message-id|mime-version|(?:content|list)-[\w-]+):.*\n(?:[ \t].*\n)*"
    return b"".join([b"To: pat@example.org\n", *re.findall(wanted, head + b"\n"), b"\n", body])


class Home:
    def __init__(self, folder, filed=FILED):
        self.inbox, self.model, self._files = folder / "Maildir", folder / ".nbspam" / "model.joblib", 0
        self._judge = Judge(str(self.model))
        for raw, label in filed:
            self.put(raw, "Junk" if label == "spam" else "", "S")

    def put(self, raw, folder="", flags=None):
        """Without flags it is new."""
        self._files += 1
        maildir = make_maildir(self.inbox / f".{folder}" if folder else self.inbox)
        path = maildir / (f"new/{self._files}.host" if flags is None else f"cur/{self._files}.host:2,{flags}")
        path.write_bytes(raw)
        return path

    def move(self, path, folder="", flags="S"):
        maildir = make_maildir(self.inbox / f".{folder}" if folder else self.inbox)
        return path.rename(maildir / "cur" / f"{path.name.partition(':')[0]}:2,{flags}")

    def stamped(self, raw):
        filter_message(io.BytesIO(raw), (output := io.BytesIO()).write, self._judge)
        return output.getvalue()

    def deliver(self, raw):
        """Return where it went, and whether that is Junk."""
        raw = self.stamped(raw)
        is_junked = b"X-Nbspam: spam;" in raw[:300]
        return self.put(raw, "Junk" * is_junked), is_junked

    def train(self, store=None, **request):
        return train(
            str(self.model), Sources([Source(str(store or self.inbox))]), TrainingOptions(**request), Workers(1)
        )

    def label_of(self, raw):
        """As learnt: "" if it is set aside, and None if it is unknown."""
        record = MessageLog(open_model(str(self.model))).records.get(identity_of(raw))
        return record and record.label


class Owner(NamedTuple):
    moves: float = 0  # These two are shares of the missed spam. The rest is left in the inbox.
    deletes: float = 0
    reads: bool = True
    trains: bool = True
    misfiled: float = 0  # The share of the first spam that lies in the inbox.
    has_junk: bool = True  # Whether the first spam is there at all.


OWNERS = {
    "frozen": Owner(trains=False),
    "moves-all": Owner(moves=1),
    "moves-most": Owner(moves=0.8, deletes=0.2),
    "deletes": Owner(deletes=1),
    "leaves-half": Owner(moves=0.5),
    "away": Owner(reads=False),
    "untidy-start": Owner(moves=1, misfiled=0.1),
    "empty-junk": Owner(moves=1, has_junk=False),
    "empty-junk-deletes": Owner(deletes=1, has_junk=False),
}


def lived(stream, owner, folder, rounds=30, a_round=50, filed=1000):
    """Count all the ham, the spam of the later rounds, and how many of each were junked."""
    chance, seen, history = random.Random(1), Counter(), []
    first = [(raw, label) for raw, label in stream[:filed] if owner.has_junk or label == "ham"]
    home = Home(folder, [(raw, "ham" if chance.random() < owner.misfiled else label) for raw, label in first])
    home.train()
    for number in range(rounds):
        arrived = [(*home.deliver(raw), label) for raw, label in stream[filed + number * a_round :][:a_round]]
        for _, is_junked, label in arrived:
            if label == "ham" or 2 * number >= rounds:
                seen.update({label: 1, f"{label} junked": is_junked})
        if owner.trains:
            home.train()
        history.append([_dealt_with(home, *each, owner, chance.random()) for each in arrived] if owner.reads else [])
        for path in history[-11] if number >= 10 else []:
            if path.parents[1] != home.inbox:
                path.unlink(missing_ok=True)
    return seen


def _dealt_with(home, path, is_junked, label, owner, chance):
    if label == "ham":
        return home.move(path, "Trash" * (chance < 0.25 and not is_junked), "RS" if chance > 0.8 else "S")
    if is_junked:
        return path
    path = home.move(path, "Junk" if chance < owner.moves else "Trash" * (chance < owner.moves + owner.deletes))
    if owner.moves + owner.deletes / 2 <= chance < owner.moves + owner.deletes:
        path.unlink()
    return path
