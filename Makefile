BIN := .venv/bin
SOURCES := support envs agents baselines cli

.PHONY: demo test lint notebooks media reference comparison

demo: .venv/core
	$(BIN)/srfgp demo

test: .venv/dev
	$(BIN)/pytest -q -n 2 --dist loadgroup --no-loadscope-reorder

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typed/srfgp
	for folder in $(SOURCES); do ln -sfn ../../../$$folder build/typed/srfgp/$$folder; done
	$(BIN)/mypy

notebooks: .venv/dev
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter-execute --timeout 120 $(NOTEBOOK_FLAGS) notebooks/*.ipynb

media: .venv/dev
	$(BIN)/python -m benchmarks.media
	$(MAKE) notebooks NOTEBOOK_FLAGS=--inplace

reference: .venv/dev
	$(BIN)/python -m benchmarks.reference

comparison: .venv/dev
	PATH="$(abspath $(BIN)):$$PATH" bash benchmarks/comparison.sh

$(BIN)/python:
	python3 -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@
