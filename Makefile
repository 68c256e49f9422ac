# Every target sets up what it needs in .venv, from Python 3.11 or later, make and a C compiler.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
INSTALL := $(PIP) install --quiet --constraint constraints.txt
INSTALL_PROJECT := $(INSTALL) --no-build-isolation --editable .
METADATA := pyproject.toml constraints.txt
SOURCES := setup.py $(shell find index -name '*.py') $(shell find proto -name '*.proto')
# The extras of pyproject.toml, which the tests cover too.
EXTRAS := cluster,report,text

.PHONY: demo install test lint constraints clean

demo: install
	$(BIN)/recsvc demo

install: .venv/installed

# For some of the tests: make test ARGS=tests/recsvc/server
test: install .venv/dev
	$(BIN)/python -m pytest $(ARGS)

lint: install .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/protolint lint proto

# Pins the newest versions that pyproject.toml allows.
constraints:
	rm -rf .venv && : > constraints.txt
	$(MAKE) .venv/dev
	$(PIP) freeze --all --exclude-editable > constraints.txt

clean:
	rm -rf .venv build *.egg-info recsvc/v1/*_pb2*
	find index -name '*.so' -delete

.venv/created: $(METADATA)
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --upgrade pip
	$(INSTALL) --group build
	@touch $@

# A changed source needs only the compiler. Numba's cache goes too: it would miss a change to what a kernel imports.
.venv/installed: $(METADATA) $(SOURCES) | .venv/created
	@echo "Compiling, which takes about a minute."
	@find index -name '*.nb[ic]' -delete
	$(if $(filter $(METADATA),$?),$(INSTALL_PROJECT),$(BIN)/python setup.py --quiet build_ext --inplace)
	@touch $@

.venv/dev: $(METADATA) | .venv/created
	$(INSTALL) --no-build-isolation --only-deps '.[$(EXTRAS)]'
	$(INSTALL) --group dev
	@touch $@
