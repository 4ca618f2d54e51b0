"""A filter trained in memory on the made-up sample that ships with nbspam."""

from nbspam.features.parallel import read_samples
from nbspam.features.workers import Workers
from nbspam.kinds.built_in import bundled
from nbspam.model.state import Model
from nbspam.scoring.explanation import Explanation, explain
from nbspam.settings import HAM, SPAM, Settings
from nbspam.stores.sources import Source, Sources, all_mail
from nbspam.training.learner import Learner


def demonstrate() -> tuple[Model, list[tuple[str, Explanation]]]:
    """The model, and the subject and explanation of each of a few others."""
    folder, learner = bundled("corpora", "sample"), Learner(model := Model(Settings()))
    sources = Sources([Source(f"{folder}/{label}", label) for label in (HAM, SPAM)])
    learner.learn_all(sample for sample, _, _ in read_samples(sources, model.kind.feature_spec, Workers()))
    learner.consolidate()
    others = all_mail([f"{folder}/try"]).read()
    return model, [(each.subject, explain(model, entry.loaded().data)) for each, entry, _ in others]
