PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --only-binary :all:
START := $(PYTHON) run.py $(if $(GPU),--gpu)

.PHONY: run test test-slow lint frontend frontend-check versus

run:
	$(START)

test: .venv/tools-installed
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

# Downloads, other programs, more servers, network namespaces, and sweeps over all pages.
test-slow: .venv/tools-installed
	$(BIN)/pytest -n 2 --dist loadfile -m slow

lint: .venv/tools-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two need Node.js. The bundles are committed, so no other target does.
frontend: frontend/node_modules .venv/tools-installed
	cd frontend && npm run format && npm run build

frontend-check: frontend/node_modules .venv/tools-installed
	cd frontend && npm run check

frontend/node_modules: frontend/package-lock.json
	cd frontend && npm ci
	touch $@

versus: .venv/tools-installed .venv/opennmt
	PYTHONPATH=.venv/opennmt $(BIN)/python -W ignore::FutureWarning -m benchmarks.opennmt.race $(ARGS)

# OpenNMT-py pins an old torch, so it is installed with --no-deps. It imports spacy, fasttext and
# ahocorasick only for transforms that the benchmark does not use, so empty modules replace them.
.venv/opennmt: benchmarks/opennmt/requirements.txt | .venv/tools-installed
	rm -rf $@
	$(PIP_INSTALL) --no-deps --target $@ -r $<
	touch $@/spacy.py $@/fasttext.py $@/ahocorasick.py $@

.venv/tools-installed: .python-version requirements.txt pyproject.toml tests/requirements.txt
	$(START) --install-only
	$(PIP_INSTALL) -r tests/requirements.txt
	touch $@
