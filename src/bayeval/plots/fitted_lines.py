"""Regression lines from posterior or prior draws, over the data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.evaluation.scored import group_positions
from bayeval.fitting.fit import Fit, require_fit
from bayeval.model.design import GroupRows
from bayeval.model.formula_design import FormulaDesign
from bayeval.model.syntax import Name, names_in, source
from bayeval.plots.canvas import DARK, MID, SERIES, Axes, add_legend, one_axes, plain, point_style
from bayeval.prediction.from_fit import FitPredictions
from bayeval.prediction.matrices import fit_predictions
from bayeval.support.arguments import whole_number
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, listing, shown

_LINE_POINTS = 100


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

    Other predictors stay at their median or commonest value, and group terms at a typical group. `group` names a
    predictor or grouping column whose levels get lines of their own; past eight levels, one median line each.
    """
    frame = require_fit(fit).data
    x = _checked_columns(fit, frame, x, group)
    along = columns.as_numbers(frame[x])
    codes, labels = fit.used.groups(group, "group", whole="data")
    members = group_positions(codes)
    fitted = fit_predictions(
        fit, draws=min(whole_number("n", n), len(fit.posterior)), seed=fit.resolved_seed, scale=scale
    )
    is_factor = any(name.startswith(f"C({source(Name(x))}") for name in fitted.rows.factors)
    grid = np.unique(along) if is_factor else np.linspace(along.min(), along.max(), _LINE_POINTS)
    lines = _mean_lines(fitted, frame, x, grid, group, [rows[0] for rows in members])
    observed = fitted.observed.y / np.where(fitted.rows.trials > 0, fitted.rows.trials, np.nan)

    axes, style = one_axes(ax), point_style(len(along))
    if len(labels) > len(SERIES):
        axes.plot(grid, np.median(lines, axis=2).T, color=MID, alpha=0.6, linewidth=0.9)
        axes.plot(along, observed, color=DARK, label="data", **style)
    else:
        for draws, rows, label, colour in zip(lines, members, labels, SERIES, strict=False):
            axes.plot(
                grid, draws, color=colour, alpha=float(np.clip(4 / fitted.n_draws**0.75, 0.05, 0.9)), linewidth=0.9
            )
            axes.plot(along[rows], observed[rows], color=colour if group else DARK, label=plain(label), **style)
    axes.set(
        xlabel=plain(x),
        ylabel="share of successes" if fitted.design.outcome.is_paired else plain(fitted.observed.label),
    )
    add_legend([axes])
    return axes


def _checked_columns(fit: Fit, frame: pd.DataFrame, x: str | None, group: str | None) -> str:
    design = fit.model.design
    predictors = design.predictor_columns if isinstance(design, FormulaDesign) else []
    numeric = [name for name in predictors if columns.column_kind(frame[name]) == "number"]
    offsets = names_in(*design.formula.offsets) if isinstance(design, FormulaDesign) else []
    obvious = [name for name in numeric if name not in offsets]
    x = obvious[0] if x is None and len(obvious) == 1 else x
    if x is None or x not in numeric:
        raise BayevalError(f"x must name a numeric predictor ({listing(numeric) or 'there is none'}), not {shown(x)}.")
    others = [name for name in dict.fromkeys([*predictors, *design.group_columns]) if name != x]
    if group not in (None, *others):
        raise BayevalError(
            f"group must name another column of the model ({listing(others) or 'none'}), not {shown(group)}."
        )
    return x


def _typical_row(column: pd.Series) -> int:
    """A row that has the median or commonest value. Being a real one, it is valid under any transform."""
    if columns.column_kind(column) == "number":
        return int(np.argsort(columns.as_numbers(column))[len(column) // 2])
    codes = columns.as_labels(column).codes
    return int(np.argmax(codes == np.bincount(codes).argmax()))


def _mean_lines(
    fitted: FitPredictions, frame: pd.DataFrame, x: str, grid: Floats, group: str | None, examples: list[int]
) -> Floats:
    """(groups, grid, draws), given an example row of each group."""
    design = fitted.design
    table = {}
    for name in design.columns:
        rows = examples if name == group else [_typical_row(frame[name])] * len(examples)
        table[name] = frame[name].iloc[np.repeat(rows, len(grid))].array
    table[x] = np.tile(grid, len(examples))
    encoded = design.encode(pd.DataFrame(table), "the plot's grid", outcome=False)
    groups = tuple(
        rows if term.columns == (group,) else GroupRows(rows.codes, 0 * rows.z)
        for term, rows in zip(design.groupings, encoded.groups, strict=True)
    )
    lines = FitPredictions(design, fitted.posterior, replace(encoded, groups=groups), fitted.seed, scale=fitted.scale)
    return lines.matrix(lambda block: block.trial_means()).T.reshape(len(examples), len(grid), -1)
