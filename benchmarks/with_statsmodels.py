"""A logistic regression's point estimate by statsmodels, with its defaults; see with_bayeval.py."""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from statsmodels.formula.api import logit

job = json.loads(Path(sys.argv[1]).read_text())
data = pd.read_csv(job["csv"])


def estimate():
    start = time.perf_counter()
    fit = logit(job["formula"], data).fit(disp=False)
    return {
        "seconds": time.perf_counter() - start,
        "names": list(fit.params.index),
        "estimate": fit.params.tolist(),
        "converged": bool(fit.mle_retvals["converged"]),
    }


Path(sys.argv[2]).write_text(json.dumps([estimate() for _ in range(job["repeats"])]))
