"""Counts to beliefs: the textbook models, which know nothing of mail."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.bayes.concepts import ConceptLearner, Hypothesis, number_game
    from nbspam.bayes.conjugate import BetaBinomial, DirichletMultinomial
    from nbspam.bayes.estimators import GDA, AdaptiveNB, BernoulliNB, DcmNB, GaussianNB, MultinomialNB
    from nbspam.bayes.textbook import mutual_information

__all__ = [
    "GDA",
    "AdaptiveNB",
    "BernoulliNB",
    "BetaBinomial",
    "ConceptLearner",
    "DcmNB",
    "DirichletMultinomial",
    "GaussianNB",
    "Hypothesis",
    "MultinomialNB",
    "mutual_information",
    "number_game",
]
_MODULES = {
    **dict.fromkeys(("AdaptiveNB", "BernoulliNB", "DcmNB", "GDA", "GaussianNB", "MultinomialNB"), "estimators"),
    **dict.fromkeys(("BetaBinomial", "DirichletMultinomial"), "conjugate"),
    **dict.fromkeys(("ConceptLearner", "Hypothesis", "number_game"), "concepts"),
    "mutual_information": "textbook",
}


def __getattr__(name: str) -> object:
    """Imported on first use, since most of them need scipy."""
    from importlib import import_module

    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
