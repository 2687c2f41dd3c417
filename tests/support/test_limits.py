import zipfile

import pytest
from helpers import ROOT, refusal, run_python

import bayeval as be
from bayeval.support import limits

REFUSALS = {
    "glm('y ~ ' + 'x0 + ' * 30_000 + 'x0', wide)": "Characters in the formula: 150,006 is past the limit of 100,000",
    "glm('y ~ ' + '(' * 5000 + 'x0' + ')' * 5000, wide)": "Nesting in the formula",
    "glm('y ~ ' + '-' * 5000 + 'x0', wide)": "Nesting in the formula",
    "glm('y ~ .^40', wide)": "Terms in the formula",
    "glm('y ~ ' + '*'.join(wide.columns[:40]), wide)": "Variables in one interaction",
    "glm('y ~ poly(x0, 1000000)', wide)": "Columns of poly()",
    "glm('y ~ C(a):C(b)', long)": "Columns in the design matrix: 1,000,001",
    "glm('y ~ C(a)', long)": "Values in the design matrix (1,000,000 by 1,001, 8.0 GB)",
    "glm('y ~ poly(a, 30):bs(b, df=90)', long)": "Values in the design matrix (1,000,000 by 2,701",
    "glm('y ~ x0', wide, iter=10**9)": "Lower iter or chains",
    "be.posterior_predict(glm('y ~ a', long))": "32.0 GB): 4,000,000,000 is past the limit of 500,000,000. Ask for",
}


def test_oversized_input_is_refused_within_a_small_memory_cap():
    output = run_python(
        f"""
        import resource, psutil
        rng, glm, row = np.random.default_rng(0), be.stan_glm, np.arange(10**6)
        wide = pd.DataFrame(rng.normal(size=(50, 60))).add_prefix("x").assign(y=rng.normal(size=50))
        long = pd.DataFrame(dict(a=row % 1000, b=row // 1000, y=rng.normal(size=10**6)))
        glm("y ~ x0", wide)  # libraries reserve address space on first use
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 600 * 10**6,) * 2)
        for call in {list(REFUSALS)!r}:
            try:
                eval(call)
            except be.BayevalError as error:
                print(error)
        """,
        OPENBLAS_NUM_THREADS=1,
    )
    for line, expected in zip(output.splitlines(), REFUSALS.values(), strict=True):
        assert expected in line


def test_a_file_that_would_inflate_past_the_limit_is_not_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "large", "w") as archive:
        archive.writestr("fit.json", "{}")
        archive.writestr("draws.npy", "")
        archive.getinfo("draws.npy").file_size = limits.FILE_BYTES
    with refusal("Bytes in the file's contents: 8,000,000,002"):
        be.load(tmp_path / "large")


@pytest.mark.parametrize("name", [name for name in vars(limits) if name.isupper()])
def test_the_docs_state_every_limit(name):
    assert f"| {getattr(limits, name):,} |" in (ROOT / "docs/limits.md").read_text()
