"""Histograms, densities and violins, which several kinds of plot draw."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeval.evaluation.smoothing import density_curve
from bayeval.plots.canvas import DARK, LIGHT, Axes, add_note
from bayeval.support.arrays import Floats
from bayeval.support.display import number_text
from bayeval.support.errors import counted

_FENCE = 15  # interquartile ranges beyond a quartile, as in density_curve
_SMALL_COUNT = 30
_FAINTEST_BAR = 0.005  # of the tallest
_MOST_POOLED = 20_000
_SMALLEST_SHARE_NOTED = 0.005


def bulk_range(values: Floats) -> tuple[float, float]:
    """The lowest and highest values, but for outliers so far off that an axis for them would squash the rest."""
    values = values[np.isfinite(values)]
    lower, upper = np.quantile(values[values != 0] if values.any() else values, [0.25, 0.75])  # zeros may be most
    reach = _FENCE * (upper - lower) or np.inf
    if is_whole(values):
        reach = max(reach, _SMALL_COUNT)
    near = values[((lower - reach <= values) & (values <= upper + reach)) | ((values == 0) & (values.min() == 0))]
    return float(near.min()), float(near.max())


def joint_range(y: Floats, yrep: Floats) -> tuple[float, float]:
    """The bulk of the observed values and that of the simulated ones."""
    pooled = yrep[:: max(yrep.size // _MOST_POOLED, 1)].ravel().astype(float)
    pooled = np.clip(pooled, *np.quantile(pooled, [0.001, 0.999], method="nearest"))
    ends = [*bulk_range(y), *bulk_range(pooled)]
    return min(ends), max(ends)


def is_whole(values: Floats) -> bool:
    return bool((values == np.round(values)).all())


def note_hidden(
    axes: Axes, span: tuple[float, float], y: Floats | None, yrep: Floats | None = None, of: str = "simulated values"
) -> None:
    """Count the observed values outside `span`, and the share of the simulated ones."""
    low, high = span
    parts = []
    if y is not None and len(beyond := y[(y < low) | (y > high)]):
        ends = " to ".join(map(number_text, np.unique([beyond.min(), beyond.max()])))
        parts.append(f"{counted(len(beyond), 'observed value')} ({ends})")
    if yrep is not None and (share := np.mean((yrep < low) | (yrep > high))) > _SMALLEST_SHARE_NOTED:
        parts.append(f"{share:.0%} of {of}")
    if parts:
        add_note(axes, "Off the axis: " + ",\n".join(parts))


def note_missing_means(axes: Axes, means: Floats, noun: str) -> None:
    """As for the original scale of `log(y)` with Student-t errors."""
    if missing := int((~np.isfinite(means)).sum()):
        add_note(axes, f"Not drawn: {counted(missing, noun)} with no finite mean")


@dataclass(frozen=True)
class Bins:
    """Bins of one width. Where values pile up at a floor of zero, the first holds the zeros and nothing else."""

    edges: Floats
    zero_apart: bool = False

    @classmethod
    def of(cls, values: Floats, count: int = 30, span: tuple[float, float] | None = None) -> Bins:
        """Whole numbers get bins of whole width, which would otherwise alternate in height."""
        low, high = span or bulk_range(values)
        from_zero = values.min() == 0 and high > 0
        if is_whole(values) and max(-low, high) < 1e15:
            low, high = 0.0 if from_zero else np.floor(low), np.ceil(high)
            width = np.ceil((high - low + 1) / count)
            start = 0.5 - width if from_zero else low - 0.5
            return cls(np.arange(start, high + width, width), from_zero and width > 1)
        if high == low:
            return cls(low + (0.01 * abs(low) or 0.5) * np.array([-1, 1]))
        if from_zero:
            return cls(np.r_[-high / count, np.finfo(float).tiny, np.linspace(0, high, count + 1)[1:]], zero_apart=True)
        return cls(np.linspace(low, high, count + 1))

    @property
    def span(self) -> tuple[float, float]:
        return self.edges[0], self.edges[-1]

    @property
    def width(self) -> float:
        return float(self.edges[1] - self.edges[0])

    @property
    def centres(self) -> Floats:
        return self.edges[:-1] + self.width / 2

    def count(self, values: Floats) -> Floats:
        return np.histogram(values, self.edges)[0].astype(float)

    def mark(self, axes: Axes) -> None:
        """The zeros' bar stands left of 0, so its tick goes under it."""
        if self.zero_apart:
            ticks = [tick for tick in axes.get_xticks() if 0 < tick <= self.edges[-1]]
            axes.set_xticks([self.centres[0], *ticks], ["0", *map(number_text, ticks)])

    def account_for(self, axes: Axes, y: Floats, yrep: Floats | None = None) -> None:
        """Mark the observed values whose bars are too low to see, and count those that have none."""
        counts = self.count(y)
        draw_rug(axes, self.centres[(counts > 0) & (counts < _FAINTEST_BAR * counts.max())])
        note_hidden(axes, self.span, y, yrep)


def draw_rug(axes: Axes, values: Floats) -> None:
    """Short marks along the foot of the plot."""
    if len(values):
        places = np.unique(values)
        axes.vlines(places, 0, 0.025, color=DARK, transform=axes.get_xaxis_transform(), rasterized=len(places) > 5000)


def draw_histogram(axes: Axes, values: Floats, bins: Bins, colour: str = LIGHT, label: str | None = None) -> None:
    style: dict[str, Any] = {"color": colour, "edgecolor": "white", "linewidth": 0.4}
    axes.bar(bins.edges[:-1], bins.count(values), np.diff(bins.edges), align="edge", label=label, **style)
    bins.mark(axes)


def is_constant(values: Floats) -> bool:
    return bool(values.min() == values.max())


def draw_density(axes: Axes, values: Floats, **style: Any) -> tuple[Floats, Floats]:
    """Gives the curve that it drew. A constant has no density, and is an upright line that leaves the height alone."""
    if is_constant(values):
        axes.axvline(values[0], **style)
        return values[:1], np.zeros(1)
    curve = density_curve(values)
    axes.plot(*curve, **style)
    return curve


def draw_violin(axes: Axes, place: float, values: Floats, colour: str, label: str | None = None) -> None:
    if is_constant(values):
        axes.hlines(values[0], place - 0.4, place + 0.4, color=colour, linewidth=3, label=label or "")
        return
    grid, density = density_curve(values)
    half = 0.4 * density / density.max()
    axes.fill_betweenx(grid, place - half, place + half, color=colour, alpha=0.6, linewidth=0, label=label)
    low, high = np.quantile(values, [0.25, 0.75])
    axes.vlines(place, low, high, color="white", linewidth=2)
