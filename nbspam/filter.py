"""`Filter`, the public class that learns and judges mail, and loads and saves its model."""

from __future__ import annotations

import os

from nbspam.features.extractor import Extractor, NamingExtractor
from nbspam.features.samples import Sample
from nbspam.features.words import library_versions
from nbspam.mail.message import Message
from nbspam.model.file import check_versions, entries_of, file_stamp, model_of, model_path, open_model, whole
from nbspam.model.state import Model, over
from nbspam.scoring.verdict import Scorer, Verdict
from nbspam.settings import Settings, class_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import PathLike
    from typing import Any

    from nbspam.training.corrections import Lesson
    from nbspam.training.learner import Learner

_MAX_WAITING = 50_000


class Filter:
    """A spam filter. The arguments are the options of `nbspam train`. Use each from one thread at a time."""

    def __init__(
        self,
        *,
        kind: str = Settings.kind,
        features: str = Settings.features,
        stemmer: str = Settings.stemmer,
        alpha: float = Settings.alpha,
        estimate: str = Settings.estimate,
        select: int | None = Settings.select,
        min_df: int = Settings.min_df,
        max_features: int | None = Settings.max_features,
        max_false_alarms: float = Settings.max_false_alarms,
        spam_threshold: float | None = Settings.spam_threshold,
        ham_threshold: float | None = Settings.ham_threshold,
    ) -> None:
        arguments = {name: value for name, value in locals().items() if name != "self"}
        self._use(Model(Settings(**arguments)), is_new=True)

    def _use(self, model: Model, is_new: bool = False) -> None:
        self._model, self._is_new = model, is_new
        self._extractor = Extractor(model.kind.feature_spec)
        self._naming_extractor = NamingExtractor(model.kind.feature_spec)
        self._learner: Learner | None = None
        self._waiting: dict[int, Sample] = {}  # Some may be learnt already, and only be confirmed.
        # For each file that it was loaded from or saved to: the file's stamp then, and the lessons since, by identity.
        self._files: dict[str, tuple[object, dict[int, Lesson]]] = {}

    @classmethod
    def load(cls, path: str | PathLike[str] | None = None, base: str | PathLike[str] | None = None) -> Filter:
        """Open a model file, by default the command line's. Over a `base`, it need not exist. Raises ModelError."""
        spam_filter = cls.__new__(cls)
        path = model_path(path)
        stamp = file_stamp(path)
        spam_filter._use(open_model(path, base=model_path(base) if base else None))
        spam_filter._files[os.path.realpath(path)] = stamp, {}
        return spam_filter

    def save(self, path: str | PathLike[str] | None = None) -> None:
        """Write the file, whole or not at all. Raises ModelError.

        If this filter came from that file, what others have learnt there since is kept, and the filter gains it too.
        Any other model is replaced, and `nbspam undo` puts it back.
        """
        from nbspam.model.writing import locked, regain_changes, write_model
        from nbspam.training.corrections import forget_in_earlier_models, pass_on, teach
        from nbspam.training.repair import Replaced

        self._consolidate()
        path = model_path(path)
        with locked(path):
            target, files = os.path.realpath(path), self._files
            stamp, lessons = files.get(target, (None, {}))
            if target not in files:
                Replaced(path).replace_with(self._model)
            elif os.path.exists(path) and (file_stamp(path) != stamp or self._model.file.torn_bytes):
                regain_changes(path)
                model = open_model(path, base=self._model.statistics.base_path)
                teach(model, lessons.values())
                write_model(model, path)
                self._use(model)
            else:
                write_model(self._model, path)
            forget_in_earlier_models(path, (lesson for lesson in lessons.values() if not lesson.label))
            pass_on(path, lessons.values())
            # Remember the first file too, so that saving a copy does not make the filter forget where it came from.
            self._files = dict(list(files.items())[:1]) | {target: (file_stamp(path), {})}

    def __getstate__(self) -> list[dict[str, Any]]:
        """The entries of the model's file, and of its base's, so that a pickle opens wherever those would."""
        self._consolidate()
        return [entries_of(model) for model in (self._model, self._model.base) if model]

    def __setstate__(self, files: list[dict[str, Any]]) -> None:
        for entries in files:
            check_versions(entries, "the pickled filter")
        model, *base = (whole(model_of(entries)) for entries in files)
        self._use(over(model, "the pickled filter", base[0], model.statistics.base_path) if base else model)

    def _consolidate(self) -> None:
        if self._learner:
            self._learn_waiting()
            self._learner.consolidate()
            self._naming_extractor.reset()
        if self._is_new:
            self._model.libraries = library_versions(self._model.settings.stemmer)

    @property
    def messages(self) -> dict[str, int]:
        """How many messages of each class are learnt."""
        self._learn_waiting()
        return self._model.message_counts()

    def classify(self, raw: bytes | str) -> Verdict:
        """Judge a raw message or a plain text."""
        self._learn_waiting()
        scorer = self._learner.scorer() if self._learner else Scorer(self._model)
        return scorer.verdict(self._extractor.vector(Message(_checked(raw))))

    def learn(self, raw: bytes | str, label: str) -> bool:
        """Learn a message, or move it to this class. False if it was already learnt as this.

        Messages wait until the filter is next used, and are then mixed as `train` mixes them. So it does no harm to
        give all the ham first.
        """
        if not isinstance(label, str):
            raise TypeError(f"a label must be a name such as 'spam' or 'ham', not {label!r}")
        sample, learner = self._sample(raw, class_name(label)), self._learning()
        earlier = self._waiting.get(sample.identity) or learner.log.records.get(sample.identity)
        self._waiting[sample.identity] = sample
        if len(self._waiting) >= _MAX_WAITING:
            self._learn_waiting()
        return not earlier or earlier.label != sample.label

    def forget(self, raw: bytes | str) -> bool:
        """Take a message out. False if it was never learnt."""
        sample = self._sample(raw, "")
        was_waiting = self._waiting.pop(sample.identity, None) is not None
        return self._learning().forget(sample) or was_waiting

    def _learning(self) -> Learner:
        from nbspam.training.learner import Learner

        if self._learner is None:
            self._learner = Learner(self._model)
        return self._learner

    def _learn_waiting(self) -> None:
        if self._waiting:
            samples, self._waiting = list(self._waiting.values()), {}
            learner = self._learning()
            learner.note_corrections(samples)
            learner.learn_all(sample for sample in samples if learner.label_of(sample.identity) != sample.label)
            for sample in samples:
                learner.confirm(sample.identity)

    def _sample(self, raw: bytes | str, label: str) -> Sample:
        from nbspam.training.corrections import Lesson

        lesson = Lesson(label, _checked(raw))
        sample = lesson.sample(self._naming_extractor)
        for _, lessons in self._files.values():
            lessons[sample.identity] = lesson
        self._learning().names.note(self._naming_extractor.take_names())
        return sample


def _checked(raw: bytes | str) -> bytes | str:
    if isinstance(raw, str):
        return raw
    if not isinstance(raw, bytes | bytearray | memoryview):
        raise TypeError(f"a message must be bytes or str, not {type(raw).__name__}")
    return bytes(raw)
