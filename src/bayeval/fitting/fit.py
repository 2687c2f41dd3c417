"""The result of fitting."""

from __future__ import annotations

from dataclasses import dataclass, replace

import pandas as pd

from bayeval.data.row_values import UsedRows
from bayeval.engines.draws import Draws
from bayeval.engines.settings import Sampling
from bayeval.fitting.named_draws import draws_index
from bayeval.fitting.printout import describe
from bayeval.fitting.recipes import Recipe
from bayeval.model.specification import Model
from bayeval.support.display import Printable, Section


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Printable):
    """A fitted model. It never changes: its tables are copies, and functions that take it return new values.

    Make one with `stan_glm`, `stan_glmer`, `fit_weekday`, `update` or `load`.
    """

    recipe: Recipe
    sampling: Sampling
    model: Model
    used: UsedRows
    posterior: Draws
    resolved_seed: int  # the seed, or a random one; it makes summaries and plots repeatable

    @property
    def formula(self) -> str:
        """The formula, with any `.` written out."""
        return self.recipe.formula

    @property
    def family(self) -> str:
        """The name of the outcome's distribution."""
        return self.model.family.name

    @property
    def engine(self) -> str:
        """`"numpy"` or `"stan"`: the one that made the draws."""
        return self.posterior.engine

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return len(self.model.rows)

    @property
    def draws(self) -> pd.DataFrame:
        """One column a parameter, indexed by `(chain, draw)`, both counted from 0."""
        index = draws_index(self.posterior.chains, len(self.posterior))
        return pd.DataFrame(self.posterior.values.T, index, list(self.model.parameters.names), copy=True)

    @property
    def data(self) -> pd.DataFrame:
        """The rows used, with all columns and the original index. `weights=` repeats them, each with a weight of 1."""
        return self.used.copy()

    @property
    def y(self) -> pd.Series:
        """The modelled outcome: after any transformation, 0/1 if binary, the successes for `cbind`."""
        return pd.Series(self.model.rows.y, self.used.index, name=self.model.design.outcome.label, copy=True)

    @property
    def diagnostics(self) -> pd.DataFrame:
        """`rhat`, `ess_bulk` and `ess_tail` by parameter."""
        names = pd.Index(self.model.parameters.names, name="parameter")
        return pd.DataFrame(self.posterior.convergence, names, ["rhat", "ess_bulk", "ess_tail"], copy=True)

    @property
    def troubles(self) -> list[str]:
        """A sentence for each thing that is wrong with the draws; empty if nothing is."""
        impropriety = self.model.design.impropriety
        return ([impropriety] if impropriety else []) + self.posterior.health.troubles

    def _sections(self) -> list[Section]:
        return describe(self)


def refit_sampling(fit: Fit) -> Sampling:
    """The settings for refits on some of the rows. What needed Stan on all of them goes straight to it."""
    return replace(fit.sampling, engine="stan") if fit.engine == "stan" else fit.sampling


def require_fit(fit: object) -> Fit:
    if not isinstance(fit, Fit):
        raise TypeError(
            f"This needs a Fit, as made by be.stan_glm, be.stan_glmer or be.fit_weekday, not {type(fit).__name__}."
        )
    return fit
