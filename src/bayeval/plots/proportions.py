"""Successes out of several trials are checked as proportions. As counts they would mostly show the trials."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeval.data.row_values import UsedRows
from bayeval.model.design import Design
from bayeval.support.arrays import Floats

SHARE = "share of successes"


@dataclass(frozen=True)
class PerTrial:
    """What a plot divides each row's outcomes by, and what it then calls them."""

    trials: Floats
    label: str

    @classmethod
    def of(cls, design: Design | None, used: UsedRows, label: str) -> PerTrial:
        if design is None or not design.outcome.is_paired:
            return cls(np.ones(len(used)), label)
        return cls(design.outcome.read_trials(used.selected, "data"), SHARE)
