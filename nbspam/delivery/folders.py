"""Where `sort` puts mail, and what it must leave where the owner has put it."""

import math
import os
import time
from collections import Counter
from contextlib import suppress
from functools import cached_property

from nbspam.errors import SettingsError, StoreError
from nbspam.features.extractor import Extractor
from nbspam.features.origin import Origin
from nbspam.features.samples import prepare, route_of
from nbspam.mail.identity import identity
from nbspam.mail.message import Message
from nbspam.model.log import IN_INBOX, UNKNOWN, MessageLog
from nbspam.model.state import Model
from nbspam.scoring.verdict import Scorer, Verdict
from nbspam.settings import SPAM
from nbspam.stores.imap.store import ImapMailbox
from nbspam.stores.login import Login, is_imap
from nbspam.stores.maildir_mailbox import MaildirMailbox
from nbspam.stores.marks import DELETED
from nbspam.stores.roles import JUNK, SENT, SKIP, Names, likeliest_folder, name_parts, plain_name, purpose_of, role_of
from nbspam.stores.sort_log import SortLog
from nbspam.stores.sources import store_at
from nbspam.stores.store import Cache, Entry, Mailbox, readable_messages
from nbspam.training.moves import History, SortedMail, covered_stores, fingerprint_in, is_same_delivery

# Which folder each class's mail is moved to.


def open_mailbox(address: str, login: Login, cache: Cache | None = None, seconds: float = math.inf) -> Mailbox:
    """Return the mailbox, not yet connected. `seconds` is how long a run may spend on a server's older mail."""
    if is_imap(address):
        return ImapMailbox(address, login, cache or Cache(), seconds)
    return MaildirMailbox(address)


class Destinations:
    """The folder of a mailbox that each class's mail is moved to. `junk` names the one for spam."""

    def __init__(self, mailbox: Mailbox, model: Model, junk: str | None) -> None:
        self._mailbox, self._model, self._uses = mailbox, model, mailbox.folders()
        self._special = {names: use for names, use in self._uses.items() if use}
        self._chosen = {SPAM: self._named(junk) if junk else self._best(SPAM) or (JUNK,)}
        if not junk and self.exists(SPAM) and not mailbox.is_surely_own(self._chosen[SPAM]):
            del self._uses[self._chosen[SPAM]]  # It may be a shared folder, so the owner gets one of their own.
        if self._role(self._chosen[SPAM]) not in (SPAM, SKIP):
            name = "/".join(self._chosen[SPAM])
            raise SettingsError(f"`train` would take {name} for good mail; first train with --role '{name}=spam'")

    def of(self, label: str) -> Names:
        """The folder may not exist yet."""
        if label not in self._chosen:
            home = self._named(self._model.folders.get(label, label))
            self._chosen[label] = home if home in self._uses else self._best(label) or home
        return self._chosen[label]

    def exists(self, label: str) -> bool:
        return self.of(label) in self._uses

    def make(self, label: str) -> Names:
        if not self.exists(label):
            self._chosen[label] = self._mailbox.create(self.of(label))
            self._uses[self._chosen[label]] = ""
        return self._chosen[label]

    def _role(self, folder: Names) -> str | None:
        return role_of(folder, self._model.labelling.roles, self._special)

    def _best(self, label: str) -> Names | None:
        own = [folder for folder in self._uses if self._role(folder) == label and self._mailbox.is_surely_own(folder)]
        return likeliest_folder(label, own, self._model.labelling.roles, self._special)

    def _named(self, path: str) -> Names:
        """The folder with this name. Outer folders may be left out of it, unless they have a role, as Trash has."""
        names = tuple(name for level in path.split("/") for name in name_parts(level))
        if not (wanted := plain_name(names)) or not path.isprintable():
            raise StoreError(f"{path!r} is not a folder that mail can be moved to; give a name such as Junk")
        found = [
            folder
            for folder in self._uses
            if f"/{plain_name(folder)}".endswith(f"/{wanted}")
            and not self._role(folder[: -1 - wanted.count("/")])
            and (self._mailbox.is_surely_own(folder) or len(folder) == len(names))
        ]
        if found:
            return min(found, key=len)
        return names[1:] if names[0].lower() == "inbox" else names


# What is known of the owner's own choices, which `sort` must not undo.

# Older mail in Sent can wait for `train`.
_SENT_SECONDS, _MAX_SENT = 7 * 86_400, 200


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
        return bool(record and record.is_owners_word() and record.label != label)

    def with_sent_mail(self, verdict: Verdict, message: Message) -> Verdict:
        """The verdict, given what the owner has sent since `train` last looked. A bounce comes within seconds."""
        if verdict.label != SPAM or not self._has_read_new_sent_mail or not self._model.tie(Origin(message)):
            return verdict
        return Scorer(self._model).verdict(Extractor(self._model.kind.feature_spec).vector(message))

    @cached_property
    def _has_read_new_sent_mail(self) -> bool:
        """Add what is new in Sent to the model, in memory only, and say whether there was any."""
        recent, messages = time.time() - _SENT_SECONDS, []
        for folder, use in self._mailbox.folders().items():
            if purpose_of([use] if use else folder) == SENT:
                new = [
                    entry._replace(is_header_only=True)
                    for entry in self._mailbox.entries(folder)
                    if entry.date > recent and fingerprint_in(SKIP, entry.fingerprint) not in self._log.by_fingerprint
                ]
                messages += [message for _, message in readable_messages(self._mailbox.fetch(new[-_MAX_SENT:]))]
        return self._model.note_sent(prepare(Extractor(self._model.kind.feature_spec), messages), is_news=True)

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
        """The routes of a message's copies in Junk. What `train` has not seen is read only if it has such a date."""
        routes, unseen = Counter[int](), []
        for entry in self._junk:
            seen_as, sighting = self._log.by_fingerprint.get(fingerprint_in(SPAM, entry.fingerprint), (None, None))
            if sighting is None and entry.date in dates:
                unseen.append(entry)
            elif sighting is not None and seen_as == known_as:
                routes[sighting.route] += 1
        for _, message in readable_messages(self._mailbox.fetch(unseen)):
            if identity(message.root) == known_as:
                routes[route_of(message.headers)] += 1
        return routes

    def _is_of_this_mailbox(self, key: str) -> bool:
        if key.startswith(os.path.realpath(self._mailbox.address) + "/"):
            return True
        with suppress(StoreError):
            return store_at(key).holds(self._mailbox.key)
        return False
