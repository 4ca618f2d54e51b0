import bz2
import gzip
import io
import lzma
import os
import sys
import tarfile

import lz4.block
import lz4.frame
import pytest
from helpers import SAMPLE, identity_of, mail, make_maildir, mbox, sample, topical_mail
from hypothesis import given
from hypothesis import strategies as st
from mangling import SAVED_ANOTHER_WAY

from nbspam.bulk import Workers
from nbspam.mail.identity import identity
from nbspam.stores.containers import split_mbox
from nbspam.stores.roles import name_parts, role_of
from nbspam.stores.sources import Source, Sources, open_store
from nbspam.stores.store import Entry, Store
from nbspam.training.train import TrainingOptions, train

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ONE, TWO, THREE = mail("one\n\nFrom here on\nNote: this"), mail("two"), mail("three")


def dovecot_lz4(data):
    blocks = [lz4.block.compress(data[at : at + 64], store_size=False) for at in range(0, len(data), 64)]
    return b"Dovecot-LZ4\x0d\x2a\x9b\xc5" + (65536).to_bytes(4) + b"".join(len(b).to_bytes(4) + b for b in blocks)


COMPRESSORS = [bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress, lz4.frame.compress, dovecot_lz4]


def labelled(*paths, **options):
    """Each message's identity and class, and the names of what could not be read."""
    sources = Sources([path if isinstance(path, Source) else Source(str(path)) for path in paths], **options)
    sources.name_classes()
    found = [(identity(message.root), folder.label) for message, _, folder in sources.read(allow_empty=True)]
    return sorted(found), [os.path.basename(location) for location, _ in sources.problems]


def expected(problems=(), **messages):
    return sorted((identity_of(raw), label) for label, raws in messages.items() for raw in raws), list(problems)


def test_maildir_plus_plus(tmp_path):
    root = make_maildir(tmp_path / "Maildir", [ONE])
    make_maildir(root / ".&BCEEPwQwBDw-", [TWO])
    make_maildir(root / ".Archive.2025", [THREE])
    for name in (".Sent", ".Trash.Old", ".INBOX.Entw&APw-rfe"):
        make_maildir(root / name, [mail(name)])
    for name in ("cur/a:2,ST", "cur/b;2,T", "new/c!2,T", "tmp/d", "dovecot-uidlist", ".uidvalidity", "cur/.hidden"):
        (root / name).write_bytes(mail(name))
    (root / "cur" / "photo").write_bytes(b"\x89PNG\r\n")
    (root / "cur" / "zero").touch()
    os.mkfifo(root / "new" / "pipe")
    (root / ".Loop").symlink_to(root)
    assert labelled(root) == expected(["photo", "pipe", "zero"], ham=[ONE, THREE], spam=[TWO])


def test_nested_maildirs_and_explicit_labels(tmp_path):
    for name, raw in (("INBOX", ONE), ("[Gmail]/Spam", TWO), ("[Gmail]/All Mail", ONE), ("Sent", THREE)):
        make_maildir(tmp_path / name, [raw])
    assert labelled(tmp_path) == expected(ham=[ONE], spam=[TWO])
    assert labelled(tmp_path, roles={"sent": "ham", "[Gmail]/Spam": "skip"}) == expected(ham=[ONE, THREE])
    assert labelled(Source(str(tmp_path), "ham")) == expected(ham=[ONE])
    inner = [Source(str(tmp_path / "Sent"), "ham"), Source(str(tmp_path / "INBOX" / "cur"), "spam")]
    assert labelled(tmp_path, *inner) == expected(ham=[THREE], spam=[ONE, TWO])


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compressed_files(tmp_path, compress):
    make_maildir(tmp_path / "Inbox", [compress(ONE)])
    (tmp_path / "Junk.mbox.gz").write_bytes(compress(mbox([TWO, THREE])))
    assert labelled(tmp_path) == expected(ham=[ONE], spam=[TWO, THREE])


@pytest.mark.parametrize("compress", COMPRESSORS[1:])
def test_damaged_compression_is_named(tmp_path, compress):
    make_maildir(tmp_path, [compress(ONE)[:-20], TWO])
    assert labelled(tmp_path) == expected(["00000.host:2,S"], ham=[TWO])


@pytest.mark.parametrize("way", ["crlf", "cr", "byte-order mark", "blank lines", "no final newline", "header case"])
def test_an_mbox_saved_another_way(tmp_path, way):
    messages = [ONE] + [raw for raw, _ in sample()]
    (tmp_path / "mail").write_bytes(SAVED_ANOTHER_WAY[way](mbox(messages)))
    assert labelled(tmp_path / "mail") == expected(ham=messages)


@pytest.mark.parametrize(
    "line", [b"From - Mon Jan 05 10:00:00 2026", b"From a@b 2026-01-05T10:00:00Z", b"From MAILER-DAEMON", b"From "]
)
def test_mbox_separators_and_unquoted_from_lines(tmp_path, line):
    (tmp_path / "mail").write_bytes(b"\n".join(line + b"\n" + raw for raw in (ONE, TWO)))
    assert labelled(tmp_path / "mail") == expected(ham=[ONE, TWO])


@given(st.integers(1, 3000), st.sampled_from([b"\n", b"\r\n"]), st.sampled_from([b"From a", b"From a 1 Jan 10:00"]))
def test_an_mbox_splits_the_same_in_any_chunks(size, line_end, separator):
    messages = [separator + b"\n" + raw + b"\n" for raw in topical_mail("mbox", 12)]
    data = b"".join(messages).replace(b"\n", line_end)
    assert list(split_mbox(data[at : at + size] for at in range(0, len(data), size))) == messages


def test_thunderbird_dovecot_and_takeout(tmp_path):
    (tmp_path / "Inbox.sbd").mkdir()
    (tmp_path / "Inbox.sbd" / "Junk").write_bytes(mbox([b"X-Mozilla-Status: 0001\n" + TWO]))
    (tmp_path / "Inbox.msf").write_text("// <!-- <mdb:mork")
    (tmp_path / "Drafts").touch()
    internal = mail(subject="DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA")
    (tmp_path / "Inbox").write_bytes(
        mbox([internal, ONE, b"X-Mozilla-Status: 0009\n" + THREE, b"X-Status: AD\n" + THREE])
    )
    assert labelled(tmp_path) == expected(ham=[ONE], spam=[TWO])
    takeout = tmp_path / "All mail Including Spam and Trash.mbox"
    labels = {"Inbox,Opened": ONE, "Unread,Spam": TWO, "Sent": THREE, "Work,Trash": THREE}
    takeout.write_bytes(mbox([f"X-Gmail-Labels: {names}\n".encode() + raw for names, raw in labels.items()]))
    assert labelled(takeout) == expected(ham=[ONE], spam=[TWO])


def test_mh_eml_emlx_and_loose_files(tmp_path):
    (tmp_path / "spam").mkdir()
    inner = mail("quoting:\n\nFrom a@b Thu Jan  1 00:00:00 2026\nSubject: not a separate message")
    (tmp_path / "spam" / "1").write_bytes(b"From a@b Thu Jan  1 00:00:00 2026\n" + inner)
    (tmp_path / "spam" / ",2").write_bytes(THREE)
    (tmp_path / "spam" / ".mh_sequences").write_text("cur: 1\n")
    (tmp_path / "7.emlx").write_bytes(b"%d   \n%s<?xml version='1.0'?>\n<plist></plist>\n" % (len(ONE), ONE))
    (tmp_path / "Junk.EML").write_bytes(TWO)
    (tmp_path / "00001.7c5333").write_bytes(mbox([THREE]))
    (tmp_path / "notes.txt").write_text("Shopping: milk\n")
    assert labelled(tmp_path) == expected(["notes.txt"], ham=[ONE, TWO, THREE], spam=[inner])


def test_a_tar_archive_as_the_public_corpora_come(tmp_path):
    members = {
        "easy_ham/0001.a": mbox([ONE]),
        "spam_2/0002.b": TWO,
        "spam_2/cmds": b"mv a b",
        "m/.Junk/cur/x:2,T": THREE,
    }
    with tarfile.open(tmp_path / "corpus.tar.bz2", "w:bz2") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    assert labelled(tmp_path / "corpus.tar.bz2") == expected(ham=[ONE], spam=[TWO])


def test_an_index_however_it_was_saved(tmp_path):
    first, second = sorted((SAMPLE / "ham").iterdir())[:2]
    (tmp_path / "index").write_bytes(f"\ufeff\r\nSpam\t{first}\r\n\r\nham {second} \r\nham gone\r\nnonsense".encode())
    wanted = expected(["gone", "index:6"], spam=[first.read_bytes()], ham=[second.read_bytes()])
    assert labelled(tmp_path / "index") == wanted


def test_a_file_renamed_in_mid_scan_is_followed(tmp_path):
    make_maildir(tmp_path)
    for name, raw in (("1", ONE), ("2", TWO), ("3", THREE)):
        (tmp_path / "new" / name).write_bytes(raw)
    entries = open_store(str(tmp_path)).entries()
    first = next(entries)
    for name in "123":
        (tmp_path / "new" / name).rename(tmp_path / "cur" / f"{name}:2,S")
    assert [identity(entry.message().root) for entry in (first, *entries)] == [
        identity_of(raw) for raw in (ONE, TWO, THREE)
    ]


@pytest.mark.parametrize(
    ("role", "names"),
    [
        (
            "spam",
            "JUNK E-MAIL|Junk Email|Spams|Bulk Mail|Courrier inde\u0301sirable|Correo no deseado|垃圾邮件|Junk.Old",
        ),
        ("skip", "Sent|Draft|Trash|Bin|Deleted Items|All Mail|Unsure|Papierkorb|Удаленные|Éléments envoyés"),
        ("ham", "Spam.Not spam"),
        (None, "Inbox|Spambayes|Junkyard|Sentinel|Binary|Anti-spam|2024|ToDo"),
    ],
)
def test_folder_roles(role, names):
    assert {name: role_of(name_parts(name)) for name in names.split("|")} == dict.fromkeys(names.split("|"), role)


def test_each_folder_gets_a_safe_class_of_its_own(tmp_path):
    names = ["", ".Junk", ".Work", ".Lists.SpamAssassin", ".A b", ".A-b", ".&BCAEMAQxBD4EQgQw-", ".$(x)"]
    for name in names:
        make_maildir(tmp_path / name, [mail(name)])
    labels = {label for _, label in labelled(tmp_path, by_folder=True)[0]}
    assert len(labels) == len(names)
    assert labels >= {"ham", "spam", "work", "lists-sp-massassin", "a-b", "x"}


@pytest.mark.parametrize("name", ["2023", "subscriptions", "Courier", "mail.dat"])
def test_an_mbox_is_read_whatever_its_name_or_neighbours(tmp_path, name):
    (tmp_path / "new").mkdir()
    patch = mail(f"see:\n\nFrom {'a' * 40} Mon Sep 17 00:00:00 2001\nFrom: a@example.com")
    (tmp_path / name).write_bytes(mbox([ONE, patch]).replace(b">From a", b"From a"))
    assert labelled(tmp_path) == labelled(tmp_path / name) == expected(ham=[ONE, patch])


def test_a_store_needs_no_files_and_only_new_mail_is_fetched(tmp_path, monkeypatch):
    messages, fetched = sample(), []

    class Remote(Store):
        title = name = key = "remote:"
        is_remote = True

        def entries(self, leave_out=frozenset()):
            return (Entry(str(uid), ("", label), b"%d" % uid) for uid, (_, label) in enumerate(messages))

        def fetch(self, entries):
            fetched.append(list(entries))
            return [entry._replace(data=messages[int(entry.location)][0]) for entry in fetched[-1]]

    monkeypatch.setattr("nbspam.stores.sources.store_at", lambda address: Remote())
    for _ in range(2):
        model = train(str(tmp_path / "model"), Sources([Source("remote:")]), TrainingOptions(), Workers()).model
        messages.append((ONE, "ham"))
    assert list(map(len, fetched)) == [64, 1]
    assert model.message_counts() == {"ham": 33, "spam": 32}


@pytest.mark.parametrize(("offset", "expected"), [(0, 2), (1, 0)])
def test_with_an_owner_named_only_that_users_files_are_read(tmp_path, monkeypatch, offset, expected):
    store = make_maildir(tmp_path / "store" / "inbox", [mail("one")]).parent
    (store / "old.mbox").write_bytes(b"From a@example.org Thu Jan  1 00:00:00 2026\n" + mail("two"))
    monkeypatch.setenv("NBSPAM_MAIL_OWNER", str(os.getuid() + offset))
    sources = Sources([Source(str(store))])
    assert len(list(sources.read(allow_empty=True))) == expected
    assert [cause for _, cause in sources.problems] == ["it belongs to another user"] * (2 - expected)
