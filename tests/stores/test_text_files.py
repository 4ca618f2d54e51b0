import tarfile

from helpers import mail, make_maildir, refusal

from nbspam.stores.sources import Source, Sources


def read(path):
    sources = Sources([Source(str(path))])
    found = sorted((folder.label, message.content.text) for message, _, folder in sources.read())
    return found, [location.rpartition("/")[2] for location, _ in sources.problems]


def test_folders_of_texts_and_their_archive(tmp_path):
    files = {
        "spam/1.txt": b"URGENT: you have won\r\n",
        "spam/2.TXT": "Prämie für dich".encode("utf-16"),
        "ham/a.txt": b"From Monday we open late",
        "ham/b.txt": mail("real mail"),
        "Summary.txt": b"Two of each",
    }
    for name, data in files.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_bytes(data)
    with tarfile.open(tmp_path / "data.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "data", "data")
    texts = [("ham", "From Monday we open late"), ("ham", "real mail")]
    texts += [("spam", "Prämie für dich"), ("spam", "URGENT: you have won")]
    assert read(tmp_path / "data") == read(tmp_path / "data.tar.gz") == (texts, ["Summary.txt"])


def test_one_text_is_no_table_for_having_commas(tmp_path):
    (tmp_path / "note.txt").write_text("Hi Anna,\nSee you at six, or later\nBye, Tom\n")
    assert read(tmp_path / "note.txt") == ([("ham", "Hi Anna,\nSee you at six, or later\nBye, Tom")], [])


def test_stray_files_in_a_maildir_are_not_learnt(tmp_path):
    make_maildir(tmp_path, [mail("one")])
    for name in ("index.txt", "cur/a.txt", "cur/b.txt", "cur/index.csv"):
        (tmp_path / name).write_text("ham,see you\nspam,win now\n")
    assert read(tmp_path) == ([("ham", "one")], ["a.txt", "b.txt", "index.csv"])


def test_when_most_files_are_skipped_the_error_says_so(tmp_path):
    make_maildir(tmp_path / "Maildir", [mail("one")])
    make_maildir(tmp_path / "Maildir" / ".Junk", [b"\x89PNG"] * 3)
    for command in (["train", "--kind", "bernoulli"], ["evaluate"], ["audit"]):
        line = refusal(*command, tmp_path / "Maildir")
        assert "skipped 3 of 4 files" in line
        assert "it is not mail" in line
        assert "Junk folder" not in line
