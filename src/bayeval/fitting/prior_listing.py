"""The table of a fit's priors."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayeval.fitting.fit import Fit, require_fit


def prior_summary(fit: Fit) -> pd.DataFrame:
    """Each parameter's prior in the data's units: `scale` as stated, and `adjusted_scale` after any autoscaling.

    An exponential's scale is one over its rate, which `rate` and `adjusted_rate` give too. The intercept's prior
    applies with the predictors at their means, except in the weekday models.
    """
    model = require_fit(fit).model
    stated, table = model.stated_priors, model.coefficient_priors
    priors = dict(
        zip(model.design.names, zip(stated.coefficients, table.location, table.scale, strict=True), strict=True)
    )
    if stated.auxiliary and model.auxiliary_prior:
        priors[str(model.family.auxiliary)] = (stated.auxiliary, stated.auxiliary.location, model.auxiliary_prior.scale)
    rows: dict[str, dict[str, object]] = {}
    for name, (prior, location, scale) in priors.items():
        rows[name] = row = {"distribution": prior.distribution, "autoscale": prior.autoscale}
        if prior.distribution != "flat":
            row |= {"location": location, "scale": prior.scale, "adjusted_scale": scale}
        if prior.distribution == "student_t":
            row["df"] = prior.df
        if prior.distribution == "exponential":
            row |= {"location": np.nan, "rate": np.reciprocal(prior.scale), "adjusted_rate": np.reciprocal(scale)}
    for term in model.design.groupings:
        rows[f"covariance({','.join(term.effects)}|{term.name})"] = {
            "distribution": repr(stated.covariance),
            "autoscale": False,
        }
    columns = ["distribution", "df", "location", "scale", "adjusted_scale", "rate", "adjusted_rate", "autoscale"]
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="parameter"), columns)
