"""What `doctor` finds of each store that `sort` is meant to keep: can it be read, and is it being sorted?"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter

from nbspam.delivery.folders import Destinations, OwnersChoices, open_mailbox
from nbspam.delivery.judge import Judge
from nbspam.errors import ModelError, NbspamError, StoreError
from nbspam.mail.identity import identity
from nbspam.model.file import last_written, open_model
from nbspam.model.log import MessageLog
from nbspam.model.state import Model
from nbspam.scoring.figures import unfiltered_spam
from nbspam.settings import SPAM
from nbspam.setup.config import Config, Configured
from nbspam.setup.doctor import FAILURE, OK, WARNING, Finding
from nbspam.stores import marks
from nbspam.stores.login import is_imap
from nbspam.stores.sort_log import SortLog
from nbspam.stores.store import Mailbox
from nbspam.training.moves import sort_log_of
from nbspam.training.stages import has_learnt

_JUDGED, _MANY_SPAM = 100, 5
_HOUR, _DAY = 3_600, 86_400
_START = "run `nbspam sort --watch`, or make it a service with `nbspam recipe systemd`"


def sorted_stores(config: Config) -> list[Configured]:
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


def examine_stores(config: Config, stores: list[Configured]) -> Iterator[Finding]:
    try:
        model = open_model(config.model)
    except ModelError:
        model = None
    for store in stores:
        try:
            yield from _findings(store, config, model)
        except NbspamError as fault:
            yield Finding("store", FAILURE, f"{store.address}: {fault}")


def _findings(store: Configured, config: Config, model: Model | None) -> Iterator[Finding]:
    log = sort_log_of(config.model)
    if model and is_imap(store.address) and store not in config.stores:
        # Only a store that is set up may be signed in to, so this goes by what `train` last saw there.
        is_current = (log.last_run() or 0) < last_written(config.model)
        unknown_dates = [0] * unfiltered_spam(MessageLog(model)) if is_current else []
        yield _sorting(store, log, unknown_dates, is_stamped=False)
        return
    mailbox = open_mailbox(store.address, config)
    mailbox.connect()
    mailbox.stamp()  # This fails if the inbox cannot be read.
    if model is None or not has_learnt(config.model, mailbox.key):
        yield Finding("store", WARNING, f"{store.address} has not been learnt yet; run `nbspam train`")
    if model is None:
        return
    destinations = Destinations(mailbox, model, store.junk)
    if has_learnt(config.model, mailbox.key):
        junk = "/".join(destinations.of(SPAM))
        yield Finding("store", OK, f"{store.address} can be read, and its spam goes to {junk}")
    choices = OwnersChoices(model, last_written(config.model), log, mailbox, destinations)
    yield _sorting(store, log, *_unsorted_spam(mailbox, log, choices, Judge(config.model, for_many=True)))


def _unsorted_spam(mailbox: Mailbox, log: SortLog, choices: OwnersChoices, judge: Judge) -> tuple[list[int], bool]:
    """The dates of the latest unread spam that `sort` has yet to move, and whether new mail has our header instead."""
    seen, dates, is_stamped = log.seen(mailbox.key), [], False
    unseen = [entry for entry in mailbox.entries() if entry.fingerprint not in seen and not entry.marks & marks.DELETED]
    for entry in mailbox.fetch(sorted(unseen, key=attrgetter("date"))[-_JUDGED:]):
        with suppress(StoreError):
            message = (entry := entry.loaded()).message()
            is_stamped = bool(entry.marks & marks.STAMPED_ON_TOP)
            is_waiting = entry.marks & marks.UNREAD and not (entry.marks & marks.VOUCHED_FOR or is_stamped)
            if is_waiting and judge(entry.data).label == SPAM:
                known_as = identity(message.root)
                if not (log.left(known_as, only_judged=True) or choices.was_moved_back(entry, message, known_as)):
                    dates.append(entry.date)
    return dates, is_stamped


def _sorting(store: Configured, log: SortLog, spam_dates: list[int], is_stamped: bool) -> Finding:
    now, last_run, is_watched = time.time(), log.last_run(), log.is_watched()
    state = "`sort` has never run" if last_run is None else f"`sort` last ran {_ago(now - last_run)}"
    state = "`sort --watch` is running" if is_watched else f"no `sort --watch` is running, and {state}"
    if spam_dates:
        waiting = f"{len(spam_dates)} unread spam {'lies' if len(spam_dates) == 1 else 'lie'} in {store.address}"
        is_overdue = 0 < min(spam_dates) < now - _HOUR
        if is_watched and is_overdue:
            return Finding("sorting", FAILURE, f"{waiting}, though {state}; see what it prints, or run `nbspam sort`")
        if is_watched:
            return Finding("sorting", OK, f"{state}, and has yet to move {len(spam_dates)} new spam")
        status = FAILURE if is_overdue or len(spam_dates) >= _MANY_SPAM else WARNING
        return Finding("sorting", status, f"{waiting}: {state}; {_START}")
    if is_stamped and not is_watched:
        return Finding("sorting", OK, f"new mail in {store.address} is judged as it is delivered")
    if is_watched or (last_run and now - last_run < _DAY):
        return Finding("sorting", OK, f"no spam is known to be waiting in {store.address}; {state}")
    return Finding("sorting", WARNING, f"nothing is sorting {store.address}: {state}; {_START}")


def _ago(seconds: float) -> str:
    for length, unit in ((_DAY, "days"), (_HOUR, "hours"), (60, "minutes")):
        if seconds >= 2 * length:
            return f"{int(seconds // length)} {unit} ago"
    return "just now"
