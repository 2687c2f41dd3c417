"""The moments of y, where the model is of a transformation such as log(y)."""

import numpy as np

from bayeval.model.families import Family
from bayeval.model.families.contract import Auxiliary
from bayeval.model.outcome import Transform
from bayeval.support.arrays import Floats


def original_mean(undo: Transform, family: Family, eta: Floats, auxiliary: Auxiliary) -> Floats:
    if not _has_moments(undo, family):
        return np.full(eta.shape, np.inf)
    with np.errstate(over="ignore"):
        return undo.mean(family.mean(eta, auxiliary), _sd(family, eta, auxiliary))


def original_variance(undo: Transform, family: Family, eta: Floats, auxiliary: Auxiliary) -> Floats:
    if not _has_moments(undo, family):
        return np.full(eta.shape, np.inf)
    sd = _sd(family, eta, auxiliary)
    with np.errstate(over="ignore"):
        return undo.variance(family.mean(eta, auxiliary), sd) + family.excess_kurtosis(auxiliary) * sd**4


def _has_moments(undo: Transform, family: Family) -> bool:
    """A square needs only the first four moments of the noise. An exponential needs all, as a normal has."""
    return family.has_normal_noise or undo.invert is np.square


def _sd(family: Family, eta: Floats, auxiliary: Auxiliary) -> Floats:
    return auxiliary[0] if family.has_normal_noise else np.sqrt(family.moments(eta, auxiliary)[1])
