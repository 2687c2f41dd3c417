"""The predictive check of one statistic, such as the sd or the share of zeros."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayeval.evaluation.scored import group_positions
from bayeval.plots.canvas import (
    Axes,
    Panels,
    add_note,
    by_group,
    plain,
)
from bayeval.plots.replicates import OBSERVED_STYLE, Replicates
from bayeval.plots.shapes import (
    Bins,
    draw_histogram,
)
from bayeval.support.arguments import one_of, whole_number
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, counted, shown

_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": lambda values: np.std(values, ddof=1) if len(values) > 1 else np.nan,
    "var": lambda values: np.var(values, ddof=1) if len(values) > 1 else np.nan,
    "min": np.min,
    "max": np.max,
    "prop_zero": lambda values: np.mean(values == 0),
}
_MOST_DISTINCT_STEPS = 200


def ppc_stat(
    y: Any,
    yrep: Any,
    stat: str | Callable[[Floats], float] = "mean",
    *,
    bins: int = 30,
    group: Any = None,
    ax: Panels = None,
) -> Panels:
    """A statistic of `y` against its distribution over the simulated data sets.

    `stat` is a function of one data set, or `"mean"`, `"median"`, `"sd"`, `"var"`, `"min"`, `"max"` or `"prop_zero"`.
    """
    data, bins = Replicates.of(y, yrep), whole_number("bins", bins)
    statistic = stat if callable(stat) else _STATISTICS[one_of("stat", stat, _STATISTICS)]
    name = stat if isinstance(stat, str) else getattr(stat, "__name__", "statistic").replace("<lambda>", "statistic")

    def statistics(rows: Ints) -> Floats:
        """Of the observed rows, then of each simulated set."""
        try:
            return np.array([statistic(values) for values in (data.y[rows], *data.of_rows(rows))], dtype=float)
        except (ValueError, ArithmeticError):
            if len(rows) > 1 or group is None:
                raise
            return np.full(1 + len(data.yrep), np.nan)  # many statistics need two rows

    by_rows = {rows[0]: statistics(rows) for rows in group_positions(data.used.groups(group, "group")[0])}
    if not any(values.ndim == 1 and np.isfinite(values[1:]).any() for values in by_rows.values()):
        raise BayevalError(f"stat={shown(name)} must give one finite number for each data set. Choose another stat.")

    def draw(axes: Axes, rows: Ints) -> None:
        observed, simulated = by_rows[rows[0]][0], by_rows[rows[0]][1:]
        finite = simulated[np.isfinite(simulated)]
        axes.set(xlabel=f"{plain(name)} of {data.label}", ylabel="simulated data sets")
        notes = []
        if len(finite):
            binned = _statistic_bins(finite, bins)
            draw_histogram(axes, finite, replace(binned, zero_apart=False), label="simulated")
            if hidden := len(simulated) - int(binned.count(finite).sum()):
                notes.append(f"Off the axis or undefined: {counted(hidden, 'simulated set')}")
        if np.isfinite(observed):
            axes.axvline(observed, **OBSERVED_STYLE)
        else:
            notes.append(f"{plain(name)} is undefined for {counted(len(rows), 'observed row')}")
        if notes:
            add_note(axes, "\n".join(notes))

    return by_group(data.used, group, ax, draw, shared="")


def _statistic_bins(values: Floats, count: int) -> Bins:
    """A share of rows moves in equal steps, and like a count needs bins of whole steps."""
    distinct = np.unique(values)
    if not 1 < len(distinct) <= _MOST_DISTINCT_STEPS:
        return Bins.of(values, count)
    step = np.diff(distinct).min()
    steps = values / step
    if not np.allclose(steps, np.round(steps), atol=1e-6, rtol=0):
        return Bins.of(values, count)
    return Bins(step * Bins.of(np.round(steps), count).edges)
