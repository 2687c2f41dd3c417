import numpy as np
from helpers import one_warning
from numpy.testing import assert_allclose

import bayeval as be


def test_a_binary_fits_table_has_intervals_for_the_probability(logistic, fit, rides):
    rows = rides[:5].assign(temp_feel=[60, np.nan, 70, 80, 90])
    table = one_warning("no prediction", lambda: be.prediction_table(logistic, rows, prob_outer=0.9))
    expected = np.quantile(be.posterior_epred(logistic, rows.dropna()), [0.05, 0.25, 0.75, 0.95], axis=0).T
    assert_allclose(table[["prob_lower_90", "prob_lower_50", "prob_upper_50", "prob_upper_90"]].dropna(), expected)
    assert "prob_lower_95" not in be.prediction_table(fit)
