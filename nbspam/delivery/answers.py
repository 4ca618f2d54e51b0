"""The spamd protocol, and what the daemon says to each request."""

import os
import re
import unicodedata
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from glob import escape, iglob
from itertools import chain
from typing import NamedTuple
from urllib.parse import quote, unquote

from xxhash import xxh3_128_hexdigest

from nbspam import __version__, limits
from nbspam.delivery.judge import Judge, Judgement
from nbspam.errors import ModelError, NbspamError, printable, report
from nbspam.features.extractor import FeatureSpec, NamingExtractor
from nbspam.features.samples import Sample, prepare
from nbspam.kinds.statistics import BASE_CLASSES
from nbspam.mail.message import Message
from nbspam.mail.stamping import VERDICT_FIELD, stamp
from nbspam.model.file import OUTLINE, file_stamp, model_path, open_file
from nbspam.model.held import HeldModels
from nbspam.model.state import Model, new_personal, over
from nbspam.scoring.explanation import explain
from nbspam.scoring.verdict import Scorer, training_shortfall
from nbspam.settings import HAM, SPAM
from nbspam.stores.marks import GTUBE_STRING
from nbspam.training.corrections import Lesson, correct

# The wire format.

VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL", "PING", "SKIP")
_STATUSES = {"EX_DATAERR": 65, "EX_SOFTWARE": 70, "EX_IOERR": 74, "EX_TEMPFAIL": 75, "EX_PROTOCOL": 76, "EX_NOPERM": 77}
_REQUEST_LINE = re.compile(rb"([A-Z_]+) SPAMC/(\d{1,3})\.(\d{1,3}) *\r?\n")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_LONGEST_HEAD = 8_192
PONG = b"SPAMD/1.5 0 PONG\r\n"


class Answer(NamedTuple):
    reply: bytes
    outcome: str  # For the log.


class Refusal(Exception):
    def __init__(self, status: str, cause: str) -> None:
        super().__init__(cause)
        # After a blank line, spamc would take a refused TELL for "already learnt" and exit 0.
        self.answer = Answer(f"SPAMD/1.1 {_STATUSES[status]} {status} ({cause})\r\n".encode(), f"refused={status}")


@dataclass
class Request:
    verb: str
    version: tuple[int, int]
    headers: dict[str, str]  # In lower case.
    length: int | None  # None if the message runs until the client stops sending.
    start: int  # Of the message, in the bytes received.

    @property
    def user(self) -> str:
        return self.headers.get("user", "")

    def message(self, received: bytearray) -> bytes:
        data = bytes(memoryview(received)[self.start :][: self.length])
        if self.length is not None and len(data) < self.length:
            raise Refusal("EX_PROTOCOL", "the message is shorter than its Content-length")
        if "compress" in self.headers:
            inflater = zlib.decompressobj()
            try:
                data = inflater.decompress(data, limits.MESSAGE_BYTES + 1)
            except zlib.error:
                raise Refusal("EX_PROTOCOL", "the message is not compressed with zlib") from None
            check_size(len(data))
            if not inflater.eof:
                raise Refusal("EX_PROTOCOL", "the compressed message is cut short")
        return data


def check_size(size: int) -> None:
    if size > limits.MESSAGE_BYTES:
        raise Refusal("EX_DATAERR", f"the message is over {limits.MESSAGE_BYTES} bytes")


def parse_head(received: bytearray) -> Request | None:
    """The request, or None while its headers are incomplete."""
    head = bytes(received[:_LONGEST_HEAD])
    if b"\n" in head:
        line = _REQUEST_LINE.match(head)
        if line is None or line[1].decode() not in VERBS:
            raise Refusal("EX_PROTOCOL", "bad request line")
        verb, version = line[1].decode(), (int(line[2]), int(line[3]))
        if verb in ("PING", "SKIP"):
            return Request(verb, version, {}, 0, line.end())
        if gap := _BLANK_LINE.search(head):
            headers = _headers(head[line.end() : gap.start()].decode(errors="backslashreplace").lower())
            return Request(verb, version, headers, _length(headers), gap.end())
    if len(head) == _LONGEST_HEAD:
        raise Refusal("EX_PROTOCOL", "the request's headers are too long")
    return None


def _headers(text: str) -> dict[str, str]:
    fields = [line.partition(":") for line in text.split("\n") if line]
    headers = {name.strip(): value.strip() for name, colon, value in fields if colon}
    if len(headers) < len(fields):
        raise Refusal("EX_PROTOCOL", "a header line is malformed or repeated")
    return headers


def _length(headers: dict[str, str]) -> int | None:
    if "content-length" not in headers:
        return None
    if not re.fullmatch(r"[0-9]{1,18}", headers["content-length"]):
        raise Refusal("EX_PROTOCOL", "bad Content-length")
    check_size(length := int(headers["content-length"]))
    return length


def reply(headers: list[str], body: bytes = b"") -> bytes:
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *headers, "", ""]).encode() + body


# A personal model for each `User:`, over the daemon's own.

_MAX_BYTES_KEPT = 128 * 2**20
_QUICK_BYTES = 2**21  # Reading this much is quicker than handing over to another thread.
_MAX_NAME = 200  # Of a file's 255 bytes, which must also hold ".joblib.previous.tmp".


def user_path(folder: str, user: str) -> str:
    """Always in the folder, and the same for a name in any case."""
    name = quote(unicodedata.normalize("NFC", user.casefold()), safe="@+", errors="surrogateescape")
    if name.startswith("."):
        name = "%2E" + name[1:]
    if len(name) > _MAX_NAME:
        name = f"{name[: _MAX_NAME - 33]}={xxh3_128_hexdigest(name.encode())}"
    return os.path.join(os.path.abspath(os.path.expanduser(folder)), name + ".joblib")


def user_models(folder: str) -> dict[str, str]:
    """The path of each user's model, by their name."""
    try:
        names = sorted(os.listdir(os.path.expanduser(folder)))
    except OSError as fault:
        raise NbspamError(f"cannot read {folder}: {fault.strerror}; give --users the daemon's folder") from None
    paths = [os.path.join(os.path.expanduser(folder), name) for name in names if name.endswith(".joblib")]
    return {unquote(os.path.basename(path).removesuffix(".joblib")): path for path in paths}


def usual_base(path: str) -> str:
    """The base of this user's model, or else of another user's, or else the one beside the users' folder."""
    folder = os.path.dirname(path)
    for model in chain([path], iglob(os.path.join(escape(folder), "*.joblib"))):
        with suppress(ModelError):
            if base := open_file(model, OUTLINE).statistics.base_path:
                return base
    beside_folder = os.path.join(os.path.dirname(folder), "base.joblib")
    return beside_folder if os.path.exists(beside_folder) else model_path()


class Users:
    """Keeps the models that were used last in memory. Safe to call from several threads."""

    def __init__(self, folder: str, base_path: str) -> None:
        self._folder, self.base_path = os.path.abspath(os.path.expanduser(folder)), os.path.abspath(base_path)
        self.models = HeldModels(_MAX_BYTES_KEPT)
        try:
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
        except OSError as fault:
            raise NbspamError(f"cannot keep models in {folder}: {fault.strerror}; give --users a folder") from None

    def path(self, user: str) -> str:
        return user_path(self._folder, user)

    def is_ready(self, user: str) -> bool:
        """Whether `scorer` has little or nothing to read."""
        stamp = file_stamp(path := self.path(user))
        return stamp is None or stamp[1] < _QUICK_BYTES or self.models.is_current(path)

    def scorer(self, user: str, base: Scorer) -> Scorer:
        """A new user's, for one who has no model or one that cannot be used."""
        if file_stamp(path := self.path(user)) is None:
            return self._new_users_scorer(path, base)
        was_read, own = self.models.is_current(path), None
        try:
            own = self.models.read(path)
            return Scorer.for_many(over(own, path, base.model, self.base_path))
        except ModelError as fault:
            if own or not was_read:
                report(str(fault))
        scorer = self._new_users_scorer(path, base)
        if own is None:
            return scorer
        # Their counts do not suit this base, but what they have said of senders and messages holds over any.
        model = scorer.model.with_settings()
        model.senders, model.conversations = own.senders, own.conversations
        return scorer.with_model(model)

    def _new_users_scorer(self, path: str, base: Scorer) -> Scorer:
        """The base's scores, with a new user's thresholds. A base of other classes or another kind judges by itself."""
        with suppress(ModelError):
            if base.model.classes == BASE_CLASSES:
                return base.with_model(over(new_personal(base.model), path, base.model, self.base_path))
        return base


# What the daemon says to each request.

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
        value = REQUIRED_POINTS + float(model.kind.scale.axis(verdict.score - model.thresholds()[1]))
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


class Answers:
    """Replies to spamd requests, from any number of threads.

    With a folder of `users`, the model is their base, and learns nothing itself.
    """

    def __init__(self, model_path: str, users: str | None = None) -> None:
        self._path = model_path = os.path.abspath(model_path)
        self._judge = Judge(model_path, for_many=True)
        self._users = None if users is None else Users(users, model_path)
        # The first message would otherwise pay for imports and for compiling patterns.
        self._judge(_WARM_UP)

    def model_path(self, request: Request) -> str:
        """The path of the model that this request would teach."""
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
                *(["X-Spam-Flag: YES"] if label == SPAM else []),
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
            base = self._users.base_path if self._users else None
            correction = correct(path, read, forget, base, self._held_model, [Lesson("" if forget else label, raw)])
        except NbspamError as fault:
            report(str(fault))
            raise Refusal("EX_IOERR", "the model could not be updated; see the daemon's log") from None
        if correction.unchanged:
            return unchanged
        if forget:
            return Answer(reply(["DidRemove: local"]), "learnt=forget")
        return Answer(reply(["DidSet: local"]), f"learnt={label}")

    def _held_model(self, path: str) -> Model:
        return self._users.models.read(path) if self._users and path != self._path else self._judge.read(path)
