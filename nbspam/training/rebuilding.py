"""Starting a model afresh."""

import os
from collections import Counter
from collections.abc import Mapping

from nbspam.errors import ModelError, NbspamError
from nbspam.features.words import check_stemmer, library_versions
from nbspam.model.file import on_base, read_outline
from nbspam.model.log import MessageLog
from nbspam.model.senders import Senders
from nbspam.model.state import Model, new_personal
from nbspam.settings import LEARNING_SETTINGS, Settings

# These mean something else, or nothing, to another kind.
_SETTINGS_OF_ONE_KIND = ("estimate", "spam_threshold", "ham_threshold")
_MIN_WORTH_KEEPING = 10


def new_model(options: Mapping[str, object]) -> Model:
    model = Model(Settings(**options))
    check_stemmer(model.settings.stemmer)
    model.libraries = library_versions(model.settings.stemmer)
    return model


def emptied(
    path: str, options: Mapping[str, object], base: str | None = None, defaults: bool = False
) -> tuple[Model, list[str]]:
    """A model with no mail, and what the one at `path` was told, if that can be read; and the classes that it had."""
    old = None if defaults else _outline(path)
    kept = dict(vars(old.settings)) if old else {}
    if base := base or (old.statistics.base_path if old else None):
        kept = {name: value for name, value in kept.items() if name not in LEARNING_SETTINGS}
        fitting = on_base(None, path, base, read_outline)
        model = on_base(new_personal(fitting).with_settings(**kept | dict(options)), path, base)
    else:
        if old and str(options.get("kind", old.settings.kind)).lower() != old.settings.kind:
            kept = {name: value for name, value in kept.items() if name not in _SETTINGS_OF_ONE_KIND}
        model = new_model(kept | dict(options))
    if old:
        model.labelling = old.labelling
    return model, old.classes if old else []


def keep_senders(old: Model | None, new: Model) -> None:
    """They are no setting, and no mail can bring them back, so every rebuild keeps them."""
    if old:
        new.senders = Senders(old.senders.packed())


def check_little_is_lost(old: Model, new: Model) -> None:
    """A model remembers mail that has since been deleted, which a rebuild cannot bring back."""
    found, counts = MessageLog(new).records, new.message_counts()
    kept = Counter(record.label for identity, record in MessageLog(old).records.items() if identity in found)
    for label, before in old.message_counts().items():
        if before >= _MIN_WORTH_KEEPING and 2 * max(after := counts.get(label, 0), kept[label]) < before:
            raise NbspamError(
                f"the rebuild would leave {after:,} {label} where the model has {before:,}, so nothing was changed;"
                " train without --rebuild to keep them, or add --force"
            )


def _outline(path: str) -> Model | None:
    try:
        return read_outline(path) if os.path.exists(path) else None
    except ModelError:
        from nbspam.training.repair import Replaced  # It imports numpy.

        return Replaced(path).model
