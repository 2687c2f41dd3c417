import sys

import numpy as np
import pandas as pd
import pytest
from helpers import refusal
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import BSpline

import bayeval as be
from bayeval.model import syntax
from bayeval.model.formula import expand_formula


def design(formula, data):
    fit = be.stan_glm(formula, data, prior_PD=True, iter=200, seed=1)
    return pd.DataFrame(fit.model.rows.x, columns=list(fit.model.design.names))


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("x * z", "Intercept x z x:z"),
        ("x:z + w", "Intercept w x:z"),
        ("(x + z + w)^2 - x:w", "Intercept x z w x:z z:w"),
        ("x * z:w", "Intercept x z:w x:z:w"),
        ("x + x + z:x + x:z", "Intercept x z:x"),
        ("g / x", "Intercept g[T.b] g[T.c] g[a]:x g[b]:x g[c]:x"),
        ("g - 1", "g[a] g[b] g[c]"),
        ("-1 + x", "x"),
        ("0 + x + 1", "Intercept x"),
        ("g * (x - 1)", "g[a] g[b] g[c] x g[T.b]:x g[T.c]:x"),
        ("z:(0 + x)", "z:x"),
        ("z / (x - 1)", "z z:x"),
        ("0 + z * (x + 1)", "Intercept z x z:x"),
        ("z - w * (x - 1)", "Intercept z"),
        ("g + x %in% g", "Intercept g[T.b] g[T.c] x:g[a] x:g[b] x:g[c]"),
        ("x %in% (z + w)", "Intercept x:z:w"),
        ("as.factor(g)", "Intercept C(g)[T.b] C(g)[T.c]"),
        ("relevel(as.factor(g), ref = 'c')", "Intercept C(g,base='c')[T.a] C(g,base='c')[T.b]"),
        ("relevel(g, 'b')", "Intercept C(g,base='b')[T.a] C(g,base='b')[T.c]"),
        ("C(g, levels=c('b', 'c', 'a'))", "Intercept C(g,levels=['b','c','a'])[T.c] C(g,levels=['b','c','a'])[T.a]"),
        ("promo", "Intercept promo[T.True]"),
        ("promo:x", "Intercept promo[False]:x promo[True]:x"),
        ("factor(g)", "Intercept C(g)[T.b] C(g)[T.c]"),
        ("np.log(w + 9)", "Intercept log(w+9)"),
        ("C(g, base='c')", "Intercept C(g,base='c')[T.a] C(g,base='c')[T.b]"),
        (". - g - promo + offset(w)", "Intercept x z"),
    ],
)
def test_terms_expand_as_in_r(data, right, names):
    columns = design(f"y ~ {right}", data[["y", "x", "z", "w", "g", "promo"]]).columns
    assert [name.replace(" ", "") for name in columns] == names.split()


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(site^2)", lambda d: d.site**2),
        ("I(-x^2)", lambda d: -(d.x**2)),
        ("I(2^-x ** 2)", lambda d: 2 ** -(d.x**2)),
        ("I(x - z - w / 2 / 4)", lambda d: d.x - d.z - d.w / 8),
        ("I(site %% 3 * 2)", lambda d: d.site % 3 * 2),
        ("I(x > 0 & !(z <= 1) | g == 'c')", lambda d: (d.x > 0) & (d.z > 1) | (d.g == "c")),
        ("I(g %in% c('a', 'c'))", lambda d: d.g != "b"),
        ("I(!site %% 4 %in% c(0, 3) & x > 0)", lambda d: (d.site % 4).isin([1, 2]) & (d.x > 0)),
        ("I(C(site) %in% 3)", lambda d: d.site == 3),
        ("sin(2 * pi * x)", lambda d: np.sin(2 * np.pi * d.x)),
        ("sqrt(abs(x))", lambda d: np.sqrt(abs(d.x))),
        (
            "scale(log10(exposure))",
            lambda d: (np.log(d.exposure) - np.log(d.exposure).mean()) / np.log(d.exposure).std(),
        ),
        ("center(x)", lambda d: d.x - d.x.mean()),
        ("I(promo * x)", lambda d: d.promo * d.x),
    ],
)
def test_expressions_have_r_meanings(data, term, expected):
    assert_allclose(design(f"y ~ {term}", data).iloc[:, 1], expected(data), atol=1e-12)


def test_bases_are_orthonormal_polynomials_and_b_splines(data):
    polynomial = design("y ~ 0 + poly(x, 3)", data)
    assert_allclose(abs(polynomial), abs(np.linalg.qr(np.vander(data.x, 4, increasing=True))[0][:, 1:]), atol=1e-10)
    knots = np.r_[[data.x.min()] * 4, data.x.median(), [data.x.max()] * 4]
    assert_allclose(
        design("y ~ 0 + bs(x, df=4)", data), BSpline.design_matrix(data.x, knots, 3).toarray()[:, 1:], atol=1e-12
    )


@pytest.mark.parametrize("bounds", [(0.3, None), (None, -0.3), (-0.2, 0.2)])
@pytest.mark.parametrize("degree", [1, 3])
def test_ties_leave_a_spline_all_its_columns(data, bounds, degree):
    data["dose"] = data.x.clip(*bounds)
    data["spike"] = data.x.where(data.x.abs() > 0.9, 0.0)
    for name in ("dose", "spike"):
        assert np.linalg.matrix_rank(design(f"y ~ bs({name}, df=8, degree={degree})", data)) == 9


@pytest.mark.filterwarnings("ignore:The data cannot determine")  # some terms repeat others
def test_a_row_is_predicted_the_same_alone_or_in_a_batch(data):
    fit = be.stan_glm("y ~ scale(x) + poly(z, 2) + bs(w, df=4) + g * center(x)", data)
    assert_allclose(be.posterior_epred(fit, data.iloc[[7]]), be.posterior_epred(fit)[:, [7]])


def test_awkward_column_names_work(data):
    renamed = data.rename(columns={"x": "temp.max", "z": "scale", "exposure": "Température max", "w": "pi"})
    awkward = design("y ~ temp.max + scale(scale) + log(`Température max`) + `Température max` + pi", renamed)
    assert_array_equal(awkward, design("y ~ x + scale(z) + log(exposure) + exposure + w", data))
    assert "Température max" in awkward


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(x - x.mean())", r"cannot call 'x.mean'.*center\(x\)"),
        ("y ~ __import__('os')", "cannot call '__import__'"),
        ("y ~ expsure", "no column 'expsure'. Did you mean 'exposure'"),
        ("y ~ . - expsure", "Did you mean 'exposure'"),
        ("y ~ x +", "at its end"),
        ("y ~ x z", r"at 'z' \(character 7\)"),
        ("y + x", "outcome ~ predictors"),
        ("~ x", "no outcome"),
        ("y ~ x^2", r"write I\(x\^2\)"),
        ("y ~ I(-1 < x < 1)", "Comparisons do not chain"),
        ("y ~ 2 * x", r"inside I\(\)"),
        ("y ~ y + x", "also a predictor"),
        ("y ~ 0", "no terms"),
        ("scale(y) ~ x", "outcome cannot use scale"),
        ("y ~ log(x)", r"'log\(x\)' is infinite or undefined in rows \d"),
        ("y ~ log(exposure, 2)", r"does not match log\(x\)"),
        ("y ~ C(g, base='d')", "not a level"),
        ("y ~ I(g == 'bb')", "Did you mean 'b'"),
        ("y ~ I(g %in% c('a', 'cc'))", "never 'cc'"),
        ("y ~ g %in% c('a')", r"inside I\(\)"),
        ("y ~ I(g %in% c(x))", "only numbers or quoted text"),
        ("y ~ relevel(g)", "its baseline"),
        ("y ~ C(g, levels=c('a', 'b'))", "leaves out 'c'"),
        ("y ~ bs(x, knots=c('a'))", "a list of numbers"),
        ("y ~ poly(promo, 2)", "at least 3 different values"),
        ("y ~ x:offset(z)", "cannot be part of an interaction"),
        ("cbind(count, hit) ~ x", "needs family='binomial'"),
        ("g ~ x", "must hold numbers"),
    ],
)
def test_a_bad_formula_gets_a_message_with_the_way_out(data, formula, message):
    with refusal(message):
        be.stan_glm(formula, data)


def test_a_spline_is_not_extrapolated(data):
    fit = be.stan_glm("y ~ bs(site)", data)
    with refusal("range 0 to 15, and row 1"):
        be.posterior_predict(fit, {"site": [3, 16]})


@pytest.mark.parametrize(("name", "family"), [("sigma", "gaussian"), ("reciprocal_dispersion", "neg_binomial_2")])
def test_a_column_with_a_parameters_name_keeps_its_backticks(data, name, family):
    def draws(column):
        renamed = data.rename(columns={"x": column})
        return be.stan_glm(f"count ~ {column} * g", renamed, family, prior={column: be.normal(1, 2)}, seed=1).draws

    awkward = draws(name)
    assert [awkward.columns[1], awkward.columns[-1]] == [f"`{name}`", name]
    assert_array_equal(awkward, draws("x"))


def test_a_column_may_be_called_intercept(data):
    fit = be.stan_glm("y ~ Intercept", data.rename(columns={"x": "Intercept"}), seed=1)
    assert list(fit.draws) == ["Intercept", "`Intercept`", "sigma"]
    assert_array_equal(fit.draws, be.stan_glm("y ~ x", data, seed=1).draws)


def test_pi_in_the_outcome_is_the_number_unless_the_fitted_data_had_that_column(data):
    fit = be.stan_glm("I(y * pi) ~ x", data, seed=1)
    assert_allclose(fit.y, data.y * np.pi)
    assert_allclose(be.log_lik(fit, data.assign(pi=3)), be.log_lik(fit))
    assert_allclose(be.stan_glm("I(y * pi) ~ x", data.assign(pi=3), seed=1).y, data.y * 3)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (". ~ . + w", "y ~ x + z + w"),
        ("~ . - x", "y ~ z"),
        ("exp(.) ~ .", "exp(y) ~ x + z"),
        (". ~ . * w", "y ~ (x + z) * w"),
        ("w ~ x", "w ~ x"),
    ],
)
def test_update_edits_the_formula_as_r_does(data, change, expected):
    settings = {"prior": be.normal(1, 2), "seed": 3, "iter": 1000}
    updated = be.update(be.stan_glm("y ~ x + z", data, **settings), change)
    pd.testing.assert_frame_equal(updated.draws, be.stan_glm(expected, data, **settings).draws)


ATOMS = st.sampled_from(
    [
        "x",
        "z",
        "g",
        "promo",
        "site",
        "`x`",
        "1",
        "0",
        "2",
        "0.5",
        "1e300",
        ".",
        "pi",
        "'a'",
        "TRUE",
        "[1, 2]",
        "c('a', -1)",
    ]
)
OPERATORS = [
    "+",
    "+",
    "+",
    "-",
    "*",
    ":",
    "/",
    "^",
    "|",
    "||",
    "==",
    "<",
    "&",
    "%%",
    "%in%",
    ", ",
    ", df=",
    ", base=",
    ", knots=",
]
FUNCTIONS = [
    "",
    "-",
    "!",
    "I",
    "C",
    "log",
    "exp",
    "poly",
    "bs",
    "scale",
    "center",
    "offset",
    "cbind",
    "eval",
    "np.sqrt",
    "c",
    "relevel",
]
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner)
        | st.builds("{}({})".format, st.sampled_from(FUNCTIONS), inner)
    ),
    max_leaves=7,
)
NOISE = st.text(alphabet="xyzg~+-*:/^|()[]`'\",.=01 \\\n\0{}_$;#é") | st.text()
EXECUTED = []
sys.addaudithook(
    lambda event, details: EXECUTED and event == "compile" and details[1] == "<string>" and EXECUTED.append(details)
)


def unless_refused(work):
    try:
        return work()
    except be.BayevalError:
        return None


@settings(max_examples=1500)
@given(
    st.builds("y ~ {}".format, EXPRESSIONS | NOISE) | st.builds("{} ~ x".format, EXPRESSIONS) | NOISE,
    st.sampled_from(["gaussian", "binomial"]),
)
def test_any_text_gives_a_model_or_our_error_and_runs_no_code(simulated, text, family):
    call = be.stan_glmer if "|" in text else be.stan_glm
    data = simulated[["x", "z", "g", "promo", "site"]].assign(y=simulated.hit).head(30)
    EXECUTED[:] = ["watching"]
    try:
        fit = unless_refused(lambda: call(text, data, family, prior_PD=True, iter=200, seed=1))
        if fit is not None:
            assert_allclose(be.posterior_linpred(fit, data), be.posterior_linpred(fit))
            formula = fit.model.design.formula
            assert expand_formula(*syntax.parse_sides(formula.source), []) == formula  # as `load` reads it
        assert EXECUTED == ["watching"]
    finally:
        EXECUTED.clear()


@settings(max_examples=300)
@given(EXPRESSIONS)
def test_source_parses_back_to_the_same_tree(text):
    tree = unless_refused(lambda: syntax.parse_expression(text))
    assume(tree is not None)
    assert syntax.parse_expression(syntax.source(tree)) == tree
