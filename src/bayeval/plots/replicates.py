"""Predictive checks that set the observed outcome beside simulated data sets. Each takes `(y, yrep)`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeval.data.row_values import UsedRows
from bayeval.evaluation.scored import group_positions
from bayeval.evaluation.smoothing import density_curve
from bayeval.plots.canvas import (
    ACCENT,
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
from bayeval.plots.shapes import bin_edges, draw_histogram, draw_violin
from bayeval.prediction.blocks import Observed
from bayeval.prediction.from_arrays import ArrayPredictions
from bayeval.prediction.resolve import resolve
from bayeval.support.arguments import one_of, probability, whole_number
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, shown
from bayeval.support.randomness import random_stream

_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": lambda values: np.std(values, ddof=1),
    "var": lambda values: np.var(values, ddof=1),
    "min": np.min,
    "max": np.max,
    "prop_zero": lambda values: np.mean(values == 0),
}
_MOST_BARS = 60
_MOST_STEPS = 2000
_MOST_POOLED = 200_000


@dataclass(frozen=True)
class _Replicates:
    observed: Observed
    yrep: Floats
    used: UsedRows

    @classmethod
    def of(cls, y: Any, yrep: Any, nreps: int | None = None) -> _Replicates:
        resolved = resolve(None, y=y, yrep=yrep)
        source = resolved.predictions
        assert isinstance(source, ArrayPredictions)
        assert source.yrep is not None
        matrix = source.yrep
        if nreps is not None and whole_number("nreps", nreps) < len(matrix):
            matrix = matrix[np.linspace(0, len(matrix) - 1, int(nreps)).astype(int)]
        return cls(source.observed, matrix, resolved.used)

    @property
    def y(self) -> Floats:
        return self.observed.y

    @property
    def label(self) -> str:
        return plain(self.observed.label)

    def of_rows(self, rows: Ints) -> Floats:
        return self.yrep if len(rows) == len(self.y) else self.yrep[:, rows]


def ppc_dens_overlay(y: Any, yrep: Any, *, nreps: int = 100, group: Any = None, ax: Panels = None) -> Panels:
    """The density of `y` over that of each simulated data set, a row of `yrep`. At most `nreps` are drawn."""
    panels = _overlay(_Replicates.of(y, yrep, nreps), density_curve, "density", "default", group, ax)
    for axes in np.ravel(panels):
        axes.set_yticks([])
    return panels


def ppc_ecdf_overlay(y: Any, yrep: Any, *, nreps: int = 100, group: Any = None, ax: Panels = None) -> Panels:
    """Like `ppc_dens_overlay` with distribution functions, which need no smoothing and so suit counts."""

    def steps(values: Floats) -> tuple[Floats, Floats]:
        ranks = np.unique(np.linspace(0, len(values) - 1, _MOST_STEPS).astype(int))
        return np.sort(values)[np.r_[0, ranks]], np.r_[0, ranks + 1] / len(values)

    return _overlay(_Replicates.of(y, yrep, nreps), steps, "cumulative share", "steps-post", group, ax)


def _overlay(
    data: _Replicates, curve: Callable[[Floats], tuple[Floats, Floats]], height: str, style: str, group: Any, ax: Panels
) -> Panels:
    def draw(axes: Axes, rows: Ints) -> None:
        few = len(data.yrep) <= 3
        look = {"color": MID, "alpha": 1 if few else 0.3, "linewidth": 1.5 if few else 0.7, "drawstyle": style}
        for number, values in enumerate(data.of_rows(rows)):
            axes.plot(*curve(values.astype(float)), label=None if number else "simulated", **look)  # type: ignore[arg-type]
        axes.plot(*curve(data.y[rows]), color=DARK, linewidth=2, drawstyle=style, label="observed")
        axes.set(xlabel=data.label, ylabel=height)

    return by_group(data.used, group, ax, draw)


def ppc_hist(y: Any, yrep: Any, *, nreps: int = 8, bins: int = 30, group: Any = None, ax: Panels = None) -> Panels:
    """A histogram of `y` beside one for each of `nreps` simulated data sets; with `group`, such a set for each."""
    data = _Replicates.of(y, yrep, nreps)
    codes, labels = data.used.groups(group, "group")
    sets = np.vstack([data.y, data.yrep])
    edges = bin_edges(sets, whole_number("bins", bins))
    panels = make_panels(len(labels) * len(sets), ax, shared=True)
    for row_of_panels, label, rows in zip(panels.reshape(len(labels), -1), labels, group_positions(codes), strict=True):
        for number, (axes, values) in enumerate(zip(row_of_panels, sets[:, rows], strict=True)):
            draw_histogram(axes, values, edges, LIGHT if number else DARK)
            title = f"simulated {number}" if number else "observed"
            axes.set_title(title if group is None else f"{plain(label)}: {title}", fontsize="medium")
            axes.set_xlabel(data.label)
    return returned(panels)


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
    data, bins = _Replicates.of(y, yrep), whole_number("bins", bins)
    statistic = stat if callable(stat) else _STATISTICS[one_of("stat", stat, _STATISTICS)]
    name = stat if isinstance(stat, str) else getattr(stat, "__name__", "statistic").replace("<lambda>", "statistic")

    def draw(axes: Axes, rows: Ints) -> None:
        simulated = np.array([statistic(values) for values in data.of_rows(rows)], dtype=float)
        if simulated.ndim != 1 or not np.isfinite(simulated).any():
            raise BayevalError(
                f"stat={shown(name)} must give one finite number for each data set, here of {len(rows)} rows."
            )
        simulated = simulated[np.isfinite(simulated)]
        distinct = np.unique(simulated)
        step = np.diff(distinct).min() if 1 < len(distinct) <= 200 else 0.0  # a share of rows moves in equal steps
        in_steps = step and np.allclose(
            (distinct - distinct[0]) / step, np.round((distinct - distinct[0]) / step), atol=1e-6, rtol=0
        )
        edges = (
            distinct[0] + step * bin_edges(np.round((simulated - distinct[0]) / step), bins)
            if in_steps
            else bin_edges(simulated, bins)
        )
        draw_histogram(axes, simulated, edges, label="simulated")
        axes.axvline(statistic(data.y[rows]), color=DARK, linewidth=2, label="observed")
        axes.set(xlabel=f"{plain(name)} of {data.label}", ylabel="simulated data sets")

    return by_group(data.used, group, ax, draw, shared=False)


@dataclass(frozen=True)
class _Frequencies:
    """How often each count occurs. Where there are too many for a bar each, neighbouring counts share one."""

    data: _Replicates
    width: int
    bars: int
    shares: tuple[float, float, float]

    @classmethod
    def of(cls, y: Any, yrep: Any, prob: float) -> _Frequencies:
        data, tail = _Replicates.of(y, yrep), (1 - probability("prob", prob)) / 2
        if not data.observed.discrete or min(data.y.min(), data.yrep.min()) < 0:
            raise BayevalError(
                "This plot needs counts or 0/1 values in both y and yrep. For others use ppc_dens_overlay."
            )
        highest, usual = float(data.y.max()), float(np.median(data.yrep.max(axis=1)))
        top = max(highest, min(usual, 3 * highest + 10), 1)
        width = int(top // _MOST_BARS) + 1
        return cls(data, width, int(top // width) + 1, (tail, 0.5, 1 - tail))

    @property
    def centres(self) -> Floats:
        return np.arange(self.bars) * self.width + (self.width - 1) / 2

    def count(self, values: Floats) -> Floats:
        return np.bincount(np.minimum(values // self.width, self.bars).astype(np.intp), minlength=self.bars + 1)[
            :-1
        ].astype(float)

    def simulated(self, rows: Ints) -> Floats:
        return np.array([self.count(values) for values in self.data.of_rows(rows)])

    def mark(self, axes: Axes, height: str) -> None:
        axes.set(xlabel=self.data.label + (f" (in bins of {self.width})" if self.width > 1 else ""), ylabel=height)
        if self.data.observed.binary:
            label_ticks(axes, self.data.observed.classes or (0, 1))
        else:
            axes.locator_params(axis="x", integer=True)


def ppc_bars(y: Any, yrep: Any, *, prob: float = 0.9, group: Any = None, ax: Panels = None) -> Panels:
    """How often each count or class occurs in `y`, with the median and `prob` interval over the simulated data sets."""
    table = _Frequencies.of(y, yrep, prob)

    def draw(axes: Axes, rows: Ints) -> None:
        low, median, high = np.quantile(table.simulated(rows), table.shares, axis=0)
        axes.bar(table.centres, table.count(table.data.y[rows]), 0.85 * table.width, color=LIGHT, label="observed")
        axes.vlines(table.centres, low, high, color=DARK)
        axes.plot(table.centres, median, "o", color=DARK, markersize=4, label=f"simulated, with {prob:.0%} interval")
        table.mark(axes, "rows")

    return by_group(table.data.used, group, ax, draw)


def ppc_rootogram(
    y: Any, yrep: Any, *, style: str = "hanging", prob: float = 0.9, group: Any = None, ax: Panels = None
) -> Panels:
    """The square roots of how often each count occurs, observed against expected.

    Bars that are `"hanging"` from the expected curve end at 0 where the model is right; they can also be `"standing"`.
    """
    table, hanging = _Frequencies.of(y, yrep, prob), one_of("style", style, ("hanging", "standing")) == "hanging"

    def draw(axes: Axes, rows: Ints) -> None:
        simulated, observed = table.simulated(rows), np.sqrt(table.count(table.data.y[rows]))
        expected, (low, _, high) = (
            np.sqrt(simulated.mean(axis=0)),
            np.sqrt(np.quantile(simulated, table.shares, axis=0)),
        )
        axes.bar(
            table.centres,
            observed,
            0.85 * table.width,
            bottom=(expected - observed) * hanging,
            color=LIGHT,
            label="observed",
        )
        band = (expected - high, expected - low) if hanging else (low, high)
        axes.fill_between(
            table.centres, *band, color=ACCENT, alpha=0.2, linewidth=0, label=f"where {prob:.0%} of bars end"
        )
        axes.plot(table.centres, expected, color=ACCENT, label="expected")
        axes.axhline(0, color=DARK, linewidth=0.8)
        axes.use_sticky_edges = False
        table.mark(axes, "square root of rows")

    return by_group(table.data.used, group, ax, draw)


def ppc_violin(y: Any, yrep: Any, group: Any = None, *, ax: Axes | None = None) -> Axes:
    """For each group, the simulated outcomes as a violin and the observed ones as points."""
    data = _Replicates.of(y, yrep)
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
