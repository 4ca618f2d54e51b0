"""`doctor`: what would stop this set-up from filtering well."""

import json
import os
import re
import socket
import stat
import subprocess
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nbspam.errors import DAMAGE_REMEDY, ModelError, StoreError
from nbspam.features.words import library_versions
from nbspam.kinds.everyday import starter_path
from nbspam.mail.identity import identity
from nbspam.model.file import open_model
from nbspam.model.log import ARRIVED, DISPUTED, STAMPED, MessageLog
from nbspam.model.state import Model
from nbspam.model.writing import SPARE, beside, check_writable, sound_content, torn_end
from nbspam.scoring.figures import caught_before, has_judged_lately, in_training, in_words, lately, unfiltered_spam
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import HAM, MIN_MESSAGES, SPAM
from nbspam.stores import marks
from nbspam.stores.sort_log import SortLog
from nbspam.stores.sources import Folder, Source, Sources
from nbspam.stores.store import Entry
from nbspam.training.moves import fingerprint_in, sort_log_of

OK, WARNING, FAILURE = "ok", "warning", "failure"


class Finding(NamedTuple):
    check: str
    status: str
    detail: str


# The checks of the model itself.

_STALE_DAYS = 90
_LOPSIDED = 20
_MIN_SPAM_TO_JUDGE = 30
# The share of spam that is caught fails the check if it is surely below half, or has surely fallen by ten points.
_POOR_CATCH, _FALL = 0.5, 0.1
_FAR_OVER_BUDGET = 2
_MANY_RESCUES, _MANY_UNFILTERED = 3, 5


def examine(path: str, from_environment: bool, command: list[str], is_sorted: bool = False) -> Iterator[Finding]:
    """Make every check. `is_sorted` says that `sort` is meant to judge the mail, which then has no header of ours."""
    try:
        model = open_model(path)
        log = MessageLog(model)
    except ModelError as fault:
        yield Finding("model", FAILURE, str(fault))
        return
    owner = mail_owner(path, model)
    if path == starter_path():
        yield Finding("model", WARNING, "the starter model knows nothing of your mail; train your own")
    else:
        detail = f"{path}, {model.settings.kind}"
        if from_environment:
            detail += "; it comes from NBSPAM_MODEL, which delivery agents do not pass on, so recipes need --model"
        yield Finding("model", OK, detail)
        yield _permissions(path, owner)
        yield _age(path)
    if notice := torn_end(model, path):
        yield Finding("journal", WARNING, f"{notice}; {DAMAGE_REMEDY}")
    elif os.path.exists(spare := beside(path, SPARE)) and os.access(spare, os.R_OK) and not sound_content(spare):
        yield Finding("spare", WARNING, f"{spare} is damaged; {DAMAGE_REMEDY}")
    if model.base:
        yield Finding("base", OK, f"{model.statistics.base_path}, with {sum(model.base.messages):,} messages")
    yield _balance(model)
    if model.spam_column() is not None and not training_shortfall(model, for_mail=False):
        yield _catch(model, log)
        yield _threshold(model, log)
    yield _libraries(model)
    if served := daemon(path):
        yield served
    test = test_delivery([*command, "classify", "--model", os.path.abspath(path)], owner)
    sort_log = sort_log_of(path)
    if is_damaged := sort_log.is_damaged():
        yield Finding("sort log", FAILURE, f"{sort_log.path} is damaged; {DAMAGE_REMEDY}")
    if test.status != OK or served or is_sorted or is_damaged:
        yield test
    else:
        yield delivery(test, model, log, sort_log)


def _permissions(path: str, owner: os.stat_result | None) -> Finding:
    status = os.stat(path)
    mode = stat.S_IMODE(status.st_mode)
    if (
        owner
        and status.st_uid != owner.st_uid
        and not mode & (stat.S_IRGRP if status.st_gid == owner.st_gid else stat.S_IROTH)
    ):
        detail = (
            f"the mail's owner, user {owner.st_uid}, cannot read it; chown it and its folder, and train as that user"
        )
        return Finding("permissions", FAILURE, detail)
    try:
        check_writable(path)
    except ModelError as fault:
        return Finding("permissions", WARNING, str(fault))
    if mode & stat.S_IWOTH:
        return Finding("permissions", FAILURE, f"mode {mode:o} lets anyone change the model; run chmod 600 on it")
    if mode & stat.S_IROTH:
        return Finding("permissions", WARNING, f"mode {mode:o} lets anyone read words from your mail; chmod 600 it")
    if status.st_uid != os.getuid():
        return Finding("permissions", WARNING, f"it belongs to user {status.st_uid}; run doctor as the mail's owner")
    return Finding("permissions", OK, f"mode {mode:o}")


def _age(path: str) -> Finding:
    days = max(int((time.time() - os.stat(path).st_mtime) / 86_400), 0)
    if days > _STALE_DAYS:
        return Finding(
            "age", WARNING, f"it last learnt {days} days ago, and spam changes; run `nbspam train` from cron"
        )
    return Finding("age", OK, f"it last learnt {days} days ago" if days else "it last learnt today")


def _balance(model: Model) -> Finding:
    if shortfall := training_shortfall(model):
        return Finding("balance", FAILURE, shortfall)
    if model.awaits_spam():
        return Finding("balance", WARNING, f"it junks only the plainest spam until it has learnt {MIN_MESSAGES}")
    counts = model.known_messages()
    detail = ", ".join(f"{count} {name}" for name, count in counts.items())
    if max(counts.values()) > _LOPSIDED * min(counts.values()):
        return Finding("balance", WARNING, f"{detail}; more {min(counts, key=counts.__getitem__)} would help")
    return Finding("balance", OK, detail)


def _catch(model: Model, log: MessageLog) -> Finding:
    if (recent := lately(model, log)) is None or not has_judged_lately(log):
        return Finding("catch", OK, "not measured yet, since `train` has seen no mail that the filter has judged")
    detail, before = f"lately it {in_words(recent)}", caught_before(model, log)
    if (unfiltered := unfiltered_spam(log)) >= _MANY_UNFILTERED:
        return Finding("catch", WARNING, f"when `train` last looked, {unfiltered} spam had not been moved to Junk")
    at_best = recent.caught.interval()[1]
    if recent.caught.whole >= _MIN_SPAM_TO_JUDGE and at_best < max(_POOR_CATCH, before.interval()[0] - _FALL):
        return Finding("catch", FAILURE, f"{detail}, against {before.rate():.0%} before; {_cause(model, log)}")
    is_over_budget = recent.false_alarms.interval()[0] > _FAR_OVER_BUDGET * model.settings.max_false_alarms
    if is_over_budget and recent.false_alarms.part >= _MANY_RESCUES:
        return Finding("catch", WARNING, f"{detail}, which is more good mail than it aims to junk; look in Junk often")
    return Finding("catch", OK, detail)


def _threshold(model: Model, log: MessageLog) -> Finding:
    detail, tested = f"spam starts at a score of {model.thresholds()[1]:z.2f}", in_training(model)
    if not tested:
        return Finding("threshold", OK, detail)
    detail += f"; tested on each message just before learning it, it {in_words(tested)}"
    if tested.caught.whole >= _MIN_SPAM_TO_JUDGE and tested.caught.interval()[1] < _POOR_CATCH:
        return Finding("threshold", FAILURE, f"the threshold is above most spam: {detail}; {_cause(model, log)}")
    return Finding("threshold", OK, detail)


def _cause(model: Model, log: MessageLog) -> str:
    """The likeliest reason why little spam is caught, with its remedy."""
    if model.settings.spam_threshold is not None or model.settings.ham_threshold is not None:
        return "a threshold has been fixed by hand, so train with --spam-threshold auto --ham-threshold auto"
    good = [record for record in log.records.values() if record.is_owners_word() and record.label != SPAM]
    rescued = sum(record.was_junked() or bool(record.flags & DISPUTED) for record in good)
    if rescued >= _MANY_RESCUES:
        return (
            f"it has grown careful, since {rescued} messages that you called good look like spam to it."
            " Keep moving missed spam to Junk, and it will learn the difference"
        )
    return "move the spam that it misses to Junk, and run `nbspam audit` on your mail to find any that is misfiled"


def _libraries(model: Model) -> Finding:
    now = library_versions(model.settings.stemmer)
    if changed := [
        f"{name} {then}, not {now.get(name)}" for name, then in model.libraries.items() if then != now.get(name)
    ]:
        detail = f"it was trained with {' and '.join(changed)}, so some words may differ; a rebuild mends that"
        return Finding("libraries", WARNING, detail)
    versions = ", ".join(map(" ".join, now.items()))
    return Finding(
        "libraries", OK, versions + ("" if model.libraries else "; the model does not say what it was trained with")
    )


# Whether mail really passes through the filter.

_TEST_MESSAGE = b"From: doctor@example.org\nSubject: a test\nContent-Type: text/html\n\n<p>Is the filter working?</p>\n"
_DELIVERY_SECONDS = 10  # What Dovecot allows.
_LATEST, _MIN_TO_FAIL = 20, 5
# For each agent's file: a rule at the top level that takes all mail and keeps no copy, and a call of the filter.
_CATCH_ALL = {
    "~/.procmailrc": r"(?m)^:0[ wWhbir]*(?::.*)?\n(?:[ \t]*(?:#.*)?\n)*[ \t]*[^*{#\s]",
    "~/.mailfilter": r"(?m)^to\b",
}
_CALL = r"(?m)^[^#\n]*(?:nbspam.*\bclassify|spamc)\b"


def mail_owner(model_path: str, model: Model) -> os.stat_result | None:
    """When root is looking after someone else's mail, the status of something that they own."""
    if os.geteuid():
        return None
    places = [*reversed(model.labelling.stores), *map(str, Path(model_path).absolute().parents)]
    return next((status for place in places if os.path.exists(place) and (status := os.stat(place)).st_uid), None)


def delivery(test: Finding, model: Model, log: MessageLog, sort_log: SortLog) -> Finding:
    """Whether the delivery agent really passes mail through `classify`, given that the `test` has worked."""
    for name, catch_all in _CATCH_ALL.items():
        if _is_shadowed(os.path.expanduser(name), catch_all):
            return Finding(
                "delivery", FAILURE, f"in {name}, a rule that delivers all mail comes before nbspam; move the recipe up"
            )
    stamped = _latest_are_stamped(model, log, sort_log)
    if stamped and not any(stamped):
        remedy = "put the recipe above any rule that delivers, or for hosted mail run `nbspam sort --watch`"
        detail = f"none of the latest {len(stamped)} messages has our header; {remedy}"
        return Finding("delivery", FAILURE if len(stamped) >= _MIN_TO_FAIL else WARNING, detail)
    seen = (
        f"{sum(stamped)} of the latest {len(stamped)} messages have our header"
        if stamped
        else "no new mail has been seen yet"
    )
    return Finding("delivery", OK, f"{test.detail}; {seen}")


def test_delivery(command: list[str], owner: os.stat_result | None) -> Finding:
    where = "in an empty environment" + (f" as user {owner.st_uid}" if owner else "")
    try:
        done = subprocess.run(
            command,
            input=_TEST_MESSAGE,
            capture_output=True,
            env={},
            cwd="/",
            timeout=_DELIVERY_SECONDS,
            user=owner.st_uid if owner else None,
            group=owner.st_gid if owner else None,
            extra_groups=[] if owner else None,
        )
    except (OSError, subprocess.TimeoutExpired) as fault:
        return Finding("delivery", FAILURE, f"{command[0]} does not run {where}: {fault}")
    field, _, rest = done.stdout.partition(b"\n")
    if done.returncode or rest != _TEST_MESSAGE or re.search(rb"reason=(?:\w+-model|error)", field):
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return Finding("delivery", FAILURE, f"a test message {where} was not judged: {cause}")
    return Finding("delivery", OK, f"`classify` judged a test message {where}")


def _is_shadowed(path: str, catch_all: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    text = Path(path).read_text("latin-1")
    if not (call := re.search(_CALL, text)):
        return False
    # A rule inside a block has that block's conditions.
    before = text[: call.start()]
    return any(
        before.count("{", 0, rule.start()) == before.count("}", 0, rule.start())
        for rule in re.finditer(catch_all, before)
    )


def _latest_are_stamped(model: Model, log: MessageLog, sort_log: SortLog) -> list[bool]:
    """Whether each of the latest messages has been judged. Those that `train` has seen come first."""
    stamped = deque(
        (bool(record.flags & STAMPED) for record in log.records.values() if record.flags & ARRIVED), _LATEST
    )

    def is_new(entry: Entry, folder: Folder) -> bool:
        is_known = fingerprint_in(HAM, entry.fingerprint) in log.by_fingerprint
        return folder.is_inbox and not entry.problem and not is_known

    # A server is not asked: that would need the network and a password.
    for address in filter(os.path.exists, model.labelling.stores[-1:]):
        with suppress(StoreError):
            for entry, _ in deque(Sources([Source(address)]).entries(is_new), _LATEST):
                with suppress(StoreError):
                    message = (entry := entry.loaded()).message()
                    if (known_as := identity(message.root)) not in log.records:
                        was_sorted = bool(sort_log.left(known_as))
                        stamped.append(was_sorted or bool(entry.marks & marks.STAMPED))
    return list(stamped)


# Whether the daemon that serves a model is running. `serve` leaves its address in a file beside the model.

_SECONDS = 5


def address_file(model: str) -> str:
    return os.path.realpath(model) + ".daemon"


def note_address(model: str, listener: socket.socket) -> None:
    """Record where the daemon listens. If it may not write beside the model, its recipe has done so for it."""
    if model == starter_path():
        return
    address = listener.getsockname()
    with suppress(OSError), open(address_file(model), "w", encoding="ascii") as file:
        json.dump(os.path.abspath(address) if isinstance(address, str) else address[:2], file)


def daemon(model: str) -> Finding | None:
    """Check the daemon, or return None if none has ever served this model."""
    path = address_file(model)
    if not os.path.exists(path):
        return None
    try:
        with open(path, encoding="ascii") as file:
            address = json.load(file)
        name = address if isinstance(address, str) else f"port {int(address[1])} of {address[0]}"
    except (OSError, ValueError, TypeError, LookupError):
        return Finding("daemon", WARNING, f"{path} does not say where the daemon listens; delete it, and restart that")
    try:
        is_running = b"PONG" in _ping(address)
    except PermissionError:
        return Finding("daemon", WARNING, f"you may not use its socket, {name}; run doctor as root")
    except OSError:
        is_running = False
    if is_running:
        return Finding("daemon", OK, f"it answers at {name}")
    return Finding(
        "daemon",
        FAILURE,
        f"it is not running at {name}, so mail is delivered unjudged; start it, as with `systemctl start nbspam`."
        f" If you no longer use a daemon, delete {path}",
    )


def _ping(address: str | list[str]) -> bytes:
    if isinstance(address, str):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(_SECONDS)
    else:
        client = socket.create_connection((address[0], int(address[1])), _SECONDS)
    with client:
        if isinstance(address, str):
            client.connect(address)
        client.sendall(b"PING SPAMC/1.5\r\n\r\n")
        return client.recv(100)
