"""Figures of how the outcomes and their errors are distributed."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from bayeval.evaluation.scored import HeldOut, ScoredRows
from bayeval.plots.amounts import is_skewed, use_log_axes
from bayeval.plots.calibration import plot_reliability
from bayeval.plots.canvas import (
    ACCENT,
    DARK,
    GREY,
    LIGHT,
    MID,
    Axes,
    add_legend,
    plain,
    point_style,
)
from bayeval.plots.model_check import pp_check
from bayeval.plots.outcomes import plot_observed_predicted
from bayeval.report.drawing import ERROR_LABEL, Drawing, errors_of
from bayeval.report.evidence import Evidence
from bayeval.report.outcome_checks import simulated_zeros


def simulations(evidence: Evidence) -> Drawing | None:
    model = evidence.model
    if model is None:
        return None
    data = None if evidence.residuals.are_fitted else evidence.used.selected
    caption = "The real outcomes beside data sets simulated from the model. They should look alike."
    return Drawing(
        caption, lambda axes: pp_check(model, data=data, scale=evidence.scale, allow_new_levels=True, ax=axes)
    )


def reliability(evidence: Evidence) -> Drawing:
    caption = (
        "How often it happened against the probability that the model gave. The points should follow the diagonal."
    )
    return Drawing(caption, lambda axes: plot_reliability(HeldOut(evidence.judged, evidence.method), ax=axes))


def accuracy(evidence: Evidence) -> Drawing | None:
    if not np.isfinite(evidence.judged.mean).all():
        return None
    caption = "Each outcome against its prediction. The closer to the line, the more accurate."
    judged = evidence.judged
    if not judged.observed.ordinal and min(judged.y.min(), judged.mean.min()) >= 0 and is_skewed(judged.y):
        return Drawing(f"{caption} Both axes are logarithmic.", lambda axes: _draw_amounts(axes, judged))
    result = HeldOut(judged, evidence.method, evidence.scale)
    return Drawing(caption, lambda axes: plot_observed_predicted(result, scale=evidence.scale, ax=axes))


def _draw_amounts(axes: Axes, judged: ScoredRows) -> None:
    """On plain axes, a few large outcomes would squash all the others."""
    ends = [min(judged.y.min(), judged.mean.min()), max(judged.y.max(), judged.mean.max())]
    axes.plot(judged.mean, judged.y, color=MID, **point_style(len(judged)))
    axes.plot(ends, ends, color=GREY, linewidth=0.8, label="equal")
    use_log_axes(axes, np.r_[judged.y, judged.mean])
    axes.set(xlabel=plain(f"predicted {judged.label}"), ylabel=plain(f"observed {judged.label}"))
    add_legend([axes])


def quantiles(evidence: Evidence) -> Drawing:
    def draw(axes: Axes) -> None:
        errors = np.sort(errors_of(evidence))
        expected = ndtri((np.arange(len(errors)) + 0.5) / len(errors))
        shown = np.unique(np.searchsorted(expected, np.linspace(expected[0], expected[-1], 600)))
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        axes.plot(expected[shown], errors[shown], "o", color=MID, markersize=3)
        axes.set(xlabel="what the model expects", ylabel=ERROR_LABEL)

    return Drawing("The errors, sorted, against those that the model expects. They should follow the line.", draw)


def histogram(evidence: Evidence) -> Drawing:
    def draw(axes: Axes) -> None:
        errors = errors_of(evidence)
        grid = np.linspace(min(errors.min(), -3.5), max(errors.max(), 3.5), 300)
        axes.hist(errors, int(np.clip(2 * len(errors) ** 0.5, 10, 60)), density=True, color=LIGHT, label="errors")
        if not evidence.judged.observed.binary:
            axes.plot(grid, np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi), color=DARK, label="expected")
        axes.set(xlabel=ERROR_LABEL, yticks=[])
        add_legend([axes])

    return Drawing(
        "The errors should be spread evenly about 0. Left of it, the outcome was above its prediction.", draw
    )


def zero_counts(evidence: Evidence) -> Drawing | None:
    totals = evidence.totals
    if totals is None:
        return None

    real, simulated = (totals.y == 0).sum(), simulated_zeros(evidence, totals)

    def draw(axes: Axes) -> None:
        low, high = np.floor(min(simulated.min(), real)), max(simulated.max(), real)
        step = np.ceil((high - low + 1) / 50)
        edges = np.arange(low - 0.5, high + 1 + step, step)
        axes.hist(simulated, edges.tolist(), color=LIGHT, label="simulated data sets")
        axes.axvline(real, color=ACCENT, label="real data")
        axes.set(xlabel="number of zeros", yticks=[])
        add_legend([axes])

    matched = "" if simulated is totals.zeros else " with the same mean and spread"
    return Drawing(f"The number of zeros in the real data should lie among those of simulated data{matched}.", draw)
