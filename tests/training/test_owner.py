"""Only the owner speaks for the owner: on a maildir, and over IMAP."""

import random
import shutil
from pathlib import Path

import pytest
from helpers import mail, make_maildir, mbox
from hosted import HAM, OLD_HAM, OLD_SPAM, SPAM, command, counts, lesson, model_file, moved, rows_of, train
from mailboxes import SEEN, Imap, Maildir, allowed, filled, received, sent_by, stamped

from nbspam.stores.marks import GTUBE_STRING
from nbspam.stores.sources import Source

# A second delivery

FIRST = received(SPAM[0])
AGAIN = {"to an alias": received(SPAM[0], to="alias"), "byte for byte": FIRST, "later": received(SPAM[0], 30)}


@pytest.mark.parametrize("again", AGAIN)
@pytest.mark.parametrize("between", ["", "train", "empty", "train empty", "train empty train"])
def test_a_second_delivery_is_junked_and_is_no_rescue(store, again, between):
    store.add("INBOX", [FIRST])
    assert moved(store.address) == 1
    for step in between.split():
        train(store.address) if step == "train" else store.empty("Junk")
    store.add("INBOX", [AGAIN[again]])
    train(store.address)
    assert lesson(FIRST) in ("weak spam", "weak none")
    assert allowed() == []
    assert moved(store.address) == 1


@pytest.mark.parametrize("again", AGAIN)
def test_nor_is_one_in_the_same_second_when_junk_is_emptied_afterwards(store, again):
    date = next(store.clock)
    store.add("Junk", [FIRST], date=date)
    train(store.address)
    store.add("INBOX", [AGAIN[again]], SEEN, date=date)
    train(store.address)
    store.empty("Junk")
    train(store.address)
    assert lesson(FIRST) == "weak spam"


def test_nor_is_one_to_a_second_account(maildir, tmp_path):
    other = Maildir(tmp_path / "Other")
    other.add("INBOX", HAM[:3], SEEN)
    train(other.address)
    maildir.add("Junk", [FIRST])
    other.add("INBOX", [FIRST], SEEN)
    for each in (maildir, other, maildir, other):
        train(each.address)
    assert lesson(FIRST) == "weak spam"


@pytest.mark.parametrize("trains", [False, True])
def test_the_rescue_of_one_of_two_copies_is_believed(store, trains):
    store.add("INBOX", [FIRST, AGAIN["to an alias"]])
    assert moved(store.address) == 2
    if trains:
        train(store.address)
    store.move(FIRST, "Junk", "INBOX")
    assert moved(store.address) == 0
    train(store.address)
    assert lesson(FIRST) == "ham"


def test_a_second_delivery_to_junk_does_not_undo_a_rescue(store):
    store.move(OLD_SPAM[0], "Junk", "INBOX")
    train(store.address)
    store.add("Junk", [received(OLD_SPAM[0])])
    train(store.address)
    assert lesson(OLD_SPAM[0]) == "ham"


def test_a_rescue_by_way_of_trash_is_believed(store):
    for source, destination in (("Junk", "Trash"), ("Trash", "INBOX")):
        store.move(OLD_SPAM[0], source, destination)
        train(store.address)
    assert lesson(OLD_SPAM[0]) == "ham"


# A client's keywords


def test_thunderbirds_keywords_teach_nothing(store):
    store.add("INBOX", SPAM[:1], ["NonJunk"])
    store.add("Junk", SPAM[1:2], ["NonJunk"])
    store.add("INBOX", HAM[:1], ["Junk"])
    train(store.address)
    assert list(map(lesson, [*SPAM[:2], HAM[0]])) == ["weak none", "weak spam", "weak none"]
    assert moved(store.address) == 1


def test_a_junk_keyword_takes_back_a_guess_at_ham(store):
    store.move(OLD_HAM[0], "INBOX", "INBOX", ["$Junk"])
    train(store.address)
    assert lesson(OLD_HAM[0]) == "weak none"


@pytest.mark.parametrize(("flags", "blocked"), [(["Junk"], 0), (["Junk", "\\Seen"], 1), ([], 1)])
def test_a_clients_filter_blocks_nobody(store, flags, blocked):
    letters = [b"Authentication-Results: mx.example.org; dmarc=pass\n" + sent_by("shop", raw) for raw in HAM[:2]]
    store.add("INBOX", letters)
    train(store.address)
    for raw in letters:
        store.move(raw, "INBOX", "Junk", flags)
    train(store.address)
    assert len(rows_of("block")) == blocked


@pytest.mark.parametrize(("flags", "moves"), [(SEEN, 0), (["$NotJunk"], 0), (["$NotJunk", "$Junk"], 1)])
def test_mail_that_may_have_been_rescued_unseen_stays_and_teaches_nothing(store, flags, moves):
    store.add("INBOX", SPAM[:1], flags)
    train(store.address)
    assert lesson(SPAM[0]) == "weak none"
    assert moved(store.address) == moves


# A sender's fields


@pytest.mark.parametrize(
    "field",
    [
        b"X-Status: AF",
        b"X-Keywords: $NotJunk",
        b"X-Mozilla-Status: 0007",
        b"X-Mozilla-Keys: nonjunk",
        b"X-Gmail-Labels: Starred",
        b"X-Gmail-Labels: Not spam",
        b"X-Gmail-Labels: Sent",
    ],
)
@pytest.mark.parametrize(("name", "expected"), [("Inbox", "weak none"), ("Junk", "weak spam")])
@pytest.mark.parametrize("is_on_top", [False, True])
def test_a_senders_marks_in_an_mbox_teach_nothing(maildir, tmp_path, field, name, expected, is_on_top):
    raw = field + b"\n" + FIRST if is_on_top else received(field + b"\n" + SPAM[0])
    (tmp_path / name).write_bytes(mbox([OLD_SPAM[0], raw]))
    train(tmp_path / name)
    assert lesson(SPAM[0]) == expected


@pytest.mark.parametrize("forgery", ["with the right score", "on top"])
def test_a_forged_header_is_no_rescue(store, forgery):
    on_top = b"X-Nbspam: spam; p=0.9999; score=99.0\n" + FIRST
    store.add("INBOX", [on_top if forgery == "on top" else received(stamped(SPAM[0]))], SEEN)
    train(store.address)
    assert lesson(SPAM[0]) == "weak none"


def test_our_own_header_shows_a_rescue(store):
    store.add("INBOX", [b"Return-Path: <sender@example.com>\n" + stamped(FIRST)], SEEN)
    train(store.address)
    assert lesson(SPAM[0]) == "ham"


@pytest.mark.parametrize("trick", ["test string", "test string and header", "header"])
def test_what_a_sender_got_into_junk_is_not_learnt(store, trick):
    raw = HAM[0] + GTUBE_STRING if "test string" in trick else HAM[0]
    raw = b"X-Nbspam: spam; p=1.0000; score=1000.0\n" + raw if "header" in trick else raw
    store.add("Junk", [received(raw)])
    train(store.address)
    assert counts() == {"ham": 20, "spam": 20}
    assert rows_of("info")[0]["set_aside"] == 0
    store.move(received(raw), "Junk", "INBOX")
    train(store.address)
    assert counts()["ham"] == 21


# Acts that could mean two things


def test_answering_spam_in_junk_leaves_it_spam(store):
    raw = b"Message-ID: <offer@example.com>\n" + SPAM[0]
    store.add("Junk", [raw])
    train(store.address)
    store.move(raw, "Junk", "Junk", ["\\Answered", "\\Flagged"])
    store.add("Sent", [mail("No.", "Re: offer", To="sender@example.com", In_Reply_To="<offer@example.com>")])
    train(store.address)
    assert lesson(raw) == "weak spam"


@pytest.mark.parametrize(
    ("subject", "to", "expected"),
    [
        *((f"{prefix}: offer", "abuse@example.net", "weak none") for prefix in ("Fwd", "WG", "TR", "RV", "转发")),
        ("unsubscribe", "sender@example.com", "weak none"),
        ("AW: offer", "sender@example.com", "ham"),
    ],
)
def test_only_an_answer_vouches_for_a_message(maildir, subject, to, expected):
    raw = b"Message-ID: <offer@example.com>\n" + SPAM[0]
    maildir.add("INBOX", [raw], SEEN)
    maildir.add("Sent", [mail("See.", subject, From="reader@example.org", To=to, In_Reply_To="<offer@example.com>")])
    train(maildir.address)
    assert lesson(raw) == expected


@pytest.mark.parametrize(
    ("count", "folder", "expected"), [(10, "Shops", "ham"), (15, "INBOX", "ham"), (16, "Shops", "weak spam")]
)
def test_rescues_count_unless_they_are_most_of_junk(store, count, folder, expected):
    store.add("Junk", SPAM[:10])
    train(store.address)
    for raw in OLD_SPAM[:count]:
        store.move(raw, "Junk", folder)
    train(store.address)
    assert set(map(lesson, OLD_SPAM[:count])) == {expected}


def test_renaming_junk_rescues_not_even_what_came_since_the_last_run(maildir):
    maildir.add("INBOX", SPAM[:1])
    assert moved(maildir.address) == 1
    maildir.add("Junk", [stamped(received(SPAM[1]))], SEEN)
    maildir.move(OLD_SPAM[0], "Junk", "Junk", ["\\Answered"])
    maildir.rename("Junk", "Nonsense")
    train(maildir.address)
    assert counts() == {"ham": 20, "spam": 20}


# The owner's word lasts


@pytest.mark.parametrize("is_emptied", [False, True])
def test_a_path_given_as_spam_outranks_the_inbox(store, tmp_path, is_emptied):
    given = make_maildir(tmp_path / "reported", SPAM[:5])
    train(Source(str(given), "spam"))
    if is_emptied:
        shutil.rmtree(given)
    store.add("INBOX", SPAM[:5], SEEN)
    train(store.address)
    assert set(map(lesson, SPAM[:5])) == {"spam"}


def test_a_copy_of_the_store_changes_nothing(maildir, tmp_path):
    maildir.add("INBOX", [SPAM[0][:-60] + HAM[number][-150:] for number in range(10)], SEEN)
    train(maildir.address)
    shutil.copytree(maildir.root, tmp_path / "Stale")
    maildir.move(OLD_HAM[0], "INBOX", "Junk")
    maildir.move(OLD_SPAM[0], "Junk", "INBOX")
    train(maildir.address)
    shutil.copytree(maildir.root, tmp_path / "Copy")
    before = [line for line in command("dump").splitlines() if line.startswith(("feature", "sender"))]
    for each in ("Copy", "Stale", "Maildir"):
        train(tmp_path / each)
    assert [line for line in command("dump").splitlines() if line.startswith(("feature", "sender"))] == before


def test_a_dump_carries_the_rescues(store, tmp_path):
    store.add("INBOX", SPAM[:1])
    assert moved(store.address) == 1
    store.move(SPAM[0], "Junk", "INBOX")
    train(store.address)
    (tmp_path / "dump").write_text(command("dump"))
    for path in Path(model_file()).parent.glob("model*"):
        path.unlink() if path.is_file() else shutil.rmtree(path)
    command("restore", tmp_path / "dump")
    assert moved(store.address, since=0) == 0
    store.move(OLD_SPAM[0], "Junk", "INBOX")
    train(store.address)
    assert list(map(lesson, [SPAM[0], OLD_SPAM[0]])) == ["ham", "ham"]


# Random histories


class Play:
    """Messages are delivered, marked and moved by others, and now and then by the owner."""

    def __init__(self, store, seed):
        self.store, self.chance, self.junk = store, random.Random(seed), "Junk"
        self.originals = [sent_by(f"sender{number}", raw) for number, raw in enumerate([*SPAM[:4], *HAM[:2]])]
        self.word = {}  # The owner's last, by original.
        self.delivered = []

    def copies(self, *folders):
        found = [(folder, raw) for folder in folders for raw in self.store.messages(folder)]
        return [(folder, raw, each) for folder, raw in found for each in self.originals if raw.endswith(each)]

    def deliver(self):
        original = self.chance.choice(self.originals)
        forged = self.chance.choice([b"", b"", b"X-Nbspam: spam; p=1.0000; score=7.5\n", b"X-Status: A\n"])
        raw = received(forged + original, len(self.delivered))
        keywords = self.chance.choice([[], [], ["NonJunk"], ["Junk"], ["$NotJunk"]])
        self.store.add(self.chance.choice(["INBOX", "INBOX", "Junk"]), [raw], keywords)
        self.delivered.append(raw)

    def repeat(self):
        if self.delivered:
            self.store.add("INBOX", [self.chance.choice(self.delivered)])
            # Once read, a copy with the very same bytes cannot be told from one that a client has rewritten.
            self.train()

    def read(self):
        for folder, raw, _ in self.copies("INBOX")[:1]:
            self.store.move(raw, folder, folder, SEEN)

    def empty_junk(self):
        self.store.empty("Junk")

    def rename_junk(self):
        self.store.add("Junk", SPAM[10 + 3 * len(self.delivered) :][:3])
        self.train()
        self.store.rename("Junk", f"Nonsense{next(self.store.clock)}")
        self.train()

    def sort(self):
        moved(self.store.address)

    def train(self):
        train(self.store.address)
        for original in self.originals:
            if original in self.word:
                assert lesson(original) == self.word[original]
            elif original in self.originals[:4]:
                assert lesson(original) not in ("ham", "weak ham")
                assert original.split(b"\n")[0].split()[-1].decode() not in allowed()

    def correct(self):
        """The owner acts on what they see, which `train` has seen too."""
        self.train()
        if copies := self.copies("INBOX", "Junk"):
            folder, raw, original = self.chance.choice(copies)
            self.store.move(raw, folder, "Junk" if folder == "INBOX" else "INBOX")
            self.word[original] = "spam" if folder == "INBOX" else "ham"
            self.chance.choice([self.train, lambda: (self.sort(), self.train())])()

    def learn(self):
        original, label = self.chance.choice(self.originals), self.chance.choice(["ham", "spam"])
        Path(path := model_file() + ".eml").write_bytes(original)
        command("learn", "--as", label, path)
        self.word[original] = label

    def run(self, steps):
        others = [self.deliver] * 4 + [self.repeat, self.read, self.empty_junk, self.rename_junk]
        acts = [self.correct, self.learn] if self.chance.random() < 0.6 else []
        for _ in range(steps):
            step = self.chance.choice(others + [self.sort, self.train] * 2 + acts)
            print(step.__name__)
            step()
        self.train()


@pytest.mark.parametrize("seed", [*range(10), 16, 39, 71, 94])
def test_random_histories_on_a_maildir(maildir, seed):
    Play(maildir, seed).run(25)


@pytest.mark.parametrize("seed", range(100, 103))
def test_random_histories_over_imap(server, monkeypatch, seed):
    Play(filled(Imap(server.account()), monkeypatch), seed).run(25)


# Around a rebuild, and around sort


def test_a_rebuild_keeps_the_owners_word_unless_it_goes_back_to_the_defaults(maildir, tmp_path):
    train(Source(str(make_maildir(tmp_path / "reported", OLD_HAM[:2])), "spam"))
    maildir.move(OLD_SPAM[0], "Junk", "INBOX")
    train(maildir.address, rebuild=True)
    assert list(map(lesson, [*OLD_HAM[:3], OLD_SPAM[0]])) == ["spam", "spam", "weak ham", "ham"]
    train(maildir.address, rebuild=True, defaults=True)
    assert lesson(OLD_HAM[0]) == "weak ham"


def test_a_rebuild_does_not_take_what_was_undone_for_good_mail(maildir):
    maildir.add("INBOX", SPAM[:40])
    assert moved(maildir.address) == 40
    command("sort", maildir.address, "--undo")
    train(maildir.address, rebuild=True)
    assert counts() == {"ham": 20, "spam": 20}


def test_sort_leaves_what_was_moved_out_of_junk_all_at_once(maildir):
    maildir.add("Junk", SPAM[:60])
    train(maildir.address)
    for raw in SPAM[:60]:
        maildir.move(raw, "Junk", "INBOX")
    for raw in HAM[:2]:
        maildir.add("INBOX", [raw])
        train(maildir.address)
    assert lesson(SPAM[0]) == "weak spam"
    assert moved(maildir.address, is_unbounded=True) == 0


def test_the_junk_button_takes_back_a_rescue(store):
    for source, destination, flags in (("Junk", "INBOX", []), ("INBOX", "Junk", ["$Junk"])):
        store.move(OLD_SPAM[0], source, destination, flags)
        train(store.address)
    assert lesson(OLD_SPAM[0]) == "spam"


def test_sort_knows_an_answer_to_mail_that_was_sent_a_moment_ago(store):
    store.add("Sent", [mail(From="reader@example.org", To="kim@example.net", Message_ID="<now@example.org>")], SEEN)
    store.add("INBOX", [b"In-Reply-To: <now@example.org>\n" + SPAM[0], SPAM[1]])
    assert [row["label"] for row in rows_of("sort", store.address)] == ["unsure", "spam"]


def test_a_request_to_unsubscribe_is_no_answer_though_it_sets_the_flag(maildir):
    maildir.add("INBOX", [raw := b"Message-ID: <offer@example.com>\n" + SPAM[0]], ["\\Answered"])
    maildir.add("Sent", [mail("", "Abbestellen", To="sender@example.com", In_Reply_To="<offer@example.com>")])
    train(maildir.address)
    assert lesson(raw) == "weak none"
