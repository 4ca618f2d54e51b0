"""Rebuild starter.joblib, whose counts are also the built-in knowledge: python models/build_starter.py FOLDER

FOLDER has a subfolder with a TREC index for each set of real mail. The made-up mail in corpora/everyday is added.
"""

import argparse
import email
import pickle
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nbspam.bayes import adaptive
from nbspam.features.extractor import NamingExtractor
from nbspam.features.samples import Sample, prepare
from nbspam.features.vector import key_of
from nbspam.features.words import stemmer
from nbspam.kinds.accumulator import Accumulator
from nbspam.kinds.opinion import Opinion
from nbspam.kinds.statistics import MESSAGE
from nbspam.mail.message import Message
from nbspam.model.file import entries_of
from nbspam.model.log import MessageLog, Record
from nbspam.model.names import NewNames
from nbspam.model.state import Model
from nbspam.settings import HAM, SPAM, Settings
from nbspam.training.calibration import calibrate

HERE = Path(__file__).resolve().parent
MADE_UP = HERE.parent / "corpora" / "everyday"
MIN_SENDERS = 3
# The weights depend on the order of learning, so they are averaged over this many orders.
ORDERS = 8
FOLDS = 5
# Features that say who wrote to whom, that quote an address, a link or a long number, or that only made-up mail has.
PERSONAL = re.compile(
    r"(?:from|reply-to|to|cc):(?!count:|shape:)|(?:to|cc):shape:|(?!shape:|from:shape:|reply-to:shape:).*@"
    r"|(?:link|image):.*\b(?:example|invalid)$|(?:subject:)?raw:(?:.*(?:\d\D?){5}|.*://|.*\w\.\w\w)"
)
# Any other host may be one person's own.
LARGE_SITES = re.compile(
    r"(?:[\w-]+\.)?(?:(?:amazonaws|apple|facebook|github|google|googleapis|instagram|linkedin|list-manage|tinyurl|twitter"
    r"|x|youtube)\.com|bit\.ly|cloudfront\.net|goo\.gl|mailchi\.mp|wikipedia\.org)"
)
# A word may be a name unless at least this share of the senders who use it have written it in lower case.
LOWER_CASE_SHARE = 0.25
WORD = re.compile(r"[^\W\d_]+")
MAILMAN_FOOTER = re.compile(rb"_{40,}\s+\S+ mailing list\s+\S+@\S+\s+http\S+\s*\Z")


class Letter(NamedTuple):
    sender: str
    sample: Sample  # With only the features that its author wrote.
    words: set[str]  # As they are written in its text.
    people: list[str]  # The words of its From and To fields.
    is_made_up: bool


def labelled_mail(folder: Path, left_out: list[str]) -> list[tuple[str, bytes]]:
    mail = []
    for index in sorted(folder.glob("*/index")):
        if index.parent.name not in left_out:
            lines = [line.split(" ", 1) for line in index.read_text().splitlines()]
            messages = [(label, refanged((index.parent / name).read_bytes())) for label, name in lines]
            is_list = index.parent.name.endswith("-list")
            mail += [(label, as_posted(raw) if is_list else raw) for label, raw in messages]
    made_up = [path for path in sorted(MADE_UP.glob("*/*/*.eml")) if path.parents[1].name not in left_out]
    return mail + [(path.parent.name, path.read_bytes()) for path in made_up]


def refanged(raw: bytes) -> bytes:
    """Those who publish scams spoil their links, as in hxxps://example[.]com."""
    return raw.replace(b"hxxp", b"http").replace(b"[.]", b".")


def as_posted(raw: bytes) -> bytes:
    """Without a mailing list's fields and footer. Most of the spam came by one list, and they would stand for spam."""
    message = email.message_from_bytes(raw)
    for name in message:
        if name.lower().startswith("list-") or name.lower() == "precedence":
            del message[name]
    parts = message.get_payload() if message.is_multipart() else [message]
    text, footers = MAILMAN_FOOTER.subn(b"", parts[-1].get_payload(decode=True) or b"") if parts else (b"", 0)
    if footers and message.is_multipart() and not text.strip():
        parts.pop()
        if len(parts) == 1:  # The list wrapped the message, to add its footer.
            for name in ("Content-Type", "Content-Transfer-Encoding"):
                del message[name]
                if name in parts[0]:
                    message[name] = parts[0][name]
            message.set_payload(parts[0]._payload)
    elif footers:
        del parts[-1]["Content-Transfer-Encoding"]
        parts[-1]["Content-Transfer-Encoding"] = "7bit" if text.isascii() else "8bit"
        parts[-1].set_payload(text.decode("ascii", "surrogateescape"))
    return message.as_bytes(policy=message.policy.clone(max_line_length=None))


def sender_of(message: Message, sample: Sample) -> str:
    """Its domain, roughly. Sets with made-up headers have one domain for all, so there the name tells them apart."""
    domain = ".".join(sample.vector.origin.sender().rpartition("@")[2].split(".")[-2:])
    return message.headers.text(b"from") if domain.endswith(".invalid") else domain


def letters_of(mail: list[tuple[str, bytes]]) -> tuple[list[Letter], list[str]]:
    """And the names of their features."""
    kind, letters, names = Model(Settings()).kind, [], set()
    extractor = NamingExtractor(kind.feature_spec)
    for label, raw in mail:
        [sample] = prepare(extractor, [message := Message(raw)], label)
        sample = sample._replace(vector=sample.vector.thinned(kind.max_learnt).with_delivery_keys(b""))
        chunks = [chunk for chunk in message.content.text.split() if not re.search(r"[@/]|\w\.\w", chunk)]
        people = WORD.findall(re.sub(r"@\S*", "", f"{message.headers.text(b'from')} {message.headers.text(b'to')}"))
        sender = sender_of(message, sample)
        letters.append(Letter(sender, sample, set(WORD.findall(" ".join(chunks))), people, sender.endswith(".example")))
        names.update(extractor.names(message))
    return letters, sorted(names)


def shared_keys(letters: list[Letter]) -> np.ndarray:
    by_sender = defaultdict(list)
    for letter in letters:
        by_sender[letter.sender].append(letter.sample.vector.key_array())
    keys = np.concatenate([np.unique(np.concatenate(each)) for each in by_sender.values()])
    keys, senders = np.unique(keys, return_counts=True)
    return keys[senders >= MIN_SENDERS]


def possible_names(letters: list[Letter]) -> set[str]:
    """Words that are written with a capital, and their stems.

    So are headings and German nouns. Those are spared if the made-up mail has them, and no From or To field does.
    """
    users, lower_case_users = defaultdict(set), defaultdict(set)
    for letter in letters:
        for word in letter.words:
            users[word.lower()].add(letter.sender)
            if word == word.lower():
                lower_case_users[word].add(letter.sender)
    people = {word.lower() for letter in letters for word in letter.people}
    made_up = Counter(
        word for letter in letters if letter.is_made_up for word in {each.lower() for each in letter.words}
    )
    ordinary = {
        word
        for word, senders in users.items()
        if len(lower_case_users[word]) >= max(LOWER_CASE_SHARE * len(senders), 2 if word in people else 1)
        or (made_up[word] >= 2 and word not in people)
    }
    names, stem = (users.keys() | people) - ordinary, stemmer(Settings.stemmer)
    return (names | set(map(stem, names))) - ordinary - set(map(stem, ordinary))


def personal_keys(letters: list[Letter], names: list[str]) -> np.ndarray:
    possible = possible_names(letters)

    def is_personal(name: str) -> bool:
        source, _, value = name.removeprefix("subject:").partition(":")
        if PERSONAL.match(name):
            return True
        if source in ("link", "image") and not value.startswith("path:"):
            return "." in value and not LARGE_SITES.fullmatch(value)
        is_text = not value or source in ("raw", "link", "image") or name.startswith("attachment:name:")
        return is_text and not possible.isdisjoint(WORD.findall((value or source).removeprefix("path:").lower()))

    return np.array([key_of(name) for name in names if is_personal(name)], dtype=np.uint64)


def counted(letters: list[Letter], personal: np.ndarray) -> Accumulator:
    model, vocabulary = Model(Settings()), np.setdiff1d(shared_keys(letters), personal)
    weights = np.zeros((len(vocabulary), 2))
    samples, rows = [letter.sample for letter in letters], []
    for sample in samples:
        keys = sample.vector.key_array()
        rows.append(vocabulary.searchsorted(keys[np.isin(keys, vocabulary, assume_unique=True)]))
    columns = [int(sample.label == SPAM) for sample in samples]
    lengths = [len(sample.vector.keys) for sample in samples]
    for seed in range(ORDERS):
        order = np.random.RandomState(seed).permutation(len(samples))
        weights += weights_in_order([(rows[each], lengths[each], columns[each]) for each in order], len(vocabulary))
    accumulator = Accumulator(model.kind, model.statistics)
    for label in (HAM, SPAM):
        accumulator.column(label)
    accumulator.counts.reserve([vocabulary.copy()])
    for own, column in zip(rows, columns, strict=True):
        accumulator.counts.add(own, column, 0)
        model.statistics.messages[column] += 1
    counts = accumulator.counts
    counts.class_weights[:] = np.maximum(np.rint(weights / ORDERS), counts.class_frequencies)
    accumulator.store()
    return accumulator


def weights_in_order(messages: list[tuple[np.ndarray, int, int]], size: int) -> np.ndarray:
    """The default kind's learning, where a message's length also counts the features that are not kept."""
    weights, totals = np.zeros((size, 2)), [0, 0]
    for rows, length, column in messages:
        own = np.zeros((length, 2))
        own[: len(rows)] = weights[rows]
        # These labels are no owner's slips, so even a surprising one is believed in full.
        _, weight = adaptive.weigh(own, totals, 1.0, column, trust=lambda margin: 1.0)
        weights[rows, column] += weight
        totals[column] += weight * len(rows)
    return weights


def starter(mail: list[tuple[str, bytes]], folds: int = FOLDS) -> Model:
    letters, names = letters_of(mail)
    personal, model = personal_keys(letters, names), Model(Settings())
    model.statistics = counted(letters, personal).statistics
    kept = NewNames(np.zeros(0, dtype=np.uint64))
    kept.note("".join(f"{name}\n" for name in names if " " not in name).encode())
    kept.store(model, np.frombuffer(model.statistics.counts.keys, dtype=np.uint64))
    # The thresholds are for senders that it has never seen, so each score is by a model without that sender.
    log, opinion = MessageLog(model), Opinion(MESSAGE, 1.0)
    for fold in range(folds):
        others = counted([each for each in letters if key_of(each.sender) % folds != fold], personal)
        for sender, sample, *_ in letters:
            if key_of(sender) % folds == fold:
                log.records[sample.identity] = Record(sample.label, 1, opinion.scores(others, sample.vector)[1])
    log.records = dict(sorted(log.records.items()))
    model.own_calibration = calibrate(model, log)
    return model


def write(model: Model, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(entries_of(model), file, protocol=4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    write(starter(labelled_mail(parser.parse_args().folder, [])), HERE / "starter.joblib")
