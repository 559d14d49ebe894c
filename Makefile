PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Each test process gets one core.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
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

.venv/product: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e .
	touch $@

.venv/test .venv/benchmarks: .venv/%: .venv/product
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e ".[test,$*]"
	touch $@

.venv/lowest/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	grep -Ev '^($(LOWEST))==' constraints.txt > $(@D)/pins.txt
	sed -En 's/^ +"($(LOWEST))(\[.*\])?>=(.*)",/\1==\3/p' pyproject.toml >> $(@D)/pins.txt
	$(@D)/bin/python -m pip install --quiet --no-compile -c $(@D)/pins.txt -e ".[test]"
	touch $@
