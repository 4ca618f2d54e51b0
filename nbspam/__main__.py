"""The entry point. typer takes longer to load than mail takes to filter, so the everyday forms go round it."""

import os
import sys

_VALUE_OPTIONS = {"classify": ("--model",), "learn": ("--model", "--as"), "forget": ("--model",)}


def everyday_form(arguments: list[str]) -> tuple[str, dict[str, str], list[str]] | None:
    """The command, options and paths, or None for anything that needs the full parser."""
    if not arguments or arguments[0] not in _VALUE_OPTIONS:
        return None
    command, options, paths = arguments[0], {}, []
    rest = iter(arguments[1:])
    for argument in rest:
        name, equals, value = argument.partition("=")
        if name in _VALUE_OPTIONS[command]:
            options[name] = value if equals else next(rest, "")
            if not options[name]:
                return None
        elif (command, argument) == ("classify", "--exit-status"):
            options[argument] = ""
        elif command == "classify" or argument.startswith("-"):
            return None
        else:
            paths.append(argument)
    return None if command == "learn" and "--as" not in options else (command, options, paths)


def _correct(paths: list[str], options: dict[str, str]) -> None:
    from nbspam.cli.corrections import correct_and_report

    correct_and_report(paths, options.get("--as"), options.get("--model"))


def main() -> int:
    arguments = sys.argv[1:]
    command, options, paths = everyday_form(arguments) or ("", {}, [])
    if command == "classify":
        import gc

        gc.disable()
        from nbspam.delivery import classify

        # Everything is written and flushed; tearing down the interpreter would only add to the wait.
        os._exit(classify(options.get("--model"), "--exit-status" in options))

    from nbspam.cli.running import run

    if command:
        return run(lambda: _correct(paths, options))
    from nbspam.cli.app import app

    # A usage error exits 2 and any other 1, which to bogofilter's users are verdicts.
    return run(lambda: app(arguments, prog_name="nbspam"), 3 if "--exit-status" in arguments else None)


if __name__ == "__main__":
    sys.exit(main())
