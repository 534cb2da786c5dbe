# Short names for the CMake build. Each target installs what it needs: Debian packages that are
# missing, and Python packages in .venv.
#
#   make           the libraries in build/lib, the command in build/bin, the package in build/python
#   make demo      run a trained model on a picture
#   make generate  answer a question with a small language model; GENERATE passes arguments on
#   make test      the C and Python tests; where nvcc is, also those on the stand-in CUDA driver
#   make sanitize  the same under ASan and UBSan, without CUDA
#   make fuzz      fuzz the parsers; FUZZ_SECONDS sets for how long, and FUZZ_SEED repeats a run
#   make test-races     many threads on one session, under ThreadSanitizer
#   make test-failures  fail every single allocation of some small models in turn, under ASan
#   make soak      RUNS runs from four threads, watching results and memory; a million by default
#   make coverage  the share of the library's lines that `make test` runs; fails under 90%
#   make bench     race the other CPU engines, and draw build/bench/race.svg
#   make test-arm  the C tests for 64-bit Arm, cross-compiled and run under qemu
#   make properties  a long run of the property tests; EXAMPLES sets how many each tries
#   make trained   compare with ONNX Runtime on trained models; installs PyTorch, and fetches 2 GB
#   make clients   compare and time libraries that use ONNX Runtime; installs them and PyTorch
#   make lint      formatters and static checks; `make format` mends what it can
#
#   make install        the libraries, header and command, under PREFIX
#   make deb            the same as a Debian package, in DIST
#   make wheel          the sdist and an audited manylinux wheel, in DIST
#   make test-packages  make all of those, install them elsewhere, and use them
#   make test-ray       tallow.ray on a cluster of two nodes on this machine
#
#   make nvcc          NVIDIA's compiler in .venv, for a machine without the CUDA toolkit
#   make cuda-standin  the stand-in CUDA driver, build/cuda-standin/libcuda.so.1
#   make gpu-check     check and time a real GPU, with what `make gpu-check-programs` built

PYTHON ?= python3
PREFIX ?= /usr/local
BUILD ?= build
VENV ?= .venv
RAY_VENV ?= $(BUILD)/ray-venv
DIST ?= dist
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
EXAMPLES ?= 1000
FUZZ_SECONDS ?= 30
FUZZ_SEED := $(shell date +%s)
RUNS ?= 1000000

BUILD_PACKAGES := cmake ninja-build libpng-dev libjpeg-dev libpcre2-dev libcmocka-dev \
	libzstd-dev python3-dev python3-venv
LINT_PACKAGES := clang-format clang-tidy
TEST_PACKAGES := fish graphviz groff-base zsh
FUZZ_PACKAGES := clang libclang-rt-dev llvm
DEB_PACKAGES := dpkg-dev file

SANITIZE_BUILD := $(BUILD)/sanitize
RACES_BUILD := $(BUILD)/races
COVERAGE_BUILD := $(BUILD)/coverage
VENV_PYTHON := $(abspath $(VENV))/bin/python
C_FILES = $(shell find bench cli examples include python src tests -name '*.[ch]' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')
COMPILED_FILES = grep -oP '"file": "\K[^"]*' $(BUILD)/compile_commands.json
TIDY := clang-tidy --quiet --extra-arg=-fno-caret-diagnostics

# An nvcc that the machine has comes first.
export PATH := $(PATH):$(abspath $(VENV))/cuda/nvidia/cu13/bin

# $(call configure,FOLDER,FLAGS)
configure = cmake -G Ninja -S . -B $(1) --log-level=WARNING -DTALLOW_COMMAND=ON -DTALLOW_TESTS=ON \
	-DTALLOW_PYTHON=ON -DPython_EXECUTABLE=$(VENV_PYTHON) $(2) $(CMAKE_FLAGS)

# $(call run_tests,FOLDER,ENVIRONMENT FOR PYTHON). A GPU that the machine has is left alone.
define run_tests
	@tools/install-packages.sh $(TEST_PACKAGES)
	cmake --build $(1) -j $(JOBS)
	TALLOW_DEVICE=cpu ctest --test-dir $(1) -j $(JOBS) --output-on-failure
	TALLOW_DEVICE=cpu PYTHONPATH=$(abspath $(1))/python $(2) $(VENV_PYTHON) -m pytest -q -n $(JOBS)
endef

# $(call run_stress,FOLDER,PROGRAM AND ITS FIRST ARGUMENTS)
define run_stress
	cmake --build $(1) -j $(JOBS) --target $(firstword $(2))
	ctest --test-dir $(1) -R stress_cases --output-on-failure
	$(1)/tests/stress/$(2) $(1)/tests/stress/cases/*
endef

# Python is not built with ASan, so the runtime is loaded first, with the C++ one whose exceptions
# it intercepts. Python never frees everything, so leaks are checked in the C programs only.
# Capturing only Python's streams lets a sanitizer's report out.
SANITIZE_PYTHON = ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	PYTEST_ADDOPTS=--capture=sys \
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) libstdc++.so.6"

# Counters make the library print and export more, which test_library.py forbids. Tests of a full
# disk keep them from being written.
COVERAGE_PYTHON = PYTEST_ADDOPTS=--ignore=tests/python/test_library.py GCOV_ERROR_FILE=/dev/null

.PHONY: all bench configure packages demo generate test test-arm sanitize properties trained lint format install clean
.PHONY: soak test-failures test-races
.PHONY: clients coverage fuzz nvcc cuda-standin gpu-check gpu-check-programs
.PHONY: deb wheel test-packages test-ray

# The steps share apt, pip and the build folder. Ninja does the work in parallel.
.NOTPARALLEL:

all: configure
	cmake --build $(BUILD) -j $(JOBS) --target tallow_shared tallow_command tallow_python

packages:
	@tools/install-packages.sh $(BUILD_PACKAGES)

$(VENV)/pyvenv.cfg: | packages
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.installed: $(wildcard requirements/*.txt) | $(VENV)/pyvenv.cfg
	$(VENV_PYTHON) -m pip install -q --disable-pip-version-check -r requirements/$*.txt
	@touch $@

nvcc: | $(VENV)/pyvenv.cfg
	@tools/install-packages.sh g++
	$(VENV_PYTHON) -m pip install -q --disable-pip-version-check --upgrade --target $(VENV)/cuda \
		-r requirements/nvcc.txt

configure: $(VENV)/run.installed
	$(call configure,$(BUILD))

cuda-standin: configure
	cmake --build $(BUILD) -j $(JOBS) --target cuda_standin

demo: all $(VENV)/demo.installed
	PYTHONPATH=$(BUILD)/python $(VENV_PYTHON) examples/demo/demo.py --folder $(BUILD)/demo

generate: all $(VENV)/test.installed
	PYTHONPATH=$(BUILD)/python $(VENV_PYTHON) examples/generate/generate.py $(GENERATE)

test: configure $(VENV)/test.installed
	$(call run_tests,$(BUILD))

sanitize: $(VENV)/test.installed
	$(call configure,$(SANITIZE_BUILD),-DTALLOW_SANITIZE=ON -DTALLOW_CUDA=OFF)
	$(call run_tests,$(SANITIZE_BUILD),$(SANITIZE_PYTHON))

fuzz: all $(VENV)/test.installed
	@tools/install-packages.sh $(FUZZ_PACKAGES)
	cmake -G Ninja -S . -B $(BUILD)/fuzz --log-level=WARNING -DCMAKE_C_COMPILER=clang \
		-DTALLOW_FUZZ=ON -DTALLOW_SANITIZE=ON -DTALLOW_CUDA=OFF $(CMAKE_FLAGS)
	cmake --build $(BUILD)/fuzz -j $(JOBS) --target fuzzers
	TALLOW_DEVICE=cpu PYTHONPATH=$(abspath $(BUILD))/python PYTHONHASHSEED=$(FUZZ_SEED) \
		$(VENV_PYTHON) tests/fuzz/seeds.py $(BUILD)/fuzz/corpus $(FUZZ_SEED)
	tests/fuzz/run.sh $(BUILD)/fuzz $(FUZZ_SECONDS) -seed=$(FUZZ_SEED)

test-races: $(VENV)/test.installed
	$(call configure,$(RACES_BUILD),-DTALLOW_SANITIZE_THREADS=ON -DTALLOW_CUDA=OFF)
	$(call run_stress,$(RACES_BUILD),test_sharing)

test-failures: $(VENV)/test.installed
	$(call configure,$(SANITIZE_BUILD),-DTALLOW_SANITIZE=ON -DTALLOW_CUDA=OFF)
	$(call run_stress,$(SANITIZE_BUILD),test_failures)

soak: configure $(VENV)/test.installed
	$(call run_stress,$(BUILD),soak $(RUNS))

# Threads that race for a counter can make it wrong, but never zero.
coverage: $(VENV)/coverage.installed
	$(call configure,$(COVERAGE_BUILD),-DTALLOW_COVERAGE=ON)
	find $(COVERAGE_BUILD) -name '*.gcda' -delete
	$(call run_tests,$(COVERAGE_BUILD),$(COVERAGE_PYTHON))
	$(VENV_PYTHON) -m gcovr -j $(JOBS) --filter src/ --merge-lines --gcov-ignore-parse-errors all \
		--gcov-suspicious-hits-threshold 0 \
		--txt $(COVERAGE_BUILD)/report.txt --txt-summary --fail-under-line 90 $(COVERAGE_BUILD)/src

bench: all $(VENV)/bench.installed
	$(VENV_PYTHON) -m pip install -q --disable-pip-version-check --no-deps openvino
	PYTHONPATH=$(BUILD)/python $(VENV_PYTHON) bench/race.py --json $(BUILD)/bench/race.json $(RACE)
	$(VENV_PYTHON) bench/chart.py $(BUILD)/bench/race.json $(BUILD)/bench/race.svg

test-arm:
	tools/test-arm.sh $(BUILD)/arm

properties: all $(VENV)/test.installed
	PYTHONPATH=$(BUILD)/python TALLOW_EXAMPLES=$(EXAMPLES) $(VENV_PYTHON) -m pytest -q \
		tests/python/test_properties.py

trained: all $(VENV)/trained.installed
	$(VENV_PYTHON) tests/trained/prepare.py $(BUILD)/trained
	PYTHONPATH=$(BUILD)/python $(VENV_PYTHON) tests/trained/compare.py $(BUILD)/trained

clients: export PYTHONPATH = $(BUILD)/python:bench:tests/clients
clients: all $(VENV)/clients.installed
	$(VENV_PYTHON) -m pip install -q --disable-pip-version-check --no-deps 'insightface~=2.1'
	$(VENV_PYTHON) -m pytest -q tests/clients
	$(VENV_PYTHON) bench/clients.py --json $(BUILD)/bench/clients.json

gpu-check-programs: $(VENV)/run.installed
	$(call configure,$(BUILD),-DTALLOW_CUDA=ON -UTALLOW_CUDA_TARGETS)
	PYTHONPATH=bench $(PYTHON) -m gpu_check.programs --gather $(BUILD)

# This one installs nothing: the machine with the GPU may have no network.
gpu-check:
	PYTHONPATH=bench $(PYTHON) -m gpu_check --build $(BUILD) $(GPU_CHECK)

lint: configure $(VENV)/lint.installed
	@tools/install-packages.sh $(LINT_PACKAGES)
	@clang-format --dry-run --Werror $(C_FILES)
	$(VENV_PYTHON) -m ruff format --check
	$(VENV_PYTHON) -m ruff check
	$(VENV_PYTHON) -m mypy
	$(COMPILED_FILES) | xargs -d '\n' -n 1 -P $(JOBS) $(TIDY) -p $(BUILD)
	$(TIDY) tests/fuzz/*.c -- -std=c11 -D_GNU_SOURCE -Icli -Iinclude -Isrc

format: $(VENV)/lint.installed
	@tools/install-packages.sh $(LINT_PACKAGES)
	@clang-format -i $(C_FILES)
	$(VENV_PYTHON) -m ruff check --fix-only
	$(VENV_PYTHON) -m ruff format

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

deb: all
	@tools/install-packages.sh $(DEB_PACKAGES)
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/deb
	install -D -m 644 -t $(DIST) $(BUILD)/deb/*.deb

wheel: $(VENV)/wheel.installed
	$(VENV_PYTHON) tools/build_wheel.py $(DIST)

test-packages: all $(VENV)/test.installed $(VENV)/wheel.installed
	@tools/install-packages.sh $(DEB_PACKAGES) ccache g++ git pkg-config
	TALLOW_DEVICE=cpu PYTHONPATH=$(abspath $(BUILD))/python $(VENV_PYTHON) -m pytest -q \
		tests/python/packages

# Ray is large and limits the versions of other packages, so it has an environment of its own.
$(RAY_VENV)/ray.installed: $(wildcard requirements/*.txt) | packages
	$(PYTHON) -m venv $(RAY_VENV)
	$(RAY_VENV)/bin/python -m pip install -q --disable-pip-version-check -r requirements/ray.txt
	@touch $@

test-ray: all $(RAY_VENV)/ray.installed
	@tools/install-packages.sh iproute2
	PYTHONPATH=$(abspath $(BUILD))/python tools/loopback-only.sh \
		$(RAY_VENV)/bin/python -m pytest -q tests/python/cluster

clean:
	rm -rf $(BUILD)
