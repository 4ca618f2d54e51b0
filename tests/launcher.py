"""Runs commands in forks of a process that has already imported nbspam, which spares each most of a second."""

import atexit
import functools
import importlib
import os
import pickle
import pkgutil
import socket
import subprocess
import sys
import tempfile
import threading
import traceback

_ONE_AT_A_TIME = threading.Lock()


def launched(command, stdin):
    """As subprocess.run with its output captured."""
    with (
        _ONE_AT_A_TIME,
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        given.write(stdin)
        given.seek(0)
        job = pickle.dumps((command, dict(os.environ), os.getcwd()))
        socket.send_fds(_launcher(), [job], [each.fileno() for each in (given, out, err)])
        status = int(_launcher().recv(100))
        out.seek(0), err.seek(0)
        return subprocess.CompletedProcess(command, status, out.read(), err.read())


@functools.cache
def _launcher():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.Popen([sys.executable, __file__], stdin=theirs, env=environment)
    theirs.close()
    atexit.register(process.wait)
    atexit.register(ours.close)
    ours.settimeout(300)
    return ours


def _serve():
    import nbspam.cli

    commands = pkgutil.iter_modules(nbspam.cli.__path__, "nbspam.cli.")
    for name in ["nbspam.__main__", "nbspam.cli.app", "joblib", "scipy.special", *(each.name for each in commands)]:
        importlib.import_module(name)
    channel = socket.socket(fileno=os.dup(0))
    while (received := socket.recv_fds(channel, 2**20, 3))[0]:
        job, descriptors, *_ = received
        if not (child := os.fork()):
            _run(*pickle.loads(job), descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        channel.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _run(command, environment, folder, descriptors):
    from nbspam.__main__ import main

    status = 1
    try:
        for number, descriptor in enumerate(descriptors):
            os.dup2(descriptor, number)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        sys.argv = command
        status = main()
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)


if __name__ == "__main__":
    _serve()
