"""The messages that the owner has moved into Junk or out of it, for the memory of senders."""

from collections.abc import Mapping

from nbspam.model.log import IN_SPAM_FOLDER, Record
from nbspam.model.senders import Senders
from nbspam.settings import SPAM
from nbspam.stores import marks as mark
from nbspam.training.decisions import Decision
from nbspam.training.evidence import MARK_PLACES
from nbspam.training.survey import Survey


def note_moves(
    senders: Senders, records: Mapping[int, Record], survey: Survey, decisions: Mapping[int, Decision]
) -> None:
    opened = [survey.samples[identity] for identity in decisions if identity in survey.samples]
    moves = []
    for sample in opened:
        record, decision = records.get(sample.identity), decisions[sample.identity]
        copies, is_junked = survey.copies[sample.identity], decision.label == SPAM
        if decision.is_weak or any((copy.folder.label == SPAM) != is_junked for copy in copies):
            continue
        if record and (folders := record.places & ~MARK_PLACES):
            if (folders == IN_SPAM_FOLDER) != is_junked:
                moves.append((sample, decision.label, True))
        elif records and sample.marks & mark.STAMPED and bool(sample.marks & mark.STAMPED_SPAM) != is_junked:
            # It is not where the filter put it. If it is in Junk, another filter may have moved it there.
            moves.append((sample, decision.label, False))
    # When one run finds both, their order is unknown. Rescues go last, since a false alarm is the worse mistake.
    for sample, label, may_block in sorted(moves, key=lambda move: (move[1] != SPAM, move[0].identity)):
        senders.note_correction(sample.vector, label, may_block)
