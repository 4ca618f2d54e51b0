"""`doctor`: what would stop this set-up from filtering well."""

import json
import os
import re
import stat
import subprocess
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nbspam.delivery.folders import Destinations, OwnersChoices, open_mailbox
from nbspam.delivery.judge import Judge
from nbspam.errors import DAMAGE_REMEDY, ModelError, NbspamError, StoreError
from nbspam.features.words import library_versions
from nbspam.kinds.everyday import starter_path
from nbspam.mail.identity import identity
from nbspam.model.file import last_written, open_model
from nbspam.model.log import Flag, MessageLog
from nbspam.model.state import Model
from nbspam.model.writing import SPARE, beside, check_writable, sound_content, torn_end
from nbspam.scoring.figures import caught_before, has_judged_lately, in_training, in_words, lately, unfiltered_spam
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import HAM, MIN_MESSAGES, SPAM
from nbspam.setup.agents import own_command, shadowed_recipe
from nbspam.setup.config import Config, Configured
from nbspam.setup.server import address_file, ping
from nbspam.stores import marks
from nbspam.stores.login import is_imap
from nbspam.stores.sort_log import SortLog
from nbspam.stores.sources import Folder, Source, Sources
from nbspam.stores.store import Entry, Mailbox
from nbspam.training.moves import fingerprint_in, sort_log_of
from nbspam.training.stages import has_learnt

OK, WARNING, FAILURE = "ok", "warning", "failure"


class Finding(NamedTuple):
    check: str
    status: str
    detail: str


Result = tuple[str, str]  # What one check returns: a status and a detail.


def diagnose(config: Config, from_environment: bool) -> list[Finding]:
    """Make every check. `from_environment` says that the model's path is that in NBSPAM_MODEL."""
    try:
        stores, findings = _sorted_stores(config), []
    except NbspamError as fault:
        stores, findings = [], [Finding("config", FAILURE, str(fault))]
    findings += examine(config.model, from_environment, own_command(), is_sorted=bool(stores))
    return [*findings, *_examine_stores(config, stores)]


# The checks of the model itself.

_STALE_DAYS = 90
_LOPSIDED = 20
_MIN_SPAM_TO_JUDGE = 30
# The share of spam that is caught fails the check if it is surely below half, or has surely fallen by ten points.
_POOR_CATCH, _FALL = 0.5, 0.1
_FAR_OVER_BUDGET = 2
_MANY_RESCUES, _MANY_UNFILTERED = 3, 5


def examine(path: str, from_environment: bool, command: list[str], is_sorted: bool = False) -> Iterator[Finding]:
    """Check the model and the delivery. `is_sorted` says that `sort` judges the mail, which then has no header."""
    try:
        model = open_model(path)
        log = MessageLog(model)
    except ModelError as fault:
        yield Finding("model", FAILURE, str(fault))
        return
    owner = _mail_owner(path, model)
    if path == starter_path():
        yield Finding("model", WARNING, "the starter model knows nothing of your mail; train your own")
    else:
        detail = f"{path}, {model.settings.kind}"
        if from_environment:
            detail += "; it comes from NBSPAM_MODEL, which delivery agents do not pass on, so recipes need --model"
        yield Finding("model", OK, detail)
        yield Finding("permissions", *_permissions(path, owner))
        yield Finding("age", *_age(path))
    if notice := torn_end(model, path):
        yield Finding("journal", WARNING, f"{notice}; {DAMAGE_REMEDY}")
    elif os.path.exists(spare := beside(path, SPARE)) and os.access(spare, os.R_OK) and not sound_content(spare):
        yield Finding("spare", WARNING, f"{spare} is damaged; {DAMAGE_REMEDY}")
    if model.base:
        yield Finding("base", OK, f"{model.statistics.base_path}, with {sum(model.base.messages):,} messages")
    yield Finding("balance", *_balance(model))
    if model.spam_column() is not None and not training_shortfall(model, for_mail=False):
        yield Finding("catch", *_catch(model, log))
        yield Finding("threshold", *_threshold(model, log))
    yield Finding("libraries", *_libraries(model))
    if is_served := os.path.exists(address_file(path)):
        yield Finding("daemon", *_daemon(address_file(path)))
    status, detail = _test_delivery([*command, "classify", "--model", os.path.abspath(path)], owner)
    sort_log = sort_log_of(path)
    if sort_log.is_damaged():
        yield Finding("sort log", FAILURE, f"{sort_log.path} is damaged; {DAMAGE_REMEDY}")
    elif status == OK and not (is_served or is_sorted):
        status, detail = _delivery(detail, model, log, sort_log)
    yield Finding("delivery", status, detail)


def _permissions(path: str, owner: os.stat_result | None) -> Result:
    status = os.stat(path)
    mode = stat.S_IMODE(status.st_mode)
    if owner and status.st_uid != owner.st_uid:
        may_read = mode & (stat.S_IRGRP if status.st_gid == owner.st_gid else stat.S_IROTH)
        if not may_read:
            remedy = "chown it and its folder, and train as that user"
            return FAILURE, f"the mail's owner, user {owner.st_uid}, cannot read it; {remedy}"
    try:
        check_writable(path)
    except ModelError as fault:
        return WARNING, str(fault)
    if mode & stat.S_IWOTH:
        return FAILURE, f"mode {mode:o} lets anyone change the model; run chmod 600 on it"
    if mode & stat.S_IROTH:
        return WARNING, f"mode {mode:o} lets anyone read words from your mail; chmod 600 it"
    if status.st_uid != os.getuid():
        return WARNING, f"it belongs to user {status.st_uid}; run doctor as the mail's owner"
    return OK, f"mode {mode:o}"


def _age(path: str) -> Result:
    days = max(int((time.time() - os.stat(path).st_mtime) / 86_400), 0)
    if days > _STALE_DAYS:
        return WARNING, f"it last learnt {days} days ago, and spam changes; run `nbspam train` from cron"
    return OK, f"it last learnt {days} days ago" if days else "it last learnt today"


def _balance(model: Model) -> Result:
    if shortfall := training_shortfall(model):
        return FAILURE, shortfall
    if model.awaits_spam():
        return WARNING, f"it junks only the plainest spam until it has learnt {MIN_MESSAGES}"
    counts = model.known_messages()
    detail = ", ".join(f"{count} {name}" for name, count in counts.items())
    if max(counts.values()) > _LOPSIDED * min(counts.values()):
        return WARNING, f"{detail}; more {min(counts, key=counts.__getitem__)} would help"
    return OK, detail


def _catch(model: Model, log: MessageLog) -> Result:
    if (recent := lately(model, log)) is None or not has_judged_lately(log):
        return OK, "not measured yet, since `train` has seen no mail that the filter has judged"
    detail, before = f"lately it {in_words(recent)}", caught_before(model, log)
    if (unfiltered := unfiltered_spam(log)) >= _MANY_UNFILTERED:
        return WARNING, f"when `train` last looked, {unfiltered} spam had not been moved to Junk"
    at_best = recent.caught.interval()[1]
    if recent.caught.whole >= _MIN_SPAM_TO_JUDGE and at_best < max(_POOR_CATCH, before.interval()[0] - _FALL):
        return FAILURE, f"{detail}, against {before.rate():.0%} before; {_cause(model, log)}"
    is_over_budget = recent.false_alarms.interval()[0] > _FAR_OVER_BUDGET * model.settings.max_false_alarms
    if is_over_budget and recent.false_alarms.part >= _MANY_RESCUES:
        return WARNING, f"{detail}, which is more good mail than it aims to junk; look in Junk often"
    return OK, detail


def _threshold(model: Model, log: MessageLog) -> Result:
    detail, tested = f"spam starts at a score of {model.thresholds()[1]:z.2f}", in_training(model)
    if not tested:
        return OK, detail
    detail += f"; tested on each message just before learning it, it {in_words(tested)}"
    if tested.caught.whole >= _MIN_SPAM_TO_JUDGE and tested.caught.interval()[1] < _POOR_CATCH:
        return FAILURE, f"the threshold is above most spam: {detail}; {_cause(model, log)}"
    return OK, detail


def _cause(model: Model, log: MessageLog) -> str:
    """The likeliest reason why little spam is caught, with its remedy."""
    if model.settings.spam_threshold is not None or model.settings.ham_threshold is not None:
        return "a threshold has been fixed by hand, so train with --spam-threshold auto --ham-threshold auto"
    good = [record for record in log.records.values() if record.is_owners_word() and record.label != SPAM]
    rescued = sum(record.was_junked() or Flag.DISPUTED in record.flags for record in good)
    if rescued >= _MANY_RESCUES:
        return (
            f"it has grown careful, since {rescued} messages that you called good look like spam to it."
            " Keep moving missed spam to Junk, and it will learn the difference"
        )
    return "move the spam that it misses to Junk, and run `nbspam audit` on your mail to find any that is misfiled"


def _libraries(model: Model) -> Result:
    now = library_versions(model.settings.stemmer)
    changed = [f"{name} {then}, not {now.get(name)}" for name, then in model.libraries.items() if then != now.get(name)]
    if changed:
        return WARNING, f"it was trained with {' and '.join(changed)}, so some words may differ; a rebuild mends that"
    versions = ", ".join(map(" ".join, now.items()))
    return OK, versions if model.libraries else f"{versions}; the model does not say what it was trained with"


# Whether mail really passes through the filter.

_TEST_MESSAGE = b"From: doctor@example.org\nSubject: a test\nContent-Type: text/html\n\n<p>Is the filter working?</p>\n"
_DELIVERY_SECONDS = 10  # What Dovecot allows.
_LATEST, _MIN_TO_FAIL = 20, 5


def _mail_owner(model_path: str, model: Model) -> os.stat_result | None:
    """When root is looking after someone else's mail, the status of something that they own."""
    if os.geteuid():
        return None
    places = [*reversed(model.labelling.stores), *map(str, Path(model_path).absolute().parents)]
    return next((status for place in places if os.path.exists(place) and (status := os.stat(place)).st_uid), None)


def _delivery(tested: str, model: Model, log: MessageLog, sort_log: SortLog) -> Result:
    """Whether the delivery agent really passes mail through `classify`. `tested` tells of the test that has worked."""
    if name := shadowed_recipe():
        return FAILURE, f"in {name}, a rule that delivers all mail comes before nbspam; move the recipe up"
    stamped = _latest_are_stamped(model, log, sort_log)
    if not stamped:
        return OK, f"{tested}; no new mail has been seen yet"
    if any(stamped):
        return OK, f"{tested}; {sum(stamped)} of the latest {len(stamped)} messages have our header"
    remedy = "put the recipe above any rule that delivers, or for hosted mail run `nbspam sort --watch`"
    detail = f"none of the latest {len(stamped)} messages has our header; {remedy}"
    return FAILURE if len(stamped) >= _MIN_TO_FAIL else WARNING, detail


def _test_delivery(command: list[str], owner: os.stat_result | None) -> Result:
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
        return FAILURE, f"{command[0]} does not run {where}: {fault}"
    field, _, rest = done.stdout.partition(b"\n")
    if done.returncode or rest != _TEST_MESSAGE or re.search(rb"reason=(?:\w+-model|error)", field):
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return FAILURE, f"a test message {where} was not judged: {cause}"
    return OK, f"`classify` judged a test message {where}"


def _latest_are_stamped(model: Model, log: MessageLog, sort_log: SortLog) -> list[bool]:
    """Whether each of the latest messages has been judged. Those that `train` has seen come first."""
    stamped = deque((Flag.SEEN_BY_FILTER in record.flags for record in log.arrivals()), _LATEST)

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


def _daemon(path: str) -> Result:
    """Whether the daemon that left its address in this file is running."""
    try:
        with open(path, encoding="ascii") as file:
            address = json.load(file)
        name = address if isinstance(address, str) else f"port {int(address[1])} of {address[0]}"
    except (OSError, ValueError, TypeError, LookupError):
        return WARNING, f"{path} does not say where the daemon listens; delete it, and restart that"
    try:
        if ping(address):
            return OK, f"it answers at {name}"
    except PermissionError:
        return WARNING, f"you may not use its socket, {name}; run doctor as root"
    except OSError:
        pass
    remedy = f"start it, as with `systemctl start nbspam`. If you no longer use a daemon, delete {path}"
    return FAILURE, f"it is not running at {name}, so mail is delivered unjudged; {remedy}"


# Each store that `sort` is meant to keep: can it be read, and is it being sorted?

_JUDGED, _MANY_SPAM = 100, 5
_HOUR, _DAY = 3_600, 86_400
_START = "run `nbspam sort --watch`, or make it a service with `nbspam recipe systemd`"


def _sorted_stores(config: Config) -> list[Configured]:
    """The stores that are set up, or else the learnt ones that are remote or were sorted. Raises SettingsError."""
    if sort_log_of(config.model).is_damaged():
        return []  # Examining them would mend it, and `doctor` changes nothing.
    if config.stores:
        return config.stores
    with suppress(NbspamError):
        inboxes, learnt = sort_log_of(config.model).inboxes(), open_model(config.model).labelling.stores
        local = [
            key for key in learnt if os.path.isdir(key) and any(f"{each}/".startswith(f"{key}/") for each in inboxes)
        ]
        return [Configured(key) for key in learnt if is_imap(key) or key in local]
    return []


def _examine_stores(config: Config, stores: list[Configured]) -> Iterator[Finding]:
    try:
        model = open_model(config.model)
    except ModelError:
        model = None
    for store in stores:
        try:
            yield from _examine_store(store, config, model)
        except NbspamError as fault:
            yield Finding("store", FAILURE, f"{store.address}: {fault}")


def _examine_store(store: Configured, config: Config, model: Model | None) -> Iterator[Finding]:
    log = sort_log_of(config.model)
    if model and is_imap(store.address) and store not in config.stores:
        # Only a store that is set up may be signed in to, so this goes by what `train` last saw there.
        is_current = (log.last_run() or 0) < last_written(config.model)
        unknown_dates = [0] * unfiltered_spam(MessageLog(model)) if is_current else []
        yield Finding("sorting", *_sorting(store, log, unknown_dates, is_stamped=False))
        return
    mailbox = open_mailbox(store.address, config)
    mailbox.connect()
    mailbox.stamp()  # This fails if the inbox cannot be read.
    is_learnt = model is not None and has_learnt(config.model, mailbox.key)
    if not is_learnt:
        yield Finding("store", WARNING, f"{store.address} has not been learnt yet; run `nbspam train`")
    if model is None:
        return
    destinations = Destinations(mailbox, model, store.junk)
    if is_learnt:
        junk = "/".join(destinations.of(SPAM))
        yield Finding("store", OK, f"{store.address} can be read, and its spam goes to {junk}")
    choices = OwnersChoices(model, last_written(config.model), log, mailbox, destinations)
    dates, is_stamped = _unsorted_spam(mailbox, log, choices, Judge(config.model, for_many=True))
    yield Finding("sorting", *_sorting(store, log, dates, is_stamped))


def _unsorted_spam(mailbox: Mailbox, log: SortLog, choices: OwnersChoices, judge: Judge) -> tuple[list[int], bool]:
    """The dates of the latest unread spam that `sort` has yet to move, and whether new mail has our header instead."""
    seen, dates, is_stamped = log.seen(mailbox.key), [], False
    unseen = [entry for entry in mailbox.entries() if entry.fingerprint not in seen and not entry.marks & marks.DELETED]
    for entry in mailbox.fetch(sorted(unseen, key=lambda entry: entry.date)[-_JUDGED:]):
        with suppress(StoreError):
            message = (entry := entry.loaded()).message()
            is_stamped = bool(entry.marks & marks.STAMPED_ON_TOP)
            is_waiting = entry.marks & marks.UNREAD and not (entry.marks & marks.VOUCHED_FOR or is_stamped)
            if is_waiting and judge(entry.data).label == SPAM:
                known_as = identity(message.root)
                if not (log.left(known_as, only_judged=True) or choices.was_moved_back(entry, message, known_as)):
                    dates.append(entry.date)
    return dates, is_stamped


def _sorting(store: Configured, log: SortLog, spam_dates: list[int], is_stamped: bool) -> Result:
    now, last_run, is_watched = time.time(), log.last_run(), log.is_watched()
    state = "`sort` has never run" if last_run is None else f"`sort` last ran {_ago(now - last_run)}"
    state = "`sort --watch` is running" if is_watched else f"no `sort --watch` is running, and {state}"
    if spam_dates:
        waiting = f"{len(spam_dates)} unread spam {'lies' if len(spam_dates) == 1 else 'lie'} in {store.address}"
        is_overdue = 0 < min(spam_dates) < now - _HOUR
        if is_watched and is_overdue:
            return FAILURE, f"{waiting}, though {state}; see what it prints, or run `nbspam sort`"
        if is_watched:
            return OK, f"{state}, and has yet to move {len(spam_dates)} new spam"
        status = FAILURE if is_overdue or len(spam_dates) >= _MANY_SPAM else WARNING
        return status, f"{waiting}: {state}; {_START}"
    if is_stamped and not is_watched:
        return OK, f"new mail in {store.address} is judged as it is delivered"
    if is_watched or (last_run and now - last_run < _DAY):
        return OK, f"no spam is known to be waiting in {store.address}; {state}"
    return WARNING, f"nothing is sorting {store.address}: {state}; {_START}"


def _ago(seconds: float) -> str:
    for length, unit in ((_DAY, "days"), (_HOUR, "hours"), (60, "minutes")):
        if seconds >= 2 * length:
            return f"{int(seconds // length)} {unit} ago"
    return "just now"
