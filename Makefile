PYTHON ?= python3
# Bergamot has no wheel for a later one. The variable matters only to pyenv.
PYTHON310 ?= PYENV_VERSION=3.10 python3.10
BIN := .venv/bin
PIP := $(BIN)/python -m pip
CPP := $(shell find engine -name '*.cpp' -o -name '*.h')
SOURCES := envs/lock.txt pyproject.toml CMakeLists.txt $(shell find engine -name CMakeLists.txt) $(CPP)

.PHONY: run check unit test pytest system-packages test-slow test-install test-native test-slurm test-conda soak test-peers peers
.PHONY: test-gpu benchmark benchmark-training benchmark-scale lint format schema lock

run: .venv/installed
	$(BIN)/halfpint run --configfile config/config.yaml

check: .venv/installed-dev
	$(MAKE) --jobs=2 --output-sync lint unit

unit: .venv/installed-dev
	$(BIN)/pytest --quiet tests/unit

# Two at a time: Debian's packages arrive while pip works, and the linters run beside the tests.
test:
	$(MAKE) --jobs=2 lint pytest

pytest: .venv/installed-dev system-packages
	$(BIN)/python -m compileall -q scripts
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

system-packages:
	.ci/need /usr/include/simde libsimde-dev
	.ci/need /usr/bin/chromium chromium fonts-dejavu-core

test-slow: .venv/installed-dev system-packages
	$(BIN)/pytest -m slow --numprocesses 2 --dist loadfile

test-install: .venv/installed-dev
	.ci/need /usr/sbin/slurmctld slurm-wlm munge
	$(BIN)/pytest -m install

test-native: .venv/installed-dev
	.ci/need /usr/include/simde libsimde-dev
	.ci/need /usr/bin/aarch64-linux-gnu-g++ g++-aarch64-linux-gnu
	.ci/need /usr/bin/qemu-aarch64 qemu-user
	$(BIN)/pytest -m native --numprocesses 2

test-slurm: .venv/installed-dev
	.ci/need /usr/sbin/slurmctld slurm-wlm munge
	$(BIN)/pytest -m slurm

test-gpu: .venv/installed-dev
	$(BIN)/pytest -m gpu tests/system/test_gpu_paths.py

test-conda: .venv/installed-dev
	$(BIN)/pytest -m conda

soak: .venv/installed-dev
	$(BIN)/pytest -m soak --numprocesses 2

test-peers: .venv/installed-dev peers
	$(BIN)/pytest -m peers

peers: $(patsubst %,build/peers/%/installed,bergamot marian ctranslate2 wasm)

build/peers/bergamot/installed: PEER_PYTHON = $(PYTHON310)
build/peers/bergamot/installed: PACKAGES = --no-deps bergamot==0.4.5
build/peers/marian/installed: PACKAGES = --no-deps pymarian==1.12.42
build/peers/ctranslate2/installed: PACKAGES = $(shell grep -E '^(ctranslate2|sentencepiece)==' envs/lock.txt)
build/peers/%/installed:
	$(or $(PEER_PYTHON),$(PYTHON)) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(PACKAGES)
	touch $@

build/peers/wasm/installed:
	npm install --silent --prefix $(@D) @browsermt/bergamot-translator@0.4.9
	touch $@

TEST := results/benchmark/data/test/flickr2016
MODEL := results/benchmark/students/%/model.int8.safetensors
SPEED := $(BIN)/python benchmarks/speed.py $(TEST).source.txt --reference $(TEST).reference.txt
benchmark: .venv/installed-dev build/peers/bergamot/installed build/peers/ctranslate2/installed
	$(BIN)/halfpint run --max-threads 1 --configfile config/multi30k.yaml benchmarks/students.yaml
	$(SPEED) $(patsubst %,$(MODEL),student tiny)
	$(SPEED) $(patsubst %,$(MODEL),attention tiny-attention) --skip Bergamot PyTorch
	$(BIN)/python benchmarks/running.py $(TEST).source.txt $(subst %,student,$(MODEL))

benchmark-scale: .venv/installed-dev
	$(BIN)/python benchmarks/scale.py build/scale

benchmark-training: .venv/installed build/sockeye/installed build/release/scripts
	$(BIN)/python benchmarks/training.py $(or $(RUN),results/multi30k) \
		--release build/release/scripts --sockeye-python build/sockeye/bin/python

# The last release that trained in plain PyTorch.
build/release/scripts:
	mkdir -p $(@D)
	git archive baed762 scripts | tar -x -C $(@D)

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
	$(BIN)/clang-format --dry-run --Werror $(CPP) tests/engine/*.cpp benchmarks/*.cpp
	$(BIN)/lint-imports
	$(BIN)/mypy

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules
	$(BIN)/clang-format -i $(CPP) tests/engine/*.cpp benchmarks/*.cpp

schema: .venv/installed
	$(BIN)/python -c 'import json; from halfpint.config.schema import Config; \
		print(json.dumps(Config.model_json_schema(), indent=2))' > config/schema.json
	$(BIN)/python docs/reference/configuration.py > docs/reference/configuration.md

# Records what .venv holds. The local part of torch's version (+cpu) goes, so that either build fits.
lock: .venv/installed-dev
	$(PIP) freeze --exclude-editable | sed 's/+[a-z0-9]*$$//' | grep -Ev '^(nvidia|cuda|triton)' > envs/lock.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The lock is given as constraints, so each platform installs only what it needs of it.
# pip would write all bytecode, on one core. As there, a file for a later Python is no error.
.venv/installed .venv/installed-dev: $(SOURCES) | $(BIN)/python
	PIP_CONSTRAINT=envs/lock.txt PIP_BUILD_CONSTRAINT=envs/lock.txt \
		$(PIP) install --quiet --no-compile --editable '.$(if $(findstring dev,$@),[dev])'
	$(BIN)/python -m compileall -qq -j0 -x '/tests?/|/transformers/models/(?!auto)' .venv/lib || true
	touch $(sort .venv/installed $@)
