PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
IN_PARALLEL := --numprocesses 2 --dist loadfile
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: install demo test lint pytest test-system soak bench bench-accuracy

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.14 is needed; try make PYTHON=python3.14" if sys.version_info[:2] != (3, 14) else 0)'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

demo: install
	$(BIN)/iact demo

test: install
	$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# In the order of their names; otherwise the files with one long test come last, and leave a core idle.
pytest: install
	$(ONE_THREAD) $(BIN)/pytest $(IN_PARALLEL) --no-loadscope-reorder

# Needs chromium, PostgreSQL and nginx; .ci/run installs them.
test-system: install
	$(ONE_THREAD) $(BIN)/pytest $(IN_PARALLEL) -m 'system and not soak'

soak: install
	$(BIN)/pytest -m soak

# The peers get an environment of their own, since they pin other versions of our libraries.
.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement benchmarks/peers.txt
	touch $@

bench: install .venv-peers/installed
	$(BIN)/python -m benchmarks

bench-accuracy: install
	$(BIN)/python -m benchmarks.network
	$(BIN)/python -m benchmarks.refinement --size full
