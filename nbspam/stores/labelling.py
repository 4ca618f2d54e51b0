"""What the owner has told `train` of their folders. It is said once, and holds for the runs that cron makes later."""

from __future__ import annotations

import os
from collections.abc import Mapping

from nbspam.errors import SettingsError
from nbspam.settings import class_name

_BY_FOLDER = "by-folder"
_MAX_STORES, _MAX_PATHS = 10, 500


class Labelling:
    def __init__(self) -> None:
        self.roles: dict[str, str] = {}  # Classes by folder name.
        self.paths: dict[str, str] = {}  # Classes by store.
        self.by_folder = False
        self.stores: list[str] = []  # Those that were given without a class, latest last.

    def has(self, other: Labelling) -> bool:
        """Whether it already has the other's roles and classes."""
        has_folders = other.roles.items() <= self.roles.items() and (self.by_folder or not other.by_folder)
        return has_folders and other.paths.items() <= self.paths.items()

    def roles_besides(self, given: Mapping[str, str]) -> dict[str, str]:
        """The roles of the folders that are not among those given, however they are spelt there."""
        return {name: role for name, role in self.roles.items() if not _same_names(name, given)}

    def update(self, later: Labelling) -> None:
        """Take in the labelling of a run that has recalled this one."""
        self.roles, self.by_folder = later.roles, later.by_folder
        self.paths = dict(list((self.paths | later.paths).items())[-_MAX_PATHS:])
        self.stores = [*(key for key in self.stores if key not in later.stores), *later.stores][-_MAX_STORES:]

    def drop(self, name: str) -> None:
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


def _same_names(name: str, names: Mapping[str, str]) -> list[str]:
    return [other for other in names if other.casefold().strip("./") == name.casefold().strip("./")]
