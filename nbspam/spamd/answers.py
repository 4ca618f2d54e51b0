"""What the daemon says to each request."""

import math
import re
import threading
from collections.abc import Callable

from nbspam import __version__
from nbspam.corrections import correct
from nbspam.delivery import failure_field, model_failure_field, verdict_field
from nbspam.errors import NbspamError
from nbspam.learning.lessons import Lesson, prepare
from nbspam.mail.message import Message
from nbspam.mail.stamping import VERDICT_FIELD, stamp
from nbspam.model.file import file_stamp, read_model
from nbspam.model.state import Model
from nbspam.printable import report
from nbspam.scoring import BulkScorer
from nbspam.settings import HAM, SPAM, UNSURE, Settings
from nbspam.spamd.protocol import Refusal, Request, reply
from nbspam.text.bulk import BulkExtractor
from nbspam.verdict import Verdict

REQUIRED_POINTS = 5.0
_MOST_POINTS = 99.9
_CACHE_BYTES = 20_000_000
_WARM_UP = "From: a@example.org\nContent-Type: text/html\n\n<a style=color:red>http://example.org nаive".encode()
_REPLACED_FIELDS = VERDICT_FIELD + rb"|x-spam-[!-9;-~]*"


def points(model: Model, verdict: Verdict) -> float:
    """The score on SpamAssassin's scale. Rounding never takes it across 5.0, since clients compare it with that."""
    if verdict.reason or model.spam_column() is None:
        return 0.0
    beyond = verdict.score - model.thresholds()[1]
    value = REQUIRED_POINTS + (beyond if model.settings.kind == "adaptive" else math.asinh(beyond))
    return min(value, _MOST_POINTS) if verdict.label == SPAM else min(max(value, -_MOST_POINTS), REQUIRED_POINTS - 0.1)


class Answers:
    """Safe to call from several threads."""

    def __init__(self, model_path: str) -> None:
        self._path = model_path
        self._stamp: object = "never read"
        self._scorer: BulkScorer | None = None
        self._reloading = threading.Lock()
        self._own = threading.local()
        # The first message would otherwise pay for imports and for compiling patterns.
        self._judge(_WARM_UP)

    def answer(self, request: Request, raw: bytes) -> bytes:
        if request.verb == "TELL":
            return self._tell(request, raw)
        label, field, score = self._judge(raw)
        status = f"score={score:z.1f} required={REQUIRED_POINTS}"
        symbol = "NBSPAM_" + label.upper().replace("-", "_")
        headers = [f"Spam: {label == SPAM} ; {score:z.1f} / {REQUIRED_POINTS}"]
        if request.verb == "CHECK":
            return reply(headers)
        if request.verb in ("PROCESS", "HEADERS"):
            fields = [
                field,
                f"X-Spam-Checker-Version: nbspam {__version__}",
                # spamass-milter takes any X-Spam-Flag for spam, even NO.
                *["X-Spam-Flag: YES"] * (label == SPAM),
                f"X-Spam-Level: {'*' * min(int(score), 50)}",
                f"X-Spam-Status: {'Yes' if label == SPAM else 'No'}, {status} tests={symbol}",
            ]
            # spamc appends whatever follows this point of its own copy.
            gap = re.search(rb"\r\n\r\n|\n\n", raw) if request.verb == "HEADERS" else None
            pieces: list[bytes] = []
            stamp(raw[: gap.end()] if gap else raw, None, fields, pieces.append, _REPLACED_FIELDS)
            body = b"".join(pieces)
        elif request.verb == "SYMBOLS":
            body = symbol.encode()
        else:
            body = f"{field}\n{status}\n".encode() if request.verb == "REPORT" or label == SPAM else b""
        # Exim speaks 1.2, and would take a Content-length for the start of the report.
        if request.version >= (1, 3) or request.verb in ("PROCESS", "HEADERS"):
            headers.append(f"Content-length: {len(body)}")
        return reply(headers, body)

    def _judge(self, raw: bytes) -> tuple[str, str, float]:
        """The label, our header field, and the points. Like `classify`, it fails open."""
        scorer = self._current()
        if scorer is None:
            return UNSURE, model_failure_field(self._path), 0.0
        try:
            settings = scorer.model.settings
            if getattr(self._own, "settings", None) != vars(settings):
                self._own.extractor, self._own.settings = (
                    BulkExtractor(settings, cache_bytes=_CACHE_BYTES),
                    vars(settings),
                )
            verdict = scorer.verdict(self._own.extractor.example(Message(raw)))
        except Exception as fault:
            report(f"cannot score a message: {fault!r}")
            return UNSURE, failure_field("error"), 0.0
        return verdict.label, verdict_field(verdict), points(scorer.model, verdict)

    def _current(self) -> BulkScorer | None:
        """The newest model that could be read."""
        with self._reloading:
            if (stamp_now := file_stamp(self._path)) != self._stamp:
                self._stamp = stamp_now
                try:
                    self._scorer = BulkScorer(read_model(self._path))
                except NbspamError as fault:
                    report(str(fault))
            return self._scorer

    def _tell(self, request: Request, raw: bytes) -> bytes:
        learn, forget = ("local" in re.split(r"[ ,]+", request.headers.get(name, "")) for name in ("set", "remove"))
        label = request.headers.get("message-class", "")
        if (learn and (forget or label not in (SPAM, HAM))) or not {"set", "remove"} & request.headers.keys():
            raise Refusal("EX_PROTOCOL", "TELL needs Set with a Message-class of spam or ham, or else Remove")
        if not (learn or forget):
            return reply([])
        message = Message(raw)
        if not message.headers.are_of_mail():
            raise Refusal("EX_DATAERR", "that is not mail")

        def read(settings: Settings, note_names: Callable[[bytes], None]) -> list[Lesson]:
            extractor = BulkExtractor(settings, keep_names=True)
            lessons = prepare(extractor, [message], label)
            note_names(extractor.take_names())
            return lessons

        if forget and file_stamp(self._path) is None:
            return reply([])
        try:
            correction = correct(self._path, read, forget)
        except NbspamError as fault:
            report(str(fault))
            raise Refusal("EX_IOERR", "the model could not be updated; see the daemon's log") from None
        return reply([] if correction.unchanged else ["DidRemove: local" if forget else "DidSet: local"])
