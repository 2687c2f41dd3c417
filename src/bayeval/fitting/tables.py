"""Tables of a fit's parameters and diagnostics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayeval.data.columns import as_numbers
from bayeval.fitting.estimates import ESTIMATE_COLUMNS, summarise, with_baselines
from bayeval.fitting.fit import Fit, require_fit
from bayeval.fitting.maximum_likelihood import LeastSquares
from bayeval.fitting.named_draws import Drawn, Names, draws_table, select_columns
from bayeval.model.date_functions import DAYS
from bayeval.model.parameters import Parameters
from bayeval.model.weekday_design import WeekdayDesign
from bayeval.support.arguments import flag, one_of, probability
from bayeval.support.arrays import Bools, Floats
from bayeval.support.errors import BayevalError

Estimated = Fit | LeastSquares

_LARGEST_EXPONENT = 700
_EFFECTS = {
    "fixed": ("coefficients",),
    "aux": ("auxiliary",),
    "ran_pars": ("auxiliary", "covariances"),
    "ran_vals": ("effects",),
}


def tidy(
    fit: Estimated | Drawn | Mapping[str, Estimated | Drawn],
    conf_level: float = 0.95,
    *,
    robust: bool = True,
    effects: str | Sequence[str] = ("fixed", "ran_pars"),
    exponentiate: bool = False,
) -> pd.DataFrame:
    """A row a parameter: `estimate`, `std_error`, `conf_low` and `conf_high`.

    Args:
        fit: A fit, its `least_squares` twin, effects such as those of `avg_comparisons`, or any frame with a column
            of draws for each quantity. Those in a dict are set side by side under their names.
        conf_level: The probability in the equal-tailed interval.
        robust: The median, and the MAD scaled to an sd; otherwise the mean and sd.
        effects: For a fit, any of `"fixed"` (coefficients), `"aux"` (such as sigma), `"ran_pars"` (that, and the sds
            and correlations of group terms) and `"ran_vals"` (each group's effects).
        exponentiate: Gives coefficients and group effects as ratios: of odds under a logit link, of means under a
            log link. A fit's other parameters stay as they are; in a frame, every column changes.
    """
    if isinstance(fit, Mapping):
        if not fit:
            raise BayevalError("tidy was given an empty dict. Give it one model or more.")
        tables = {
            name: tidy(model, conf_level, robust=robust, effects=effects, exponentiate=exponentiate)
            for name, model in fit.items()
        }
        joined = pd.concat(tables, axis=1, names=["model", None])
        return joined.loc[sorted(joined.index, key=lambda name: name == "sigma")]
    conf_level = probability("conf_level", conf_level)
    robust, exponentiate = flag("robust", robust), flag("exponentiate", exponentiate)
    kinds = [one_of("effects", kind, _EFFECTS) for kind in ([effects] if isinstance(effects, str) else effects)]
    if isinstance(fit, Estimated):
        return _parameter_table(fit, kinds, conf_level, robust, exponentiate)
    table = draws_table(fit)
    values = _values(table)
    return summarise(_exp(values) if exponentiate else values, _row_labels(table), conf_level, robust=robust)


def _parameter_table(
    fit: Estimated, kinds: list[str], conf_level: float, robust: bool, exponentiate: bool
) -> pd.DataFrame:
    model = fit_of(fit).model
    chosen = _of_kinds(model.parameters, kinds)
    as_ratios = _of_kinds(model.parameters, ["fixed", "ran_vals"] if exponentiate else [])[chosen]
    if isinstance(fit, LeastSquares):
        table = fit.table(conf_level)[chosen].copy()
        ends = ["estimate", "conf_low", "conf_high"]
        table.loc[as_ratios, ends] = _exp(table.loc[as_ratios, ends].to_numpy())
        table.loc[as_ratios, "std_error"] *= table.loc[as_ratios, "estimate"]  # the delta method
    else:
        values = fit.posterior.values[chosen]
        values[as_ratios] = _exp(values[as_ratios])
        names = pd.Index(model.parameters.names, name="parameter")[chosen]
        table = summarise(values, names, conf_level, robust=robust)
    return with_baselines(table, model.design, no_change=float(exponentiate)) if "fixed" in kinds else table


def _of_kinds(parameters: Parameters, kinds: list[str]) -> Bools:
    chosen = np.zeros(len(parameters.names), dtype=bool)
    for kind in kinds:
        for place in _EFFECTS[kind]:
            chosen[getattr(parameters, place)] = True
    return chosen


def _exp(values: Floats) -> Floats:
    if (values > _LARGEST_EXPONENT).any():
        raise BayevalError(
            f"exponentiate=True overflows, since the values reach {np.nanmax(values):.4g}. It suits coefficients on "
            "a log or logit scale: leave it out, or centre the predictors if the Intercept is so large."
        )
    return np.exp(values)


def _values(table: pd.DataFrame) -> Floats:
    """(quantities, draws)."""
    return np.array([as_numbers(column) for _, column in table.items()])


def _row_labels(table: pd.DataFrame) -> pd.Index:
    return table.columns.rename("parameter") if table.columns.names == [None] else table.columns


def weekday_means(fit: Estimated, conf_level: float = 0.95, *, robust: bool = True) -> pd.DataFrame:
    """Each day's mean outcome, `Mon` to `Sun`, with the columns of `tidy`. They are right under flat priors too."""
    design, conf_level = fit_of(fit).model.design, probability("conf_level", conf_level)
    if not isinstance(design, WeekdayDesign):
        raise BayevalError("weekday_means needs a model from be.fit_weekday, or its be.least_squares twin.")
    days = pd.Index(DAYS, name="day")
    if isinstance(fit, LeastSquares):
        return pd.DataFrame(fit.combinations(design.week, conf_level), days, ESTIMATE_COLUMNS)
    return summarise(design.week @ fit.posterior.coefficients, days, conf_level, robust=flag("robust", robust))


def fit_of(model: Estimated) -> Fit:
    return model.fit if isinstance(model, LeastSquares) else require_fit(model)


def posterior_interval(fit: Drawn, prob: float = 0.9, *, pars: Names = None) -> pd.DataFrame:
    """Equal-tailed intervals, in two columns named as rstanarm names them: `5%` and `95%` by default.

    It takes a fit, effects such as those of `avg_comparisons`, or any frame or `(draws, quantities)` array of draws.
    """
    tail = (1 - probability("prob", prob)) / 2
    table = select_columns(draws_table(fit), pars)
    ends = summarise(_values(table), _row_labels(table), prob)[["conf_low", "conf_high"]]
    return ends.set_axis([f"{100 * share:g}%" for share in (tail, 1 - tail)], axis=1)


def rhat(fit: Fit) -> pd.Series:
    """Rank-normalised split R-hat by parameter. Above 1.01 the chains disagree."""
    return require_fit(fit).diagnostics["rhat"]


def neff_ratio(fit: Fit) -> pd.Series:
    """The bulk effective sample size by parameter, over the number of draws."""
    return (require_fit(fit).diagnostics["ess_bulk"] / len(fit.posterior)).rename("neff_ratio")
