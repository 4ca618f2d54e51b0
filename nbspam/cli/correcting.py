"""What `learn` and `forget` share. It is apart from typer for the sake of the fast path."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from nbspam.cli.output import plural, print_json, report_reading
from nbspam.errors import StoreError, report
from nbspam.features.parallel import read_samples
from nbspam.features.workers import Workers
from nbspam.model.file import model_path
from nbspam.settings import HAM, SPAM
from nbspam.setup.config import Config
from nbspam.stores.login import Login
from nbspam.stores.message_files import STANDARD_INPUT
from nbspam.stores.sources import Folder, Source, Sources, all_mail
from nbspam.stores.store import Entry
from nbspam.training.corrections import class_for, correct
from nbspam.training.lessons import Lesson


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
    outcomes = [
        (result.learnt, f"Learnt {{}} as {label}."),
        (result.moved, f"Moved {{}} to {label}."),
        (result.forgotten, "Forgot {}."),
        (
            result.unchanged,
            "Nothing to forget for {}: never learnt." if label is None else f"Already had {{}} as {label}.",
        ),
        (sources.skipped(), "Skipped {} in subfolders such as Junk, Sent or Trash."),
    ]
    for count, sentence in outcomes:
        if count:
            print(sentence.format(plural(count)))


def _lessons(entries: Iterable[tuple[Entry, Folder]], forget: bool) -> Iterator[Lesson]:
    for entry, folder in entries:
        with suppress(StoreError):
            yield Lesson("" if forget else folder.label, entry.message().raw, entry.occurrence)
