"""What `evaluate` prints of the filter that was used before."""

from nbspam.cli.output import print_json, print_table, say, shortened
from nbspam.errors import report
from nbspam.evaluation.comparison import Result
from nbspam.evaluation.old_filters import contests, disagreements


def contest_fields(result: Result) -> dict[str, object]:
    found = [each._asdict() | {"old": each.old._asdict(), "nbspam": each.nbspam._asdict()} for each in contests(result)]
    return {"old_filters": found} if found else {}


def print_contests(results: list[Result]) -> None:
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


def print_disagreements(result: Result, as_json: bool) -> None:
    found = disagreements(result)
    if not contests(result):
        report("none of the mail that was judged has an X-Bogosity or X-Spam-Status field")
    elif as_json:
        for each in found:
            print_json(each._asdict())
    elif found:
        print()
        rows = [
            [each.label, f"{each.old_verdict} ({each.old_filter})", each.verdict, shortened(each.subject, 36)]
            for each in found
        ]
        print_table(["Filed as", "Old filter", "nbspam", "Subject"], rows, paths=[each.path for each in found])
    else:
        print("\nThe filters junk the same messages.")
