import copy
import datetime
import io
import json
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import refusal, run_python
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import bayeval as be
from bayeval.model.priors import gamma


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my fit é.bayeval"


def assert_same(loaded, fit):
    assert repr(loaded) == repr(fit)
    assert_frame_equal(loaded.draws, fit.draws, check_exact=True)
    assert_array_equal(be.posterior_predict(loaded, seed=1), be.posterior_predict(fit, seed=1))
    assert_frame_equal(be.scores(loaded), be.scores(fit), check_exact=True)
    assert_frame_equal(be.prior_summary(loaded), be.prior_summary(fit))


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("log(positive) ~ scale(x) * C(g, base='b') + poly(z, 2) + bs(w, df=4)", "gaussian"),
        ("y ~ . - positive - grouped", "gaussian"),
        ("I(g == 'b') ~ x + promo", "binomial"),
        ("cbind(count, site) ~ x", "binomial"),
        ("C(hit, base=1) ~ I(g %in% c('a', 'b'))", "binomial"),
        ("I(y / pi) ~ sigma * g", "gaussian"),
        ("count ~ x + offset(log(exposure))", "neg_binomial_2"),
    ],
)
def test_a_fit_survives_saving_pickling_and_copying(data, path, formula, family):
    data.loc[3, "x"] = np.nan
    data["sigma"] = data.z**2
    fit = be.stan_glm(formula, data, family, prior_intercept=be.normal([1], 3), seed=1)
    be.save(fit, path)
    for other in (be.load(path), pickle.loads(pickle.dumps(fit)), copy.deepcopy(fit)):
        assert_same(other, fit)
        assert_allclose(be.log_lik(other, data.tail(3)), be.log_lik(fit)[:, -3:])
        assert_frame_equal(be.update(other).draws, fit.draws)


@pytest.mark.stan
def test_a_hierarchical_fit_predicts_identically_without_cmdstan(grouped, path):
    be.save(grouped, path)
    assert_same(be.load(path), grouped)
    options = {"data": {"x": [1, 1], "site": [3, 99]}, "seed": 1, "allow_new_levels": True}
    code = f"print(be.posterior_predict(be.load({str(path)!r}), **{options}).sum().hex())"
    assert run_python(code, CMDSTAN="/nowhere").strip() == be.posterior_predict(grouped, **options).sum().hex()


@pytest.mark.parametrize(
    "options",
    [
        {"prior_aux": {"sigma": be.exponential(2), "nu": gamma(3, 0.2)}},
        {"submodels": {"sigma": "~ scale(z) + g"}, "prior_aux": {"nu": gamma(3, 0.2)}},
    ],
)
def test_several_parameters_keep_their_priors_and_submodels(data, path, options):
    fit = be.stan_glm("y ~ x", data, "student_t", seed=1, **options)
    be.save(fit, path)
    loaded = be.load(path)
    assert_same(loaded, fit)
    assert (loaded.recipe, loaded.posterior.health) == (fit.recipe, fit.posterior.health)
    assert_allclose(be.log_lik(loaded, data.tail(3)), be.log_lik(fit)[:, -3:])


def test_only_used_and_kept_columns_are_written(data, path):
    fit = be.stan_glm("y ~ x", data.assign(patient="SECRET NAME"))
    be.save(fit, path, keep=["g"])
    assert b"SECRET" not in path.read_bytes()
    assert b"patient" not in path.read_bytes()
    loaded = be.load(path)
    assert list(loaded.data) == ["x", "g", "y"]
    for ask in (lambda: be.scores(loaded, by="site"), lambda: be.update(loaded, ". ~ . + site")):
        with refusal("'site' is not among.*data="):
            ask()
    assert_frame_equal(be.scores(loaded, data, by="site"), be.scores(fit, by="site"))
    assert be.evaluate(loaded, data, by="promo").evidence.method == "10-fold cross-validation"


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(list("abcdeabcde"), name="who"),
        pd.date_range("2020-03-25", periods=10, tz="Europe/Paris"),
        pd.period_range("2020-01", periods=10, freq="M"),
        pd.MultiIndex.from_product([["a", "b"], range(5)], names=["one", None]),
    ],
)
def test_columns_and_indexes_keep_their_types(data, path, index):
    extra = {
        "nullable": pd.array([1, None] * 5, "Int64"),
        "flag": pd.array([True, None] * 5, "boolean"),
        "text": ["é", np.nan] * 5,
        "ordered": pd.Categorical(["low", "high"] * 5, ["low", "mid", "high"], ordered=True),
        "bins": pd.cut(range(10), 2),
        "day": [datetime.date(2020, 1, 1)] * 10,
        "offset": pd.to_datetime(["2020-01-01 10:00+05:30"] * 10),
        "small": np.ones(10, np.float32),
    }
    frame = data[["x", "y"]].head(10).assign(**extra).set_axis(index)
    be.save(be.stan_glm("y ~ x", frame), path, keep=list(extra))
    assert_frame_equal(be.load(path).data, frame, check_freq=False)


def rewritten(path, name, edit):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, edit(content) if member == name else content)
    return path


def test_truncated_damaged_and_foreign_files_are_named(fit, path):
    be.save(fit, path)
    whole = path.read_bytes()
    for content in (
        b"",
        whole[:-30],
        whole[:5000] + b"\xff" * 8 + whole[5008:],
        b"y,x\n1,2\n",
        pickle.dumps(fit),
        b"PK\5\6" + bytes(18),
    ):
        path.write_bytes(content)
        with refusal("not a bayeval fit, or is truncated or damaged"):
            be.load(path)


def edited(path, edit):
    def change(text):
        manifest = json.loads(text)
        edit(manifest)
        return json.dumps(manifest)

    return rewritten(path, "fit.json", change)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest: manifest.update(version=3), "version 3"),
        (lambda manifest: manifest["arguments"].update(censoring="left"), "uses 'censoring'"),
        (lambda manifest: manifest["sampling"].update(tempering=2), "uses 'tempering'"),
        (lambda manifest: manifest["design"]["latent"].append({"kind": "spatial"}), "kind 'spatial'"),
    ],
)
def test_a_newer_file_asks_for_an_upgrade(fit, path, edit, message):
    be.save(fit, path)
    with refusal(f"{message}.*Upgrade"):
        be.load(edited(path, edit))


def test_a_field_that_a_file_lacks_takes_its_default(fit, path):
    be.save(fit, path)
    assert_same(be.load(edited(path, lambda manifest: manifest["health"].pop("treedepth_hits"))), fit)


def test_the_draws_that_diverged_are_kept(fit, path):
    divergent = np.arange(len(fit.posterior)) % 7 == 0
    be.save(replace(fit, posterior=replace(fit.posterior, divergent=divergent)), path)
    assert_array_equal(be.load(path).posterior.divergent, divergent)


def test_loading_runs_nothing(fit, path, tmp_path):
    marker = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return marker.touch, ()

    pickled = io.BytesIO()
    np.save(pickled, np.array([Payload()]), allow_pickle=True)
    call = f"+ open({str(marker)!r}, 'w')".encode()
    for name, edit in (
        ("draws.npy", lambda _: pickled.getvalue()),
        ("fit.json", lambda text: text.replace(b"~ temp_feel", b"~ temp_feel " + call)),
    ):
        be.save(fit, path)
        with pytest.raises(be.BayevalError):
            be.load(rewritten(path, name, edit))
    assert not marker.exists()


def test_a_full_disk_leaves_the_old_file_whole(fit, path):
    be.save(fit, path)
    path.chmod(0o600)
    before = path.read_bytes()
    output = run_python(f"""
        import resource
        fit = be.load({str(path)!r})
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        try:
            be.save(fit, {str(path)!r})
        except OSError as error:
            print(error)
    """)
    assert "earlier file is unchanged" in output
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
    be.save(fit, path)
    assert path.stat().st_mode & 0o777 == 0o600
