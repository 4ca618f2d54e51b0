"""Options that several commands share. A command that takes one of the dataclasses gets all the options in it."""

from collections.abc import Callable
from dataclasses import dataclass
from os.path import expanduser
from typing import Any, TypeVar

from typer import Argument, Option

from nbspam.bulk import Workers
from nbspam.errors import NbspamError
from nbspam.kinds.kind import KINDS
from nbspam.settings import ESTIMATES, FEATURE_SETS, HAM, SPAM, Settings
from nbspam.setup.config import Config
from nbspam.stores.sources import Source, Sources
from nbspam.stores.store import TableOptions

_Command = TypeVar("_Command", bound=Callable[..., None])
REQUIRED = ...  # What typer takes in place of a default.


def examples(*lines: str) -> Callable[[_Command], _Command]:
    """Give a command the arguments to show in its help."""

    def add(command: _Command) -> _Command:
        vars(command)["examples"] = lines
        return command

    return add


def argument(metavar: str, text: str, default: object = None) -> Any:
    return Argument(default, metavar=metavar, help=text)


def option(usage: str, text: str, default: object = None, **bounds: Any) -> Any:
    """An option that takes a value. `usage` has its names and then the value's, as in "-n --count N"."""
    *names, metavar = usage.split()
    return Option(default, *names, metavar=metavar, help=text, **bounds)


def flag(name: str, text: str) -> Any:
    return Option(False, name, help=text)


def setting(usage: str, text: str) -> Any:
    """The option for one of `Settings`. Unless it is given it is None, so that a model's own value can stand."""
    name = usage.split()[0].removeprefix("--").replace("-", "_")
    if (default := getattr(Settings, name)) is not None:
        text += f" Default: {default:g}." if isinstance(default, float) else f" Default: {default}."
    return option(usage, text)


MODEL = option("--model FILE", "The model file, or 'starter'. Default: $NBSPAM_MODEL, else ~/.nbspam/model.joblib.")
UNUSED_MODEL = option("--model FILE", "Ignored: no model is read or written.")
BASE = option("--base FILE", "A shared model under this one. Learning remembers it.")
JSON = flag("--json", "Print JSON Lines.")
PATHS = argument("[PATH]...", "Mail stores or tables. Default: standard input.")
ROLES = option("--role FOLDER=CLASS", "Give a folder a class, or 'skip'. May be repeated.")
JUNK = option("--junk FOLDER", "Default: the one you have, else Junk.")
NEW_CLASS = flag("--new-class", "Take a class's name as typed, even if it is like spam or ham.")
MIN_DF = setting("--min-df N", "Use only features that N messages have.")
MAX_FEATURES = setting("--max-features N", "Use only the N commonest features.")
KIND_NAMES = ", ".join(KINDS)


def given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


@dataclass(kw_only=True)
class Tables:
    label_column: str | None = option("--label-column NAME|N", "A table's column of labels. Default: detected.")
    text_columns: list[str] | None = option("--text-column NAME|N", "Its column of texts. Repeat it to join some.")
    encoding: str | None = option("--encoding NAME", "Its encoding, such as cp1252.")
    delimiter: str | None = option("--delimiter CHAR|tab", "What separates its cells.")

    def table_options(self) -> TableOptions:
        delimiter = "\t" if self.delimiter in ("tab", "\\t") else self.delimiter
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise NbspamError(f"--delimiter takes one character such as ';', or 'tab', not {delimiter!r}")
        return TableOptions(self.label_column, self.text_columns or (), self.encoding, delimiter)


@dataclass
class User:
    users: str | None = option("--users DIR", "On a server: the users' models.")
    user: str | None = option("--user NAME", "With --users: whose model. --model is then the base.")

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
    password_command: str | None = option(
        "--password-command COMMAND", "Prints the IMAP password. Default: $NBSPAM_PASSWORD."
    )
    token_command: str | None = option("--token-command COMMAND", "Prints an OAuth 2 token to use instead.")

    def login(self, model: str | None) -> Config:
        return Config(model, self.password_command, self.token_command)


@dataclass
class LabelledMail(Server, Tables):
    paths: list[str] | None = argument("[PATH]...", "Mail stores, labelled by their folders' names, or tables.")
    ham: list[str] | None = option("--ham PATH", "A store of good mail. May be repeated.")
    spam: list[str] | None = option("--spam PATH", "A store of spam. May be repeated.")
    classes: list[str] | None = option("--class NAME=PATH", "A store of any class. May be repeated.")
    by_folder: bool = flag("--by-folder", "Make each ordinary folder a class of its own.")
    roles: list[str] | None = ROLES
    new_class: bool = NEW_CLASS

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
    features: str | None = setting(f"--features {'|'.join(FEATURE_SETS)}", "Which features.")
    stemmer: str | None = setting("--stemmer NAME", "porter, nltk, none, or a language such as german.")

    def given(self) -> dict[str, object]:
        return given(**vars(self))


@dataclass
class Learning(Reading):
    estimate: str | None = setting(f"--estimate {'|'.join(ESTIMATES)}", "For bernoulli, multinomial and dcm.")
    min_df: int | None = MIN_DF
    max_false_alarms: float | None = setting("--max-false-alarms SHARE", "Share of good mail that may be called spam.")


@dataclass
class Thresholds:
    spam_threshold: str | None = setting(
        "--spam-threshold SCORE", "Scores from this up are spam; 'auto' follows the budget."
    )
    ham_threshold: str | None = setting(
        "--ham-threshold SCORE", "Scores below this are not spam; 'auto' is the default."
    )

    def given(self) -> dict[str, float | None]:
        try:
            texts = {name: text for name, text in vars(self).items() if text is not None}
            return {name: None if text.lower() == "auto" else float(text) for name, text in texts.items()}
        except ValueError as fault:
            raise NbspamError(f"a threshold is a score such as 1.5, or 'auto' ({fault})") from None


@dataclass
class Parallel:
    jobs: int | None = option("--jobs -j N", "Worker processes. Default: all cores for a big job.")
    cluster: str | None = option("--cluster ADDRESS", "Extract features on this dask cluster.")

    def workers(self) -> Workers:
        return Workers(self.jobs, self.cluster)


def roles_of(given: list[str] | None) -> dict[str, str]:
    return dict(_pairs(given, "--role FOLDER=CLASS"))


def _pairs(texts: list[str] | None, form: str) -> list[tuple[str, str]]:
    pairs = []
    for text in texts or ():
        name, _, value = text.partition("=")
        if not (name and value):
            raise NbspamError(f"expected {form}, not {text.strip('=')!r}")
        pairs.append((name, value))
    return pairs
