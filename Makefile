PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: setup demo test test-clients test-live torture bench lint generate format clean

setup: $(INSTALLED)
	@sh scripts/install-sandbox.sh

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

demo: setup
	@$(BIN)/python examples/demo.py

test: setup lint
	@sh scripts/install-package.sh swtpm swtpm && sh scripts/install-package.sh tpm2_sign tpm2-tools
	$(BIN)/pytest --quiet --numprocesses auto --whole
	@# Codex has races of its own, so a test that fails there gets two more tries.
	$(BIN)/pytest --quiet --numprocesses auto --whole --reference --reruns 2

test-clients: setup
	sh scripts/test-clients.sh

test-live: setup
	sh scripts/test-live.sh

# The random tests of `make test`, for longer and on other examples.
SCALE ?= 50
SEED ?= 1
torture: setup
	$(BIN)/pytest --quiet --numprocesses auto -m random --scale $(SCALE) --seed $(SEED) $(ARGS)

# For example: make bench ARGS="turns stream --scale 10"
bench: setup
	PYTHONPATH=tests $(BIN)/python -m benchmarks $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m appserver.export --check

generate: $(INSTALLED)
	$(BIN)/python -m appserver.export

format: $(INSTALLED)
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

clean:
	rm -rf .venv .cache .mypy_cache .ruff_cache .pytest_cache .hypothesis dist
