"""Figures of the errors against a variable, time or groups."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayeval.evaluation.smoothing import binned_means
from bayeval.model.date_functions import DAYS
from bayeval.plots.canvas import (
    ACCENT,
    DARK,
    GREY,
    MID,
    SERIES,
    Axes,
    Horizontal,
    add_legend,
    plain,
    point_style,
)
from bayeval.report.drawing import ERROR_LABEL, Drawing, errors_of
from bayeval.report.evidence import Evidence
from bayeval.report.fairness import largest_groups
from bayeval.report.significance import Partition
from bayeval.support.arrays import Floats

_MOST_GROUPS_DRAWN = 30
_MOST_POINTS = 5000


def _column(evidence: Evidence, name: str) -> pd.Series:
    if name in evidence.factors:
        factor = evidence.factors[name]
        return pd.Series(
            pd.Categorical.from_codes(factor.codes, list(factor.levels)), name=name
        ).cat.remove_unused_categories()
    if name in evidence.numbers:
        return pd.Series(evidence.numbers[name], name=name)
    ranks = pd.Series(evidence.residuals.predicted, name="prediction, as a percentile").rank(pct=True)
    return 100 * ranks


def _against(axes: Axes, column: pd.Series, errors: Floats, *, points: bool = True) -> Horizontal:
    horizontal = Horizontal(column)
    axes.axhline(0, color=GREY, linewidth=0.8)
    if points:
        step = len(errors) // _MOST_POINTS + 1
        axes.plot(horizontal.positions[::step], errors[::step], color=MID, **point_style(len(errors[::step])))
    axes.set_ylabel(ERROR_LABEL)
    horizontal.mark(axes)
    return horizontal


def _bins(horizontal: Horizontal, n_rows: int) -> int:
    return len(horizontal.levels) or int(np.clip(n_rows**0.5 / 2, 2, 20))


def _draw_means(axes: Axes, horizontal: Horizontal, errors: Floats, rows: np.ndarray, colour: str, label: str) -> None:
    table = binned_means(horizontal.positions[rows], errors[rows], _bins(horizontal, len(errors[rows])))
    axes.errorbar(
        table["x"], table["mean"], 2 * table["se"].fillna(0), fmt="o", color=colour, markersize=4, label=label
    )


def _with_means(evidence: Evidence, column: pd.Series, caption: str, *, points: bool = True) -> Drawing:
    def draw(axes: Axes) -> None:
        errors = errors_of(evidence)
        horizontal = _against(axes, column, errors, points=points and not evidence.judged.observed.binary)
        _draw_means(axes, horizontal, errors, np.arange(len(errors)), ACCENT, "mean ± 2 se")
        add_legend([axes])

    return Drawing(caption, draw)


def mean_errors(evidence: Evidence, name: str) -> Drawing | None:
    column = _column(evidence, name)
    if column.nunique() < 2:
        return None
    return _with_means(
        evidence, column, f"Errors against {name}. Their means should stay near 0; above it is too high."
    )


def errors_in_time(evidence: Evidence) -> Drawing | None:
    ordering = evidence.structure.ordering
    caption = "Errors in time order. Long runs on one side of 0 mean that they are autocorrelated."
    return _with_means(evidence, ordering.times.rename(ordering.name), caption) if ordering else None


def errors_by_cycle(evidence: Evidence) -> Drawing | None:
    ordering = evidence.structure.ordering
    if ordering is None or (cycle := ordering.cycle) is None:
        return None
    labels = [DAYS[place] if cycle.name == "weekday" else str(place) for place in cycle.places.labels]
    column = pd.Series(pd.Categorical.from_codes(cycle.places.codes, labels), name=cycle.name)
    return _with_means(evidence, column, f"The mean error by {cycle.name}. Each should be near 0.", points=False)


def error_spread(evidence: Evidence, name: str) -> Drawing:
    def draw(axes: Axes) -> None:
        errors = errors_of(evidence)
        horizontal = _against(axes, _column(evidence, name), errors)
        table = binned_means(
            horizontal.positions, errors**2, len(horizontal.levels) or min(_bins(horizontal, len(errors)), 8)
        )
        for sign, label in ((1, "twice their root mean square"), (-1, None)):
            axes.plot(table["x"], 2 * sign * np.sqrt(table["mean"]), "o-", color=ACCENT, markersize=3, label=label)
        add_legend([axes])

    return Drawing(f"Errors against {name}. The two lines should stay level, near -2 and 2.", draw)


def interaction(evidence: Evidence, first: str, second: str) -> Drawing:
    def draw(axes: Axes) -> None:
        errors, other = errors_of(evidence), _column(evidence, second)
        horizontal = _against(axes, _column(evidence, first), errors, points=False)
        if second not in evidence.factors:
            halves = Partition.by_quantile(other.to_numpy(), 2).codes
            other = pd.Series(pd.Categorical.from_codes(halves, ["low", "high"]))
        for code, (level, colour) in enumerate(zip(other.cat.categories, SERIES, strict=False)):
            _draw_means(axes, horizontal, errors, np.flatnonzero(other.cat.codes == code), colour, plain(level))
        add_legend([axes], plain(second))

    return Drawing(f"Mean errors against {first}, by {second}. All should stay near 0.", draw)


def errors_by_cluster(evidence: Evidence) -> Drawing | None:
    clusters = evidence.structure.clusters
    if clusters is None:
        return None

    def draw(axes: Axes) -> None:
        errors, groups = errors_of(evidence), clusters.groups
        means = groups.means(errors)
        places = pd.Series(
            np.argsort(np.argsort(means))[groups.codes] + 1.0, name=f"{clusters.name}, by its mean error"
        )
        _against(axes, places, errors)
        axes.plot(np.arange(len(means)) + 1, np.sort(means), "o", color=ACCENT, markersize=3, label="group's mean")
        add_legend([axes])

    return Drawing("Each group's errors. They should be scattered about 0, and not about a level of their own.", draw)


def group_slopes(evidence: Evidence, name: str) -> Drawing | None:
    clusters = evidence.structure.clusters
    if clusters is None:
        return None

    def draw(axes: Axes) -> None:
        errors, x, groups = errors_of(evidence), evidence.numbers[name], clusters.groups
        _against(axes, pd.Series(x, name=name), errors)
        for code in np.argsort(-groups.sizes, kind="stable")[:_MOST_GROUPS_DRAWN]:
            if np.ptp(own := x[groups.codes == code]):
                ends = np.array([own.min(), own.max()])
                line = np.polynomial.Polynomial.fit(own, errors[groups.codes == code], 1)
                axes.plot(ends, line(ends), color=ACCENT, linewidth=0.8)

    return Drawing(f"Errors against {name}, with a line for each {clusters.name}. The lines should be level.", draw)


def group_bias(groups: pd.DataFrame) -> Drawing | None:
    caption = "The mean error in {}, with two standard errors. Right of 0 is predicted too high."
    return _by_group(groups, "bias", 0.0, "predicted - observed", caption)


def group_coverage(groups: pd.DataFrame) -> Drawing | None:
    measure = [name.removesuffix("_expected") for name in groups.columns if name.endswith("_expected")][-1]
    label = f"share of outcomes in their {measure.removeprefix('coverage_')}% interval"
    caption = "Coverage in {}, with two standard errors. The line is what the model expects."
    return _by_group(groups, measure, groups[f"{measure}_expected"].mean(), label, caption)


def _by_group(groups: pd.DataFrame, measure: str, ideal: float, label: str, caption: str) -> Drawing | None:
    """`caption` has a place for which groups are drawn."""
    shown = largest_groups(groups, _MOST_GROUPS_DRAWN)
    if not np.isfinite(shown[measure]).all():
        return None

    def draw(axes: Axes) -> None:
        axes.axvline(ideal, color=GREY, linewidth=0.8)
        reach = 2 * shown[f"{measure}_se"].fillna(0)
        axes.errorbar(shown[measure], range(len(shown)), xerr=reach, fmt="o", color=DARK, markersize=4)
        axes.set_yticks(range(len(shown)), [plain(name)[:40] for name in shown.index])
        axes.set(xlabel=label, ylim=(len(shown) - 0.5, -0.5))

    which = "each group" if len(shown) == len(groups) else f"the {len(shown)} largest groups"
    return Drawing(caption.format(which), draw, 1.2 + 0.2 * len(shown))
