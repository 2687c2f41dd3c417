"""The report's figures, as images to embed. They bypass pyplot, so a notebook shows none of them twice.

An error is always the prediction minus the outcome, so what lies above 0 is predicted too high.
"""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayeval.evaluation.scored import HeldOut
from bayeval.evaluation.smoothing import binned_means
from bayeval.model.weekday_design import DAYS
from bayeval.plots.calibration import plot_reliability
from bayeval.plots.canvas import (
    ACCENT,
    DARK,
    GREY,
    LIGHT,
    MID,
    SERIES,
    Axes,
    Horizontal,
    add_legend,
    plain,
    point_style,
)
from bayeval.plots.model_check import pp_check
from bayeval.plots.outcomes import plot_observed_predicted
from bayeval.report.evidence import Evidence
from bayeval.report.findings import ACCURATE, FAIR, WRONG, Fault, Finding
from bayeval.report.model_facts import PREDICTION
from bayeval.report.significance import Partition
from bayeval.support.arrays import Floats

_MOST_GROUPS_DRAWN = 30
_MOST_POINTS = 5000
_ERROR = "predicted - observed, in sds"

Key = tuple[str, ...]  # the name of a figure, then the variables that it is of


@dataclass(frozen=True)
class Image:
    caption: str
    source: str


@dataclass(frozen=True)
class Drawing:
    caption: str
    draw: Callable[[Axes], object]
    height: float = 3.0

    def image(self) -> Image:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(4.7, self.height), layout="constrained")
        axes = figure.add_subplot()
        axes.spines[["top", "right"]].set_visible(False)
        self.draw(axes)
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=150)
        return Image(self.caption, f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}")


_FIGURE_OF_FAULT = {
    **dict.fromkeys(("overdispersed", "too narrow", "too wide", "heavy tails", "light tails"), "quantiles"),
    **dict.fromkeys(("right skew", "left skew", "shift"), "histogram"),
    **dict.fromkeys(("range", "mean"), "simulations"),
    **dict.fromkeys(("many zeros", "few zeros"), "zeros"),
    **dict.fromkeys(("curve", "curved prediction"), "means"),
    **dict.fromkeys(("streaks", "streaks in groups", "alternation"), "time"),
    **dict.fromkeys(("group bias", "group coverage"), "groups"),
    "unequal variance": "spread",
    "interaction": "crossing",
    "cycle": "cycle",
    "clustering": "clusters",
    "group slopes": "slopes",
}


def images(
    evidence: Evidence, problems: Sequence[Finding], groups: pd.DataFrame | None
) -> tuple[list[Image | None], dict[str, list[Image]]]:
    """One for each problem, and the usual ones by question. None is shown twice."""
    drawn: set[Key] = set()

    def image(key: Key | None) -> Image | None:
        if key is None or key in drawn:
            return None
        drawn.add(key)
        drawing = _group_drawing(groups, key[1]) if key[0] == "groups" else _DRAWINGS[key[0]](evidence, *key[1:])
        return drawing.image() if drawing else None

    is_binary = evidence.judged.observed.binary
    usual: dict[str, list[Key]] = {
        WRONG: [("simulations",), ("reliability" if is_binary else "quantiles",), ("means", PREDICTION), ("time",)],
        ACCURATE: [] if is_binary else [("accuracy",)],
        FAIR: [("groups", "group bias")],
    }
    of_problems = [image(_key(problem.fault)) for problem in problems]
    return of_problems, {question: list(filter(None, map(image, keys))) for question, keys in usual.items()}


def _key(fault: Fault | None) -> Key | None:
    if fault is None or fault.kind not in _FIGURE_OF_FAULT:
        return None
    name = _FIGURE_OF_FAULT[fault.kind]
    return (name, fault.kind) if name == "groups" else (name, *fault.variables)


def _errors(evidence: Evidence) -> Floats:
    return -evidence.residuals.values


def _simulations(evidence: Evidence) -> Drawing | None:
    model = evidence.model
    if model is None:
        return None
    data = None if evidence.residuals.are_fitted else evidence.used.selected
    caption = "The real outcomes beside data sets simulated from the model. They should look alike."
    return Drawing(
        caption, lambda axes: pp_check(model, data=data, scale=evidence.scale, allow_new_levels=True, ax=axes)
    )


def _reliability(evidence: Evidence) -> Drawing:
    caption = (
        "How often it happened against the probability that the model gave. The points should follow the diagonal."
    )
    return Drawing(caption, lambda axes: plot_reliability(HeldOut(evidence.judged, evidence.method), ax=axes))


def _accuracy(evidence: Evidence) -> Drawing | None:
    if not np.isfinite(evidence.judged.mean).all():
        return None
    caption = "Each outcome against its prediction. The closer to the line, the more accurate."
    result = HeldOut(evidence.judged, evidence.method, evidence.scale)
    return Drawing(caption, lambda axes: plot_observed_predicted(result, scale=evidence.scale, ax=axes))


def _quantiles(evidence: Evidence) -> Drawing:
    def draw(axes: Axes) -> None:
        errors = np.sort(_errors(evidence))
        expected = ndtri((np.arange(len(errors)) + 0.5) / len(errors))
        shown = np.unique(np.searchsorted(expected, np.linspace(expected[0], expected[-1], 600)))
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        axes.plot(expected[shown], errors[shown], "o", color=MID, markersize=3)
        axes.set(xlabel="what the model expects", ylabel=_ERROR)

    return Drawing("The errors, sorted, against those that the model expects. They should follow the line.", draw)


def _histogram(evidence: Evidence) -> Drawing:
    def draw(axes: Axes) -> None:
        errors = _errors(evidence)
        grid = np.linspace(min(errors.min(), -3.5), max(errors.max(), 3.5), 300)
        axes.hist(errors, int(np.clip(2 * len(errors) ** 0.5, 10, 60)), density=True, color=LIGHT, label="errors")
        if not evidence.judged.observed.binary:
            axes.plot(grid, np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi), color=DARK, label="expected")
        axes.set(xlabel=_ERROR, yticks=[])
        add_legend([axes])

    return Drawing(
        "The errors should be spread evenly about 0. Left of it, the outcome was above its prediction.", draw
    )


def _zeros(evidence: Evidence) -> Drawing | None:
    totals = evidence.totals
    if totals is None:
        return None

    def draw(axes: Axes) -> None:
        real = (totals.y == 0).sum()
        low, high = min(totals.zeros.min(), real), max(totals.zeros.max(), real)
        edges = np.arange(low - 0.5, high + 1 + (step := np.ceil((high - low + 1) / 50)), step)
        axes.hist(totals.zeros, edges.tolist(), color=LIGHT, label="simulated data sets")
        axes.axvline(real, color=ACCENT, label="real data")
        axes.set(xlabel="number of zeros", yticks=[])
        add_legend([axes])

    return Drawing("The number of zeros in the real data should lie among those of simulated data.", draw)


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
    axes.set_ylabel(_ERROR)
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
        errors = _errors(evidence)
        horizontal = _against(axes, column, errors, points=points and not evidence.judged.observed.binary)
        _draw_means(axes, horizontal, errors, np.arange(len(errors)), ACCENT, "mean ± 2 se")
        add_legend([axes])

    return Drawing(caption, draw)


def _means(evidence: Evidence, name: str) -> Drawing | None:
    column = _column(evidence, name)
    if column.nunique() < 2:
        return None
    return _with_means(
        evidence, column, f"Errors against {name}. Their means should stay near 0; above it is too high."
    )


def _time(evidence: Evidence) -> Drawing | None:
    ordering = evidence.structure.ordering
    caption = "Errors in time order. Long runs on one side of 0 mean that they are autocorrelated."
    return _with_means(evidence, ordering.times.rename(ordering.name), caption) if ordering else None


def _cycle(evidence: Evidence) -> Drawing | None:
    ordering = evidence.structure.ordering
    if ordering is None or (cycle := ordering.cycle) is None:
        return None
    labels = [DAYS[place] if cycle.name == "weekday" else str(place) for place in cycle.places.labels]
    column = pd.Series(pd.Categorical.from_codes(cycle.places.codes, labels), name=cycle.name)
    return _with_means(evidence, column, f"The mean error by {cycle.name}. Each should be near 0.", points=False)


def _spread(evidence: Evidence, name: str) -> Drawing:
    def draw(axes: Axes) -> None:
        errors = _errors(evidence)
        horizontal = _against(axes, _column(evidence, name), errors)
        table = binned_means(
            horizontal.positions, errors**2, len(horizontal.levels) or min(_bins(horizontal, len(errors)), 8)
        )
        for sign, label in ((1, "twice their root mean square"), (-1, None)):
            axes.plot(table["x"], 2 * sign * np.sqrt(table["mean"]), "o-", color=ACCENT, markersize=3, label=label)
        add_legend([axes])

    return Drawing(f"Errors against {name}. The two lines should stay level, near -2 and 2.", draw)


def _crossing(evidence: Evidence, first: str, second: str) -> Drawing:
    def draw(axes: Axes) -> None:
        errors, other = _errors(evidence), _column(evidence, second)
        horizontal = _against(axes, _column(evidence, first), errors, points=False)
        if second not in evidence.factors:
            halves = Partition.by_quantile(other.to_numpy(), 2).codes
            other = pd.Series(pd.Categorical.from_codes(halves, ["low", "high"]))
        for code, (level, colour) in enumerate(zip(other.cat.categories, SERIES, strict=False)):
            _draw_means(axes, horizontal, errors, np.flatnonzero(other.cat.codes == code), colour, plain(level))
        add_legend([axes], plain(second))

    return Drawing(f"Mean errors against {first}, by {second}. All should stay near 0.", draw)


def _clusters(evidence: Evidence) -> Drawing | None:
    clusters = evidence.structure.clusters
    if clusters is None:
        return None

    def draw(axes: Axes) -> None:
        errors, groups = _errors(evidence), clusters.groups
        means = groups.means(errors)
        places = pd.Series(
            np.argsort(np.argsort(means))[groups.codes] + 1.0, name=f"{clusters.name}, by its mean error"
        )
        _against(axes, places, errors)
        axes.plot(np.arange(len(means)) + 1, np.sort(means), "o", color=ACCENT, markersize=3, label="group's mean")
        add_legend([axes])

    return Drawing("Each group's errors. They should be scattered about 0, and not about a level of their own.", draw)


def _slopes(evidence: Evidence, name: str) -> Drawing | None:
    clusters = evidence.structure.clusters
    if clusters is None:
        return None

    def draw(axes: Axes) -> None:
        errors, x, groups = _errors(evidence), evidence.numbers[name], clusters.groups
        _against(axes, pd.Series(x, name=name), errors)
        for code in np.argsort(-groups.sizes, kind="stable")[:_MOST_GROUPS_DRAWN]:
            if np.ptp(own := x[groups.codes == code]):
                ends = np.array([own.min(), own.max()])
                line = np.polynomial.Polynomial.fit(own, errors[groups.codes == code], 1)
                axes.plot(ends, line(ends), color=ACCENT, linewidth=0.8)

    return Drawing(f"Errors against {name}, with a line for each {clusters.name}. The lines should be level.", draw)


def _group_drawing(groups: pd.DataFrame | None, kind: str) -> Drawing | None:
    if groups is None:
        return None
    shown = groups.iloc[np.sort(np.argsort(-groups["rows"].to_numpy(), kind="stable")[:_MOST_GROUPS_DRAWN])]
    which = "each group" if len(shown) == len(groups) else f"the {len(shown)} largest groups"
    measure, label, ideal = "bias", "predicted - observed", 0.0
    caption = f"The mean error in {which}, with two standard errors. Right of 0 is predicted too high."
    if kind == "group coverage":
        measure = [name.removesuffix("_expected") for name in groups.columns if name.endswith("_expected")][-1]
        label, ideal = (
            f"share of outcomes in their {measure.partition('_')[2]}% interval",
            groups[f"{measure}_expected"].mean(),
        )
        caption = f"Coverage in {which}, with two standard errors. The line is what the model expects."

    def draw(axes: Axes) -> None:
        axes.axvline(ideal, color=GREY, linewidth=0.8)
        reach = 2 * shown[f"{measure}_se"].fillna(0)
        axes.errorbar(shown[measure], range(len(shown)), xerr=reach, fmt="o", color=DARK, markersize=4)
        axes.set_yticks(range(len(shown)), [plain(name)[:40] for name in shown.index])
        axes.set(xlabel=label, ylim=(len(shown) - 0.5, -0.5))

    return Drawing(caption, draw, 1.2 + 0.2 * len(shown)) if np.isfinite(shown[measure]).all() else None


_DRAWINGS: dict[str, Callable[..., Drawing | None]] = {
    "simulations": _simulations,
    "reliability": _reliability,
    "accuracy": _accuracy,
    "quantiles": _quantiles,
    "histogram": _histogram,
    "zeros": _zeros,
    "means": _means,
    "time": _time,
    "cycle": _cycle,
    "spread": _spread,
    "crossing": _crossing,
    "clusters": _clusters,
    "slopes": _slopes,
}
