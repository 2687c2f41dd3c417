"""The outcome distributions. Each is one module here, a file of its name in `stan/families`, and a line below."""

from bayeval.model.families.beta import Beta
from bayeval.model.families.binomial import Binomial, LinkedBinomial
from bayeval.model.families.contract import Family
from bayeval.model.families.gamma import Gamma
from bayeval.model.families.gaussian import Gaussian
from bayeval.model.families.lognormal import Lognormal
from bayeval.model.families.negative_binomial import NegativeBinomial
from bayeval.model.families.ordinal import Ordinal
from bayeval.model.families.poisson import Poisson
from bayeval.model.families.rescalings import Power, Ratio
from bayeval.model.families.student_t import StudentT
from bayeval.model.families.supports import MEAN_CAP
from bayeval.model.families.zeros import Hurdle, ZeroInflated
from bayeval.model.links import CLOGLOG, PROBABILITY_LINKS, PROBIT
from bayeval.support.arguments import one_of

__all__ = ["BASIC", "BINOMIAL", "FAMILIES", "GAUSSIAN", "MEAN_CAP", "REGISTERED", "Family", "family_named"]

# These share the Stan programs that are quickest to compile and to run.
BASIC: tuple[Family, ...] = (GAUSSIAN := Gaussian(), BINOMIAL := Binomial(), Poisson(), NegativeBinomial())

# A family's first line has its default link.
REGISTERED: tuple[Family, ...] = (
    *BASIC,
    LinkedBinomial(PROBIT),
    LinkedBinomial(CLOGLOG),
    StudentT(),
    Gamma(),
    Lognormal(),
    *map(Beta, PROBABILITY_LINKS),
    *map(Ordinal, PROBABILITY_LINKS),
    ZeroInflated(Poisson()),
    ZeroInflated(NegativeBinomial()),
    Hurdle(Gamma(), Ratio()),
    Hurdle(Lognormal(), Power()),
)


def _with_links(name: str) -> dict[str, Family]:
    return {family.link.name: family for family in REGISTERED if family.name == name}


FAMILIES: dict[str, Family] = {family.name: next(iter(_with_links(family.name).values())) for family in REGISTERED}


def family_named(name: object, link: object = None) -> Family:
    """With its default link, unless `link` names another."""
    family = FAMILIES[one_of("family", name, FAMILIES)]
    if link is None:
        return family
    choices = _with_links(family.name)
    return choices[one_of(f"link, for family={family.name!r},", link, choices)]
