"""`info` and `doctor`, which say whether it is working."""

import os
from datetime import date, timedelta

from typer import Exit

from nbspam.cli import options as shared
from nbspam.cli.options import examples
from nbspam.cli.output import print_json, print_table, say, short_path, shortened
from nbspam.cli.training import outlook
from nbspam.delivery.answers import user_models
from nbspam.errors import ModelError, NbspamError, report
from nbspam.model.file import model_path, open_file, open_model
from nbspam.model.log import MessageLog
from nbspam.model.state import Model
from nbspam.scoring.figures import Figures, Week, in_training, lately, weeks
from nbspam.settings import HAM, SPAM, Settings
from nbspam.setup.agents import own_command
from nbspam.setup.config import Config
from nbspam.setup.doctor import FAILURE, WARNING, Finding, examine
from nbspam.setup.doctor_stores import examine_stores, sorted_stores
from nbspam.training.moves import sort_log_of

_TOTALS = Week._fields[1:]


@examples("", "--users /var/lib/nbspam/users")
def info_command(*, model: shared.ModelFile = None, user: shared.User, as_json: shared.Json = False) -> None:
    """With --users alone, it gives a row for each user of a server."""
    if user.users and not user.user:
        _print_users(user.users, as_json)
        return
    model, base = user.model_and_base(model)
    path = model_path(model)
    log = MessageLog(stored := open_model(path, base))
    totals = weeks(log, sort_log_of(path))
    if as_json:
        print_json(_fields(path, stored, log, totals))
        return
    _print_model(path, stored, log)
    if any(week.judged for week in totals):
        print()
        rows = [[f"{_date(week.start):%b %d}", *(f"{count:,}" for count in week[1:])] for week in totals]
        print_table(["Week from", *(f">{name.capitalize()}" for name in _TOTALS)], rows)
        say("Rescued is junked mail that you called good, and missed is other mail that you called spam.")
    print()
    say(outlook(stored, log))


def _print_users(folder: str, as_json: bool) -> None:
    rows, has_failed = [], False
    for name, path in user_models(folder).items():
        try:
            log = MessageLog(stored := open_file(path))
        except ModelError as fault:
            report(str(fault))
            has_failed = True
            continue
        recent, counts = weeks(log, sort_log_of(path)), stored.message_counts()
        totals = {column: sum(getattr(week, column) for week in recent) for column in _TOTALS}
        if as_json:
            print_json({"user": name, "path": path, "messages": counts} | totals)
        spam = counts.pop(SPAM, 0)
        rows.append([shortened(name, 30), sum(counts.values()), spam, *totals.values()])
    if not as_json:
        print_table(["User", ">Ham", ">Spam", *(f">{name.capitalize()}" for name in _TOTALS)], rows)
        say("Ham and Spam are what each has taught. The rest is the last four weeks' mail that `train` has seen.")
    raise Exit(int(has_failed))


def _fields(path: str, model: Model, log: MessageLog, totals: list[Week]) -> dict[str, object]:
    labelling = model.labelling
    fields: dict[str, object] = {
        "path": path,
        "bytes": _size(path),
        "format_version": model.file.format,
        "feature_set_version": model.feature_set_version,
        "messages": model.message_counts(),
        "vocabulary": len(model.features_in_use()),
        "settings": vars(model.settings),
        "thresholds": dict(zip((HAM, SPAM), model.thresholds(), strict=True)),
        "set_aside": sum(record.is_doubted() for record in log.records.values()),
        "roles": labelling.roles,
        "paths": labelling.paths,
        "by_folder": labelling.by_folder,
        "recent": _figure_fields(lately(model, log)),
        "tested": _figure_fields(in_training(model)),
        "weeks": [week._asdict() | {"start": _date(week.start).isoformat()} for week in totals],
        "libraries": model.libraries,
    }
    if model.base:
        fields |= {"base": model.statistics.base_path, "base_messages": model.base.message_counts()}
    return fields


def _print_model(path: str, model: Model, log: MessageLog) -> None:
    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in counts.items())

    usual, labelling = vars(Settings()), model.labelling
    chosen = [
        f"--{name.replace('_', '-')} {value}" for name, value in vars(model.settings).items() if value != usual[name]
    ]
    told = [f"--role {name}={label}" for name, label in labelling.roles.items()]
    told += ["--by-folder"] if labelling.by_folder else []
    told += [
        f"--{label} {short_path(key)}" if label in (HAM, SPAM) else f"--class {label}={short_path(key)}"
        for key, label in labelling.paths.items()
    ]
    rows = [
        ["Size:", f"{_size(path) / 1e6:,.1f} MB, {len(model.features_in_use()):,} features"],
        ["Kind:", f"{model.settings.kind}, in format {model.file.format}"],
        ["Learnt:", listed(model.message_counts())],
        ["Set aside:", f"{sum(record.is_doubted() for record in log.records.values()):,}"],
        ["Thresholds:", "good mail is below {:z.2f}, and spam starts at {:z.2f}".format(*model.thresholds())],
        ["Settings:", ", ".join(chosen) or "the defaults"],
        *(["Remembered:", option] for option in told),
    ]
    if model.base:
        rows.append(["Base:", f"{short_path(model.statistics.base_path)}, with {listed(model.base.message_counts())}"])
    print_table(["Model:", short_path(path)], rows)


def _size(path: str) -> int:
    """A user who has taught nothing has no file."""
    return os.path.getsize(path) if os.path.exists(path) else 0


def _date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(days=day)


def _figure_fields(figures: Figures | None) -> dict[str, object] | None:
    if figures is None:
        return None
    caught, false_alarms, presumed = figures
    return {
        "spam": caught.whole,
        "caught": caught.part,
        "catch_interval": caught.interval(),
        "presumed_missed": presumed,
        "ham": false_alarms.whole,
        "false_alarms": false_alarms.part,
        "false_alarm_interval": false_alarms.interval(),
    }


@examples("")
def doctor_command(model: shared.ModelFile = None, as_json: shared.Json = False) -> None:
    """It signs in to each store that `setup` has added. Exits 1 if something would stop the filtering."""
    config, findings = Config(model), list[Finding]()
    try:
        stores = sorted_stores(config)
    except NbspamError as fault:
        stores, findings = [], [Finding("config", FAILURE, str(fault))]
    from_environment = not model and bool(os.environ.get("NBSPAM_MODEL"))
    findings += examine(config.model, from_environment, own_command(), is_sorted=bool(stores))
    findings += examine_stores(config, stores)
    failures = [finding.check for finding in findings if finding.status == FAILURE]
    if as_json:
        for finding in findings:
            print_json(finding._asdict())
    else:
        rows = [[check, status, " ".join(map(short_path, detail.split(" ")))] for check, status, detail in findings]
        print_table(["Check", "Status", "Detail"], rows)
        has_warnings = any(finding.status == WARNING for finding in findings)
        good = "Nothing is broken, but see the warnings." if has_warnings else "All is well."
        say(f"\nIt is not working: see {' and '.join(dict.fromkeys(failures))} above." if failures else f"\n{good}")
    raise Exit(int(bool(failures)))
