"""Options that several commands share. A command that takes one of the dataclasses gets all the options in it."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from os.path import expanduser
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from nbspam.bulk import Workers
from nbspam.cli.output import progress_bars
from nbspam.errors import NbspamError
from nbspam.kinds.kind import KINDS
from nbspam.settings import ESTIMATES, FEATURE_SETS, HAM, SPAM, Settings
from nbspam.setup.config import Config
from nbspam.stores.sources import Source, Sources
from nbspam.stores.store import TableOptions

_Command = TypeVar("_Command", bound=Callable[..., None])
ModelFile = Annotated[
    str | None,
    Option(
        "--model",
        metavar="FILE",
        help="The model file, or 'starter'. Default: $NBSPAM_MODEL, else ~/.nbspam/model.joblib.",
    ),
]
Base = Annotated[
    str | None,
    Option("--base", metavar="FILE", help="A shared model under this one. Learning remembers it."),
]
UnusedModel = Annotated[str | None, Option("--model", metavar="FILE", help="Ignored: no model is read or written.")]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Count = Annotated[int, Option("-n", "--count", min=1, metavar="N", help="How many to show.")]
MessageFile = Annotated[
    str, Argument(metavar="[FILE]", help="One message. Default: standard input.", show_default=False)
]
Paths = Annotated[
    list[str] | None, Argument(metavar="[PATH]...", help="Mail stores or tables. Default: standard input.")
]

Senders = Annotated[
    list[str] | None,
    Argument(metavar="[SENDER]...", help="An address, or @domain with its subdomains. With none, list them."),
]
Remove = Annotated[bool, Option("--remove", help="Take these senders off the list.")]
Roles = Annotated[
    list[str] | None,
    Option("--role", metavar="FOLDER=CLASS", help="Give a folder a class, or 'skip'. May be repeated."),
]
OneOrAll = Annotated[
    str | None, Argument(metavar="[STORE]", help="A maildir, or imaps://USER@HOST. Default: all that are set up.")
]

NewClass = Annotated[bool, Option("--new-class", help="Take a class's name as typed, even if it is like spam or ham.")]
KIND_NAMES = ", ".join(KINDS)


def setting(name: str, metavar: str, text: str) -> Any:
    """The option for one of `Settings`. Unless it is given it is None, so that a model's own value can stand."""
    default = getattr(Settings, name)
    shown = "" if default is None else f" Default: {f'{default:g}' if isinstance(default, float) else default}."
    return Option("--" + name.replace("_", "-"), metavar=metavar, help=text + shown)


MinDf = Annotated[int | None, setting("min_df", "N", "Use only features that N messages have.")]
MaxFeatures = Annotated[int | None, setting("max_features", "N", "Use only the N commonest features.")]


def given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


@dataclass(kw_only=True)
class Tables:
    label_column: Annotated[
        str | None, Option("--label-column", metavar="NAME|N", help="A table's column of labels. Default: detected.")
    ] = None
    text_columns: Annotated[
        list[str] | None, Option("--text-column", metavar="NAME|N", help="Its column of texts. Repeat it to join some.")
    ] = None
    encoding: Annotated[str | None, Option("--encoding", metavar="NAME", help="Its encoding, such as cp1252.")] = None
    delimiter: Annotated[str | None, Option("--delimiter", metavar="CHAR|tab", help="What separates its cells.")] = None

    def table_options(self) -> TableOptions:
        delimiter = "\t" if self.delimiter in ("tab", "\\t") else self.delimiter
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise NbspamError(f"--delimiter takes one character such as ';', or 'tab', not {delimiter!r}")
        return TableOptions(self.label_column, self.text_columns or (), self.encoding, delimiter)


@dataclass
class User:
    users: Annotated[str | None, Option("--users", metavar="DIR", help="On a server: the users' models.")] = None
    user: Annotated[
        str | None, Option("--user", metavar="NAME", help="With --users: whose model. --model is then the base.")
    ] = None

    def model_and_base(self, model: str | None, base: str | None = None) -> tuple[str | None, str | None]:
        if self.users is None and self.user is None:
            return model, base
        if not (self.users and self.user):
            raise NbspamError("give both --users DIR and --user NAME")
        from nbspam.delivery.answers import user_path, usual_base

        path = user_path(self.users, self.user)
        return path, base or model or usual_base(path)


@dataclass(kw_only=True)
class Server:
    password_command: Annotated[
        str | None,
        Option("--password-command", metavar="COMMAND", help="Prints the IMAP password. Default: $NBSPAM_PASSWORD."),
    ] = None
    token_command: Annotated[
        str | None, Option("--token-command", metavar="COMMAND", help="Prints an OAuth 2 token to use instead.")
    ] = None

    def login(self, model: str | None = None) -> Config:
        return Config(model, self.password_command, self.token_command)


@dataclass
class LabelledMail(Server, Tables):
    paths: Annotated[
        list[str] | None,
        Argument(metavar="[PATH]...", help="Mail stores, labelled by their folders' names, or tables."),
    ] = None
    ham: Annotated[list[str] | None, Option("--ham", metavar="PATH", help="A store of good mail. May be repeated.")] = (
        None
    )
    spam: Annotated[list[str] | None, Option("--spam", metavar="PATH", help="A store of spam. May be repeated.")] = None
    classes: Annotated[
        list[str] | None, Option("--class", metavar="NAME=PATH", help="A store of any class. May be repeated.")
    ] = None
    by_folder: Annotated[bool, Option("--by-folder", help="Make each ordinary folder a class of its own.")] = False
    roles: Roles = None
    new_class: NewClass = False

    def sources(self) -> Sources:
        """The mail that was given, for a command that uses no model."""
        sources = self.unchecked_sources()
        sources.name_classes(insist=True)
        return sources

    def unchecked_sources(self, model: str | None = None, or_all: bool = False, forgiving: bool = False) -> Sources:
        """The mail that was given. With `or_all`, giving none means every store that is set up.

        `forgiving` then lets the command go on without a store that is down.
        """
        sources = [Source(path) for path in self.paths or ()]
        sources += [Source(path, HAM) for path in self.ham or ()] + [Source(path, SPAM) for path in self.spam or ()]
        # Not every shell expands a ~ after an equals sign.
        sources += [Source(expanduser(path), name) for name, path in _pairs(self.classes, "--class NAME=PATH")]
        login, is_bare = self.login(model), or_all and not sources
        return Sources(
            [Source(store.address) for store in login.chosen(None)] if is_bare else sources,
            roles_of(self.roles),
            self.by_folder,
            self.new_class,
            table_options=self.table_options(),
            login=login,
            forgiving=is_bare and forgiving,
        )


@dataclass
class Reading:
    features: Annotated[str | None, setting("features", "|".join(FEATURE_SETS), "Which features.")] = None
    stemmer: Annotated[str | None, setting("stemmer", "NAME", "porter, nltk, none, or a language such as german.")] = (
        None
    )

    def given(self) -> dict[str, object]:
        return given(**vars(self))


@dataclass
class Learning(Reading):
    estimate: Annotated[str | None, setting("estimate", "|".join(ESTIMATES), "For bernoulli, multinomial and dcm.")] = (
        None
    )
    min_df: MinDf = None
    max_false_alarms: Annotated[
        float | None, setting("max_false_alarms", "SHARE", "Share of good mail that may be called spam.")
    ] = None


@dataclass
class Thresholds:
    spam_threshold: Annotated[
        str | None, setting("spam_threshold", "SCORE", "Scores from this up are spam; 'auto' follows the budget.")
    ] = None
    ham_threshold: Annotated[
        str | None, setting("ham_threshold", "SCORE", "Scores below this are not spam; 'auto' is the default.")
    ] = None

    def given(self) -> dict[str, float | None]:
        try:
            texts = {name: text for name, text in vars(self).items() if text is not None}
            return {name: None if text.lower() == "auto" else float(text) for name, text in texts.items()}
        except ValueError as fault:
            raise NbspamError(f"a threshold is a score such as 1.5, or 'auto' ({fault})") from None


@dataclass
class Parallel:
    jobs: Annotated[
        int | None, Option("--jobs", "-j", metavar="N", help="Worker processes. Default: all cores for a big job.")
    ] = None
    cluster: Annotated[
        str | None, Option("--cluster", metavar="ADDRESS", help="Extract features on this dask cluster.")
    ] = None

    @contextmanager
    def with_progress(self, sources: Sources) -> Iterator[Workers]:
        with progress_bars() as (progress, sources.downloads.progress):
            yield Workers(self.jobs, self.cluster, progress)


def roles_of(given: list[str] | None) -> dict[str, str]:
    return dict(_pairs(given, "--role FOLDER=CLASS"))


def _pairs(texts: list[str] | None, form: str) -> list[tuple[str, str]]:
    pairs = [text.partition("=")[::2] for text in texts or ()]
    for pair in pairs:
        if not all(pair):
            raise NbspamError(f"expected {form}, not {'='.join(pair).strip('=')!r}")
    return pairs


# Times as the user types and reads them.

# No m, which could be minutes or months.
_SECONDS = {"h": 3_600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
_LAST_PRINTABLE = 2**37


def time_since(text: str) -> int:
    """Seconds since 1970, from an age or a date."""
    if age := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([hdwy])", text.strip().lower()):
        return max(int(time.time() - float(age[1]) * _SECONDS[age[2]]), 0)
    try:
        return max(int(datetime.fromisoformat(text.strip()).timestamp()), 0)
    except (ValueError, OverflowError):
        raise NbspamError(
            f"--since takes an age such as 12h, 7d or 2w, or a date such as 2026-03-01, not {text!r}"
        ) from None


def local_time(seconds: int) -> datetime:
    return datetime.fromtimestamp(min(max(seconds, 0), _LAST_PRINTABLE), UTC).astimezone()


def examples(*lines: str) -> Callable[[_Command], _Command]:
    """Give a command the arguments to show in its help."""

    def add(command: _Command) -> _Command:
        vars(command)["examples"] = lines
        return command

    return add
