"""Derive what scoring needs from a model's counts, with the classifiers of `nbspam.bayes`."""

import numpy as np

from nbspam.bayes.arrays import Array, Floats
from nbspam.bayes.bernoulli import BernoulliNB
from nbspam.bayes.dcm import DcmNB
from nbspam.bayes.gaussian import GaussianNB
from nbspam.bayes.gda import GDA
from nbspam.bayes.information import gaussian_information, presence_information
from nbspam.bayes.multinomial import MultinomialNB
from nbspam.learning.bursts import histograms
from nbspam.model.counts import Counts, view
from nbspam.model.state import Model, Table
from nbspam.settings import MEASURE_KINDS
from nbspam.text.keys import key_of
from nbspam.text.measures import MEASURES

# Many measures are zero throughout a class, and with no floor one stray value would outvote all the rest.
_VARIANCE_SMOOTHING = 1e-4


def fit(model: Model, counts: Counts, bursts: Counts) -> None:
    """Set the model's parameters and constants. The counts must be settled."""
    if not model.classes:
        model.parameters, model.constants = Table(cell_type="d"), []
        return
    if model.settings.kind in MEASURE_KINDS:
        keys, rows, constants = _fit_measures(model)
    else:
        chosen = _vocabulary(model, counts)
        keys, (rows, constants) = counts.keys[chosen], _fit_counts(model, counts, bursts, chosen)
    model.parameters = Table(view(keys), view(rows.T.astype(float)), "d")
    model.constants = constants.astype(float).tolist()


def _vocabulary(model: Model, counts: Counts) -> Array:
    settings = model.settings
    holders = counts.holders()
    rows = np.flatnonzero(holders >= settings.min_df)
    if settings.max_features is not None:
        rows = rows[_best(holders[rows], settings.max_features)]
    if settings.select is None:
        return rows
    information = presence_information(counts.cells[rows, 0].T, np.array(model.messages, float), settings.alpha)
    return np.asarray(rows[_best(information, settings.select)])


def _best(merit: Array, count: int | None) -> Array:
    return np.sort(np.argsort(-merit, kind="stable")[:count])


def _fit_counts(model: Model, counts: Counts, bursts: Counts, chosen: Array) -> tuple[Array, Array]:
    settings, classes = model.settings, (model.classes, model.messages)
    holders, weights = counts.cells[chosen, 0].T, counts.cells[chosen, 1].T
    if settings.kind == "adaptive":
        return weights, np.array(model.totals)
    if settings.kind == "bernoulli":
        bernoulli = BernoulliNB(settings.alpha, settings.estimate)._fit_statistics(*classes, holders)
        return bernoulli._presence, bernoulli._all_absent + bernoulli.class_log_prior_
    if settings.kind == "multinomial":
        multinomial = MultinomialNB(settings.alpha, settings.estimate)._fit_statistics(*classes, weights)
        return multinomial.feature_log_prob_, multinomial.class_log_prior_
    # The lengths count every feature, so the fit must too. Any part of a DCM's vector is the DCM of those features.
    statistics = zip(*(histograms(counts, bursts, column) for column in range(len(model.classes))), strict=True)
    dcm = DcmNB(settings.alpha, settings.estimate)._fit_statistics(*classes, *statistics)
    concentration = dcm.concentration_[:, chosen]
    return concentration, np.append(dcm.class_log_prior_, concentration.sum(axis=1))


def _moments(model: Model) -> Floats:
    size = len(MEASURES) + 1
    return np.frombuffer(model.moments).reshape(len(model.classes), size, size)


def measure_bells(model: Model, chosen: Array) -> GaussianNB:
    """Each class's mean and variance of the chosen measures."""
    moments, columns = _moments(model), chosen + 1
    statistics = moments[:, 0, columns], moments[:, columns, columns]
    return GaussianNB(_VARIANCE_SMOOTHING)._fit_statistics(model.classes, model.messages, *statistics)


def measure_information(model: Model) -> Floats:
    """With one variance for all classes, or a rare measure that one class happens to lack would look decisive."""
    bells = measure_bells(model, np.arange(len(MEASURES)))
    pooled = np.average(bells.variances_, axis=0, weights=bells.class_count_)
    return gaussian_information(bells.means_, np.broadcast_to(pooled, bells.means_.shape), bells.class_count_)


def _fit_measures(model: Model) -> tuple[Array, Array, Array]:
    chosen = _best(measure_information(model), model.settings.select)
    keys = np.array([key_of(MEASURES[index]) for index in chosen], dtype=np.uint64)
    keys, chosen = np.sort(keys), chosen[np.argsort(keys)]
    if model.settings.kind == "gaussian":
        bells = measure_bells(model, chosen)
        return keys, np.vstack([bells.means_, bells.variances_]), bells.class_log_prior_
    moments, columns = _moments(model), chosen + 1
    statistics = moments[:, 0, columns], moments[:, columns[:, None], columns]
    gda = GDA()._fit_statistics(model.classes, model.messages, *statistics)
    return keys, gda._weights, gda._offsets + gda.class_log_prior_
