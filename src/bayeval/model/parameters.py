"""The names of a model's parameters, and where each kind sits among them."""

from __future__ import annotations

from dataclasses import dataclass

from bayeval.model.design import Design


@dataclass(frozen=True)
class TermParameters:
    hyperparameters: slice
    effects: slice  # level by level


@dataclass(frozen=True)
class Parameters:
    """Coefficients, the family's parameters, each latent term's hyperparameters, then all their effects."""

    names: tuple[str, ...]
    coefficients: slice
    auxiliary: slice
    covariances: slice
    effects: slice
    family: tuple[slice, ...]  # for each of its parameters: the scalar, or the coefficients of its submodel
    terms: tuple[TermParameters, ...]

    @classmethod
    def of(cls, design: Design) -> Parameters:
        names: list[str] = []

        def add(new: list[str]) -> slice:
            names.extend(new)
            return slice(len(names) - len(new), len(names))

        coefficients = add(list(design.names))
        family = tuple(
            add([f"{name}_{column}" for column in design.submodels[name].names] if name in design.submodels else [name])
            for name in design.outcome.family.parameter_names
        )
        auxiliary = slice(coefficients.stop, len(names))
        hyperparameters = [add(term.hyperparameter_names) for term in design.latent_terms]
        covariances = slice(auxiliary.stop, len(names))
        terms = tuple(
            TermParameters(place, add(term.effect_names))
            for place, term in zip(hyperparameters, design.latent_terms, strict=True)
        )
        effects = slice(covariances.stop, len(names))
        return cls(tuple(names), coefficients, auxiliary, covariances, effects, family, terms)
