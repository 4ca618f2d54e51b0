"""Run one protocol for several settings on the same mail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nbspam.evaluation.protocols import Trial, online
from nbspam.learning.lessons import Lesson, interleaved
from nbspam.mail.stores.entry import Entry
from nbspam.settings import Settings
from nbspam.sources import Folder, Sources, one_class_error
from nbspam.workers import Workers

Protocol = Callable[[Settings, Sequence[Lesson]], list[Trial]]


@dataclass
class Result:
    title: str
    settings: Settings
    trials: list[Trial]
    learning: list[Trial]  # Online trials, which alone show the error falling as mail is learnt.


def compare(
    sources: Sources, candidates: Sequence[Settings], protocol: Protocol, workers: Workers, curves: bool = False
) -> list[Result]:
    results: list[Result] = []
    lessons: list[Lesson] = []
    for settings in candidates:
        if not results or results[-1].settings.kind != settings.kind:
            found = labelled_lessons(sources, settings, workers)
            lessons = [lesson for lesson, _, _ in found]
            # A corpus's index gives the stream as it arrived. In a store, a second copy would be judged by its twin.
            if not all(entry.label for _, entry, _ in found):
                lessons = interleaved({lesson.identity: lesson for lesson in lessons}.values())
        title = settings.kind if settings.select is None else f"{settings.kind} {settings.select}"
        trials = protocol(settings, lessons)
        learning = online(settings, lessons, warm_up=1) if curves and protocol is not online else trials
        results.append(Result(title, settings, trials, learning))
    return results


def labelled_lessons(sources: Sources, settings: Settings, workers: Workers) -> list[tuple[Lesson, Entry, Folder]]:
    found = list(sources.lessons(settings, workers))
    if len(labels := {lesson.label for lesson, _, _ in found}) == 1:
        raise one_class_error(*labels)
    return found
