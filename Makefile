# Each target makes its own virtual environment. All that they need is Python 3.11 or later, and make.
PYTHON ?= python3
DIRECTORIES := $(shell find engine sql pipelines data -type d -not -name __pycache__)
SOURCES := $(shell find $(DIRECTORIES) -maxdepth 1 -type f | sort)
# The strict editable install links each file, so both installs are made again whenever a file comes or goes.
INSTALLED := installed-$(shell echo $(SOURCES) | cksum | cut -d' ' -f1)
PIP := .venv/bin/python -m pip --quiet
UV := .venv/bin/uv --quiet
# Into an environment. uv is many times quicker, but does not know a mirror that only pip is set up for.
install = $(UV) pip install --reinstall-package tieframe --python $(1)/bin/python $(2) \
	|| { $(PIP) --python $(1) uninstall --yes tieframe && $(PIP) --python $(1) install --no-compile $(2); }
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test environments lint mypy pytest wheel bench docs

demo: wheel
	.venv-wheel/bin/tieframe run data/synthetic_demo.csv --by venue --truth data/synthetic_demo_truth.csv -o demo

test:
	$(MAKE) --no-print-directory --jobs 2 lint pytest

environments: wheel .venv/$(INSTALLED)

pytest: environments
	.venv/bin/pytest -q -n 2 --dist worksteal

lint: .venv/$(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	$(MAKE) --no-print-directory mypy

mypy: .venv/$(INSTALLED)
	.venv/bin/mypy -p tieframe

# What users get: the wheel with no extras, in an environment of its own. It is built from a copy of the sources, as
# setuptools would add files left over from earlier builds.
wheel: .venv-wheel/$(INSTALLED)

.venv-wheel/$(INSTALLED): $(SOURCES) pyproject.toml | .venv/bin/uv
	$(PYTHON) -m venv --without-pip .venv-wheel
	rm -rf .venv-wheel/source .venv-wheel/installed-* && mkdir .venv-wheel/source
	cp -R engine sql pipelines data pyproject.toml README.md LICENSE .venv-wheel/source
	$(UV) build --wheel --python .venv/bin/python .venv-wheel/source \
		|| $(PIP) wheel --no-deps --wheel-dir .venv-wheel/source/dist .venv-wheel/source
	$(call install,.venv-wheel,.venv-wheel/source/dist/*.whl)
	touch $@

bench: .venv/$(INSTALLED)
	$(PIP) install fastmob==0.3.2 leidenalg infomap
	.venv/bin/python -m tests.benchmarks $(ONLY)

docs: .venv/$(INSTALLED)
	.venv/bin/python -m tests.support.cli_reference > docs/cli.md
	.venv/bin/python -m tests.support.api_stub > engine/api_types.pyi

.venv/$(INSTALLED): pyproject.toml | .venv/bin/uv
	$(call install,.venv,--editable ".[test]" --config-settings editable_mode=strict)
	rm -f .venv/installed-*
	touch $@

.venv/bin/uv:
	$(PYTHON) -m venv .venv
	$(PIP) install uv
