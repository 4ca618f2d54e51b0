"""The commands, and their examples for --help."""

from collections.abc import Callable
from typing import Annotated

import typer

from nbspam import __version__
from nbspam.cli import evaluate, filtering, inspection, maintenance, setup, train, vectors

COMMANDS: list[tuple[Callable[..., None], list[str]]] = [
    (train.train, ["~/Maildir", "--ham inbox.mbox --spam junk.mbox", "~/Maildir --by-folder --dry-run"]),
    (filtering.classify, ["< message", "--exit-status < message && echo spam"]),
    (filtering.score, ["~/Maildir/new", "--json archive.mbox"]),
    (filtering.learn, ["--as spam < message", "--as ham rescued.eml"]),
    (filtering.forget, ["< message"]),
    (inspection.explain, ["message.eml"]),
    (inspection.top_features, ["-n 20", "--by likelihood --class spam"]),
    (inspection.info, ["--json"]),
    (evaluate.evaluate, ["~/Maildir --plot curves.png", "corpus/index --method kfold --kind adaptive,multinomial"]),
    (evaluate.audit, ["~/Maildir -n 40"]),
    (setup.recipe, ["procmail >> ~/.procmailrc", "sieve --junk Spam"]),
    (setup.suggest_rule, ["one.eml two.eml three.eml --among ~/Maildir --folder ~/Maildir/.Club"]),
    (setup.doctor, [""]),
    (setup.serve, ["--socket ~/.nbspam/socket", "--port 7830"]),
    (vectors.tokens, ["--features text message.eml", "--indices --vocabulary data message.eml"]),
    (vectors.vectorize, ["~/Maildir --features text --min-df 5 --output data"]),
    (maintenance.dump, ["> model.txt"]),
    (maintenance.restore, ["model.txt"]),
]


def _examples(lines: list[str]) -> str:
    # The \b keeps the lines from being joined into a paragraph.
    return "\b\nExamples:\n" + "\n".join(f"  nbspam {line}".rstrip() for line in lines)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"nbspam {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def application(wanted: str = "") -> typer.Typer:
    """Building a command takes time, so if `wanted` names one, the others are left out."""
    app = typer.Typer(
        callback=_options,
        help="A naive Bayes spam filter for people who run their own mail.",
        epilog=_examples(["train ~/Maildir", "recipe procmail >> ~/.procmailrc", "top-features -n 20"]),
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    commands = {function.__name__.replace("_", "-"): (function, examples) for function, examples in COMMANDS}
    for name in [wanted] if wanted in commands else commands:
        function, examples = commands[name]
        app.command(name, epilog=_examples([f"{name} {example}" for example in examples]))(function)
    return app
