"""From priors as stated to one row of numbers for each parameter, with rstanarm's defaults and autoscaling."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bayeval.model import syntax
from bayeval.model.design import Design
from bayeval.model.families import Family
from bayeval.model.links import LOGIT
from bayeval.model.priors import (
    DEFAULT,
    FOR_SCALARS_ONLY,
    CovariancePrior,
    OnePrior,
    Prior,
    PriorsByName,
    beta,
    flat,
    normal,
)
from bayeval.support.arrays import Bools, Floats
from bayeval.support.errors import BayevalError, counted, shown, suggestion, warn

_DEFAULT_COEFFICIENT = normal(0, 2.5, autoscale=True)


@dataclass(frozen=True)
class StatedPriors:
    """One scalar prior for each column of the design, before the data has a say."""

    coefficients: tuple[Prior, ...]
    intercept_at_mean: bool  # the intercept's location is the outcome's centre
    auxiliary: tuple[Prior, ...]  # for each of the family's parameters
    covariance: CovariancePrior
    hyperparameters: dict[str, Prior] = field(default_factory=dict)  # of time terms and smooths, by name
    shrunk_waves: tuple[dict[int, int], ...] = ()  # those of `Design.seasons` that the outcome scales


@dataclass(frozen=True)
class PriorTable:
    """Student-t priors side by side, where infinite `df` is normal and infinite `scale` is flat."""

    location: Floats
    scale: Floats
    df: Floats

    @classmethod
    def of(cls, priors: Sequence[Prior]) -> PriorTable:
        return cls(
            np.array([prior.location for prior in priors], dtype=float),
            np.array(
                [np.inf if prior.distribution in ("flat", "dirichlet") else prior.scale for prior in priors],
                dtype=float,
            ),
            np.array([prior.df if prior.distribution in ("student_t", "cauchy") else np.inf for prior in priors]),
        )

    @property
    def is_flat(self) -> Bools:
        return np.isinf(self.scale)

    @property
    def has_heavy_tails(self) -> bool:
        return bool(np.isfinite(self.df).any())

    def log_density(self, values: Floats) -> Floats:
        """Up to a constant, for each of the (..., priors) `values`."""
        squares = ((values - self.location) / self.scale) ** 2
        if not self.has_heavy_tails:
            return -squares / 2
        heavy = np.isfinite(self.df)
        df = np.where(heavy, self.df, 1.0)
        return np.where(heavy, -(df + 1) / 2 * np.log1p(squares / df), -squares / 2)

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        standard = [rng.standard_t(df, size) if np.isfinite(df) else rng.standard_normal(size) for df in self.df]
        return self.location + self.scale * np.reshape(standard, (len(self.df), size)).T


def state_priors(
    design: Design, prior: PriorsByName, intercept: OnePrior, auxiliary: PriorsByName, covariance: CovariancePrior
) -> StatedPriors:
    family = design.outcome.family
    coefficients = _coefficient_priors(design, prior)
    if design.has_intercept:
        coefficients.insert(0, _broadcast("prior_intercept", _given("prior_intercept", intercept), ["Intercept"])[0])
    elif intercept not in (DEFAULT, None):
        warn("prior_intercept is not used, since the model has no intercept. prior= covers every coefficient.")
    if not isinstance(covariance, CovariancePrior):
        raise TypeError(f"prior_covariance must be made by be.decov(), not {shown(covariance)}.")
    at_mean = design.has_intercept and intercept is DEFAULT and family.rescaling is not None
    hyperparameters, auxiliary = _hyperparameter_priors(design, auxiliary)
    scalars, shrunk = _auxiliary_priors(family, auxiliary), _shrunk_waves(design, coefficients)
    return StatedPriors(tuple(coefficients), at_mean, scalars, covariance, hyperparameters, shrunk)


def _shrunk_waves(design: Design, priors: list[Prior]) -> tuple[dict[int, int], ...]:
    """All but each season's first pair, where no prior is stated and the outcome has units to scale by."""
    if design.outcome.family.rescaling is None:
        return ()
    # By identity, since a stated prior that equals the default asks for no shrinkage.
    unstated = {position for position, prior in enumerate(priors) if prior is _DEFAULT_COEFFICIENT}
    shrunk = []
    for season in design.seasons:
        if waves := {position: number for position, number in season.items() if number > 1 and position in unstated}:
            shrunk.append(waves)
    return tuple(shrunk)


def _hyperparameter_priors(design: Design, stated: PriorsByName) -> tuple[dict[str, Prior], PriorsByName]:
    """Those of the latent terms, and what `stated` leaves for the family."""
    priors = {name: prior for term in design.latent_terms for name, prior in term.default_priors.items()}
    if design.outcome.is_binary or design.outcome.family.support.has_classes:
        priors |= {name: prior for term in design.latent_terms for name, prior in term.priors_for_classes.items()}
    if not priors or not isinstance(stated, Mapping):
        return priors, stated
    sds = {name for term in design.latent_terms for name in term.hyperparameter_names[: term.n_sds]}
    known = [*(parameter.name for parameter in design.outcome.family.parameters if parameter.stands_alone), *priors]
    for name, prior in stated.items():
        argument = f"prior_aux[{shown(name)}]"
        if name not in known:
            raise BayevalError(f"{argument} names no parameter that takes a prior. {suggestion(name, known)}")
        if name in priors:
            (priors[name],) = _broadcast(argument, _given(argument, prior, priors[name], is_positive=True), [name])
            allowed = ("normal", "student_t", "cauchy", *(("exponential", "gamma") if name in sds else ("flat",)))
            if priors[name].distribution not in allowed:
                raise BayevalError(
                    f"{argument} cannot be {priors[name].distribution}. Use one of {', '.join(allowed)}."
                )
    return priors, {name: prior for name, prior in stated.items() if name not in priors} or DEFAULT


def _auxiliary_priors(family: Family, stated: PriorsByName) -> tuple[Prior, ...]:
    """A single prior is that of the family's first parameter."""
    names = [parameter.name for parameter in family.parameters if parameter.stands_alone]
    if not names:
        if stated not in (DEFAULT, None):
            warn(f"prior_aux is not used, since family={shown(family.name)} has no auxiliary parameter.")
        return tuple(parameter.default_prior for parameter in family.parameters)
    by_name: Mapping[str, OnePrior] = stated if isinstance(stated, Mapping) else {names[0]: stated}
    for name in by_name:
        if name not in names:
            raise BayevalError(
                f"prior_aux names {shown(name)}, which is no parameter of the model. {suggestion(name, names)}"
            )
    priors = []
    for parameter in family.parameters:
        given = _given("prior_aux", by_name.get(parameter.name, DEFAULT), parameter.default_prior, is_positive=True)
        if given.distribution == "beta" and parameter.link != LOGIT:
            raise BayevalError(
                f"A beta prior is for a probability, and {shown(parameter.name)} is none. Name its parameter, as in "
                "prior_aux={'zero': be.beta(2, 8)}, or use exponential, gamma or lognormal."
            )
        if given == flat() and parameter.link == LOGIT:
            given = beta(1, 1)
        priors += _broadcast("prior_aux", given, [parameter.name])
    return tuple(priors)


def _given(argument: str, prior: object, default: Prior = _DEFAULT_COEFFICIENT, *, is_positive: bool = False) -> Prior:
    if prior is DEFAULT:
        return default
    if prior is None:
        return flat()
    if not isinstance(prior, Prior):
        raise TypeError(f"{argument} must be a prior such as be.normal(0, 1), or None for flat, not {shown(prior)}.")
    if prior.distribution in FOR_SCALARS_ONLY and not is_positive:
        raise BayevalError(
            f"{argument} cannot be {prior.distribution}, which is for prior_aux. Use normal, student_t or cauchy."
        )
    return prior


def _broadcast(argument: str, prior: Prior, names: Sequence[str]) -> list[Prior]:
    """One scalar prior for each name."""
    fields = {}
    for part in ("location", "scale", "df"):
        values = np.atleast_1d(getattr(prior, part))
        if len(values) not in (1, len(names)):
            raise BayevalError(
                f"The {part} of {argument} has {counted(len(values), 'value')} for "
                f"{counted(len(names), 'coefficient')} ({', '.join(names[:12])}). Give one value, or one for each."
            )
        fields[part] = np.broadcast_to(values, len(names)).tolist()
    return [
        replace(prior, location=location, scale=scale, df=df)
        for location, scale, df in zip(*fields.values(), strict=True)
    ]


def _coefficient_priors(design: Design, prior: PriorsByName) -> list[Prior]:
    first = 1 if design.has_intercept else 0
    names, terms = design.names[first:], design.terms[first:]
    if prior is DEFAULT:
        prior = {}
    if not isinstance(prior, Mapping):
        return _broadcast("prior", _given("prior", prior), names)
    chosen = dict.fromkeys(names, _DEFAULT_COEFFICIENT)
    for key in sorted(prior, key=lambda key: key in names):  # a coefficient's own prior outranks its term's
        spelling = term_spelling(key, design)
        matched = [name for name, term in zip(names, terms, strict=True) if key == name or _same_term(spelling, term)]
        if not matched:
            advice = (
                "Use prior_intercept=." if "Intercept" in str(key) else suggestion(key, dict.fromkeys(terms + names))
            )
            raise BayevalError(f"prior names {shown(key)}, which is no term or coefficient of the model. {advice}")
        argument = f"prior[{shown(key)}]"
        chosen.update(zip(matched, _broadcast(argument, _given(argument, prior[key]), matched), strict=True))
    return [chosen[name] for name in names]


def term_spelling(key: str, design: Design) -> str:
    """A key of `prior=` as the design would spell that term."""
    try:
        return key if key in design.terms else syntax.label(syntax.parse_expression(str(key)))
    except BayevalError:
        return str(key)


def _same_term(first: str, second: str) -> bool:
    return sorted(first.split(":")) == sorted(second.split(":"))
