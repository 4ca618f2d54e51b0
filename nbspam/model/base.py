"""A personal model over a shared base. Counts add, so its file holds only what its user taught."""

from __future__ import annotations

import os

from nbspam.errors import ModelError
from nbspam.kinds.statistics import BASE_CLASSES, TABLES
from nbspam.model.state import Model
from nbspam.settings import LEARNING_SETTINGS


def new_personal(base: Model) -> Model:
    """One that has learnt nothing, and so gives the base's scores."""
    model = Model(base.settings)
    statistics = model.statistics
    statistics.classes = list(BASE_CLASSES)
    statistics.messages, statistics.table_totals = [0, 0], {name: [0, 0] for name in TABLES}
    statistics.envelope_shift, model.libraries = base.statistics.envelope_shift, base.libraries
    return model


def over(own: Model, path: str, base: Model, base_path: str) -> Model:
    """`own` with the base under it. Neither is changed, so threads can share them.

    If its own base has been rebuilt with other settings, it follows. Most features are the same under any stemmer.
    """
    if own.statistics.base_path == base_path and not base.kind.needs_fit:
        own = own.with_settings(**{name: getattr(base.settings, name) for name in LEARNING_SETTINGS})
    if cause := _unfit(own, path, base, base_path):
        raise ModelError(f"{base_path} cannot be the base of {path}: {cause}")
    model = own.with_settings()
    model.base, model.statistics = base, own.statistics.copy()
    model.statistics.base, model.statistics.base_path = base.statistics, base_path
    if not set(BASE_CLASSES) <= set(model.classes):
        _add_base_classes(model)
    return model


def _unfit(own: Model, path: str, base: Model, base_path: str) -> str | None:
    if os.path.realpath(path) == os.path.realpath(base_path):
        return "they are the same file; give --model another"
    if base.statistics.base_path:
        return "it has a base of its own; use that one"
    if not set(BASE_CLASSES) <= set(base.classes):
        return "a base must have learnt ham and spam"
    if base.kind.needs_fit:
        return "a base must be of the default kind, without --select, --min-df or --max-features"
    for name in LEARNING_SETTINGS:
        if (theirs := getattr(base.settings, name)) != (ours := getattr(own.settings, name)):
            return f"it has --{name.replace('_', '-')} {theirs}, not {ours}; rebuild one of them to match"
    return None


def _add_base_classes(model: Model) -> None:
    """Only a model that was begun without a base can lack them."""
    from nbspam.kinds.accumulator import Accumulator

    accumulator = Accumulator(model.kind, model.statistics)
    for name in BASE_CLASSES:
        accumulator.column(name)
    accumulator.store()
