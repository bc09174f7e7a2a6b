PYTHON ?= python3
BIN := .venv/bin
# The release that the tests and benchmarks run on. Any that pyproject.toml allows works: make TORCH=torch
TORCH ?= torch==2.13.0

.PHONY: demo test lint benchmarks wheel-check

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

# The built wheel, in a new environment outside the checkout, must run the demo.
wheel-check:
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; \
	$(PYTHON) -m venv "$$place/env"; \
	"$$place/env/bin/pip" wheel -q --no-deps -w "$$place" .; \
	"$$place/env/bin/pip" install -q --no-compile "$(TORCH)" "$$place"/evenhand-*.whl; \
	cd "$$place"; env/bin/evenhand demo; \
	test -s evenhand-demo/advice/report.html; test -s evenhand-demo/messages/report.html

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install "$(TORCH)" -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install "$(TORCH)" -e ".[dev]"
	touch $@ .venv/installed
