"""Weights for averaging models' predictions (Yao, Vehtari, Simpson and Gelman, 2018)."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayeval.data.frames import describe_rows
from bayeval.evaluation.comparison import Compared, Models, paired_elpd
from bayeval.support.arrays import Floats
from bayeval.support.errors import BayevalError


def loo_model_weights(models: Models, *others: Compared) -> pd.Series:
    """Stacking weights, by name: the mixture of the models that best predicts held-out rows.

    It takes what `loo_compare` takes. The weights sum to 1, and are not the chances that each model is true: of two
    alike, one may get nothing.
    """
    results = paired_elpd(models, *others)
    elpd = np.column_stack([scored.columns["elpd"] for scored in results.values()])
    best = elpd.max(axis=1)
    if not np.isfinite(best).all():
        rows = describe_rows(next(iter(results.values())).used.index, ~np.isfinite(best))
        raise BayevalError(f"No model has a finite log density in {rows}, so no mixture has. Check those outcomes.")
    weights = _stacking_weights(np.exp(elpd - best[:, None]))
    return pd.Series(weights, pd.Index(list(results), name="model"), name="weight")


def _stacking_weights(densities: Floats) -> Floats:
    """Maximises the mean log of `densities @ weights`.

    The search is over square roots of the weights, so that it needs no bounds. At a bound, one row that only the
    dropped model can explain would make the loss infinite. With the weights' sum as a penalty, the best sum to 1.
    """
    from scipy.optimize import minimize

    def loss(roots: Floats) -> tuple[float, Floats]:
        mixture = densities @ roots**2
        slopes = 1 - (densities / mixture[:, None]).mean(axis=0)
        return float(roots @ roots - np.log(mixture).mean()), 2 * roots * slopes

    n_models = densities.shape[1]
    roots = minimize(loss, np.full(n_models, n_models**-0.5), jac=True, method="BFGS", options={"gtol": 1e-10}).x
    weights = np.round(roots**2, 10)
    return weights / weights.sum()
