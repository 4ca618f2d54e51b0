"""`allow`, `block`, and what corrections teach of senders."""

import pytest
from daemon import request, serving
from helpers import mail, mbox, records, refusal, run
from owner import Home, about

import nbspam

NEWS = "news@shop.example"
PASS = {
    "Authentication_Results": "mx.example.org; dkim=pass header.d=shop.example; dmarc=pass header.from=shop.example"
}
FAIL = {"Authentication_Results": "mx.example.org; dmarc=fail header.from=shop.example"}
NO_PASS = {"Authentication_Results": "mx.example.org; dkim=none; dmarc=none header.from=shop.example"}


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    home.train()
    return home


def verdict(home, raw):
    """The label and the reason in the header."""
    field = home.stamped(raw).partition(b"\n")[0].decode()
    return field.split()[1].rstrip(";"), field.partition("reason=")[2]


def listed(command):
    return {row["sender"]: row["source"] for row in records(command)}


def moved(home, raw, source, target):
    path = home.put(raw, source, "S")
    home.train()
    path = home.move(path, target)
    home.train()
    return path


def junk(home, seed, **headers):
    return moved(home, about(seed, 0, **{"From": NEWS} | headers), "", "Junk")


def rescue(home, seed, **headers):
    return moved(home, about(seed, 1, **{"From": NEWS} | headers), "Junk", "")


@pytest.mark.parametrize(
    ("typed", "stored", "covered", "not_covered"),
    [
        ("News@Shop.Example", NEWS, "Shop <NEWS@shop.example>", "other@shop.example"),
        ("The Shop <news@shop.example>", NEWS, NEWS, f'"{NEWS}" <forger@example.com>'),
        ("@Shop.example", "@shop.example", "a@mail.shop.example", "a@workshop.example"),
        ("@shop.example.", "@shop.example", NEWS, "a@shop.example.net"),
        ("@bücher.example", "@xn--bcher-kva.example", "a@xn--bcher-kva.example", "a@bucher.example"),
    ],
)
def test_a_typed_sender_is_allowed_or_blocked_at_once(home, typed, stored, covered, not_covered):
    run("allow", typed)
    assert listed("allow") == {stored: "typed"}
    assert verdict(home, about("a", 1, From=covered)) == ("ham", "allowed")
    assert verdict(home, about("a", 1, From=not_covered)) == ("spam", "")
    run("block", typed)
    assert listed("allow") == {}
    assert verdict(home, about("b", 0, From=covered)) == ("spam", "blocked")
    assert verdict(home, about("b", 0, From=not_covered)) == ("ham", "")
    run("block", "--remove", typed)
    assert verdict(home, about("b", 0, From=covered)) == ("ham", "")


@pytest.mark.parametrize(
    "typed", ["shop.example", "@", "a@", "a@b.example, c@d.example", "@a b", "a*@b.example", "\x1b@a"]
)
def test_what_is_no_sender_is_refused_and_changes_nothing(home, typed):
    assert "is no sender" in refusal("block", NEWS, typed)
    assert listed("block") == {}


def test_the_narrower_entry_wins(home):
    run("block", "@shop.example")
    run("allow", "@orders.shop.example", "help@shop.example")
    senders = [NEWS, "a@orders.shop.example", "help@shop.example"]
    assert [verdict(home, about("a", 0.5, From=sender))[1] for sender in senders] == ["blocked", "allowed", "allowed"]


def test_a_forged_sender_gains_nothing_by_being_allowed(home):
    run("allow", "@shop.example")
    assert verdict(home, about("a", 1, From=NEWS, **FAIL)) == ("spam", "")
    assert verdict(home, about("a", 1, From=NEWS, Delivered_To=NEWS)) == ("spam", "")


def test_senders_may_be_typed_before_any_training(tmp_path):
    home = Home(tmp_path)
    assert listed("block") == {}
    run("block", NEWS)
    assert verdict(home, mail(From=NEWS)) == ("spam", "blocked")
    run("train", home.inbox, "--kind", "multinomial")
    assert verdict(home, about("a", 0, From=NEWS)) == ("spam", "blocked")


def test_a_block_holds_wherever_mail_is_judged(home, tmp_path):
    raw = about("a", 0, From=NEWS)
    with serving(home.model) as daemon:
        run("block", NEWS)
        assert b"Spam: True ; 5.0 / 5.0" in daemon.ask(request("CHECK", raw))
    with serving(home.model, "--users", tmp_path / "users") as daemon:
        assert b"Spam: True" in daemon.ask(request("CHECK", raw, "User: pat"))
    assert nbspam.Filter.load().classify(raw).label == "spam"
    assert records("score", stdin=raw)[0]["label"] == "spam"
    assert b"Why: its sender is blocked" in run("explain", stdin=raw).stdout
    home.put(raw)
    assert [row["moved"] for row in records("sort", home.inbox) if row["label"] == "spam"] == [True]


@pytest.mark.parametrize("way", ["--rebuild", "--rebuild --defaults", "dump"])
def test_senders_outlast_rebuilds_and_dumps(home, way):
    run("block", "@casino.example")
    run("learn", "--as", "ham", stdin=about("a", 1, From=NEWS))
    if way == "dump":
        run("restore", stdin=run("dump").stdout)
    else:
        run("train", home.inbox, *way.split())
    assert listed("block") == {"@casino.example": "typed"}
    assert listed("allow") == {NEWS: "learnt"}


@pytest.mark.parametrize("headers", [PASS, NO_PASS, {}])
def test_one_rescue_protects_that_address_alone(home, headers):
    rescue(home, "a", **headers)
    assert listed("allow") == {NEWS: "learnt"}
    assert verdict(home, about("b", 1, From=NEWS, **headers)) == ("ham", "allowed")
    assert verdict(home, about("b", 1, From="other@shop.example", **headers)) == ("spam", "")
    assert verdict(home, about("b", 1, From=NEWS, **FAIL)) == ("spam", "")


def test_a_rescue_before_train_has_seen_the_message_counts(home):
    path, is_junked = home.deliver(about("a", 1, From=NEWS, **PASS))
    assert is_junked
    home.move(path)
    home.train()
    assert listed("allow") == {NEWS: "learnt"}


def test_junking_twice_blocks_until_a_rescue(home):
    junk(home, "a", **PASS)
    assert listed("block") == {}
    junk(home, "b", **PASS)
    assert listed("block") == {NEWS: "learnt"}
    assert verdict(home, about("c", 0, From=NEWS, **PASS)) == ("spam", "blocked")
    rescue(home, "d", **PASS)
    assert listed("block") == {}
    junk(home, "e", **PASS)
    assert listed("allow") == listed("block") == {}


def test_learn_counts_as_a_move_does_and_forget_takes_it_back(home):
    first, second = (about(seed, 0, From=NEWS, **PASS) for seed in "ab")
    for raw in (first, first):
        run("learn", "--as", "spam", stdin=raw)
    assert listed("block") == {}
    run("learn", "--as", "spam", stdin=second)
    assert listed("block") == {NEWS: "learnt"}
    run("forget", stdin=second)
    assert listed("block") == {}
    run("forget", stdin=first)
    assert b"\nsender " not in run("dump").stdout


def test_a_collection_that_is_given_to_learn_corrects_nothing(home):
    run("learn", "--as", "spam", stdin=mbox(about(f"n{number}", 1, From=NEWS, **PASS) for number in range(21)))
    assert listed("block") == {}


@pytest.mark.parametrize("is_stamped", [False, True])
def test_mail_that_is_first_seen_in_junk_blocks_nobody(home, is_stamped):
    for seed in "abc":
        raw = about(seed, 0, From=NEWS, **PASS)
        home.put(home.stamped(raw) if is_stamped else raw, "Junk", "S")
    home.train()
    assert listed("block") == {}


def test_a_new_role_for_a_folder_is_no_correction(home):
    for seed in "abc":
        home.put(about(seed, 0, From=NEWS, **PASS), "Held", "S")
    home.train()
    run("train", home.inbox, "--role", "Held=spam")
    assert listed("block") == {}


def test_without_a_pass_junking_ends_a_protection_and_blocks_nobody(home):
    rescue(home, "a", **PASS)
    for seed in "bc":
        junk(home, seed, **NO_PASS)
    assert listed("allow") == listed("block") == {}


def test_a_forged_name_neither_blocks_nor_protects_the_real_sender(home):
    rescue(home, "a", **FAIL)
    assert listed("allow") == {}
    rescue(home, "b", **PASS)
    for seed in "cd":
        junk(home, seed, **FAIL)
    assert listed("allow") == {NEWS: "learnt"}


@pytest.mark.parametrize(
    "headers",
    [
        {"From": f"Ann via Club <{NEWS}>"},
        {"From": f"Ann <{NEWS}>", "List_Post": f"<https://shop.example/post>, <mailto:{NEWS}>"},
        {"From": f"Ann <{NEWS}>", "X_Original_From": "ann@example.net"},
    ],
)
def test_an_address_that_a_list_shares_is_not_learnt(home, headers):
    for seed in "ab":
        junk(home, seed, **PASS, **headers)
    assert listed("block") == {}
    rescue(home, "c", **PASS, **headers)
    assert listed("allow") == {}


def test_typing_outranks_earlier_corrections_and_later_ones_leave_it(home):
    rescue(home, "a", **PASS)
    run("block", "@shop.example")
    assert verdict(home, about("b", 0, From=NEWS, **PASS)) == ("spam", "blocked")
    run("allow", NEWS)
    for seed in "cd":
        junk(home, seed, **PASS)
    assert listed("allow") == {NEWS: "typed"}
    assert verdict(home, about("c", 0, From=NEWS, **PASS)) == ("spam", "corrected")


def test_a_blocked_senders_mail_teaches_nothing_of_its_words(home):
    run("block", NEWS)
    probe = about("probe", 0)
    before = nbspam.Filter.load().classify(probe).score
    for number in range(30):
        home.deliver(about(f"n{number}", 0, From=NEWS))
    home.train()
    assert nbspam.Filter.load().classify(probe).score == pytest.approx(before, abs=0.5)


@pytest.mark.parametrize("headers", [FAIL, {"From": "nobody"}, {"From": f"Ann via Club <{NEWS}>"}])
@pytest.mark.parametrize(("share", "label"), [(1, "ham"), (0, "spam")])
def test_a_corrected_message_always_changes_its_verdict(home, headers, share, label):
    run("learn", "--as", label, stdin=(raw := about("a", share, **headers)))
    assert verdict(home, b"Received: by mx.example.org\n" + raw)[0] == label


def test_a_junked_forgery_is_no_near_copy_of_the_real_senders_mail(home):
    forged, real, again = (
        about("a", 0, From=NEWS, Message_ID=f"<{number}@shop.example>", **headers)
        for number, headers in enumerate([FAIL, PASS, FAIL])
    )
    run("learn", "--as", "spam", stdin=forged)
    assert verdict(home, again) == ("spam", "corrected")
    assert verdict(home, real)[0] != "spam"
