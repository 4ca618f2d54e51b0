"""Whether mail really passes through the filter."""

import os
import re
import subprocess
from collections import deque
from contextlib import suppress
from pathlib import Path

from nbspam.delivery.doctor.finding import FAILURE, OK, WARNING, Finding
from nbspam.errors import StoreError
from nbspam.mail.identity import identity
from nbspam.model.log import ARRIVED, STAMPED, MessageLog
from nbspam.model.state import Model
from nbspam.settings import HAM
from nbspam.stores import marks
from nbspam.stores.sort_log import SortLog
from nbspam.stores.sources import Folder, Source, Sources
from nbspam.stores.store import Entry
from nbspam.training.sorted_mail import fingerprint_in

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
    places = [*_stores(model)[::-1], *map(str, Path(model_path).absolute().parents)]
    return next((status for place in places if os.path.exists(place) and (status := os.stat(place)).st_uid), None)


def delivery(test: Finding, model: Model, log: MessageLog, sort_log: SortLog) -> Finding:
    """For mail that a delivery agent is meant to pass through `classify`, once the `test` has worked."""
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


def _stores(model: Model) -> list[str]:
    """Format 1 did not say where the mail is."""
    return model.labelling.stores or ([os.path.expanduser("~/Maildir")] if model.stored_format == 1 else [])


def _latest_are_stamped(model: Model, log: MessageLog, sort_log: SortLog) -> list[bool]:
    """Of the mail that has come since the first training: what `train` has seen, and then what it has not."""
    stamped = deque(
        (bool(record.flags & STAMPED) for record in log.records.values() if record.flags & ARRIVED), _LATEST
    )

    def is_new(entry: Entry, folder: Folder) -> bool:
        is_known = fingerprint_in(HAM, entry.fingerprint) in log.by_fingerprint
        return folder.is_inbox and not entry.problem and not is_known

    # A server is not asked: that would need the network and a password.
    for address in filter(os.path.exists, _stores(model)[-1:]):
        with suppress(StoreError):
            for entry, _ in deque(Sources([Source(address)]).entries(is_new), _LATEST):
                with suppress(StoreError):
                    message = (entry := entry.loaded()).message()
                    if (known_as := identity(message.root)) not in log.records:
                        was_sorted = bool(sort_log.left(known_as))
                        stamped.append(was_sorted or bool(entry.marks & marks.STAMPED))
    return list(stamped)
