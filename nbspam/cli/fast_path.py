"""A second parser, for the plain forms of the commands that agents and cron start all day.

typer takes 0.15 s to start: three times all of `classify`, and half of a `train` that finds nothing new.
"""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable

from nbspam.errors import NbspamError, report

# For each command: its options that take a value, and its flags, with the parameter that each one sets.
_OPTIONS = {
    "classify": ({"--model": "model", "--base": "base"}, {"--exit-status": "exit_status"}),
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
    if command == "train" and not paths:
        return None
    return parameters | {"paths": paths} if command != "learn" or "label" in parameters else None


# What every command but plain `classify` runs inside.


class Judged(SystemExit):
    """Carries the exit status of `classify`, which may be a verdict and so must not be taken for a failure."""


def run(command: Callable[[], object], failure_status: int | None = None) -> int:
    """Turn whatever ends the command into one line and an exit status. `failure_status` stands for any failure."""
    try:
        status = _status_of(command)
    except Judged as judged:
        return int(judged.code or 0)
    # Spares the collector a last walk over everything as Python exits.
    gc.freeze()
    return status and (failure_status or status)


def _status_of(command: Callable[[], object]) -> int:
    # The arrays here are long and thin, so BLAS threads would only cost time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Bulk work makes millions of objects and almost no cycles.
    gc.set_threshold(200_000, 50, 100)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warned: set[str] = set()

    def warn_once(message: object, *_: object, **__: object) -> None:
        if str(message) not in warned:
            warned.add(str(message))
            report(f"warning: {message}")

    warnings.showwarning = warn_once
    try:
        try:
            command()
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except Judged:
        raise
    except SystemExit as stop:
        if stop.code == 128 + signal.SIGINT:  # typer has caught the KeyboardInterrupt.
            report("interrupted")
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except KeyboardInterrupt:
        report("interrupted")
        return 128 + signal.SIGINT
    except NbspamError as fault:
        report(str(fault))
        return 1
    except MemoryError:
        report("out of memory; try fewer --jobs, or less mail at a time")
        return 1
    except OSError as fault:
        # Otherwise Python would try once more to write what is left, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(fault, BrokenPipeError):
            return 128 + signal.SIGPIPE
        report(f"{fault.filename or 'input or output failed'}: {fault.strerror or fault}")
        return 1
    return 0
