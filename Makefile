PYTHON ?= python3
# Bergamot has no wheel for a later one. The variable matters only to pyenv.
PYTHON310 ?= PYENV_VERSION=3.10 python3.10
BIN := .venv/bin
PIP := $(BIN)/python -m pip
CPP := $(shell find engine -name '*.cpp' -o -name '*.h')
OTHER_CPP := $(wildcard tests/engine/programs/*.cpp tests/engine/programs/*.h benchmarks/*.cpp examples/c/*.c)
SOURCES := envs/lock.txt pyproject.toml CMakeLists.txt $(shell find engine -iname '*cmake*' -type f) $(CPP)
# All builds share one download of the engine's libraries.
export HALFPINT_SOURCES ?= $(CURDIR)/build/sources
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

.PHONY: run check unit test pytest system-packages test-slow test-install test-native test-slurm test-conda soak test-peers peers
.PHONY: test-gpu benchmark benchmark-training benchmark-scale lint format schema lock
.PHONY: library wasm test-wasm fuzz wheel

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
	command -v pkg-config > /dev/null || .ci/need /usr/bin/pkg-config pkg-config
	command -v msgfmt > /dev/null || .ci/need /usr/bin/msgfmt gettext
	command -v rustc > /dev/null || .ci/need /usr/bin/rustc rustc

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

library:
	cmake -S engine -B build/engine
	cmake --build build/engine --parallel $(JOBS)

wasm:
	command -v emcmake > /dev/null || .ci/need /usr/bin/emcmake emscripten
	emcmake cmake -S engine -B build/emscripten -DHALFPINT_PACKAGE=$(CURDIR)/build/wasm
	cmake --build build/emscripten --parallel $(JOBS)

# A wheel for this machine's C library, and for PYTHON. The GitHub workflow builds portable ones.
# It needs no patching, as it links no library that would have to be copied in.
wheel: .venv/installed-dev
	rm -rf build/wheel
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir build/wheel .
	$(BIN)/auditwheel repair --patcher none --wheel-dir dist build/wheel/*.whl

test-wasm: .venv/installed-dev system-packages wasm
	$(BIN)/pytest -m wasm

FUZZ_SECONDS ?= 1200
fuzz:
	.ci/need /usr/bin/clang++ clang
	.ci/need "$$(clang++ --print-runtime-dir)" libclang-rt-dev
	CC=clang CXX=clang++ cmake -S tests/engine/programs -B build/fuzz -DHALFPINT_FUZZERS=ON -DCMAKE_BUILD_TYPE=Fuzzed
	cmake --build build/fuzz --parallel $(JOBS)
	tests/engine/programs/fuzz.sh build/fuzz $(FUZZ_SECONDS)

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

peers: $(patsubst %,build/peers/%/installed,bergamot slimt fxtranslate marian ctranslate2 wasm)

build/peers/bergamot/installed: PEER_PYTHON = $(PYTHON310)
build/peers/bergamot/installed: PACKAGES = --no-deps bergamot==0.4.5
build/peers/slimt/installed: PACKAGES = --no-deps slimt==0.1.0
build/peers/fxtranslate/installed: PACKAGES = fxtranslate==0.5.0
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
benchmark: .venv/installed-dev peers library wasm
	$(BIN)/halfpint run --max-threads 1 --configfile config/multi30k.yaml benchmarks/students.yaml
	$(SPEED) $(patsubst %,$(MODEL),student tiny)
	$(SPEED) $(patsubst %,$(MODEL),attention tiny-attention) --skip Bergamot slimt fxtranslate PyTorch
	$(BIN)/python benchmarks/running.py $(TEST).source.txt $(subst %,student,$(MODEL))
	$(BIN)/python benchmarks/packing.py $(TEST).source.txt $(patsubst %,$(MODEL),student tiny)
	$(BIN)/python benchmarks/library.py "A dog runs." $(patsubst %,$(MODEL),student tiny)
	node benchmarks/wasm.mjs $(TEST).source.txt $(subst %,student,$(MODEL)) $(dir $(subst %,student,$(MODEL)))export/bergamot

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
	$(BIN)/clang-format --dry-run --Werror $(CPP) $(OTHER_CPP)
	$(BIN)/lint-imports
	$(BIN)/mypy

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules
	$(BIN)/clang-format -i $(CPP) $(OTHER_CPP)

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
