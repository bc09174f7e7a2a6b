PYTHON ?= python3
BIN := .venv/bin
# The release that the tests and benchmarks run on. Any that pyproject.toml allows works: make TORCH=torch
TORCH ?= torch==2.13.0

.PHONY: demo test lint benchmarks

demo: .venv/installed
	$(BIN)/evenhand demo

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/installed-dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install "$(TORCH)" -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install "$(TORCH)" -e ".[dev]"
	touch $@ .venv/installed
