"""Going through the stores for `train`, opening only the messages that something has happened to."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from nbspam.bulk import Workers, read_samples
from nbspam.features.samples import Sample
from nbspam.model.log import MARKED_GOOD, NO_MESSAGE, UNKNOWN, MessageLog, Record, Sighting
from nbspam.model.state import Model
from nbspam.settings import HAM, SPAM
from nbspam.stores import marks as mark
from nbspam.stores.roles import SENT, SKIP
from nbspam.stores.sources import Folder, Sources
from nbspam.stores.store import Entry, Store
from nbspam.training.moves import DEFAULT_PLACES, Copy, History, SortedMail, covered_stores, fingerprint_in, whereabouts


class Survey:
    """What one run finds in the stores. `revisit` has the identities of the known messages that `read_again` opens."""

    def __init__(
        self, sources: Sources, model: Model, log: MessageLog, workers: Workers, revisit: set[int], last_written: int
    ) -> None:
        self.copies: dict[int, list[Copy]] = defaultdict(list)  # By identity.
        self.samples: dict[int, Sample] = {}  # By identity, for the messages that were opened.
        self.sent: list[Sample] = []  # What is new in Sent.
        self.sent_sightings: list[Sighting] = []  # Of everything in Sent, new or not.
        self.names: list[bytes] = []  # Of the samples' features.
        self.revisit, self.sorted_mail = revisit, SortedMail(sources.sort_log)
        self._sources, self._model, self._log, self._workers = sources, model, log, workers
        self._last_written = last_written
        self._unread = 0  # `_is_wanted` counts up as it asks for entries, and the loop below counts down as they come.
        self._passed_over: dict[int, tuple[Entry, Folder]] = {}
        self._has_news = False
        for sample, entry, folder in self._read(sources.entries(self._is_wanted)):
            self._unread -= 1
            sighting = _sighting(fingerprint_in(folder.label, entry.fingerprint), entry, folder, sample.route)
            if folder.purpose == SENT:
                self.sent.append(sample)
                self.sent_sightings.append(sighting)
            else:
                self.copies[sample.identity].append(Copy(sighting, folder, entry.location, sample.marks))
                self.samples.setdefault(sample.identity, sample)
        # A message that was not found is known to have left only if each entry was read, or else found to be
        # unreadable or deleted.
        self.is_complete = self._unread <= sum(folder.unreadable + folder.deleted for folder in sources.folders)
        self.is_complete &= not sources.was_cut_short()

    def has_news(self) -> bool:
        """Whether there is anything to write. Mail that has only left the inbox or an ordinary folder can wait."""
        if self._has_news or self.samples or self.sent:
            return True
        stores = self.history(self._log).stores
        return self.is_complete and any(
            not (old.is_gone or old.place & DEFAULT_PLACES)
            and old.store in stores
            and all(not old.is_at(copy.sighting) for copy in self.copies.get(identity, ()))
            for identity, sightings in self._log.sightings.items()
            if identity != NO_MESSAGE
            for old in sightings
            if old.folder != UNKNOWN
        )

    def read_again(self) -> None:
        """Add the samples of the messages to revisit."""
        if items := [item for identity, item in self._passed_over.items() if identity not in self.samples]:
            for sample, _, _ in self._read(self._sources.again(items)):
                self.samples[sample.identity] = sample

    def is_known(self, store: Store) -> bool:
        return store.key in self._sources.known_keys

    def history(self, log: MessageLog) -> History:
        keys = self._sources.stores.keys()
        known = [*self._sources.known_keys, *keys]
        stores = covered_stores(known, lambda key: f"{key}/".startswith(tuple(f"{outer}/" for outer in keys)))
        return History(log, self.sorted_mail, stores, self.holds, self._last_written)

    def holds(self, inbox: str) -> bool:
        return any(store.holds(inbox) for store, _ in self._sources.stores.values())

    def arrival_of(self, identity: int) -> Callable[[], int]:
        return lambda: self.samples[identity].arrival if identity in self.samples else 0

    def count_in(self, label: str) -> int:
        return sum(folder.messages for folder in self._sources.folders if folder.label == label)

    def _read(self, entries: Iterable[tuple[Entry, Folder]]) -> Iterable[tuple[Sample, Entry, Folder]]:
        return read_samples(self._sources, self._model.kind.feature_spec, self._workers, self.names.append, entries)

    def _is_wanted(self, entry: Entry, folder: Folder) -> bool:
        if folder.label == SKIP and folder.purpose != SENT:
            return False
        is_known = self._note_if_known(entry, folder)
        self._unread += not is_known
        return not is_known

    def _note_if_known(self, entry: Entry, folder: Folder) -> bool:
        """Note its copy without opening it, unless its label may have to change."""
        fingerprint = fingerprint_in(folder.label, entry.fingerprint)
        identity, earlier = self._log.by_fingerprint.get(fingerprint, (None, None))
        if identity is None or earlier is None:
            return False
        sighting = _sighting(fingerprint, entry, folder, earlier.route)
        if identity == NO_MESSAGE:
            self.sent_sightings.append(sighting)
            return True
        record = self._log.records.get(identity)
        if record is None or self.sorted_mail.is_back(entry.fingerprint):
            return False
        # Most copies are exactly as they were, which is quick to see.
        has_stayed = sighting == earlier or any(
            old.is_at(sighting) and not old.is_gone for old in self._log.sightings[identity]
        )
        if (not has_stayed and record.label != folder.label) or _may_change_label(record, folder, entry.marks):
            return False
        self._has_news = self._has_news or not has_stayed
        self.copies[identity].append(Copy(sighting, folder, entry.location, entry.marks))
        if identity in self.revisit:
            self._passed_over[identity] = entry, folder
        return True


def _sighting(fingerprint: int, entry: Entry, folder: Folder, route: int) -> Sighting:
    date = min(max(entry.date, 0), 2**32 - 1)
    return Sighting(fingerprint, *whereabouts(folder), route, date)


def _may_change_label(record: Record, folder: Folder, marks: int) -> bool:
    if not marks & (mark.VALUED | mark.JUNK) or record.is_owners_word():
        return False
    if marks & mark.VALUED and not record.places & MARKED_GOOD:
        return folder.label not in (SPAM, record.label)
    return bool(marks & mark.JUNK) and folder.by_default and record.label == HAM
