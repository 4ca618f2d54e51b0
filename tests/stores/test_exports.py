"""Exports and private formats of mail programs. All of this mail is made up."""

import gzip
import json
import tarfile

import pytest
from helpers import mail, mbox, refusal

from nbspam.errors import NbspamError
from nbspam.stores.marks import ANSWERED, FLAGGED
from nbspam.stores.sources import Source, Sources


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def classes(*paths, label=None, **options):
    """By subject, of the messages that are taken."""
    sources = Sources([Source(str(path), label) for path in paths], **options)
    return {message.subject: folder.label for message, _, folder in sources.read(allow_empty=True)}


def archived(folder):
    with tarfile.open(path := folder.with_suffix(".tgz"), "w:gz") as archive:
        archive.add(folder, folder.name)
    return path


@pytest.mark.parametrize("keyword", ["IMAP_NonJunk", "IMAP_$NotJunk", "IMAP_Junk", '"IMAP_$Phishing"', "IMAP_NOTJUNK"])
def test_takeouts_keywords_are_no_folders(tmp_path, keyword):
    messages = [mail(subject=place, X_Gmail_Labels=f"{keyword},{place}") for place in ("Inbox", "Spam", "Sent", "Work")]
    write(tmp_path, {"All mail Including Spam and Trash.mbox": mbox(messages)})
    assert classes(tmp_path, by_folder=True) == {"Inbox": "ham", "Spam": "spam", "Work": "work"}


PROTON = {
    "inbox": ["0", "5", "tag"],
    "archive": ["5", "6", "10"],
    "filed": ["5", "work"],
    "own junk": ["junk", "5"],
    "spam": ["4", "5"],
    "trash": ["3", "5"],
    "sent": ["2", "5", "7"],
    "filed sent": ["2", "6"],
    "draft": ["1", "8"],
    "tagged": ["tag", "6"],
}
PROTON_CLASSES = dict.fromkeys(["inbox", "archive", "filed", "tagged"], "ham") | {"spam": "spam", "own junk": "spam"}


@pytest.fixture
def proton(tmp_path):
    labels = [
        {"ID": "4", "Name": "Indésirables", "Path": "Indésirables", "Type": 4},
        {"ID": "work", "Name": "2025", "Path": "Work/2025", "Type": 3},
        {"ID": "junk", "Name": "Old", "Path": "Junk/Old", "Type": 3},
        {"ID": "tag", "Name": "Phishing", "Path": "Phishing", "Type": 1},
    ]
    files = {"labels.json": json.dumps({"Version": 1, "Payload": labels}).encode()}
    for name, ids in PROTON.items():
        record = {"ID": name, "LabelIDs": ids, "IsReplied": int(name == "inbox")}
        files[f"{name}==.metadata.json"] = json.dumps({"Version": 1, "Payload": record}).encode()
        files[f"{name}==.eml"] = mail(subject=name)
    return write(tmp_path / "mail_20250303_100000", files)


def test_protons_folders_give_the_classes(proton):
    assert classes(proton.parent) == PROTON_CLASSES


def test_protons_messages_given_one_by_one(proton):
    assert classes(*proton.glob("*.eml")) == PROTON_CLASSES


def test_the_owners_word_outranks_protons_folder_for_one_message(proton):
    assert classes(proton / "spam==.eml", label="ham") == {"spam": "ham"}


def test_protons_own_folders_can_be_classes(proton):
    assert classes(proton, by_folder=True)["filed"] == "work-2025"


def test_protons_marks(proton):
    marks = {message.subject: entry.marks for message, entry, _ in Sources([Source(str(proton))]).read()}
    assert {name: each for name, each in marks.items() if each} == {"inbox": ANSWERED, "archive": FLAGGED}


def test_what_proton_left_damaged_is_named_and_nothing_else(proton):
    write(proton, {"spam==.metadata.json": b'{"Vers', "lost==/body.txt": b"words", "lost==.metadata.json": b"{}"})
    list((sources := Sources([Source(str(proton))])).read())
    assert [location for location, _ in sources.problems] == [f"{proton}/lost==", f"{proton}/spam==.eml"]


def test_protons_export_in_an_archive_is_refused(proton):
    with pytest.raises(NbspamError, match="Proton Mail, which must be unpacked"):
        classes(archived(proton))


def emlx(subject):
    return b"%d\n%s" % (len(raw := mail(subject=subject)), raw)


@pytest.mark.parametrize(
    ("file", "given"),
    [
        *((name, name) for name in ("Junk.mbox/mbox", "Spam/mbox", "Junk.mbox/mbox.gz", "Junk.mbox/Messages/1.emlx")),
        ("Junk.mbox/A-1/Data/2/Messages/2001.emlx", "Junk.mbox/A-1/Data/2/Messages/2001.emlx"),
        ("Junk.mbox/A-1/Data/Messages/1.emlx", "Junk.mbox/A-1/Data/Messages"),
    ],
)
def test_the_inside_of_a_mailbox_has_its_name(tmp_path, file, given):
    data = emlx("note") if file.endswith("emlx") else mbox([mail()])
    write(tmp_path, {file: gzip.compress(data) if file.endswith("gz") else data})
    assert classes(tmp_path / given) == {"note": "spam"}


@pytest.mark.parametrize("form", [lambda folder: folder, archived], ids=["folder", "archive"])
def test_apple_mails_attachments_are_not_messages(tmp_path, form):
    files = {
        "INBOX.mbox/A-1/Data/Messages/25.partial.emlx": emlx("kept"),
        "INBOX.mbox/A-1/Data/Attachments/25/2/forwarded.eml": mail(subject="attached"),
        "INBOX.mbox/A-1/Data/3/1/Attachments/13025/1.2/list.txt": b"some words",
        "Junk.mbox/Attachments/7/2/old.mbox": mbox([mail(subject="in the old layout")]),
        "MailData/Signatures/A.mailsignature": mail(subject="signature"),
        "Attachments.mbox/A-1/Data/Messages/26.emlx": emlx("filed"),
        "Attachments/2024/3/1.eml": mail(subject="filed by date"),
    }
    assert set(classes(form(write(tmp_path / "V10", files)))) == {"kept", "filed", "filed by date"}


DBOX = b"2 M1e C67c58000\n\x01\x02N          %016X\n%s\n\x01\x03\nR67c58000\n\n" % (len(mail()), mail())


def test_a_file_of_sdbox_is_one_message(tmp_path):
    assert classes(write(tmp_path, {"mailboxes/Junk/dbox-Mails/u.1": DBOX})) == {"note": "spam"}


OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)
RECORDS = [{"text": f"See you, Sam, at {hour}", "label": "ham", "spam": 0} for hour in range(9)]


@pytest.mark.parametrize(
    ("name", "data", "advice"),
    [
        ("m.7", DBOX * 2, "mdbox, which mixes all folders and deleted mail; give the account over IMAP"),
        ("backup.ost", b"!BDN" + bytes(600), "Outlook data file (.pst or .ost); convert it to mbox"),
        ("Offer.MSG", OFFICE, "Outlook .msg file or another Office document; convert a message to .eml"),
        ("rows.jsonl", "\n".join(map(json.dumps, RECORDS)).encode(), "JSON; convert it to CSV"),
        ("rows.json.gz", gzip.compress(json.dumps(RECORDS, indent=2).encode()), "JSON; convert it to CSV"),
        ("rows", json.dumps(RECORDS).encode("utf-16"), "JSON; convert it to CSV"),
        ("pairs.json", json.dumps([[0, "a"], [1, "b"]] * 9, indent=1).encode(), "JSON; convert it to CSV"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
@pytest.mark.parametrize("is_in_folder", [False, True])
def test_a_format_that_is_not_read_is_named_with_a_way_forward(tmp_path, name, data, advice, is_in_folder):
    folder = write(tmp_path / "given", {name: data})
    assert advice in refusal("train", folder if is_in_folder else folder / name)


def test_an_outlook_message_is_not_explained_as_text(tmp_path):
    assert "convert a message to .eml" in refusal("tokens", write(tmp_path, {"a.msg": OFFICE}) / "a.msg")
