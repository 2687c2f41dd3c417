"""Skewed amounts on a logarithmic axis, with their zeros beside it."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayeval.evaluation.smoothing import density_curve
from bayeval.plots.canvas import DARK, MID, Axes
from bayeval.plots.shapes import is_constant, joint_range, note_hidden
from bayeval.support.arrays import Floats
from bayeval.support.display import number_text

_SKEWED = 5.0  # times its median is the 99th percentile of an amount that a plain axis would squash


def is_skewed(y: Floats) -> bool:
    """Of an outcome that is never negative, apart from its zeros."""
    middle, top = np.quantile(y[y > 0], [0.5, 0.99]) if y.any() else (0, 0)
    return bool(top > _SKEWED * middle)


def needs_log_axis(y: Floats) -> bool:
    """For the density of such an outcome. Only that axis sets zeros apart."""
    return is_skewed(y) or bool(y.any() and not y.all())


def use_log_axes(axes: Axes, values: Floats) -> None:
    """Both of them. If some of the `values` are 0, the axes are linear from there to the small ones."""
    from matplotlib.ticker import NullFormatter

    small = 10 ** np.floor(np.log10(np.quantile(values[values > 0], 0.05)))
    for set_scale, axis in ((axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)):
        if values.all():
            set_scale("log")
        else:
            set_scale("symlog", linthresh=small, linscale=0.5)
        axis.set_major_formatter(lambda value, _: number_text(value))
        axis.set_minor_formatter(NullFormatter())


def draw_density_of_logs(axes: Axes, values: Floats, **style: Any) -> None:
    if len(values) and is_constant(values):
        axes.axvline(values[0], **style)
    elif len(values):
        grid, density = density_curve(np.log(values))
        axes.plot(np.exp(grid), density, **style)


def fit_log_axis(axes: Axes, observed: Floats, simulated: Floats) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = joint_range(np.log(observed), np.log(simulated)[None])
    margin = 0.03 * (high - low) or 0.1
    axes.set_xlim(np.exp(low - margin), np.exp(high + margin))
    decades = (high - low) / np.log(10)
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if decades > 3 else (1, 2, 5), numticks=10))
    axes.xaxis.set_major_formatter(lambda value, _: number_text(value))
    axes.xaxis.set_minor_formatter(NullFormatter())
    note_hidden(axes, axes.get_xlim(), observed, simulated)


def draw_zeros(axes: Axes, observed: float, simulated: Floats) -> None:
    """The share of zeros in each data set, in a strip that takes the left of the panel."""
    left, right = np.log(axes.get_xlim())
    ticks = [tick for tick in axes.get_xticks() if left <= np.log(tick) <= right]
    axes.set_xticks(ticks)
    axes.set_xticks([], minor=True)
    axes.set(xlim=np.exp([left - 0.25 * (right - left), right]), ylabel="")
    strip = axes.inset_axes((0, 0, 0.1, 1))
    strip.hlines(100 * simulated, -1, 1, color=MID, alpha=0.3, linewidth=0.7)
    strip.hlines(100 * observed, -1, 1, color=DARK, linewidth=2)
    top = 120 * max(observed, simulated.max())
    strip.set(xlim=(-1.5, 1.5), xticks=[0], ylim=(-0.03 * top, top), ylabel="% of rows at 0, and density of the rest")
