"""Counts to beliefs: the textbook models, which know nothing of mail."""

from nbspam.lazy import importer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.bayes.bernoulli import BernoulliNB
    from nbspam.bayes.concepts import ConceptLearner, Hypothesis
    from nbspam.bayes.conjugate import BetaBinomial, DirichletMultinomial
    from nbspam.bayes.dcm import DcmNB
    from nbspam.bayes.games import number_game
    from nbspam.bayes.gaussian import GaussianNB
    from nbspam.bayes.gda import GDA
    from nbspam.bayes.information import mutual_information
    from nbspam.bayes.multinomial import MultinomialNB

__all__ = [
    "GDA",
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
__getattr__ = importer(
    __name__,
    {
        "BernoulliNB": "bernoulli",
        "BetaBinomial": "conjugate",
        "ConceptLearner": "concepts",
        "DcmNB": "dcm",
        "DirichletMultinomial": "conjugate",
        "GDA": "gda",
        "GaussianNB": "gaussian",
        "Hypothesis": "concepts",
        "MultinomialNB": "multinomial",
        "mutual_information": "information",
        "number_game": "games",
    },
)
