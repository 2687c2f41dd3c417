"""ESS a second in each further family, on real data, with every library under its own default priors."""

from collections.abc import Iterator

from cases import Case
from contestants import Options, run, run_peer
from jobs import Row, job_for
from side_by_side import ess_a_second, speed_up

CONTINUOUS = [
    Case("AER/CPS1985", "wage ~ education + experience", "student_t"),
    Case("AER/HousePrices", "price ~ bathrooms + bedrooms + stories", "gamma"),
    Case("ISLR/Wage", "wage ~ age", "lognormal"),
    Case("MASS/Boston", "lstat ~ rm + dis", "beta"),
]
CLASSES = [
    Case("carData/Wells", "switch ~ arsenic + education", "binomial", "probit"),
    Case("carData/Mroz", "lfp ~ k5 + age + inc", "binomial", "cloglog"),
    Case("AER/Affairs", "rating ~ yearsmarried + education", "ordinal"),
]
WITH_ZEROS = [
    Case("pscl/bioChemists", "art ~ ment + kid5", "zero_inflated_poisson"),
    Case("AER/Affairs", "affairs ~ yearsmarried + rating", "zero_inflated_neg_binomial_2"),
    Case("AER/CreditCard", "expenditure ~ income + age", "hurdle_gamma"),
    Case("AER/PSID1976", "wage ~ education + experience", "hurdle_lognormal"),
]
_IN_RSTANARM = ("gamma", "lognormal", "beta", "binomial", "ordinal")


def effective_draws(models: list[Case], options: Options) -> Iterator[Row]:
    for case in options.chosen(models):
        libraries = ["rstanarm-families"] * (case.family in _IN_RSTANARM) + ["bambi-families"]
        with job_for(case, "family", repeats=3) as job:
            ours, peers = run("bayeval", job), [run_peer(library, job, options) for library in libraries]
        first = ours[0]["names"].index(case.formula.split()[2])
        slope, error = ours[0]["mean"][first], ours[0]["sd"][first]
        for peer in peers:
            for result in peer.converged[:1]:
                if abs(result["slope"] - slope) > 0.5 * error:  # the priors differ
                    raise AssertionError(f"{peer.name} on {case.name} has a slope of {result['slope']}, not {slope}")
        yield speed_up("Other families, ESS a second", case.name, ours, peers, ess_a_second, "{:,.0f}/s", is_rate=True)
