PYTHON ?= python3
# Containers often set this, and then each process that a test starts compiles every import again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint clean

# Each environment is made on first use, and again when pyproject.toml changes.
.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --no-compile --editable '.[dev]'
	touch $@

demo: .venv-demo/ready
	.venv-demo/bin/corecall demo

test: .venv/ready
	.venv/bin/python -m pytest --numprocesses=auto --maxprocesses=4 $(ARGS)

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

clean:
	rm -rf .venv .venv-demo build dist
