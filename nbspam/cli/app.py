"""The list of commands, and the parser built from it."""

import dataclasses
import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from nbspam import __version__

# By task, as the help lists them.
TASKS = {
    "Get started": {
        "demo": "Train on made-up mail, and judge a few messages.",
        "setup": "Add a mail account or a maildir, and train on it.",
        "train": "Learn from your mail: Junk is spam, and the rest is ham.",
        "recipe": "Print the set-up for a delivery agent, cron or mail client.",
        "doctor": "Check the model, its recent record and the delivery.",
    },
    "Filter mail": {
        "classify": "Add an X-Nbspam header to the message on standard input.",
        "sort": "Judge new inbox mail, and move spam to Junk.",
        "score": "Print each message's verdict, spam probability and score.",
        "serve": "Run a daemon for spamc, Exim and other clients of spamd.",
        "suggest-rule": "Infer a filing recipe from a few messages.",
    },
    "Correct it": {
        "learn": "Learn messages as one class, or move them to it.",
        "forget": "Take messages out of the model, exactly.",
        "allow": "Never junk mail from these senders.",
        "block": "Always junk mail from these senders.",
        "undo": "Put back the model that --rebuild or restore replaced.",
        "repair": "Save all that is sound in a damaged model.",
        "review": "List recent mail in Junk, least certain first.",
        "audit": "List the messages most probably in the wrong folder.",
    },
    "See what it knows": {
        "explain": "Say why a message got its verdict, and how to correct it.",
        "top-features": "List the features that tell most about a message's class.",
        "info": "Show what the model holds, and how it has done lately.",
        "tokens": "Print a message's features, one a line.",
    },
    "Measure and export": {
        "evaluate": "Measure accuracy on a store or a TREC index.",
        "vectorize": "Export a vocabulary, counts and labels for scikit-learn.",
        "dump": "Write the whole model to standard output as plain text.",
        "restore": "Replace the model with the one in a dump.",
    },
}
# The module of this package that has each command. It is imported only if one of them is run. The modules differ from
# the tasks where that spares a command some slow imports, such as `train` those of `setup`.
_MODULES = {
    "starting": "demo setup recipe",
    "teaching": "train learn forget allow block undo repair dump restore",
    "filtering": "classify sort review score serve suggest-rule",
    "explaining": "explain",
    "checking": "info doctor top-features tokens",
    "measuring": "evaluate audit vectorize",
}
SUMMARIES = {name: summary for commands in TASKS.values() for name, summary in commands.items()}


class _ByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for task, commands in TASKS.items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(max(map(len, SUMMARIES))), text) for name, text in commands.items()])


# For a command with many options. The rest are the everyday ones, which come first.
_OPTION_GROUPS = {
    "Which folder is which class": "--class --by-folder --new-class --drop-role",
    "Mail on a server": "--password-command --token-command",
    "Tables": "--label-column --text-column --encoding --delimiter",
    "Starting again": "--rebuild --force --defaults",
    "Thresholds": "--max-false-alarms --spam-threshold --ham-threshold",
    "The kind of model": "--kind --alpha --features --stemmer --estimate --min-df --select --max-features",
    "Many users": "--base --users --user",
    "Speed": "--jobs --cluster",
}
_MOST_UNGROUPED = 20


class _WithGroupedOptions(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        groups = _OPTION_GROUPS if len(parameters) > _MOST_UNGROUPED else {}
        titles = {flag: title for title, flags in groups.items() for flag in flags.split()}
        sections: dict[str, list[Any]] = {title: [] for title in ("Arguments", "Options", *groups)}
        for parameter in parameters:
            if parameter.param_type_name == "argument":
                sections["Arguments"].append((parameter.metavar, getattr(parameter, "help", None) or ""))
            elif record := parameter.get_help_record(ctx):
                sections[titles.get(parameter.opts[0], "Options")].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Some versions of typer would add brackets and dots to those that each argument already has."""
        arguments = [each for each in self.get_params(ctx) if each.param_type_name == "argument"]
        return ["[OPTIONS]", *(str(each.metavar) for each in arguments)]


def application(first_argument: str | None = None) -> typer.Typer:
    """Build the parser with only the commands that the first argument needs.

    That is the one that it names, none for the help, or all of them to suggest a spelling from.
    """
    app = typer.Typer(
        cls=_ByTask,
        callback=_options,
        help="A naive Bayes spam filter for your own mail, hosted mail or a mail server.",
        epilog=_examples(
            ["setup pat@gmail.com", "train ~/Maildir", "recipe procmail >> ~/.procmailrc", "top-features -n 20"]
        ),
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    if first_argument in ("", "-h", "--help", "--version"):
        return app
    for name in [first_argument] if first_argument in SUMMARIES else SUMMARIES:
        module = next(module for module, names in _MODULES.items() if name in names.split())
        command = getattr(import_module(f"nbspam.cli.{module}"), name.replace("-", "_") + "_command")
        text = f"{SUMMARIES[name]}\n\n{inspect.getdoc(command) or ''}"
        epilog = _examples([f"{name} {example}" for example in command.examples])
        app.command(name, cls=_WithGroupedOptions, help=text, epilog=epilog)(_with_groups_spread(command))
    return app


def _with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """typer takes one parameter for each option. A command may take a dataclass of shared options as one."""
    groups: dict[str, Any] = {}
    spread: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            spread += inspect.signature(parameter.annotation).parameters.values()
        else:
            spread.append(parameter)

    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
        command(**values)

    call.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    call.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in spread])  # type: ignore[attr-defined]
    return call


def _examples(lines: list[str]) -> str:
    # The \b keeps the lines from being joined into a paragraph.
    return "\b\nExamples:\n" + "\n".join(f"  nbspam {line}".rstrip() for line in lines)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"nbspam {__version__}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Print the version."),
) -> None:
    pass
