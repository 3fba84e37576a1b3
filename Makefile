# Each target does its own set-up, in .venv.
PYTHON ?= python3
NAME = engine
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PLUGINS := $(patsubst %/pyproject.toml,%,$(wildcard plugins/*/pyproject.toml))

.PHONY: demo test lint docs benchmark

demo: .venv/core
	$(BIN)/catsdk demo

# The tests run side by side, so each keeps to one thread.
test: .venv/everything
	.ci/packages
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --dist worksteal

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy catsdk $(foreach plugin,$(PLUGINS),$(plugin)/catsdk_$(notdir $(plugin)))
	$(BIN)/lint-imports

docs: .venv/everything
	$(BIN)/python -m tests.docs

benchmark: .venv/everything
	$(PIP) --group benchmark
	$(BIN)/python -m tests.benchmarks.$(NAME)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	touch $@

# Our packages go in by path and together, so that no index is asked for their names.
.venv/everything: pyproject.toml $(PLUGINS:=/pyproject.toml) | $(BIN)/python
	$(PIP) "pip>=25.1"
	$(PIP) torch==2.13.0 --group dev
	$(PIP) --no-build-isolation --editable ".[service,postgresql,cluster]" $(PLUGINS:%=--editable %)
	touch $@ .venv/core
