"""Predictive checks of how often each count or class occurs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeval.plots.canvas import (
    ACCENT,
    DARK,
    LIGHT,
    Axes,
    Panels,
    by_group,
    label_ticks,
)
from bayeval.plots.replicates import Replicates
from bayeval.plots.shapes import (
    Bins,
    bulk_range,
    joint_range,
)
from bayeval.support.arguments import one_of, probability
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError

_MOST_BARS = 60


@dataclass(frozen=True)
class _Frequencies:
    """How often each count occurs in some rows. Where there are too many for a bar each, all but zero share theirs."""

    data: Replicates
    rows: Ints
    bins: Bins

    @classmethod
    def of(cls, data: Replicates, rows: Ints) -> _Frequencies:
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
        places = (np.minimum(np.ceil(values / width), bars) for values in self.data.of_rows(self.rows))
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


def _counts(y: Any, yrep: Any) -> Replicates:
    data = Replicates.of(y, yrep)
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
