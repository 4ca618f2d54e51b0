"""The list of checks, and those of the model itself."""

import os
import stat
import time
from collections.abc import Iterator

from nbspam.delivery.doctor.daemon import daemon
from nbspam.delivery.doctor.delivery import delivery, mail_owner, test_delivery
from nbspam.delivery.doctor.finding import FAILURE, OK, WARNING, Finding
from nbspam.errors import DAMAGE_REMEDY, ModelError
from nbspam.features.libraries import library_versions
from nbspam.kinds.built_in import starter_path
from nbspam.model.file import read_model
from nbspam.model.log import DISPUTED, WEAK, MessageLog
from nbspam.model.state import Model
from nbspam.model.writing import SPARE, beside, check_writable, sound_content, torn_end
from nbspam.scoring.figures import caught_before, has_judged_lately, in_training, in_words, lately, unfiltered_spam
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import MIN_MESSAGES, SPAM
from nbspam.training.sorted_mail import sort_log_of

_STALE_DAYS = 90
_LOPSIDED = 20
_MIN_SPAM_TO_JUDGE = 30
# A catch fails if all of its interval is below the first, or this far below all of the earlier catch's.
_POOR_CATCH, _FALL = 0.5, 0.1
_FAR_OVER_BUDGET = 2
_MANY_RESCUES, _MANY_UNFILTERED = 3, 5


def examine(path: str, from_environment: bool, command: list[str], is_sorted: bool = False) -> Iterator[Finding]:
    """`is_sorted` says that `sort` is meant to judge the mail, so that it has no header."""
    try:
        model = read_model(path)
        log = MessageLog(model)
    except ModelError as fault:
        yield Finding("model", FAILURE, str(fault))
        return
    owner = mail_owner(path, model)
    if path == starter_path():
        yield Finding("model", WARNING, "the starter model knows nothing of your mail; train your own")
    else:
        note = "; it comes from NBSPAM_MODEL, which delivery agents do not pass on, so recipes need --model"
        yield Finding("model", OK, f"{path}, {model.settings.kind}{note * from_environment}")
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
    if is_damaged := (sort_log := sort_log_of(path)).is_damaged():
        yield Finding("sort log", FAILURE, f"{sort_log.path} is damaged; {DAMAGE_REMEDY}")
    yield test if test.status != OK or served or is_sorted or is_damaged else delivery(test, model, log, sort_log)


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
        return Finding("catch", OK, "`train` has not yet seen mail that the filter has judged")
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
    good = [record for record in log.records.values() if record.label not in (SPAM, "") and not record.flags & WEAK]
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
