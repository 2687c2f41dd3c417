"""Histograms and violins, which several kinds of plot draw."""

from __future__ import annotations

import numpy as np

from bayeval.evaluation.smoothing import density_curve
from bayeval.plots.canvas import (
    LIGHT,
    Axes,
)
from bayeval.support.arrays import Floats


def bin_edges(values: Floats, bins: int = 30) -> Floats:
    """Whole numbers get bins of whole width, which would otherwise alternate in height."""
    low, high = float(values.min()), float(values.max())
    if not (values == np.round(values)).all() or high - low > 1e6:
        return np.linspace(low, high, bins + 1) if high > low else np.array([low - 0.5, low + 0.5])
    width = np.ceil((high - low + 1) / bins)
    return np.arange(low, high + width + 0.5, width) - 0.5


def draw_histogram(axes: Axes, values: Floats, edges: Floats, colour: str = LIGHT, label: str | None = None) -> None:
    axes.bar(
        edges[:-1],
        np.histogram(values, edges)[0],
        np.diff(edges),
        align="edge",
        color=colour,
        edgecolor="white",
        linewidth=0.4,
        label=label,
    )


def draw_violin(axes: Axes, place: float, values: Floats, colour: str, label: str | None = None) -> None:
    grid, density = density_curve(values)
    half = 0.4 * density / density.max()
    axes.fill_betweenx(grid, place - half, place + half, color=colour, alpha=0.6, linewidth=0, label=label)
    low, high = np.quantile(values, [0.25, 0.75])
    axes.vlines(place, low, high, color="white", linewidth=2)
