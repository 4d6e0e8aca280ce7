PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-install lint docs bench bench-converter

.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@

demo: .venv/.ready
	$(BIN)/torch2ms migrate examples/mnist -o build/mnist -- train.py
	@echo "The port now trains on its own, with torch unimportable:"
	cd build/mnist && $(abspath $(BIN))/python -c "import runpy, sys; \
		sys.modules.update(torch=None, torch2ms=None); runpy.run_path('train.py', run_name='__main__')"

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -n 2

test-slow: .venv/.ready
	$(BIN)/pytest -n 2 -m slow

.PHONY: fuzz
fuzz: .venv/.ready
	$(BIN)/python tests/weights/fuzzing.py 20000

.PHONY: test-aliases
test-aliases: .venv/.ready
	$(BIN)/pytest -q -s -m slow tests/rewrite/test_aliasing.py

# PyTorch's own operator samples. The script that runs and judges them is not in this repository.
CONFORMANCE ?= ../shared/bin/conformance
SEED ?= 0

.PHONY: conformance
conformance: .venv/.ready
	$(BIN)/python $(CONFORMANCE) build/conformance --seed $(SEED)

test-install: .venv/.ready
	$(BIN)/python tools/try_install.py

docs: .venv/.ready
	$(BIN)/python tools/reference_pages.py
	$(BIN)/python tools/mindspore_signatures.py

# PaConvert pins old releases of other tools, so it gets an environment of its own.
.venv-paconvert/.ready:
	$(PYTHON) -m venv .venv-paconvert
	.venv-paconvert/bin/pip install --quiet paconvert==3.3.1
	touch $@

bench: bench-converter bench-step

.PHONY: bench-step
bench-step: .venv/.ready
	$(BIN)/python benchmarks/training_step.py $(if $(OTHER),--other '$(OTHER)')

.PHONY: bench-writes
bench-writes: .venv/.ready
	$(BIN)/python benchmarks/writes.py

bench-converter: .venv/.ready .venv-paconvert/.ready
	$(BIN)/python benchmarks/converter.py --paconvert .venv-paconvert/bin/paconvert $(if $(INPUT),--input '$(INPUT)')

# PyPI's torchvision does not import beside the CPU build of PyTorch, so these tests get conda-forge's pair.
VISION := .venv-vision

$(VISION)/.ready: pyproject.toml
	rm -rf $(VISION)
	micromamba create --yes --quiet --prefix $(abspath $(VISION)) --channel conda-forge \
		python=3.11 pip 'pytorch-cpu=2.13' 'torchvision=0.28=cpu*' 'numpy<2'
	$(VISION)/bin/pip install --quiet --editable '.[mindspore]' pytest pytest-xdist
	touch $@

.PHONY: test-vision
test-vision: $(VISION)/.ready
	PYTHONPATH=tests $(VISION)/bin/python tests/vision/stored.py
	$(VISION)/bin/pytest -n 2 tests/vision tests/rules/test_samples.py -k vision

.PHONY: bench-verify bench-faults
bench-verify: .venv/.ready
	$(BIN)/python benchmarks/verify_cost.py

bench-faults: .venv/.ready
	$(BIN)/python benchmarks/planted_faults.py $(if $(SEED),--seed $(SEED))
