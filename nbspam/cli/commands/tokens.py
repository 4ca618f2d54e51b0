"""nbspam tokens"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.cli.output import print_json, print_lines
from nbspam.errors import ModelError, printable, report
from nbspam.features.extractor import FeatureSpec, NamingExtractor
from nbspam.mail.message import Message
from nbspam.model.file import model_path, read_model, read_outline
from nbspam.settings import Settings
from nbspam.stores.registry import message_at

EXAMPLES = ["--features text message.eml", "--indices --vocabulary data message.eml"]


def command(
    *,
    file: shared.MessageFile = "-",
    reading: shared.Reading,
    indices: Annotated[bool, Option("--indices", help="Print vocabulary indices, from 0, in place of names.")] = False,
    vocabulary: Annotated[
        Path | None,
        Option("--vocabulary", metavar="DIR", help="For --indices: what vectorize wrote. Default: the model's."),
    ] = None,
    server: shared.Server,
    model: shared.ModelFile = None,
    as_json: shared.Json = False,
) -> None:
    """The model's settings apply, if there is a model."""
    settings, known = Settings(), None
    if vocabulary:
        from nbspam.evaluation.export import read_export

        known, settings = read_export(vocabulary)
    elif indices:
        from nbspam.evaluation.export import model_vocabulary

        stored = read_model(model_path(model))
        known, settings = model_vocabulary(stored), stored.settings
    elif model or os.path.exists(model_path()):
        try:
            settings = read_outline(model_path(model)).settings
        except ModelError as fault:
            if model:
                raise
            report(f"using the default settings, since {fault}")
    settings = settings.changed(**reading.given())
    extractor = NamingExtractor(FeatureSpec(settings.features, settings.stemmer))
    names = [printable(name) for name in extractor.names(Message(message_at(file, server.login(model))))]
    values = known.indices(names) if known else names
    if as_json:
        for value in values:
            print_json({"index" if known else "feature": value})
    else:
        print_lines(map(str, values))
