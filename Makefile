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

# Idle OpenMP threads would spin on the other worker's core.
test: lint
	OMP_WAIT_POLICY=passive $(BIN)/pytest -n 2 --dist worksteal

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
	$(BIN)/python tools/torch_names.py

# PaConvert pins old releases of other tools, so it gets an environment of its own.
.venv-paconvert/.ready:
	$(PYTHON) -m venv .venv-paconvert
	.venv-paconvert/bin/pip install --quiet paconvert==3.3.1
	touch $@

bench: bench-converter bench-step

.PHONY: bench-step
bench-step: .venv/.ready
	$(BIN)/python benchmarks/training_step.py $(if $(OTHER),--other '$(OTHER)')

.PHONY: bench-ruff
bench-ruff: .venv/.ready
	$(BIN)/python benchmarks/ruff_findings.py --show $(or $(INPUT),$(wildcard examples/*))

# INPUT is a folder of corpus cases.
.PHONY: bench-size
bench-size: .venv/.ready
	$(BIN)/python benchmarks/support_size.py $(INPUT)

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

# Real libraries, at the versions that docs/libraries.md lists. The models come from Hugging Face.
LIBRARIES := .venv-libraries

$(LIBRARIES)/.ready: pyproject.toml tests/libraries/requirements.txt
	rm -rf $(LIBRARIES)
	micromamba create --yes --quiet --prefix $(abspath $(LIBRARIES)) --channel conda-forge \
		python=3.11 pip 'pytorch-cpu=2.13' 'torchvision=0.28=cpu*' 'numpy<2'
	$(LIBRARIES)/bin/pip install --quiet --editable '.[mindspore,onnx]' pytest pytest-xdist \
		-r tests/libraries/requirements.txt
	# PyPI's torchaudio links to CUDA, and its transforms need none of its compiled parts.
	$(LIBRARIES)/bin/pip install --quiet --no-deps torchaudio==2.11.1
	rm $(LIBRARIES)/lib/python3.11/site-packages/torchaudio/lib/*.so
	$(LIBRARIES)/bin/pip install --quiet --no-deps --target $(LIBRARIES)/transformers-4 \
		transformers==4.51.3 'tokenizers==0.21.*' 'huggingface_hub==0.36.*'
	touch $@

.PHONY: test-libraries sweep-libraries bench-libraries
test-libraries: $(LIBRARIES)/.ready
	$(LIBRARIES)/bin/pytest -n 2 -m libraries tests/libraries/test_real.py

sweep-libraries: $(LIBRARIES)/.ready
	$(LIBRARIES)/bin/python tests/libraries/sweeps/sweep.py timm build/sweep-timm
	$(LIBRARIES)/bin/python tests/libraries/sweeps/sweep.py transformers build/sweep-transformers-$(SEED) --seed $(SEED)

bench-libraries: $(LIBRARIES)/.ready
	$(LIBRARIES)/bin/python benchmarks/libraries.py $(if $(INPUT),--input '$(INPUT)')

# PyTorch's results for the rules' samples, which `probe` compares with. Run it after changing a sample.
.PHONY: probe-results test-versions
probe-results: .venv/.ready
	PYTHONPATH=tests $(BIN)/python tests/probe/stored.py

# Each release of MindSpore stands in for another machine. The cases and their judge are not in this repository.
RELEASES ?= 2.10.0 2.9.0 2.8.0
CASES ?= $(wildcard ../shared/bin/parity ../shared/cases)

.PRECIOUS: .venv-ms-%/.ready
.venv-ms-%/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-ms-$*
	.venv-ms-$*/bin/pip install --quiet --editable . torch==2.13.0 mindspore==$* 'numpy<2'
	touch $@

test-versions: $(RELEASES:%=.venv-ms-%/.ready)
	status=0; for release in $(RELEASES); do \
		.venv-ms-$$release/bin/python tools/try_release.py build/release-$$release $(CASES) || status=1; \
	done; exit $$status

.PHONY: bench-verify bench-faults
bench-verify: .venv/.ready
	$(BIN)/python benchmarks/verify_cost.py

bench-faults: .venv/.ready
	$(BIN)/python benchmarks/planted_faults.py $(if $(SEED),--seed $(SEED))
