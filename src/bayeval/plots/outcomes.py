"""Plots of the outcome and of what a model expects it to be."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayeval.data.frames import as_frame, get_column
from bayeval.data.missing import complete_rows
from bayeval.data.row_values import UsedRows
from bayeval.evaluation.pairing import paired
from bayeval.evaluation.point_accuracy import PointModel, point_predictions, points_in_one_unit
from bayeval.fitting.fit import Fit
from bayeval.fitting.tables import Estimated, weekday_means
from bayeval.model.date_functions import DAYS
from bayeval.plots.canvas import (
    ACCENT,
    DARK,
    GREY,
    MID,
    Axes,
    Panels,
    add_legend,
    by_group,
    colours,
    label_classes,
    label_ticks,
    one_axes,
    plain,
    point_style,
)
from bayeval.plots.proportions import PerTrial
from bayeval.plots.shapes import Bins, draw_histogram, note_missing_means
from bayeval.prediction.from_arrays import read_outcome
from bayeval.prediction.resolve import AnyModel, resolve
from bayeval.support.arguments import whole_number
from bayeval.support.arrays import Floats, Ints
from bayeval.support.errors import BayevalError


def plot_outcome(
    model: Any, y: str | None = None, *, bins: int = 30, group: Any = None, scale: str | None = None, ax: Panels = None
) -> Panels:
    """A histogram of the outcome, with its mean and median. Give a model, the values, or a frame and its `y`."""
    if isinstance(model, AnyModel):
        resolved = resolve(model, scale=scale)
        observed, used = resolved.predictions.observed, resolved.used
        units = PerTrial.of(resolved.design, used, observed.label)
        values, label, classes = (observed.y - observed.lowest) / units.trials, units.label, observed.classes
    else:
        column, classes = read_outcome(model if y is None else get_column(as_frame(model), y))
        used = UsedRows(
            column.to_frame() if y is None else as_frame(model), complete_rows(column.to_frame(), [column.name])
        )
        values, label = column.to_numpy()[used.kept], column.name
    binned = Bins.of(values, whole_number("bins", bins))

    def draw(axes: Axes, rows: Ints) -> None:
        draw_histogram(axes, values[rows], binned)
        axes.set(xlabel=plain(label), ylabel="rows")
        if classes:
            label_ticks(axes, classes)
        else:
            axes.axvline(float(values[rows].mean()), color=ACCENT, label="mean")
            axes.axvline(float(np.median(values[rows])), color=DARK, linestyle="--", label="median")
        binned.account_for(axes, values[rows])

    return by_group(used, group, ax, draw, shared="x")


def plot_observed_predicted(
    model: PointModel | None = None,
    data: Any = None,
    *,
    group: Any = None,
    y: Any = None,
    yrep: Any = None,
    scale: str | None = None,
    allow_new_levels: bool = False,
    ax: Panels = None,
) -> Panels:
    """The outcome against its predictive mean. The arguments are those of `goodness_of_fit`."""
    points = point_predictions(model, data, scale, y=y, yrep=yrep, allow_new_levels=allow_new_levels)
    units = PerTrial.of(points.design, points.used, points.label)
    labels = f"predicted {units.label}", f"observed {units.label}"
    panels = _against_diagonal(points.mean / units.trials, points.y / units.trials, labels, points.used, group, ax)
    if points.observed.ordinal:
        for axes in np.ravel(panels):
            label_classes(axes, points.observed)
            axes.set_xlabel(f"predicted mean class, counted from {points.observed.lowest}")
    return panels


def plot_fitted_pair(
    first: PointModel | Mapping[str, PointModel],
    second: PointModel | None = None,
    *,
    labels: Sequence[str] = ("first model", "second model"),
    data: Any = None,
    group: Any = None,
    scale: str | None = None,
    allow_new_levels: bool = False,
    ax: Panels = None,
) -> Panels:
    """One model's predictive means against another's for the same rows. Give the two, or a dict of the two by name."""
    models = list(first.values()) if isinstance(first, Mapping) else [first, second]
    names = list(first) if isinstance(first, Mapping) else list(labels)
    if len(models) != 2 or models[1] is None or len(names) != 2:
        raise BayevalError("plot_fitted_pair needs exactly two models: give both, or a dict of the two by name.")
    distinct = names if names[0] != names[1] else ["first", "second"]
    by_name: dict[str, Any] = dict(zip(distinct, models, strict=True))
    one, other = paired(points_in_one_unit(by_name, data, scale, allow_new_levels=allow_new_levels)).values()
    titles = f"fitted by {names[0]}", f"fitted by {names[1]}"
    return _against_diagonal(one.mean, other.mean, titles, one.used, group, ax)


def _against_diagonal(
    across: Floats, up: Floats, labels: tuple[str, str], used: UsedRows, group: Any, ax: Panels
) -> Panels:
    def draw(axes: Axes, rows: Ints) -> None:
        note_missing_means(axes, across[rows] + up[rows], "row")
        rows = rows[np.isfinite(across[rows] + up[rows])]
        style = point_style(len(np.unique(across[rows] + 1j * up[rows])) or 1)
        axes.plot(across[rows], up[rows], color=MID, **style)
        anchor = float(across[rows].mean()) if len(rows) else 0.0
        axes.axline((anchor, anchor), slope=1, color=GREY, linewidth=0.8, label="equal")
        axes.set(xlabel=plain(labels[0]), ylabel=plain(labels[1]))

    return by_group(used, group, ax, draw)


def plot_weekday_profile(
    fit: Estimated | Mapping[str, Estimated], *, conf_level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Each day's mean with its interval, for a weekday model or, side by side, a dict of them."""
    models = fit if isinstance(fit, Mapping) else {f"mean, with {conf_level:.0%} interval": fit}
    tables = {name: weekday_means(model, conf_level) for name, model in models.items()}
    axes = one_axes(ax)
    for number, ((name, table), colour) in enumerate(zip(tables.items(), colours(), strict=False)):
        places = np.arange(7) + 0.4 * (number - (len(tables) - 1) / 2) / len(tables)
        axes.plot(places, table["estimate"], "o-", color=colour, linewidth=0.8, markersize=5, label=plain(name))
        axes.vlines(places, table["conf_low"], table["conf_high"], color=colour, linewidth=2)
        source = models[name]
        axes.set_ylabel(plain((source if isinstance(source, Fit) else source.fit).model.design.outcome.label))
    label_ticks(axes, DAYS)
    add_legend([axes])
    return axes
