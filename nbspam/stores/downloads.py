"""The order and pace at which the messages of remote stores are fetched."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from nbspam.stores.store import Entry

if TYPE_CHECKING:
    from nbspam.stores.sources import Folder

Item = tuple[Entry, "Folder"]
Fetch = Callable[[Sequence[Item]], Iterable[Item]]

_PROGRESS_STEP = 50


class Downloads:
    """Everything, in the order of listing. `train` has a subclass that fetches less."""

    def __init__(self, progress: Callable[[int, int], None] = lambda done, total: None) -> None:
        self.progress = progress
        self.backlog = 0  # How many of those fetched are older than mail that was already known.

    def wanted(self, items: Sequence[Item], fetch: Fetch) -> Iterator[Item]:
        for done, item in enumerate(fetch(items), 1):
            if done % _PROGRESS_STEP == 1 or done == len(items):
                self.progress(done, len(items))
            yield item

    def again(self, items: Sequence[Item], fetch: Fetch) -> Iterable[Item]:
        """Those that an earlier run has read."""
        return fetch(items)


class NoDownloads(Downloads):
    """For counting messages. Only the folders that could not be listed get through, to be reported."""

    def wanted(self, items: Sequence[Item], fetch: Fetch) -> Iterator[Item]:
        return (item for item in items if item[0].problem)
