"""Derivatives of the expected outcome by central differences, so that they pass through any term."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.frames import describe_rows
from bayeval.effects.population import Expectation, Population
from bayeval.effects.variables import Variable, with_columns
from bayeval.support.arrays import Bools, Floats
from bayeval.support.errors import BayevalError, listing, shown

_STEPS = (1e-4, 1e-6, 1e-8, 1e-10, 1e-12)  # in sds of the variable
_SMALLEST_STEP = 1e-10  # as a share of the value, whose own rounding would swamp a smaller one
_TOLERANCE = 1e-4
_ROUNDING = 1e-12


def average_slope(population: Population, variable: Variable) -> Floats:
    """(groups, draws)."""
    cells, name = population.cells, variable.name
    below, above = _neighbours(population.expectation, cells, variable)
    weights = population.shares / (above - below)
    lower, upper = (population.total(with_columns(cells, {name: side}), weights, "data") for side in (below, above))
    with np.errstate(invalid="ignore"):  # a mean that does not exist has no slope
        return upper - lower


def _neighbours(expectation: Expectation, cells: pd.DataFrame, variable: Variable) -> tuple[Floats, Floats]:
    """For each row, values on either side of its own between which the expected outcome is straight.

    No one step suits both the bulk of `log(x)` and its smallest values, so a row's step shrinks until halving it leaves
    the slope as it is. Steps stay inside the range of the data, outside which a logarithm or a spline may not exist.
    """
    name = variable.name
    values, fitted = columns.as_numbers(cells[name]), columns.as_numbers(variable.fitted[name])
    lowest, highest = min(values.min(), fitted.min()), max(values.max(), fitted.max())
    if lowest == highest:
        raise BayevalError(f"{shown(name)} is {lowest:g} in every row, so it has no slope. Leave it out of variables=.")
    unit = fitted.std() or highest - lowest
    below, above = np.empty(len(values)), np.empty(len(values))
    unsettled = np.ones(len(values), dtype=bool)
    for step in _STEPS:
        pending = np.flatnonzero(unsettled)
        for chunk in expectation.chunks(len(pending)):
            rows = pending[chunk]
            reach = np.maximum(step * unit, _SMALLEST_STEP * np.abs(values[rows]))
            below[rows] = np.maximum(values[rows] - reach, lowest)
            above[rows] = np.minimum(values[rows] + reach, highest)
            unsettled[rows] = _bends(expectation, cells.iloc[rows], name, below[rows], above[rows])
    if unsettled.any():
        raise BayevalError(
            f"The expected outcome has no slope in {shown(name)} at {listing(np.unique(values[unsettled]))} "
            f"({describe_rows(cells.index, unsettled)}), where it jumps or rises vertically, as sqrt does at 0. "
            "Use avg_comparisons, or pass data= without such rows."
        )
    return below, above


def _bends(expectation: Expectation, cells: pd.DataFrame, name: str, below: Floats, above: Floats) -> Bools:
    """Whether half the step gives another slope, under one draw."""

    def mean_at(values: Floats) -> Floats:
        source = expectation.of(with_columns(cells, {name: values}), "data").with_draws(1, seed=0)
        return source.block(slice(0, len(cells))).trial_means()[:, 0]

    own = columns.as_numbers(cells[name])
    lower, upper = mean_at(below), mean_at(above)
    with np.errstate(invalid="ignore"):
        half_rise = mean_at((own + above) / 2) - mean_at((own + below) / 2)
        allowed = _TOLERANCE * np.abs(upper - lower) + _ROUNDING * np.abs(upper).max()
        return np.abs(upper - lower - 2 * half_rise) > allowed
