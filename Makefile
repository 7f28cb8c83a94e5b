PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
IN_PARALLEL := --numprocesses 2 --dist loadfile
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# The store flushes each file that it writes, which on a disk takes a third of the tests' time.
IN_MEMORY = $(or $(shell df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 4e6 { print $$6 }'),$(TMPDIR),/tmp)

# cuda where there is an NVIDIA card, or where .venv has that build already, as on a cluster's login node.
DEVICE ?= $(if $(wildcard /proc/driver/nvidia/gpus/* /usr/lib/wsl/lib/libcuda.so* .venv/lib/*/site-packages/nvidia),cuda,cpu)
# Where PyTorch's CPU build comes from. Empty: take the build that pip's own index has.
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: install demo test lint pytest test-system soak bench bench-accuracy

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	PYTHON='$(PYTHON)' DEVICE='$(DEVICE)' TORCH_CPU_INDEX='$(TORCH_CPU_INDEX)' deploy/install-locked .venv
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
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
	scratch=$$(mktemp -d -p $(IN_MEMORY)) && trap 'rm -rf "$$scratch"' EXIT && \
	$(ONE_THREAD) $(BIN)/pytest $(IN_PARALLEL) --no-loadscope-reorder --basetemp "$$scratch"

# Needs chromium, PostgreSQL and nginx; .ci/run installs them. More workers than cores, since they mostly wait for ticks.
test-system: install
	$(ONE_THREAD) $(BIN)/pytest $(IN_PARALLEL) --numprocesses 3 -m 'system and not soak'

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
