"""The names of a model's parameters, and where each kind sits among them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

from bayeval.model.design import Design


@dataclass(frozen=True)
class GroupParameters:
    sds: slice
    correlations: slice  # the upper triangle, row by row
    effects: slice  # level by level


@dataclass(frozen=True)
class Parameters:
    """Coefficients, the auxiliary parameter, each group term's sds and correlations, then all group effects."""

    names: tuple[str, ...]
    coefficients: slice
    auxiliary: slice
    covariances: slice
    effects: slice
    groups: tuple[GroupParameters, ...]

    @classmethod
    def of(cls, design: Design) -> Parameters:
        names: list[str] = []

        def add(new: list[str]) -> slice:
            names.extend(new)
            return slice(len(names) - len(new), len(names))

        auxiliary_name = design.outcome.family.auxiliary
        coefficients = add(list(design.names))
        auxiliary = add([auxiliary_name] if auxiliary_name else [])
        spreads = [
            (
                add([f"sd({effect}|{term.name})" for effect in term.effects]),
                add([f"cor({first},{second}|{term.name})" for first, second in combinations(term.effects, 2)]),
            )
            for term in design.groupings
        ]
        covariances = slice(auxiliary.stop, len(names))
        effects = [
            add([f"b[{effect}|{term.name}:{':'.join(level)}]" for level in term.levels for effect in term.effects])
            for term in design.groupings
        ]
        groups = tuple(GroupParameters(*spread, block) for spread, block in zip(spreads, effects, strict=True))
        return cls(tuple(names), coefficients, auxiliary, covariances, slice(covariances.stop, len(names)), groups)
