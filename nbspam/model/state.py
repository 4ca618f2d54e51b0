"""What a model holds, and how a personal model lies over a base.

The big parts are views, of a mapped file or of arrays, so opening a model reads almost nothing.
"""

from __future__ import annotations

import os

from nbspam.counts.table import NOTHING, CountTable, Stack, summed
from nbspam.errors import ModelError
from nbspam.features.extractor import FEATURE_SET_VERSION
from nbspam.features.words import check_stemmer, library_versions
from nbspam.kinds.kind import kind_of
from nbspam.kinds.scale import Calibration
from nbspam.kinds.statistics import BASE_CLASSES, EVERYDAY, TABLES, Statistics
from nbspam.model.conversations import Conversations
from nbspam.model.senders import Senders
from nbspam.settings import HAM, LEARNING_SETTINGS, MIN_MESSAGES, SPAM, Settings
from nbspam.stores.labelling import Labelling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from nbspam.counts.table import View
    from nbspam.features.origin import Origin
    from nbspam.features.samples import Sample
    from nbspam.model.journal import Journal


FORMAT_VERSION = 3
# A personal model's calibration moves from the base's to its own, and is half way there after this many messages.
_HALF_WAY_MESSAGES = 100
# A base's spam threshold was set on other people's mail, so a new user's is raised to at least this. Half of that rise
# is gone once they have this many good messages of their own.
_NEW_USER_THRESHOLD, _HALF_WAY_GOOD_MESSAGES = 2.5, 500
# The calibration of a model that awaits spam, and so scores with the built-in counts.
_STARTING_CALIBRATION = Calibration(slope=1.8, intercept=-1.0, spam_threshold=1.0, ham_threshold=0.0)


class ModelFile:
    """The state of the file that a model was read from. None of it is anything that the model has learnt."""

    def __init__(self) -> None:
        self.format = FORMAT_VERSION
        self.journal: Journal | None = None  # None once it has been folded into the model.
        self.changes = 0  # How many the journal had.
        self.torn_bytes = 0  # How many followed its last whole change.
        self.unchecked: dict[str, str] = {}  # For each column of the log that is yet to be checked, its checksum.

    def copy(self) -> ModelFile:
        other = ModelFile()
        vars(other).update(vars(self))
        return other


class Model:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.kind = kind_of(settings)
        self.feature_set_version = FEATURE_SET_VERSION  # A stored model keeps its own.
        self.statistics = Statistics()
        self.own_calibration = Calibration()
        self.base: Model | None = None  # Set by `over`.
        self.folders: dict[str, str] = {}  # Where each class's mail was found, for recipes.
        self.names: View = NOTHING  # The names of the counted features other than pairs, each ending in a newline.
        self.records: View = NOTHING  # These three are the message log.
        self.delivery_keys: View = NOTHING
        self.sightings: View = NOTHING
        self.senders = Senders()
        self.conversations = Conversations()
        self.labelling = Labelling()
        self.libraries: dict[str, str] = {}  # The versions that it was first trained with, if known.
        self.file = ModelFile()

    def with_settings(self, **changes: object) -> Model:
        """A model that shares everything else with this one."""
        other = Model(self.settings.changed(**changes))
        vars(other).update(vars(self), settings=other.settings, kind=other.kind, file=self.file.copy())
        return other

    @property
    def classes(self) -> list[str]:
        return self.statistics.classes

    @property
    def messages(self) -> list[int]:
        return self.statistics.messages

    @property
    def calibration(self) -> Calibration:
        if self.base is None:
            return _STARTING_CALIBRATION if self.awaits_spam() else self.own_calibration
        learnt = sum(self.messages)
        calibration = self.base.calibration.towards(self.own_calibration, learnt / (learnt + _HALF_WAY_MESSAGES))
        good = learnt - self.messages[self.classes.index(SPAM)]
        caution = _HALF_WAY_GOOD_MESSAGES / (good + _HALF_WAY_GOOD_MESSAGES)
        calibration.spam_threshold += caution * max(_NEW_USER_THRESHOLD - calibration.spam_threshold, 0)
        return calibration

    def awaits_spam(self) -> bool:
        """Whether it has enough good mail and too little spam, so that the built-in counts help it to judge mail."""
        counts = self.known_messages()
        spam = counts.pop(SPAM, 0)
        only_sorts = not spam and len(counts) > 1
        return bool(self.kind.everyday) and spam < MIN_MESSAGES <= sum(counts.values()) and not only_sorts

    def tie(self, origin: Origin) -> str | None:
        """How a message belongs to one of the owner's conversations, if it does."""
        return self.conversations.tie(origin, self.senders)

    def note_sent(self, sent: Sequence[Sample], is_news: bool) -> bool:
        """Remember whom the owner has written to. Say whether any of this mail was unknown."""
        earlier = self.conversations
        self.conversations = earlier.with_sent(sent, self.senders, is_news)
        return self.conversations is not earlier

    def known_messages(self) -> dict[str, int]:
        """Messages by class, with the base's."""
        return self.statistics.known_messages()

    def message_counts(self) -> dict[str, int]:
        """Messages by class. A model of fewer than two classes shows what it lacks."""
        counts = {name: count for name, count in zip(self.classes, self.messages, strict=True) if count}
        for name in (SPAM, HAM):
            if len(counts) < 2:
                counts.setdefault(name, 0)
        return dict(sorted(counts.items()))

    def features_in_use(self) -> View:
        return (self.statistics.parameters.table if self.kind.needs_fit else self.statistics.counts).keys

    def spam_column(self) -> int | None:
        """Where spam is among the classes, if there is spam and something to tell it from."""
        return self.classes.index(SPAM) if SPAM in self.classes and len(self.classes) > 1 else None

    def thresholds(self) -> tuple[float, float]:
        return self.calibration.thresholds(self.settings)


def seed_everyday_table(model: Model) -> list[str]:
    """Stand in for the everyday opinion's table, which formats 1 and 2 lack. Return the classes that it has.

    It shows the whole message's weights for the classes that the opinion would have learnt. This is all the migration
    that scoring needs, and it is here because migration.py imports numpy.
    """
    statistics, seeded = model.statistics, []
    if model.kind.everyday:
        has_spam = statistics.base_path or model.known_messages().get(SPAM, 0) >= MIN_MESSAGES
        seeded = [SPAM] if has_spam else model.classes
    columns = [column if name in seeded else None for column, name in enumerate(model.classes)]
    statistics.tables[EVERYDAY] = Stack(CountTable(), len(columns), added=statistics.counts, columns=columns)
    statistics.table_totals[EVERYDAY] = summed([0] * len(columns), statistics.totals, columns)
    return seeded


def new_model(**settings: object) -> Model:
    model = Model(Settings(**settings))
    check_stemmer(model.settings.stemmer)
    model.libraries = library_versions(model.settings.stemmer)
    return model


# A personal model over a shared base. Counts add, so its file holds only what its user taught.


def new_personal(base: Model) -> Model:
    """A personal model that has learnt nothing, and so gives the base's scores."""
    model = Model(base.settings)
    statistics = model.statistics
    statistics.classes = list(BASE_CLASSES)
    statistics.messages, statistics.table_totals = [0, 0], {name: [0, 0] for name in TABLES}
    statistics.envelope_shift, model.libraries = base.statistics.envelope_shift, base.libraries
    return model


def over(own: Model, path: str, base: Model, base_path: str) -> Model:
    """`own` with the base under it. Neither is changed, so threads can share them.

    If the base that `own` remembers has been rebuilt with other settings, the result takes those settings. Its counts
    stay useful, since most features are the same under any stemmer.
    """
    if own.statistics.base_path == base_path and not base.kind.needs_fit:
        own = own.with_settings(**{name: getattr(base.settings, name) for name in LEARNING_SETTINGS})
    if cause := _unfit(own, path, base, base_path):
        raise ModelError(f"{base_path} cannot be the base of {path}: {cause}")
    model = own.with_settings()
    model.base, model.statistics = base, own.statistics.copy()
    model.statistics.base, model.statistics.base_path = base.statistics, base_path
    if not set(BASE_CLASSES) <= set(model.classes):
        _add_base_classes(model)
    return model


def _unfit(own: Model, path: str, base: Model, base_path: str) -> str | None:
    if os.path.realpath(path) == os.path.realpath(base_path):
        return "they are the same file; give --model another"
    if base.statistics.base_path:
        return "it has a base of its own; use that one"
    if not set(BASE_CLASSES) <= set(base.classes):
        return "a base must have learnt ham and spam"
    if base.kind.needs_fit:
        return "a base must be of the default kind, without --select, --min-df or --max-features"
    for name in LEARNING_SETTINGS:
        if (theirs := getattr(base.settings, name)) != (ours := getattr(own.settings, name)):
            return f"it has --{name.replace('_', '-')} {theirs}, not {ours}; rebuild one of them to match"
    return None


def _add_base_classes(model: Model) -> None:
    """Add the classes that a personal model must have. Only one that was begun without a base can lack them."""
    from nbspam.kinds.accumulator import Accumulator

    accumulator = Accumulator(model.kind, model.statistics)
    for name in BASE_CLASSES:
        accumulator.column(name)
    accumulator.store()
