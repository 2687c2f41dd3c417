"""Under time terms a row's neighbours give its effect away, so only a backtest says how well the model forecasts."""

from __future__ import annotations

from bayeval.model.design import Design
from bayeval.support.errors import BayevalError, warn


def refuse_time_terms(design: Design | None, what: str) -> None:
    if design is not None and design.timeline is not None:
        raise BayevalError(
            f"{what} would flatter a model with time terms, since the periods on both sides of a held-out row give "
            "its effect away. Use be.cv_rolling(fit), which trains on the past only; loo_compare and scores take it."
        )


def warn_of_own_effects() -> None:
    warn(
        "These are rows that the model was fitted to, and under its time terms each row saw its own effect, so this "
        "is far better than any forecast will be. Summarise be.cv_rolling(fit) instead."
    )
