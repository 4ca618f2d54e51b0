"""What the owner says of their folders is said once, and holds for the runs that cron makes later."""

import os
from collections.abc import Sequence

from nbspam.errors import SettingsError
from nbspam.model.state import Labelling
from nbspam.stores.sources import Sources

BY_FOLDER = "by-folder"
_MAX_STORES, _MAX_PATHS = 10, 500


def recall(labelling: Labelling, sources: Sources, dropped: Sequence[str]) -> bool:
    """Drop some of it, and apply the rest to `sources`. Say whether the model has something new to remember."""
    sources.known_keys = [*labelling.stores, *labelling.paths]
    for name in dropped:
        _drop(labelling, name)
    has_news = _is_new(labelling, sources)
    roles = {name: role for name, role in labelling.roles.items() if not _among(name, sources.given_roles)}
    sources.recall(roles, labelling.paths, labelling.by_folder)
    return has_news or bool(dropped)


def _is_new(labelling: Labelling, sources: Sources) -> bool:
    """Whether this run was told something of folders that the model does not remember yet."""
    return (
        sources.by_folder > labelling.by_folder
        or not sources.given_roles.items() <= labelling.roles.items()
        or not _given_paths(sources).items() <= labelling.paths.items()
    )


def remember(labelling: Labelling, sources: Sources) -> None:
    labelling.roles, labelling.by_folder = dict(sources.roles), sources.by_folder
    labelling.paths = dict(list((labelling.paths | _given_paths(sources)).items())[-_MAX_PATHS:])
    stores = [key for key, (store, label) in sources.stores.items() if store.is_lasting and not label]
    labelling.stores = [*(key for key in labelling.stores if key not in stores), *stores][-_MAX_STORES:]


def _given_paths(sources: Sources) -> dict[str, str]:
    return {key: label for key, (store, label) in sources.stores.items() if label and store.is_lasting}


def _among(name: str, names: dict[str, str]) -> list[str]:
    return [other for other in names if other.casefold().strip("./") == name.casefold().strip("./")]


def _drop(labelling: Labelling, name: str) -> None:
    path = os.path.realpath(os.path.expanduser(name))
    if found := _among(name, labelling.roles):
        del labelling.roles[found[0]]
    elif name in labelling.paths or path in labelling.paths:
        del labelling.paths[name if name in labelling.paths else path]
    elif name.lstrip("-") == BY_FOLDER and labelling.by_folder:
        labelling.by_folder = False
    else:
        raise SettingsError(f"the model remembers no role for {name}; `nbspam info` lists those that it does")
