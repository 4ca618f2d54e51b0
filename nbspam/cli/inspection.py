"""The commands that show what a model knows."""

import math
import os
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.cli.output import bar, plural, print_json, print_table, verdict_fields
from nbspam.cli.train import outlook
from nbspam.errors import NbspamError
from nbspam.printable import printable
from nbspam.settings import MEASURE_KINDS

if TYPE_CHECKING:
    from nbspam.explanation import Explanation, Profile
    from nbspam.model.state import Model


def top_features(
    count: shared.Count = 20,
    by: Annotated[str, Option("--by", metavar="mi|likelihood", help="Mutual information, or rate in --class.")] = "mi",
    label: Annotated[
        str | None, Option("--class", metavar="NAME", help="For --by likelihood. Default: each in turn.")
    ] = None,
    model: shared.ModelFile = None,
    as_json: shared.Json = False,
) -> None:
    """List the features that tell most about a message's class.

    Each class shows the share of its messages that have the feature, with a 95% credible interval.
    """
    from nbspam import explanation
    from nbspam.model.file import model_path, read_model

    stored = read_model(model_path(model))
    if by.lower() not in ("mi", "likelihood"):
        raise NbspamError(f"--by must be mi or likelihood, not {by!r}")
    if label and label.lower() not in stored.classes:
        raise NbspamError(f"the model has no class {label!r}; it has {', '.join(stored.classes) or 'none'}")
    orders: list[str | None] = [label.lower()] if label else [None] if by.lower() == "mi" else [*stored.classes]
    for order in orders:
        ranked = explanation.top_features(stored, count, order)
        if as_json:
            for name, information, profile in ranked:
                fields = {"feature": name, "mi": information, "points_to": _points_to(profile), "ranked_in": order}
                print_json(fields | profile._asdict())
            continue
        if order:
            print(f"Likeliest in {order}:")
        largest = max((feature.information for feature in ranked), default=0)
        rows = [
            [name, f"{information:.3f}", bar(information, largest, 6), _points_to(profile), *_cells(stored, profile)]
            for name, information, profile in ranked
        ]
        print_table(["Feature", ">Bits", "", "Class", *(f">{name}" for name in stored.classes)], rows)


def _points_to(profile: "Profile") -> str:
    return max(profile.rates, key=profile.rates.__getitem__)


def _cells(model: "Model", profile: "Profile", counts: bool = False) -> list[str]:
    cells = []
    for name in model.classes:
        rate, (low, high) = profile.rates[name], profile.intervals[name]
        if model.settings.kind in MEASURE_KINDS:
            cells.append(f"{rate:z.2f} ({low:z.2f} to {high:z.2f})")
        else:
            cells.append(f"{profile.messages[name] if counts else f'{rate:.1%}'} ({_interval(low, high)})")
    return cells


def _interval(low: float, high: float) -> str:
    """Large shares are rounded outwards to whole percents, which keeps the table within 80 columns."""
    if high < 0.0995:
        return f"{100 * low:.1f}-{high:.1%}"
    return f"{math.floor(100 * low)}-{math.ceil(100 * high)}%"


def explain(
    file: shared.MessageFile = "-",
    count: Annotated[int, Option("-n", "--count", min=1, metavar="N", help="Features to show each way.")] = 10,
    model: shared.ModelFile = None,
    as_json: shared.Json = False,
) -> None:
    """Show a message's verdict and the features that drove it."""
    from nbspam import explanation
    from nbspam.model.file import model_path, read_model
    from nbspam.sources import one_message

    stored = read_model(model_path(model))
    found = explanation.explain(stored, one_message(file))
    if as_json:
        features = [
            {"feature": name, "contribution": contribution, "value": value, "weight": weight} | profile._asdict()
            for name, contribution, value, weight, profile in found.evidence
        ]
        totals = {"sides": found.sides, "total": found.score, "baseline": found.baseline, "features": features}
        print_json(verdict_fields(found.verdict) | totals)
        return
    verdict = found.verdict
    chances = ", ".join(f"{name} {share:.4f}" for name, share in verdict.probabilities.items())
    print(f"Verdict: {verdict.label}; score {verdict.score:z.2f}; probabilities: {chances}")
    if verdict.reason:
        print(f"Why unsure: {verdict.reason}")
    elif stored.spam_column() is not None:
        print("Not spam below {:z.2f}; spam from {:z.2f}".format(*stored.thresholds()))
    print()
    _print_evidence(stored, found, count)


def _print_evidence(model: "Model", found: "Explanation", count: int) -> None:
    extra = {"gda": ["Value", "Weight"], "gaussian": ["Value"], "multinomial": ["Times"], "dcm": ["Times"]}
    headings = extra.get(model.settings.kind, [])
    rows: list[list[str]] = []
    for side, sign in zip(found.sides, (1, -1), strict=True):
        evidence = [item for item in found.evidence if item.contribution * sign > 0]
        for item in evidence[:count]:
            numbers = [f"{item.value:.3g}", f"{item.weight or 0:+.3f}"][: len(headings)]
            rows.append(
                [side, f"{item.contribution:+.3f}", item.name, *numbers, *_cells(model, item.profile, counts=True)]
            )
        if rest := evidence[count:]:
            rows.append(
                [side, f"{sum(item.contribution for item in rest):+.3f}", f"({plural(len(rest), 'other feature')})"]
            )
    if round(found.baseline, 3):
        rows.append(["", f"{found.baseline:+.3f}", "(baseline, such as the prior)"])
    rows.append(["Total", f"{found.score:+.3f}"])
    unit = "Mean in" if model.settings.kind in MEASURE_KINDS else "In"
    classes = [f">{unit} {name} (of {size})" for name, size in zip(model.classes, model.messages, strict=True)]
    print_table(["Towards", ">Adds", "Feature", *(f">{heading}" for heading in headings), *classes], rows)


def info(model: shared.ModelFile = None, as_json: shared.Json = False) -> None:
    """Show the model's training, settings and thresholds."""
    from nbspam.model.file import FORMAT_VERSION, model_path, read_model
    from nbspam.text.features import FEATURE_SET_VERSION
    from nbspam.verdict import message_counts

    path = model_path(model)
    stored = read_model(path)
    ham_threshold, spam_threshold = stored.thresholds()
    fields: dict[str, object] = {
        "path": path,
        "bytes": os.path.getsize(path),
        "format_version": FORMAT_VERSION,
        "feature_set_version": FEATURE_SET_VERSION,
        "messages": message_counts(stored),
        "vocabulary": len(stored.features_in_use()),
        "settings": vars(stored.settings),
        "thresholds": {"ham": ham_threshold, "spam": spam_threshold},
    }
    if as_json:
        print_json(fields)
        return
    for name, value in fields.items():
        if isinstance(value, dict):
            parts = [(key.replace("_", "-"), part) for key, part in value.items() if part is not None]
            value = ", ".join(f"{key} {f'{part:.4g}' if isinstance(part, float) else part}" for key, part in parts)
        print(f"{name.replace('_', ' ').capitalize() + ':':21}{printable(str(value))}")
    print(outlook(stored))
