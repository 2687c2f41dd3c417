"""Data as people have it: the same result as clean data, or an error that names the cause."""

import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import one_warning, refusal
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import bayeval as be

FORMULA = "y ~ scale(x) + site + g + promo"


def draws(data, formula=FORMULA, family="gaussian"):
    return be.stan_glm(formula, data, family, seed=1).draws


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype(object),
        lambda d: d.astype({"x": "float32", "y": "float32", "site": "uint8"}),
        lambda d: d.astype({"g": pd.CategoricalDtype(["a", "unused", "b", "c"], ordered=True)}),
        lambda d: d.assign(g=" " + d.g),
        lambda d: d.set_axis(["same"] * len(d)),
        lambda d: {name: d[name].to_numpy() for name in d},
        lambda d: pl.from_pandas(d),
        lambda d: pl.from_pandas(d).cast({"g": pl.Enum(["a", "b", "c"])}),
        lambda d: pl.from_pandas(d).cast({"g": pl.Categorical}),
    ],
)
def test_every_container_and_dtype_gives_the_same_fit(data, convert):
    data[["x", "y"]] = (data[["x", "y"]] * 64).round() / 64  # exact in single precision
    plain = be.stan_glm(FORMULA, data, seed=1)
    assert_frame_equal(draws(convert(data)), plain.draws)
    assert_allclose(be.log_lik(plain, convert(data)), be.log_lik(plain))


@pytest.mark.parametrize("dtype", [object, "string", "category", pd.CategoricalDtype(["z", "c", "b"])])
def test_new_levels_match_by_label(data, dtype):
    fit, rows = be.stan_glm("y ~ g", data), (data.g != "a").to_numpy()
    assert_allclose(be.posterior_epred(fit, data[rows].astype({"g": dtype})), be.posterior_epred(fit)[:, rows])


def test_an_unseen_level_lists_the_known_ones(data):
    with refusal("'g' in newdata contains 'autumn'.*'a', 'b', 'c'"):
        be.posterior_predict(be.stan_glm("y ~ g", data), {"g": ["a", "autumn"]})


@pytest.mark.parametrize("nullable", [False, True])
def test_missing_values_drop_their_rows_with_one_warning(data, nullable):
    data = data.set_axis(np.arange(len(data)) // 2)
    holed = data.copy()
    for column, row in (("x", 3), ("y", 10), ("g", 11), ("z", 20)):
        holed.iloc[row, holed.columns.get_loc(column)] = None
    holed = holed.convert_dtypes() if nullable else holed
    clean = data.iloc[np.setdiff1d(np.arange(len(data)), [3, 10, 11])]
    fit = one_warning(
        "Dropped 3 rows of 160 with missing values in 'y', 'x', 'g'", lambda: be.stan_glm(FORMULA, holed, seed=1)
    )
    assert_frame_equal(fit.draws, draws(clean))
    assert fit.data.index.equals(clean.index)
    assert_frame_equal(
        one_warning("Dropped 3 rows", lambda: be.prediction_summary(fit, holed, by="promo")),
        be.prediction_summary(fit, by="promo"),
    )
    assert_frame_equal(
        be.prediction_summary(fit, by=data.site.to_numpy()), be.prediction_summary(fit, by=clean.site.to_numpy())
    )
    assert one_warning("Dropped 1 row", lambda: be.update(fit, ". ~ site")).nobs == 159


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.nan, "'exposure' of newdata is missing in row 'b'"),
        (np.inf, "'exposure' is infinite.*row 'b'"),
        (0, r"log\(exposure\).*row 'b'"),
    ],
)
def test_unusable_new_values_name_the_column_and_row(data, value, message):
    with refusal(message):
        be.posterior_predict(
            be.stan_glm("y ~ log(exposure)", data), pd.DataFrame({"exposure": [1.0, value]}, ["a", "b"])
        )


@pytest.mark.parametrize("odd", ["12,5", "1 234", "$40", "n/a", "7%", "?"])
def test_numbers_as_text_are_not_taken_for_levels(data, odd):
    data["price"] = data.site.astype(str).mask(data.site == 4, odd)
    with refusal(rf"'price' looks like numbers.*{re.escape(odd)}.*to_numeric.*C\(price\)"):
        draws(data, "y ~ price")
    assert draws(data, "y ~ C(price)").shape[1] == draws(data.astype({"price": "category"}), "y ~ price").shape[1] == 17


def test_bands_of_numbers_are_levels(data):
    data["children"] = data.site.clip(upper=3).astype(str).replace("3", "3+")
    assert "children[T.3+]" in draws(data, "y ~ children")


def test_levels_that_differ_in_case_are_named(data):
    data["answer"] = np.resize(["Yes", "yes ", "No"], len(data))
    with refusal(r"'Yes', 'yes'.*C\(answer\)"):
        draws(data, "y ~ answer")
    assert draws(data, "y ~ C(answer)").shape[1] == 4


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.to_timedelta(np.arange(160), unit="h"), "holds dates or times"),
        ([f"{number} kg" for number in range(160)], "160 different values"),
        (["only"] * 160, "single level"),
        ([np.nan] * 160, "No rows are left.*'odd'"),
        ([[1]] * 160, "holds lists"),
    ],
)
def test_columns_that_are_no_predictor_are_named(data, values, message):
    with refusal(message):
        draws(data[["y"]].assign(odd=values), "y ~ .")


@pytest.mark.parametrize(
    "odd",
    [
        pl.Series([{"a": 1, "b": "x"}]),
        pl.Series([[1, 2]]),
        pl.Series([[1, 2]], dtype=pl.Array(pl.Int8, 2)),
        pl.Series([object()], dtype=pl.Object),
        pl.Series([2**100], dtype=pl.Int128),
        pl.Series([b"\xff"]),
        pl.Series([None]),
        pl.Series([None], dtype=pl.Categorical),
        pl.Series([None], dtype=pl.Datetime(time_zone="UTC")),
        pl.Series([1]).cast(pl.Decimal(10, 2)),
        pl.Series([1]).cast(pl.Time),
    ],
    ids=lambda odd: str(odd.dtype),
)
def test_an_unused_column_may_have_any_type(data, odd):
    frame = pl.from_pandas(data[["x", "y"]]).with_columns(odd=odd.gather([0] * len(data)))
    assert_frame_equal(draws(frame, "y ~ x"), draws(data, "y ~ x"))


def test_no_rows_and_wrong_types_are_named(data):
    with refusal("data has no rows"):
        draws(data.head(0))
    with pytest.raises(TypeError, match=r"DataFrame.*not str"):
        draws("rides.csv")
    with refusal("weights are frequencies"):
        be.stan_glm("y ~ x", data, weights=data.exposure)
    with refusal("more than one column called 'x'"):
        draws(data.rename(columns={"z": "x"}))


def test_neither_the_fit_nor_the_callers_frame_can_change_the_other(data):
    data["fold"] = 9
    before, fit = data.copy(), be.stan_glm("y ~ x", data, seed=1)
    summary = be.cv_kfold(fit, data).cv
    assert_frame_equal(data, before)
    for table in (data, fit.data, fit.draws, fit.diagnostics):
        table.iloc[:, 0] *= 100
    y = fit.y
    y.iloc[:] = 0
    assert_frame_equal(fit.data, before)
    assert_frame_equal(be.cv_kfold(fit).cv, summary)
    assert_frame_equal(be.update(fit).draws, fit.draws)
    with pytest.raises(AttributeError):
        fit.resolved_seed = 2


@pytest.mark.parametrize(
    ("recode", "success"),
    [
        (lambda hit: hit.astype(bool), "True"),
        (lambda hit: hit.astype(float), "1"),
        (lambda hit: hit.map({0: "No", 1: "Yes"}), "Yes"),
        (lambda hit: pd.Categorical.from_codes(hit, ["well", "ill"]), "ill"),
    ],
)
def test_success_is_the_second_label_and_stays_so(data, recode, success):
    recoded = data.assign(hit=recode(data.hit))
    fit = be.stan_glm("hit ~ x", recoded, "binomial", seed=1)
    assert_frame_equal(fit.draws, draws(data, "hit ~ x", "binomial"))
    assert f"success is {success}" in repr(fit).replace("'", "")
    successes = recoded[data.hit == 1].astype({"hit": object})
    assert_allclose(np.exp(be.log_lik(fit, successes)), be.posterior_epred(fit, successes))
    assert_array_equal(be.cv_kfold(fit, recoded.astype({"hit": object}), k=2).pointwise.y, data.hit)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("I(count - 1) ~ x", "poisson", "negative or fractional in rows"),
        ("exposure ~ x", "neg_binomial_2", "negative or fractional"),
        ("I(count * 1e15) ~ x", "poisson", r"above 1e\+15 in rows"),
        ("cbind(hit, hit - 1) ~ x", "binomial", "negative or fractional"),
        ("g ~ x", "binomial", "two labels, but 'g' has 3"),
        ("count ~ x", "binomial", "must be '0' or '1'.*cbind"),
        ("y ~ x", "weibull", "family must be one of"),
    ],
)
def test_an_outcome_outside_its_family_is_refused(data, formula, family, message):
    with refusal(message):
        draws(data, formula, family)


def saved_as(rides, edit=lambda text: text, **options):
    table = rides[["date", "day_of_week", "temp_feel", "rides"]].head(90)
    return pd.read_csv(io.StringIO(edit(table.to_csv(**{"index": False} | options))))


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n", "\n,,,\n"),
        lambda text: text.replace("\n", ",,\n"),
        lambda text: text.partition("\n")[0] + "\n" + text.partition("\n")[2].replace(",", " , "),
        lambda text: text + " , ,,\n",
    ],
)
def test_untidy_files_give_the_clean_result(rides, edit):
    untidy, clean = saved_as(rides, edit), saved_as(rides)
    assert_frame_equal(
        draws(untidy, "rides ~ temp_feel + day_of_week"), draws(clean, "rides ~ temp_feel + day_of_week")
    )
    assert_frame_equal(
        be.fit_weekday(untidy, "rides", "date", seed=1).draws, be.fit_weekday(clean, "rides", "date", seed=1).draws
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sep": ";"}, 'sep=";"'),
        ({"sep": ";", "decimal": ","}, 'decimal=","'),
        ({"sep": "\t"}, "Read the file with sep="),
        ({"decimal": ","}, "looks like numbers.*'64,73'"),
        ({"edit": lambda text: "Daily rides\n" + text}, "title above its header"),
        ({"edit": lambda text: "Daily rides,,,\n,,,\n" + text}, "title above its header"),
        ({"edit": lambda text: text.replace(",", ", ")}, "spaces around that name"),
        ({"edit": lambda text: text + text}, "looks like numbers.*'rides'"),
        ({"edit": lambda text: text.replace(",Sat,", ", NA,", 1)}, "looks like a missing value"),
        ({"index": True}, "'Unnamed: 0'.*index_col=0"),
    ],
)
def test_misread_files_get_the_cause(rides, options, message):
    with refusal(message):
        draws(saved_as(rides, **options), "rides ~ . - date")


def test_a_title_that_misled_the_search_for_a_separator_is_named(rides):
    text = "# Exported on Monday\n" + rides[["temp_feel", "rides"]].to_csv(index=False)
    with refusal("title above its header"):
        draws(pd.read_csv(io.StringIO(text), sep=None, engine="python"), "rides ~ temp_feel")


@pytest.mark.parametrize(("values", "family"), [(["0", "1", "?", "-"], "gaussian"), (["1", "n/a"], "binomial")])
def test_marks_among_a_few_numbers_are_not_levels(data, values, family):
    with refusal("'odd' looks like numbers"):
        draws(data.assign(odd=np.resize(values, 160)), "y ~ odd" if family == "gaussian" else "odd ~ x", family)


@pytest.mark.filterwarnings("ignore:The data cannot determine")  # on purpose
def test_a_column_constant_but_for_rounding_is_constant(data):
    data["total"] = np.resize([0.1 + 0.2, 0.3], 160)
    assert_allclose(draws(data, "y ~ x + total"), draws(data.assign(total=0.3), "y ~ x + total"), atol=1e-9)
    with refusal("'total'.*constant"):
        be.stan_glm("y ~ x + total", data, prior=None)
    with refusal("is constant"):
        draws(data, "total ~ x")


def test_groups_match_across_dtypes_or_are_refused(data):
    data = data.assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(data.site, "D"), code=data.site.map("{:03}".format)
    )
    data["dose"] = (data.site / 10).astype("float32")
    fit = be.stan_glmer("y ~ (1 | day) + (1 | dose) + (1 | code)", data, prior_PD=True)
    typed = {"day": ["2020-01-02"], "dose": [0.1], "code": ["001"]}
    assert_allclose(be.posterior_epred(fit, typed), be.posterior_epred(fit)[:, [10]])
    with refusal("'1', which differs only in .* zeros from the fitted group '001'"):
        be.posterior_epred(fit, typed | {"code": [1]})


@pytest.mark.filterwarnings("ignore:Dropped")
def test_long_polars_identifiers_with_a_null_stay_distinct(data):
    frame = pl.DataFrame({"y": data.y.to_numpy(), "id": [None, *(2**60 + int(site) for site in data.site[1:])]})
    assert draws(frame, "y ~ C(id)").shape[1] == 17


def test_success_is_kept_by_update_and_can_be_chosen(data):
    data["answer"] = data.hit.map({0: "yes", 1: "no"})
    expected = draws(data, "hit ~ x", "binomial")
    ordered = be.stan_glm("answer ~ x", data.astype({"answer": pd.CategoricalDtype(["yes", "no"])}), "binomial", seed=1)
    assert_frame_equal(be.update(ordered, data=data).draws, expected)
    assert_frame_equal(draws(data, "C(answer, base='yes') ~ x", "binomial"), expected)
    assert_frame_equal(draws(data.assign(hit=data.hit + 1), "factor(hit) ~ x", "binomial"), expected)


@pytest.mark.parametrize(
    "outcome", ["C(hit, base=1)", "relevel(factor(hit), '1')", "C(won, True)", "factor(hit, levels=c(1, 0))"]
)
def test_a_stated_baseline_is_the_failure_even_if_it_is_one(data, outcome):
    data["won"] = data.hit == 1
    fit = be.stan_glm(f"{outcome} ~ x", data, "binomial", seed=1)
    assert_frame_equal(fit.draws, draws(data, "I(1 - hit) ~ x", "binomial"))
    retyped = data.assign(hit=data.won, won=data.hit)
    assert_allclose(be.log_lik(fit, retyped), be.log_lik(fit))
    assert_array_equal(be.update(fit, data=retyped).y, 1 - data.hit)


def test_offsets_that_would_mislead(data):
    shifted = draws(data.assign(y=data.y + 1000, o=1000.0), "y ~ x + offset(o)")
    assert_allclose(shifted, draws(data, "y ~ x"), atol=1e-6)
    with refusal(r"offset\(log\(exposure\)\)"):
        draws(data.assign(people=1000 * data.exposure), "count ~ x + offset(people)", "poisson")
