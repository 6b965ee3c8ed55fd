PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# The install compiles nothing, so each module must be cached when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pytest bench docs weights

demo: $(INSTALLED)
	$(BIN)/frame run --pipeline aortic_nn --demo -o out/demo --overwrite

test: $(INSTALLED)
	$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: $(INSTALLED)
	OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Every benchmark runs even if one misses a target. `make bench BENCHMARKS=commands` runs one.
BENCHMARKS ?= $(filter-out common package aortic_leave_one_out coronary_vmtk_worker,$(basename $(notdir $(wildcard benchmarks/*.py))))
bench: $(INSTALLED)
	@status=0; for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || status=1; done; exit $$status

docs: $(INSTALLED)
	$(BIN)/frame list --reference > docs/components.md

weights: $(INSTALLED)
	$(BIN)/python -m frame_aortic_root.training -o build/weights
	mv build/weights/*.safetensors plugins/aortic_root/frame_aortic_root/weights/
	$(BIN)/python -m frame_coronary.training -o build/coronary-weights
	mv build/coronary-weights/*.safetensors plugins/coronary/frame_coronary/weights/
	$(BIN)/python -m frame_lymphatic.training -o build/lymphatic-weights
	mv build/lymphatic-weights/*.safetensors plugins/lymphatic/frame_lymphatic/weights/

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Frame needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@
