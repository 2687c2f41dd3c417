"""What the `avg_*` functions return."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeval.fitting.estimates import summarise
from bayeval.fitting.named_draws import draws_index
from bayeval.support.arrays import Floats
from bayeval.support.display import Printable, Section

_NO_MEAN = (
    "Some averages are not finite. Under Student-t errors, log(y) gives y no mean: pass scale='model' for effects on "
    "the log, or fit family='lognormal' or 'gamma' to y."
)


@dataclass(frozen=True, repr=False, eq=False)
class Effects(Printable):
    """Averages over rows, with their posterior draws. `tidy`, `posterior_interval` and the `mcmc_*` plots take it."""

    values: Floats  # (quantities, draws)
    labels: pd.Index
    chains: int
    description: str
    conf_level: float
    no_effect: float | None  # 0 for a difference, 1 for a ratio, None for a prediction

    @property
    def table(self) -> pd.DataFrame:
        """The columns of `tidy`, and `prob_positive`: the chance of exceeding 0, or for a ratio 1."""
        exceeds = np.where(np.isnan(self.values), np.nan, self.values > (self.no_effect or 0.0))
        return summarise(self.values, self.labels, self.conf_level).assign(prob_positive=exceeds.mean(axis=1))

    @property
    def draws(self) -> pd.DataFrame:
        """A column for each row of `table`, in order. Its rows are those of `fit.draws`, so results can be combined."""
        return pd.DataFrame(self.values.T, draws_index(self.chains, self.values.shape[1]), self.labels, copy=True)

    def _sections(self) -> list[Section]:
        heading = f"{self.description}: posterior medians, with {100 * self.conf_level:g}% intervals"
        return [heading, self.table, *([] if np.isfinite(self.values).all() else [_NO_MEAN])]
