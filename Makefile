# make demo, make test, or a stage of your own study:  make fit STUDY=study.yaml ARGS="--model m1"
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
STAGES := fetch ingest exposure fit project report run status
BENCHMARKS ?= studies exposure exposure_hourly bias_adjustment prism_year stations nass_bulk selection spatial network robustness stages commands calibration forecasts groups_and_risks

.PHONY: help install demo test lint bench reproduce $(STAGES)

help:
	@echo "make demo                   simulate a small study and run it, in ./demo"
	@echo "make run STUDY=study.yaml   or one of: $(STAGES); options go in ARGS"
	@echo "make test, make lint        the tests; ruff, mypy and the order of imports"
	@echo "make bench                  speed beside the peers; choose with BENCHMARKS="
	@echo "make reproduce DATA=folder  the real studies, beside the papers' tables"

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	test -x "$(BIN)/python" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet --editable .
	"$(BIN)/python" -m compileall -q cropyield_cli
	touch "$@"

$(VENV)/.dev-installed: $(VENV)/.installed
	"$(BIN)/python" -m pip install --quiet --editable ".[dev]"
	touch "$@"

demo: install
	@"$(BIN)/cropyield" demo $(ARGS)

$(STAGES): install
	$(if $(STUDY),,$(error Name the study, as in: make $@ STUDY=study.yaml))
	@"$(BIN)/cropyield" $@ "$(STUDY)" $(ARGS)

test: $(VENV)/.dev-installed
	"$(BIN)/pytest" --quiet --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/.dev-installed
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

bench: $(VENV)/.dev-installed
	@for name in $(BENCHMARKS); do echo "## $$name"; "$(BIN)/python" -m benchmarks.$$name || exit; done

reproduce: install
	$(if $(DATA),,$(error Name the folder that holds studies/ and data/, as in: make reproduce DATA=folder))
	@"$(BIN)/python" -m benchmarks.reproduce "$(DATA)"
