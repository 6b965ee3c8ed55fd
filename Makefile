PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test bench docs weights

demo: $(INSTALLED)
	$(BIN)/frame run --pipeline aortic_nn --demo -o out/demo --overwrite

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# Every benchmark runs even if one misses a target.
bench: $(INSTALLED)
	@status=0; for name in aortic_real aortic_phantoms aortic_pipelines aortic_speed correspondence; do \
		$(BIN)/python benchmarks/$$name.py || status=1; done; exit $$status

docs: $(INSTALLED)
	$(BIN)/frame list --reference > docs/components.md

weights: $(INSTALLED)
	$(BIN)/python -m frame_aortic_root.training -o build/weights
	mv build/weights/*.safetensors plugins/aortic_root/frame_aortic_root/weights/

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Frame needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
