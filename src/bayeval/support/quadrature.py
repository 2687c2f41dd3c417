"""Inverting the distribution function of a one-dimensional density."""

from collections.abc import Callable

import numpy as np

from bayeval.support.arrays import Floats

_NEGLIGIBLE = 35.0  # log density below the peak at which no draw will ever fall


def quantiles_of_density(
    log_density: Callable[[Floats], Floats], grid: Floats, shares: Floats, tolerance: float
) -> Floats:
    """`grid` is refined until the tabulated log density is right to within `tolerance`."""
    grid, heights = _tabulate(log_density, grid, tolerance)
    heights = np.maximum(heights - heights.max(), -700.0)
    widths, rises = np.diff(grid), np.diff(heights)
    rises[np.abs(rises) < 1e-12] = 1e-12
    cumulative = np.r_[0.0, np.cumsum(widths * np.exp(heights[:-1]) * np.expm1(rises) / rises)]
    targets = shares * cumulative[-1]
    order, cells = np.argsort(targets), np.empty(len(targets), dtype=np.intp)
    cells[order] = np.searchsorted(cumulative, targets[order], side="right") - 1  # several times as quick in order
    share = (targets - cumulative[cells]) / (cumulative[cells + 1] - cumulative[cells])
    return grid[cells] + widths[cells] * np.log1p(share * np.expm1(rises[cells])) / rises[cells]


def _tabulate(log_density: Callable[[Floats], Floats], grid: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Halve each cell that could hold mass until the log density is a straight line across it."""
    heights = log_density(grid)
    grids, tables, peak = [grid], [heights], heights.max()
    low, high, at_low, at_high = grid[:-1], grid[1:], heights[:-1], heights[1:]
    for _ in range(45):
        middle = (low + high) / 2
        at_middle = log_density(middle)
        grids.append(middle)
        tables.append(at_middle)
        peak = max(peak, at_middle.max())
        bend = np.abs(at_middle - (at_low + at_high) / 2)
        rounding = 1e-14 * np.abs(at_middle)
        ceiling = np.maximum(np.maximum(at_low, at_high), at_middle) + bend
        split = (ceiling > peak - _NEGLIGIBLE) & (bend > 4 * tolerance + rounding)  # halving quarters the error
        if not split.any():
            break
        middle, at_middle = middle[split], at_middle[split]
        low, high = np.concatenate([low[split], middle]), np.concatenate([middle, high[split]])
        at_low, at_high = np.concatenate([at_low[split], at_middle]), np.concatenate([at_middle, at_high[split]])
    grid, first = np.unique(np.concatenate(grids), return_index=True)
    return grid, np.concatenate(tables)[first]
