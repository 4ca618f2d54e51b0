"""The commands that say whether it is working, and show what the model reads and knows."""

import math
import os
from datetime import date, timedelta
from pathlib import Path

from typer import Exit

from nbspam.cli import options as shared
from nbspam.cli.options import argument, examples, flag, option
from nbspam.cli.output import (
    bar,
    class_counts,
    print_json,
    print_json_lines,
    print_lines,
    print_table,
    say,
    short_path,
    shortened,
)
from nbspam.cli.training import outlook
from nbspam.errors import ModelError, NbspamError, printable, report
from nbspam.features.extractor import FeatureSpec, NamingExtractor
from nbspam.mail.message import Message
from nbspam.model.file import OUTLINE, model_path, open_file, open_model
from nbspam.model.log import MessageLog
from nbspam.model.state import Model
from nbspam.scoring.explanation import Profile, RankedFeature, Ranking, feature_group
from nbspam.scoring.figures import Figures, Week, in_training, lately, weeks
from nbspam.scoring.wording import GROUPS, WORDS
from nbspam.settings import HAM, SPAM, Settings
from nbspam.setup.config import Config
from nbspam.stores.sources import message_at
from nbspam.training.moves import sort_log_of

_TOTALS = Week._fields[1:]


@examples("", "--users /var/lib/nbspam/users")
def info_command(*, model: str | None = shared.MODEL, user: shared.User, as_json: bool = shared.JSON) -> None:
    """With --users alone, it gives a row for each user of a server."""
    if user.users and not user.user:
        _print_users(user.users, as_json)
        return
    model, base = user.model_and_base(model)
    path = model_path(model)
    stored = open_model(path, base)
    log = MessageLog(stored)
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
    from nbspam.delivery.answers import user_models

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
        ["Learnt:", class_counts(model)],
        ["Set aside:", f"{sum(record.is_doubted() for record in log.records.values()):,}"],
        ["Thresholds:", "good mail is below {:z.2f}, and spam starts at {:z.2f}".format(*model.thresholds())],
        ["Settings:", ", ".join(chosen) or "the defaults"],
        *(["Remembered:", option] for option in told),
    ]
    if model.base:
        rows.append(["Base:", f"{short_path(model.statistics.base_path)}, with {class_counts(model.base)}"])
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
def doctor_command(model: str | None = shared.MODEL, as_json: bool = shared.JSON) -> None:
    """It signs in to each store that `setup` has added. Exits 1 if something would stop the filtering."""
    from nbspam.setup.doctor import FAILURE, WARNING, diagnose  # It is slow to import, and `info` does without it.

    findings = diagnose(Config(model), from_environment=not model and bool(os.environ.get("NBSPAM_MODEL")))
    failures = [finding.check for finding in findings if finding.status == FAILURE]
    if as_json:
        print_json_lines(finding._asdict() for finding in findings)
    else:
        rows = [[check, status, " ".join(map(short_path, detail.split(" ")))] for check, status, detail in findings]
        print_table(["Check", "Status", "Detail"], rows)
        has_warnings = any(finding.status == WARNING for finding in findings)
        good = "Nothing is broken, but see the warnings." if has_warnings else "All is well."
        say(f"\nIt is not working: see {' and '.join(dict.fromkeys(failures))} above." if failures else f"\n{good}")
    raise Exit(int(bool(failures)))


_OTHER_GROUPS_SHARE = 4  # Beside the words, each other group gets a quarter as many rows.
_SHARES = "the share of its messages that have the feature, and in brackets a 95% interval"
_NAME_WIDTH, _MOST_CLASSES_RANKED = 24, 4
_SMALL_SHARE = 0.0995  # Anything less is printed with one decimal, as up to 9.9%.


@examples("", "--class spam", "--group links -n 40", "--by likelihood --class ham")
def top_features_command(
    count: int = option("-n --count N", "How many to show.", default=20, min=1),
    by: str = option("--by mi|likelihood", "Rank by mutual information, or by the rate in a class.", default="mi"),
    label: str | None = option("--class NAME", "Only this class's features."),
    group: str | None = option(f"--group {'|'.join(GROUPS)}", "Only this group."),
    model: str | None = shared.MODEL,
    as_json: bool = shared.JSON,
) -> None:
    """Words come first, and then features of the header, of links and of the structure."""
    stored, by, group = open_file(model_path(model)), by.lower(), group and group.lower()
    if by not in ("mi", "likelihood"):
        raise NbspamError(f"--by must be mi or likelihood, not {by!r}")
    if group and group not in GROUPS:
        raise NbspamError(f"--group must be one of {', '.join(GROUPS)}, not {group!r}")
    if label and label.lower() not in stored.classes:
        raise NbspamError(f"the model has no class {label!r}; it has {', '.join(stored.classes) or 'none'}")
    orders: list[str | None] = [label.lower()] if label else [None] if by == "mi" else [*stored.classes]
    for order in orders:
        ranking = Ranking(stored, order, by_rate=by == "likelihood", at_least=count)
        if as_json:
            for name, _, information, profile in ranking.exact(count, group):
                fields = {"feature": name, "mi": information, "points_to": profile.points_to(), "ranked_in": order}
                print_json(fields | profile._asdict() | {"group": feature_group(stored, name)})
            continue
        if order:
            print(f"Most telling of {order}:\n" if by == "mi" else f"Likeliest in {order}:\n")
        _print_ranking(stored, ranking, count, group)
    if not as_json:
        shown = "its mean" if stored.kind.measures else _SHARES
        say(f"Bits say how much a feature tells of a message's class; 1 would settle it. Each class shows {shown}.")


def _print_ranking(model: Model, ranking: Ranking, count: int, only: str | None) -> None:
    others = -(-count // _OTHER_GROUPS_SHARE) if ranking.exact(1, WORDS) and not only else count
    groups = [only] if only else GROUPS
    tables = {group: ranking.folded(count if group == WORDS else others, group) for group in groups}
    largest = max((feature.information for features in tables.values() for feature in features), default=0)
    for group, features in tables.items():
        if features:
            _print_features(model, group.capitalize(), features, largest)
    if not any(tables.values()):
        print("The model has no such features.\n")


def _print_features(model: Model, heading: str, features: list[RankedFeature], largest: float) -> None:
    is_crowded = len(model.classes) > _MOST_CLASSES_RANKED
    rows = []
    for _, description, information, profile in features:
        label = profile.points_to()
        rates = [_rate_cell(model, profile, name) for name in ([label] if is_crowded else model.classes)]
        name = " ".join(shortened(word, _NAME_WIDTH) for word in description.split(" "))
        rows.append([name, label, f"{information:.3f}", bar(information, largest, 4), *rates])
    classes = ["that class"] if is_crowded else model.classes
    print_table([heading, "Means", ">Bits", "", *(f">In {name}" for name in classes)], rows)
    print()


def _rate_cell(model: Model, profile: Profile, label: str) -> str:
    """A feature's rate in a class. With only two classes there is room for its 95% interval too."""
    rate, (low, high) = profile.rates[label], profile.intervals[label]
    if not model.kind.measures:
        text = f"{rate:.1%}" if rate < _SMALL_SHARE else f"{rate:.0%}"
        # Large shares are rounded outwards to whole percents, which keeps the table within 80 columns.
        rounded = f"{math.floor(100 * low)}-{math.ceil(100 * high)}%"
        interval = f"{100 * low:.1f}-{high:.1%}" if high < _SMALL_SHARE else rounded
    else:
        text, interval = f"{rate:z.2f}", f"{low:z.2f} to {high:z.2f}"
    return f"{text} ({interval})" if len(model.classes) <= 2 else text


@examples("--features text message.eml", "--indices --vocabulary data message.eml")
def tokens_command(
    *,
    file: str = argument("[FILE]", "One message. Default: standard input.", default="-"),
    reading: shared.Reading,
    indices: bool = flag("--indices", "Print vocabulary indices, from 0, in place of names."),
    vocabulary: Path | None = option("--vocabulary DIR", "For --indices: what vectorize wrote. Default: the model's."),
    server: shared.Server,
    model: str | None = shared.MODEL,
    as_json: bool = shared.JSON,
) -> None:
    """The model's settings apply, if there is a model."""
    settings, known = Settings(), None
    if vocabulary:
        from nbspam.evaluation.export import read_export

        known, settings = read_export(vocabulary)
    elif indices:
        from nbspam.evaluation.export import model_vocabulary

        stored = open_model(model_path(model))
        known, settings = model_vocabulary(stored), stored.settings
    elif model or os.path.exists(model_path()):
        try:
            settings = open_file(model_path(model), OUTLINE).settings
        except ModelError as fault:
            if model:
                raise
            report(f"using the default settings, since {fault}")
    settings = settings.changed(**reading.given())
    extractor = NamingExtractor(FeatureSpec(settings.features, settings.stemmer))
    names = [printable(name) for name in extractor.names(Message(message_at(file, server.login(model))))]
    values = known.indices(names) if known else names
    if as_json:
        print_json_lines({"index" if known else "feature": value} for value in values)
    else:
        print_lines(map(str, values))
