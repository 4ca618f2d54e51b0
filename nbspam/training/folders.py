"""`train`: bring a model file in line with the user's folders."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nbspam.errors import SettingsError, report
from nbspam.features.samples import Sample
from nbspam.features.workers import Workers
from nbspam.model.conversations import with_sent
from nbspam.model.file import file_stamp, has_another_base, read_model
from nbspam.model.log import ARRIVED, WEAK, MessageLog
from nbspam.model.state import Model
from nbspam.model.writing import check_writable, locked, torn_end, write_model
from nbspam.settings import HAM, LEARNING_SETTINGS, SPAM
from nbspam.stores.sources import Folder, Sources
from nbspam.training import labelling
from nbspam.training.decisions import decide, is_settled, looks_like_spam
from nbspam.training.moves import note_moves
from nbspam.training.rebuilding import check_little_is_lost, emptied, keep_senders
from nbspam.training.survey import Survey, fingerprint_in

# What each run that learns something judges again: the latest mail that is set aside, and of the latest weak ham the
# weightiest, which is what would do harm if it were spam.
_SET_ASIDE_REVISITED, _WEAK_HAM_REVISITED, _RECENT = 200, 60, 2_000


@dataclass
class Request:
    options: Mapping[str, object] = field(default_factory=dict)  # Only the settings that the user gave.
    rebuild: bool = False
    force: bool = False
    defaults: bool = False  # With `rebuild`, drop the old model's settings and roles too.
    dropped_roles: Sequence[str] = ()
    list_set_aside: bool = False
    base: str | None = None


@dataclass
class Training:
    model: Model
    log: MessageLog
    is_collection: bool = False  # Whether this run learnt most of what the model has.
    replaced: bool = False  # Whether there is now something to undo.
    disputed: list[str] = field(default_factory=list)  # Messages that are filed under several classes at once.
    spam_like: list[Folder] = field(default_factory=list)
    set_aside: list[tuple[str, float, Sample]] = field(default_factory=list)  # Location, score and sample.


def train(path: str, sources: Sources, request: Request, workers: Workers) -> Training:
    """Learn what is new, or has been moved or marked."""
    if (request.force or request.defaults) and not request.rebuild:
        raise SettingsError("--force and --defaults only go with --rebuild")
    check_writable(path)
    stamp = file_stamp(path)
    model, is_changed = _starting_model(path, sources, request)
    log = MessageLog(model)
    for store, _ in sources.stores.values() if log.fingerprints else ():
        store.keep_learnt_rows(lambda row: any(fingerprint_in(name, row) in log.fingerprints for name in model.classes))
    # Reading the mail takes longest, and others may learn meanwhile.
    survey = Survey(sources, model, log, workers, _to_revisit(log, request.list_set_aside))
    is_changed = is_changed or not is_settled(log.records, log.fingerprints, survey)
    if is_changed or request.list_set_aside:
        survey.read_again()
    if not is_changed:
        return _outcome(Training(model, log), survey, request)
    # This imports numpy, which a run with nothing new does without.
    from nbspam.training.update import update

    with locked(path):
        if file_stamp(path) != stamp and not request.rebuild:
            settings = model.settings
            model, _ = _starting_model(path, sources, request)
            settings.check_still(model.settings)
            log = MessageLog(model)
        if request.rebuild:
            keep_senders(path, model)
        is_same_store = any(key in sources.stores for key in model.labelling.stores[-1:])
        has_new_roles = labelling.is_new(model.labelling, sources) or bool(request.dropped_roles)
        labelling.remember(model.labelling, sources)
        if survey.sent:
            model.conversations = with_sent(model.conversations, survey.sent.values())
        decisions = decide(model, log.records, survey, bool(request.dropped_roles))
        if not has_new_roles:
            note_moves(model.senders, log.records, survey, decisions)
        log = update(model, survey, decisions, is_same_store)
        if request.rebuild and not request.force:
            check_little_is_lost(path, model)
        write_model(model, path, keep_previous=request.rebuild)
    if notice := torn_end(model, path):
        report(notice)
    learnt = sum(folder.new for folder in sources.folders)
    training = Training(model, log, 2 * learnt > sum(model.messages), request.rebuild and stamp is not None)
    for identity, (label, _, folder) in decisions.items():
        copies = survey.copies[identity]
        if len({copy.folder.label for copy in copies}) > 1:
            location = next(copy.location for copy in copies if copy.folder is folder)
            training.disputed.append(f"{location} (learnt as {label})")
    return _outcome(training, survey, request)


def preview(path: str, sources: Sources, request: Request) -> None:
    """Fill in `sources` as `train` would, and learn nothing."""
    model, classes = emptied(path, {}, request.base, request.defaults)
    sources.name_classes(classes)
    labelling.recall(model.labelling, sources, request.dropped_roles)
    for _ in sources.read(allow_empty=True):
        pass
    if not sources.folders:
        sources.check_not_empty()


def _starting_model(path: str, sources: Sources, request: Request) -> tuple[Model, bool]:
    """The model with the request applied, and whether that makes it differ from the file. Tells `sources` its roles."""
    if request.rebuild or not os.path.exists(path):
        model, classes = emptied(path, request.options, request.base, request.defaults)
        is_changed = True
    else:
        stored = read_model(path, base=request.base)
        # One that `allow` or `block` has made has learnt nothing that its settings must suit.
        if stored.classes:
            _check_settings(stored, request.options)
        model, classes = stored.with_settings(**request.options), stored.classes
        is_changed = vars(model.settings) != vars(stored.settings) or has_another_base(path, stored)
        is_changed |= bool(stored.changes or stored.torn_bytes)
    sources.name_classes(classes)
    return model, labelling.recall(model.labelling, sources, request.dropped_roles) or is_changed


def _check_settings(model: Model, options: Mapping[str, object]) -> None:
    for name in LEARNING_SETTINGS:
        current = getattr(model.settings, name)
        wanted = options.get(name, current)
        if (wanted.lower() if isinstance(wanted, str) else wanted) != current:
            flag = name.replace("_", "-")
            raise SettingsError(f"the model has --{flag} {current}, not {wanted}; add --rebuild to start afresh")


def _to_revisit(log: MessageLog, all_set_aside: bool) -> set[int]:
    set_aside = [identity for identity, record in log.records.items() if not record.label]
    weak = [
        (record.weight, identity)
        for identity, record in list(log.records.items())[-_RECENT:]
        if record.label == HAM and record.flags & WEAK and record.flags & ARRIVED
    ]
    weightiest = (identity for _, identity in sorted(weak)[-_WEAK_HAM_REVISITED:])
    return {*(set_aside if all_set_aside else set_aside[-_SET_ASIDE_REVISITED:]), *weightiest}


def _outcome(training: Training, survey: Survey, request: Request) -> Training:
    suspect: Counter[Folder] = Counter()
    spam_threshold = training.model.thresholds()[1]
    for identity, copies in survey.copies.items():
        if (record := training.log.records.get(identity)) is None:
            continue
        if record.label in ("", SPAM) or record.spam_score >= spam_threshold:
            suspect.update(copy.folder for copy in copies)
        if not record.label:
            copies[0].folder.set_aside += 1
            if request.list_set_aside and identity in survey.samples:
                training.set_aside.append((copies[0].location, record.spam_score, survey.samples[identity]))
    training.spam_like = [folder for folder, count in suspect.items() if looks_like_spam(folder, count)]
    return training
