"""Options that several commands share."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nbspam.errors import NbspamError
from nbspam.settings import HAM, KINDS, SPAM

if TYPE_CHECKING:
    from nbspam.sources import Sources

ModelFile = Annotated[
    str | None,
    Option(
        "--model",
        metavar="FILE",
        help="The model file, or 'starter'. Default: $NBSPAM_MODEL, else ~/.nbspam/model.joblib.",
    ),
]
UnusedModel = Annotated[str | None, Option("--model", metavar="FILE", help="Ignored: no model is read or written.")]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Count = Annotated[int, Option("-n", "--count", min=1, metavar="N", help="How many to show.")]
MessageFile = Annotated[
    str, Argument(metavar="[FILE]", help="One message. Default: standard input.", show_default=False)
]
Paths = Annotated[list[str] | None, Argument(metavar="[PATH]...", help="Mail stores. Default: standard input.")]

Stores = Annotated[
    list[str] | None, Argument(metavar="[PATH]...", help="Mail stores, labelled by their folders' names.")
]
Ham = Annotated[list[str] | None, Option("--ham", metavar="PATH", help="A store of good mail. May be repeated.")]
Spam = Annotated[list[str] | None, Option("--spam", metavar="PATH", help="A store of spam. May be repeated.")]
Classes = Annotated[
    list[str] | None, Option("--class", metavar="NAME=PATH", help="A store of any class. May be repeated.")
]
Roles = Annotated[
    list[str] | None,
    Option("--role", metavar="FOLDER=CLASS", help="Give a folder a class, or 'skip'. May be repeated."),
]
ByFolder = Annotated[bool, Option("--by-folder", help="Make each ordinary folder a class of its own.")]

KIND_NAMES = ", ".join(KINDS)
Features = Annotated[str | None, Option("--features", metavar="mail|text", help="Which features. Default: mail.")]
Stemmer = Annotated[
    str | None, Option("--stemmer", metavar="NAME", help="porter (default), nltk, none, or a language such as german.")
]
Alpha = Annotated[float | None, Option("--alpha", metavar="A", help="Smoothing pseudo-count. Default: 1.")]
Estimate = Annotated[
    str | None, Option("--estimate", metavar="mean|map|mle", help="For bernoulli, multinomial and dcm. Default: mean.")
]
MinDf = Annotated[
    int | None, Option("--min-df", metavar="N", help="Use only features that N messages have. Default: 1.")
]
MaxFeatures = Annotated[int | None, Option("--max-features", metavar="N", help="Use only the N commonest features.")]
MaxFalseAlarms = Annotated[
    float | None,
    Option("--max-false-alarms", metavar="SHARE", help="Share of good mail that may be called spam. Default: 0.001."),
]
SpamThreshold = Annotated[
    str | None,
    Option("--spam-threshold", metavar="SCORE", help="Scores from this up are spam; 'auto' follows the budget."),
]
HamThreshold = Annotated[
    str | None,
    Option("--ham-threshold", metavar="SCORE", help="Scores below this are not spam; 'auto' is the default."),
]

Jobs = Annotated[
    int | None, Option("--jobs", "-j", metavar="N", help="Worker processes. Default: all cores for a big job.")
]
Cluster = Annotated[str | None, Option("--cluster", metavar="ADDRESS", help="Extract features on this dask cluster.")]


def given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def thresholds(spam: str | None, ham: str | None) -> dict[str, float | None]:
    try:
        texts = {"spam_threshold": spam, "ham_threshold": ham}
        return {
            name: None if text.lower() == "auto" else float(text) for name, text in texts.items() if text is not None
        }
    except ValueError as fault:
        raise NbspamError(f"a threshold is a score such as 1.5, or 'auto' ({fault})") from None


def labelled_sources(
    paths: list[str] | None,
    ham: list[str] | None,
    spam: list[str] | None,
    classes: list[str] | None,
    roles: list[str] | None,
    by_folder: bool,
) -> "Sources":
    from os.path import expanduser

    from nbspam.sources import Source, Sources

    sources = [Source(path) for path in paths or ()]
    sources += [Source(path, HAM) for path in ham or ()] + [Source(path, SPAM) for path in spam or ()]
    # Not every shell expands a ~ after an equals sign.
    sources += [Source(expanduser(path), name) for name, path in _pairs(classes, "--class NAME=PATH")]
    return Sources(sources, dict(_pairs(roles, "--role FOLDER=CLASS")), by_folder)


def _pairs(texts: list[str] | None, form: str) -> list[tuple[str, str]]:
    pairs = [text.partition("=")[::2] for text in texts or ()]
    for pair in pairs:
        if not all(pair):
            raise NbspamError(f"expected {form}, not {'='.join(pair).strip('=')!r}")
    return pairs
