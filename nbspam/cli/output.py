"""Printing. Text from mail goes through `printable`, and is never read as rich markup."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest

from nbspam.bulk import Workers
from nbspam.errors import NbspamError, about, printable, report
from nbspam.model.state import Model
from nbspam.scoring.verdict import Verdict
from nbspam.stores.sources import Sources

_PROBLEMS_NAMED = 20
_NARROWEST = 40


def print_json(fields: dict[str, object]) -> None:
    import json

    print(json.dumps(fields))


def print_json_lines(records: Iterable[dict[str, object]]) -> None:
    for fields in records:
        print_json(fields)


def verdict_fields(verdict: Verdict) -> dict[str, object]:
    return {name: getattr(verdict, name) for name in ("label", "score", "probabilities", "reason")}


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)


def say(text: str, indent: str = "") -> None:
    """Print sentences, folded to the terminal's width. A path stays whole, however long."""
    for paragraph in text.split("\n"):
        print("\n".join(indent + line for line in _folded(printable(paragraph), _terminal_width() - len(indent))))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], error: bool = False, paths: Sequence[str] = ()
) -> None:
    """A heading that starts with ">" has its column aligned to the right. Other columns are folded to fit.

    Each of `paths` is too long for a column, and gets a line of its own below its row.
    """
    to_right = [heading.startswith(">") for heading in headings]
    cells = [
        [heading.removeprefix(">") for heading in headings],
        *([printable(str(cell)) for cell in row] for row in rows),
    ]
    widths = _fitted_widths(list(zip_longest(*cells, fillvalue="")), to_right)
    for row, path in zip_longest(cells, ["", *paths]):
        for line in zip_longest(*map(_folded, row, widths), fillvalue=""):
            padded = map(_padded, line, widths, to_right)
            print("  ".join(padded).rstrip(), file=sys.stderr if error else sys.stdout)
        if path:
            print(" ", printable(short_path(path)))


def shortened(text: str, width: int) -> str:
    """Text from mail, on one line of at most this width."""
    text = printable(" ".join(text.split()))
    if _width(text) <= width:
        return text
    text = text[: width - 3]
    while _width(text) > width - 3:
        text = text[:-1]
    return text + "..."


def heading_cells(sender: str, subject: str) -> list[str]:
    """A message's sender and subject, shortened to leave a table 25 columns for the rest."""
    return [shortened(sender, 22), shortened(subject, 29)]


def short_path(path: str) -> str:
    """The path with ~ for the home folder."""
    home = os.path.expanduser("~").rstrip("/")
    return "~" + path.removeprefix(home) if home and path.startswith(home + "/") else path


def shell_word(text: str) -> str:
    """An argument of a command that the user may copy."""
    import shlex

    path = short_path(printable(text))
    return "~/" + shlex.quote(path[2:]) if path.startswith("~/") and not text.startswith("~") else shlex.quote(path)


def _terminal_width() -> int:
    """Output that goes to a file or a pipe, as in cron's mail, is 80 columns wide."""
    import shutil  # It is slow to import, and `learn` does without it.

    return max(shutil.get_terminal_size().columns, _NARROWEST)


def _fitted_widths(columns: list[tuple[str, ...]], to_right: list[bool]) -> list[int]:
    """The widest columns of text give way first, but never so far that a word would be broken."""
    widths = [max(map(_width, column)) for column in columns]
    if (excess := sum(widths) + 2 * (len(widths) - 1) - _terminal_width()) <= 0:
        return widths
    least = [
        max(_width(word) for cell in column for word in ([cell] if right and cell != column[0] else cell.split(" ")))
        for column, right in zip(columns, to_right, strict=False)
    ]
    for _ in range(excess):
        if loose := [place for place, width in enumerate(widths) if width > least[place]]:
            widths[max(loose, key=widths.__getitem__)] -= 1
    return widths


def _folded(text: str, width: int) -> list[str]:
    if _width(text) <= width:
        return [text]
    lines: list[str] = []
    for word in text.split(" "):
        if lines and _width(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _padded(text: str, width: int, to_right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if to_right else text + padding


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # Loading rich would add a fifth to cron's `train`.

    return cell_len(text)


def bar(value: float, largest: float, width: int = 12) -> str:
    block = "█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#"
    return block * max(round(width * value / largest), 1) if value > 0 and largest > 0 else ""


def plural(count: int, noun: str = "message") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def class_counts(model: Model) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in model.message_counts().items())


def report_reading(sources: Sources, name_all: bool = False) -> None:
    """Say which columns were taken from each table, and what was skipped."""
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
    """Report the stores that the block had to go on without, and make the command fail if there were any."""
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
def progress_bars(sources: Sources, workers: Workers) -> Iterator[None]:
    """Show a bar for reading mail, and another if any mail is downloaded."""
    if not sys.stderr or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

    def show(task: TaskID, done: int, total: int | None) -> None:
        progress.update(task, completed=done, total=total, visible=True, refresh=True)

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    # No refresh thread, since the workers are forked.
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as progress:
        sources.downloads.progress = partial(show, progress.add_task("Downloading", total=None, visible=False))
        workers.progress = partial(show, progress.add_task("Reading mail", total=None))
        yield
