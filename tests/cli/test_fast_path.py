from itertools import product

import pytest
import typer

from nbspam.__main__ import parse
from nbspam.cli.app import application

PIECES = [
    "--model",
    "--model=a=b",
    "--model=",
    "--as",
    "--as=ham",
    "--exit-status",
    "mail",
    "",
    "-",
    "--",
    "-h",
    "-j2",
    "--json",
    "--spam-threshold",
]


@pytest.mark.parametrize(
    ("name", "usual"),
    [
        ("classify", ["--model", "mail", "--exit-status", "--spam-threshold", "-1.5"]),
        ("learn", ["--as", "mail", "mail"]),
        ("forget", ["--json"]),
        ("score", ["mail"]),
        ("train", ["mail"]),
    ],
)
def test_whatever_the_fast_path_accepts_means_the_same_to_the_full_parser(name, usual):
    command = typer.main.get_command(application(name)).commands[name]
    assert parse([name, *usual])
    for arguments in (arguments for length in range(4) for arguments in product(PIECES, repeat=length)):
        if (quick := parse([name, *arguments])) is not None:
            full = command.make_context(name, list(arguments)).params
            if "paths" in full:
                full["paths"] = list(full["paths"] or ())
            assert quick == {key: value for key, value in full.items() if value not in (None, False, ())}, arguments
