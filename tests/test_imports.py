"""What a plain analysis loads."""

from helpers import run_python


def test_importing_and_fitting_load_nothing_heavy_and_print_nothing():
    heavy = {"matplotlib", "cmdstanpy", "arviz", "formulaic", "joblib", "scipy"}
    code = f"""
        import sys
        fit = be.stan_glm('rides ~ temp_feel', be.datasets.bikeshare())
        be.cv_kfold(fit)
        print(sorted({heavy!r} & set(sys.modules)))
    """
    assert run_python(code) == "[]\n"
