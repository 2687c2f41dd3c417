"""A quick run of part of the calibration that `make calibrate` runs in full."""

import calibration
import family_calibration
import pytest

CASES = [case for case in family_calibration.CASES if case.name == "ordinal cloglog"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_ranks_are_uniform_unless_the_prior_is_wrong(case):
    assert family_calibration.calibrate(case, 20).p_value > calibration.LEVEL
    assert family_calibration.calibrate(case, 20, wrong_prior=True).p_value < calibration.LEVEL
