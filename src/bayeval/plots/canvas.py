"""Axes, panels, colours and labels that all plots share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeval.data import columns
from bayeval.data.dates import read_dates
from bayeval.data.row_values import UsedRows
from bayeval.evaluation.scored import group_positions
from bayeval.fitting.named_draws import label_text
from bayeval.prediction.blocks import Observed
from bayeval.support import limits
from bayeval.support.arrays import Ints
from bayeval.support.errors import BayevalError

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any  # so that importing bayeval does not import Matplotlib

Panels = Any  # an Axes, or an array of them where there are several

DARK, MID, LIGHT, ACCENT, GREY = "#12304f", "#3b7dbb", "#a9cbe8", "#d1541d", "#777777"
# Okabe and Ito's colours, which stay distinct for colour-blind readers.
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000", "#999999")
_LINE_INCHES = 0.2
_CHARACTERS_PER_INCH = 11  # of tick labels, with a gap between them


def plain(text: object) -> str:
    """Users' text as Matplotlib must get it to show it unchanged: $ would start maths, and _ hide a legend entry."""
    label = label_text(text)
    return (f" {label}" if label.startswith("_") else label).replace("$", r"\$")


def one_axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    return next(iter(make_panels(1, ax, size=size)))


def make_panels(
    count: int, ax: Panels, *, shared: str = "", size: tuple[float, float] = (6.4, 4.0), stacked: bool = False
) -> np.ndarray:
    """A flat array of `count` Axes: the caller's, or those of a new figure, which share the axes in `shared`.

    `size` is that of a figure with one panel, or with `stacked` ones.
    """
    limits.enforce(count, limits.PLOT_PANELS, "Panels in the figure", "Choose fewer with pars=, group= or nreps=.")
    if ax is not None:
        given = np.ravel(np.asarray(ax, dtype=object))
        if len(given) < count or not all(hasattr(item, "plot") for item in given):
            raise BayevalError(
                f"This plot needs {count} Matplotlib Axes, one a panel. Pass that many as ax=, or leave it out."
            )
        return given[:count]
    from matplotlib import pyplot

    across = 1 if stacked else count if count <= 3 else math.ceil(math.sqrt(count))
    down = math.ceil(count / across)
    figure = pyplot.figure(figsize=size if across == 1 else (3.3 * across, 2.4 * down + 0.4), layout="constrained")
    panels = np.empty(count, dtype=object)
    for position in range(count):
        ties = {f"share{axis}": panels[0] for axis in shared if position}
        panels[position] = figure.add_subplot(down, across, position + 1, **ties)
        style_axes(panels[position])
    return panels


def style_axes(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.ticklabel_format(axis="y", scilimits=(-9, 12), useOffset=False)  # a factor would lie under the legend


def returned(panels: np.ndarray) -> Panels:
    return panels[0] if len(panels) == 1 else panels


def by_group(
    used: UsedRows, group: Any, ax: Panels, draw: Callable[[Axes, Ints], None], *, shared: str = "xy"
) -> Panels:
    """Call `draw(axes, row positions)` once, or on a panel for each group. The panels share one legend."""
    codes, labels = used.groups(group, "group")
    panels = make_panels(len(labels), ax, shared=shared)
    for axes, label, rows in zip(panels, labels, group_positions(codes), strict=True):
        draw(axes, rows)
        if group is not None:
            axes.set_title(plain(label), fontsize="medium")
    add_legend(panels)
    return returned(panels)


def add_legend(panels: Sequence[Axes] | np.ndarray, title: str | None = None) -> None:
    """Above the plot, where it covers no data. Panels that fill a figure share one."""
    from matplotlib.transforms import ScaledTranslation

    first = panels[0]
    entries = {
        label: handle for axes in panels for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if not entries:
        return
    style: dict[str, Any] = {
        "handles": list(entries.values()),
        "labels": list(entries),
        "title": title,
        "title_fontsize": "small",
        "alignment": "left",
        "frameon": False,
        "fontsize": "small",
        "ncols": min(len(entries), 4 if len(panels) == 1 else 5),
        "columnspacing": 1.2,
    }
    figure = first.get_figure()
    if len(panels) == 1:
        title_lines = len(first.get_title().splitlines())
        above_title = first.transAxes + ScaledTranslation(0, title_lines * _LINE_INCHES, first.figure.dpi_scale_trans)
        legend = first.legend(
            loc="lower left", bbox_to_anchor=(0, 1), bbox_transform=above_title, borderaxespad=0.1, **style
        )
    elif figure and len(figure.axes) == len(panels) and figure.get_constrained_layout():
        legend = figure.legend(loc="outside upper center", **style)
    else:
        legend = first.legend(loc="upper right", **style | {"ncols": 1})
    for handle in filter(None, legend.legend_handles):
        handle.set_alpha(max(handle.get_alpha() or 1.0, 0.7))
    for line in legend.get_lines():
        line.set_linewidth(max(line.get_linewidth(), 1.2))
        line.set_markersize(max(line.get_markersize(), 5))


def add_note(axes: Axes, text: str) -> None:
    """Says, in the top right corner, what the panel cannot show."""
    axes.set_ymargin(0.15)  # room above the data
    backing = {"facecolor": "white", "alpha": 0.8, "edgecolor": "none", "pad": 1}
    axes.text(
        0.99,
        0.99,
        text,
        transform=axes.transAxes,
        ha="right",
        va="top",
        size="small",
        color=ACCENT,
        bbox=backing,
        in_layout=False,
    )


def colours() -> Iterator[str]:
    while True:
        yield from SERIES


def point_style(count: int) -> dict[str, Any]:
    """Smaller and fainter as points crowd, and rasterised once they would bloat a vector file."""
    return {
        "linestyle": "",
        "marker": "o",
        "markersize": float(np.clip(25 / count**0.35, 1, 5)),
        "markeredgewidth": 0,
        "alpha": float(np.clip(15 / count**0.45, 0.1, 0.9)),
        "rasterized": count > 5000,
    }


class Horizontal:
    """A user's column as positions along the x axis: numbers and dates as they are, categories at 0, 1, ..."""

    def __init__(self, column: pd.Series) -> None:
        self.label, self.levels, self.is_date = plain(column.name), tuple[str, ...](), False
        kind = columns.column_kind(column)
        if kind in ("date", "text"):
            try:
                days = read_dates(column)[0].to_numpy("datetime64[us]")
            except BayevalError:
                pass  # not dates, so they are levels
            else:
                from matplotlib.dates import date2num

                self.positions, self.is_date = date2num(days), True
                return
        if kind == "number":
            self.positions = columns.as_numbers(column)
        else:
            labels = columns.as_labels(column)
            self.positions, self.levels = labels.codes.astype(float), labels.levels

    def mark(self, axes: Axes) -> None:
        axes.set_xlabel(self.label)
        if self.is_date:
            from matplotlib import dates

            locator = dates.AutoDateLocator(minticks=3, maxticks=9)
            axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
        elif self.levels:
            label_ticks(axes, self.levels)


def label_ticks(axes: Axes, labels: Sequence[object], first: int = 0) -> None:
    """Labels at `first` and the next whole numbers, thinned and turned so that they do not overlap."""
    places = range(0, len(labels), math.ceil(len(labels) / 50))
    texts = [plain(labels[place]) for place in places]
    room = _CHARACTERS_PER_INCH * axes.bbox.width / axes.figure.dpi / len(texts)
    style: dict[str, Any] = {"fontsize": "x-small"} if len(texts) > 25 else {}
    if any((len(left) + len(right)) / 2 > room for left, right in pairwise(texts)):
        style |= {"rotation": 30, "ha": "right"} if len(texts) <= 12 else {"rotation": 90}
    axes.set_xticks([first + place for place in places], texts, **style)


def label_classes(axes: Axes, observed: Observed) -> None:
    """Those of an ordinal outcome, on the vertical axis."""
    axes.set_yticks(observed.lowest + np.arange(len(observed.classes)), list(map(plain, observed.classes)))
