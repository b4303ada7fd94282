PYTHON ?= python3
# Containers often set this, and then each process that a test starts compiles every import again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test hosts lowest lint docs clean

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

quick: .venv/ready
	.venv/bin/python -m pytest --numprocesses=auto --maxprocesses=4 -m "not slow" $(ARGS)

# The tests inside the real Claude Code and Codex, which take 800 MB.
hosts: .venv/ready
	$(PYTHON) -m venv .venv-hosts
	.venv-hosts/bin/python -m pip install --quiet --no-deps claude-agent-sdk openai-codex-cli-bin
	AGENT_HOSTS=$(CURDIR)/.venv-hosts .venv/bin/python -m pytest tests/coding $(ARGS)

# The tests, with each direct dependency at the lowest version that pyproject.toml allows.
lowest:
	$(PYTHON) -m venv .venv-lowest
	sed -n '/^dependencies/,/^dev /p' pyproject.toml | grep -oE '[a-z][a-z0-9-]*(\[[a-z]+\])?>=[0-9.]+' \
	  | sed -E 's/\[.*\]//; s/>=/==/' > .venv-lowest/pins.txt
	.venv-lowest/bin/python -m pip install --quiet --no-compile --constraint .venv-lowest/pins.txt --editable '.[dev]'
	.venv-lowest/bin/python -m pytest --numprocesses=auto --maxprocesses=4 $(ARGS)

docs: .venv/ready
	.venv/bin/python -m docs.generate
	.venv/bin/python -m tests.test_public_api > tests/public_api.txt

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

clean:
	rm -rf .venv .venv-demo .venv-hosts .venv-lowest build dist
