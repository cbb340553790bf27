PYTHON ?= python3
VENV ?= .venv
BUILD ?= build
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
PYTEST := python -m pytest -q -n auto

.PHONY: install demo test test-embed lint bench bench-check compare sanitize fuzz wheel-check

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q "pip>=25.1"

# One stamp for each dependency group of pyproject.toml.
.PRECIOUS: $(VENV)/group-%
$(VENV)/group-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --group $*
	touch $@

# An editable install: importing erased rebuilds whatever has changed.
$(VENV)/installed: $(VENV)/group-build
	$(BIN)/pip install -q --no-build-isolation -e . -Cbuild-dir=$(BUILD) $(SETUP)
	touch $@

install: $(VENV)/installed

demo: install
	$(BIN)/python examples/tour.py

test: install $(VENV)/group-test
	$(BIN)/$(PYTEST) --ignore tests/embed
	ERASED_SIMD=baseline $(BIN)/$(PYTEST) --ignore tests/embed -m "not slow"

test-embed: install $(VENV)/group-test $(VENV)/group-heavy
	$(BIN)/$(PYTEST) tests/embed

lint: $(VENV)/group-build $(VENV)/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $$(git ls-files '*.pyx' '*.pxd' '*.pxi')
	$(BIN)/mypy

bench: install $(VENV)/group-bench
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same $(ASV)

bench-check:
	$(MAKE) bench ASV="--quick --show-stderr"

compare: install $(VENV)/group-bench $(VENV)/group-compare
	$(BIN)/python -m asv_benchmarks.compare

fuzz: install $(VENV)/group-test
	HYPOTHESIS_PROFILE=long $(BIN)/$(PYTEST) --ignore tests/embed -m hypothesis

# Its own environment and build, with bounds checks on. Python is not instrumented, hence the preload.
sanitize:
	CFLAGS="-g1 -fsanitize=address,undefined -fno-sanitize-recover=all" $(MAKE) \
	    VENV=.venv-sanitize BUILD=build-sanitize SETUP="-Csetup-args=-Dboundscheck=true \
	    -Csetup-args=-Doptimization=1" install .venv-sanitize/group-test
	PATH=$(abspath .venv-sanitize)/bin:$$PATH ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	    LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	    .venv-sanitize/bin/$(PYTEST) --ignore tests/embed -m "not slow and not native"

# The wheel that is built from the sdist, installed and run outside the checkout.
wheel-check: $(VENV)/group-package
	rm -rf dist
	$(BIN)/python -m build
	$(BIN)/python tools/check_wheel.py dist/*.whl
