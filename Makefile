PYTHON ?= python3
# In a conda environment, pass BIN=$CONDA_PREFIX/bin and nothing is installed.
BIN ?= .venv/bin
READY := $(if $(filter .venv/bin,$(BIN)),.venv/ready)
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: main env test lint lab data reproduce figures verify bench

main: $(READY)
	@$(BIN)/atrlib run

env: $(READY)

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "atrlib needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[dev]'
	@touch $@

test: $(READY)
	$(BIN)/python -m pytest --numprocesses 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lab: $(READY)
	$(BIN)/jupyter lab notebooks/explore/tour.ipynb --ServerApp.root_dir=.

data: $(READY)
	$(BIN)/atrlib fetch mstar
	$(BIN)/atrlib fetch mstar-linear

# `make reproduce WITHOUT=sift-msrc` leaves out the slowest method.
reproduce: $(READY)
	$(BIN)/atrlib run reproduce $(addprefix --without ,$(WITHOUT))

figures: $(READY)
	$(BIN)/atrlib run figures

# `make verify RUNS=soc` checks some sets or groups only.
verify: $(READY)
	$(BIN)/atrlib verify $(RUNS)

# `make bench PARTS=solver` runs some of: solver, scaling, features, methods, interfaces.
bench: $(READY)
	$(INSTALL) '.[bench]'
	$(BIN)/python -m benchmarks $(PARTS)
