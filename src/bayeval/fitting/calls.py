"""The functions that fit models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayeval.data.frames import as_frame
from bayeval.data.row_values import UsedRows
from bayeval.engines.dispatch import new_task, run_task
from bayeval.engines.prior_checks import prior_cautions
from bayeval.engines.settings import Sampling
from bayeval.fitting.fit import Fit, require_fit
from bayeval.fitting.recipes import Recipe, Regression, Weekday
from bayeval.model.formula import updated_formula
from bayeval.model.outcome import Outcome
from bayeval.model.priors import DEFAULT, CovariancePrior, OnePrior, PriorsByName, decov
from bayeval.model.specification import Model
from bayeval.model.syntax import names_in, parse_sides
from bayeval.model.weekday_design import day_source
from bayeval.support.errors import BayevalError, shown, suggestion, warn
from bayeval.support.randomness import fresh_seed, random_stream

_DEFAULT_COVARIANCE = decov()


def stan_glm(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    prior: PriorsByName = DEFAULT,
    prior_intercept: OnePrior = DEFAULT,
    prior_aux: PriorsByName = DEFAULT,
    prior_PD: bool = False,
    submodels: Mapping[str, str] | None = None,
    chains: int = 4,
    iter: int = 2000,
    seed: int | None = None,
    engine: str = "auto",
    adapt_delta: float | None = None,
    max_treedepth: int | None = None,
    cores: int | None = None,
) -> Fit:
    """Fit a Bayesian regression with rstanarm's priors.

    Args:
        formula: As in R, such as `"log(price) ~ rating * room_type"`.
        data: A pandas or Polars frame, or a dict of columns. Rows that miss a used value are dropped, with a warning.
        family: `"gaussian"`, `"student_t"`, `"binomial"`, `"poisson"` or `"neg_binomial_2"`.
        prior: One prior for all coefficients, or a dict by term or coefficient name. The default is
            `normal(0, 2.5, autoscale=True)`; `None` is flat.
        prior_intercept: On the intercept with every predictor centred. The default is as for `prior`, and for a
            Gaussian it is centred on the outcome's mean.
        prior_aux: On `sigma` or `reciprocal_dispersion`, where the default is `exponential(1, autoscale=True)`; or a
            dict by name for any of the family's parameters.
        prior_PD: Ignore the outcome and draw from the priors.
        submodels: Formulas for the family's other parameters, on the log scale, as in `{"sigma": "~ x + g"}`.
        chains: The number of chains.
        iter: Iterations a chain, counting warm-up as rstanarm does: every engine keeps half of them.
        seed: Makes the fit repeatable.
        engine: `"numpy"`, `"stan"`, or `"auto"` for NumPy unless it fails its checks.
        adapt_delta: The target acceptance rate of Hamiltonian moves. Left out, it rises by itself if trajectories fail.
        max_treedepth: Stan's limit on the length of a trajectory.
        cores: How many to use; all by default. Results do not depend on it.
    """
    recipe = Regression(formula, family, prior, prior_intercept, prior_aux, _DEFAULT_COVARIANCE, prior_PD, submodels)
    sampling = Sampling.checked(chains, iter, seed, engine, adapt_delta, max_treedepth, cores)
    return _fit(recipe, sampling, _private_copy(data), group_terms=False)


def stan_glmer(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    prior: PriorsByName = DEFAULT,
    prior_intercept: OnePrior = DEFAULT,
    prior_aux: PriorsByName = DEFAULT,
    prior_covariance: CovariancePrior = _DEFAULT_COVARIANCE,
    prior_PD: bool = False,
    submodels: Mapping[str, str] | None = None,
    chains: int = 4,
    iter: int = 2000,
    seed: int | None = None,
    engine: str = "auto",
    adapt_delta: float | None = None,
    max_treedepth: int | None = None,
    cores: int | None = None,
) -> Fit:
    """Fit a hierarchical regression.

    The formula has group terms: `(1 | g)`, `(x | g)`, `(x || g)`, `(0 + x | g)`, several of them, or nested as
    `(1 | a/b)`. `prior_covariance` is their prior, made by `decov`. The other arguments are those of `stan_glm`.
    """
    recipe = Regression(formula, family, prior, prior_intercept, prior_aux, prior_covariance, prior_PD, submodels)
    sampling = Sampling.checked(chains, iter, seed, engine, adapt_delta, max_treedepth, cores)
    return _fit(recipe, sampling, _private_copy(data), group_terms=True)


def fit_weekday(
    data: Any,
    y: str,
    day: str | Sequence[str] | None = None,
    *,
    prior: str = "empirical",
    first_day: str = "Mon",
    chains: int = 4,
    iter: int = 2000,
    seed: int | None = None,
    engine: str = "auto",
    adapt_delta: float | None = None,
    max_treedepth: int | None = None,
    cores: int | None = None,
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
    sampling = Sampling.checked(chains, iter, seed, engine, adapt_delta, max_treedepth, cores)
    return _fit(Weekday(y, day_source(day), prior, first_day), sampling, _private_copy(data))


def update(fit: Fit, formula: str | None = None, **changes: Any) -> Fit:
    """Fit afresh with some arguments changed and every other kept.

    In `formula`, `.` stands for what was on that side, so `". ~ . + x"` adds a term. It may add or remove group terms.
    """
    recipe, sampling = vars(require_fit(fit).recipe), vars(fit.sampling)
    if formula is not None:
        if isinstance(fit.recipe, Weekday):
            raise BayevalError("A weekday model has no formula to update. For more predictors use be.stan_glm.")
        changes["formula"] = updated_formula(fit.formula, formula)
        if "data" not in changes:
            fit.used.require_kept(names_in(*filter(None, parse_sides(formula))))
    for name in changes.keys() - {*recipe, *sampling, "data"}:
        raise TypeError(
            f"update() has no argument {shown(name)} for this fit. {suggestion(name, [*recipe, *sampling, 'data'])}"
        )
    if "day" in changes:
        changes["day"] = day_source(changes["day"])
    source, before = _private_copy(changes["data"]) if "data" in changes else fit.used, fit.recipe
    if isinstance(before, Regression) and "formula" in changes:
        before = before.without_priors_of_dropped_terms(fit.model.design, changes["formula"], source.frame)
    after = replace(before, **{name: changes[name] for name in recipe if name in changes})
    settings = Sampling.checked(**{name: changes.get(name, value) for name, value in sampling.items()})
    if changes.keys() <= {*sampling, *after.PRIOR_ARGUMENTS}:  # the same rows and columns, even from an older release
        return _sampled(after, settings, after.model_of(fit.model.design, fit.model.rows), fit.used)
    return _fit(after, settings, source, outcome=fit.model.design.outcome)


def _private_copy(data: Any) -> UsedRows:
    return UsedRows.all_of(as_frame(data).copy())


def _fit(
    recipe: Recipe,
    sampling: Sampling,
    source: UsedRows,
    *,
    group_terms: bool | None = None,
    outcome: Outcome | None = None,
) -> Fit:
    model, kept = recipe.build(source.frame, outcome)
    if group_terms is not None and group_terms != bool(model.design.groupings):
        raise BayevalError(
            "The formula has no group term such as (1 | g). Add one, or use be.stan_glm."
            if group_terms
            else "The formula has group terms. Use be.stan_glmer."
        )
    return _sampled(recipe, sampling, model, replace(source, kept=kept))


def _sampled(recipe: Recipe, sampling: Sampling, model: Model, used: UsedRows) -> Fit:
    resolved_seed = fresh_seed() if sampling.seed is None else sampling.seed
    task = new_task(model, sampling, random_stream(resolved_seed))
    fit = Fit(recipe.settled(model), sampling, model, used, run_task(task), resolved_seed)
    if notices := [*fit.troubles, *prior_cautions(task.problem, fit.posterior)]:
        warn(" ".join(notices))
    return fit
