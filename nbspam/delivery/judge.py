"""A verdict for any bytes, whatever state the model is in."""

from __future__ import annotations

import os
from _thread import _local as ThreadLocal  # Importing threading would slow `classify`.
from _thread import allocate_lock

from nbspam import limits
from nbspam.errors import ModelError, NbspamError, ReadFailed, report
from nbspam.mail.stamping import stamp
from nbspam.settings import SPAM, UNSURE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import BinaryIO

    from nbspam.features.extractor import Extractor
    from nbspam.model.held import HeldModels
    from nbspam.model.state import Model
    from nbspam.scoring.verdict import Scorer, Verdict

    Thresholds = Mapping[str, float | None]

_NEVER_READ = "never read"  # In place of the stamps of the model's files.
_CACHE_BYTES = 20_000_000


class Judgement:
    """`field` is our header. If the message could not be scored there is no verdict, and the field says why."""

    def __init__(self, field: str, verdict: Verdict | None = None, model: Model | None = None) -> None:
        self.field, self.verdict, self.model = field, verdict, model
        self.label = verdict.label if verdict else UNSURE


class Judge:
    """Fails open, and follows the model's file as it changes. Safe to call from several threads.

    It imports the rest of nbspam only when called, so that even a broken installation delivers the mail.
    """

    def __init__(
        self, model: str | None, thresholds: Thresholds | None = None, for_many: bool = False, base: str | None = None
    ) -> None:
        self._model_given, self._thresholds, self._for_many = model, thresholds or {}, for_many
        self._base_given = base
        self._path = self._base_path = ""
        self._stamp: object = _NEVER_READ
        self._scorer: Scorer | None = None
        self._models: HeldModels | None = None
        self._reloading = allocate_lock()
        self._own = ThreadLocal()

    def __call__(self, raw: bytes, personal: Callable[[Scorer], Scorer] | None = None) -> Judgement:
        """Judge one message. `personal` puts a user's own model over this one."""
        try:
            from nbspam.mail.message import Message

            if scorer := self._current_scorer():
                scorer = personal(scorer) if personal else scorer
                verdict = scorer.verdict(self._extractor(scorer.model).vector(Message(raw)))
                return Judgement(_verdict_field(verdict), verdict, scorer.model)
        except ModelError as fault:
            report(str(fault))
        except Exception as fault:
            report(str(fault) if isinstance(fault, NbspamError) else f"cannot score the message: {fault!r}")
            return _failure("error")
        return _failure("no-model" if _is_absent(self._path) else "bad-model")

    def is_current(self) -> bool:
        """Whether the next message will find the model already read."""
        return self._stamp == self._stamps()

    def reload(self) -> None:
        self._stamp, self._models = _NEVER_READ, None

    def read(self, path: str) -> Model:
        """Read the model's file or its base's, without folding in the journal."""
        from nbspam.model.file import MAPPED, open_file

        if not self._for_many:
            return open_file(path, MAPPED)
        from nbspam.model.held import HeldModels

        self._models = self._models or HeldModels()
        return self._models.read(path)

    def _stamps(self) -> object:
        from nbspam.model.file import file_stamp

        return file_stamp(self._path), self._base_path and file_stamp(self._base_path)

    def _current_scorer(self) -> Scorer | None:
        """The scorer of the newest model that could be read."""
        from nbspam.model.file import model_path, open_model
        from nbspam.scoring.verdict import Scorer

        with self._reloading:
            self._path = self._path or model_path(self._model_given)
            if (stamp := self._stamps()) != self._stamp:
                try:
                    model = open_model(self._path, self._base_given, self.read).with_settings(**self._thresholds)
                    self._scorer = Scorer.for_many(model) if self._for_many else Scorer(model)
                    self._base_path = model.statistics.base_path
                except ModelError as fault:
                    report(str(fault))
                    if isinstance(fault, ReadFailed):
                        stamp = _NEVER_READ
                finally:
                    self._stamp = stamp
            return self._scorer

    def _extractor(self, model: Model) -> Extractor:
        """This thread's own extractor, which is kept when the model is retrained."""
        extractor: Extractor | None = getattr(self._own, "extractor", None)
        if extractor is None or extractor.spec != model.kind.feature_spec:
            from nbspam.features.extractor import Extractor

            extractor = Extractor(model.kind.feature_spec, in_bulk=self._for_many, cache_bytes=_CACHE_BYTES)
            self._own.extractor = extractor
        return extractor


def _verdict_field(verdict: Verdict) -> str:
    """Our header for a verdict. Its value has the word "spam" in it only if that is the verdict."""
    from nbspam.scoring.verdict import reason_word

    field = f"X-Nbspam: {verdict.label}; p={verdict.probabilities.get(SPAM, 0):.4f}; score={verdict.score:z.1f}"
    return f"{field}; reason={reason_word(verdict)}" if verdict.reason else field


def _is_absent(path: str) -> bool:
    """A model in a folder that we may not enter is there for all we know."""
    try:
        os.lstat(path)
    except OSError as fault:
        return not isinstance(fault, PermissionError)
    return False


def _failure(reason: str) -> Judgement:
    return Judgement(f"X-Nbspam: {UNSURE}; p=0.5000; score=0.0; reason={reason}")


# `classify`: whatever goes wrong, the message comes out whole.

EX_TEMPFAIL = 75
# bogofilter's exit statuses.
STATUS_SPAM, STATUS_HAM, STATUS_UNSURE, STATUS_ERROR = 0, 1, 2, 3


def classify(
    model: str | None = None, exit_status: bool = False, thresholds: Thresholds | None = None, base: str | None = None
) -> int:
    """Filter standard input to standard output, and return the exit status."""
    judge = Judge(model, thresholds, base=base)
    try:
        with open(0, "rb", closefd=False) as source:
            if exit_status:
                return filter_message(source, lambda unwanted: None, judge)
            with open(1, "wb", closefd=False) as output:
                filter_message(source, output.write, judge)
    except (OSError, MemoryError) as fault:
        report(f"cannot pass the message through: {getattr(fault, 'strerror', None) or 'out of memory'}")
        return STATUS_ERROR if exit_status else EX_TEMPFAIL
    return 0


def filter_message(source: BinaryIO, write: Callable[[bytes], object], judge: Judge) -> int:
    """Judge the start of the message, copy all of it, and return bogofilter's status for the verdict."""
    head = source.read(limits.MESSAGE_BYTES)
    judgement = judge(head)
    stamp(head, source if len(head) == limits.MESSAGE_BYTES else None, [judgement.field], write)
    if judgement.verdict is None:
        return STATUS_ERROR
    if judgement.field.endswith("too-little-training"):
        report(str(judgement.verdict.reason))
    return {SPAM: STATUS_SPAM, UNSURE: STATUS_UNSURE}.get(judgement.label, STATUS_HAM)
