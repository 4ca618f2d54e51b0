"""nbspam top-features"""

from typing import Annotated

from typer import Option

from nbspam.cli import options as shared
from nbspam.cli.descriptions import rate_cells
from nbspam.cli.output import bar, print_json, print_table, say, shortened
from nbspam.errors import NbspamError
from nbspam.features.descriptions import GROUPS, WORDS
from nbspam.model.file import model_path, read_file
from nbspam.model.state import Model
from nbspam.scoring.explanation import RankedFeature, Ranking, feature_group

EXAMPLES = ["", "--class spam", "--group links -n 40", "--by likelihood --class ham"]
_HEADINGS = dict(zip(GROUPS, ["Words", "Header", "Links", "Structure"], strict=True))
_OTHER_GROUPS_SHARE = 4  # Beside the words, each other group gets a quarter as many rows.
_SHARES = "the share of its messages that have the feature, and in brackets a 95% interval"
_NAME_WIDTH, _MOST_CLASSES_SHOWN = 24, 4


def command(
    count: shared.Count = 20,
    by: Annotated[
        str, Option("--by", metavar="mi|likelihood", help="Rank by mutual information, or by the rate in a class.")
    ] = "mi",
    label: Annotated[str | None, Option("--class", metavar="NAME", help="Only this class's features.")] = None,
    group: Annotated[str | None, Option("--group", metavar="|".join(GROUPS), help="Only this group.")] = None,
    model: shared.ModelFile = None,
    as_json: shared.Json = False,
) -> None:
    """Words come first, and then features of the header, of links and of the structure."""
    stored, by, group = read_file(model_path(model)), by.lower(), group and group.lower()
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
        _print_groups(stored, ranking, count, group)
    if not as_json:
        shown = _SHARES if stored.kind.rates_are_shares else "its mean"
        say(f"Bits say how much a feature tells of a message's class; 1 would settle it. Each class shows {shown}.")


def _print_groups(model: Model, ranking: Ranking, count: int, only: str | None) -> None:
    others = -(-count // _OTHER_GROUPS_SHARE) if ranking.exact(1, WORDS) and not only else count
    groups = [only] if only else GROUPS
    tables = {group: ranking.folded(count if group == WORDS else others, group) for group in groups}
    largest = max((feature.information for features in tables.values() for feature in features), default=0)
    for group, features in tables.items():
        if features:
            _print_features(model, _HEADINGS[group], features, largest)
    if not any(tables.values()):
        print("The model has no such features.\n")


def _print_features(model: Model, heading: str, features: list[RankedFeature], largest: float) -> None:
    is_crowded = len(model.classes) > _MOST_CLASSES_SHOWN
    rows = []
    for _, description, information, profile in features:
        cells, label = rate_cells(model, profile), profile.points_to()
        rates = [cells[model.classes.index(label)]] if is_crowded else cells
        name = " ".join(shortened(word, _NAME_WIDTH) for word in description.split(" "))
        rows.append([name, label, f"{information:.3f}", bar(information, largest, 4), *rates])
    classes = ["that class"] if is_crowded else model.classes
    print_table([heading, "Means", ">Bits", "", *(f">In {name}" for name in classes)], rows)
    print()
