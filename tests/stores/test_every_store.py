"""What every kind of store must do. A new kind needs only a class here that writes mail in its form."""

import io
import shutil
import tarfile

import pytest
from helpers import identity_of, make_mailbox, mbox, topical_mail, write_table
from imap_server import JUNK

from nbspam.bulk import Workers
from nbspam.mail.identity import identity
from nbspam.model.dump import dump
from nbspam.stores.login import Login
from nbspam.stores.sources import Source, Sources, open_store
from nbspam.training.train import TrainingOptions, train

*HAM, NEW_HAM = topical_mail("ham", 9)
SPAM = topical_mail("spam", 6)
MAIL = [(raw, "ham") for raw in HAM] + [(raw, "spam") for raw in SPAM]


class OnDisk:
    def __init__(self, root):
        self.root = root

    def hold(self, labelled):
        """Make it hold just these messages, and return its address."""
        shutil.rmtree(self.root, ignore_errors=True)
        self.root.mkdir()
        return str(self.write(labelled))

    def contents(self):
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in self.root.rglob("*") if path.is_file()}


class Maildir(OnDisk):
    def write(self, labelled):
        return make_mailbox(self.root, labelled)


class Mboxes(OnDisk):
    def write(self, labelled):
        for name, wanted in (("Inbox", "ham"), ("Junk", "spam")):
            (self.root / name).write_bytes(mbox([raw for raw, label in labelled if label == wanted]))
        return self.root


class Mh(OnDisk):
    name = "{}"

    def write(self, labelled):
        for number, (raw, label) in enumerate(labelled, 1):
            (self.root / label).mkdir(exist_ok=True)
            (self.root / label / self.name.format(number)).write_bytes(raw)
        return self.root


class LooseFiles(Mh):
    name = "message {}.eml"


class Tar(OnDisk):
    def write(self, labelled):
        with tarfile.open(path := self.root / "corpus.tar.gz", "w:gz") as archive:
            for number, (raw, label) in enumerate(labelled):
                member = tarfile.TarInfo(f"{label}/{number:04}.a")
                member.size = len(raw)
                archive.addfile(member, io.BytesIO(raw))
        return path


class TrecIndex(OnDisk):
    def write(self, labelled):
        for number, (raw, _) in enumerate(labelled):
            (self.root / f"inmail.{number}").write_bytes(raw)
        lines = [f"{label} inmail.{number}\n" for number, (_, label) in enumerate(labelled)]
        (self.root / "index").write_text("".join(lines))
        return self.root / "index"


class Table(OnDisk):
    def write(self, labelled):
        rows = [(label, raw.decode()) for raw, label in labelled]
        return write_table(self.root / "mail.csv", [("label", "text"), *rows])


class Imap:
    def __init__(self, account):
        self.account, self.held = account, []

    def hold(self, labelled):
        folders = {"ham": "INBOX", "spam": JUNK}
        for raw, label in self.held:
            if (raw, label) not in labelled:
                self.account.client.delete_messages(self.account.select(folders[label], raw))
                self.account.client.expunge()
        for raw, label in labelled:
            if (raw, label) not in self.held:
                self.account.add(folders[label], [raw])
        self.held = labelled
        return self.account.url

    def contents(self):
        return self.account.everything()


@pytest.fixture(params=[Maildir, Mboxes, Mh, LooseFiles, Tar, TrecIndex, Table, Imap])
def store(request, tmp_path):
    if request.param is Imap:
        return Imap(request.getfixturevalue("server").account())
    return request.param(tmp_path / "store")


def sources_of(address, label=None, **options):
    sources = Sources([Source(address, label)], login=Login(), **options)
    sources.name_classes()
    return sources


def read(address, label=None, **options):
    messages = sources_of(address, label, **options).read()
    return sorted((identity(message.root), folder.label) for message, _, folder in messages)


def identified(labelled):
    return sorted((identity_of(raw), label) for raw, label in labelled)


def fingerprints(address):
    return [entry.fingerprint for entry, _ in sources_of(address).entries()]


def trained_on(address, model):
    """The model, and how many messages were new to it or changed their class."""
    sources = sources_of(address)
    model = train(str(model), sources, TrainingOptions(), Workers()).model
    return model, sum(folder.new + folder.moved for folder in sources.folders)


def counts(model):
    """Each feature's key, and in how many messages of each class it is."""
    return [line.split()[1:4] for line in dump(model) if line.startswith("feature")]


def test_each_message_is_read_with_its_class(store):
    assert read(store.hold(MAIL)) == identified(MAIL)


def test_nothing_in_a_sound_store_is_reported_as_a_problem(store):
    sources = sources_of(store.hold(MAIL))
    list(sources.read())
    assert sources.problems == []


def test_its_key_is_an_address_of_the_same_mail(store):
    assert read(open_store(store.hold(MAIL), Login()).key) == identified(MAIL)


def test_a_class_for_the_whole_store_does_not_make_its_spam_ham(store):
    assert read(store.hold(MAIL), "ham") == identified((raw, "ham") for raw in HAM)


def test_each_message_has_a_fingerprint_of_its_own(store):
    assert len(set(fingerprints(store.hold(MAIL)))) == len(MAIL)


def test_it_is_listed_the_same_each_time(store):
    address = store.hold(MAIL)
    assert fingerprints(address) == fingerprints(address)


def test_another_message_in_the_same_place_has_another_fingerprint(store):
    before = fingerprints(store.hold(MAIL))
    after = fingerprints(store.hold([(NEW_HAM, "ham"), *MAIL[1:]]))
    assert before[0] not in after


def test_training_changes_nothing_in_it(store, tmp_path):
    address = store.hold(MAIL)
    before = store.contents()
    trained_on(address, tmp_path / "model")
    assert store.contents() == before


def test_it_teaches_the_features_that_a_maildir_of_the_same_mail_would(store, tmp_path):
    model, _ = trained_on(store.hold(MAIL), tmp_path / "model")
    reference, _ = trained_on(Maildir(tmp_path / "reference").hold(MAIL), tmp_path / "reference model")
    assert model.message_counts() == {"ham": len(HAM), "spam": len(SPAM)}
    assert counts(model) == counts(reference)


def test_training_again_learns_only_what_is_new(store, tmp_path):
    address = store.hold(MAIL)
    assert trained_on(address, tmp_path / "model")[1] == len(MAIL)
    assert trained_on(address, tmp_path / "model")[1] == 0
    assert trained_on(store.hold([*MAIL, (NEW_HAM, "ham")]), tmp_path / "model")[1] == 1


def test_a_message_that_is_refiled_changes_its_class(store, tmp_path):
    trained_on(store.hold(MAIL), tmp_path / "model")
    model, _ = trained_on(store.hold([*MAIL[1:], (HAM[0], "spam")]), tmp_path / "model")
    assert model.message_counts() == {"ham": len(HAM) - 1, "spam": len(SPAM) + 1}
