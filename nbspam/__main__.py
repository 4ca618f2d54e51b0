"""The entry point. typer takes longer to load than mail takes to filter, so the everyday forms go round it."""

import os
import sys

# For each command: its everyday options, and the parameter that each one sets.
_EVERYDAY = {
    "classify": {"--model": "model", "--exit-status": "exit_status"},
    "learn": {"--model": "model", "--as": "label"},
    "forget": {"--model": "model"},
    "score": {"--model": "model", "--json": "as_json"},
    "train": {"--model": "model", "--rebuild": "rebuild"},
}
_TAKE_A_VALUE = ("--model", "--as")


def everyday_form(arguments: list[str]) -> dict[str, object] | None:
    """The command's parameters, or None for anything that needs the full parser."""
    if not arguments or arguments[0] not in _EVERYDAY:
        return None
    command, options = arguments[0], _EVERYDAY[arguments[0]]
    paths: list[str] = []
    parameters: dict[str, object] = {} if command == "classify" else {"paths": paths}
    rest = iter(arguments[1:])
    for argument in rest:
        name, equals, value = argument.partition("=")
        if name in options and name in _TAKE_A_VALUE:
            parameters[options[name]] = value if equals else next(rest, "")
            if not parameters[options[name]]:
                return None
        elif argument in options:
            parameters[options[argument]] = True
        elif command == "classify" or argument.startswith("-"):
            return None
        else:
            paths.append(argument)
    return None if command == "learn" and "label" not in parameters else parameters


def _run_directly(command: str, parameters: dict[str, object]) -> None:
    if command == "train":
        from nbspam.cli.train import train

        train(**parameters)  # type: ignore[arg-type]
    elif command == "score":
        from nbspam.cli.everyday import score_and_print

        score_and_print(**parameters)  # type: ignore[arg-type]
    else:
        from nbspam.cli.everyday import correct_and_report

        correct_and_report(**parameters)  # type: ignore[arg-type]


def _run_with_typer(arguments: list[str]) -> None:
    from nbspam.cli.app import application

    application(*arguments[:1])(arguments, prog_name="nbspam")


def main() -> int:
    arguments = sys.argv[1:]
    parameters = everyday_form(arguments)
    if parameters is not None and arguments[0] == "classify":
        import gc

        gc.disable()
        from nbspam.delivery import classify

        # Everything is written and flushed; tearing down the interpreter would only add to the wait.
        os._exit(classify(**parameters))  # type: ignore[arg-type]

    from nbspam.cli.running import run

    if parameters is not None:
        return run(lambda: _run_directly(arguments[0], parameters))
    # A usage error exits 2 and any other 1, which to bogofilter's users are verdicts.
    return run(lambda: _run_with_typer(arguments), 3 if "--exit-status" in arguments else None)


if __name__ == "__main__":
    sys.exit(main())
