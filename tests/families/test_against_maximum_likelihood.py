"""On hundreds of real rows, a posterior under the default priors is near R's estimate and standard error."""

import json

import pandas as pd
import pytest
from helpers import ROOT, r_data

import bayeval as be

REFERENCE = json.loads((ROOT / "tests/reference/families.json").read_text())

MODELS = {
    "ordinal": ("MASS/housing", "Sat ~ Infl + Cont", {"weights": "Freq"}),
    "beta": ("MASS/Boston", "I(lstat / 100) ~ rm", {"submodels": {"phi": "~ rm"}}),
    "binomial": ("pscl/bioChemists", "I(art > 0) ~ kid5 + phd", {}),
    "zero_inflated_poisson": ("pscl/bioChemists", "art ~ kid5 + ment", {"submodels": {"zero": "~ kid5"}}),
    "zero_inflated_neg_binomial_2": ("MASS/Boston", "zn ~ 1", {"submodels": {"zero": "~ 1"}}),
    "gamma": ("MASS/Boston", "medv ~ rm + lstat", {}),
    "lognormal": ("MASS/Boston", "medv ~ rm + lstat", {}),
    "hurdle_gamma": ("pscl/bioChemists", "ment ~ phd", {"submodels": {"zero": "~ phd"}}),
    "hurdle_lognormal": ("pscl/bioChemists", "ment ~ phd", {"submodels": {"zero": "~ phd"}}),
    "student_t": ("MASS/SP500", "dat ~ 1", {}),
}


def read(source):
    data = r_data(*source.split("/"))
    for name in {"Sat", "Infl", "Cont"} & set(data):
        data[name] = pd.Categorical(data[name], data[name].unique(), ordered=True)
    return data.round({"zn": 0})


@pytest.mark.parametrize("case", REFERENCE)
def test_the_posterior_is_at_the_maximum_likelihood_fit(case):
    family, link = case.split()
    source, formula, options = MODELS[family]
    table = be.tidy(be.stan_glm(formula, read(source), family, link=link, seed=1, **options))
    for name, (estimate, error) in REFERENCE[case].items():
        assert abs(table.estimate[name] - estimate) < 0.3 * error, name
        assert table.std_error[name] == pytest.approx(error, rel=0.12), name
