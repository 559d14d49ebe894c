PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Each test process gets one core.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
INSTALL := $(BIN)/python -m pip install --quiet --no-compile -c constraints.txt
# Modules are compiled as they are first imported, so that must be allowed.
unexport PYTHONDONTWRITEBYTECODE
# On Linux, torch's usual build brings gigabytes of CUDA, which only an NVIDIA card can use.
ifeq ($(shell uname)$(shell command -v nvidia-smi),Linux)
CPU_TORCH := --no-deps --retries 0 --timeout 15 --index-url https://download.pytorch.org/whl/cpu torch
endif
LOWEST := bluesky|event-model|ophyd|pyFAI|tiled

.PHONY: demo test test-slow test-lowest lint benchmark reference

demo: .venv/product
	$(BIN)/phasewatch demo

test: lint
	$(ONE_THREAD) $(BIN)/python -m pytest -n 2 --dist loadfile

test-slow: .venv/test
	$(ONE_THREAD) $(BIN)/python -m pytest -n 2 -m slow

test-lowest: .venv/lowest/installed
	$(ONE_THREAD) .venv/lowest/bin/python -m pytest -n 2 --dist loadfile

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

benchmark: .venv/benchmarks
	$(BIN)/python -m benchmarks.speed

reference: .venv/product
	$(BIN)/python docs/make_reference.py > docs/reference.md
	$(BIN)/python docs/make_api.py > docs/api.md

.venv/product: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(if $(CPU_TORCH),$(INSTALL) $(CPU_TORCH) 2>/dev/null || echo "Taking torch's usual build.")
	$(INSTALL) -e .
	$(BIN)/phasewatch compile
	touch $@

.venv/test .venv/benchmarks: .venv/%: .venv/product
	$(INSTALL) -e ".[test,$*]"
	touch $@

.venv/lowest/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	grep -Ev '^($(LOWEST))==' constraints.txt > $(@D)/pins.txt
	sed -En 's/^ +"($(LOWEST))(\[.*\])?>=(.*)",/\1==\3/p' pyproject.toml >> $(@D)/pins.txt
	$(@D)/bin/python -m pip install --quiet --no-compile -c $(@D)/pins.txt -e ".[test]"
	touch $@
