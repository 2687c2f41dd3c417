"""Tables of a fit's parameters, priors and diagnostics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayeval.fitting.fit import Fit, require_fit
from bayeval.fitting.maximum_likelihood import ESTIMATE_COLUMNS, LeastSquares
from bayeval.model.weekday_design import DAYS, WeekdayDesign
from bayeval.support.arguments import flag, one_of, probability
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, shown, suggestion

Estimated = Fit | LeastSquares

_MAD_TO_SD = 1.482602218505602
_EFFECTS = {
    "fixed": ("coefficients",),
    "aux": ("auxiliary",),
    "ran_pars": ("auxiliary", "covariances"),
    "ran_vals": ("effects",),
}


def tidy(
    fit: Estimated | Mapping[str, Estimated],
    conf_level: float = 0.95,
    *,
    robust: bool = True,
    effects: str | Sequence[str] = ("fixed", "ran_pars"),
) -> pd.DataFrame:
    """A row a parameter: `estimate`, `std_error`, `conf_low` and `conf_high`.

    Args:
        fit: A fit, its `least_squares` twin, or a dict of them, which are set side by side under their names.
        conf_level: The probability in the equal-tailed interval.
        robust: The median, and the MAD scaled to an sd; otherwise the mean and sd.
        effects: Any of `"fixed"` (coefficients), `"aux"` (such as sigma), `"ran_pars"` (that, and the sds and
            correlations of group terms) and `"ran_vals"` (each group's effects).
    """
    if isinstance(fit, Mapping):
        tables = {name: tidy(model, conf_level, robust=robust, effects=effects) for name, model in fit.items()}
        if not tables:
            raise BayevalError("tidy was given an empty dict. Give it one model or more.")
        joined = pd.concat(tables, axis=1, names=["model", None])
        return joined.loc[sorted(joined.index, key=lambda name: name == "sigma")]
    conf_level = probability("conf_level", conf_level)
    model = _fit_of(fit).model
    kinds = [one_of("effects", kind, _EFFECTS) for kind in ([effects] if isinstance(effects, str) else effects)]
    chosen = np.zeros(len(model.parameters.names), dtype=bool)
    for place in (place for kind in kinds for place in _EFFECTS[kind]):
        chosen[getattr(model.parameters, place)] = True
    if isinstance(fit, LeastSquares):
        table = fit.table(conf_level)[chosen]
    else:
        names = pd.Index(model.parameters.names, name="parameter")[chosen]
        table = summarise(fit.posterior.values[chosen], names, conf_level, robust=flag("robust", robust))
    if isinstance(model.design, WeekdayDesign) and model.design.is_identified and "fixed" in kinds:
        names = table.index.insert(1, DAYS[model.design.first_day])
        return table.reindex(names).mask(pd.Series(names == names[1], names), 0.0, axis=0)
    return table


def summarise(values: Floats, index: pd.Index, conf_level: float, *, robust: bool = True) -> pd.DataFrame:
    """The `tidy` columns for each row of (quantities, draws) `values`."""
    low, median, high = np.quantile(np.sort(values), [(1 - conf_level) / 2, 0.5, (1 + conf_level) / 2], axis=1)
    if robust:
        estimate, error = median, _MAD_TO_SD * np.median(np.abs(values - median[:, None]), axis=1)
    else:
        estimate, error = values.mean(axis=1), values.std(axis=1, ddof=1)
    return pd.DataFrame(np.column_stack([estimate, error, low, high]), index, ESTIMATE_COLUMNS)


def weekday_means(fit: Estimated, conf_level: float = 0.95, *, robust: bool = True) -> pd.DataFrame:
    """Each day's mean outcome, `Mon` to `Sun`, with the columns of `tidy`. They are right under flat priors too."""
    design, conf_level = _fit_of(fit).model.design, probability("conf_level", conf_level)
    if not isinstance(design, WeekdayDesign):
        raise BayevalError("weekday_means needs a model from be.fit_weekday, or its be.least_squares twin.")
    days = pd.Index(DAYS, name="day")
    if isinstance(fit, LeastSquares):
        return pd.DataFrame(fit.combinations(design.week, conf_level), days, ESTIMATE_COLUMNS)
    return summarise(design.week @ fit.posterior.coefficients, days, conf_level, robust=flag("robust", robust))


def _fit_of(model: Estimated) -> Fit:
    return model.fit if isinstance(model, LeastSquares) else require_fit(model)


def select_parameters(names: Sequence[str], pars: str | Sequence[str]) -> list[str]:
    """The names that `pars` asks for. `"b"`, `"sd"` or a term such as `"season"` takes all that start so."""
    chosen = []
    for wanted in [pars] if isinstance(pars, str) else pars:
        wanted = "Intercept" if wanted == "(Intercept)" else wanted
        found = (
            [wanted] if wanted in names else [name for name in names if name.startswith((f"{wanted}[", f"{wanted}("))]
        )
        if not found:
            raise BayevalError(f"pars names {shown(wanted)}, which is no parameter. {suggestion(wanted, names)}")
        chosen += found
    if not chosen:
        raise BayevalError("pars is empty. Name a parameter, or leave pars out.")
    return list(dict.fromkeys(chosen))


def posterior_interval(fit: Fit, prob: float = 0.9, *, pars: str | Sequence[str] | None = None) -> pd.DataFrame:
    """Equal-tailed intervals, in two columns named as rstanarm names them: `5%` and `95%` by default."""
    tail = (1 - probability("prob", prob)) / 2
    draws = require_fit(fit).draws
    ends = draws[draws.columns if pars is None else select_parameters(list(draws.columns), pars)].quantile(
        [tail, 1 - tail]
    )
    return ends.rename(index=lambda share: f"{100 * share:g}%").T.rename_axis("parameter")


def rhat(fit: Fit) -> pd.Series:
    """Rank-normalised split R-hat by parameter. Above 1.01 the chains disagree."""
    return require_fit(fit).diagnostics["rhat"]


def neff_ratio(fit: Fit) -> pd.Series:
    """The bulk effective sample size by parameter, over the number of draws."""
    return (require_fit(fit).diagnostics["ess_bulk"] / len(fit.posterior)).rename("neff_ratio")
