"""A recipe files spam in the junk folder that is there, whatever its layout."""

import pytest
from helpers import HAM_MESSAGE, SPAM_MESSAGE, delivered, maildrop, make_maildir, mbox, procmail, refusal, run

from nbspam.setup.agents import LocalFolders


def lay_out(root, folders):
    """A name that ends with a slash is a maildir."""
    for name in folders:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            make_maildir(root / name)
        else:
            (root / name).write_bytes(b"" if "lock" in name or "empty" in name else mbox([HAM_MESSAGE]))


@pytest.mark.parametrize(
    ("folders", "junk"),
    [
        ([], ".Junk/"),
        (["./", ".Sent/"], ".Junk/"),
        (["./", ".LearnAsSpam/", ".Spam.Old/", ".Spam/", ".Trash.Junk/"], ".Spam/"),
        (["./", ".INBOX.Junk/"], ".INBOX.Junk/"),
        (["./", "spam"], "spam"),
        (["INBOX/", "[Gmail]/Spam/", "[Gmail]/Trash/"], "[Gmail]/Spam/"),
        (["INBOX/", "[Gmail].Spam/"], "[Gmail].Spam/"),
        (["INBOX/", "Sent/"], "Junk/"),
        (["inbox", "Junk.lock", "Junk.msf", "spam.eml", "empty/Spam"], "empty/Spam"),
        (["inbox", "sent"], "Junk"),
        (["account/INBOX/"], "Junk/"),
    ],
)
def test_the_junk_folder_is_found_or_laid_out_like_the_rest(tmp_path, folders, junk):
    lay_out(tmp_path, folders)
    assert LocalFolders(str(tmp_path), {}).junk().path == f"{tmp_path}/{junk}"


@pytest.mark.parametrize(
    ("folders", "junk"),
    [
        (["./", ".Bulk Mail/", ".2019-spam/"], ".Bulk Mail/"),
        (["./", ".Archive.Junk/", ".caughtspam/"], ".caughtspam/"),
        (["./", ".Trash.Junk/"], ".Junk/"),
        (["./", "Sent/"], "Junk/"),
        (["INBOX/", "Sent/"], "Junk/"),
    ],
)
def test_a_recipe_and_sort_choose_the_same_junk_folder(printed, model, tmp_path, folders, junk):
    lay_out(root := tmp_path / "mail", folders)
    assert f"{root}/{junk}" in printed("recipe", "procmail", "--maildir", root, "--model", model)
    inbox = root / folders[0]
    (inbox / "new" / "1.host").write_bytes(SPAM_MESSAGE)
    run("sort", root, "--model", model)
    assert delivered(root / junk) == [SPAM_MESSAGE]


def test_the_owners_roles_count_and_folders_may_lie_beside_the_inbox(tmp_path):
    lay_out(tmp_path, ["INBOX/", "Bulk/", "Rubbish/"])
    folders = LocalFolders(str(tmp_path / "INBOX"), {"Bulk": "ham", "Rubbish": "spam"})
    assert folders.junk().path == f"{tmp_path}/Rubbish/"


def test_a_folder_may_be_given_by_name_or_by_path(tmp_path):
    lay_out(tmp_path, ["mail/Old/Rubbish.mbox", "elsewhere"])
    folders = LocalFolders(str(tmp_path / "mail"), {})
    paths = [folders.named(name).path for name in ("Old/Rubbish", f"{tmp_path}/elsewhere", f"{tmp_path}/.New")]
    assert paths == [f"{tmp_path}/{name}" for name in ("mail/Old/Rubbish.mbox", "elsewhere", ".New/")]


@pytest.mark.parametrize("agent", [procmail, maildrop])
def test_spam_reaches_an_mbox_and_a_nested_folder(model, tmp_path, agent):
    lay_out(tmp_path, ["Maildir/", "mail/Junk", "gmail/INBOX/", "gmail/[Gmail]/Spam/"])
    for root in ("mail", "gmail"):
        recipe = run("recipe", agent.__name__, "--maildir", tmp_path / root, "--model", model).stdout.decode()
        agent(recipe, tmp_path, mbox([SPAM_MESSAGE]))
    assert len(delivered(tmp_path / "gmail" / "[Gmail]" / "Spam")) == 1
    first, second = (b"\n" + (tmp_path / "mail" / "Junk").read_bytes()).split(b"\nFrom ")[1:]
    assert HAM_MESSAGE in first
    assert SPAM_MESSAGE in second
    assert not list(tmp_path.rglob(".Junk"))


def test_without_a_maildir_the_recipe_looks_where_you_trained(printed, tmp_path):
    (tmp_path / "mail").mkdir()
    for name, raw in (("inbox", HAM_MESSAGE), ("spam", SPAM_MESSAGE)):
        (tmp_path / "mail" / name).write_bytes(mbox([raw]))
    run("train", tmp_path / "mail")
    assert printed("recipe", "procmail").splitlines()[-5::3] == ["    :0:", f"    {tmp_path}/mail/spam"]
    assert "is a file" in refusal("recipe", "procmail", "--maildir", tmp_path / "mail" / "inbox")
