PYTHON ?= python3
VENV ?= .venv
ENGINE ?= auto
BIN := $(VENV)/bin
# Work stealing keeps neighbouring tests, and so the fits that they share, in one worker. Idle BLAS threads would spin.
PYTEST_PARALLEL ?= --numprocesses logical --maxprocesses 4 --dist worksteal
PYTEST_ENV := OPENBLAS_NUM_THREADS=1

.PHONY: demo test lint docs cmdstan programs calibrate bench test-lowest test-package

demo: $(VENV)/.runtime $(if $(filter stan,$(ENGINE)),cmdstan)
	$(BIN)/python examples/bikes.py --engine $(ENGINE) $(if $(CSV),"$(CSV)")

# pytest runs the manual's code blocks, so the build that checks its links skips them.
test: lint programs
	$(PYTEST_ENV) $(BIN)/pytest $(PYTEST_PARALLEL)
	SKIP_SNIPPETS=1 $(BIN)/mkdocs build --strict --quiet

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev cmdstan
	$(BIN)/mkdocs build --strict

calibrate: $(VENV)/.dev cmdstan
	$(BIN)/python benchmarks/calibration.py
	$(BIN)/python benchmarks/family_calibration.py
	$(BIN)/python benchmarks/term_calibration.py
	$(BIN)/python benchmarks/report_alarms.py
	$(BIN)/python benchmarks/improve_real_data.py

bench: $(VENV)/.dev cmdstan
	$(BIN)/python benchmarks/run.py $(CASES)

# The oldest release of each dependency that pyproject.toml allows.
test-lowest: cmdstan
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest/bin/python --resolution lowest-direct --editable ".[test]"
	$(PYTEST_ENV) .venv-lowest/bin/pytest $(PYTEST_PARALLEL)

# A wheel and a git install, each in a fresh environment outside the checkout.
test-package:
	$(PYTHON) tests/check_package.py

cmdstan: $(VENV)/.runtime
	$(BIN)/python -c "import bayeval; bayeval.install_cmdstan()"

# One a core, so that the test workers do not wait for each other's compiles.
programs: $(VENV)/.dev cmdstan
	$(BIN)/python tests/compile_programs.py

$(VENV)/.runtime: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.runtime
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
