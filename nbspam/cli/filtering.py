"""The commands that judge messages and correct the judgement."""

from typing import Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.cli.running import Judged


def classify(
    exit_status: Annotated[
        bool,
        Option("--exit-status", help="Print nothing, and exit 0 for spam, 1 for ham, 2 for unsure, 3 on any error."),
    ] = False,
    spam_threshold: shared.SpamThreshold = None,
    ham_threshold: shared.HamThreshold = None,
    model: shared.ModelFile = None,
) -> None:
    """Add an X-Nbspam header to the message on standard input.

    The message always comes out whole. If it cannot be judged, the header says unsure and why.
    """
    from nbspam import delivery

    raise Judged(delivery.classify(model, exit_status, shared.thresholds(spam_threshold, ham_threshold)))


def score(
    paths: shared.Paths = None,
    spam_threshold: shared.SpamThreshold = None,
    ham_threshold: shared.HamThreshold = None,
    jobs: shared.Jobs = None,
    cluster: shared.Cluster = None,
    model: shared.ModelFile = None,
    as_json: shared.Json = False,
) -> None:
    """Print each message's verdict, spam probability and score."""
    from nbspam.cli.everyday import score_and_print
    from nbspam.workers import Workers

    score_and_print(
        paths or [], model, as_json, shared.thresholds(spam_threshold, ham_threshold), Workers(jobs, cluster)
    )


def learn(
    label: Annotated[str, Option("--as", metavar="LABEL", help="spam, ham, or another class.")],
    paths: shared.Paths = None,
    model: shared.ModelFile = None,
    as_json: shared.Json = False,
) -> None:
    """Learn messages as one class, or move them to it."""
    from nbspam.cli.everyday import correct_and_report

    correct_and_report(paths or [], label, model, as_json)


def forget(paths: shared.Paths = None, model: shared.ModelFile = None, as_json: shared.Json = False) -> None:
    """Take messages out of the model, exactly."""
    from nbspam.cli.everyday import correct_and_report

    correct_and_report(paths or [], None, model, as_json)
