PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test test-slow test-thorough coverage docs notebooks lint wheel

demo: $(READY)
	$(BIN)/cvx2 demo boxes --out demo-output
	$(BIN)/cvx2 demo digits --out demo-output

test: $(READY)
	$(BIN)/pytest -q -n 2 -m "not slow" --ignore tests/docs

test-slow: $(READY)
	$(BIN)/pytest -q -n 2 -m slow --ignore tests/docs

test-thorough: $(READY)
	HYPOTHESIS_PROFILE=thorough $(BIN)/pytest -q -n 2

coverage: $(READY)
	$(BIN)/pytest -q -n 2 -m "not slow" --ignore tests/docs --cov --cov-report=term --cov-report=html

docs: $(READY)
	$(BIN)/sphinx-build -q -W --keep-going docs docs/_build
	$(BIN)/pytest -q -n 2 tests/docs

notebooks: $(READY)
	$(BIN)/jupytext --quiet --to ipynb --update docs/lessons/[0-9]*.md

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

wheel: $(READY)
	$(BIN)/python .ci/check_wheel.py

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev,docs]"
	$(BIN)/python -m compileall -q cvx2 reference
	touch $@
