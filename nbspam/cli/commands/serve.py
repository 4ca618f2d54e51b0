"""nbspam serve"""

import re
from typing import Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.delivery.doctor.daemon import note_address
from nbspam.delivery.spamd import server
from nbspam.delivery.spamd.answers import Answers
from nbspam.errors import NbspamError
from nbspam.model.file import model_path

EXAMPLES = ["--socket ~/.nbspam/socket", "--port 7830", "--socket socket --model base.joblib --users users"]


def command(
    socket: Annotated[str | None, Option("--socket", metavar="PATH", help="Listen on this Unix socket.")] = None,
    socket_mode: Annotated[str, Option("--socket-mode", metavar="OCTAL", help="Who may use the socket.")] = "600",
    port: Annotated[
        int | None, Option("--port", min=0, max=65535, metavar="N", help="Listen on this TCP port.")
    ] = None,
    host: Annotated[str, Option("--host", metavar="ADDRESS", help="The address for --port.")] = "127.0.0.1",
    allow_learning: Annotated[bool, Option("--allow-learning", help="Accept TELL over TCP.")] = False,
    timeout: Annotated[float, Option("--timeout", min=0.1, metavar="SECONDS", help="To send a whole request.")] = 15,
    max_clients: Annotated[int, Option("--max-clients", min=1, metavar="N", help="Connections at once.")] = 256,
    users: Annotated[
        str | None, Option("--users", metavar="DIR", help="Keep a model for each User here, with --model as the base.")
    ] = None,
    quiet: Annotated[bool, Option("--quiet", help="Log errors, but not each request.")] = False,
    model: shared.ModelFile = None,
) -> None:
    if (socket is None) == (port is None):
        raise NbspamError("give either --socket PATH or --port N")
    if not re.fullmatch("0?[0-7]{3}", socket_mode):
        raise NbspamError(f"--socket-mode takes three octal digits, such as 660, not {socket_mode!r}")
    answers = Answers(model_path(model), users)
    listener = (
        server.tcp_listener(host, port or 0) if socket is None else server.unix_listener(socket, int(socket_mode, 8))
    )
    note_address(model_path(model), listener)
    server.serve(listener, answers, server.Policy(allow_learning or socket is not None, timeout, max_clients, quiet))
