"""What a model is trained with, and how it turns a score into a verdict."""

from __future__ import annotations

import math
import re

from nbspam.errors import SettingsError

SPAM, HAM, UNSURE = "spam", "ham", "unsure"
FEATURE_SETS = ("mail", "text")
ESTIMATES = ("mean", "map", "mle")
# Fixed once a model has learnt something.
LEARNING_SETTINGS = ("kind", "features", "stemmer", "alpha", "estimate", "select", "min_df", "max_features")
MAX_CLASSES = 250
MIN_MESSAGES = 15  # Of spam, and of other mail, for a model to judge by its own counts.


class Settings:
    """Each setting's default stands here and nowhere else. The registry of kinds checks `kind`."""

    kind: str = "adaptive"
    features: str = "mail"
    stemmer: str = "porter"
    alpha: float = 1.0
    estimate: str = "mean"
    select: int | None = None
    min_df: int = 1
    max_features: int | None = None
    max_false_alarms: float = 0.001
    spam_threshold: float | None = None
    ham_threshold: float | None = None

    def __init__(self, **given: object) -> None:
        vars(self).update({name: given.pop(name, getattr(Settings, name)) for name in Settings.__annotations__})
        if given:
            raise TypeError(f"there is no setting {next(iter(given))!r}")
        self.kind, self.stemmer = self.kind.lower(), self.stemmer.lower()
        self.features = choice("features", self.features, FEATURE_SETS)
        self.estimate = choice("estimate", self.estimate, ESTIMATES)
        self.select = None if self.select is None else _count("select", self.select)
        self.min_df = _count("min-df", self.min_df)
        self.max_features = None if self.max_features is None else _count("max-features", self.max_features)
        self.alpha = alpha = float(self.alpha)
        self.max_false_alarms = budget = float(self.max_false_alarms)
        self.spam_threshold = spam = _threshold(self.spam_threshold)
        self.ham_threshold = ham = _threshold(self.ham_threshold)
        if not 1e-12 <= alpha <= 1e9:
            raise SettingsError(f"alpha must be from 1e-12 to 1e9, not {alpha}; for no smoothing use --estimate mle")
        if not 0 < budget < 1:
            raise SettingsError(f"max-false-alarms is a share between 0 and 1, such as 0.001, not {budget}")
        if spam is not None and ham is not None and ham > spam:
            raise SettingsError(f"the ham threshold, {ham}, is above the spam threshold, {spam}")

    def changed(self, **changes: object) -> Settings:
        return Settings(**(vars(self) | changes))

    def check_still(self, current: Settings) -> None:
        """Features that were extracted under these settings only suit a model that still has them."""
        if any(getattr(self, name) != getattr(current, name) for name in LEARNING_SETTINGS):
            raise SettingsError("the model was rebuilt with other settings meanwhile; run this again")

    @property
    def limits_vocabulary(self) -> bool:
        return (self.select, self.min_df, self.max_features) != (None, 1, None)


def choice(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value.lower() not in choices:
        raise SettingsError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value.lower()


def _count(name: str, value: int) -> int:
    if not 1 <= value < 2**31 or value != int(value):
        raise SettingsError(f"{name} must be a whole number from 1 to {2**31 - 1}, not {value}")
    return int(value)


def _threshold(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise SettingsError(f"a threshold must be a finite score, not {value}")
    return None if value is None else float(value)


def class_name(label: str) -> str:
    """The label in lower case, if it is safe in a header and in any recipe."""
    name = label.lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise SettingsError(f"{label!r} cannot name a class; use up to 64 ASCII letters, digits, '-' and '_'")
    if name == UNSURE:
        raise SettingsError("'unsure' is a verdict and cannot name a class; choose another name")
    if SPAM in name and name != SPAM:
        raise SettingsError(f"{label!r} cannot name a class: recipes that look for 'spam' would match it")
    return name
