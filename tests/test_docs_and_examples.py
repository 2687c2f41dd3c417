import re
import runpy
import subprocess
import sys

import nbclient
import nbformat
import pytest
import snippets
from helpers import ROOT
from numpy.testing import assert_allclose

import bayeval as be

PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if "```python" in page.read_text("utf-8")]
PROGRESS_BARS = ("Warming up", "Sampling", "Drawing effects", "Predicting", "Averaging", "Folds")


def example(name, *arguments, cwd):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", check=False)


@pytest.mark.stan
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_page_runs_shows_output_and_warns_only_on_purpose(page):
    result = snippets.run_page(page.read_text("utf-8"))
    assert "```text" in result
    assert result.count("BayevalWarning: ") == (page.name in ("engines.md", "weekday.md"))


def test_the_readme_shows_what_its_code_prints():
    readme = (ROOT / "README.md").read_text("utf-8")
    printed, shown = re.findall(r"```text\n(.*?)```", snippets.run_page(readme), re.S)
    number = r"-?\d+\.?\d*"
    assert re.sub(number, "", printed).split() == re.sub(number, "", shown).split()
    assert_allclose(*([float(text) for text in re.findall(number, part)] for part in (printed, shown)), rtol=0.05)


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"^::: bayeval\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(be.__all__)
    assert not {path.stem for path in (ROOT / "src/bayeval").iterdir()} & set(be.__all__) - {
        "datasets"
    }  # it would hide the function


@pytest.mark.parametrize("engine", ["numpy", pytest.param("stan", marks=pytest.mark.stan)])
def test_the_chapter_example(tmp_path, engine):
    result = example("bikes.py", "--engine", engine, cwd=tmp_path)
    assert result.stderr == ""
    assert f"by the {engine} engine" in result.stdout
    assert float(re.search(r"in sample\n.*\n\s*([\d.]+)", result.stdout)[1]) == pytest.approx(
        976.4, rel=0.03
    )  # rstanarm's
    assert len(list(tmp_path.glob("output/bikes/*.png"))) == 4


@pytest.mark.stan
@pytest.mark.parametrize(("arguments", "rmse"), [([], "1117.0"), (["bikeshare"], "1494.7")])
def test_the_weekday_example(tmp_path, arguments, rmse):
    result = example("weekday.py", *arguments, cwd=tmp_path)
    assert result.stderr == ""
    assert re.search(rf"least squares.* {rmse}", result.stdout)
    assert len(list(tmp_path.glob("output/weekday/*.png"))) == 17


@pytest.mark.parametrize(("name", "options"), [("bikes.py", []), ("weekday.py", ["--y", "rides"])])
def test_examples_take_a_csv_and_name_what_is_wrong_with_one(tmp_path, rides, name, options):
    rides = rides.head(100).assign(city="Zürich")
    rides.to_csv(
        tmp_path / "european.csv", index=False, sep=";", decimal=",", encoding="cp1252", date_format="%d/%m/%Y"
    )
    read = example(name, "european.csv", "--encoding", "cp1252", "--decimal", ",", *options, cwd=tmp_path)
    assert "rows:    100" in read.stdout
    failed = example(name, "european.csv", *options, cwd=tmp_path)
    assert failed.returncode == 1
    assert "--encoding cp1252" in failed.stderr
    assert "Traceback" not in failed.stderr


def test_the_logistic_example():
    found = runpy.run_path(str(ROOT / "examples/logistic.py"))
    assert found["by_distance"].draws.distance.mean() == pytest.approx(-0.0062, abs=0.0002)  # glm's estimate
    assert found["comparison"].index[0] == "with arsenic"


def test_the_count_example():
    found = runpy.run_path(str(ROOT / "examples/counts.py"))
    assert found["negative_binomial"].draws.reciprocal_dispersion.mean() == pytest.approx(
        1.27, abs=0.16
    )  # glm.nb's, ± 1 se
    assert found["comparison"].index[0] == "negative binomial"
    assert "overdispersed" in str(found["report"])


def test_the_hierarchical_example():
    found = runpy.run_path(str(ROOT / "examples/hierarchical.py"))
    assert found["day_five"].sd["new"] > 1.5 * found["day_five"].sd["known"]
    assert found["new_subjects"].elpd < found["new_days"].elpd


def test_the_notebook_runs_with_no_log_lines_and_each_figure_once(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        streams = "".join(output.text for output in cell.outputs if output.output_type == "stream")
        assert all(line.startswith(PROGRESS_BARS) for line in streams.splitlines() if line.strip())
        figures = [output for output in cell.outputs if "image/png" in output.get("data", {})]
        assert len(figures) == len(re.findall(r"be\.(?:pp_check|plot_|ppc_|mcmc_)", cell.source))
