"""`train`: bring a model file in line with the user's folders."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from nbspam.bulk import Workers
from nbspam.errors import ModelError, NbspamError, SettingsError, report
from nbspam.features.samples import Sample
from nbspam.model.file import OUTLINE, file_stamp, has_another_base, last_written, on_base, open_file, open_model
from nbspam.model.log import Flag, MessageLog
from nbspam.model.senders import Senders
from nbspam.model.state import Model, new_model, new_personal
from nbspam.model.writing import (
    LESSONS,
    beside,
    check_writable,
    has_spare,
    keep_spare,
    locked,
    regain_changes,
    torn_end,
    write_model,
)
from nbspam.settings import HAM, LEARNING_SETTINGS, MIN_MESSAGES, SPAM
from nbspam.stores.labelling import Labelling
from nbspam.stores.sources import Folder, Sources
from nbspam.stores.store import Entry
from nbspam.training.corrections import Lesson, collecting_lessons, teach
from nbspam.training.evidence import MIN_TO_JUDGE_FOLDER, MOVED, Decision, Evidence
from nbspam.training.moves import fingerprint_in
from nbspam.training.survey import Survey

# Each run that learns something judges some mail again. It takes the latest that is set aside, and the recent guesses
# at ham that have the most weight, since those would do the most harm if they were spam.
_SET_ASIDE_REVISITED, _WEAK_HAM_REVISITED, _RECENT = 200, 60, 2_000
_open_outline = partial(open_file, extent=OUTLINE)


@dataclass
class TrainingOptions:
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
    is_collection: bool = False  # Whether this run learnt a store's old mail, or most of what the model has.
    replaced: bool = False  # Whether there is now something to undo.
    in_several_classes: list[str] = field(default_factory=list)  # Messages that are filed under more than one.
    spam_like: list[Folder] = field(default_factory=list)
    set_aside: list[tuple[str, float, Sample]] = field(default_factory=list)  # Location, score and sample.


def train(path: str, sources: Sources, request: TrainingOptions, workers: Workers) -> Training:
    """Learn what is new, or has been moved or marked."""
    if (request.force or request.defaults) and not request.rebuild:
        raise SettingsError("--force and --defaults only go with --rebuild")
    check_writable(path)
    if not request.rebuild:
        return _train(path, sources, request, workers, lessons=())
    with collecting_lessons(path) as lessons:
        return _train(path, sources, request, workers, lessons)


def _train(
    path: str, sources: Sources, request: TrainingOptions, workers: Workers, lessons: Iterable[Lesson]
) -> Training:
    stamp = file_stamp(path)
    model, is_changed = _starting_model(path, sources, request)
    log = MessageLog(model)
    if log.sightings:
        for store, _ in sources.stores.values():
            store.keep_learnt_rows(partial(_is_known, log, model.classes))
    # Reading the mail takes longest, and others may learn meanwhile.
    survey = Survey(sources, model, log, workers, _to_revisit(log, request.list_set_aside), last_written(path))
    has_news = is_changed or survey.has_news()
    if has_news or request.list_set_aside:
        survey.read_again()
    if not has_news:
        if not has_spare(path) or os.path.exists(beside(path, LESSONS)):
            with locked(path):
                keep_spare(path)
        _note_in_sort_log(survey, {})
        return _outcome(Training(model, log), survey, request)
    # These import numpy, which a run with nothing new does without.
    from nbspam.training.repair import Replaced
    from nbspam.training.update import update

    with locked(path):
        if model.file.torn_bytes:
            regain_changes(path)
        if file_stamp(path) != stamp and not request.rebuild:
            settings = model.settings
            model, _ = _starting_model(path, sources, request)
            settings.check_still(model.settings)
            log = MessageLog(model)
        old = Replaced(path) if request.rebuild else None
        if old and old.model:
            # No mail can bring the senders back, so even --defaults keeps them.
            model.senders = Senders(old.model.senders.packed())
        is_changed = model.note_sent(survey.sent, is_news=not request.rebuild) or is_changed
        evidence = Evidence(model, log, survey)
        decisions = evidence.decisions()
        if old and old.model and not (request.defaults or request.dropped_roles):
            words = Evidence(old.model, MessageLog(old.model), survey).owners_last_words()
            decisions |= {identity: word for identity, word in words.items() if decisions[identity].is_weak}
        _note_corrections(model, survey, decisions)
        if decisions or is_changed:
            decisions = evidence.second_thoughts() | decisions
        is_old_mail = _is_mostly_old_mail(model, log, survey, sources)
        model.labelling.update(sources.labelling())
        update(model, log, survey, evidence, decisions, is_old_mail)
        if teach(model, lessons):
            log = MessageLog(model)
        if old and old.model and not request.force:
            _check_little_is_lost(old.model, model)
        if old:
            old.replace_with(model)
        else:
            write_model(model, path)
    if survey.is_complete:
        survey.sorted_mail.let_oldest_go(log, survey.copies, survey.holds)
    _note_in_sort_log(survey, decisions)
    if notice := torn_end(model, path):
        report(notice)
    learnt = sum(folder.new for folder in sources.folders)
    training = Training(model, log, is_old_mail or 2 * learnt > sum(model.messages))
    training.replaced = bool(old and old.previous)
    for identity, (label, _, folder, *_) in decisions.items():
        copies = survey.copies[identity]
        if label and len({copy.folder.label for copy in copies}) > 1:
            location = next(copy.location for copy in copies if copy.folder is folder)
            training.in_several_classes.append(f"{location} (learnt as {label})")
    return _outcome(training, survey, request)


def _is_known(log: MessageLog, classes: Sequence[str], entry: Entry) -> bool:
    return any(fingerprint_in(name, entry.fingerprint) in log.by_fingerprint for name in classes)


def _note_corrections(model: Model, survey: Survey, decisions: Mapping[int, Decision]) -> None:
    corrections = [identity for identity in survey.samples.keys() & decisions if decisions[identity].is_correction]
    # When one run finds both, their order is unknown. Rescues go last, since a false alarm is the worse mistake.
    for identity in sorted(corrections, key=lambda identity: (decisions[identity].label != SPAM, identity)):
        decision = decisions[identity]
        model.senders.note_correction(survey.samples[identity].vector, decision.label, decision.may_block)


def _note_in_sort_log(survey: Survey, decisions: Mapping[int, Decision]) -> None:
    sorted_mail = survey.sorted_mail
    if survey.is_complete:
        sorted_mail.note_gone(survey.holds, lambda identity: [copy.folder for copy in survey.copies.get(identity, ())])
    sorted_mail.note_rescues(identity for identity, decision in decisions.items() if decision.grounds == MOVED)
    sorted_mail.close()


def preview(path: str, sources: Sources, request: TrainingOptions) -> None:
    """Fill in `sources` as `train` would, and learn nothing."""
    model, classes = _emptied(path, {}, request.base, request.defaults)
    _recall(model.labelling, classes, sources, request)
    for _ in sources.read(allow_empty=True):
        pass
    if not sources.folders:
        sources.check_not_empty()


def _starting_model(path: str, sources: Sources, request: TrainingOptions) -> tuple[Model, bool]:
    """The model with the request applied, and whether that makes it differ from the file. Tells `sources` its roles."""
    if request.rebuild or not os.path.exists(path):
        model, classes = _emptied(path, request.options, request.base, request.defaults)
        is_changed = True
    else:
        stored = open_model(path, base=request.base)
        # One that `allow` or `block` has made has learnt nothing that its settings must suit.
        if stored.classes:
            _check_settings(stored, request.options)
        model, classes = stored.with_settings(**request.options), stored.classes
        is_changed = vars(model.settings) != vars(stored.settings) or has_another_base(path, stored, _open_outline)
        is_changed |= bool(stored.file.changes or stored.file.torn_bytes)
    return model, _recall(model.labelling, classes, sources, request) or is_changed


def _recall(labelling: Labelling, classes: list[str], sources: Sources, request: TrainingOptions) -> bool:
    """Give `sources` the model's classes and the roles that it remembers. Say whether this run changes any role."""
    sources.name_classes(classes)
    sources.known_keys = [*labelling.stores, *labelling.paths]
    for name in request.dropped_roles:
        labelling.drop(name)
    has_news = bool(request.dropped_roles) or not labelling.has(sources.labelling())
    sources.recall(labelling)
    return has_news


def _is_mostly_old_mail(model: Model, log: MessageLog, survey: Survey, sources: Sources) -> bool:
    """Whether what is new to the model is a further account's, or a server's backlog, rather than lately come."""
    found = Counter(copies[0].folder.store for copies in survey.copies.values())
    new = Counter(copies[0].folder.store for identity, copies in survey.copies.items() if identity not in log.records)
    # A store with mostly known mail is an old one under a new name.
    unlearnt = [store for store in new if store.key not in model.labelling.stores and 2 * new[store] > found[store]]
    old = min(sum(new[store] for store in unlearnt if store.is_lasting) + sources.downloads.backlog, new.total())
    return bool(log.records) and old >= MIN_MESSAGES and 2 * old > new.total()


def _check_settings(model: Model, options: Mapping[str, object]) -> None:
    for name in LEARNING_SETTINGS:
        current = getattr(model.settings, name)
        wanted = options.get(name, current)
        if (wanted.lower() if isinstance(wanted, str) else wanted) != current:
            flag = name.replace("_", "-")
            raise SettingsError(f"the model has --{flag} {current}, not {wanted}; add --rebuild to start afresh")


def _to_revisit(log: MessageLog, all_set_aside: bool) -> set[int]:
    set_aside = [identity for identity, record in log.records.items() if record.is_doubted()]
    weak = [
        (record.weight, identity)
        for identity, record in list(log.records.items())[-_RECENT:]
        if record.label == HAM and Flag.WEAK in record.flags and Flag.ARRIVED in record.flags
    ]
    weightiest = (identity for _, identity in sorted(weak)[-_WEAK_HAM_REVISITED:])
    return {*(set_aside if all_set_aside else set_aside[-_SET_ASIDE_REVISITED:]), *weightiest}


def _outcome(training: Training, survey: Survey, request: TrainingOptions) -> Training:
    suspect: Counter[Folder] = Counter()
    spam_threshold = training.model.thresholds()[1]
    for identity, copies in survey.copies.items():
        if (record := training.log.records.get(identity)) is None:
            continue
        if record.is_doubted() or record.label == SPAM or record.spam_score >= spam_threshold:
            suspect.update(copy.folder for copy in copies)
        if record.is_doubted():
            copies[0].folder.set_aside += 1
            if request.list_set_aside and identity in survey.samples:
                training.set_aside.append((copies[0].location, record.spam_score, survey.samples[identity]))
    training.spam_like = [
        folder
        for folder, count in suspect.items()
        if folder.label != SPAM and MIN_TO_JUDGE_FOLDER <= folder.messages < 2 * count
    ]
    return training


# Starting a model afresh.

# These mean something else, or nothing, to another kind.
_SETTINGS_OF_ONE_KIND = ("estimate", "spam_threshold", "ham_threshold")
_MIN_WORTH_KEEPING = 10


def _emptied(
    path: str, options: Mapping[str, object], base: str | None = None, defaults: bool = False
) -> tuple[Model, list[str]]:
    """Return an empty model with the settings, base and roles of the one at `path`, and that one's class names."""
    old = None if defaults else _outline(path)
    kept = dict(vars(old.settings)) if old else {}
    if base := base or (old.statistics.base_path if old else None):
        kept = {name: value for name, value in kept.items() if name not in LEARNING_SETTINGS}
        # The base's outline gives the learning settings, without reading its counts.
        outline = on_base(None, path, base, _open_outline)
        model = on_base(new_personal(outline).with_settings(**kept | dict(options)), path, base)
    else:
        if old and str(options.get("kind", old.settings.kind)).lower() != old.settings.kind:
            kept = {name: value for name, value in kept.items() if name not in _SETTINGS_OF_ONE_KIND}
        model = new_model(**kept | dict(options))
    if old:
        model.labelling = old.labelling
    return model, old.classes if old else []


def _check_little_is_lost(old: Model, new: Model) -> None:
    """A model remembers mail that has since been deleted, which a rebuild cannot bring back."""
    found, counts = MessageLog(new).records, new.message_counts()
    kept = Counter(record.label for identity, record in MessageLog(old).records.items() if identity in found)
    for label, before in old.message_counts().items():
        if before >= _MIN_WORTH_KEEPING and 2 * max(after := counts.get(label, 0), kept[label]) < before:
            raise NbspamError(
                f"the rebuild would leave {after:,} {label} where the model has {before:,}, so nothing was changed;"
                " train without --rebuild to keep them, or add --force"
            )


def _outline(path: str) -> Model | None:
    try:
        return _open_outline(path) if os.path.exists(path) else None
    except ModelError:
        from nbspam.training.repair import Replaced  # It imports numpy.

        return Replaced(path).model
