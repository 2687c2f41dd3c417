"""A quick run of the simulation-based calibration that `make calibrate` runs in full."""

import calibration
import pytest

CASES = [
    pytest.param(case, id=case.name, marks=[pytest.mark.stan] * (case.engine == "stan")) for case in calibration.CASES
]


def replications(case):
    return 30 if case.engine == "stan" else 200


@pytest.mark.parametrize("case", CASES)
def test_ranks_of_the_true_values_are_uniform(case):
    assert calibration.calibrate(case, replications(case)).p_value > calibration.LEVEL


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.values[0].engine == "numpy" or case.values[0].family == "gaussian"]
)
def test_a_wrong_prior_fails(case):
    assert calibration.calibrate(case, replications(case), wrong_prior=True).p_value < calibration.LEVEL
