"""What is known of the owner's own choices, which `sort` must not undo."""

import os
from collections import Counter
from contextlib import suppress
from functools import cached_property

from nbspam.delivery.sorting.destinations import Destinations
from nbspam.errors import StoreError
from nbspam.features.samples import route_of
from nbspam.mail.identity import identity
from nbspam.mail.message import Message
from nbspam.model.log import IN_INBOX, UNKNOWN, WEAK, MessageLog
from nbspam.model.state import Model
from nbspam.settings import SPAM
from nbspam.stores.mailbox import Mailbox
from nbspam.stores.marks import DELETED
from nbspam.stores.registry import store_at
from nbspam.stores.sort_log import SortLog
from nbspam.stores.store import Entry
from nbspam.training.moves import History, covered_stores, is_same_delivery
from nbspam.training.sorted_mail import SortedMail, fingerprint_in


class OwnersChoices:
    def __init__(
        self, model: Model, last_written: int, sort_log: SortLog, mailbox: Mailbox, destinations: Destinations
    ) -> None:
        self._model, self._last_written, self._mailbox, self._destinations = model, last_written, mailbox, destinations
        self._sorted = SortedMail(sort_log)

    def was_moved_back(self, entry: Entry, message: Message, known_as: int) -> bool:
        """Whether a message is in the inbox because it has left another folder, and not as a second delivery."""
        route = route_of(message.headers)
        elsewhere = [
            earlier
            for earlier in self._history.earlier(known_as, message.arrival)
            if not earlier.place & IN_INBOX and is_same_delivery(earlier, route, entry.date, entry.marks)
        ]
        if not elsewhere:
            return False
        in_junk = self._routes_in_junk(known_as, {earlier.date for earlier in elsewhere})
        return len(elsewhere) > in_junk[route] + in_junk[UNKNOWN]

    def contradict(self, known_as: int, label: str) -> bool:
        """Whether the owner has given the message another class."""
        record = self._log.records.get(known_as)
        return bool(record and record.label not in ("", label) and not record.flags & WEAK)

    @cached_property
    def _log(self) -> MessageLog:
        return MessageLog(self._model)

    @cached_property
    def _history(self) -> History:
        labelling = self._model.labelling
        stores = covered_stores([*labelling.stores, *labelling.paths], self._is_of_this_mailbox)
        return History(self._log, self._sorted, stores, self._mailbox.may_be, self._last_written)

    @cached_property
    def _junk(self) -> list[Entry]:
        entries = self._mailbox.entries(self._destinations.of(SPAM)) if self._destinations.exists(SPAM) else []
        return [entry for entry in entries if not entry.marks & DELETED]

    def _routes_in_junk(self, known_as: int, dates: set[int]) -> Counter[int]:
        """Those of a message's copies there. What `train` has not seen is read only if it has one of these dates."""
        routes, unseen = Counter[int](), []
        for entry in self._junk:
            seen_as, sighting = self._log.by_fingerprint.get(fingerprint_in(SPAM, entry.fingerprint), (None, None))
            if sighting is None:
                unseen.append(entry)
            elif seen_as == known_as:
                routes[sighting.route] += 1
        for entry in self._mailbox.fetch([entry for entry in unseen if entry.date in dates]):
            with suppress(StoreError):
                if identity((message := entry.message()).root) == known_as:
                    routes[route_of(message.headers)] += 1
        return routes

    def _is_of_this_mailbox(self, key: str) -> bool:
        if key.startswith(os.path.realpath(self._mailbox.address) + "/"):
            return True
        with suppress(StoreError):
            return store_at(key).holds(self._mailbox.key)
        return False
