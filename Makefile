ifeq ($(OS),Windows_NT)
PYTHON ?= python
OWN := .venv/Scripts
else
PYTHON ?= python3
OWN := .venv/bin
endif
# In a conda environment, pass BIN=$CONDA_PREFIX/bin and nothing is installed.
BIN ?= $(OWN)
READY := $(if $(filter $(OWN),$(BIN)),.venv/ready)
JOBS ?= 2
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
RESOLVE := $(BIN)/uv pip compile --quiet --no-header --no-annotate --extra dev pyproject.toml
PLATFORMS := aarch64-apple-darwin x86_64-apple-darwin x86_64-pc-windows-msvc \
	aarch64-manylinux_2_28 x86_64-manylinux_2_28
SHOWN := sensors karine-accuracy karine-detector karine-figure-5 \
	fursov-noise fursov-pruning fursov-figure-3-noise

.PHONY: main env test lint lab data reproduce figures verify bench constraints wheels lowest uv

main: $(READY)
	@$(BIN)/atrlib run

env: $(READY)

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "atrlib needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable ".[dev]"
	@echo > $@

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
	$(BIN)/atrlib run reproduce --jobs $(JOBS) $(addprefix --without ,$(WITHOUT))

figures: $(READY)
	$(BIN)/atrlib run figures --jobs $(JOBS)
	cp $(SHOWN:%=results/figures/%.png) docs/

# `make verify RUNS=soc` checks some sets or groups only.
verify: $(READY)
	$(BIN)/atrlib verify $(RUNS) --jobs $(JOBS)

# `make bench PARTS=solver` runs some parts only; benchmarks/__main__.py lists them.
bench: $(READY)
	$(INSTALL) --editable ".[bench]"
	$(BIN)/python -m benchmarks $(PARTS)

# Pins whatever is new in pyproject.toml; UPGRADE=--upgrade moves every pin.
constraints: uv
	$(RESOLVE) --extra bench --universal --python-version 3.11 $(UPGRADE) -o constraints.txt

# Fails if pip would have to compile a pinned package on any platform.
wheels: uv
	@for platform in $(PLATFORMS); do for python in 3.11 3.12 3.13; do \
		echo $$platform, Python $$python; \
		MACOSX_DEPLOYMENT_TARGET=13.0 $(RESOLVE) --constraint constraints.txt --only-binary :all: \
			--python-platform $$platform --python-version $$python >/dev/null || exit; \
	done; done

# The tests, at the lowest versions that pyproject.toml allows.
lowest: uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .cache/lowest
	$(BIN)/uv pip install --quiet --python .cache/lowest --resolution lowest-direct --editable ".[dev]"
	.cache/lowest/$(notdir $(OWN))/python -m pytest --numprocesses 2

uv: $(READY)
	@$(INSTALL) uv
