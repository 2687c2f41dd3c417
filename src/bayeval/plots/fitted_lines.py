"""Regression lines from posterior or prior draws, over the data."""

from __future__ import annotations

import math
import textwrap
from dataclasses import replace

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.effects.variables import Variable, model_variables
from bayeval.evaluation.scored import group_positions
from bayeval.fitting.fit import Fit, require_fit
from bayeval.plots.canvas import (
    DARK,
    MID,
    SERIES,
    Axes,
    Horizontal,
    add_legend,
    label_classes,
    one_axes,
    plain,
    point_style,
)
from bayeval.plots.proportions import PerTrial
from bayeval.plots.shapes import note_missing_means
from bayeval.prediction.from_fit import FitPredictions
from bayeval.prediction.matrices import fit_predictions
from bayeval.support.arguments import whole_number
from bayeval.support.arrays import Floats, Ints
from bayeval.support.display import number_text
from bayeval.support.errors import BayevalError, listing, shown
from bayeval.support.randomness import random_stream

_LINE_POINTS = 100
_MOST_LINE_POINTS = 5000
_MOST_HELD_LISTED = 10
_TITLE_WIDTH = 80
_NO_BREAK = "\N{NO-BREAK SPACE}"


def plot_fitted_lines(
    fit: Fit,
    x: str | None = None,
    *,
    n: int = 50,
    group: str | None = None,
    scale: str = "model",
    ax: Axes | None = None,
) -> Axes:
    """The mean outcome along `x` under each of `n` draws, over the data. With `prior_PD=True` they are the prior's.

    `x` is a number, a factor or a date. Other predictors stay at their median or commonest value, and group terms at a
    typical group, as the title says. `group` names a predictor or grouping column whose levels get lines of their own;
    past eight levels, one median line each.
    """
    variables = model_variables(require_fit(fit))
    across = _horizontal_variable(variables, x)
    others = {name: variable for name, variable in variables.items() if variable is not across}
    if group not in (None, *others):
        raise BayevalError(
            f"group must name another column of the model ({listing(others) or 'none'}), not {shown(group)}."
        )
    codes, labels = fit.used.groups(group, "group", whole="data")
    members = group_positions(codes)
    fitted = fit_predictions(fit, draws=min(whole_number("n", n), len(fit.posterior)), scale=scale)
    horizontal = Horizontal(_shown_values(across))
    along = horizontal.positions
    grid, grid_rows = _grid(across, along)
    if across.labels:
        along = along + random_stream(0).uniform(-0.15, 0.15, len(along))
    held = {name: _typical_row(variable) for name, variable in others.items() if name != group}
    frame = _grid_frame(across, grid, grid_rows, held, group, np.array([rows[0] for rows in members]))
    varying = {group, across.name} if across.labels else {group}
    lines = _mean_lines(fitted, frame, varying).reshape(len(members), len(grid), -1)
    units = PerTrial.of(fitted.design, fit.used, fitted.observed.label)
    observed = fitted.observed.y / np.where(units.trials > 0, units.trials, np.nan)

    axes, style = one_axes(ax), point_style(len(along))
    if len(labels) > len(SERIES):
        medians = axes.plot(grid, np.median(lines, axis=2).T, color=MID, alpha=0.6, linewidth=0.9)
        medians[0].set_label(f"median line of each of {len(labels):,}")
        axes.plot(along, observed, color=DARK, label="data", **style)
    else:
        faintness = float(np.clip(4 / fitted.n_draws**0.75, 0.05, 0.9))
        for draws, rows, label, colour in zip(lines, members, labels, SERIES, strict=False):
            axes.plot(grid, draws, color=colour, alpha=faintness, linewidth=0.9)
            axes.plot(along[rows], observed[rows], color=colour if group else DARK, label=plain(label), **style)
    horizontal.mark(axes)
    note_missing_means(axes, lines.max(axis=1), "line")
    classes = fitted.observed.classes
    height = f"probability that {units.label} is {classes[1]}" if fitted.observed.binary else units.label
    if fitted.observed.ordinal:
        label_classes(axes, fitted.observed)
    axes.set_ylabel(plain(height))
    axes.set_title(_held_text(fit, others, held), fontsize="small")
    add_legend([axes], title=None if group is None else plain(group))
    return axes


def _horizontal_variable(variables: dict[str, Variable], x: str | None) -> Variable:
    """Left out, it is the only numeric predictor, or the only predictor."""
    predictors = [variable for variable in variables.values() if variable.is_predictor]
    obvious = [variable for variable in predictors if not variable.labels] or predictors or list(variables.values())
    if x is None and len(obvious) == 1:
        return obvious[0]
    if not isinstance(x, str) or x not in variables:
        raise BayevalError(f"x must name a predictor ({listing(variables, 12) or 'there is none'}), not {shown(x)}.")
    return variables[x]


def _typical_row(variable: Variable) -> int:
    """A row that has the median or commonest value. Being a real one, it is valid under any transform."""
    if variable.labels:
        return variable.example(variable.levels[np.bincount(variable.labels.codes).argmax()])
    values = _shown_values(variable).to_numpy()
    return int(np.argsort(values)[len(values) // 2])


def _shown_values(variable: Variable) -> pd.Series:
    if variable.labels:
        return pd.Series(pd.Categorical.from_codes(variable.labels.codes, variable.levels), name=variable.name)
    return variable.values(variable.fitted[variable.name])


def _grid(across: Variable, positions: Floats) -> tuple[Floats, Ints | None]:
    """Where the lines are computed. Levels and times are those of fitted rows, which are given too."""
    if not (across.labels or across.is_time):
        return np.linspace(positions.min(), positions.max(), _LINE_POINTS), None
    grid, rows = np.unique(positions, return_index=True)
    step = math.ceil(len(grid) / _MOST_LINE_POINTS)
    return grid[::step], rows[::step]


def _grid_frame(
    across: Variable, grid: Floats, grid_rows: Ints | None, held: dict[str, int], group: str | None, examples: Ints
) -> pd.DataFrame:
    """The grid once for each group, given a fitted row of each."""
    rows = np.zeros(len(grid), dtype=np.intp) if grid_rows is None else grid_rows
    frame = across.fitted.iloc[np.tile(rows, len(examples))].copy()
    if grid_rows is None:
        frame[across.name] = np.tile(grid, len(examples))
    for name, row in held.items():
        frame[name] = across.fitted[name].iloc[[row] * len(frame)].array
    if group is not None:
        frame[group] = across.fitted[group].iloc[np.repeat(examples, len(grid))].array
    return frame


def _mean_lines(fitted: FitPredictions, frame: pd.DataFrame, varying: set[str | None]) -> Floats:
    """(rows, draws). Only the group terms over `varying` columns count."""
    design = fitted.design
    encoded = design.encode(frame, "the plot's grid", outcome=False, allow_new_levels=True)
    groups = tuple(
        rows if set(term.columns) <= varying else replace(rows, z=0 * rows.z)
        for term, rows in zip(design.groupings, encoded.term_rows, strict=False)
    )
    groups += encoded.term_rows[len(groups) :]
    lines = FitPredictions(
        design, fitted.posterior, replace(encoded, term_rows=groups), fitted.seed, scale=fitted.scale
    )
    return lines.matrix(lambda block: block.trial_means()).T


def _held_text(fit: Fit, variables: dict[str, Variable], held: dict[str, int]) -> str:
    parts = []
    for name, row in held.items():
        variable = variables[name]
        if name not in fit.model.design.predictor_columns:
            parts.append(f"a typical {name}")
        else:
            value = _shown_values(variable).iloc[row]
            parts.append(f"{name} = {number_text(value) if isinstance(value, float) else columns.level_text(value)}")
    if not parts:
        return ""
    unbroken = [part.replace(" ", _NO_BREAK) for part in parts]
    text = textwrap.fill(f"Held fixed: {listing(unbroken, _MOST_HELD_LISTED, quoted=False)}", _TITLE_WIDTH)
    return plain(text.replace(_NO_BREAK, " "))
