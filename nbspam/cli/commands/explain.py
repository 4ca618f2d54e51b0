"""nbspam explain"""

from typing import Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.cli.descriptions import rate_cells
from nbspam.cli.output import plural, print_json, print_table, verdict_fields
from nbspam.errors import printable
from nbspam.kinds import envelope
from nbspam.kinds.statistics import ENVELOPE, EVERYDAY
from nbspam.model.file import model_path, read_model
from nbspam.model.state import Model
from nbspam.scoring.explanation import Explanation, explain
from nbspam.stores.registry import message_at

EXAMPLES = ["message.eml"]


def command(
    *,
    file: shared.MessageFile = "-",
    count: Annotated[int, Option("-n", "--count", min=1, metavar="N", help="Features to show each way.")] = 10,
    server: shared.Server,
    model: shared.ModelFile = None,
    base: shared.Base = None,
    as_json: shared.Json = False,
) -> None:
    stored = read_model(model_path(model), base=base)
    found = explain(stored, message_at(file, server.login(model)))
    if as_json:
        features = [
            {"feature": name, "contribution": contribution, "value": value, "weight": weight} | profile._asdict()
            for name, contribution, value, weight, profile in found.evidence
        ]
        totals: dict[str, object] = {
            "sides": found.sides,
            "total": found.score,
            "baseline": found.baseline,
            "features": features,
            "opinion": found.opinion,
            "base": stored.statistics.base_path or None,
        }
        print_json(verdict_fields(found.verdict) | totals)
        return
    verdict = found.verdict
    chances = ", ".join(f"{name} {share:.4f}" for name, share in verdict.probabilities.items())
    print(f"Verdict: {verdict.label}; score {verdict.score:z.2f}; probabilities: {chances}")
    if verdict.reason:
        print(f"Why {verdict.label}: {verdict.reason}")
    elif stored.spam_column() is not None or found.opinion == EVERYDAY:
        print("Not spam below {:z.2f}; spam from {:z.2f}".format(*stored.thresholds()))
    if found.opinion == ENVELOPE:
        print("Scored by the envelope: the header and structure alone look more like spam than the whole message does.")
    elif found.opinion == EVERYDAY:
        print("The model has too little spam yet, so the built-in counts were added to its own, which are shown.")
    elif envelope.is_used(stored.statistics):
        print("Scored by the whole message: its envelope alone looks no more like spam.")
    if stored.base:
        own, base = sum(stored.messages), printable(stored.statistics.base_path)
        print(f"The counts are those of the base, {base}, and of this model's own {plural(own)}.")
    print()
    _print_evidence(stored, found, count)


def _print_evidence(model: Model, found: Explanation, count: int) -> None:
    headings = [model.kind.value_heading] if model.kind.value_heading else []
    headings += ["Weight"] * any(item.weight is not None for item in found.evidence)
    rows: list[list[str]] = []
    for side, sign in zip(found.sides, (1, -1), strict=True):
        evidence = [item for item in found.evidence if item.contribution * sign > 0]
        for item in evidence[:count]:
            numbers = [f"{item.value:.3g}", f"{item.weight or 0:+.3f}"][: len(headings)]
            rows.append(
                [side, f"{item.contribution:+.3f}", item.name, *numbers, *rate_cells(model, item.profile, counts=True)]
            )
        if rest := evidence[count:]:
            rows.append(
                [side, f"{sum(item.contribution for item in rest):+.3f}", f"({plural(len(rest), 'other feature')})"]
            )
    if round(found.baseline, 3):
        rows.append(
            [
                "",
                f"{found.baseline:+.3f}",
                "(the envelope's shift and damping)" if found.opinion == ENVELOPE else "(baseline, such as the prior)",
            ]
        )
    rows.append(["Total", f"{found.score:+.3f}"])
    unit = "In" if model.kind.rates_are_shares else "Mean in"
    classes = [f">{unit} {name} (of {size})" for name, size in model.known_messages().items()]
    print_table(["Towards", ">Adds", "Feature", *(f">{heading}" for heading in headings), *classes], rows)
