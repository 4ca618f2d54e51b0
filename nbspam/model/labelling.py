"""What the owner has told `train` of their folders. It is said once, and holds for the runs that cron makes later."""

from __future__ import annotations

import os
from collections.abc import Sequence

from nbspam.errors import SettingsError
from nbspam.settings import class_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.stores.sources import Sources

_BY_FOLDER = "by-folder"
_MAX_STORES, _MAX_PATHS = 10, 500


class Labelling:
    def __init__(self) -> None:
        self.roles: dict[str, str] = {}  # Classes by folder name.
        self.paths: dict[str, str] = {}  # Classes by store.
        self.by_folder = False
        self.stores: list[str] = []  # Those that were given without a class, latest last.

    def recall(self, sources: Sources, dropped: Sequence[str] = ()) -> bool:
        """Forget the `dropped` roles, and give `sources` the others. Say whether this run changes any role."""
        sources.known_keys = [*self.stores, *self.paths]
        for name in dropped:
            self._drop(name)
        has_news = (
            (sources.by_folder and not self.by_folder)
            or not sources.given_roles.items() <= self.roles.items()
            or not _given_paths(sources).items() <= self.paths.items()
        )
        roles = {name: role for name, role in self.roles.items() if not _same_names(name, sources.given_roles)}
        sources.recall(roles, self.paths, self.by_folder)
        return has_news or bool(dropped)

    def remember(self, sources: Sources) -> None:
        self.roles, self.by_folder = dict(sources.roles), sources.by_folder
        self.paths = dict(list((self.paths | _given_paths(sources)).items())[-_MAX_PATHS:])
        stores = [key for key, (store, label) in sources.stores.items() if store.is_lasting and not label]
        self.stores = [*(key for key in self.stores if key not in stores), *stores][-_MAX_STORES:]

    def _drop(self, name: str) -> None:
        """Forget a folder's role, a path's class, or --by-folder."""
        path = os.path.realpath(os.path.expanduser(name))
        if found := _same_names(name, self.roles):
            del self.roles[found[0]]
        elif name in self.paths or path in self.paths:
            del self.paths[name if name in self.paths else path]
        elif name.lstrip("-") == _BY_FOLDER and self.by_folder:
            self.by_folder = False
        else:
            raise SettingsError(f"the model remembers no role for {name}; `nbspam info` lists those that it does")

    # As it is stored

    def items(self) -> list[tuple[str, str, str]]:
        """Each thing that is remembered, as its sort, its class and its name."""
        return [
            *(("role", label, name) for name, label in self.roles.items()),
            *(("path", label, path) for path, label in self.paths.items()),
            *([(_BY_FOLDER, "", "")] if self.by_folder else []),
            *(("store", "", store) for store in self.stores),
        ]

    def add(self, sort: str, label: str, name: str) -> None:
        if sort == "store":
            self.stores.append(name)
        elif sort == _BY_FOLDER:
            self.by_folder = True
        else:
            {"role": self.roles, "path": self.paths}[sort][name] = class_name(label)

    def packed(self) -> bytes:
        return b"".join(os.fsencode(" ".join(item)) + b"\0" for item in self.items())

    @classmethod
    def unpacked(cls, packed: bytes) -> Labelling:
        labelling = cls()
        for item in packed.split(b"\0")[:-1]:
            labelling.add(*os.fsdecode(item).split(" ", 2))
        return labelling


def _given_paths(sources: Sources) -> dict[str, str]:
    return {key: label for key, (store, label) in sources.stores.items() if label and store.is_lasting}


def _same_names(name: str, names: dict[str, str]) -> list[str]:
    return [other for other in names if other.casefold().strip("./") == name.casefold().strip("./")]
