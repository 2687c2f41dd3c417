"""Predictive checks of the outcome's whole distribution."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayeval.evaluation.scored import group_positions
from bayeval.plots.amounts import draw_density_of_logs, draw_zeros, fit_log_axis
from bayeval.plots.canvas import (
    DARK,
    LIGHT,
    MID,
    Axes,
    Panels,
    add_legend,
    by_group,
    label_ticks,
    make_panels,
    one_axes,
    plain,
    point_style,
    returned,
)
from bayeval.plots.replicates import OBSERVED_STYLE, Replicates
from bayeval.plots.shapes import (
    Bins,
    draw_density,
    draw_histogram,
    draw_rug,
    draw_violin,
    joint_range,
    note_hidden,
)
from bayeval.support.arguments import flag, whole_number
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError
from bayeval.support.randomness import random_stream

_MOST_STEPS = 2000
_MOST_POOLED = 200_000


def ppc_dens_overlay(
    y: Any, yrep: Any, *, nreps: int = 100, log: bool = False, group: Any = None, ax: Panels = None
) -> Panels:
    """The density of `y` over that of each simulated data set, a row of `yrep`. At most `nreps` are drawn.

    `log` spreads a skewed amount along a logarithmic axis, and shows the share of any zeros beside it.
    """
    data = Replicates.of(y, yrep, nreps)
    if flag("log", log):
        return _densities_of_logs(data, group, ax)

    def draw(axes: Axes, rows: Ints) -> None:
        observed, simulated = data.y[rows], data.of_rows(rows)
        for values, style in zip(simulated, _simulated_styles(len(simulated)), strict=True):
            draw_density(axes, values.astype(float), **style)
        grid = draw_density(axes, observed, **OBSERVED_STYLE)[0]
        axes.set(xlabel=data.label, ylabel="density", yticks=[])
        left, right = _fit_axis(axes, observed, simulated)
        low, high = max(grid[0], simulated.min()), min(grid[-1], simulated.max())
        strays = ((observed < low) | (observed > high)) & (left <= observed) & (observed <= right)
        draw_rug(axes, observed[strays])

    return by_group(data.used, group, ax, draw, shared="")


def _densities_of_logs(data: Replicates, group: Any, ax: Panels) -> Panels:
    if data.y.min() < 0 or data.yrep.min() < 0 or not data.y.any():
        raise BayevalError("log=True needs amounts: none below 0 in y or yrep, and some above. Leave log out.")

    def draw(axes: Axes, rows: Ints) -> None:
        observed, simulated = data.y[rows], data.of_rows(rows)
        styles = [*_simulated_styles(len(simulated)), OBSERVED_STYLE]
        for values, style in zip([*simulated, observed], styles, strict=True):
            draw_density_of_logs(axes, values[values > 0], **style)
        axes.set(xscale="log", xlabel=f"{data.label} (log axis)", ylabel="density", yticks=[])
        if observed.any() and simulated.any():
            fit_log_axis(axes, observed[observed > 0], simulated[simulated > 0])
        if not (observed.all() and simulated.all()):
            draw_zeros(axes, float(np.mean(observed == 0)), np.mean(simulated == 0, axis=1))

    return by_group(data.used, group, ax, draw, shared="")


def ppc_ecdf_overlay(y: Any, yrep: Any, *, nreps: int = 100, group: Any = None, ax: Panels = None) -> Panels:
    """Like `ppc_dens_overlay` with distribution functions, which need no smoothing and so suit counts."""
    data = Replicates.of(y, yrep, nreps)

    def steps(values: Floats) -> tuple[Floats, Floats]:
        ranks = np.unique(np.linspace(0, len(values) - 1, _MOST_STEPS).astype(int))
        return np.sort(values)[np.r_[0, ranks]], np.r_[0, ranks + 1] / len(values)

    def draw(axes: Axes, rows: Ints) -> None:
        observed, simulated = data.y[rows], data.of_rows(rows)
        for values, style in zip(simulated, _simulated_styles(len(simulated)), strict=True):
            axes.plot(*steps(values.astype(float)), drawstyle="steps-post", **style)
        axes.plot(*steps(observed), drawstyle="steps-post", **OBSERVED_STYLE)
        axes.set(xlabel=data.label, ylabel="cumulative share")
        _fit_axis(axes, observed, simulated)

    return by_group(data.used, group, ax, draw, shared="y")


def _simulated_styles(count: int) -> list[dict[str, Any]]:
    few = count <= 3
    style = {"color": MID, "alpha": 1 if few else 0.3, "linewidth": 1.5 if few else 0.7}
    return [style | {"label": None if number else "simulated"} for number in range(count)]


def _fit_axis(axes: Axes, observed: Floats, simulated: Floats) -> tuple[float, float]:
    """Keep a few wild values from squashing the curves, and count those that this leaves out."""
    low, high = joint_range(observed, simulated)
    margin = 0.1 * (high - low)
    if margin:
        left, right = axes.get_xlim()
        axes.set_xlim(max(left, low - margin), min(right, high + margin))
    note_hidden(axes, axes.get_xlim(), observed, simulated)
    return axes.get_xlim()


def ppc_hist(y: Any, yrep: Any, *, nreps: int = 8, bins: int = 30, group: Any = None, ax: Panels = None) -> Panels:
    """A histogram of `y` beside one for each of `nreps` simulated data sets; with `group`, such a set for each."""
    data, bins = Replicates.of(y, yrep, nreps), whole_number("bins", bins)
    codes, labels = data.used.groups(group, "group")
    panels = make_panels(len(labels) * (1 + len(data.yrep)), ax)
    for own_panels, label, rows in zip(panels.reshape(len(labels), -1), labels, group_positions(codes), strict=True):
        sets = np.vstack([data.y[rows], data.of_rows(rows)])
        binned = Bins.of(sets, bins, joint_range(sets[0], sets[1:]))
        tallest = max(binned.count(values).max() for values in sets)
        for number, (axes, values) in enumerate(zip(own_panels, sets, strict=True)):
            draw_histogram(axes, values, binned, LIGHT if number else DARK)
            if number:
                note_hidden(axes, binned.span, None, values)
            else:
                binned.account_for(axes, values)
            title = f"simulated {number}" if number else "observed"
            axes.set_title(title if group is None else f"{plain(label)}: {title}", fontsize="medium")
            axes.set(xlabel=data.label, ylim=(0, 1.15 * tallest))
    return returned(panels)


def ppc_violin(y: Any, yrep: Any, group: Any = None, *, ax: Axes | None = None) -> Axes:
    """For each group, the simulated outcomes as a violin and the observed ones as points."""
    data = Replicates.of(y, yrep)
    codes, labels = data.used.groups(group, "group", whole="all rows")
    axes = one_axes(ax, (max(6.4, min(0.22 * len(labels), 14)), 4.0))
    for place, rows in enumerate(group_positions(codes)):
        pooled = data.yrep[:: max(len(data.yrep) * len(rows) // _MOST_POOLED, 1), rows]
        draw_violin(axes, place, pooled.ravel().astype(float), LIGHT, None if place else "simulated")
    axes.plot(
        codes + 0.15 * random_stream(0).uniform(-1, 1, len(codes)),
        data.y,
        color=DARK,
        label="observed",
        **point_style(len(codes)),
    )
    label_ticks(axes, list(labels))
    axes.set_ylabel(data.label)
    add_legend([axes])
    return axes
