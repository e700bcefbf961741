export PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --dist worksteal

.PHONY: install demo test test-fast pytest programs lint bench installs accuracy statistics points ingestion crashes docs constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	@scripts/install
	@touch $@

demo: install
	@$(BIN)/devtempo demo
	@echo "To type devtempo yourself, first run: source $(BIN)/activate"

# Linting uses one core, so it runs beside the tests.
test:
	$(MAKE) --jobs 2 --no-print-directory lint pytest

# For work in progress: no journey, server or browser, and without the two unit tests that take half a minute each.
test-fast: install
	$(BIN)/ruff check
	$(PYTEST) --numprocesses 2 tests/unit tests/formats -k 'not (simulated_zebrafish or exported_network)'

pytest: install programs
	$(PYTEST) --numprocesses 4

programs:
	.ci/install-programs

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks.speed

installs: install
	$(BIN)/python -m benchmarks.installs

accuracy: install
	$(BIN)/python -m benchmarks.accuracy

statistics: install
	$(BIN)/python -m benchmarks.statistics

points: install
	$(BIN)/python -m benchmarks.points

ingestion: install
	$(BIN)/python -m benchmarks.ingestion

crashes: install
	$(BIN)/python -m benchmarks.crashes

docs: install
	$(BIN)/python -m devtempo_assets.reports.dictionary > docs/tables.md

# Pins the latest release of each library that resolves. `make test` then installs and tests them.
constraints: install
	$(BIN)/uv pip compile --quiet --upgrade --extra dev --no-header --no-annotate --output-file $@.txt pyproject.toml
