"""Predictive checks that set the observed outcome beside simulated data sets. Each takes `(y, yrep)`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeval.data.row_values import UsedRows
from bayeval.evaluation.scored import group_positions
from bayeval.plots.amounts import draw_density_of_logs, draw_zeros, fit_log_axis
from bayeval.plots.canvas import (
    ACCENT,
    DARK,
    LIGHT,
    MID,
    Axes,
    Panels,
    add_legend,
    add_note,
    by_group,
    label_ticks,
    make_panels,
    one_axes,
    plain,
    point_style,
    returned,
)
from bayeval.plots.shapes import (
    Bins,
    bulk_range,
    draw_density,
    draw_histogram,
    draw_rug,
    draw_violin,
    joint_range,
    note_hidden,
)
from bayeval.prediction.blocks import Observed
from bayeval.prediction.from_arrays import ArrayPredictions
from bayeval.prediction.resolve import resolve
from bayeval.support.arguments import flag, one_of, probability, whole_number
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError, counted, shown
from bayeval.support.randomness import random_stream

_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": lambda values: np.std(values, ddof=1) if len(values) > 1 else np.nan,
    "var": lambda values: np.var(values, ddof=1) if len(values) > 1 else np.nan,
    "min": np.min,
    "max": np.max,
    "prop_zero": lambda values: np.mean(values == 0),
}
_OBSERVED: dict[str, Any] = {"color": DARK, "linewidth": 2, "label": "observed"}
_MOST_BARS = 60
_MOST_DISTINCT_STEPS = 200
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


def ppc_dens_overlay(
    y: Any, yrep: Any, *, nreps: int = 100, log: bool = False, group: Any = None, ax: Panels = None
) -> Panels:
    """The density of `y` over that of each simulated data set, a row of `yrep`. At most `nreps` are drawn.

    `log` spreads a skewed amount along a logarithmic axis, and shows the share of any zeros beside it.
    """
    data = _Replicates.of(y, yrep, nreps)
    if flag("log", log):
        return _densities_of_logs(data, group, ax)

    def draw(axes: Axes, rows: Ints) -> None:
        observed, simulated = data.y[rows], data.of_rows(rows)
        for values, look in zip(simulated, _simulated_looks(len(simulated)), strict=True):
            draw_density(axes, values.astype(float), **look)
        grid = draw_density(axes, observed, **_OBSERVED)[0]
        axes.set(xlabel=data.label, ylabel="density", yticks=[])
        left, right = _fit_axis(axes, observed, simulated)
        low, high = max(grid[0], simulated.min()), min(grid[-1], simulated.max())
        strays = ((observed < low) | (observed > high)) & (left <= observed) & (observed <= right)
        draw_rug(axes, observed[strays])

    return by_group(data.used, group, ax, draw, shared="")


def _densities_of_logs(data: _Replicates, group: Any, ax: Panels) -> Panels:
    if data.y.min() < 0 or data.yrep.min() < 0 or not data.y.any():
        raise BayevalError("log=True needs amounts: none below 0 in y or yrep, and some above. Leave log out.")

    def draw(axes: Axes, rows: Ints) -> None:
        observed, simulated = data.y[rows], data.of_rows(rows)
        looks = [*_simulated_looks(len(simulated)), _OBSERVED]
        for values, look in zip([*simulated, observed], looks, strict=True):
            draw_density_of_logs(axes, values[values > 0], **look)
        axes.set(xscale="log", xlabel=f"{data.label} (log axis)", ylabel="density", yticks=[])
        if observed.any() and simulated.any():
            fit_log_axis(axes, observed[observed > 0], simulated[simulated > 0])
        if not (observed.all() and simulated.all()):
            draw_zeros(axes, float(np.mean(observed == 0)), np.mean(simulated == 0, axis=1))

    return by_group(data.used, group, ax, draw, shared="")


def ppc_ecdf_overlay(y: Any, yrep: Any, *, nreps: int = 100, group: Any = None, ax: Panels = None) -> Panels:
    """Like `ppc_dens_overlay` with distribution functions, which need no smoothing and so suit counts."""
    data = _Replicates.of(y, yrep, nreps)

    def steps(values: Floats) -> tuple[Floats, Floats]:
        ranks = np.unique(np.linspace(0, len(values) - 1, _MOST_STEPS).astype(int))
        return np.sort(values)[np.r_[0, ranks]], np.r_[0, ranks + 1] / len(values)

    def draw(axes: Axes, rows: Ints) -> None:
        observed, simulated = data.y[rows], data.of_rows(rows)
        for values, look in zip(simulated, _simulated_looks(len(simulated)), strict=True):
            axes.plot(*steps(values.astype(float)), drawstyle="steps-post", **look)
        axes.plot(*steps(observed), drawstyle="steps-post", **_OBSERVED)
        axes.set(xlabel=data.label, ylabel="cumulative share")
        _fit_axis(axes, observed, simulated)

    return by_group(data.used, group, ax, draw, shared="y")


def _simulated_looks(count: int) -> list[dict[str, Any]]:
    few = count <= 3
    look = {"color": MID, "alpha": 1 if few else 0.3, "linewidth": 1.5 if few else 0.7}
    return [look | {"label": None if number else "simulated"} for number in range(count)]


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
    data, bins = _Replicates.of(y, yrep, nreps), whole_number("bins", bins)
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
            axes.axvline(observed, **_OBSERVED)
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


@dataclass(frozen=True)
class _Frequencies:
    """How often each count occurs in some rows. Where there are too many for a bar each, all but zero share theirs."""

    data: _Replicates
    rows: Ints
    bins: Bins

    @classmethod
    def of(cls, data: _Replicates, rows: Ints) -> _Frequencies:
        highest = bulk_range(data.y[rows])[1]
        usual = joint_range(data.y[rows], data.of_rows(rows))[1]
        top = max(highest, min(usual, 3 * highest + 10), 1)
        return cls(data, rows, Bins.of(np.zeros(1), _MOST_BARS, (0, top)))

    @property
    def observed(self) -> Floats:
        return self.bins.count(self.data.y[self.rows])

    @property
    def simulated(self) -> Floats:
        bars, width = len(self.bins.centres), int(self.bins.width)
        places = (np.minimum(-(-values.astype(float) // width), bars) for values in self.data.of_rows(self.rows))
        return np.array([np.bincount(place.astype(np.intp), minlength=bars + 1)[:-1] for place in places])

    def mark(self, axes: Axes, height: str) -> None:
        width = int(self.bins.width)
        axes.set(xlabel=self.data.label + (f" (0, then bins of {width})" if width > 1 else ""), ylabel=height)
        if self.data.observed.binary:
            label_ticks(axes, self.data.observed.classes or (0, 1))
        else:
            axes.locator_params(axis="x", integer=True)
            self.bins.mark(axes)
        self.bins.account_for(axes, self.data.y[self.rows], self.data.of_rows(self.rows))


def _counts(y: Any, yrep: Any) -> _Replicates:
    data = _Replicates.of(y, yrep)
    if not data.observed.discrete or min(data.y.min(), data.yrep.min()) < 0:
        raise BayevalError("This plot needs counts or 0/1 values in both y and yrep. For others use ppc_dens_overlay.")
    return data


def ppc_bars(y: Any, yrep: Any, *, prob: float = 0.9, group: Any = None, ax: Panels = None) -> Panels:
    """How often each count or class occurs in `y`, with the median and `prob` interval over the simulated data sets."""
    data, tail = _counts(y, yrep), (1 - probability("prob", prob)) / 2

    def draw(axes: Axes, rows: Ints) -> None:
        table = _Frequencies.of(data, rows)
        centres = table.bins.centres
        low, median, high = np.quantile(table.simulated, [tail, 0.5, 1 - tail], axis=0)
        axes.bar(centres, table.observed, 0.85 * table.bins.width, color=LIGHT, label="observed")
        axes.vlines(centres, low, high, color=DARK)
        axes.plot(centres, median, "o", color=DARK, markersize=4, label=f"simulated, with {prob:.0%} interval")
        table.mark(axes, "rows")

    return by_group(data.used, group, ax, draw, shared="")


def ppc_rootogram(
    y: Any, yrep: Any, *, style: str = "hanging", prob: float = 0.9, group: Any = None, ax: Panels = None
) -> Panels:
    """The square roots of how often each count occurs, observed against expected.

    Bars that are `"hanging"` from the expected curve end at 0 where the model is right; they can also be `"standing"`.
    """
    data, tail = _counts(y, yrep), (1 - probability("prob", prob)) / 2
    hanging = one_of("style", style, ("hanging", "standing")) == "hanging"

    def draw(axes: Axes, rows: Ints) -> None:
        table = _Frequencies.of(data, rows)
        centres, simulated = table.bins.centres, table.simulated
        observed, expected = np.sqrt(table.observed), np.sqrt(simulated.mean(axis=0))
        low, high = np.sqrt(np.quantile(simulated, [tail, 1 - tail], axis=0))
        bottom = expected - observed if hanging else 0
        axes.bar(centres, observed, 0.85 * table.bins.width, bottom=bottom, color=LIGHT, label="observed")
        band = (expected - high, expected - low) if hanging else (low, high)
        axes.fill_between(centres, *band, color=ACCENT, alpha=0.2, linewidth=0, label=f"where {prob:.0%} of bars end")
        axes.plot(centres, expected, color=ACCENT, label="expected")
        axes.axhline(0, color=DARK, linewidth=0.8)
        axes.use_sticky_edges = False
        table.mark(axes, "square root of rows")

    return by_group(data.used, group, ax, draw, shared="")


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
