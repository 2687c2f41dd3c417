"""The table of a fit's priors."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayeval.fitting.fit import Fit, require_fit
from bayeval.model.priors import Prior


def prior_summary(fit: Fit) -> pd.DataFrame:
    """Each parameter's prior in the data's units: `scale` as stated, and `adjusted_scale` after any autoscaling.

    An exponential's scale is one over its rate, which `rate` and `adjusted_rate` give too. The intercept's prior
    applies with the predictors at their means, except in the weekday models, as does that of a parameter that has a
    submodel.
    """
    model = require_fit(fit).model
    rows = {name: _row(stated, adjusted) for name, (stated, adjusted) in model.priors_by_name().items()}
    for term in model.design.latent_terms:
        texts = term.prior_texts(model.stated_priors)
        rows |= {name: {"distribution": text, "autoscale": False} for name, text in texts.items()}
    columns = ["distribution", "df", "location", "scale", "adjusted_scale", "rate", "adjusted_rate", "autoscale"]
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="parameter"), columns)


def _row(stated: Prior, adjusted: Prior) -> dict[str, object]:
    row: dict[str, object] = {"distribution": stated.distribution, "autoscale": stated.autoscale}
    scales = {"scale": stated.scale, "adjusted_scale": adjusted.scale}
    rates = {"rate": np.reciprocal(stated.scale), "adjusted_rate": np.reciprocal(adjusted.scale)}
    match stated.distribution:
        case "flat":
            return row
        case "beta" | "dirichlet":
            return row | {"distribution": repr(stated)}
        case "exponential":
            return row | scales | rates
        case "gamma":
            return row | scales | rates | {"distribution": f"gamma(shape={stated.df:g})"}
        case "student_t":
            row["df"] = stated.df
    return row | scales | {"location": adjusted.location}
