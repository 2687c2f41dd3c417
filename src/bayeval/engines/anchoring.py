"""An ordinal model as the engines see it: with an intercept and the gaps between cutpoints, in place of cutpoints."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from bayeval.engines.units import Units
from bayeval.model.families.ordinal import GUIDE_SD, AnchoredOrdinal, Ordinal
from bayeval.model.parameters import Parameters
from bayeval.model.priors import normal
from bayeval.model.specification import Model, Scaling
from bayeval.support.arrays import Floats


def units_of(model: Model) -> Units:
    if not isinstance(model.family, Ordinal):
        return Units(model)
    return AnchoredUnits(model if isinstance(model, _AnchoredModel) else _AnchoredModel.of(model, model.family))


@dataclass(frozen=True)
class _ScalingWithIntercept(Scaling):
    """For rows that lack its column."""

    def standardise(self, x: Floats, out: Floats | None = None) -> Floats:
        return super().standardise(np.column_stack([np.ones(len(x)), x]), out)


@dataclass(frozen=True)
class _AnchoredModel(Model):
    reported: Model = field(kw_only=True)

    @classmethod
    def of(cls, model: Model, ordinal: Ordinal) -> _AnchoredModel:
        design, scaling, priors = model.design, model.scaling, model.stated_priors
        family = AnchoredOrdinal(ordinal, model.rows.y)
        names, terms = ("Intercept", *design.names), ("Intercept", *design.terms)
        constant = tuple(position + 1 for position in scaling.constant)
        return cls(
            replace(design, outcome=replace(design.outcome, family=family), names=names, terms=terms),
            model.rows,
            _ScalingWithIntercept(np.r_[0.0, scaling.centres], np.r_[1.0, scaling.sds], constant),
            replace(priors, coefficients=(normal(0, GUIDE_SD), *priors.coefficients), auxiliary=priors.auxiliary[1:]),
            model.prior_only,
            reported=model,
        )

    @property
    def parameters(self) -> Parameters:  # type: ignore[override]
        return self.reported.parameters


class AnchoredUnits(Units):
    """Both forms have equally many parameters before those of the latent terms, so only these rows are rewritten."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        assert isinstance(model.family, AnchoredOrdinal)
        self.family, self.places = model.family, Parameters.of(model.design)

    def in_data_units(self, latent: Floats, theta: Floats, out: Floats | None = None) -> Floats:
        values = super().in_data_units(latent, theta, out)
        cuts = self.family.cuts(list(values[self.places.auxiliary])) - values[0]
        values[: self.places.auxiliary.stop] = np.vstack([values[self.places.coefficients][1:], cuts])
        return values

    def in_standard_units(self, values: Floats) -> tuple[Floats, Floats]:
        return super().in_standard_units(np.vstack([self._anchored(values), values[self.places.auxiliary.stop :]]))

    def standard_coefficients(self, values: Floats) -> Floats:
        return super().standard_coefficients(self._anchored(values))

    def _anchored(self, values: Floats) -> Floats:
        reported = self.model.parameters
        gaps, intercept = self.family.gaps_and_intercept(values[reported.auxiliary])
        return np.vstack([intercept, values[reported.coefficients], gaps])
