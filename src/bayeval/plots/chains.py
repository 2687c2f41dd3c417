"""Plots of parameter draws, under bayesplot's names."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayeval.data.columns import as_numbers
from bayeval.effects.result import Effects
from bayeval.evaluation.row_statistics import Intervals
from bayeval.evaluation.smoothing import density_curve
from bayeval.fitting.fit import Fit
from bayeval.fitting.maximum_likelihood import LeastSquares
from bayeval.fitting.named_draws import Drawn, Names, draws_table, label_text, select_columns
from bayeval.plots.canvas import (
    ACCENT,
    DARK,
    GREY,
    LIGHT,
    MID,
    Axes,
    Panels,
    add_legend,
    colours,
    label_ticks,
    make_panels,
    one_axes,
    plain,
    returned,
)
from bayeval.plots.shapes import Bins, draw_density, draw_histogram, draw_violin, note_hidden
from bayeval.prediction.external import ExternalModel
from bayeval.support.arguments import probability, whole_number
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError, listing, suggestion

Reference: TypeAlias = LeastSquares | Mapping[str, float] | pd.Series | None

_MOST_LABELLED_ROWS = 80
_MOST_CHAINS_IN_LEGEND = 8


def mcmc_trace(fit: Drawn, pars: Names = None, *, reference: Reference = None, ax: Panels = None) -> Panels:
    """Each chain's path, a panel a parameter. Chains that have mixed lie on top of each other.

    Like every `mcmc_*` plot, it takes a fit, a model from elsewhere or a table like `fit.draws`. `pars` chooses by
    name or by the start of it; `reference` marks a `least_squares` fit, or a dict of values.
    """

    def draw(axes: Axes, chains: Floats) -> None:
        for values, style in zip(chains, _chain_styles(chains), strict=True):
            axes.plot(values, linewidth=0.4, alpha=0.7, rasterized=len(values) > 5000, **style)
        axes.set_xlabel("draw")

    return _panels(fit, pars, reference, ax, draw, vertical=False)


def mcmc_hist(
    fit: Drawn, pars: Names = None, *, reference: Reference = None, bins: int = 30, ax: Panels = None
) -> Panels:
    """A histogram of each parameter's draws."""

    def draw(axes: Axes, chains: Floats) -> None:
        binned = Bins.of(chains.ravel(), whole_number("bins", bins))
        draw_histogram(axes, chains.ravel(), binned)
        note_hidden(axes, binned.span, None, chains, of="draws")

    return _panels(fit, pars, reference, ax, draw)


def mcmc_dens(fit: Drawn, pars: Names = None, *, reference: Reference = None, ax: Panels = None) -> Panels:
    """The density of each parameter's draws."""

    def draw(axes: Axes, chains: Floats) -> None:
        grid, density = draw_density(axes, chains.ravel(), color=DARK, linewidth=1)
        axes.fill_between(grid, density, color=LIGHT)
        note_hidden(axes, axes.get_xlim(), None, chains, of="draws")

    return _panels(fit, pars, reference, ax, draw)


def mcmc_dens_overlay(fit: Drawn, pars: Names = None, *, reference: Reference = None, ax: Panels = None) -> Panels:
    """The density of each parameter in each chain. Chains that agree give the same curve."""

    def draw(axes: Axes, chains: Floats) -> None:
        for values, style in zip(chains, _chain_styles(chains), strict=True):
            draw_density(axes, values, linewidth=1.2, **style)
        note_hidden(axes, axes.get_xlim(), None, chains, of="draws")

    return _panels(fit, pars, reference, ax, draw)


def mcmc_violin(fit: Drawn, pars: Names = None, *, reference: Reference = None, ax: Panels = None) -> Panels:
    """A violin for each chain, a panel a parameter."""

    def draw(axes: Axes, chains: Floats) -> None:
        for place, (values, colour) in enumerate(zip(chains, colours(), strict=False)):
            draw_violin(axes, place, values, colour)
        label_ticks(axes, range(len(chains)))
        axes.set_xlabel("chain")

    return _panels(fit, pars, reference, ax, draw, vertical=False)


def mcmc_acf(fit: Drawn, pars: Names = None, *, lags: int = 20, ax: Panels = None) -> Panels:
    """Each chain's autocorrelation up to `lags`. It should fall to 0 quickly."""

    def draw(axes: Axes, chains: Floats) -> None:
        axes.axhline(0, color=GREY, linewidth=0.8)
        for values, style in zip(chains - chains.mean(axis=1, keepdims=True), _chain_styles(chains), strict=True):
            reach = range(min(whole_number("lags", lags), len(values) - 1) + 1)
            products = np.array([values[lag:] @ values[: len(values) - lag] for lag in reach])
            axes.plot(products / (products[0] or 1.0), linewidth=1.2, **style)
        axes.locator_params(axis="x", integer=True)
        axes.set(xlabel="lag", ylabel="autocorrelation")

    return _panels(fit, pars, None, ax, draw, vertical=False)


def mcmc_intervals(
    fit: Drawn,
    pars: Names = None,
    *,
    prob: float = 0.5,
    prob_outer: float = 0.9,
    reference: Reference = None,
    ax: Axes | None = None,
) -> Axes:
    """Each parameter's median with two intervals, on one axis with zero marked.

    A model's intercept, which would squash the rest, is left out unless `pars` names it.
    """
    intervals = Intervals.checked(prob, prob_outer, "prob")
    chosen, marks = _on_one_axis(fit, pars, reference)
    ends = np.array([np.quantile(chains, [*intervals.ends.values(), 0.5]) for chains in chosen.values()]).T
    axes, places = _rows_axes(list(chosen), ax), np.arange(len(chosen))
    inner, outer = intervals.by_name
    axes.hlines(places, ends[0], ends[3], color=MID, linewidth=1.2, label=f"{outer}% interval")
    axes.hlines(places, ends[1], ends[2], color=DARK, linewidth=3.5, label=f"{inner}% interval")
    axes.plot(ends[4], places, "o", color=LIGHT, markeredgecolor=DARK, markersize=5, label="median")
    return _mark_rows(axes, fit, list(chosen), marks, reference)


def mcmc_areas(
    fit: Drawn,
    pars: Names = None,
    *,
    prob: float = 0.5,
    prob_outer: float = 1.0,
    reference: Reference = None,
    ax: Axes | None = None,
) -> Axes:
    """Each parameter's density on one axis, with its median and its central `prob` shaded, out to `prob_outer`.

    Zero and the intercept are as in `mcmc_intervals`.
    """
    tail, cut = (1 - probability("prob", prob)) / 2, (1 - probability("prob_outer", prob_outer, ends=True)) / 2
    chosen, marks = _on_one_axis(fit, pars, reference)
    axes = _rows_axes(list(chosen), ax, 0.5)
    for place, chains in enumerate(chosen.values()):
        grid, density = density_curve(chains.ravel())
        low, median, high = np.quantile(chains, [tail, 0.5, 1 - tail])
        start, stop = np.quantile(chains, [min(cut, tail), 1 - min(cut, tail)])
        grid = np.clip(grid, start, stop)
        top = place - 0.85 * density / density.max()
        axes.fill_between(
            grid,
            place,
            top,
            (low <= grid) & (grid <= high),
            color=LIGHT,
            label=None if place else f"{prob:.0%} interval",
        )
        axes.plot(np.r_[grid[0], grid, grid[-1], grid[0]], np.r_[place, top, place, place], color=DARK, linewidth=1)
        axes.plot([median, median], [place, np.interp(median, grid, top)], color=MID, label=None if place else "median")
    axes.set_ylim(len(chosen) - 0.8, -1)
    return _mark_rows(axes, fit, list(chosen), marks, reference)


def _chosen(fit: Drawn, pars: Names, reference: Reference) -> tuple[dict[str, Floats], dict[str, float]]:
    """Each parameter's (chains, draws), and the reference values."""
    table = draws_table(fit)
    names = [label_text(label) for label in table.columns]
    if pars is None and isinstance(fit, Fit):
        table = table.iloc[:, : fit.model.parameters.effects.start]
    elif pars is None and isinstance(fit, ExternalModel):
        table = table[fit.main_parameters]
    chain = table.index.get_level_values("chain") if "chain" in table.index.names else np.zeros(len(table))
    sizes = np.unique(chain, return_counts=True)[1]
    order = np.argsort(chain, kind="stable").reshape(len(sizes) if len(set(sizes)) == 1 else 1, -1)
    chosen = {label_text(label): as_numbers(column)[order] for label, column in select_columns(table, pars).items()}
    if not isinstance(reference, LeastSquares | Mapping | pd.Series | pd.DataFrame | None):
        raise TypeError(
            f"reference must be be.least_squares(fit) or a dict by parameter, not {type(reference).__name__}."
        )
    if isinstance(reference, LeastSquares):
        return chosen, reference.table(0.95)["estimate"].dropna().to_dict()
    marks = (
        {} if reference is None else dict(reference["estimate"] if isinstance(reference, pd.DataFrame) else reference)
    )
    if marks and not marks.keys() & set(names):
        raise BayevalError(
            f"reference names {listing(marks)}, and no parameter. {suggestion(next(iter(marks)), names)}"
        )
    return chosen, {name: value for name, value in marks.items() if np.isfinite(value)}


def _on_one_axis(fit: Drawn, pars: Names, reference: Reference) -> tuple[dict[str, Floats], dict[str, float]]:
    chosen, marks = _chosen(fit, pars, reference)
    n_coefficients = len(fit.model.design.names) if isinstance(fit, Fit) else len(chosen)
    if pars is None and isinstance(fit, Fit | ExternalModel) and n_coefficients > 1:
        chosen.pop("Intercept", None)
    return chosen, marks


def _reference_label(reference: Reference) -> str:
    return "least squares" if isinstance(reference, LeastSquares) else "reference"


def _chain_styles(chains: Floats) -> list[dict[str, Any]]:
    few = len(chains) <= _MOST_CHAINS_IN_LEGEND
    return [
        {"color": colour, "label": f"chain {chain}" if few else None}
        for chain, colour in zip(range(len(chains)), colours(), strict=False)
    ]


def _panels(
    fit: Drawn,
    pars: Names,
    reference: Reference,
    ax: Panels,
    draw: Callable[[Axes, Floats], None],
    *,
    vertical: bool = True,
) -> Panels:
    chosen, marks = _chosen(fit, pars, reference)
    panels = make_panels(len(chosen), ax)
    for axes, (name, chains) in zip(panels, chosen.items(), strict=True):
        draw(axes, chains)
        axes.set_title(plain(name), fontsize="medium")
        if vertical:
            axes.set_yticks([])
            axes.locator_params(axis="x", nbins=5)
        if name in marks:
            line = axes.axvline if vertical else axes.axhline
            line(marks[name], color="black", linestyle="--", linewidth=1.2, label=_reference_label(reference))
    add_legend(panels)
    return returned(panels)


def _rows_axes(names: list[str], ax: Axes | None, height: float = 0.22) -> Axes:
    axes = one_axes(ax, (6.4, min(1.6 + height * len(names), 16)))
    step = math.ceil(len(names) / _MOST_LABELLED_ROWS)
    axes.set_yticks(range(0, len(names), step), [plain(name) for name in names[::step]], fontsize="small")
    axes.set_ylim(len(names) - 0.5, -0.5)
    return axes


def _mark_rows(axes: Axes, fit: Drawn, names: list[str], marks: dict[str, float], reference: Reference) -> Axes:
    places = [place for place, name in enumerate(names) if name in marks]
    if places:
        axes.plot(
            [marks[names[place]] for place in places], places, "x", color=ACCENT, label=_reference_label(reference)
        )
    no_effect = fit.no_effect if isinstance(fit, Effects) else 0.0
    left, right = axes.get_xlim()
    is_bare = isinstance(fit, pd.DataFrame | pd.Series | np.ndarray)  # such as predictions, which may lie far from 0
    if no_effect is not None and (left < no_effect < right or not is_bare):
        axes.axvline(no_effect, color=GREY, linewidth=0.8, zorder=0)
    add_legend([axes])
    return axes
