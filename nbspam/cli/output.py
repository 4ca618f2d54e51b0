"""Printing. Text from mail goes through `printable`, and is never read as rich markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import zip_longest

from nbspam.errors import NbspamError, about, printable, report
from nbspam.scoring.verdict import Verdict
from nbspam.stores.sources import Sources

_PROBLEMS_NAMED = 20
_UNBOUNDED_WIDTH = 10_000
ShowProgress = Callable[[int, int | None], None]


def print_json(fields: dict[str, object]) -> None:
    import json

    print(json.dumps(fields))


def verdict_fields(verdict: Verdict) -> dict[str, object]:
    return {name: getattr(verdict, name) for name in ("label", "score", "probabilities", "reason")}


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], error: bool = False) -> None:
    """A heading that starts with ">" has its column aligned to the right."""
    file = sys.stderr if error else sys.stdout
    to_right = [heading.startswith(">") for heading in headings]
    cells = [
        [heading.removeprefix(">") for heading in headings],
        *([printable(str(cell)) for cell in row] for row in rows),
    ]
    # Loading rich would add a fifth to cron's `train`.
    is_plain = not (file and file.isatty()) and all(cell.isascii() for row in cells for cell in row)
    lines = _aligned(cells, to_right) if is_plain else _laid_out(cells, to_right, error)
    print("\n".join(map(str.rstrip, lines)), file=file)


def _aligned(cells: list[list[str]], to_right: list[bool]) -> list[str]:
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    justifiers = [str.rjust if right else str.ljust for right in to_right]
    return [
        "  ".join(pad(cell, width) for pad, cell, width in zip(justifiers, row, widths, strict=False)) for row in cells
    ]


def _laid_out(cells: list[list[str]], to_right: list[bool], error: bool) -> list[str]:
    """Folded to the terminal's width, and allowing for wide characters."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(stderr=error)
    if not console.is_terminal:
        console.width = _UNBOUNDED_WIDTH
    table = Table(box=None, pad_edge=False)
    for heading, right in zip(cells[0], to_right, strict=True):
        table.add_column(Text(heading), justify="right" if right else "left", overflow="fold")
    for row in cells[1:]:
        table.add_row(*map(Text, row))
    with console.capture() as captured:
        console.print(table)
    return captured.get().splitlines()


def bar(value: float, largest: float, width: int = 12) -> str:
    block = "█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#"
    return block * max(round(width * value / largest), 1) if value > 0 and largest > 0 else ""


def plural(count: int, noun: str = "message") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def report_reading(sources: Sources, name_all: bool = False) -> None:
    """Which columns were taken from each table, and what was skipped."""
    for description in sources.table_descriptions():
        report(description)
    report_problems(sources.problems, name_all)


def report_problems(problems: Sequence[tuple[str, str]], name_all: bool = False) -> None:
    named = problems if name_all else problems[:_PROBLEMS_NAMED]
    for location, cause in named:
        report(f"skipped {location}: {cause}")
    if len(problems) > len(named):
        report(f"skipped {len(problems) - len(named):,} more; `nbspam train --dry-run` names them all")


@contextmanager
def reporting_failures(failures: Mapping[str, Exception]) -> Iterator[None]:
    """Of stores that the block went on without, by address. Any makes the command fail in the end."""
    try:
        yield
    except NbspamError as fault:
        if fault not in failures.values():
            raise
    finally:
        for address, cause in failures.items():
            report(about(address, cause))
    if failures:
        raise SystemExit(1)


@contextmanager
def progress_bars() -> Iterator[tuple[ShowProgress, ShowProgress]]:
    """One for reading mail, and one that appears if any is downloaded."""
    if not sys.stderr or not sys.stderr.isatty():
        yield (lambda done, total: None,) * 2
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

    def show(task: TaskID) -> ShowProgress:
        return lambda done, total: progress.update(task, completed=done, total=total, visible=True, refresh=True)

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    # No refresh thread, since the workers are forked.
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as progress:
        downloading = progress.add_task("Downloading", total=None, visible=False)
        yield show(progress.add_task("Reading mail", total=None)), show(downloading)
