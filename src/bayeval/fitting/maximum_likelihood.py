"""The least-squares twin of a Gaussian fit."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeval.engines.problem import Problem
from bayeval.fitting.estimates import ESTIMATE_COLUMNS
from bayeval.fitting.fit import Fit, require_fit
from bayeval.model.design import Rows
from bayeval.model.specification import Model
from bayeval.support.arrays import Bools, Floats, aliased_columns, triangular_factor
from bayeval.support.display import Printable, Section
from bayeval.support.errors import BayevalError

_LM_TOLERANCE = 1e-7


@dataclass(frozen=True, repr=False, eq=False)
class LeastSquares(Printable):
    """What R's `lm` gives for a fit's design. `tidy`, `goodness_of_fit` and `weekday_means` take it."""

    fit: Fit
    aliased: Bools
    solution: Floats  # with 0 for an aliased column
    spread: Floats  # the covariance of the solution is spread @ spread.T
    sigma: float
    df_residual: int

    @property
    def coefficients(self) -> pd.Series:
        """The estimates, with NaN for a column that earlier ones determine."""
        return pd.Series(np.where(self.aliased, np.nan, self.solution), list(self.fit.model.design.names))

    def predict(self, rows: Rows) -> Floats:
        return rows.x @ self.solution + rows.offset

    def combinations(self, weights: Floats, conf_level: float) -> Floats:
        """The `ESTIMATE_COLUMNS` for each row of `weights` times the coefficients."""
        from scipy.special import stdtrit

        estimate, error = weights @ self.solution, np.linalg.norm(weights @ self.spread, axis=1)
        margin = stdtrit(self.df_residual, (1 + conf_level) / 2) * error
        return np.column_stack([estimate, error, estimate - margin, estimate + margin])

    def table(self, conf_level: float) -> pd.DataFrame:
        values = self.combinations(np.eye(len(self.solution)), conf_level)
        values[self.aliased] = np.nan
        names = pd.Index([*self.fit.model.design.names, "sigma"], name="parameter")
        return pd.DataFrame(np.vstack([values, [self.sigma, np.nan, np.nan, np.nan]]), names, ESTIMATE_COLUMNS)

    def _sections(self) -> list[Section]:
        heading = f"Least squares: {self.fit.formula}, {self.fit.nobs:,} rows, with 95% confidence intervals"
        note = ["NaN marks a column that the ones before it determine."] if self.aliased.any() else []
        return [heading, self.table(0.95).rename_axis(None), *note]


def least_squares(fit: Fit) -> LeastSquares:
    """The maximum-likelihood fit of a Gaussian model without group terms, on the same rows and without its priors."""
    model = require_fit(fit).model
    if obstacle := _obstacle(model):
        raise BayevalError(f"least_squares needs a Gaussian fit without group terms, and this one {obstacle}.")
    problem = Problem.of(replace(model, prior_only=False))
    aliased = aliased_columns(problem.factor[:-1, :-1], _LM_TOLERANCE)
    factor = triangular_factor(problem.factor[:, np.r_[~aliased, True]])
    df_residual = fit.nobs - int((~aliased).sum())
    sigma = abs(factor[-1, -1]) / np.sqrt(df_residual) if df_residual else np.nan
    inverse = np.zeros((len(aliased), len(factor) - 1))
    inverse[~aliased] = np.linalg.inv(factor[:-1, :-1])
    solution = problem.units.coefficients_in_data_units(inverse @ factor[:-1, -1:])[:, 0]
    spread = problem.units.coefficients_in_data_units(sigma * inverse, is_difference=True)
    return LeastSquares(fit, aliased, solution, spread, float(sigma * model.outcome_sd), df_residual)


def _obstacle(model: Model) -> str | None:
    if model.design.latent_terms:
        return f"has the term {model.design.latent_terms[0].label}"
    if model.design.submodels:
        return "has a submodel"
    return None if model.family.has_normal_noise else f"is {model.family.name}"
