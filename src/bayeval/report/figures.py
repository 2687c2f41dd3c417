"""The report's figures, as images to embed. They bypass pyplot, so a notebook shows none of them twice."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeval.plots.calibration import draw_pit_ecdf, plot_reliability, plot_residuals
from bayeval.plots.canvas import DARK, GREY, Axes, add_legend, plain
from bayeval.plots.model_check import pp_check
from bayeval.plots.outcomes import plot_observed_predicted
from bayeval.report.evidence import Evidence

_MOST_GROUPS_DRAWN = 30


@dataclass(frozen=True)
class Image:
    caption: str
    source: str


def _image(caption: str, draw: Callable[[Axes], object], height: float = 3.2) -> Image:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.9, height), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    draw(axes)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    return Image(caption, f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}")


def wrongness_images(evidence: Evidence) -> Iterator[Image]:
    def calibration(axes: Axes) -> None:
        draw_pit_ecdf(axes, evidence.pit, evidence.method, 0.95, plot_diff=True)
        add_legend([axes])

    result = evidence.as_result()
    yield _image(
        "The real outcomes beside data sets simulated from the model. They should look alike.",
        lambda axes: pp_check(evidence.model, ax=axes),
    )
    if evidence.judged.observed.binary:
        yield _image(
            "How often it happened against the probability that the model gave. The points should follow the diagonal.",
            lambda axes: plot_reliability(result, ax=axes),
        )
    else:
        yield _image("Where outcomes fall within their predictions. The line should stay inside the band.", calibration)
    yield _image(
        "Errors against the prediction. Their means should stay near 0.", lambda axes: plot_residuals(result, ax=axes)
    )
    if evidence.order is not None:
        yield _image(
            "Errors in time order. Long runs on one side of 0 mean that they are autocorrelated.",
            lambda axes: plot_residuals(result, x=evidence.order, ax=axes),
        )


def accuracy_images(evidence: Evidence) -> Iterator[Image]:
    if not evidence.judged.observed.binary:
        yield _image(
            "Each outcome against its prediction. The closer to the line, the more accurate.",
            lambda axes: plot_observed_predicted(evidence.as_result(), ax=axes),
        )


def group_images(groups: pd.DataFrame | None) -> Iterator[Image]:
    if groups is None:
        return
    shown = groups.iloc[np.sort(np.argsort(-groups["rows"].to_numpy(), kind="stable")[:_MOST_GROUPS_DRAWN])]

    def draw(axes: Axes) -> None:
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.errorbar(
            shown["bias"], range(len(shown)), xerr=2 * shown["bias_se"].fillna(0), fmt="o", color=DARK, markersize=4
        )
        axes.set_yticks(range(len(shown)), [plain(label)[:40] for label in shown.index])
        axes.set(xlabel="predicted - observed", ylim=(len(shown) - 0.5, -0.5))

    which = "each group" if len(shown) == len(groups) else f"the {len(shown)} largest groups"
    yield _image(
        f"The mean error in {which}, with two standard errors. Right of 0 is predicted too high.",
        draw,
        1.2 + 0.2 * len(shown),
    )
