"""What `score` prints. It is apart from typer for the sake of the fast path."""

from nbspam.cli.output import print_json, report_reading, verdict_fields
from nbspam.cli.spreadsheet import print_csv_row
from nbspam.errors import printable, report
from nbspam.features.workers import Workers
from nbspam.model.file import model_path, read_model
from nbspam.model.state import Model
from nbspam.scoring.batch import verdicts
from nbspam.scoring.verdict import TOO_LITTLE_TRAINING, reason_word
from nbspam.settings import SPAM
from nbspam.setup.config import Config
from nbspam.stores.sources import Sources, all_mail


def score_plainly(paths: list[str], model: str | None = None, as_json: bool = False) -> None:
    score_and_report(read_model(model_path(model)), all_mail(paths, Config(model)), Workers(), as_json, as_csv=False)


def score_and_report(stored: Model, sources: Sources, workers: Workers, as_json: bool, as_csv: bool) -> None:
    shortfall = None
    for number, (verdict, entry, _) in enumerate(verdicts(stored, sources, workers)):
        spam = verdict.probabilities.get(SPAM, 0)
        if reason_word(verdict) == TOO_LITTLE_TRAINING:
            shortfall = verdict.reason
        if as_json:
            print_json({"path": entry.location} | verdict_fields(verdict))
        elif as_csv:
            if not number:
                print_csv_row(["path", "label", "probability", "score", "text"])
            print_csv_row([entry.location, verdict.label, round(spam, 4), round(verdict.score, 4), entry.row_text()])
        else:
            print(f"{verdict.label}\t{spam:.4f}\t{verdict.score:z.2f}\t{printable(entry.location)}")
    report_reading(sources)
    if shortfall:
        report(shortfall)
