"""A simulated model for each family and each kind of term, at any size."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import bayeval as be
from bayeval.model.families import GAUSSIAN, REGISTERED, Family, family_named

_TRIALS = 20
_CUTS = [-0.7, 0.4, 1.1]
_PARAMETERS = {"sigma": 0.6, "nu": 6.0, "shape": 2.5, "phi": 7.0, "reciprocal_dispersion": 1.7, "zero": 0.3}


@dataclass(frozen=True)
class Size:
    rows: int
    draws: int = 4000
    groups: int = 20
    periods: int = 365  # or as many as there are rows, if that is fewer


@dataclass(frozen=True)
class Model:
    name: str
    formula: str | None = "y ~ x0 + x1"  # None for the weekday model
    family: Family = GAUSSIAN
    options: dict[str, Any] = field(default_factory=dict)

    def has(self, *parts: str) -> bool:
        return any(part in (self.formula or "") for part in parts)

    @property
    def has_groups(self) -> bool:
        return self.has("| g")

    @property
    def has_time_terms(self) -> bool:
        return self.has("rw(", "ar(")

    @property
    def has_classes(self) -> bool:
        return self.family.support.has_classes or (self.family.has_trials and not self.has("cbind"))

    def data(self, size: Size) -> pd.DataFrame:
        """The model is right for it."""
        rng, rows, periods = np.random.default_rng(0), np.arange(size.rows), min(size.periods, size.rows)
        data = pd.DataFrame(rng.normal(size=(size.rows, 2))).add_prefix("x")
        group, period = rows % size.groups, rows * periods // size.rows
        eta = 0.2 + 0.4 * data.x0.to_numpy()
        if self.has_groups:
            eta += rng.normal(0, 0.3, size.groups)[group]
        if self.has_time_terms:
            eta += rng.normal(0, 0.5 / np.sqrt(periods), periods).cumsum()[period]
        data = data.assign(y=self._outcomes(rng, eta), g=group, date=np.datetime64("2000-01-01") + period)
        return data.assign(misses=_TRIALS - data.y) if self.has("cbind") else data

    def _outcomes(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        family = self.family
        if family.support.has_classes:
            return np.searchsorted(_CUTS, eta + family.link.noise(rng, eta.shape))
        auxiliary = [np.array([_PARAMETERS[name]]) for name in family.parameter_names]
        trials = np.full((len(eta), 1), _TRIALS if self.has("cbind") else 1)
        return family.simulate(rng, eta[:, None], auxiliary, trials)[:, 0]

    def fit(self, data: pd.DataFrame, size: Size) -> be.Fit:
        options = {"iter": size.draws // 2, "seed": 1} | self.options
        if self.formula is None:
            return be.fit_weekday(data, "y", "date", **options)
        call = be.stan_glmer if self.has_groups else be.stan_glm
        return call(self.formula, data, self.family.name, link=self.family.link.name, **options)


def _name(family: Family) -> str:
    return family.name if family == family_named(family.name) else f"{family.name} {family.link.name}"


FAMILIES = [
    *(Model(_name(family), family=family) for family in REGISTERED),
    Model("cbind", "cbind(y, misses) ~ x0 + x1", family_named("binomial")),
]
TERMS = [
    Model("group intercepts", "y ~ x0 + x1 + (1 | g)"),
    Model("group slopes", "y ~ x0 + x1 + (x0 | g)"),
    Model("poisson groups", "y ~ x0 + x1 + (1 | g)", family_named("poisson")),
    Model("smooth", "y ~ s(x0) + x1"),
    Model("submodel", options={"submodels": {"sigma": "~ x1"}}),
    Model("rw", "y ~ x0 + x1 + rw(date)"),
    Model("ar", "y ~ x0 + x1 + ar(date)"),
    Model("poisson rw", "y ~ x0 + x1 + rw(date)", family_named("poisson")),
    Model("weekday", None),
    Model("binomial on Stan", family=family_named("binomial"), options={"engine": "stan"}),
]
MODELS = {model.name: model for model in FAMILIES + TERMS}
