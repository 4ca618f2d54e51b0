"""The entry point."""

import gc
import os
import sys

from nbspam.cli import fast_path


def main() -> int:
    arguments = sys.argv[1:]
    parameters = fast_path.parse(arguments)
    if parameters is not None and arguments[0] == "classify":
        gc.disable()
        from nbspam.delivery.judge import classify

        # Everything is written and flushed; tearing down the interpreter would only add to the wait.
        os._exit(classify(**parameters))  # type: ignore[arg-type]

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

    from nbspam.cli.fast_path import run

    # A usage error exits 2 and any other 1, which to bogofilter's users are verdicts.
    status = run(command, 3 if "--exit-status" in arguments else None)
    if parameters is not None and not parameters["paths"]:
        os._exit(status)  # As for `classify`. With only standard input, no server is owed a goodbye.
    return status


if __name__ == "__main__":
    sys.exit(main())
