"""The recipes for Dovecot and Postfix, run by those servers."""

import os
import re
import shutil
import smtplib
import subprocess

import pytest
from helpers import learnt, mail, make_maildir, program, refusal, run, split_verdict, topical_mail, trained
from mail_server import ACCOUNT, ALICE, BOB, NOBODY, mail_server, shell

WORK, CLUB, SPAM = (topical_mail(topic, 44) for topic in ("work", "club", "spam"))
GTUBE = mail("XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X")
OWN_FILTER = 'require ["fileinto", "mailbox"];\nif header :is "Subject" "mine" { fileinto :create "%s"; }\n'


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    path = tmp_path_factory.mktemp("base") / "model.joblib"
    trained([pair for ham, spam in zip(WORK[:40], SPAM, strict=False) for pair in ((ham, "ham"), (spam, "spam"))]).save(
        path
    )
    return path


def verdict(arrival):
    [field], _ = split_verdict(arrival[1])
    return re.match(rb"X-Nbspam: (\w+)", field)[1].decode()


def score(arrival):
    return float(re.search(rb"(?m)^X-Nbspam: .*score=([-\d.]+)", arrival[1])[1])


def is_whole(arrival, raw):
    """Servers add fields of their own, above and below the sender's."""
    head, _, body = arrival[1].partition(b"\n\n")
    sent_head, _, sent_body = raw.partition(b"\n\n")
    return sent_head in head and body == sent_body


def set_up_sieve(server, user, *options):
    """As docs/delivery.md says."""
    home = {"env": {"HOME": str(server.home(user))}}
    shell(run("recipe", "sieve", "--part", "commands", *options, **home).stdout.decode())
    server.configure(run("recipe", "sieve", "--part", "config", *options, **home).stdout.decode())


def set_up_dovecot(server):
    options = ["--dovecot-config", server.config]
    server.configure(server.server_recipe("dovecot", "config", *options))
    shell(server.server_recipe("dovecot", "commands", *options))
    server.start_dovecot()


def give_model(server, user, base):
    (server.home(user) / ".nbspam").mkdir()
    return shutil.copy(base, server.home(user) / ".nbspam")


def give_own_filter(server, user, folder):
    (server.home(user) / "sieve").mkdir()
    (server.home(user) / "sieve" / "own.sieve").write_text(OWN_FILTER % folder)
    (server.home(user) / ".dovecot.sieve").symlink_to("sieve/own.sieve")


def test_from_smtp_to_junk_and_back(base):
    program("postfix"), program("spamc")
    with mail_server() as server:
        daemon = server.start_daemon(server.server_recipe("postfix", "unit"), base)
        milter = server.start_milter(server.server_recipe("postfix", "milter", "--domain", "example.org"))
        set_up_dovecot(server)
        server.start_postfix(server.server_recipe("postfix", "commands"))

        forged = b"X-Nbspam: spam; p=1\n" + WORK[40]
        [ham] = server.send(forged, ALICE)
        assert ham[0] == "INBOX"
        assert verdict(ham) == "ham"
        assert is_whole(ham, WORK[40])
        large = SPAM[41] + SPAM[41].partition(b"\n\n")[2] * 4000
        [spam] = server.send(large, BOB)
        assert len(large) > 512_000
        assert spam[0] == ".Junk"
        assert is_whole(spam, large)
        with pytest.raises(smtplib.SMTPDataError) as rejection:
            server.send(GTUBE, ALICE)
        assert rejection.value.smtp_code == 550

        # Alice wants this mail after all. Each copy goes to both users, and is judged for each.
        before = server.send(SPAM[40], ALICE, BOB)
        assert [folder for folder, _ in before] == [".Junk", ".Junk"]
        server.move(ALICE, "Junk", "INBOX")
        alice, bob = server.send(SPAM[40], ALICE, BOB)
        assert score(alice) < score(before[0])
        assert score(bob) == score(before[1])
        [model] = (server.root / "users").glob("*.joblib")
        assert model.name.startswith("alice")
        assert learnt(model)["ham"] == 1
        assert not re.search("(?i)error|fatal|panic", server.logs())

        for process in (daemon, milter):
            process.kill()
            process.wait()
            [unjudged] = server.send(forged, BOB)
            assert unjudged[0] == "INBOX"
            assert is_whole(unjudged, WORK[40])
            assert split_verdict(unjudged[1])[0] == []
        server.move(BOB, "INBOX", "Junk")


def test_the_night_catches_up_with_what_the_daemon_missed(base):
    program("spamc")
    with mail_server() as server:
        daemon = server.start_daemon(server.server_recipe("dovecot", "unit"), base)
        letter = mail("shall we meet?", From=ALICE, To="kim@example.net", Message_ID="<1@example.org>")
        make_maildir(server.home(ALICE) / "Maildir" / ".Sent", [letter])
        set_up_dovecot(server)
        assert server.send(SPAM[40], ALICE)[0][0] == ".Junk"
        assert server.send(WORK[40], BOB)[0][0] == "INBOX"
        daemon.kill()
        daemon.wait()
        server.move(ALICE, "Junk", "INBOX")
        server.move(BOB, "INBOX", "Junk")

        unit = server.server_recipe("dovecot", "nightly", "--dovecot-config", server.config)
        shell(re.search("(?m)^ExecStart=(.*)", unit)[1])
        alice, bob = (server.root / "users" / f"{user}.joblib" for user in (ALICE, BOB))
        assert learnt(alice) == {"ham": 1, "spam": 0}
        assert learnt(bob) == {"ham": 0, "spam": 1}
        assert {path.owner() for path in alice.parent.iterdir()} == {ACCOUNT}
        reply = SPAM[41].replace(b"sender@example.com", b"kim@example.net")
        assert b"X-Nbspam: spam" in run("classify", "--model", bob, stdin=reply).stdout
        assert b"reason=correspondent" in run("classify", "--model", alice, stdin=reply).stdout


@pytest.mark.slow
def test_the_night_reads_no_mail_that_is_not_the_users_own(base):
    with mail_server() as server:
        server.start_daemon(server.server_recipe("dovecot", "unit"), base)
        (server.home(ALICE) / "Maildir" / ".Linked").symlink_to(make_maildir(server.root / "roots", WORK[:3]))
        make_maildir(server.home(BOB) / "Maildir", WORK[:3])
        set_up_dovecot(server)
        shell(str(server.root / "nbspam" / "nbspam-catch-up"))
        assert [path.stem for path in (server.root / "users").glob("*.joblib")] == [BOB]


@pytest.mark.slow
def test_the_night_does_not_follow_a_link_that_is_made_after_its_check(base):
    with mail_server() as server:
        server.start_daemon(server.server_recipe("dovecot", "unit"), base)
        set_up_dovecot(server)
        server.send(WORK[40], ALICE)
        (server.home(ALICE) / "Maildir" / ".Linked").symlink_to(make_maildir(server.root / "roots", WORK[:3]))
        # A check that finds nothing stands for one that ran before the link was there.
        shell("find() { :; }\n" + (server.root / "nbspam" / "nbspam-catch-up").read_text())
        assert learnt(server.root / "users" / f"{ALICE}.joblib") == {"ham": 1, "spam": 0}


def test_lda_that_is_not_root_has_mail_judged_for_its_own_users_only(base):
    program("spamc")
    with mail_server() as server:
        server.start_daemon(server.server_recipe("dovecot", "unit"), base)
        (server.root / "dovecot.log").touch()
        (server.root / "dovecot.log").chmod(0o666)
        set_up_dovecot(server)
        assert server.send_by_lda(SPAM[40], ALICE, user=NOBODY, group=NOBODY, extra_groups=[])[0] == ".Junk"
        assert f"PROCESS user={ALICE}" in server.logs()
        assert b"X-Nbspam: spam" in server.call("nbspam-gate", "spam", SPAM[41], ALICE, uid=NOBODY)
        assert list((server.root / "users").iterdir()) == []
        assert b"X-Nbspam" not in server.call("nbspam-gate", "classify", SPAM[41], ALICE, uid=NOBODY - 1)


@pytest.mark.parametrize(("prefix", "separator"), [("INBOX.", "."), ("", "/")])
def test_only_moves_into_and_out_of_junk_teach(base, prefix, separator):
    program("spamc")
    with mail_server(prefix, separator) as server:
        set_up_dovecot(server)
        # In place of the daemon's client, so that every call is seen.
        calls = server.root / "calls"
        calls.touch()
        calls.chmod(0o666)
        (server.root / "nbspam" / "nbspam").write_text(f'#!/bin/sh\ncat >/dev/null\necho $1 >> "{calls}"\n')
        moves = {
            ("INBOX", "Junk"): "spam",
            ("Junk", "Spam"): None,
            ("Spam", "Junk/Old"): None,
            ("Junk/Old", "Work/Club"): "ham",
            ("Work/Club", "&BCEEPwQwBDw-"): "spam",  # Спам
            ("&BCEEPwQwBDw-", "Papierkorb"): None,
            ("Papierkorb", "Junk"): "spam",
            ("Junk", "Trash"): None,
            ("Trash", "Spam"): "spam",
            ("Spam", "Trash/2020"): None,
            ("Trash/2020", "Junk"): "spam",
            ("Junk", "Not spam"): "ham",
            ("Not spam", "Junk"): "spam",
            ("Junk", "INBOX"): "ham",
            ("INBOX", "Robin"): None,
            ("Robin", "Spam"): "spam",
            ("Spam", "Robin"): "ham",
        }
        taught = {}
        for number, move in enumerate(moves):
            server.move(ALICE, *move, raw=None if number else SPAM[40])
            taught[move] = calls.read_text().strip() or None
            calls.write_text("")
        assert taught == moves
        server.move(ALICE, "Junk", "Trash", raw=SPAM[41])
        assert calls.read_text() == "spam\n"


@pytest.mark.parametrize(("prefix", "separator", "is_told"), [("Mail/", "/", True), ("INBOX.", ".", False)])
def test_sieve_for_one_person(base, prefix, separator, is_told):
    with mail_server(prefix, separator) as server:
        model, maildir = give_model(server, ALICE, base), server.home(ALICE) / "Maildir"
        run("learn", "--as", "club", make_maildir(maildir / ".club", CLUB[:40]), "--model", model)
        give_own_filter(server, ALICE, f"{prefix}Own")
        make_maildir(maildir / ".Trash old")
        if not is_told:
            make_maildir(maildir / ".Junk")
        set_up_sieve(server, ALICE, *["--dovecot-config", server.config] * is_told)
        server.start_dovecot()

        own = re.sub(rb"Subject: .*", b"Subject: mine", WORK[41])
        for raw, folder, label in ((own, ".Own", "ham"), (CLUB[40], ".club", "club"), (SPAM[40], ".Junk", "spam")):
            [arrival] = server.send(raw, ALICE)
            assert arrival[0] == folder
            assert verdict(arrival) == label
            assert is_whole(arrival, raw)
        assert server.send_by_lda(SPAM[41], ALICE)[0] == ".Junk"
        server.move(ALICE, "Junk", "INBOX")
        server.move(ALICE, "Junk", "Trash old")
        # Bob has not asked for the filter, and must not reach Alice's model.
        [bobs] = server.send(SPAM[42], BOB)
        assert bobs[0] == "INBOX"
        assert split_verdict(bobs[1])[0] == []
        server.move(BOB, "INBOX", "Junk")
        server.move(ALICE, "Own", "Junk")
        assert learnt(model) == {"ham": 41, "spam": 41, "club": 40}
        assert not re.search("(?i)error|fatal|panic", server.logs())

        (server.home(ALICE) / ".nbspam" / "sieve" / "bin" / "nbspam").unlink()
        [arrival] = server.send(own, ALICE)
        assert arrival[0] == ".Own"
        assert is_whole(arrival, own)


def test_the_servers_own_sieve_settings_stay(base):
    with mail_server() as server:
        (server.root / "theirs.sieve").write_text(OWN_FILTER % "Theirs")
        (server.root / "bin").mkdir()
        before = f"sieve_before = {server.root}/theirs.sieve"
        programs = f"sieve_filter_bin_dir = {server.root}/bin"
        server.configure(
            f"plugin {{\n{before}\n{programs}\n}}\n"
            if server.is_2_3
            else f"sieve_script theirs {{\ntype = before\npath = {server.root}/theirs.sieve\n}}\n"
            f"sieve_plugins = sieve_extprograms\n{programs}\n"
        )
        give_model(server, ALICE, base)
        for _ in range(2):
            set_up_sieve(server, ALICE, "--dovecot-config", server.config)
        server.start_dovecot()
        assert [server.send(raw, ALICE)[0][0] for raw in (mail(subject="mine"), SPAM[40])] == [".Theirs", ".Junk"]
        settings = subprocess.check_output([program("doveconf"), "-n", "-c", server.config], text=True)
        assert settings.count("deliver.sieve") == 1
        assert settings.count("learn.sieve") == 1
        assert (server.root / "bin" / "nbspam").exists()


def test_systemd_takes_the_nightly_units(printed, tmp_path):
    units = {"nightly": tmp_path / "nbspam-catch-up.service", "timer": tmp_path / "nbspam-catch-up.timer"}
    for part, unit in units.items():
        unit.write_text(re.sub("ExecStart=.*", "ExecStart=/bin/true", printed("recipe", "dovecot", "--part", part)))
    verified = subprocess.run([program("systemd-analyze"), "verify", *units.values()], capture_output=True, text=True)
    assert verified.returncode == 0
    assert "nbspam-catch-up" not in verified.stderr


def test_systemd_takes_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / "nbspam.service"
    unit.write_bytes(run("recipe", "postfix", "--part", "unit", "--users", "/srv/100% $of them").stdout)
    verified = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0, verified.stderr
    assert "nbspam.service" not in verified.stderr, verified.stderr
    # Exposure runs from 0 to 100, and a unit with no sandbox has over 90.
    subprocess.run([program("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit], check=True)


@pytest.mark.parametrize(
    ("name", "parts"), [("dovecot", ["config", "commands", "nightly", "timer"]), ("postfix", ["milter", "commands"])]
)
def test_a_servers_script_holds_all_its_parts(printed, name, parts):
    whole = printed("recipe", name)
    subprocess.run(["sh", "-n"], input=whole.encode(), check=True)
    assert [part for part in ["unit", *parts] if printed("recipe", name, "--part", part) not in whole] == []


def test_postfix_keeps_its_other_milters(printed, tmp_path):
    (tmp_path / "main.cf").write_text("smtpd_milters = unix:dkim/socket\n")
    environment = {"MAIL_CONFIG": str(tmp_path), "PATH": os.path.dirname(program("postconf"))}
    # Postfix waits for a file that was changed in the last second.
    for _ in range(2):
        os.utime(tmp_path / "main.cf", (0, 0))
        shell(printed("recipe", "postfix", "--part", "commands"), env=environment)
    assert re.findall(r"unix:(\w+)", (tmp_path / "main.cf").read_text()) == ["dkim", "spamass"]


@pytest.mark.parametrize(
    ("installed", "options", "is_2_4"),
    [
        ("2.3.21 (47349e2482)", [], False),
        ("2.4.1-4 (7d8c0e5759)", [], True),
        ("2.4.1", ["--dovecot-version=2.3"], False),
    ],
)
def test_the_syntax_is_that_of_the_installed_dovecot(printed, tmp_path, monkeypatch, installed, options, is_2_4):
    for name, output in (("dovecot", installed), ("doveconf", "")):
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{output}'\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    config = printed("recipe", "sieve", "--part", "config", *options)
    assert ("\nplugin {" in config) == (not is_2_4)
    assert ("\nsieve_script " in config) == is_2_4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["postfix", "--part", "learn"], "postfix has unit, milter, commands"),
        (["postfix", "--socket", "/run/my socket"], "--socket"),
        (["postfix", "--domain", "example.org -b x"], "--domain"),
        (["dovecot", "--account", "a b"], "--account"),
        (["dovecot", "--dovecot-version", "3"], "2.3 or 2.4"),
        (["dovecot", "--dovecot-config", "absent.conf"], "doveconf"),
        (["sieve", "--separator", "::"], "--separator"),
        (["sieve", "--junk", "Junk\nstop;"], "control character"),
    ],
)
def test_bad_options_are_refused(arguments, cause):
    assert cause in refusal("recipe", *arguments)
