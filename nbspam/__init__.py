"""A naive Bayes spam filter. The names in `__all__`, here and in `nbspam.bayes`, are the public API."""

from nbspam.errors import ModelError, NbspamError, SettingsError

TYPE_CHECKING = False  # Importing typing would add a tenth to the time of `classify`.
if TYPE_CHECKING:
    from nbspam.features.vectorizer import Vectorizer
    from nbspam.filter import Filter
    from nbspam.scoring.verdict import Verdict

__version__ = "0.3.0"
__all__ = ["Filter", "ModelError", "NbspamError", "SettingsError", "Vectorizer", "Verdict"]
_MODULES = {
    "Filter": "nbspam.filter",
    "Vectorizer": "nbspam.features.vectorizer",
    "Verdict": "nbspam.scoring.verdict",
    "bayes": "nbspam.bayes",
}


def __getattr__(name: str) -> object:
    """Public names are imported on first use, so that `classify` pays for none of them."""
    from importlib import import_module

    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(_MODULES[name])
    return module if name == "bayes" else getattr(module, name)
