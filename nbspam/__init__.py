"""A naive Bayes spam filter. The names in `__all__`, here and in `nbspam.bayes`, are the public API."""

from nbspam.errors import ModelError, NbspamError, SettingsError
from nbspam.lazy import importer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.filter import Filter
    from nbspam.verdict import Verdict

__version__ = "0.1.0"
__all__ = ["Filter", "ModelError", "NbspamError", "SettingsError", "Verdict"]
__getattr__ = importer(__name__, {"Filter": "filter", "Verdict": "verdict", "bayes": "bayes"})
