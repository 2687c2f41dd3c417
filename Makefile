PYTHON ?= python3
VENV ?= .venv
ENGINE ?= auto
BIN := $(VENV)/bin

.PHONY: demo test lint docs cmdstan calibrate bench test-lowest

demo: $(VENV)/.runtime $(if $(filter stan,$(ENGINE)),cmdstan)
	$(BIN)/python examples/bikes.py --engine $(ENGINE) $(if $(CSV),"$(CSV)")

test: lint cmdstan
	$(BIN)/pytest
	$(BIN)/mkdocs build --strict --quiet

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev cmdstan
	$(BIN)/mkdocs build --strict

calibrate: $(VENV)/.dev cmdstan
	$(BIN)/python benchmarks/calibration.py
	$(BIN)/python benchmarks/report_alarms.py

bench: $(VENV)/.dev cmdstan
	$(BIN)/python benchmarks/run.py $(CASES)

# The oldest release of each dependency that pyproject.toml allows.
test-lowest: cmdstan
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest/bin/python --resolution lowest-direct --editable ".[test]"
	.venv-lowest/bin/pytest

cmdstan: $(VENV)/.runtime
	$(BIN)/python -c "import bayeval; bayeval.install_cmdstan()"

$(VENV)/.runtime: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.runtime
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
