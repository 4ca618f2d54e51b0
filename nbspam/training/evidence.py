"""The rules for which label each message gets, and whether that is the owner's word or only a guess.

The owner speaks in three ways: by moving a message, by naming its class, and by answering or flagging it. Where a
message merely lies gives a guess, which never outranks their word. docs/training.md has the rules as a table.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from nbspam.features.samples import Sample
from nbspam.model.log import (
    IN_INBOX,
    IN_SPAM_FOLDER,
    MARKED_GOOD,
    MARKED_JUNK,
    SET_ASIDE,
    UNKNOWN,
    Flag,
    MessageLog,
    Record,
)
from nbspam.model.state import Model
from nbspam.scoring.verdict import Scorer, training_shortfall
from nbspam.settings import HAM, SPAM
from nbspam.stores import marks as mark
from nbspam.stores.sources import Folder
from nbspam.training.message_learner import MAX_BY_HAND
from nbspam.training.moves import DEFAULT_PLACES, Changes, Copy, ObservedMove, folder_sizes, whereabouts
from nbspam.training.survey import Survey

GUESS, MARKED, NAMED, MOVED = range(4)  # The grounds for a label, from the weakest.
MIN_TO_JUDGE_FOLDER, _MIN_TO_BE_RENAMED = 10, 3
# Moving most of Junk to the inbox is a rescue only up to this many messages.
_MAX_RESCUED_AT_ONCE = 50
# If more of the filter's spam lies outside Junk than both this number and this share, it was not rescued: the owner
# has no recipe that files it.
_MAX_RESCUED, _MAX_RESCUED_SHARE = 3, 0.2
# A header that we wrote has about the score that the model gives now. Any `learn` since then has moved that a little.
_SCORE_TOLERANCE = 0.5


class Decision(NamedTuple):
    label: str  # SET_ASIDE if it is to be learnt as nothing.
    grounds: int
    folder: Folder
    is_correction: bool = False  # Whether the owner has moved it into Junk or out of it.
    may_block: bool = False  # Whether it was seen in another folder before, so that surely no filter put it in Junk.

    @property
    def is_weak(self) -> bool:
        return self.grounds == GUESS


class Evidence:
    """Decides the labels for one run of `train`. It must be made before that run changes the model."""

    def __init__(self, model: Model, log: MessageLog, survey: Survey) -> None:
        self._model, self._records, self._survey = model, log.records, survey
        self.history = survey.history(log)
        # Only for the messages that something may have happened to, which are few in most runs.
        self.changes = {
            identity: self.history.changes(identity, copies, survey.arrival_of(identity))
            for identity, copies in survey.copies.items()
            if identity in survey.samples or not self.history.is_as_it_was(identity, copies)
        }
        moves = [move for changes in self.changes.values() for move in changes.moves]
        self._filed = Counter(move.copy.folder for move in moves if move.source.place == IN_INBOX)
        self._cleared_into = _cleared_into(moves, folder_sizes(log.sightings), survey.count_in(SPAM))

    def decisions(self) -> dict[int, Decision]:
        """The decision for each message that is new, or that something has happened to, by identity."""
        found = {}
        for identity, changes in self.changes.items():
            record = self._records.get(identity)
            candidates = [*self._owners_words(identity, record, changes)] or [*self._guesses(identity, record)]
            if candidates:
                found[identity] = min(candidates, key=_rank)
        return found

    def owners_last_words(self) -> dict[int, Decision]:
        """The label that the owner last gave to each message that was found, so that a rebuild can keep it."""
        found = {}
        for identity, changes in self.changes.items():
            record = self._records.get(identity)
            if words := list(self._owners_words(identity, record, changes)):
                found[identity] = min(words, key=_rank)
            elif record and record.label in (HAM, SPAM) and _is_surely_owners_word(record):
                found[identity] = Decision(record.label, NAMED, self._survey.copies[identity][0].folder)
        return found

    def second_thoughts(self) -> dict[int, Decision]:
        """Decide again on some mail that was guessed to be ham or set aside, now that the model is learning more."""
        found = {}
        for identity in self._survey.revisit & self._survey.samples.keys():
            record, copies = self._records.get(identity), self._survey.copies[identity]
            if record and _is_guessed_ham_or_set_aside(record) and all(copy.folder.by_default for copy in copies):
                found[identity] = self._guess_at_ham(identity, copies[0])
        return found

    # The owner's word

    def _owners_words(self, identity: int, record: Record | None, changes: Changes) -> Iterator[Decision]:
        places = record.places if record else 0
        for move in changes.moves:
            if move.source.folder == move.copy.sighting.folder and move.source.place != move.copy.sighting.place:
                # It is the folder that has been given another role.
                yield Decision(move.copy.folder.label, NAMED, move.copy.folder)
            elif move.copy.folder.is_given and self._is_new_store(move):
                # Such as a table's row whose label has been corrected, which says nothing of a sender.
                yield Decision(move.copy.folder.label, NAMED, move.copy.folder)
            elif label := self._meaning_of(identity, record, move):
                is_correction = (move.source.place == IN_SPAM_FOLDER) != (label == SPAM)
                yield Decision(label, MOVED, move.copy.folder, is_correction, may_block=True)
        for copy in changes.arrivals:
            if self._is_named(identity, copy) and copy.sighting.place & ~places:
                yield Decision(copy.folder.label, NAMED, copy.folder)
            elif not places and (label := self._moved_since_delivery(identity, record, copy)):
                yield Decision(label, MOVED, copy.folder, is_correction=True)
        if (record and record.is_owners_word()) or places & MARKED_GOOD:
            return
        # An answer or a flag that it was given in Junk comes along when Junk is renamed.
        from_junk = [move.copy for move in changes.moves if move.source.place == IN_SPAM_FOLDER]
        for copy in self._survey.copies[identity]:
            if self._is_valued(identity, copy) and copy.folder.label != SPAM and copy not in from_junk:
                yield Decision(copy.folder.label, MARKED, copy.folder)

    def _is_valued(self, identity: int, copy: Copy) -> bool:
        """Whether the owner has flagged or answered it. A vacation reply or a request to unsubscribe is no answer."""
        sample = self._survey.samples.get(identity)
        if copy.marks & mark.VALUED == mark.ANSWERED and sample:
            return not self._model.conversations.was_declined(sample)
        return bool(copy.marks & mark.VALUED)

    def _meaning_of(self, identity: int, record: Record | None, move: ObservedMove) -> str | None:
        """The class that the owner has given a message by this move, if it was theirs and can mean only that."""
        source, copy = move
        folder = copy.folder
        if self._survey.sorted_mail.has_put(identity, folder, copy.sighting) or _is_by_clients_filter(record, copy):
            return None
        if folder.is_given:
            return folder.label
        if not source.place & DEFAULT_PLACES:
            is_deleted = folder.is_archive and folder.store.archives_deleted_mail
            is_undone = (not record or Flag.WEAK in record.flags) and self._survey.sorted_mail.has_undone(identity)
            is_ambiguous = is_deleted or self._is_new_store(move) or folder in self._cleared_into
            return None if is_undone or is_ambiguous else folder.label
        if not folder.by_default:
            return folder.label
        # Rules file unread mail, and many people archive whatever they are done with.
        is_filed = source.place == IN_INBOX and not (folder.is_inbox or folder.is_archive)
        is_by_hand = self._filed[folder] <= MAX_BY_HAND and not copy.marks & mark.UNREAD
        return HAM if is_filed and is_by_hand and (not record or _is_guessed_ham_or_set_aside(record)) else None

    def _is_new_store(self, move: ObservedMove) -> bool:
        """Whether the copy is in a store that is read for the first time, where it may have lain all along."""
        return move.source.store != UNKNOWN and not self._survey.is_known(move.copy.folder.store)

    def _is_named(self, identity: int, copy: Copy) -> bool:
        """Whether it is under a path that the owner has given a class, or in a folder with a name such as Not spam."""
        folder = copy.folder
        if self._survey.is_known(folder.store) and self._is_filed_by_filter(identity, copy):
            return False
        return folder.is_given or (folder.label == HAM and not folder.by_default)

    def _is_filed_by_filter(self, identity: int, copy: Copy) -> bool:
        is_junked = copy.folder.label == SPAM and bool(copy.marks & (mark.STAMPED_SPAM | mark.GTUBE))
        return is_junked or self._survey.sorted_mail.has_put(identity, copy.folder, copy.sighting)

    def _moved_since_delivery(self, identity: int, record: Record | None, copy: Copy) -> str | None:
        """The class of a message that is not where our header sent it, when `train` first finds it."""
        if not copy.marks & mark.STAMPED_ON_TOP or not self._can_judge or self._survey.sorted_mail.verdict(identity):
            return None
        if copy.marks & mark.STAMPED_SPAM:
            is_out_of_junk = copy.folder.by_default and not copy.marks & mark.UNTOUCHED and not record
            is_rescue = is_out_of_junk and copy.folder not in self._cleared_into and self._files_its_spam
            return HAM if is_rescue and self._is_our_header(identity, copy) else None
        is_junked = copy.folder.label == SPAM and not (_is_by_clients_filter(record, copy) or copy.marks & mark.GTUBE)
        return SPAM if is_junked else None

    def _is_our_header(self, identity: int, copy: Copy) -> bool:
        if not copy.marks & mark.STAMPED_ON_TOP or identity not in self._survey.samples:
            return False
        score = self._scorer.verdict(self._survey.samples[identity].vector).score
        return abs(score - mark.stamped_score(copy.marks)) <= _SCORE_TOLERANCE

    @cached_property
    def _files_its_spam(self) -> bool:
        """Whether a recipe moves what the filter calls spam to Junk. Some owners only have it marked."""
        called_spam = Flag.JUDGED_ON_ARRIVAL | Flag.CALLED_SPAM
        in_junk = [Flag.FOUND_IN_JUNK in each.flags for each in self._records.values() if called_spam in each.flags]
        for identity, (copy, *_) in self._survey.copies.items():
            if copy.marks & mark.STAMPED_SPAM and copy.marks & mark.STAMPED_ON_TOP and identity not in self._records:
                if copy.folder.by_default and copy.marks & mark.UNTOUCHED:
                    return False
                in_junk.append(copy.folder.label == SPAM)
        return in_junk.count(False) <= max(_MAX_RESCUED, _MAX_RESCUED_SHARE * len(in_junk))

    # Guesses

    def _guesses(self, identity: int, record: Record | None) -> Iterator[Decision]:
        if record and record.is_owners_word():
            return
        copies = self._survey.copies[identity]
        for copy in (copy for copy in copies if not record or copy.sighting.place & ~record.places):
            if copy.folder.label == SPAM and self._is_junked_on_senders_word(identity, copy):
                if not record:
                    yield Decision(SET_ASIDE, GUESS, copy.folder)
            elif copy.folder.label == SPAM or not (copy.folder.by_default or (record and record.label == SPAM)):
                yield Decision(copy.folder.label, GUESS, copy.folder)
            elif not record:
                yield self._guess_at_ham(identity, copy)
        if record and record.label == HAM:
            yield from (Decision(SET_ASIDE, GUESS, copy.folder) for copy in copies if _is_doubted_by_client(copy))

    def _guess_at_ham(self, identity: int, copy: Copy) -> Decision:
        sample = self._survey.samples.get(identity)
        if sample and self._model.conversations.was_answered(sample):
            return Decision(HAM, MARKED, copy.folder)
        # With no model to judge it by, it would be learnt on trust, though the last model called it spam.
        is_undone = not self._can_judge and self._survey.sorted_mail.has_undone(identity)
        return Decision(SET_ASIDE if is_undone or _is_doubted_by_client(copy) else HAM, GUESS, copy.folder)

    def _is_junked_on_senders_word(self, identity: int, copy: Copy) -> bool:
        """Anyone can get a message into Junk with the test string, or with our header while the filter is down."""
        if copy.marks & mark.GTUBE:
            return True
        sample = self._survey.samples.get(identity)
        if not (copy.marks & mark.STAMPED_SPAM and sample and self._can_judge):
            return False
        return not (self._is_called_spam(sample) or self._is_our_header(identity, copy))

    def _is_called_spam(self, sample: Sample) -> bool:
        return self._scorer.verdict(sample.vector).label == SPAM

    @cached_property
    def _can_judge(self) -> bool:
        return not training_shortfall(self._model)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._model)


def _is_doubted_by_client(copy: Copy) -> bool:
    """A junk keyword may be the owner's or their client's own guess, so it only keeps a message from being ham."""
    return bool(copy.marks & mark.JUNK) and copy.folder.by_default


def _cleared_into(moves: list[ObservedMove], sizes: Counter[int], in_junk: int) -> set[Folder]:
    """The folders that have been given most of a class's folder at once, as when Junk is renamed. That is no rescue."""
    moves = [move for move in moves if not move.source.place & DEFAULT_PLACES]
    moved_out, sources = Counter(move.source.folder for move in moves), defaultdict(list)
    for source, copy in moves:
        if copy.folder.label != SPAM:
            sources[copy.folder].append(source.folder)
    found = set()
    for folder, origins in sources.items():
        gone = sum(moved_out[each] for each in set(origins))
        # Where the folder that they left is not known, it is taken to be Junk.
        known = set(origins) - {UNKNOWN}
        stayed = sum(sizes[each] - moved_out[each] for each in known) if known else in_junk
        is_new_name = not stayed and not sizes[whereabouts(folder)[1]]
        if folder.is_inbox:
            least = _MAX_RESCUED_AT_ONCE + 1
        else:
            least = _MIN_TO_BE_RENAMED if is_new_name else MIN_TO_JUDGE_FOLDER
        if gone > stayed and len(origins) >= least:
            found.add(folder)
    return found


def _is_by_clients_filter(record: Record | None, copy: Copy) -> bool:
    """Whether a mail client's own filter has junked it. Such a filter sets a keyword as it moves unread mail."""
    if record and record.is_owners_word():
        return False  # A client's filter judges only new mail, and the owner has already labelled this.
    is_newly_marked = copy.marks & mark.JUNK and not (record and record.places & MARKED_JUNK)
    return copy.folder.label == SPAM and bool(is_newly_marked and copy.marks & mark.UNREAD)


def _is_surely_owners_word(record: Record) -> bool:
    """UNTHINNED marks a record of format 1, which did not tell the owner's word from a guess."""
    return record.is_owners_word() and Flag.UNTHINNED not in record.flags


def _is_guessed_ham_or_set_aside(record: Record) -> bool:
    return not record.label or (record.label == HAM and Flag.WEAK in record.flags)


def _rank(decision: Decision) -> tuple[object, ...]:
    """A key that sorts the strongest decision first.

    On a tie spam loses, since a false alarm is the worse mistake. But a copy that merely lies in the inbox loses to one
    in Junk.
    """
    is_only_lying = decision.is_weak and decision.folder.by_default
    return -decision.grounds, is_only_lying, decision.label == SPAM, decision.label, decision.folder.title
