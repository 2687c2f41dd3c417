"""rstanarm's names for calls that have another name here."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bayeval.evaluation.cross_validation import CrossValidation, cv_kfold
from bayeval.fitting.calls import stan_glmer
from bayeval.fitting.fit import Fit
from bayeval.model.priors import DEFAULT, DEFAULT_COVARIANCE, CovariancePrior, OnePrior, PriorsByName


def stan_lmer(
    formula: str,
    data: Any,
    *,
    prior: PriorsByName = DEFAULT,
    prior_intercept: OnePrior = DEFAULT,
    prior_aux: PriorsByName = DEFAULT,
    prior_covariance: CovariancePrior = DEFAULT_COVARIANCE,
    prior_PD: bool = False,
    submodels: Mapping[str, str] | None = None,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    chains: int = 4,
    iter: int = 2000,
    warmup: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    adapt_delta: float | None = None,
    max_treedepth: int | None = None,
    cores: int | None = None,
    refresh: int | None = None,
) -> Fit:
    """`stan_glmer` with the Gaussian family."""
    return stan_glmer(**locals(), family="gaussian")


def kfold(
    fit: Fit,
    K: int | None = None,
    *,
    k: int | None = None,
    folds: Any = None,
    group: Any = None,
    strata: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    scale: str = "model",
) -> CrossValidation:
    """`cv_kfold` of a fit on its own rows, in `K` (or `k`) folds, 10 by default. `loo_compare` takes the results."""
    if K is not None and k is not None:
        raise TypeError("K= and k= are two names for the number of folds. Give one of them.")
    count = next(given for given in (K, k, 10) if given is not None)
    return cv_kfold(fit, k=count, folds=folds, group=group, strata=strata, seed=seed, n_jobs=n_jobs, scale=scale)
