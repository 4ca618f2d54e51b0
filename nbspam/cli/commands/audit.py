"""nbspam audit"""

from nbspam.cli import options as shared
from nbspam.cli.output import heading_cells, print_json, print_table, report_reading
from nbspam.evaluation.audit import audit

EXAMPLES = ["~/Maildir -n 40"]


def command(
    *,
    mail: shared.LabelledMail,
    count: shared.Count = 40,
    parallel: shared.Parallel,
    model: shared.UnusedModel = None,
    as_json: shared.Json = False,
) -> None:
    """Each is judged by a filter trained on the rest of the mail."""
    sources = mail.sources()
    with parallel.with_progress(sources) as workers, sources.blaming_skipped():
        suspects = audit(sources, count, workers)
    report_reading(sources)
    if as_json:
        for suspect in suspects:
            print_json(suspect._asdict())
        return
    rows = [[f"{each.probability:.1%}", each.suggested, *heading_cells(each.sender, each.subject)] for each in suspects]
    print_table([">Misfiled", "Looks like", "Sender", "Subject"], rows, paths=[each.path for each in suspects])
