"""The observed outcome beside simulated data sets, as the `ppc_*` plots take them: `(y, yrep)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeval.data.row_values import UsedRows
from bayeval.plots.canvas import (
    DARK,
    plain,
)
from bayeval.prediction.blocks import Observed
from bayeval.prediction.from_arrays import ArrayPredictions
from bayeval.prediction.resolve import resolve
from bayeval.support.arguments import whole_number
from bayeval.support.arrays import Floats, Ints

OBSERVED_STYLE: dict[str, Any] = {"color": DARK, "linewidth": 2, "label": "observed"}


@dataclass(frozen=True)
class Replicates:
    observed: Observed
    yrep: Floats
    used: UsedRows

    @classmethod
    def of(cls, y: Any, yrep: Any, nreps: int | None = None) -> Replicates:
        resolved = resolve(None, y=y, yrep=yrep)
        source = resolved.predictions
        assert isinstance(source, ArrayPredictions)
        assert source.yrep is not None
        matrix = source.yrep
        if nreps is not None and whole_number("nreps", nreps) < len(matrix):
            matrix = matrix[np.linspace(0, len(matrix) - 1, int(nreps)).astype(int)]
        return cls(source.observed, matrix, resolved.used)

    @property
    def y(self) -> Floats:
        return self.observed.y

    @property
    def label(self) -> str:
        return plain(self.observed.label)

    def of_rows(self, rows: Ints) -> Floats:
        return self.yrep if len(rows) == len(self.y) else self.yrep[:, rows]
