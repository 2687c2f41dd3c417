"""Binned means and kernel densities."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayeval.support.arrays import Floats


def binned_means(x: Floats, values: Floats, bins: int) -> pd.DataFrame:
    """The mean `x`, and the `mean`, `se` and `count` of `values`, in near-equal bins that keep ties together."""
    few = len(np.unique(x)) <= bins
    codes = x if few else np.searchsorted(np.unique(np.quantile(x, np.arange(1, bins) / bins)), x)
    grouped = pd.DataFrame({"x": x, "value": values}).groupby(codes)
    return grouped.agg(x=("x", "mean"), mean=("value", "mean"), se=("value", "sem"), count=("value", "size"))


def density_curve(values: Floats, *, margin: float = 0.0) -> tuple[Floats, Floats]:
    """A Gaussian kernel density with R's default bandwidth, from `margin` bandwidths below the values to as far above.

    It is binned, so its time is linear in the values. Far outliers count towards the total but are not drawn.
    """
    finite = values[np.isfinite(values)]
    lowest, lower, upper, highest = np.quantile(finite, [0, 0.25, 0.75, 1])
    if upper > lower:
        lowest, highest = max(lowest, lower - 15 * (upper - lower)), min(highest, upper + 15 * (upper - lower))
    shown = finite[(finite >= lowest) & (finite <= highest)]
    spread = min(shown.std(), (upper - lower) / 1.34) or shown.std() or max(abs(lowest) * 0.01, 1e-9)
    is_counts = highest > lowest and (shown[:100] % 1 == 0).all()  # which would otherwise be drawn as spikes
    bandwidth = max(0.9 * spread * len(finite) ** -0.2, 0.5 if is_counts and highest - lowest > 1 else 0.0)
    reach = bandwidth * (margin if highest > lowest else 3.0)
    grid, step = np.linspace(lowest - reach, highest + reach, 512, retstep=True)
    place, share = np.divmod((shown - grid[0]) / step, 1)
    weights = np.bincount(np.r_[place, place + 1].astype(np.intp), np.r_[1 - share, share], minlength=513)[:512]
    radius = int(4 * bandwidth / step) + 1
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) * step / bandwidth) ** 2)
    return grid, np.convolve(weights, kernel / kernel.sum())[radius:-radius] / (len(values) * step)
