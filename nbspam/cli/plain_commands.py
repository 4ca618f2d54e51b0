"""The work of `learn`, `forget` and `score`, apart from typer so that the fast path can do it."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from nbspam.bulk import Job, Workers, read_samples, readable
from nbspam.cli.output import plural, print_json, report_reading, verdict_fields
from nbspam.errors import StoreError, printable, report
from nbspam.features.vector import FeatureVector
from nbspam.model.file import model_path, open_model
from nbspam.model.state import Model
from nbspam.scoring.verdict import TOO_LITTLE_TRAINING, Scorer, Verdict, reason_word
from nbspam.settings import HAM, SPAM
from nbspam.setup.config import Config
from nbspam.stores.files import STANDARD_INPUT
from nbspam.stores.login import Login
from nbspam.stores.sources import Folder, Source, Sources, all_mail
from nbspam.stores.store import Entry
from nbspam.training.corrections import Lesson, class_for, correct


def correct_and_report(
    paths: list[str],
    label: str | None = None,
    model: str | None = None,
    as_json: bool = False,
    new_class: bool = False,
    base: str | None = None,
    login: Login | None = None,
) -> None:
    """Learn the messages as `label`, or forget them if it is None."""
    path, login = model_path(model), login or Config(model)
    if label is None:
        sources = all_mail(paths, login)
    else:
        label = class_for(path, label, new_class)
        sources = Sources([Source(address, label) for address in paths or [STANDARD_INPUT]], login=login)
    # What cannot be read twice is kept, in case it must be passed on.
    kept = None if all(store.is_lasting for store, _ in sources.stores.values()) else list(sources.entries())
    result = correct(
        path,
        lambda spec, names: [sample for sample, _, _ in read_samples(sources, spec, Workers(), names, kept)],
        forget=label is None,
        base=base,
        lessons=_lessons(sources.entries() if kept is None else kept, forget=label is None),
    )
    report_reading(sources)
    if result.unmixed:
        report("the classes were learnt one after the other; `train --rebuild --ham PATH --spam PATH` does better")
    if as_json:
        print_json({name: getattr(result, name) for name in ("learnt", "moved", "forgotten", "unchanged")})
        return
    for name in set(result.new_classes) - {SPAM, HAM}:
        print(f"Started a new class, {name}.")
    if result.learnt:
        print(f"Learnt {plural(result.learnt)} as {label}.")
    if result.moved:
        print(f"Moved {plural(result.moved)} to {label}.")
    if result.forgotten:
        print(f"Forgot {plural(result.forgotten)}.")
    if result.unchanged and label is None:
        print(f"Nothing to forget for {plural(result.unchanged)}: never learnt.")
    elif result.unchanged:
        print(f"Already had {plural(result.unchanged)} as {label}.")
    if sources.skipped():
        print(f"Skipped {plural(sources.skipped())} in subfolders such as Junk, Sent or Trash.")


def _lessons(entries: Iterable[tuple[Entry, Folder]], forget: bool) -> Iterator[Lesson]:
    for entry, folder in entries:
        with suppress(StoreError):
            yield Lesson("" if forget else folder.label, entry.message().raw, entry.occurrence)


def score_plainly(paths: list[str], model: str | None = None, as_json: bool = False) -> None:
    score_and_report(open_model(model_path(model)), all_mail(paths, Config(model)), Workers(), as_json, as_csv=False)


def score_and_report(stored: Model, sources: Sources, workers: Workers, as_json: bool, as_csv: bool) -> None:
    shortfall = None
    for number, (verdict, entry, _) in enumerate(_verdicts(stored, sources, workers)):
        spam = verdict.probabilities.get(SPAM, 0)
        if reason_word(verdict) == TOO_LITTLE_TRAINING:
            shortfall = verdict.reason
        if as_json:
            print_json({"path": entry.location} | verdict_fields(verdict))
        elif as_csv:
            if not number:
                _print_csv_row(["path", "label", "probability", "score", "text"])
            _print_csv_row([entry.location, verdict.label, round(spam, 4), round(verdict.score, 4), entry.row_text()])
        else:
            print(f"{verdict.label}\t{spam:.4f}\t{verdict.score:z.2f}\t{printable(entry.location)}")
    report_reading(sources)
    if shortfall:
        report(shortfall)


def _verdicts(model: Model, sources: Sources, workers: Workers) -> Iterator[tuple[Verdict, Entry, Folder]]:
    scorer, job, entries = Scorer.for_many(model), Job(model.kind.feature_spec), sources.entries()

    def judged(vectors: list[FeatureVector | str]) -> list[Verdict | str]:
        found = iter(scorer.verdicts([vector for vector in vectors if not isinstance(vector, str)]))
        return [vector if isinstance(vector, str) else next(found) for vector in vectors]

    # Local workers share the model. A cluster only extracts, so the model never leaves this machine.
    if workers.cluster:
        return readable(sources, ((batch, judged(vectors)) for batch, vectors in workers.map(job.vectors, entries)))
    return readable(sources, workers.map(lambda batch: judged(job.vectors(batch)), entries))


# Printing CSV that is safe to open in a spreadsheet.

# Where semicolons or tabs separate cells, a spreadsheet starts one there too, whatever the quoting.
_FORMULA_START = r"""(?:\A|(?<=[;\t\n]))(?=[\s"]{0,99}+[-=+@－＝＋＠])|\A(?=\s)"""
_CONTROL = r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def _print_csv_row(cells: Iterable[str | float]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerow(
        _as_text(cell) if isinstance(cell, str) else cell for cell in cells
    )


def _as_text(cell: str) -> str:
    """An apostrophe in front keeps a formula from being run."""
    return re.sub(_FORMULA_START, "'", re.sub(_CONTROL, lambda found: printable(found[0]), cell))
