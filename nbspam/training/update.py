"""Carrying out what `train` has decided."""

from nbspam.bayes import adaptive
from nbspam.features.origin import PASS
from nbspam.features.samples import Sample
from nbspam.features.vector import FeatureVector
from nbspam.kinds.opinion import Opinion, uses_envelope
from nbspam.kinds.statistics import MESSAGE
from nbspam.model.log import (
    NO_MESSAGE,
    SET_ASIDE,
    UNKNOWN,
    Flag,
    MessageLog,
    Record,
    Sighting,
)
from nbspam.model.state import Model
from nbspam.scoring.verdict import sender_rule, training_shortfall
from nbspam.settings import HAM, MIN_MESSAGES, SPAM
from nbspam.stores import marks as mark
from nbspam.stores.sources import one_class_error
from nbspam.training.evidence import Decision, Evidence
from nbspam.training.guesses import learn_with_guesses, set_aside
from nbspam.training.learner import Learner
from nbspam.training.moves import DEFAULT_PLACES, places_of
from nbspam.training.survey import Survey

_CLEAR_SCORE, _CLEAR_EVERYDAY_SCORE = 2.0, 3.0  # From these scores up, an opinion finds a message clearly spam.
_LAST_DAY = 2**16 - 1


def update(
    model: Model, log: MessageLog, survey: Survey, evidence: Evidence, decisions: dict[int, Decision], is_old_mail: bool
) -> None:
    learner, before = Learner(model, log), dict(log.records)
    # Another process may have changed the label of a message that was not opened. The next run will see to that one.
    postponed = {
        identity
        for identity, decision in decisions.items()
        if identity not in survey.samples and learner.label_of(identity) != decision.label
    }
    decisions = {identity: decision for identity, decision in decisions.items() if identity not in postponed}
    samples = {
        identity: survey.samples[identity]._replace(label=decision.label)
        for identity, decision in decisions.items()
        if identity in survey.samples and decision.label != SET_ASIDE
    }
    is_mail = any(sample.vector.origin.is_mail for sample in samples.values())
    labels = {sample.label for sample in samples.values()}
    # A model of mail can start without spam, thanks to the built-in counts. A model of texts needs both classes.
    can_wait_for_spam = model.kind.everyday and any(not sample.group for sample in samples.values())
    if not model.classes and len(labels) == 1 and (SPAM in labels or not can_wait_for_spam):
        raise one_class_error(*labels)
    for packed in survey.names:
        learner.names.note(packed)
    survey.names.clear()

    new = [sample for identity, sample in samples.items() if identity not in before]
    # A collection is mail that the model cannot judge: a store's old mail, or more than it has learnt so far.
    is_collection = is_old_mail or bool(training_shortfall(model, is_mail)) or len(new) > sum(model.messages)
    outcomes = _outcomes(learner, survey, is_collection)
    for sample in new:
        is_junked = not is_collection and Flag.JUNKED in outcomes[sample.identity]
        if decisions[sample.identity].is_weak and _says_nothing_of_spam(learner, sample, is_junked):
            samples[sample.identity] = sample._replace(trust=0.0)
    trusted_spam = sum(sample.label == SPAM and bool(sample.trust) for sample in samples.values())
    if model.known_messages().get(SPAM, 0) + trusted_spam < MIN_MESSAGES:
        # Spam without weight must not count towards what the model needs to judge by itself.
        samples = {identity: sample for identity, sample in samples.items() if sample.trust}
    weak = {identity for identity in samples if decisions[identity].is_weak and decisions[identity].label == HAM}
    learn_with_guesses(learner, samples, weak, is_collection, is_old_mail)
    for identity, decision in decisions.items():
        if identity not in survey.samples or identity in samples:
            continue
        if decision.folder.by_default:
            set_aside(learner, survey.samples[identity])
        elif identity not in before:
            learner.ignore(survey.samples[identity])
    _note_flags(log, survey, decisions, outcomes)
    _note_sightings(log, survey, evidence, postponed)
    _count_by_folder(learner, decisions, before)
    learner.consolidate()


def _says_nothing_of_spam(learner: Learner, sample: Sample, is_junked: bool) -> bool:
    """Whether a message that merely lies in Junk should get no weight. `is_junked` says that the filter put it there.

    It may be a false alarm, and one that is learnt brings more. Or it is there only because its sender is blocked.
    """
    model = learner.model
    if is_junked and _opinions_are_divided(learner, sample.vector):
        return True
    if sample.label != SPAM or not (model.senders or model.base):
        return False
    rule = sender_rule(model, sample.vector.origin)
    return rule is not None and rule.label == SPAM and not model.senders.correction_of(sample.vector.origin)


def _opinions_are_divided(learner: Learner, vector: FeatureVector) -> bool:
    """Whether the model has several opinions, and they do not all find the message clearly spam."""
    model, kind, tables = learner.model, learner.model.kind, learner.accumulator
    if kind.everyday and vector.origin.is_mail:
        # Nearly all good mail that is junked passes authentication, so a pass is a doubt too.
        has_passed = vector.origin.authentication() == PASS
        if has_passed or kind.everyday.score(tables, vector) < _CLEAR_EVERYDAY_SCORE:
            return True
    if not (kind.envelope and uses_envelope(model.statistics)):
        return False
    opinions, spam = (Opinion(MESSAGE, model.settings.alpha), kind.envelope), model.classes.index(SPAM)
    return any(adaptive.margin(opinion.scores(tables, vector), spam) < _CLEAR_SCORE for opinion in opinions)


def _outcomes(learner: Learner, survey: Survey, is_collection: bool) -> dict[int, Flag]:
    """The flags that say what became of each message as it arrived, where that is news."""
    outcomes = {}
    for identity, sample in survey.samples.items():
        record, label = learner.log.records.get(identity), survey.sorted_mail.verdict(identity)
        is_judged = bool(label or sample.marks & mark.STAMPED)
        # A known message has news only if `learn` met it before `train` did, or `sort` has judged it since.
        if record and (Flag.SEEN_BY_FILTER in record.flags or not is_judged or (record.places and not label)):
            continue
        if not label and sample.marks & mark.STAMPED_ON_TOP:
            label = SPAM if sample.marks & mark.STAMPED_SPAM else HAM
        if not (label or is_collection or record):
            label = learner.scorer().verdict(sample.vector).label
        if not label:
            continue
        outcomes[identity] = Flag.JUDGED_ON_ARRIVAL if is_judged else Flag.ARRIVED
        if label == SPAM:
            outcomes[identity] |= Flag.CALLED_SPAM
        if any(copy.folder.label == SPAM for copy in survey.copies[identity]):
            outcomes[identity] |= Flag.FOUND_IN_JUNK
    return outcomes


def _note_sightings(log: MessageLog, survey: Survey, evidence: Evidence, postponed: set[int]) -> None:
    """Log where each message now lies, so that the next run can tell what is new."""
    stores = evidence.history.stores
    for identity, record in log.records.items():
        copies, changes = survey.copies.get(identity, []), evidence.changes.get(identity)
        if identity in postponed or (copies and not changes):
            continue
        earlier = log.sightings.get(identity, [])
        if changes:
            # A move that taught nothing is still one that `sort` must not undo.
            departed = changes.vanished + [move.source for move in changes.moves if Flag.WEAK in record.flags]
        else:
            departed = [each for each in earlier if each.store in stores]
            was_in_stores = bool(departed) if earlier else UNKNOWN in stores
            if not (was_in_stores and survey.is_complete):
                continue
        elsewhere = [each for each in earlier if each.store not in stores and each.folder != UNKNOWN]
        gone = [
            each._replace(is_gone=each.is_gone or survey.is_complete) for each in departed if _may_return(each, record)
        ]
        log.sightings[identity] = sightings = elsewhere + gone + [copy.sighting for copy in copies]
        if (places := places_of(record, sightings, copies)) != record.places:
            log.update(identity, places=places)
        log.set_flag(identity, Flag.DISCARDED, not record.label and all(each.is_gone for each in sightings))
    listed = {each.fingerprint for each in survey.sent_sightings}
    sent = [each for each in log.sightings.get(NO_MESSAGE, []) if each.store not in stores]
    log.sightings[NO_MESSAGE] = [each for each in sent if each.fingerprint not in listed] + survey.sent_sightings


def _may_return(vanished: Sighting, record: Record) -> bool:
    """Whether a copy that has left is worth remembering: it may be in Trash, and come back to another folder."""
    is_guessed_ham = vanished.place & DEFAULT_PLACES and Flag.WEAK in record.flags
    return vanished.folder != UNKNOWN and not is_guessed_ham


def _note_flags(log: MessageLog, survey: Survey, decisions: dict[int, Decision], outcomes: dict[int, Flag]) -> None:
    for identity, decision in decisions.items():
        log.set_flag(identity, Flag.WEAK, decision.is_weak)
    for identity, outcome in outcomes.items():
        if (record := log.records.get(identity)) and (record.label or record.is_doubted()):
            date = survey.copies[identity][0].sighting.date or survey.samples[identity].arrival
            log.update(identity, flags=record.flags.without(Flag.JUNKED) | outcome, day=min(date // 86_400, _LAST_DAY))


def _count_by_folder(learner: Learner, decisions: dict[int, Decision], before: dict[int, Record]) -> None:
    for identity, (label, _, folder, *_) in decisions.items():
        earlier = before[identity].label if identity in before else SET_ASIDE
        if learner.label_of(identity) == label and label != earlier:
            folder.new += earlier == SET_ASIDE
            folder.moved += earlier != SET_ASIDE
        if label == folder.label and label not in (SPAM, HAM) and folder.home:
            learner.model.folders.setdefault(label, folder.home)
