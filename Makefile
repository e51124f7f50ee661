PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip
CPP := $(wildcard $(addprefix scripts/halfpint/engine/cpp/,*.cpp *.h kernels/*))
SOURCES := envs/lock.txt pyproject.toml CMakeLists.txt $(CPP)

.PHONY: run test test-slurm benchmark-training lint format schema lock

run: .venv/installed
	$(BIN)/snakemake --cores 8 all

test: lint
	.ci/need /usr/include/simde libsimde-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-slurm: .venv/installed-dev
	.ci/need /usr/sbin/slurmctld slurm-wlm munge
	$(BIN)/pytest -m slurm

benchmark-training: .venv/installed build/sockeye/installed
	$(BIN)/python benchmarks/training.py $(or $(RUN),results/multi30k) --sockeye-python build/sockeye/bin/python

# Sockeye gets the locked PyTorch, which it does not ask for, and the old NumPy, which it needs.
build/sockeye/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(shell grep '^torch==' envs/lock.txt) 'numpy<2' packaging pyyaml sacrebleu
	$(@D)/bin/pip install --quiet --no-deps sockeye==3.1.34
	touch $@

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/lint-imports
	$(BIN)/mypy

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules
	$(BIN)/clang-format -i $(CPP)

schema: .venv/installed
	$(BIN)/python -c 'import json; from halfpint.config.schema import Config; \
		print(json.dumps(Config.model_json_schema(), indent=2))' > config/schema.json

# Records what .venv holds. The local part of torch's version (+cpu) goes, so that either build fits.
lock: .venv/installed-dev
	$(PIP) freeze --exclude-editable | sed 's/+[a-z0-9]*$$//' | grep -Ev '^(nvidia|cuda|triton)' > envs/lock.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The lock is given as constraints, so each platform installs only what it needs of it.
.venv/installed .venv/installed-dev: $(SOURCES) | $(BIN)/python
	PIP_CONSTRAINT=envs/lock.txt PIP_BUILD_CONSTRAINT=envs/lock.txt \
		$(PIP) install --quiet --editable '.$(if $(findstring dev,$@),[dev])'
	touch $(sort .venv/installed $@)
