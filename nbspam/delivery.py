"""`classify`: whatever goes wrong, the message comes out whole."""

from __future__ import annotations

import os

from nbspam import limits
from nbspam.errors import ModelError, NbspamError
from nbspam.mail.stamping import stamp
from nbspam.printable import report
from nbspam.settings import SPAM, UNSURE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import BinaryIO

    from nbspam.verdict import Verdict

    Thresholds = Mapping[str, float | None]

EX_TEMPFAIL = 75
# bogofilter's exit statuses.
STATUS_SPAM, STATUS_HAM, STATUS_UNSURE, STATUS_ERROR = 0, 1, 2, 3


def verdict_field(verdict: Verdict) -> str:
    """Only a spam verdict's value has the word "spam" in it."""
    field = f"X-Nbspam: {verdict.label}; p={verdict.probabilities.get(SPAM, 0):.4f}; score={verdict.score:z.1f}"
    return f"{field}; reason=too-little-training" if verdict.reason else field


def failure_field(reason: str) -> str:
    return f"X-Nbspam: {UNSURE}; p=0.5000; score=0.0; reason={reason}"


def model_failure_field(path: str) -> str:
    return failure_field("bad-model" if os.path.lexists(path) else "no-model")


def classify(model: str | None = None, exit_status: bool = False, thresholds: Thresholds | None = None) -> int:
    """Filter standard input to standard output, and return the exit status."""
    try:
        with open(0, "rb", closefd=False) as source:
            if exit_status:
                return filter_message(source, lambda unwanted: None, model, thresholds or {})
            with open(1, "wb", closefd=False) as output:
                filter_message(source, output.write, model, thresholds or {})
    except (OSError, MemoryError) as fault:
        report(f"cannot pass the message through: {getattr(fault, 'strerror', None) or 'out of memory'}")
        return STATUS_ERROR if exit_status else EX_TEMPFAIL
    return 0


def filter_message(
    source: BinaryIO, write: Callable[[bytes], object], model: str | None, thresholds: Thresholds
) -> int:
    """Judge the start of the message, copy all of it, and return bogofilter's status for the verdict."""
    head = source.read(limits.MESSAGE_BYTES)
    field, status = _judge(head, model, thresholds)
    stamp(head, source if len(head) == limits.MESSAGE_BYTES else None, [field], write)
    return status


def _judge(raw: bytes, model_given: str | None, thresholds: Thresholds) -> tuple[str, int]:
    path = ""
    try:
        # In here, so that even a broken installation delivers the mail.
        from nbspam.mail.message import Message
        from nbspam.model.file import model_path, read_model
        from nbspam.text.features import Extractor
        from nbspam.verdict import class_scores, decide

        path = model_path(model_given)
        model = read_model(path, verify=False)
        model.settings = model.settings.changed(**thresholds)
        verdict = decide(model, class_scores(model, Extractor(model.settings).example(Message(raw))))
    except ModelError as fault:
        report(str(fault))
        return model_failure_field(path), STATUS_ERROR
    except Exception as fault:
        report(str(fault) if isinstance(fault, NbspamError) else f"cannot score the message: {fault!r}")
        return failure_field("error"), STATUS_ERROR
    if verdict.reason:
        report(verdict.reason)
    return verdict_field(verdict), {SPAM: STATUS_SPAM, UNSURE: STATUS_UNSURE}.get(verdict.label, STATUS_HAM)
