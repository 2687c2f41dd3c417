"""The functions that fit models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bayeval.data.frames import as_frame
from bayeval.data.row_values import UsedRows
from bayeval.engines.dispatch import new_task, run_task
from bayeval.engines.prior_checks import prior_cautions
from bayeval.engines.settings import Sampling
from bayeval.fitting.fit import Fit
from bayeval.fitting.recipes import Recipe, Regression, Weekday
from bayeval.fitting.row_arguments import as_text
from bayeval.model.priors import DEFAULT, DEFAULT_COVARIANCE, CovariancePrior, OnePrior, PriorsByName
from bayeval.model.specification import Model
from bayeval.model.weekday_design import day_source
from bayeval.support.arguments import whole_number
from bayeval.support.errors import BayevalError, warn
from bayeval.support.randomness import fresh_seed, random_stream
from bayeval.support.workers import progress_hidden


def stan_glm(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    prior: PriorsByName = DEFAULT,
    prior_intercept: OnePrior = DEFAULT,
    prior_aux: PriorsByName = DEFAULT,
    prior_PD: bool = False,
    link: str | None = None,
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
    """Fit a Bayesian regression with rstanarm's priors.

    Args:
        formula: As in R, such as `"log(price) ~ rating * room_type"`.
        data: A pandas or Polars frame, or a dict of columns. Rows that miss a used value are dropped, with a warning.
        family: `"gaussian"`, `"student_t"`, `"gamma"`, `"lognormal"`, `"hurdle_gamma"`, `"hurdle_lognormal"`,
            `"beta"`, `"binomial"`, `"ordinal"`, `"poisson"`, `"neg_binomial_2"`, `"zero_inflated_poisson"` or
            `"zero_inflated_neg_binomial_2"`.
        prior: One prior for all coefficients, or a dict by term or coefficient name. The default is
            `normal(0, 2.5, autoscale=True)`; `None` is flat.
        prior_intercept: On the intercept with every predictor centred. The default is as for `prior`, and for a
            Gaussian it is centred on the outcome's mean.
        prior_aux: On `sigma` or `reciprocal_dispersion`, where the default is `exponential(1, autoscale=True)`; or a
            dict by name for any of the family's parameters.
        prior_PD: Ignore the outcome and draw from the priors.
        link: `"probit"` or `"cloglog"`, where the default is the logit.
        submodels: Formulas for the family's other parameters, as in `{"sigma": "~ x + g"}`. They are on the log
            scale, or for `zero` the logit scale.
        weights: Frequencies, as a column's name or a whole number for each row: the fit is that of the repeated rows.
            They are not for survey weights (see `avg_predictions`) or for precisions (see `submodels`).
        offset: Added to the linear predictor: a column, an expression such as `"log(days)"`, or a value for each row.
        subset: The rows to fit: a condition such as `"age >= 18 & arm == 'new'"`, or a mask.
        chains: The number of chains.
        iter: Iterations a chain, counting warm-up as rstanarm does.
        warmup: How many of them are not kept; half by default. Each engine warms up for as long as it needs.
        seed: Makes the fit repeatable.
        engine: `"numpy"`, `"stan"`, or `"auto"` for NumPy unless it fails its checks.
        adapt_delta: The target acceptance rate of Hamiltonian moves. Left out, it rises by itself if trajectories fail.
        max_treedepth: Stan's limit on the length of a trajectory.
        cores: How many to use; all by default. Results do not depend on it.
        refresh: 0 turns this call's progress bars off.
    """
    texts, frame = as_text({"weights": weights, "offset": offset, "subset": subset}, _private_copy(data))
    recipe = Regression(
        formula, family, prior, prior_intercept, prior_aux, DEFAULT_COVARIANCE, prior_PD, submodels, link, **texts
    )
    sampling = Sampling.checked(chains, iter, seed, engine, adapt_delta, max_treedepth, cores, warmup)
    model, used = recipe.build_on(frame)
    if model.design.groupings:
        raise BayevalError("The formula has group terms. Use be.stan_glmer.")
    return sampled(recipe, sampling, model, used, refresh)


def stan_glmer(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    prior: PriorsByName = DEFAULT,
    prior_intercept: OnePrior = DEFAULT,
    prior_aux: PriorsByName = DEFAULT,
    prior_covariance: CovariancePrior = DEFAULT_COVARIANCE,
    prior_PD: bool = False,
    link: str | None = None,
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
    """Fit a hierarchical regression.

    The formula has group terms: `(1 | g)`, `(x | g)`, `(x || g)`, `(0 + x | g)`, several of them, or nested as
    `(1 | a/b)`. `prior_covariance` is their prior, made by `decov`. The other arguments are those of `stan_glm`.
    """
    texts, frame = as_text({"weights": weights, "offset": offset, "subset": subset}, _private_copy(data))
    recipe = Regression(
        formula, family, prior, prior_intercept, prior_aux, prior_covariance, prior_PD, submodels, link, **texts
    )
    sampling = Sampling.checked(chains, iter, seed, engine, adapt_delta, max_treedepth, cores, warmup)
    model, used = recipe.build_on(frame)
    if not model.design.latent_terms:
        raise BayevalError("The formula has no group term such as (1 | g). Add one, or use be.stan_glm.")
    return sampled(recipe, sampling, model, used, refresh)


def fit_weekday(
    data: Any,
    y: str,
    day: str | Sequence[str] | None = None,
    *,
    prior: str = "empirical",
    first_day: str = "Mon",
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
    """Fit the weekly pattern of a daily series: y ~ normal(Intercept + effect of the day, sigma).

    Args:
        data: A frame, in any row order, with gaps or not.
        y: The outcome's column.
        day: A column of dates or of weekday names, or seven 0/1 columns starting at `first_day`. Left out, the
            frame's DatetimeIndex is used.
        prior: `"empirical"` makes `first_day` the baseline, with Intercept ~ normal(mean(y), sd(y)) and effects ~
            normal(0, sd(y)). `"flat"` has all seven effects and no priors, so its posterior is improper.
            It needs CmdStan.
        first_day: The baseline, and the day of the first indicator column.

    The sampling arguments are those of `stan_glm`.
    """
    sampling = Sampling.checked(chains, iter, seed, engine, adapt_delta, max_treedepth, cores, warmup)
    recipe = Weekday(y, day_source(day), prior, first_day)
    return sampled(recipe, sampling, *recipe.build_on(_private_copy(data)), refresh)


def _private_copy(data: Any) -> pd.DataFrame:
    return as_frame(data).copy()


def sampled(recipe: Recipe, sampling: Sampling, model: Model, used: UsedRows, refresh: int | None) -> Fit:
    resolved_seed = fresh_seed() if sampling.seed is None else sampling.seed
    with progress_hidden(refresh is not None and whole_number("refresh", refresh, least=-1) <= 0):
        task = new_task(model, sampling, random_stream(resolved_seed))
        fit = Fit(recipe.settled(model), sampling, model, used, run_task(task), resolved_seed)
    if notices := [*fit.troubles, *prior_cautions(task.problem, fit.posterior)]:
        warn(" ".join(notices))
    return fit
