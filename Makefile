# Every target sets up its own environment in .venv. It needs Python 3.11 or later, make and a C compiler.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
INSTALL := $(PIP) install --constraint constraints.txt
# A folder's own time changes when a file leaves it, but also with each .so and __pycache__, so files are listed.
SOURCES := setup.py $(shell find index -name '*.py') $(shell find proto -name '*.proto')

.PHONY: demo test lint check constraints clean

demo: .venv/compiled
	$(BIN)/recsvc demo

test: .venv/compiled .venv/dev
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/compiled .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/protolint lint proto

.venv/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "recsvc needs Python 3.11 or later; try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --upgrade pip
	@touch $@

.venv/installed: pyproject.toml constraints.txt | .venv/created
	@echo "Installing and compiling. The first time takes a few minutes."
	$(INSTALL) --group build
	$(INSTALL) --no-build-isolation --editable .
	@touch $@

.venv/compiled: .venv/installed $(SOURCES)
	$(BIN)/python setup.py --quiet build_ext --inplace --parallel 4
	@touch $@

.venv/dev: .venv/installed
	$(INSTALL) --no-build-isolation --group dev --editable '.[$(EXTRAS)]'
	@touch $@

clean:
	rm -rf .venv build *.egg-info recsvc/v1/*_pb2*
	find . -maxdepth 1 -name '*.so' -delete
	find index -name '*.so' -delete
