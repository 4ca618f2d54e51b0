"""The entry point, with a second parser for the plain forms of the commands that agents and cron start all day.

typer takes 0.15 s to start: three times all of `classify`, and half of a `train` that finds nothing new.
"""

import gc
import os
import sys

# For each command: its options that take a value, and its flags, with the parameter that each one sets.
_OPTIONS = {
    "classify": (
        {
            "--model": "model",
            "--base": "base",
            "--spam-threshold": "spam_threshold",
            "--ham-threshold": "ham_threshold",
        },
        {"--exit-status": "exit_status"},
    ),
    "learn": ({"--model": "model", "--base": "base", "--as": "label"}, {"--json": "as_json"}),
    "forget": ({"--model": "model"}, {"--json": "as_json"}),
    "score": ({"--model": "model"}, {"--json": "as_json"}),
    "train": ({"--model": "model"}, {}),
}


def parse(arguments: list[str]) -> dict[str, object] | None:
    """The command's parameters, or None for anything that needs the full parser."""
    if not arguments or (command := arguments[0]) not in _OPTIONS:
        return None
    options, flags = _OPTIONS[command]
    paths: list[str] = []
    parameters: dict[str, object] = {}
    rest = iter(arguments[1:])
    for argument in rest:
        name, equals, value = argument.partition("=")
        if name in options and (value := value if equals else next(rest, "")):
            parameters[options[name]] = value
        elif argument in flags:
            parameters[flags[argument]] = True
        elif argument.startswith("-"):
            return None
        else:
            paths.append(argument)
    if command == "classify":
        return None if paths else parameters
    if (command == "train" and not paths) or (command == "learn" and "label" not in parameters):
        return None
    return parameters | {"paths": paths}


def _take_thresholds(parameters: dict[str, object]) -> dict[str, float | None] | None:
    """Read the threshold options of `classify`. Return None if one is mistyped, so that the full parser reports it."""
    names = [name for name in ("spam_threshold", "ham_threshold") if name in parameters]
    texts = {name: str(parameters.pop(name)).lower() for name in names}
    try:
        return {name: None if text == "auto" else float(text) for name, text in texts.items()}
    except ValueError:
        return None


def main() -> int:
    arguments = sys.argv[1:]
    parameters = parse(arguments)
    if parameters is not None and arguments[0] == "classify":
        if (thresholds := _take_thresholds(parameters)) is not None:
            gc.disable()
            from nbspam.delivery.judge import classify

            # Everything is written and flushed; tearing down the interpreter would only add to the wait.
            os._exit(classify(thresholds=thresholds, **parameters))  # type: ignore[arg-type]
        parameters = None

    def command() -> None:
        if parameters is None:
            from nbspam.cli.app import application

            application(arguments[0] if arguments else "")(arguments, prog_name="nbspam")
        elif arguments[0] == "train":
            from nbspam.cli.training import train_plainly

            train_plainly(**parameters)  # type: ignore[arg-type]
        elif arguments[0] == "score":
            from nbspam.cli.plain_commands import score_plainly

            score_plainly(**parameters)  # type: ignore[arg-type]
        else:
            from nbspam.cli.plain_commands import correct_and_report

            correct_and_report(**parameters)  # type: ignore[arg-type]

    from nbspam.cli import run

    # A usage error exits 2 and any other 1, which to bogofilter's users are verdicts.
    status = run(command, 3 if "--exit-status" in arguments else None)
    if parameters is not None and not parameters["paths"]:
        os._exit(status)  # As for `classify`. With only standard input, no server is owed a goodbye.
    return status


if __name__ == "__main__":
    sys.exit(main())
