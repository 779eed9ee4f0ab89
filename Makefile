PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest test-install benchmark

demo: .venv/has-core
	$(BIN)/certmdp learn examples/maintenance_log.csv --episode pump --time week \
		--pairs examples/maintenance_pairs.csv --start good --discount 0.95

# Kernels are tested with bounds checks, which Numba's cache does not tell from a plain build.
test: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR="$(CURDIR)/.venv/checked-kernels" \
		$(BIN)/pytest -n auto --maxprocesses 4

# The next two are too slow for every change. Run them before a release.
# This one tests the least version of each dependency that pyproject.toml allows.
test-oldest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-oldest
	$(BIN)/uv pip install --quiet --python .venv-oldest --resolution lowest-direct \
		--editable ".[cluster,excel,gymnasium,plot,storm]"
	$(BIN)/uv pip freeze --quiet --python .venv-oldest --exclude-editable > .venv-oldest/pins
	$(BIN)/uv pip install --quiet --python .venv-oldest --constraints .venv-oldest/pins \
		--editable ".[dev]"
	NUMBA_CACHE_DIR="$(CURDIR)/.venv-oldest/kernels" .venv-oldest/bin/pytest $(TESTS)

test-install:
	PYTHON=$(PYTHON) .ci/install

# It rewrites docs/speed.md. SECTIONS="large intervals" runs only some.
benchmark: .venv/has-benchmark
	$(BIN)/python -m pip install --quiet --no-deps icu-sepsis
	$(BIN)/python -m benchmarks.speed $(SECTIONS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# The tests read one data file of icu-sepsis, and need none of its dependencies.
.venv/has-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	$(BIN)/python -m pip install --quiet --no-deps icu-sepsis
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
