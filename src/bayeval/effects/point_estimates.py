"""R's one-number summaries of a regression, as rstanarm defines them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeval.fitting.fit import Fit, require_fit
from bayeval.fitting.tables import Estimated, fit_of, tidy
from bayeval.prediction.from_fit import FitBlock, FitPredictions
from bayeval.prediction.matrices import GroupChoice, fit_predictions
from bayeval.support.arguments import one_of
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError


def coef(fit: Estimated) -> pd.Series:
    """Each coefficient's posterior median. Groups' own effects are in `tidy(fit, effects="ran_vals")`.

    Like `se` and `sigma`, it also takes a `least_squares` twin.
    """
    return _coefficient_table(fit)["estimate"]


def se(fit: Estimated) -> pd.Series:
    """Each coefficient's posterior MAD, scaled to an sd: rstanarm's `MAD_SD`."""
    return _coefficient_table(fit)["std_error"]


def _coefficient_table(fit: Estimated) -> pd.DataFrame:
    names = list(fit_of(fit).model.design.names)
    return tidy(fit, effects="fixed").loc[names]


def sigma(fit: Estimated) -> float:
    """The posterior median of `sigma`. As in R, it is 1 for a family that has none."""
    model, table = fit_of(fit).model, tidy(fit, effects="aux")
    if "sigma" in table.index:
        return float(table.loc["sigma", "estimate"])
    if any(name.startswith("sigma_") for name in model.parameters.names[model.parameters.auxiliary]):
        raise BayevalError("This fit's sigma differs from row to row. Its submodel's coefficients are in be.tidy(fit).")
    return 1.0


def fitted(fit: Fit) -> pd.Series:
    """Each row's expected outcome, as it is modelled, at the parameters' medians; for a binomial, the probability."""
    return predict(fit, type="response").rename("fitted")


def residuals(fit: Fit) -> pd.Series:
    """The modelled outcome minus `fitted`. For `cbind` the outcome is the share of successes."""
    rows = require_fit(fit).model.rows
    observed = rows.y / np.where(rows.trials > 0, rows.trials, np.nan)
    return (observed - fitted(fit)).rename("residual")


def predict(
    fit: Fit,
    newdata: Any = None,
    type: str = "link",
    *,
    data: Any = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
) -> pd.Series:
    """One prediction a row: of the linear predictor for `type="link"`, of the expected outcome for `"response"`.

    As in rstanarm, it is the posterior mean for `newdata` (also called `data`), and without that the value at the
    parameters' medians. For an ordinal outcome it is the mean class number. The other arguments are as in
    `posterior_predict`. For intervals use `prediction_table`.
    """
    on_link = one_of("type", type, ("link", "response")) == "link"
    if newdata is not None and data is not None:
        raise TypeError("newdata= and data= are two names for one argument. Give one of them.")
    newdata = data if newdata is None else newdata
    source = fit_predictions(fit, newdata, re_form=re_form, allow_new_levels=allow_new_levels)

    def mean(block: FitBlock) -> Floats:
        return (block.linear_predictor() if on_link else block.trial_means()).mean(axis=1)

    # Medians do not add up, so those of parameters that the data cannot tell apart would predict nothing.
    if newdata is None and re_form != "new" and not fit.model.design.impropriety:
        source = _at_medians(source)
    index = fit.used.index if newdata is None else source.rows.index
    return pd.Series(np.concatenate([[], *source.map_blocks(mean)]), index, name=type)


def _at_medians(source: FitPredictions) -> FitPredictions:
    medians = np.median(source.posterior.values, axis=1, keepdims=True)
    posterior = replace(source.posterior, values=medians, known_convergence=None)
    return FitPredictions(source.design, posterior, source.rows, source.seed, typical_group=source.typical_group)
