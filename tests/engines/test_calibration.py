"""A quick run of the simulation-based calibration that `make calibrate` runs in full."""

import calibration
import pytest

# On NumPy, each family and each kind of group term once.
PAIRS = {
    ("gaussian", "(1 | site) + (1 | site:half)"),
    ("binomial", "(x | site)"),
    ("poisson", "(1 | site) + (1 | lab)"),
}
PAIRS |= {("neg_binomial_2", "(1 | site)")}
CASES = [
    pytest.param(case, id=case.name, marks=[pytest.mark.stan] * (case.engine == "stan"))
    for case in calibration.CASES
    if case.engine == "stan" or not case.groups or (case.family, case.groups) in PAIRS
]


def replications(case):
    return 30 if case.replications < 1000 else 200


@pytest.mark.parametrize("case", CASES)
def test_ranks_of_the_true_values_are_uniform(case):
    assert calibration.calibrate(case, replications(case)).p_value > calibration.LEVEL


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.values[0].replications == 1000 or case.values[0].family == "gaussian"]
)
def test_a_wrong_prior_fails(case):
    assert calibration.calibrate(case, replications(case), wrong_prior=True).p_value < calibration.LEVEL
