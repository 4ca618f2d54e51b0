"""The command line. It parses and prints, and decides nothing. All but plain `classify` goes through `run`."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable
from functools import cache

from nbspam.errors import NbspamError, report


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
    gc.set_threshold(1_000_000, 50, 100)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The cache makes each warning appear once.
    warn = cache(report)
    warnings.showwarning = lambda message, *_, **__: warn(f"warning: {message}")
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
