"""The table of a fit's priors."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayeval.fitting.fit import Fit, require_fit
from bayeval.model.priors import normal


def prior_summary(fit: Fit) -> pd.DataFrame:
    """Each parameter's prior in the data's units: `scale` as stated, and `adjusted_scale` after any autoscaling.

    An exponential's scale is one over its rate, which `rate` and `adjusted_rate` give too. The intercept's prior
    applies with the predictors at their means, except in the weekday models, as does that of a parameter that has a
    submodel.
    """
    model = require_fit(fit).model
    stated, table = model.stated_priors, model.coefficient_priors
    priors = dict(
        zip(model.design.names, zip(stated.coefficients, table.location, table.scale, strict=True), strict=True)
    )
    for name, prior, adjusted in zip(
        model.family.parameter_names, stated.auxiliary, model.auxiliary_priors, strict=True
    ):
        priors[name] = (prior, prior.location, adjusted.scale)
        if name in model.design.submodels:
            slopes = zip(model.design.submodels[name].names[1:], model.scaling.submodels[name].sds[1:], strict=True)
            priors |= {f"{name}_{column}": (normal(0, 1, autoscale=True), 0.0, 1 / sd) for column, sd in slopes}
    for name, prior in stated.hyperparameters.items():
        priors[name] = (prior, prior.location, model.hyperparameter_priors[name].scale)
    rows: dict[str, dict[str, object]] = {}
    for name, (prior, location, scale) in priors.items():
        rows[name] = row = {"distribution": prior.distribution, "autoscale": prior.autoscale}
        if prior.distribution in ("beta", "dirichlet"):
            row["distribution"] = repr(prior)
        elif prior.distribution != "flat":
            row |= {"location": location, "scale": prior.scale, "adjusted_scale": scale}
        if prior.distribution == "student_t":
            row["df"] = prior.df
        if prior.distribution == "gamma":
            row["distribution"] = f"gamma(shape={prior.df:g})"
        if prior.distribution in ("exponential", "gamma"):
            row |= {"location": np.nan, "rate": np.reciprocal(prior.scale), "adjusted_rate": np.reciprocal(scale)}
    for term in model.design.latent_terms:
        rows |= {name: {"distribution": text, "autoscale": False} for name, text in term.prior_texts(stated).items()}
    columns = ["distribution", "df", "location", "scale", "adjusted_scale", "rate", "adjusted_rate", "autoscale"]
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="parameter"), columns)
