# `make lab` opens the course and `make test` checks it. Each installs what it needs first.
# An update keeps the Python that the first install was given.
PYTHON ?= $(shell test -f .venv/course -a -x .venv/bin/python && echo .venv/bin/python || echo python3)
# `make lab FRESH=3` opens a new copy of chapter 3. docs/install.md has the other variables.
FRESH ?=

BIN := .venv/bin
# Many containers set this. With it, each of the tests' processes would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE
# Two processes, on a thread each: most tests are too small to use more.
# tests/conftest.py makes the groups, and puts the longest first.
# glibc is told to keep freed memory, as in annotated/runtime/allocator.py.
PROCESSES := OMP_NUM_THREADS=1 MALLOC_TRIM_THRESHOLD_=536870912 MALLOC_MMAP_THRESHOLD_=33554432
PYTEST := $(PROCESSES) $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder
# No published model can be downloaded, or found where an earlier download left it.
NO_MODELS := HF_HUB_OFFLINE=1 HF_HUB_CACHE="$(CURDIR)/.venv/no-models"
# These files import `transformers`, which alone would take a sixth of `make quick`.
WITH_TRANSFORMERS := tests/imported/test_loading.py $(addprefix tests/language/test_,export.py families.py lora.py template.py tuning.py)

.PHONY: lab site test test-all test-colab test-windows claims lint pytest quick data chapters

lab: .venv/course
	$(BIN)/annotated lab $(if $(FRESH),--fresh $(FRESH)) -- $(JUPYTER_OPTIONS)

site: .venv/site
	$(BIN)/python -m tools.web

# Side by side, since mypy uses only one core.
test: .venv/test
	$(MAKE) --no-print-directory --jobs 2 --old-file .venv/test lint pytest

pytest: .venv/test
	$(NO_MODELS) $(PYTEST) --nbval notebooks tests -m "not full and not claims"

test-all: test site
	$(PYTEST) --nbval notebooks tests -m "full and not claims"

test-colab: .venv/test
	$(if $(COLAB_MANAGER),,$(error name Colab's widget manager: see docs/contributing.md))
	$(BIN)/pip install --quiet --upgrade --no-deps --target .venv/ipywidgets7 ipywidgets==7.7.1 ipython_genutils
	$(BIN)/pytest tests/colab -m colab

test-windows: .venv/test
	$(BIN)/pytest tests/windows -m windows

claims: .venv/test
	$(PYTEST) tests -m claims

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

quick: .venv/test
	$(BIN)/ruff check .
	$(NO_MODELS) $(PYTEST) -p no:nbval -m "not slow" $(addprefix --ignore=,$(WITH_TRANSFORMERS))

data: .venv/course
	$(BIN)/annotated fetch --chapters 10,15

chapters: .venv/test
	$(BIN)/python -m tools.sync_cells
	$(BIN)/python -m tools.run_chapters
	$(BIN)/python -m tools.slides
	$(BIN)/python -m tools.handout

.venv/course: pyproject.toml constraints.txt
	$(PYTHON) tools/install.py
	touch $@

.venv/test: .venv/course
	$(BIN)/python tools/install.py --test
	touch $@ .venv/site

.venv/site: .venv/course
	$(BIN)/python tools/install.py --site
	touch $@
