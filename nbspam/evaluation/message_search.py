"""Finding the message that `explain` is asked about."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from nbspam.errors import StoreError
from nbspam.mail.identity import identity, short_id
from nbspam.mail.message import Message
from nbspam.model.log import MessageLog
from nbspam.model.state import Model
from nbspam.settings import HAM, SPAM
from nbspam.stores.downloads import Item
from nbspam.stores.imap.address import is_imap, parse_address
from nbspam.stores.login import Login
from nbspam.stores.maildir import maildir_name
from nbspam.stores.roles import SENT, SKIP
from nbspam.stores.sort_log import Delivery, SortLog
from nbspam.stores.sources import Folder, Source, Sources
from nbspam.stores.store import Entry
from nbspam.training.sorted_mail import fingerprint_in

_FETCHED_AT_ONCE = 200
_Match = tuple[tuple[int, int, bool], Entry, Folder]  # The newest is the greatest by the first of these.

is_short_id = re.compile(r"[0-9a-f]{8}").fullmatch


class Found(NamedTuple):
    location: str
    data: bytes


def find(text: str, addresses: Sequence[str], model: Model, login: Login) -> Found:
    """The newest message with this ID, or else whose Message-ID, sender or subject has the text. Sent is left out."""
    sources = Sources(list(map(Source, addresses)), login=login, forgiving=len(addresses) > 1)
    sources.recall(model.labelling.roles, model.labelling.paths, model.labelling.by_folder)
    listed = _listed(sources)
    found = _by_id(text, listed, MessageLog(model)) if is_short_id(text) else None
    if found := found or _newest(listed, lambda message: _has_text(message, text), is_header_enough=True):
        return found
    if sources.failures:
        raise next(iter(sources.failures.values()))
    raise StoreError(f"no message in {' or '.join(addresses)} has {text!r} as its ID, or in its sender or subject")


def moved_from(location: str, sort_log: SortLog) -> str | None:
    """The ID of the message that `sort` has moved away from this place in an inbox."""
    if is_imap(location):
        address = parse_address(location)
        start = f"{address.uid_validity}\0{address.uid}\0"
    else:
        start = maildir_name(os.path.basename(location))[0] + " "
    moves = (
        move for own in sort_log.moves().values() for move in own if move.fingerprint.startswith(os.fsencode(start))
    )
    return next((short_id(Delivery.parse(move.delivery).identity) for move in moves), None)


def _listed(sources: Sources) -> list[Item]:
    """Nothing is downloaded yet."""
    listed = []

    def note(entry: Entry, folder: Folder) -> bool:
        if folder.purpose != SENT and not entry.problem:
            listed.append((entry, folder))
        return False

    list(sources.entries(note))
    return listed


def _by_id(wanted: str, listed: list[Item], log: MessageLog) -> Found | None:
    """Only what `train` has not seen need be opened, and a message that was junked is the likeliest."""
    known: list[Item] = []
    junked: list[Item] = []
    others: list[Item] = []
    for entry, folder in listed:
        if seen := log.by_fingerprint.get(fingerprint_in(folder.label, entry.fingerprint)):
            known += [(entry, folder)] if short_id(seen[0]) == wanted else []
        else:
            (others if folder.label in (SKIP, HAM) else junked).append((entry, folder))
    for candidates in (known, junked, others):
        if found := _newest(candidates, lambda message: short_id(identity(message.root)) == wanted):
            return found
    return None


def _has_text(message: Message, text: str) -> bool:
    fields = message.subject, message.headers.text(b"from"), message.headers.text(b"message-id")
    return any(" ".join(text.casefold().split()) in " ".join(field.casefold().split()) for field in fields)


def _newest(listed: list[Item], matches: Callable[[Message], bool], is_header_enough: bool = False) -> Found | None:
    found: list[_Match] = []
    for _, items in groupby(listed, key=lambda item: item[1].store.key):
        found += _matches_in(list(items), matches, is_header_enough)
    if not found:
        return None
    _, entry, folder = max(found, key=lambda each: each[0])
    [whole] = folder.store.fetch([entry])
    return Found(entry.location, whole.loaded().data)


def _matches_in(items: list[Item], matches: Callable[[Message], bool], is_header_enough: bool) -> Iterator[_Match]:
    """Those of one store. A server is asked for its newest mail first, and only until one is found."""
    store = items[0][1].store
    items.sort(key=lambda item: -item[0].date)
    for start in range(0, len(items), _FETCHED_AT_ONCE):
        batch, has_found = sorted(items[start : start + _FETCHED_AT_ONCE], key=lambda item: item[0].folder), False
        fetched = store.fetch([entry._replace(is_header_only=is_header_enough) for entry, _ in batch])
        for (entry, folder), read in zip(batch, fetched, strict=True):
            with suppress(StoreError):
                if matches(message := read.message()):
                    has_found = True
                    yield (message.arrival() or entry.date, entry.date, folder.label == SPAM), entry, folder
        if has_found and store.is_remote:
            return
