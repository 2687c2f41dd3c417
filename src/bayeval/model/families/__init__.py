"""The outcome distributions. Each is one module here, a file of its name in `stan/families`, and a line below."""

from bayeval.model.families.binomial import Binomial
from bayeval.model.families.contract import Family
from bayeval.model.families.counts import MEAN_CAP
from bayeval.model.families.gaussian import Gaussian
from bayeval.model.families.negative_binomial import NegativeBinomial
from bayeval.model.families.poisson import Poisson
from bayeval.model.families.student_t import StudentT
from bayeval.support.arguments import one_of

__all__ = ["BINOMIAL", "FAMILIES", "GAUSSIAN", "MEAN_CAP", "Family", "family_named"]

_REGISTERED = (
    GAUSSIAN := Gaussian(),
    BINOMIAL := Binomial(),
    Poisson(),
    NegativeBinomial(),
    StudentT(),
)
FAMILIES: dict[str, Family] = {family.name: family for family in _REGISTERED}


def family_named(name: object, link: object = None) -> Family:
    """With its default link, unless `link` names another."""
    family = FAMILIES[one_of("family", name, FAMILIES)]
    if link is not None:
        one_of(f"link, for family={family.name!r},", link, [family.link.name])
    return family
