"""The commands that show mail as features."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.cli.output import plural, print_json, print_lines, report_problems
from nbspam.errors import ModelError
from nbspam.printable import printable, report
from nbspam.settings import Settings


def tokens(
    file: shared.MessageFile = "-",
    features: shared.Features = None,
    stemmer: shared.Stemmer = None,
    indices: Annotated[bool, Option("--indices", help="Print vocabulary indices, from 0, in place of names.")] = False,
    vocabulary: Annotated[
        Path | None,
        Option("--vocabulary", metavar="DIR", help="For --indices: what vectorize wrote. Default: the model's."),
    ] = None,
    model: shared.ModelFile = None,
    as_json: shared.Json = False,
) -> None:
    """Print a message's features, one a line. The model's settings apply, if there is a model."""
    from nbspam.mail.message import Message
    from nbspam.model.file import model_path, read_model
    from nbspam.sources import one_message
    from nbspam.text.features import Extractor

    settings, known = Settings(), None
    if vocabulary:
        from nbspam.export import read_export

        known, settings = read_export(vocabulary)
    elif indices:
        from nbspam.export import model_vocabulary

        stored = read_model(model_path(model))
        known, settings = model_vocabulary(stored), stored.settings
    elif model or os.path.exists(model_path()):
        try:
            settings = read_model(model_path(model), verify=False).settings
        except ModelError as fault:
            if model:
                raise
            report(f"using the default settings, since {fault}")
    extractor = Extractor(settings.changed(**shared.given(features=features, stemmer=stemmer)))
    names = [printable(name) for name in extractor.names(Message(one_message(file)))]
    values = known.indices(names) if known else names
    if as_json:
        for value in values:
            print_json({"index" if known else "feature": value})
    else:
        print_lines(map(str, values))


def vectorize(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    paths: shared.Stores = None,
    ham: shared.Ham = None,
    spam: shared.Spam = None,
    classes: shared.Classes = None,
    by_folder: shared.ByFolder = False,
    roles: shared.Roles = None,
    features: shared.Features = None,
    stemmer: shared.Stemmer = None,
    min_df: shared.MinDf = None,
    max_features: shared.MaxFeatures = None,
    binary: Annotated[bool, Option("--binary", help="Write 0 or 1 in place of counts.")] = False,
    model: shared.UnusedModel = None,
    as_json: shared.Json = False,
) -> None:
    """Export a vocabulary, counts and labels for scikit-learn."""
    from nbspam.export import export

    options = shared.given(features=features, stemmer=stemmer, min_df=min_df, max_features=max_features)
    sources = shared.labelled_sources(paths, ham, spam, classes, roles, by_folder)
    rows, columns = export(sources, Settings().changed(**options), binary, output)
    report_problems(sources.problems)
    if as_json:
        print_json({"messages": rows, "vocabulary": columns})
    else:
        print(f"Wrote {plural(rows)} by {plural(columns, 'feature')} to {printable(str(output))}.")
