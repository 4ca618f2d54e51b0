"""From the copies that `train` found to a label for each message, with the checks that need whole folders."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from nbspam.model.conversations import was_answered
from nbspam.model.log import ARRIVED, CALLED_SPAM, FOUND_IN_JUNK, MARKED_GOOD, STAMPED, UNREVIEWED, WEAK, Record
from nbspam.model.state import Model
from nbspam.settings import HAM, SPAM
from nbspam.stores import marks as mark
from nbspam.stores.sources import Folder
from nbspam.training.evidence import (
    DEFAULT_PLACES,
    LYING,
    MARK_PLACES,
    SORTED,
    Claim,
    deciding_claim,
    places_of,
    strongest,
)
from nbspam.training.message_learner import MAX_BY_HAND
from nbspam.training.survey import Copy, Survey

_MIN_TO_JUDGE_FOLDER = 10
_MAX_RESCUED, _MAX_RESCUED_SHARE = 3, 0.2


class Decision(NamedTuple):
    label: str
    is_weak: bool
    folder: Folder


def decide(model: Model, records: Mapping[int, Record], survey: Survey, roles_changed: bool) -> dict[int, Decision]:
    """For each message that is new, that something has happened to, or whose label is open to review."""
    believes_rescues = _files_its_spam(records, survey)
    decisions, moved = {}, []
    for identity, copies in survey.copies.items():
        record, sample = records.get(identity), survey.samples.get(identity)
        claims = _claims(record, copies, survey)
        if claim := deciding_claim(record, claims):
            decision = Decision(claim.label, claim.strength <= SORTED, claim.folder)
            if record and claim.places & DEFAULT_PLACES:
                moved.append(identity)
        elif record and sample and _is_open(record):
            decision = Decision(HAM, strongest(claims).strength == LYING, copies[0].folder)
        else:
            continue
        if decision.is_weak and decision.label == HAM and sample:
            is_rescued = believes_rescues and any(map(_was_stamped_spam, copies))
            decision = decision._replace(is_weak=not (is_rescued or was_answered(model.conversations, sample)))
        decisions[identity] = decision
    if not roles_changed:
        _discount_mass_moves(records, decisions, moved)
    return decisions


def is_settled(records: Mapping[int, Record], fingerprints: Mapping[int, int], survey: Survey) -> bool:
    """Whether there is nothing to write. A mark that only agrees with the label can wait: it will still be there."""
    for identity, copies in survey.copies.items():
        record = records.get(identity)
        if not record or record.flags & UNREVIEWED or any(copy.fingerprint not in fingerprints for copy in copies):
            return False
        claims = [claim for copy in copies for claim in copy.claims()]
        if places_of(claims) & ~record.places & ~(MARKED_GOOD * bool(record.label)) or places_left(record, claims):
            return False
    return not survey.sent


def places_left(record: Record, claims: list[Claim]) -> int:
    """The folders that it no longer lies in. Marks are kept, since some can only be seen by opening the message."""
    return record.places & ~places_of(claims) & ~MARK_PLACES


def looks_like_spam(folder: Folder, suspect: int) -> bool:
    return folder.label != SPAM and folder.messages >= _MIN_TO_JUDGE_FOLDER and 2 * suspect > folder.messages


def _claims(record: Record | None, copies: list[Copy], survey: Survey) -> list[Claim]:
    claims = [claim for copy in copies for claim in copy.claims()]
    if not record or not record.flags & UNREVIEWED:
        return claims
    # Format 1 noted only the copy that decided. While that one is there, only a copy that is plainly newer counts.
    noted = [claim for claim in claims if claim.places & record.places or claim.places & MARK_PLACES]
    old = [copy for copy in copies if survey.was_seen(copy)]
    newer = [claim for copy in copies if old and copy not in old for claim in copy.claims()]
    return noted + newer if any(claim.places & record.places for claim in claims) else claims


def _is_open(record: Record) -> bool:
    """Whether it is ham, or set aside, on no better ground than where it lay."""
    is_weak = record.flags & WEAK or (record.flags & UNREVIEWED and record.places & DEFAULT_PLACES)
    return not record.label or (record.label == HAM and bool(is_weak))


def _was_stamped_spam(copy: Copy) -> bool:
    return bool(copy.marks & mark.STAMPED_SPAM) and copy.folder.by_default and not copy.marks & mark.UNTOUCHED


def _files_its_spam(records: Mapping[int, Record], survey: Survey) -> bool:
    """If so, what the filter called spam has reached the inbox by the owner's hand, before `train` saw it in Junk."""
    junked = ARRIVED | STAMPED | CALLED_SPAM
    in_junk = [bool(record.flags & FOUND_IN_JUNK) for record in records.values() if record.flags & junked == junked]
    for identity, (copy, *_) in survey.copies.items():
        if copy.marks & mark.STAMPED_SPAM and (identity not in records or records[identity].flags & UNREVIEWED):
            if copy.folder.by_default and copy.marks & mark.UNTOUCHED:
                return False
            in_junk.append(copy.folder.label == SPAM)
    return in_junk.count(False) <= max(_MAX_RESCUED, _MAX_RESCUED_SHARE * len(in_junk))


def _discount_mass_moves(records: Mapping[int, Record], decisions: dict[int, Decision], moved: list[int]) -> None:
    """Archiving a whole inbox vouches for nothing in it, and a renamed Junk folder is no rescue."""
    arrivals = Counter(decisions[identity].folder for identity in moved)
    from_spam = Counter(decisions[identity].folder for identity in moved if records[identity].label == SPAM)
    for identity in moved:
        record, folder = records[identity], decisions[identity].folder
        if record.label == SPAM and not folder.is_inbox and looks_like_spam(folder, from_spam[folder]):
            decisions[identity] = Decision(SPAM, bool(record.flags & WEAK), folder)
        elif arrivals[folder] > MAX_BY_HAND and _is_open(record):
            decisions[identity] = Decision(HAM, True, folder)
