"""The commands that measure accuracy and export features."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nbspam.cli import options as shared
from nbspam.cli.options import REQUIRED, examples, flag, option, setting
from nbspam.cli.output import (
    bar,
    heading_cells,
    plural,
    print_json,
    print_json_lines,
    print_table,
    progress_bars,
    report_reading,
    say,
    shortened,
)
from nbspam.errors import NbspamError, printable, report
from nbspam.evaluation import metrics, protocols
from nbspam.evaluation.export import export
from nbspam.evaluation.metrics import contests, disagreements, spam_scores, summarise
from nbspam.evaluation.protocols import Protocol, Result, audit, compare
from nbspam.settings import Settings

_HISTOGRAM_ROWS = 14
_FIGURES = {
    "Messages judged": "{messages}",
    "Likeliest class is right": "{accuracy_percent:.2f}%",
    "Precision": "{precision_percent:.2f}%",
    "Recall": "{recall_percent:.2f}%",
    "F1": "{f1_percent:.2f}%",
    "Log loss": "{log_loss:.4f}",
}
_SPAM_FIGURES = {
    "(1-ROCA)%": "{one_minus_roca_percent:.4f}",
    "  95% confidence interval": "{one_minus_roca_interval[0]:.4f}-{one_minus_roca_interval[1]:.4f}",
    "Spam missed at 0.1% false alarms": "{missed_at_1_in_1000_percent:.2f}%",
    "Spam missed at 1% false alarms": "{missed_at_1_in_100_percent:.2f}%",
    "Calibration error": "{calibration_error:.4f}",
}


@examples(
    "~/Maildir --plot curves.png",
    "corpus/index --method kfold --kind adaptive,multinomial",
    "spam.csv --method kfold --alpha 0.1,0.3,1",
)
def evaluate_command(
    *,
    mail: shared.LabelledMail,
    method: str = option("--method online|kfold|holdout", "How to split the mail.", default="online"),
    folds: int = option("--folds K", "For kfold.", default=5),
    test_share: float = option("--test-share SHARE", "For holdout: the latest mail.", default=0.5),
    kinds: list[str] | None = option("--kind KIND,...", f"To compare: {shared.KIND_NAMES}."),
    selections: list[str] | None = option("--select K,...", "Feature counts to compare, or all."),
    alphas: list[str] | None = setting("--alpha A,...", "Smoothing pseudo-counts to compare."),
    learning: shared.Learning,
    plot: str | None = option("--plot FILE", "Draw ROC, learning and reliability curves."),
    disagreements: bool = flag("--disagreements", "List where bogofilter or SpamAssassin judged otherwise."),
    parallel: shared.Parallel,
    model: str | None = shared.UNUSED_MODEL,
    as_json: bool = shared.JSON,
) -> None:
    """Your model is not touched."""
    method = method.lower().replace("-", "")
    methods: dict[str, Protocol] = {
        "online": protocols.online,
        "kfold": partial(protocols.kfold, folds=folds),
        "holdout": partial(protocols.holdout, test_share=test_share),
    }
    if method not in methods:
        raise NbspamError(f"--method must be online, kfold or holdout, not {method!r}")
    candidates = [
        Settings(kind=kind, select=_selection(select), alpha=alpha, **learning.given())
        for kind in _listed(kinds) or [Settings.kind]
        for select in _listed(selections) or ["all"]
        for alpha in list(map(_alpha, _listed(alphas))) or [Settings.alpha]
    ]
    figure = plot and metrics.new_figure()
    sources, workers = mail.sources(), parallel.workers()
    with progress_bars(sources, workers), sources.blaming_skipped():
        results = compare(sources, candidates, methods[method], workers, curves=bool(plot))
    report_reading(sources)
    summaries = [summarise(result.trials) for result in results]
    if as_json:
        for result, summary in zip(results, summaries, strict=True):
            compared = {name: getattr(result.settings, name) for name in ("kind", "select", "alpha")}
            print_json(compared | {"method": method} | summary | _contest_fields(result))
    else:
        _print_results(method, results, summaries)
        _print_contests(results)
    if disagreements:
        _print_disagreements(results[0], as_json)
    if plot:
        metrics.plot(figure, results, plot)


def _listed(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or () for part in value.split(",")]


def _selection(text: str) -> int | None:
    if text.lower() != "all" and not text.isdecimal():
        raise NbspamError(f"--select takes numbers of features or 'all', not {text!r}")
    return int(text) if text.isdecimal() else None


def _alpha(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise NbspamError(f"--alpha takes numbers such as 0.1,1, not {text!r}") from None


def _print_results(method: str, results: list[Result], summaries: list[dict[str, Any]]) -> None:
    figures = _FIGURES | (_SPAM_FIGURES if "calibration_error" in summaries[0] else {})
    rows = [[name, *(layout.format(**summary) for summary in summaries)] for name, layout in figures.items()]
    print_table([f"Method: {method}", *(f">{result.title}" for result in results)], rows)
    for result, summary in zip(results, summaries, strict=True):
        confusion = summary["confusion"]
        headings = [f">Called {verdict}" for verdict in next(iter(confusion.values()))]
        rows = [[name, *row.values()] for name, row in confusion.items()]
        print()
        print_table([f"Confusion: {result.title}", *headings], rows)
        _print_histogram(result)


def _print_histogram(result: Result) -> None:
    spam, ham = spam_scores(result.trials)
    if not len(spam):
        return
    # Even steps of asinh are fine near zero, where the classes meet, and coarse in the long tails.
    edges = np.histogram_bin_edges(np.arcsinh(np.append(spam, ham)), _HISTOGRAM_ROWS)
    counts = np.column_stack([np.histogram(np.arcsinh(scores), edges)[0] for scores in (ham, spam)])
    rows = [
        [f"{np.sinh(edge):z.1f}", hams, bar(hams, counts.max(), 24), spams, bar(spams, counts.max(), 24)]
        for edge, (hams, spams) in zip(edges, counts.tolist(), strict=False)
    ]
    print()
    print_table([">Score from", ">Not spam", "", ">Spam", ""], rows)


# What `evaluate` prints of the filter that was used before.


def _contest_fields(result: Result) -> dict[str, object]:
    found = [each._asdict() | {"old": each.old._asdict(), "nbspam": each.nbspam._asdict()} for each in contests(result)]
    return {"old_filters": found} if found else {}


def _print_contests(results: list[Result]) -> None:
    by_filter = list(zip(*map(contests, results), strict=True))
    for first, *others in by_filter:
        columns = [first.old, first.nbspam, *(each.nbspam for each in others)]
        rows = [
            [f"Spam missed, of {first.spam:,}", *(errors.missed for errors in columns)],
            [f"Good mail junked, of {first.ham:,}", *(errors.false_alarms for errors in columns)],
            ["Called unsure", *(errors.unsure for errors in columns)],
        ]
        print()
        print_table([f"Mail that {first.name} judged", f">{first.name}", *(f">{each.title}" for each in results)], rows)
    if by_filter:
        say("\nA mistake that you never corrected counts for the old filter; --disagreements lists where they differ.")


def _print_disagreements(result: Result, as_json: bool) -> None:
    found = disagreements(result)
    if not contests(result):
        report("none of the mail that was judged has an X-Bogosity or X-Spam-Status field")
    elif as_json:
        print_json_lines(each._asdict() for each in found)
    elif found:
        print()
        rows = [
            [each.label, f"{each.old_verdict} ({each.old_filter})", each.verdict, shortened(each.subject, 36)]
            for each in found
        ]
        print_table(["Filed as", "Old filter", "nbspam", "Subject"], rows, paths=[each.path for each in found])
    else:
        print("\nThe filters junk the same messages.")


@examples("~/Maildir -n 40")
def audit_command(
    *,
    mail: shared.LabelledMail,
    count: int = option("-n --count N", "How many to show.", default=40, min=1),
    parallel: shared.Parallel,
    model: str | None = shared.UNUSED_MODEL,
    as_json: bool = shared.JSON,
) -> None:
    """Each is judged by a filter trained on the rest of the mail."""
    sources, workers = mail.sources(), parallel.workers()
    with progress_bars(sources, workers), sources.blaming_skipped():
        suspects = audit(sources, count, workers)
    report_reading(sources)
    if as_json:
        print_json_lines(each._asdict() for each in suspects)
        return
    rows = [[f"{each.probability:.1%}", each.suggested, *heading_cells(each.sender, each.subject)] for each in suspects]
    print_table([">Misfiled", "Looks like", "Sender", "Subject"], rows, paths=[each.path for each in suspects])


@examples("~/Maildir --features text --min-df 5 --output data")
def vectorize_command(
    *,
    output: Path = option("--output -o DIR", "The folder to write.", REQUIRED),
    mail: shared.LabelledMail,
    reading: shared.Reading,
    min_df: int | None = shared.MIN_DF,
    max_features: int | None = shared.MAX_FEATURES,
    binary: bool = flag("--binary", "Write 0 or 1 in place of counts."),
    model: str | None = shared.UNUSED_MODEL,
    as_json: bool = shared.JSON,
) -> None:
    options = reading.given() | shared.given(min_df=min_df, max_features=max_features)
    sources = mail.sources()
    rows, columns = export(sources, Settings(**options), binary, output)
    report_reading(sources)
    if as_json:
        print_json({"messages": rows, "vocabulary": columns})
    else:
        print(f"Wrote {plural(rows)} by {plural(columns, 'feature')} to {printable(str(output))}.")
