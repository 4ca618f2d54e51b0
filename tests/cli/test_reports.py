"""What `explain`, `top-features`, `info` and `doctor` tell a person."""

import re
import shlex
import subprocess
import time

import pytest
from daemon import serving
from helpers import NBSPAM, SAMPLE, mail, mbox, program, records, refusal, run
from hosted import HAM, OLD_SPAM, SPAM, command, lesson, model_file, moved, rows_of, train
from imap_server import wait_until
from mailboxes import SEEN, Maildir, received, sent_by, stamped
from test_docs import blocks

from nbspam.features.words import stemmer
from nbspam.scoring.wording import Wording, group_of
from nbspam.training.moves import sort_log_of

SCAM = SAMPLE / "try" / "invoice-scam.eml"


def flat(text):
    return " ".join(text.split())


# top-features


@pytest.mark.parametrize(
    ("name", "group", "description"),
    [
        ("remov", "words", "removed"),
        ("be remov", "words", "be removed"),
        ("dollarnumb", "words", "$[number]"),
        ("subject:remov", "words", "removed (in the subject)"),
        ("header:list-id", "header", "any List-Id field"),
        ("from:@example.com", "header", "From: @example.com"),
        ("link:shop.example", "links", "link to shop.example"),
        ("html:tag:form", "structure", "HTML tag <form>"),
    ],
)
def test_a_feature_is_described_as_a_person_would(name, group, description):
    assert group_of(name) == group
    assert Wording(stemmer("porter"), ["Removed!", "remove"]).description(name) == description


def test_features_that_say_the_same_thing_are_folded():
    wording = Wording(stemmer("porter"), ["clicking"])
    assert {wording.topic(name) for name in ("click", "prefix:clic", "raw:Click!", "subject:raw:CLICK")} == {"click"}


@pytest.mark.parametrize("label", ["ham", "spam"])
def test_top_features_of_a_class_point_to_it(printed, sample_model, label):
    text = printed("top-features", "--class", label, "--model", sample_model)
    assert set(re.findall(r"  (ham|spam) +\d\.\d{3} ", text)) == {label}
    assert re.findall(r"(?m)^(\w+) +Means", text)[:2] == ["Words", "Header"]
    assert not re.search("raw:|prefix:|shape:|header:", text)


def test_json_keeps_exact_names_within_a_group(sample_model):
    rows = records("top-features", "--group", "structure", "--model", sample_model)
    assert {row["feature"].partition(":")[0] for row in rows} <= {"mime", "html", "attachment"}
    assert [row["mi"] for row in rows] == sorted((row["mi"] for row in rows), reverse=True)
    assert "must be one of" in refusal("top-features", "--group", "colours", "--model", sample_model)


# explain


def test_a_learnt_message_is_explained_as_if_it_were_not(maildir, tmp_path):
    (path := tmp_path / "message.eml").write_bytes(raw := stamped(received(SPAM[0][:-40] + HAM[0][-60:])))
    [before] = rows_of("explain", path)
    assert "score_unlearnt" not in before
    command("learn", "--as", "ham", path)
    [after] = rows_of("explain", path)
    assert after["score_unlearnt"] == pytest.approx(before["score"])
    assert after["score"] < before["score"]
    text = flat(command("explain", path))
    assert f"When it arrived, its verdict was spam, with a score of {before['score']:.1f}." in text
    assert "learnt as ham, because you moved or corrected it" in text
    assert f"Its score is {before['score']:.2f}" in text
    assert lesson(raw) == "ham"


@pytest.mark.parametrize("kind", ["adaptive", "multinomial", "gda"])
def test_the_groups_add_up_to_the_score(tmp_path, kind):
    run("train", "--ham", SAMPLE / "ham", "--spam", SAMPLE / "spam", "--kind", kind)
    text = run("explain", SCAM).stdout.decode()
    parts = dict(re.findall(r"(?m)^(words|header|links|structure|baseline|total) +([-+][\d.]+)$", text))
    assert float(parts.pop("total")) == pytest.approx(sum(map(float, parts.values())))
    assert sum(map(float, parts.values())) == pytest.approx(records("explain", SCAM)[0]["score"], abs=0.006)


def test_the_last_line_corrects_the_verdict(maildir):
    maildir.add("Junk", SPAM[:1], SEEN)
    last = command("explain", "--find", "ENHNCHEEBO  20").splitlines()[-1]
    subprocess.run(last.replace("nbspam", shlex.quote(str(NBSPAM)), 1), shell=True, check=True, capture_output=True)
    assert lesson(SPAM[0]) == "ham"


def test_a_blocked_sender_is_named_as_the_cause(maildir):
    command("block", "@example.com")
    assert run("explain", stdin=HAM[0]).stdout.decode().splitlines()[-1] == "  nbspam block --remove @example.com"


def test_a_forged_header_is_not_given_as_the_verdict(maildir):
    assert b"When it arrived" not in run("explain", stdin=received(stamped(SPAM[0]))).stdout


def test_find_takes_the_newest(store):
    for number, folder in enumerate(["Junk", "INBOX", "Sent"]):
        store.add(folder, [received(mail("Hi", f"Booking {number}", Message_ID=f"<id{number}@hotel.example>"), number)])
    for text, subject in (("booking", "Booking 1"), ("id0@hotel", "Booking 0")):
        assert rows_of("explain", "--find", text, store.address)[0]["subject"] == subject
    assert "no message" in refusal("explain", "--find", "nothing like it", store.address)


def test_explain_takes_what_sort_and_review_print(store):
    store.add("INBOX", [raw := sent_by("shop", SPAM[0])])
    [row] = rows_of("sort", store.address)
    assert row["id"] in command("review", store.address)
    for name in (row["id"], row["path"]):
        assert "When `sort` judged it, its verdict was spam" in flat(command("explain", name))
    train(store.address)
    assert rows_of("explain", row["id"])[0]["sender"] == "shop@example.com"
    assert raw in store.messages("Junk")


def test_explain_takes_a_message_of_an_mbox(maildir, tmp_path):
    (tmp_path / "mbox").write_bytes(mbox([mail(subject="first"), mail(subject="second")]))
    assert rows_of("explain", f"{tmp_path}/mbox:2")[0]["subject"] == "second"


def test_spamc_reports_the_main_reasons(model):
    with serving(model) as daemon:
        _, report = daemon.spamc("-R", raw=SCAM.read_bytes() + "caf\xe9 \x1b[2J".encode())
    assert re.search(rb"Signs of spam:\n +\+\d\.\d\d  payment\n", report)
    assert report.replace(b"\n", b"").decode("ascii").isprintable()


# info and doctor


def statuses(status=0):
    return {row["check"]: row["status"] for row in records("doctor", status=status)}


def totals():
    weeks = rows_of("info")[0]["weeks"]
    return {name: sum(week[name] for week in weeks) for name in ("judged", "junked", "rescued", "missed")}


@pytest.mark.parametrize("way", ["sort", "sort after train", "header", "header and learn"])
def test_info_gives_the_last_weeks_totals(maildir, way):
    letters = [*SPAM[:4], *HAM[:3]]
    if "sort" in way:
        maildir.add("INBOX", letters)
        if "train" in way:
            train(maildir.address)
        moved(maildir.address)
        assert totals() == {"judged": 7, "junked": 4, "rescued": 0, "missed": 0}
    else:
        letters = list(map(stamped, letters))
        maildir.add("Junk", letters[:4])
        maildir.add("INBOX", letters[4:])
    for raw, source, destination, label in (
        (letters[0], "Junk", "INBOX", "ham"),
        (letters[4], "INBOX", "Junk", "spam"),
    ):
        maildir.move(raw, source, destination)
        if "learn" in way:
            run("learn", "--as", label, stdin=raw)
    train(maildir.address)
    assert totals() == {"judged": 7, "junked": 4, "rescued": 1, "missed": 1}


def test_spam_that_lies_in_the_inbox_was_not_caught(maildir):
    maildir.add("INBOX", SPAM[:30])
    text = flat(command("train", maildir.address))
    assert "It would call 30 messages in your inbox spam, but nothing has moved them" in text
    assert "Lately" not in text
    assert rows_of("info")[0]["recent"]["caught"] == 0


def test_doctor_tells_a_sorted_store_from_one_that_is_no_longer_sorted(store):
    store.add("INBOX", [*HAM[:6], SPAM[0]])
    moved(store.address)
    train(store.address)
    assert set(statuses().values()) == {"ok"}
    store.add("INBOX", SPAM[1:31])
    if not isinstance(store, Maildir):
        time.sleep(1)  # The model's time is in whole seconds.
        train(store.address)
    assert statuses(status=1)["sorting"] == "failure"


def test_doctor_sees_a_watcher(maildir):
    maildir.add("INBOX", SPAM[:1])
    with subprocess.Popen([NBSPAM, "sort", maildir.address, "--watch"], stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(sort_log_of(model_file()).inboxes)
            assert "`sort --watch` is running" in records("doctor")[-1]["detail"]
        finally:
            process.terminate()
    assert "no `sort --watch` is running" in records("doctor")[-1]["detail"]


@pytest.mark.parametrize("options", [[], ["--port", "0"]])
def test_doctor_fails_a_server_whose_daemon_has_stopped(maildir, options):
    with serving(model_file(), *options):
        assert statuses()["daemon"] == "ok"
    assert statuses(status=1)["daemon"] == "failure"


def test_after_false_alarms_doctor_does_not_blame_the_inbox(maildir):
    for raw in OLD_SPAM[:5]:
        maildir.move(raw, "Junk", "INBOX")
    maildir.add("INBOX", missed := list(map(stamped, HAM[:35])))
    train(maildir.address)
    for raw in missed:
        maildir.move(raw, "INBOX", "Junk")
    train(maildir.address)
    assert "5 messages that you called good" in flat(run("doctor", status=1).stdout.decode())


# Every report


def test_every_report_fits_80_columns(maildir, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    long = mail("word", "A very long subject 日本語の件名 " * 9, From=f"{'Name ' * 30}<{'x' * 60}@example.com>")
    maildir.add("INBOX", [long + SPAM[0] * 3, long + SPAM[1], *SPAM[2:5]])
    store = maildir.address
    for arguments in (
        ["train", store, "--list-set-aside"],
        ["sort", store],
        ["review", store],
        ["audit", store],
        ["explain", "--find", "very long"],
        ["top-features"],
        ["info"],
        ["doctor"],
        ["demo"],
        ["train", "--help"],
    ):
        lines = run(*arguments).stdout.decode().splitlines()
        assert [line for line in lines if len(line) > 80 and "nbspam learn" not in line] == []


# notmuch


def test_the_notmuch_hook_tags_spam_and_learns_from_tags(maildir, tmp_path):
    def notmuch(*arguments):
        return subprocess.run([program("notmuch"), *arguments], check=True, capture_output=True, text=True).stdout

    (tmp_path / ".notmuch-config").write_text(f"[database]\npath={maildir.root}\n[search]\nexclude_tags=spam\n")
    notmuch("new")
    [install] = blocks("docs/delivery.md", "shell")
    subprocess.run(["sh", "-ec", install.replace("nbspam recipe", f"{NBSPAM} recipe")], check=True)
    good, bad = (
        b'Message-ID: <"%s it\'s $x"@example.com>\n' % name + raw for name, raw in ((b"a", HAM[0]), (b"b", SPAM[0]))
    )
    maildir.add("INBOX", [good, bad])
    notmuch("new")
    assert notmuch("count", "tag:spam and not tag:inbox and not folder:.Junk") == "1\n"
    assert lesson(bad) is None
    notmuch("tag", "+was-spam", "-spam", "--", "tag:spam and not folder:.Junk")
    notmuch("tag", "+spam", "--", "tag:nbspam-seen and not tag:spam and not tag:was-spam")
    for _ in range(2):
        notmuch("new")
        train(maildir.address)
    assert [lesson(good), lesson(bad)] == ["spam", "ham"]


def test_info_gives_a_row_for_each_user(maildir, tmp_path):
    users = ["--users", tmp_path / "users"]
    (tmp_path / "users").mkdir()
    own = Maildir(tmp_path / "Pat")
    own.add("Junk", list(map(stamped, SPAM[:3])))
    own.add("INBOX", list(map(stamped, HAM[:2])))
    command("train", own.address, *users, "--user", "Pat/x@example.org", "--model", model_file())
    run("learn", "--as", "ham", *users, "--user", "kim", stdin=HAM[5])
    rows = {row["user"]: [row["judged"], row["junked"]] for row in rows_of("info", *users)}
    assert rows == {"kim": [0, 0], "pat/x@example.org": [5, 3]}
