"""Carrying out what `train` has decided."""

from nbspam.features.samples import Sample
from nbspam.model.log import (
    ARRIVED,
    CALLED_SPAM,
    DISCARDED,
    FOUND_IN_JUNK,
    NO_MESSAGE,
    SET_ASIDE,
    STAMPED,
    UNREVIEWED,
    WEAK,
    MessageLog,
    Record,
)
from nbspam.model.state import Model
from nbspam.scoring.verdict import sender_rule, training_shortfall
from nbspam.settings import HAM, MIN_MESSAGES, SPAM
from nbspam.stores import marks as mark
from nbspam.stores.sources import one_class_error
from nbspam.training import review
from nbspam.training.decisions import Decision
from nbspam.training.evidence import MARK_PLACES, places_of
from nbspam.training.learner import Learner
from nbspam.training.survey import Survey

# If more than this share of the weak ham was spam, it has skewed the weights and scores of the other mail too.
_RELEARN_SHARE = 0.005


def update(
    model: Model, survey: Survey, decisions: dict[int, Decision], is_same_store: bool, is_old_mail: bool
) -> MessageLog:
    """`is_same_store` says that what the survey did not find is gone, rather than elsewhere."""
    learner = Learner(model)
    before = dict(learner.log.records)
    # Another process may have changed the label of a message that was not opened. The next run will see that.
    decisions = {
        identity: decision
        for identity, decision in decisions.items()
        if identity in survey.samples or learner.label_of(identity) == decision.label
    }
    samples = {
        identity: survey.samples[identity]._replace(label=decision.label)
        for identity, decision in decisions.items()
        if identity in survey.samples
    }
    is_mail = any(sample.vector.origin.is_mail for sample in samples.values())
    labels = {sample.label for sample in samples.values()}
    # For mail, the built-in counts stand in for spam. Nothing can for the owner's good mail, or for texts.
    can_wait_for_spam = model.kind.everyday and any(not sample.group for sample in samples.values())
    if not model.classes and len(labels) == 1 and (SPAM in labels or not can_wait_for_spam):
        raise one_class_error(*labels)
    for packed in survey.names:
        learner.names.note(packed)
    survey.names.clear()

    new = [sample for identity, sample in samples.items() if identity not in before]
    is_collection = is_old_mail or bool(training_shortfall(model, is_mail)) or len(new) > sum(model.messages)
    outcomes = {} if is_collection else {sample.identity: _outcome(learner, sample) for sample in new}
    for identity, outcome in outcomes.items():
        if outcome & CALLED_SPAM and outcome & FOUND_IN_JUNK and not decisions[identity].folder.is_given:
            samples[identity] = review.as_junked(learner, samples[identity])
    for sample in new if model.senders or model.base else ():
        if sample.label == SPAM and _is_blocked(model, sample):
            # It lies in Junk for its sender's sake, which says nothing of its words.
            samples[sample.identity] = sample._replace(trust=0.0)
    trusted_spam = sum(sample.label == SPAM and bool(sample.trust) for sample in samples.values())
    if model.known_messages().get(SPAM, 0) + trusted_spam < MIN_MESSAGES:
        # Spam without weight must not count towards what the model needs to judge by itself.
        samples = {identity: sample for identity, sample in samples.items() if sample.trust}
    weak = {identity for identity in samples if decisions[identity].is_weak and decisions[identity].label == HAM}
    _learn(learner, survey, samples, weak, is_collection, is_old_mail)
    _note(learner, survey, decisions, outcomes)
    if is_same_store:
        _note_discarded(learner.log, survey)
    _count(learner, decisions, before)
    learner.consolidate()
    return learner.log


def _is_blocked(model: Model, sample: Sample) -> bool:
    rule = sender_rule(model, sample.vector.origin)
    return rule is not None and rule.label == SPAM and not model.senders.correction_of(sample.vector.origin)


def _outcome(learner: Learner, sample: Sample) -> int:
    """What became of a message as it arrived: by our header, or else by the model as it still is."""
    if sample.marks & mark.STAMPED:
        flags = STAMPED | CALLED_SPAM * bool(sample.marks & mark.STAMPED_SPAM)
    else:
        flags = CALLED_SPAM * (learner.scorer().verdict(sample.vector).label == SPAM)
    return ARRIVED | flags | FOUND_IN_JUNK * (sample.label == SPAM)


def _learn(
    learner: Learner, survey: Survey, samples: dict[int, Sample], weak: set[int], is_collection: bool, is_old_mail: bool
) -> None:
    records = learner.log.records
    inherited = {
        sample.identity: sample
        for sample in (*survey.trashed, *survey.samples.values())
        if sample.identity in records and records[sample.identity].flags & UNREVIEWED
    }
    binned = [
        sample
        for identity, sample in inherited.items()
        if identity not in survey.copies and records[identity].label == HAM and records[identity].places
    ]
    unseen = {identity for identity in weak if not learner.label_of(identity)}
    # A collection is first learnt on trust, since there is too little to judge it by, but for what is plainly spam.
    # A model of another account calls much good mail spam, so then only the review below can tell.
    plainly_spam = _called_spam(learner, samples, unseen) if is_collection and not is_old_mail else set()
    on_trust = (unseen - plainly_spam if is_collection else set()) | (weak & inherited.keys())
    learner.add_second_opinions(inherited.values())
    gated = unseen - on_trust
    learner.learn_all(sample for identity, sample in samples.items() if identity not in gated)
    if on_trust or binned:
        trusted = [samples[identity] for identity in sorted(on_trust)] + binned
        misfiled = review.withdraw_misfiled(learner, trusted, thorough=bool(inherited))
        if len(misfiled) > _RELEARN_SHARE * len(trusted):
            learner.relearn((inherited | samples).values())
    review.withdraw_contradicted(learner, [samples[identity] for identity in sorted(weak - unseen - on_trust)])
    review.admit(learner, [samples[identity] for identity in sorted(gated)])


def _called_spam(learner: Learner, samples: dict[int, Sample], among: set[int]) -> set[int]:
    if training_shortfall(learner.model):
        return set()
    scorer = learner.scorer()
    return {identity for identity in among if scorer.verdict(samples[identity].vector).label == SPAM}


def _note(learner: Learner, survey: Survey, decisions: dict[int, Decision], outcomes: dict[int, int]) -> None:
    """Log where each message now lies, so that the next run can tell what is new."""
    log = learner.log
    for identity, copies in survey.copies.items():
        if (record := log.records.get(identity)) is None:
            continue
        flags = record.flags & ~(UNREVIEWED | DISCARDED) | outcomes.get(identity, 0)
        if decision := decisions.get(identity):
            flags = flags & ~WEAK | WEAK * decision.is_weak
        places = places_of([claim for copy in copies for claim in copy.claims()])
        if identity not in survey.samples:
            places |= record.places & MARK_PLACES
        if (flags, places) != (record.flags, record.places):
            log.update(identity, flags=flags, places=places)
    log.fingerprints = {seen: identity for seen, identity in log.fingerprints.items() if identity not in survey.copies}
    log.fingerprints |= {copy.fingerprint: identity for identity, copies in survey.copies.items() for copy in copies}
    log.fingerprints |= dict.fromkeys(survey.sent, NO_MESSAGE)


def _note_discarded(log: MessageLog, survey: Survey) -> None:
    for identity, record in log.records.items():
        if not record.label and identity not in survey.copies:
            log.update(identity, flags=record.flags | DISCARDED)


def _count(learner: Learner, decisions: dict[int, Decision], before: dict[int, Record]) -> None:
    for identity, (label, _, folder) in decisions.items():
        earlier = before[identity].label if identity in before else SET_ASIDE
        if learner.label_of(identity) == label != earlier:
            folder.new += earlier == SET_ASIDE
            folder.moved += earlier != SET_ASIDE
        if label == folder.label not in (SPAM, HAM) and folder.home:
            learner.model.folders.setdefault(label, folder.home)
