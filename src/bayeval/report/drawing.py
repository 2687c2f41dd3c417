"""A figure of the report, and its image to embed. It bypasses pyplot, so a notebook shows none twice."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass

from bayeval.plots.canvas import (
    Axes,
    style_axes,
)
from bayeval.report.evidence import Evidence
from bayeval.support.arrays import Floats

ERROR_LABEL = "predicted - observed, in sds"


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
        style_axes(axes)
        axes.locator_params(axis="x", nbins=5)  # long numbers would run together
        self.draw(axes)
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=150)
        return Image(self.caption, f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}")


def errors_of(evidence: Evidence) -> Floats:
    """The prediction minus the outcome, so what lies above 0 is predicted too high."""
    return -evidence.residuals.values
