"""Forecasts of future rows, and of their totals."""

from __future__ import annotations

from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.row_values import UsedRows
from bayeval.evaluation.folds import complete_groups, periods_of
from bayeval.evaluation.row_statistics import Intervals, row_statistics
from bayeval.evaluation.summaries import prediction_table
from bayeval.evaluation.totals import data_scale, total_statistics
from bayeval.fitting.fit import Fit, require_fit
from bayeval.fitting.recipes import Weekday
from bayeval.model.syntax import Name, source
from bayeval.prediction.future import future_rows, times_of
from bayeval.prediction.resolve import resolve
from bayeval.support.arguments import optional_seed
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, shown, suggestion

_LAGS = (1, 14)  # a streak from one period to the next, and a weak one that lasts
_CRITICAL_Z = 3.0
_TOLERATED_EXCESS = 0.2  # of a long total's variance; its 95% interval then holds 93%
_DRAWS_FOR_RESIDUALS = 400


def forecast(
    fit: Fit,
    future: Any,
    total: Any = None,
    *,
    prob_inner: float = 0.5,
    prob_outer: float = 0.95,
    seed: int | None = None,
    allow_new_levels: bool = False,
) -> pd.DataFrame:
    """The columns of `prediction_table` for future rows or for their totals, always in the data's units.

    Args:
        fit: Totals need `rw` or `ar` terms, unless the errors show no autocorrelation.
        future: A frame or, where the model needs only dates, a `DatetimeIndex` or the number of periods after the
            last fitted one. The result is then indexed by their times.
        total: `True` gives one row, for the sum of all. A column, a list of columns or a pandas frequency such as
            `"W"` gives one for each group. A week or a month sums only those of its rows that are in `future`.
        prob_inner: As in `prediction_summary`, like `prob_outer` and `allow_new_levels`.
        seed: Gives other simulations. Without it, a fit always gives the same forecast.
    """
    frame, intervals = future_rows(require_fit(fit), future), Intervals.checked(prob_inner, prob_outer)
    if (seed := optional_seed(seed)) is not None:
        fit = replace(fit, resolved_seed=seed)
    shared: dict[str, Any] = {"scale": data_scale(fit.model.design.outcome), "allow_new_levels": allow_new_levels}
    is_flag = isinstance(total, bool | np.bool_)
    if total is None or (is_flag and not total):
        return prediction_table(fit, frame, prob_inner=prob_inner, prob_outer=prob_outer, **shared)
    groups, labels = UsedRows.all_of(frame).groups(None, "total", "total") if is_flag else _groups(fit, frame, total)
    if not fit.model.design.has_time_terms and np.bincount(groups).max() > 1:
        _require_independent_errors(fit)
    paths = resolve(fit, frame, scoring=False, **shared).predictions
    table = pd.DataFrame(total_statistics(paths, groups, intervals), labels)
    return table.drop(columns=["y", "error", "error_scaled"]) if np.isnan(paths.observed.y).all() else table


def _groups(fit: Fit, frame: pd.DataFrame, total: Any) -> tuple[Ints, pd.Index]:
    if not isinstance(total, str) or total in [*frame.columns, *frame.index.names]:
        return complete_groups(UsedRows.all_of(frame), total, "total")
    times = times_of(fit.model.design, frame)
    if times is None or not pd.api.types.is_datetime64_any_dtype(times):
        raise BayevalError(
            f"total={shown(total)} is no column of future, which has no dates for a frequency either. "
            f"{suggestion(total, frame.columns)}"
        )
    offsets = {"M": "ME", "Q": "QE", "Y": "YE"}  # as periods are spelt, which resampling no longer takes
    try:
        frequency = pd.tseries.frequencies.to_offset(offsets.get(total, total))
    except ValueError:
        frequency = None
    if frequency is None or frequency.n < 1:
        raise BayevalError(
            f"total={shown(total)} is neither a column of future nor a pandas frequency such as 'W' or 'MS'. "
            f"{suggestion(total, frame.columns)}"
        )
    order = np.argsort(pd.DatetimeIndex(times), kind="stable")
    sizes = pd.Series(0, pd.DatetimeIndex(times)[order]).resample(frequency).size()
    sizes = sizes[sizes > 0]
    return np.repeat(np.arange(len(sizes)), sizes)[np.argsort(order)], sizes.index


def _require_independent_errors(fit: Fit) -> None:
    """Without any times, the rows are taken to be in order."""
    if fit.model.prior_only:
        return
    fitted = resolve(fit)
    times = times_of(fit.model.design, fitted.used.selected)
    few = fitted.predictions.with_draws(min(_DRAWS_FOR_RESIDUALS, len(fit.posterior)), fit.resolved_seed)
    residuals = np.vectorize(NormalDist().inv_cdf)(
        row_statistics(few, Intervals(), scores=True)["pit"].clip(1e-4, 0.9999)
    )
    periods = np.arange(len(residuals)) if times is None else periods_of(times)
    correlations = _autocorrelations(np.bincount(periods, residuals) / np.sqrt(np.bincount(periods)))
    if not any(_inflate_totals(correlations, lags) for lags in _LAGS):
        return
    raise BayevalError(
        f"The model takes its rows to be independent, but its errors are autocorrelated ({correlations[1]:.2f} from "
        f"one {'row' if times is None else 'period'} to the next), so the intervals of a total would be too narrow. "
        f"Add time terms first: {_call_for_time_terms(fit, times)}."
    )


def _call_for_time_terms(fit: Fit, times: pd.Series | None) -> str:
    name = "t" if times is None else str(times.name)
    formula = repr(f". ~ . + rw({source(Name(name))}) + ar({source(Name(name))})")
    if times is None:
        return f"be.update(fit, {formula}), where t is a column of the rows' times"
    if fit.model.design.reads_index:
        return f"be.update(fit, {formula})"
    data = "" if name in fit.used.frame.columns else f", data=fit.data.reset_index(names={name!r})"
    if isinstance(fit.recipe, Weekday) and fit.recipe.day != name:  # it was fitted to names of days
        return f"be.update(be.update(fit, day={name!r}{data}), {formula})"
    return f"be.update(fit, {formula}{data})"


def _autocorrelations(values: Floats) -> Floats:
    centred = values - values.mean()
    products = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(values))) ** 2)[: len(values)]
    return products / (products[0] or 1.0)


def _inflate_totals(correlations: Floats, lags: int) -> bool:
    """Whether the first `lags` add to the variance of a sum by an amount that matters, and beyond chance."""
    own = correlations[1 : lags + 1]
    weights = 1 - np.arange(len(own)) / lags
    excess, error = 2 * weights @ own, 2 * np.sqrt(weights @ weights / len(correlations))
    return bool(excess > max(_TOLERATED_EXCESS, _CRITICAL_Z * error))
