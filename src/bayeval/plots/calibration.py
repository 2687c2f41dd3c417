"""Whether a model's probabilities can be taken at face value, and how its cross-validation went."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from bayeval.evaluation.calibration import pit_values, uniform_ecdf_band
from bayeval.evaluation.cross_validation import CrossValidation
from bayeval.evaluation.leave_one_out import Loo, loo
from bayeval.evaluation.point_accuracy import PointModel, point_predictions
from bayeval.evaluation.scored import HeldOut, score_rows
from bayeval.evaluation.smoothing import binned_means
from bayeval.evaluation.summaries import require_binary
from bayeval.plots.canvas import (
    ACCENT,
    DARK,
    GREY,
    LIGHT,
    MID,
    Axes,
    Horizontal,
    Panels,
    add_legend,
    add_note,
    by_group,
    make_panels,
    one_axes,
    plain,
    point_style,
    returned,
)
from bayeval.plots.proportions import PerTrial
from bayeval.plots.shapes import note_missing_means
from bayeval.prediction.resolve import AnyModel
from bayeval.support.arguments import one_of, probability, whole_number
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import counted

_Z_95 = 1.959964
_FEWEST_FOR_A_BAND = 4


def ppc_pit_ecdf(
    y: Any,
    yrep: Any = None,
    *,
    prob: float = 0.95,
    plot_diff: bool = False,
    group: Any = None,
    data: Any = None,
    allow_new_levels: bool = False,
    ax: Panels = None,
) -> Panels:
    """The distribution of each outcome's place in its predictive distribution (PIT), which should be uniform.

    A calibrated model's curve stays wholly inside the band with probability `prob`. Ties in a discrete outcome are
    broken at random. `plot_diff` subtracts the diagonal, which shows more when there are many rows.

    In place of `y` and `yrep` it takes a cross-validation, or a model with optional new `data`. A model's own rows are
    then left out one at a time, by importance sampling, if it has a log-likelihood.
    """
    prob = probability("prob", prob)
    model, arrays = (y, {}) if yrep is None else (None, {"y": y, "yrep": yrep})
    values, used, how = pit_values(model, data, allow_new_levels=allow_new_levels, **arrays)

    def draw(axes: Axes, rows: Ints) -> None:
        draw_pit_ecdf(axes, values[rows], how, prob, plot_diff)

    return by_group(used, group, ax, draw, shared="x")


def draw_pit_ecdf(axes: Axes, values: Floats, how: str, prob: float, plot_diff: bool) -> None:
    if len(values) < _FEWEST_FOR_A_BAND:
        points = np.linspace(0, 1, 201)
        add_note(axes, f"No band for {counted(len(values), 'row')}")
    else:
        points, low, high = (np.r_[0, part, 1] for part in uniform_ecdf_band(len(values), prob))
        band = (low - points, high - points) if plot_diff else (low, high)
        axes.fill_between(points, *band, color=LIGHT, alpha=0.6, linewidth=0, label=f"{prob:.0%} simultaneous band")
    base = points if plot_diff else 0.0
    ecdf = np.searchsorted(np.sort(values), points, "right") / len(values)
    axes.plot(points, points - base, color=GREY, linewidth=0.8)
    axes.plot(points, ecdf - base, color=DARK, label="observed")
    axes.set(xlabel=f"PIT ({how})" if how else "PIT", ylabel="ECDF minus uniform" if plot_diff else "ECDF")


def plot_reliability(
    model: AnyModel | HeldOut | None = None,
    data: Any = None,
    *,
    bins: int = 10,
    group: Any = None,
    y: Any = None,
    yrep: Any = None,
    allow_new_levels: bool = False,
    ax: Panels = None,
) -> Panels:
    """For a binary outcome, how often it happened against the probability that the model gave, in bins of equal size.

    The bars are 95% Wilson intervals. Pass a cross-validation to see it out of sample.
    """
    bins = whole_number("bins", bins)
    scored = score_rows(model, data, y=y, yrep=yrep, allow_new_levels=allow_new_levels)
    require_binary(scored.observed)
    label, classes = scored.observed.label, scored.observed.classes
    event = f"that {label} is {classes[1]}" if classes else f"of {label}"

    def draw(axes: Axes, rows: Ints) -> None:
        table = binned_means(scored.columns["mean"][rows], scored.observed.y[rows], bins)
        share, correction = table["mean"], _Z_95**2 / table["count"]
        centre = (share + correction / 2) / (1 + correction)
        reach = np.sqrt(correction * share * (1 - share) + correction**2 / 4) / (1 + correction)
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, label="calibrated")
        axes.vlines(table["x"], centre - reach, centre + reach, color=MID)
        axes.plot(table["x"], share, "o-", color=DARK, markersize=4, linewidth=1, label="observed, with 95% interval")
        axes.set(xlabel=plain(f"predicted probability {event}"), ylabel="observed share")

    return by_group(scored.used, group, ax, draw)


def plot_residuals(
    model: PointModel | None = None,
    data: Any = None,
    *,
    x: Any = None,
    group: Any = None,
    y: Any = None,
    yrep: Any = None,
    scale: str | None = None,
    allow_new_levels: bool = False,
    ax: Panels = None,
) -> Panels:
    """Observed minus predictive mean against `x` (a predictor, a date, any column), or against that mean.

    The binned means, with two standard errors, should stay around 0. Pass a cross-validation to see it out of sample.
    """
    points = point_predictions(model, data, scale, y=y, yrep=yrep, allow_new_levels=allow_new_levels)
    units = PerTrial.of(points.design, points.used, points.label)
    residuals = (points.y - points.mean) / units.trials
    predicted = pd.Series(points.mean / units.trials, name=f"predicted {units.label}")
    horizontal = Horizontal(predicted if x is None else points.used.values(x, "x"))

    def draw(axes: Axes, rows: Ints) -> None:
        note_missing_means(axes, residuals[rows], "row")
        rows = rows[np.isfinite(residuals[rows])]
        places = horizontal.positions[rows]
        table = binned_means(
            places, residuals[rows], len(horizontal.levels) or int(np.clip(len(rows) ** 0.5 / 1.5, 2, 25))
        )
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.plot(places, residuals[rows], color=MID, **point_style(len(rows) or 1))
        axes.errorbar(
            table["x"],
            table["mean"],
            2 * table["se"].fillna(0),
            fmt="o",
            color=ACCENT,
            markersize=4,
            label="mean ± 2 se",
        )
        axes.set_ylabel("observed - predicted")
        horizontal.mark(axes)

    return by_group(points.used, group, ax, draw)


def plot_folds(cv: CrossValidation, *, measure: str | None = None, ax: Panels = None) -> Panels:
    """Each fold's summary and their mean: a panel for each column of `cv.cv`, or only for `measure`."""
    if not isinstance(cv, CrossValidation):
        raise TypeError(f"plot_folds takes the result of be.cv_kfold or be.cv_rolling, not {type(cv).__name__}.")
    folds, means = cv.folds, cv.cv.iloc[0]
    names = list(means.index) if measure is None else [one_of("measure", measure, list(means.index))]
    panels = make_panels(len(names), ax)
    for axes, name in zip(panels, names, strict=True):
        axes.plot(folds["fold"], folds[name], color=DARK, label="fold", **point_style(len(folds)))
        axes.axhline(means[name], color=ACCENT, label="mean")
        axes.locator_params(axis="x", integer=True)
        axes.set(xlabel="fold", ylabel=name)
        if undefined := int((~np.isfinite(folds[name])).sum()):
            add_note(axes, f"Infinite or undefined in {counted(undefined, 'fold')}")
    add_legend(panels)
    return returned(panels)


def plot_pareto_k(result: Loo | AnyModel, *, ax: Axes | None = None) -> Axes:
    """Each row's Pareto k from `loo`. Rows above the threshold have much influence; the worst are labelled."""
    result = result if isinstance(result, Loo) else loo(result)
    threshold, k = result.k_threshold, result.columns["pareto_k"]
    k = np.minimum(k, k[np.isfinite(k)].max(initial=1.0) + 0.5)  # an infinite k is drawn just above the rest
    axes = one_axes(ax)
    axes.plot(np.flatnonzero(k <= threshold), k[k <= threshold], color=MID, **point_style(len(k)))
    for rows, marker, label in ((result.unreliable, "o", "unreliable"), (result.was_refitted, "s", "refitted exactly")):
        if rows.any():
            axes.plot(np.flatnonzero(rows), k[rows], marker, color=ACCENT, markersize=5, label=label)
    for row in np.argsort(-k)[: min(int((k > threshold).sum()), 5)]:
        axes.annotate(
            plain(result.index[row]), (row, k[row]), xytext=(5, 0), textcoords="offset points", fontsize="small"
        )
    axes.axhline(threshold, color=GREY, linestyle="--", label=f"threshold {threshold:.2g}")
    axes.set(xlabel="row", ylabel="Pareto k")
    add_legend([axes])
    return axes
