"""What the daemon says to each request."""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from nbspam import __version__
from nbspam.delivery.judge import Judge, Judgement
from nbspam.delivery.spamd.protocol import Refusal, Request, reply
from nbspam.delivery.spamd.users import Users
from nbspam.errors import NbspamError, printable, report
from nbspam.features.extractor import FeatureSpec, NamingExtractor
from nbspam.features.samples import Sample, prepare
from nbspam.mail.message import Message
from nbspam.mail.stamping import VERDICT_FIELD, stamp
from nbspam.model.file import file_stamp
from nbspam.model.state import Model
from nbspam.scoring.explanation import explain
from nbspam.scoring.verdict import training_shortfall
from nbspam.settings import HAM, SPAM
from nbspam.stores.marks import GTUBE_STRING
from nbspam.training.corrections import correct
from nbspam.training.lessons import Lesson

REQUIRED_POINTS = 5.0
_MAX_POINTS = 99.9
_REASONS_REPORTED = 5
# The test string scores above any real mail, so that rejection can be tried.
_GTUBE_POINTS = 1000.0
_WARM_UP = "From: a@example.org\nContent-Type: text/html\n\n<a style=color:red>http://example.org nаive".encode()
# rspamd finds the end of the tests by these.
_STATUS_ENDING = f"autolearn=no version={__version__}"
_REPLACED_FIELDS = VERDICT_FIELD + rb"|x-spam-[!-9;-~]*"


def points(judgement: Judgement) -> float:
    """The score on SpamAssassin's scale. Rounding never takes it across 5.0, since clients compare it with that."""
    verdict, model = judgement.verdict, judgement.model
    if not verdict or not model:
        return 0.0
    value = 0.0
    if not training_shortfall(model) and (model.spam_column() is not None or model.awaits_spam()):
        value = REQUIRED_POINTS + float(model.kind.calibration_axis(verdict.score - model.thresholds()[1]))
    lowest, highest = (REQUIRED_POINTS, _MAX_POINTS) if verdict.label == SPAM else (-_MAX_POINTS, REQUIRED_POINTS - 0.1)
    return min(max(value, lowest), highest)


def _reasons(model: Model, raw: bytes) -> list[str]:
    """The strongest each way. Exim puts the report in a header field, so the lines are short and printable."""
    found = explain(model, raw)
    lines = [f"Because {found.verdict.reason}."] if found.verdict.reason else []
    for side, sign in zip(found.sides, (1, -1), strict=True):
        if reasons := found.reasons(sign)[:_REASONS_REPORTED]:
            lines.append(f"Signs of {side}:")
            lines += [f"{reason.contribution:+7.2f}  {printable(reason.description[:50])}" for reason in reasons]
    return lines


class Answer(NamedTuple):
    reply: bytes
    outcome: str  # For the log.


class Answers:
    """Safe to call from several threads. With a folder of `users`, the model is their base, and learns nothing."""

    def __init__(self, model_path: str, users: str | None = None) -> None:
        self._path = model_path = os.path.abspath(model_path)
        self._judge = Judge(model_path, for_many=True)
        self._users = None if users is None else Users(users, model_path)
        # The first message would otherwise pay for imports and for compiling patterns.
        self._judge(_WARM_UP)

    def model_path(self, request: Request) -> str:
        """Of the model that this request would teach."""
        return self._users.path(request.user) if self._users else self._path

    def is_ready(self, request: Request) -> bool:
        """Whether the message can be judged without reading a model first."""
        return self._judge.is_current() and (not self._users or self._users.is_ready(request.user))

    def reload(self) -> None:
        self._judge.reload()
        if self._users:
            self._users.models.clear()

    def answer(self, request: Request, raw: bytes) -> Answer:
        if request.verb == "TELL":
            return self._tell(request, raw)
        reasons: list[str] = []
        if GTUBE_STRING in raw:
            reasons = ["It has the GTUBE test string."]
            label, field, score = SPAM, f"X-Nbspam: {SPAM}; p=1.0000; score={_GTUBE_POINTS}", _GTUBE_POINTS
        else:
            judgement = self._judge(raw, partial(self._users.scorer, request.user) if self._users else None)
            label, field, score = judgement.label, judgement.field, points(judgement)
            if judgement.model and (request.verb == "REPORT" or (request.verb == "REPORT_IFSPAM" and label == SPAM)):
                reasons = _reasons(judgement.model, raw)
        answer = self._verdict(request, raw, label, field, score, reasons)
        return Answer(answer, f"verdict={label} score={score:z.1f}")

    def _verdict(self, request: Request, raw: bytes, label: str, field: str, score: float, reasons: list[str]) -> bytes:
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
                f"X-Spam-Status: {'Yes' if label == SPAM else 'No'}, {status} tests={symbol} {_STATUS_ENDING}",
            ]
            # spamc appends whatever follows this point of its own copy.
            gap = re.search(rb"\r\n\r\n|\n\n", raw) if request.verb == "HEADERS" else None
            pieces: list[bytes] = []
            stamp(raw[: gap.end()] if gap else raw, None, fields, pieces.append, _REPLACED_FIELDS)
            body = b"".join(pieces)
        elif request.verb == "SYMBOLS":
            body = symbol.encode()
        else:
            lines = [field, status, *reasons] if request.verb == "REPORT" or label == SPAM else []
            body = "".join(f"{line}\n" for line in lines).encode("ascii", "backslashreplace")
        # Exim speaks 1.2, and would take a Content-length for the start of the report.
        if request.version >= (1, 3) or request.verb in ("PROCESS", "HEADERS"):
            headers.append(f"Content-length: {len(body)}")
        return reply(headers, body)

    def _tell(self, request: Request, raw: bytes) -> Answer:
        learn, forget = ("local" in re.split(r"[ ,]+", request.headers.get(name, "")) for name in ("set", "remove"))
        label = request.headers.get("message-class", "")
        if (learn and (forget or label not in (SPAM, HAM))) or not {"set", "remove"} & request.headers.keys():
            raise Refusal("EX_PROTOCOL", "TELL needs Set with a Message-class of spam or ham, or else Remove")
        if self._users and not request.user:
            raise Refusal("EX_PROTOCOL", "TELL needs a User")
        path, unchanged = self.model_path(request), Answer(reply([]), "learnt=nothing")
        if not learn and (not forget or file_stamp(path) is None):
            return unchanged
        message = Message(raw)
        if not message.headers.are_of_mail():
            raise Refusal("EX_DATAERR", "that is not mail")

        def read(spec: FeatureSpec, note_names: Callable[[bytes], None]) -> list[Sample]:
            extractor = NamingExtractor(spec, in_bulk=True)
            samples = prepare(extractor, [message], label)
            note_names(extractor.take_names())
            return samples

        try:
            base, lesson = self._users.base_path if self._users else None, Lesson("" if forget else label, raw)
            correction = correct(path, read, forget, base, self._held_model, [lesson])
        except NbspamError as fault:
            report(str(fault))
            raise Refusal("EX_IOERR", "the model could not be updated; see the daemon's log") from None
        if correction.unchanged:
            return unchanged
        return Answer(
            reply(["DidRemove: local" if forget else "DidSet: local"]), f"learnt={'forget' if forget else label}"
        )

    def _held_model(self, path: str) -> Model:
        return self._users.models.read(path) if self._users and path != self._path else self._judge.read(path)
