"""Plots of each row's predictive distribution."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from bayeval.data.frames import as_frame
from bayeval.evaluation.row_statistics import Intervals
from bayeval.evaluation.scored import HeldOut, score_rows
from bayeval.plots.canvas import (
    ACCENT,
    DARK,
    LIGHT,
    MID,
    Axes,
    Horizontal,
    Panels,
    add_legend,
    by_group,
    label_ticks,
    one_axes,
    plain,
    point_style,
)
from bayeval.plots.proportions import PerTrial
from bayeval.plots.shapes import Bins, draw_histogram, note_hidden
from bayeval.prediction.matrices import GroupChoice
from bayeval.prediction.resolve import AnyModel, resolve
from bayeval.support.arguments import finite_number
from bayeval.support.arrays import Ints
from bayeval.support.errors import BayevalError, shown


def ppc_intervals(
    y: Any,
    yrep: Any = None,
    x: Any = None,
    *,
    prob: float | None = None,
    prob_outer: float | None = None,
    group: Any = None,
    data: Any = None,
    scale: str | None = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
    ax: Panels = None,
) -> Panels:
    """Each row's predictive median and two intervals, with its observed value, against `x` or the row's position.

    In place of `y` and `yrep` it takes a model or a cross-validation, which needs no matrix of draws. `x` and `group`
    may then name columns, and the arguments from `data` on are as in `prediction_summary`. `prob` and `prob_outer` are
    0.5 and 0.9 by default, or what a cross-validation was run with. Rows with no outcome yet are drawn without a point.
    """
    model, arrays = (y, {}) if yrep is None else (None, {"y": y, "yrep": yrep})
    usual = model.scored.intervals if isinstance(model, HeldOut) else Intervals(0.5, 0.9)
    intervals = Intervals.checked(
        usual.inner if prob is None else prob, usual.outer if prob_outer is None else prob_outer, "prob"
    )
    data = None if data is None else as_frame(data)  # which refuses an empty one
    scored = score_rows(
        model, data, intervals, scale=scale, re_form=re_form, allow_new_levels=allow_new_levels, scoring=False, **arrays
    )
    units = PerTrial.of(scored.design, scored.used, scored.observed.label)
    with np.errstate(invalid="ignore"):  # a row with no trials has no share to draw
        found = {name: scored.columns[name] / units.trials for name in ("y", "median", *scored.intervals.ends)}
    horizontal = Horizontal(
        pd.Series(np.arange(len(scored.used)), name="row") if x is None else scored.used.values(x, "x")
    )

    def draw(axes: Axes, rows: Ints) -> None:
        places, width = horizontal.positions[rows], float(np.clip(150 / len(rows), 0.6, 2.0))
        inner, outer = scored.intervals.by_name
        for name, colour, thickness in ((outer, LIGHT, width), (inner, MID, 2 * width)):
            ends = found[f"lower_{name}"][rows], found[f"upper_{name}"][rows]
            axes.vlines(
                places, *ends, color=colour, linewidth=thickness, label=f"{name}% interval", rasterized=len(rows) > 5000
            )
        style = point_style(len(rows))
        axes.plot(
            places,
            found["median"][rows],
            "o",
            color="white",
            markersize=1.6 * width,
            markeredgewidth=0,
            rasterized=style["rasterized"],
        )
        if not np.isnan(found["y"][rows]).all():
            axes.plot(places, found["y"][rows], color=DARK, label="observed", **style)
        axes.set_ylabel(plain(units.label))
        horizontal.mark(axes)

    return by_group(scored.used, group, ax, draw)


def plot_predictive(
    model: AnyModel | None = None,
    data: Any = None,
    *,
    row: Any = None,
    observed: float | None = None,
    y: Any = None,
    yrep: Any = None,
    prob_inner: float = 0.5,
    prob_outer: float = 0.95,
    scale: str | None = None,
    re_form: GroupChoice = None,
    allow_new_levels: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """One row's predictive distribution, with its intervals and, if it is known, the observed value.

    Args:
        model: As in `prediction_summary`, like the arguments that it shares with that. One row's `yrep` may be flat.
        row: The row's label in the index, unless there is only one row.
        observed: A value to mark in place of the row's own outcome.
    """
    intervals = Intervals.checked(prob_inner, prob_outer)
    if np.ndim(yrep) == 1:
        y, yrep = None if y is None else np.atleast_1d(y), np.asarray(yrep)[:, None]
    resolved = resolve(
        model, data, y=y, yrep=yrep, scale=scale, re_form=re_form, allow_new_levels=allow_new_levels, scoring=False
    )
    source, position = resolved.predictions, _position(resolved.used.index, row)
    values = source.block(slice(position, position + 1)).even_outcomes()[0]
    ends = dict(zip(intervals.ends, np.quantile(values, list(intervals.ends.values())), strict=True))
    low, high = np.quantile(values, [0.0005, 0.9995], method="nearest")
    axes = one_axes(ax)
    bins = Bins.of(values[(low <= values) & (values <= high)], 50)
    draw_histogram(axes, values, bins)
    note_hidden(axes, bins.span, None, values)
    floor = -0.04 * axes.get_ylim()[1]
    for name, thickness in zip(intervals.by_name, (6, 2), strict=True):
        span = [ends[f"lower_{name}"], ends[f"upper_{name}"]]
        axes.plot(
            span, [floor, floor], color=DARK, linewidth=thickness, solid_capstyle="butt", label=f"{name}% interval"
        )
    axes.axvline(np.median(values), color=MID, label="median")
    actual = source.observed.y[position] if observed is None else finite_number("observed", observed)
    if not np.isnan(actual):
        axes.axvline(actual, color=ACCENT, linewidth=2, label="observed")
    axes.set(xlabel=plain(source.observed.label), ylabel="draws", ylim=(2 * floor, None))
    if source.observed.binary or source.observed.ordinal:
        label_ticks(axes, source.observed.classes or (0, 1), source.observed.lowest)
    add_legend([axes])
    return axes


def _position(index: pd.Index, row: Any) -> int:
    if row is None and len(index) > 1:
        raise BayevalError(
            f"plot_predictive shows one row, and there are {len(index):,}. Choose it with row=, "
            "or pass data with one row."
        )
    if row is None:
        return 0
    matches = np.arange(len(index))[index.get_loc(row)] if row in index else []
    if np.size(matches) != 1:
        raise BayevalError(f"row={shown(row)} must be the index label of exactly one row, such as {shown(index[0])}.")
    return int(np.ravel(matches)[0])
