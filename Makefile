PYTHON ?= python3
VENV ?= .venv
BUILD ?= build
BUILD_TOOLS ?= build
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
PYTEST := python -m pytest -q -n auto
INSTRUMENTED := -m "not slow and not native"
# The sanitizers refuse the way in which the disassembler loads its library.
SANITIZED := --capture=sys $(INSTRUMENTED) --ignore tests/codegen/test_encoders.py
# Runs make again, with an environment and a build that are named after the target.
APART = $(MAKE) VENV=.venv-$@ BUILD=build-$@

.PHONY: install demo test test-quick test-stubs test-embed test-models lint bench bench-check \
    compare compare-models compare-libraries compare-filters sweep fuzz fuzz-fuse fuse-libraries \
    torch-samples wheel-check sdist-check sanitize sanitize-threads test-old-cpu test-emitted test-oldest \
    test-aarch64 cross-compile test-windows docs workflow-check

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q "pip>=25.1"

# One stamp for each dependency group of pyproject.toml.
.PRECIOUS: $(VENV)/group-%
$(VENV)/group-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --group $*
	touch $@

# An editable install: importing erased rebuilds whatever has changed.
$(VENV)/installed: $(VENV)/group-$(BUILD_TOOLS)
	@echo "Compiling erased, which takes four to five minutes on two cores."
	$(BIN)/pip install -q --no-build-isolation -e . -Cbuild-dir=$(BUILD) $(SETUP:%=-Csetup-args=%)
	touch $@

install: $(VENV)/installed

demo: install
	$(BIN)/python examples/tour.py

test: install $(VENV)/group-test
	$(BIN)/$(PYTEST) $(TESTS)
	set -e; levels=$$($(BIN)/python tools/lower_levels.py); for level in $$levels; do \
	    EXAMPLES=$${EXAMPLES_BELOW:-$$EXAMPLES} ERASED_SIMD=$$level \
	    $(BIN)/$(PYTEST) -m "not slow" $(TESTS) $(LOWER_TESTS); done

# A few cases of each property, at one SIMD level.
test-quick: install $(VENV)/group-test
	EXAMPLES=6 $(BIN)/$(PYTEST) -m "not slow and not thorough and not native and not linux" $(TESTS)

test-stubs: install $(VENV)/group-lint
	$(BIN)/python -m mypy.stubtest --ignore-missing-stub --ignore-disjoint-bases \
	    $$(git ls-files 'erased/_kernels/*.pyi' | sed 's/\.pyi$$//; s,/,.,g')

test-embed: install $(VENV)/group-test $(VENV)/group-heavy
	$(BIN)/$(PYTEST) tests/embed

test-models: install $(VENV)/group-test $(VENV)/group-models
	$(BIN)/$(PYTEST) tests/models

lint: $(VENV)/group-build $(VENV)/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $$(git ls-files '*.pyx' '*.pxd' '*.pxi')
	$(BIN)/mypy

docs: install $(VENV)/group-docs
	$(BIN)/mkdocs build

workflow-check: $(VENV)/group-workflow
	actionlint
	set -e; for system in linux macos windows; do \
	    $(BIN)/cibuildwheel --print-build-identifiers --platform $$system; done

bench: install $(VENV)/group-bench
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same $(ASV)

bench-check:
	$(MAKE) bench ASV="--quick --show-stderr"

compare: install $(VENV)/group-heavy $(VENV)/group-compare
	$(BIN)/python -m asv_benchmarks.compare $(COMPARE)

compare-models: install $(VENV)/group-models $(VENV)/group-peers
	$(BIN)/python -m asv_benchmarks.models $(MODELS)

compare-libraries: install $(VENV)/group-libraries
	$(BIN)/python -m asv_benchmarks.libraries

compare-filters: install $(VENV)/group-filters
	$(BIN)/python -m asv_benchmarks.filters

sweep: install
	$(BIN)/python -m asv_benchmarks.sweep $(SWEEP)

fuzz: install $(VENV)/group-test
	HYPOTHESIS_PROFILE=long $(BIN)/$(PYTEST) -m hypothesis $(FUZZ)

SEEDS ?= 0 100000
fuzz-fuse: install $(VENV)/group-test
	PYTHONPATH=tests $(BIN)/python tests/fusing/differential.py $(SEEDS)
	PYTHONPATH=tests $(BIN)/python tests/fusing/drawn_calls.py $(SEEDS)

torch-samples: install $(VENV)/group-heavy $(VENV)/group-samples
	$(BIN)/python tools/torch_samples.py $(SAMPLES)

fuse-libraries: install $(VENV)/group-test $(VENV)/group-libraries
	$(BIN)/python tools/fuse_libraries.py $(SUITES)

# Python itself is not instrumented, hence the preloads.
sanitize:
	CFLAGS="-g1 -fsanitize=address,undefined -fno-sanitize-recover=all" \
	    $(APART) SETUP="-Dboundscheck=true -Doptimization=1" install .venv-$@/group-test
	PATH=$(abspath .venv-$@)/bin:$$PATH ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	    LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	    $(PYTEST) $(SANITIZED)

# ThreadSanitizer needs fixed addresses, and cannot see how OpenBLAS's threads synchronise.
sanitize-threads:
	CFLAGS="-g1 -fsanitize=thread" \
	    $(APART) SETUP="-Doptimization=1 -Dlevels=native" install .venv-$@/group-test
	PATH=$(abspath .venv-$@)/bin:$$PATH TSAN_OPTIONS=halt_on_error=1:die_after_fork=0 \
	    OPENBLAS_NUM_THREADS=1 setarch -R env LD_PRELOAD=$$($(CC) -print-file-name=libtsan.so) \
	    .venv-$@/bin/$(PYTEST) $(SANITIZED) -k "(eager and not every and not channels) or test_threads or test_free_threads"

# A CPU without AVX.
OLD_CPU ?= Nehalem
test-old-cpu: install $(VENV)/group-test
	qemu-x86_64 -cpu $(OLD_CPU) $(BIN)/python -m pytest -q -m "not slow" tests/test_pitfalls.py

test-emitted: install $(VENV)/group-test
	for target in neon avx512; do PYTHONPATH=tests $(BIN)/python tests/codegen/emulated.py $$target || exit; done

test-oldest:
	$(APART) BUILD_TOOLS=oldest test

test-aarch64: $(VENV)/group-build
	EXAMPLES=$${EXAMPLES:-20} tools/test_aarch64.sh -q -n auto $(INSTRUMENTED)

# Another system's Python, from conda-forge, and packages for it.
build-win-64: TAG = win_amd64
build-osx-arm64: TAG = macosx_14_0_arm64
build-win-64 build-osx-arm64: | $(BIN)/pip
	micromamba create -qy -p $(abspath $@) --platform $(@:build-%=%) -c conda-forge python=3.12
	$(BIN)/pip install -q --target $@/Lib/site-packages --python-version 3.12 --only-binary :all: \
	    --platform $(TAG) --group test numpy colorama

cross-compile: install $(VENV)/group-cross build-win-64 build-osx-arm64
	ninja -C $(BUILD)
	$(BIN)/python tools/cross_compile.py $(BUILD) aarch64-macos build-osx-arm64
	$(BIN)/python tools/cross_compile.py $(BUILD) x86_64-windows-gnu build-win-64

test-windows: $(VENV)/group-build $(VENV)/group-cross build-win-64
	tools/test_windows.sh build-win-64 -q -n auto $(TESTS)

# The wheel is installed and run outside the checkout. The sdist must have every file of a clone,
# which shows that it builds without compiling everything again.
wheel-check: install $(VENV)/group-package
	rm -rf dist
	$(BIN)/pip wheel -q --no-build-isolation --no-deps -Cbuild-dir=$(BUILD) -w dist/plain .
	$(BIN)/auditwheel repair -w dist dist/plain/*.whl
	$(BIN)/python tools/check_wheel.py dist/*.whl
	$(BIN)/python -m build --sdist
	tar tzf dist/*.tar.gz | cut -d/ -f2- > dist/files
	! git ls-tree -r --name-only HEAD | grep -vxFf dist/files

sdist-check: $(VENV)/group-package
	rm -rf dist/baseline
	$(BIN)/python -m build -Csetup-args=-Dlevels=baseline -Csetup-args=-Doptimization=1 \
	    --outdir dist/baseline
	$(BIN)/python tools/check_wheel.py dist/baseline/*.whl
