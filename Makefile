PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test test-thorough lint wheel

demo: $(READY)
	$(BIN)/cvx2 demo xor --out demo-output
	$(BIN)/cvx2 demo digits --out demo-output

test: $(READY)
	$(BIN)/pytest -q -n 2

test-thorough: $(READY)
	HYPOTHESIS_PROFILE=thorough $(BIN)/pytest -q -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

wheel: $(READY)
	$(BIN)/python .ci/check_wheel.py

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
