"""The smallest departures that matter. A finding's `size` is its departure over one of these.

Where a departure can be put in such terms, its threshold costs very roughly 0.01 in the log score of a row.
"""

SPREAD_RATIO = 1.12  # of the residuals' root mean square to 1, either way
SKEWNESS = 0.4
EXCESS_KURTOSIS = 0.75
EXTREMES_RATIO = 2.0  # of outcomes outside their 99% interval to the number expected
CURVE = 0.1  # the root mean square of a pattern in the residuals, in their sds
UNEQUAL_RATIO = 1.25  # between the typical residuals of two parts of the rows
LAG_ONE = 0.15  # the correlation between neighbouring periods
LAG_ONE_OF_ROWS = 0.03  # and between single rows of them
INTRACLASS = 0.05  # the correlation between rows of one group
SHIFT = 0.2  # of the mean residual, in sds
ODDS_RATIO = 1.5  # the same for a binary outcome
MEAN_RATIO = 1.1  # of the mean prediction to the mean outcome
MISSES_RATIO = 2.0  # of a group's outcomes outside their 95% interval to the number expected
SHARE_OF_ROWS = 0.02  # that are zeros too many or too few, or are predicted outside the outcome's range
PRIOR_SHIFT = 3.5  # standard errors
GAIN = 0.01  # over the baseline's error
