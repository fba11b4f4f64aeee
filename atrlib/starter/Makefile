# With an environment of your own, pass BIN=<its folder of commands> and nothing is installed.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
OWN := .venv/Scripts
else
PYTHON ?= python3
OWN := .venv/bin
endif
BIN ?= $(OWN)
READY := $(if $(filter $(OWN),$(BIN)),.venv/ready)

.PHONY: main env lab data figures verify

main: $(READY)
	$(BIN)/atrlib run

env: $(READY)

.venv/ready: requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	@echo > $@

lab: $(READY)
	$(BIN)/jupyter lab

data: $(READY)
	$(BIN)/atrlib fetch

figures: $(READY)
	$(BIN)/atrlib run figures

verify: $(READY)
	$(BIN)/atrlib verify $(RUNS)
