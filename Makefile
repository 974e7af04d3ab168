PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint bench generated install

demo: install
	$(BIN)/nnrun train configs/parity.yaml
	$(BIN)/nnrun predict parity --row number=4321

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/pip install --quiet -e ".[bench]"
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet -r benchmarks/peers/requirements.txt
	$(BIN)/python -m benchmarks $(ARGS)

# The Keras catalogue, and then what is derived from it and from the schema.
generated: install
	$(BIN)/python -m nnrun.engine.catalogue
	$(BIN)/python docs/generate.py

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@
