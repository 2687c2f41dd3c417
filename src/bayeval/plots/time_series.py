"""Plots of a forecast, and of the components of a time series model."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.columns import level_text
from bayeval.data.row_values import UsedRows
from bayeval.evaluation.forecasts import forecast
from bayeval.evaluation.row_statistics import Intervals
from bayeval.evaluation.scored import group_positions
from bayeval.evaluation.totals import data_scale
from bayeval.fitting.fit import Fit, require_fit
from bayeval.model.formula_design import FormulaDesign
from bayeval.plots.canvas import (
    ACCENT,
    DARK,
    GREY,
    LIGHT,
    MID,
    SERIES,
    Axes,
    Horizontal,
    Panels,
    add_legend,
    add_note,
    make_panels,
    plain,
    point_style,
    returned,
)
from bayeval.prediction.components import Component, components
from bayeval.prediction.future import future_rows, times_of
from bayeval.prediction.matrices import fit_predictions
from bayeval.prediction.resolve import resolve
from bayeval.support.arguments import probability, whole_number
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError

_MOST_DRAWS = 1000
_PAST_PER_FUTURE, _LEAST_PAST = 3, 30


def plot_forecast(
    fit: Fit,
    future: Any,
    *,
    history: int | None = None,
    group: Any = None,
    prob_inner: float = 0.5,
    prob_outer: float = 0.95,
    seed: int | None = None,
    allow_new_levels: bool = False,
    ax: Panels = None,
) -> Panels:
    """The recent past, then the forecast's median and intervals, in the data's units. Known outcomes are marked.

    Args:
        fit: As in `forecast`, like the arguments that it shares with that.
        history: How many fitted periods to show; three times the forecast's by default.
        group: A column or a list of them: a panel for each of its values in `future`. By default, for each series.
    """
    design, intervals = require_fit(fit).model.design, Intervals.checked(prob_inner, prob_outer)
    frame = future_rows(fit, future)
    table = forecast(
        fit, frame, prob_inner=prob_inner, prob_outer=prob_outer, seed=seed, allow_new_levels=allow_new_levels
    )
    fitted = resolve(fit, scale=data_scale(design.outcome))
    before, after = times_of(design, fitted.used.selected), times_of(design, frame)
    if before is None or after is None:
        raise BayevalError(
            "plot_forecast needs the times of the fitted rows and of future. Give both one column of dates, "
            "or use be.ppc_intervals(fit, data=future, x=...)."
        )
    past, ahead, observed = Horizontal(before), Horizontal(after), fitted.predictions.observed
    history = max(_PAST_PER_FUTURE * after.nunique(), _LEAST_PAST) if history is None else history
    is_recent = np.isin(past.positions, np.unique(past.positions)[::-1][: whole_number("history", history, least=0)])
    group = design.series_columns or None if group is None else group
    (past_codes, past_labels), (codes, labels) = _groups(fitted.used, group), _groups(UsedRows.all_of(frame), group)
    panels = make_panels(len(labels), ax, shared="x", size=(8.0, 4.0))
    for axes, label, rows in zip(panels, labels, group_positions(codes), strict=True):
        earlier = is_recent & np.equal(past_labels, label)[past_codes]
        _draw_past(axes, past.positions[earlier], observed.y[earlier])
        _draw_forecast(axes, ahead.positions[rows], table.iloc[rows], intervals)
        ahead.mark(axes)
        axes.set_ylabel(plain(observed.label))
        axes.set_title(plain(label), fontsize="medium")
    add_legend(panels)
    return returned(panels)


def _groups(used: UsedRows, group: Any) -> tuple[np.ndarray, list[str]]:
    """With the labels as text, so that those of two frames match whatever their dtypes."""
    several = isinstance(group, list) and len(group) > 1
    codes, labels = used.groups(group[0] if isinstance(group, list) and not several else group, "group")
    return codes, [", ".join(map(level_text, label if several else [label])) for label in labels]


def _is_one_path(places: Floats) -> bool:
    return len(np.unique(places)) == len(places) > 1


def _draw_past(axes: Axes, places: Floats, y: Floats) -> None:
    order = np.argsort(places)
    style = {"linewidth": 0.9, "marker": ".", "markersize": 3} if _is_one_path(places) else point_style(len(y) or 1)
    axes.plot(places[order], y[order], color=DARK, **style)


def _draw_forecast(axes: Axes, places: Floats, table: pd.DataFrame, intervals: Intervals) -> None:
    order, is_path = np.argsort(places), _is_one_path(places)
    places, table = places[order], table.iloc[order]
    for name, colour, width in zip(reversed(intervals.by_name), (LIGHT, MID), (2, 4), strict=True):
        ends, label = (table[f"lower_{name}"], table[f"upper_{name}"]), f"{name}% interval"
        if is_path:
            axes.fill_between(places, *ends, color=colour, alpha=0.7, linewidth=0, label=label)
        else:
            axes.vlines(places, *ends, color=colour, linewidth=width, label=label)
    axes.plot(places, table["median"], "-" if is_path else "_", color=DARK, linewidth=1.6, label="median")
    if "y" in table:
        axes.plot(places, table["y"], "o", color=ACCENT, markersize=3, label="observed")


def plot_components(fit: Fit, *, prob: float = 0.95, ax: Panels = None) -> Panels:
    """A panel for the level, for each calendar term such as `season` or `weekday`, and for each `ar` term.

    They add up to the linear predictor, so they are on its scale. The level is the intercept, `rw` and any trend in
    time, with the other predictors at their means. Each calendar pattern is shown for one cycle, over which it
    averages 0. Up to eight series are drawn; `prob` is that of the intervals.
    """
    design, prob = require_fit(fit).model.design, probability("prob", prob)
    times = design.time_order(fit.used.selected)
    if times is None or not isinstance(design, FormulaDesign):
        raise BayevalError(
            "plot_components needs a formula with terms in time, such as 'y ~ weekday(date) + rw(date)'. "
            "For a weekday model use be.plot_weekday_profile."
        )
    source = fit_predictions(fit, draws=min(_MOST_DRAWS, len(fit.posterior)))
    codes, labels = _groups(fit.used, design.series_columns or None)
    series = [list(components(source.take(rows), times.iloc[rows])) for rows in group_positions(codes)[: len(SERIES)]]
    panels = make_panels(len(series[0]), ax, size=(8.0, 1.9 * len(series[0]) + 0.6), stacked=True)
    for axes, versions in zip(panels, zip(*series, strict=True), strict=True):
        if versions[0].is_shared or len(versions) == 1:
            colour = MID if len(series) == 1 else GREY
            _draw_component(
                axes, max(versions, key=lambda version: len(version.at)), prob, colour, f"{100 * prob:g}% interval"
            )
        else:
            for version, colour, label in zip(versions, SERIES, labels, strict=False):
                _draw_component(axes, version, prob, colour, plain(label))
        axes.set(xlabel="", ylabel=plain(versions[0].name))
        if axes is not panels[0]:
            axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    link, outcome = design.outcome.family.link.name, plain(design.outcome.label)
    panels[0].set_title(outcome if link == "identity" else f"{outcome}, on the {link} scale", fontsize="medium")
    if len(labels) > len(series):
        add_note(panels[0], f"the first {len(series)} of {len(labels):,} series")
    add_legend(panels)
    return returned(panels)


def _draw_component(axes: Axes, component: Component, prob: float, colour: str, label: str) -> None:
    low, median, high = np.quantile(component.values, [(1 - prob) / 2, 0.5, (1 + prob) / 2], axis=1)
    horizontal = Horizontal(component.at)
    if horizontal.levels:
        axes.vlines(horizontal.positions, low, high, color=colour, alpha=0.35, linewidth=6, label=label)
        axes.plot(horizontal.positions, median, "o", color=colour, markersize=4)
    else:
        axes.fill_between(horizontal.positions, low, high, color=colour, alpha=0.3, linewidth=0, label=label)
        axes.plot(horizontal.positions, median, color=colour, linewidth=1.1)
    horizontal.mark(axes)
