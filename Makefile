# Each target installs what it is missing. See README.md.
PYTHON := build/venv/bin/python
EXPORT_PYTHON := build/venv-export/bin/python
MODELS ?= build/models
CXX_FILES = $(shell find core frontends backends builtin cli python examples tests -name '*.cpp' -o -name '*.h' -o -name '*.c')

# Checkouts in other folders share one compiler cache.
export CCACHE_BASEDIR := $(CURDIR)
# Without this, ccache preprocesses every file that it does not have, and the compiler then does so again.
export CCACHE_DEPEND := 1

.PHONY: build python demo test test-shipping test-sanitized fuzz package lint format conformance models-test bench bench-npu packages

build: build/build.ninja
	ninja -C build ingot ingot-tape ingot_tape_c

# The package `ingot` can then be imported from build/python.
export PYTHONPATH := $(CURDIR)/build/python
python: build/python/configured build
	ninja -C build ingot_python

demo: build $(PYTHON)
	$(PYTHON) -m scripts.demo

# The tests of the build in the folder $(1).
define run_tests
	ninja -C $(1) ingot ingot_tests ingot-tape ingot_tape_c
	$(1)/ingot_tests
	$(1)/ingot check golden --target tape
	$(1)/ingot check golden --target native
	INGOT=$(CURDIR)/$(1)/ingot $(PYTHON) -m scripts.check.conformance
	INGOT=$(CURDIR)/$(1)/ingot $(PYTHON) -m pytest -q -n auto tests/oracles
endef

test: python
	$(call run_tests,build)

test-shipping: python
	scripts/install_packages.sh shipping
	$(PYTHON) -m pytest -q -n auto --dist loadfile tests/shipping

build/sanitized/build.ninja: | packages
	scripts/install_packages.sh shipping
	cmake -B build/sanitized -G Ninja -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
		-DCMAKE_BUILD_TYPE=None -DINGOT_SANITIZE=ON

# A finding must not look like one of Ingot's own exit statuses, and Ingot reports an allocation that fails.
test-sanitized: export ASAN_OPTIONS = exitcode=99:allocator_may_return_null=1
test-sanitized: export UBSAN_OPTIONS = exitcode=99
test-sanitized: python build/sanitized/build.ninja
	ninja -C build ingot_race_tests
	setarch -R build/ingot_race_tests
	$(call run_tests,build/sanitized)

fuzz: build $(PYTHON) build/sanitized/build.ninja
	$(PYTHON) -m scripts.fuzz.graphs tape 20000
	$(PYTHON) -m scripts.fuzz.sizes tape 5000
	for target in native reference json tosa-fp tosa-bi; do $(PYTHON) -m scripts.fuzz.graphs $$target 500 || exit; done
	$(PYTHON) -m scripts.fuzz.nodes tape 3000
	INGOT_DAMAGED_COPIES=400 $(PYTHON) -m pytest -q -n auto tests/oracles/test_damaged_files.py
	ninja -C build/sanitized ingot_fuzz
	$(PYTHON) -m scripts.fuzz.parsers build/sanitized

package: python
	scripts/install_packages.sh shipping
	cpack --config build/CPackConfig.cmake -B build/packages
	scripts/build_wheel.sh build/packages

lint: python
	clang-format --dry-run --Werror $(CXX_FILES)
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m ruff check .
	$(PYTHON) -m mypy
	run-clang-tidy -p build -quiet '^(?!.*/site-packages/)'

format: $(PYTHON)
	clang-format -i $(CXX_FILES)
	$(PYTHON) -m ruff format .

conformance: build $(PYTHON)
	$(PYTHON) -m scripts.check.conformance --target $(or $(TARGET),tape)

models-test: build $(PYTHON) $(EXPORT_PYTHON)
	$(EXPORT_PYTHON) -m scripts.export.models $(MODELS)
	$(EXPORT_PYTHON) -m scripts.export.families $(MODELS)/families
	$(EXPORT_PYTHON) -m scripts.export.classical $(MODELS)/classical
	$(PYTHON) -m scripts.check.models $(MODELS)
	$(PYTHON) -m scripts.check.models $(MODELS)/families
	$(PYTHON) -m scripts.check.classical $(MODELS)/classical

bench: python $(EXPORT_PYTHON)
	CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF" $(PYTHON) -m pip install --quiet --no-deps -r scripts/requirements/bench.txt
	$(EXPORT_PYTHON) -m scripts.export.models $(MODELS) $$($(PYTHON) -m scripts.bench.models --list)
	$(EXPORT_PYTHON) -m scripts.export.deployed $(MODELS)
	$(EXPORT_PYTHON) -m scripts.export.families $(MODELS)/families
	for suite in f32 int8 bf16 demo start; do $(PYTHON) -m scripts.bench.models $(MODELS) --suite $$suite --write || exit; done
	scripts/install_packages.sh samples
	$(EXPORT_PYTHON) -m scripts.bench.session --write
	$(PYTHON) -m scripts.bench.plans $(MODELS) --write
	$(PYTHON) -m scripts.bench.families $(MODELS)/families --write
	$(PYTHON) -m scripts.bench.language $(MODELS) --write
	$(EXPORT_PYTHON) -m scripts.export.decoders $(MODELS)/smollm2
	$(PYTHON) -m scripts.bench.decoders $(MODELS)/smollm2/model_q4.onnx --write
	$(EXPORT_PYTHON) -m scripts.export.sizes $(MODELS)/sizes
	$(PYTHON) -m scripts.bench.sizes $(MODELS)/sizes --write
	$(EXPORT_PYTHON) -m scripts.export.classical $(MODELS)/classical
	$(PYTHON) -m scripts.bench.trees $(MODELS)/classical --write

bench-npu: build $(PYTHON) build/venv-tflite/installed
	scripts/install_packages.sh samples
	build/venv-tflite/bin/python -m scripts.export.embedded $(MODELS)/embedded
	$(PYTHON) -m scripts.export.hard $(MODELS)/hard
	$(PYTHON) -m scripts.bench.npu $(MODELS)/embedded/* --write
	$(PYTHON) -m scripts.tosa.precision $(MODELS)/hard --write

packages:
	@scripts/install_packages.sh

build/build.ninja: | packages
	cmake -B build -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DINGOT_WERROR=ON

build/python/configured: build/venv/installed | build/build.ninja
	cmake -B build -DINGOT_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(PYTHON)
	touch $@

# The interpreter is a link, whose time is its target's; so each environment has a stamp.
$(PYTHON): build/venv/installed ;
build/venv/installed: scripts/requirements/test.txt | packages
	python3 -m venv build/venv
	$(PYTHON) -m pip install --quiet --no-deps -r $<
	touch $@

$(EXPORT_PYTHON): build/venv-export/installed ;
build/venv-export/installed: scripts/requirements/export.txt | packages
	python3 -m venv build/venv-export
	$(EXPORT_PYTHON) -m pip install --quiet -r $<
	touch $@

build/venv-tflite/installed: scripts/requirements/tflite.txt | packages
	python3 -m venv build/venv-tflite
	build/venv-tflite/bin/python -m pip install --quiet -r $<
	touch $@
