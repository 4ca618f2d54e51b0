"""Filter joins mail, features, a model and its file."""

from __future__ import annotations

from nbspam.learning.lessons import Lesson, interleaved, prepare
from nbspam.mail.message import Message
from nbspam.model.file import model_path, read_model
from nbspam.model.state import Model
from nbspam.settings import Settings, class_name
from nbspam.text.features import Extractor
from nbspam.verdict import Verdict, class_scores, decide, message_counts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import PathLike

    from nbspam.learning.learner import Learner

_MOST_WAITING = 50_000


class Filter:
    """A spam filter. The arguments are the options of `nbspam train`. Use each from one thread at a time."""

    def __init__(
        self,
        *,
        kind: str = "adaptive",
        features: str = "mail",
        stemmer: str = "porter",
        alpha: float = 1.0,
        estimate: str = "mean",
        select: int | None = None,
        min_df: int = 1,
        max_features: int | None = None,
        max_false_alarms: float = 0.001,
        spam_threshold: float | None = None,
        ham_threshold: float | None = None,
    ) -> None:
        arguments = {name: value for name, value in locals().items() if name != "self"}
        self._use(Model(Settings(**arguments)))

    def _use(self, model: Model) -> None:
        self._model = model
        self._extractor = Extractor(model.settings)
        self._naming_extractor = Extractor(model.settings, keep_names=True)
        self._learner: Learner | None = None
        self._waiting: dict[int, Lesson] = {}

    @classmethod
    def load(cls, path: str | PathLike[str] | None = None) -> Filter:
        """Open a model file, by default the command line's. Raises ModelError."""
        spam_filter = cls.__new__(cls)
        spam_filter._use(read_model(model_path(path)))
        return spam_filter

    def save(self, path: str | PathLike[str] | None = None) -> None:
        """Replace the file, whole or not at all. Raises ModelError."""
        from nbspam.model.writing import locked, write_model

        if self._learner:
            self._learn_waiting()
            self._learner.settle()
            self._naming_extractor.reset()
        with locked(path := model_path(path)):
            write_model(self._model, path)

    @property
    def messages(self) -> dict[str, int]:
        """How many messages of each class are learnt."""
        self._learn_waiting()
        return message_counts(self._model)

    def classify(self, raw: bytes) -> Verdict:
        self._learn_waiting()
        example = self._extractor.example(Message(_checked(raw)))
        scores = self._learner.scores(example) if self._learner else class_scores(self._model, example)
        return decide(self._model, scores)

    def learn(self, raw: bytes, label: str) -> bool:
        """Learn a message, or move it to this class. False if it was already learnt as this.

        Messages wait until the filter is next used, and are then mixed as `train` mixes them. So it does no harm to
        give all the ham first.
        """
        lesson, learner = self._lesson(raw, class_name(label)), self._learning()
        earlier = self._waiting.get(lesson.identity) or learner.ledger.records.get(lesson.identity)
        if earlier and earlier.label == lesson.label:
            return False
        self._waiting[lesson.identity] = lesson
        if len(self._waiting) >= _MOST_WAITING:
            self._learn_waiting()
        return True

    def forget(self, raw: bytes) -> bool:
        """Take a message out. False if it was never learnt."""
        lesson = self._lesson(raw, "")
        was_waiting = self._waiting.pop(lesson.identity, None) is not None
        return self._learning().forget(lesson.identity, lesson.example) or was_waiting

    def _learning(self) -> Learner:
        from nbspam.learning.learner import Learner

        if self._learner is None:
            self._learner = Learner(self._model)
        return self._learner

    def _learn_waiting(self) -> None:
        if self._waiting:
            lessons, self._waiting = interleaved(self._waiting.values()), {}
            self._learning().learn_all(lessons)

    def _lesson(self, raw: bytes, label: str) -> Lesson:
        [lesson] = prepare(self._naming_extractor, [Message(_checked(raw))], label)
        self._learning().tallies.note_names(self._naming_extractor.take_names())
        return lesson


def _checked(raw: bytes) -> bytes:
    if not isinstance(raw, bytes | bytearray | memoryview):
        raise TypeError(f"a message must be bytes, not {type(raw).__name__}; read its file in binary mode")
    return bytes(raw)
