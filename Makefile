PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: run test test-slow test-processors lint bench install pins

run: $(READY)
	$(BIN)/snakemake --cores 8 $(ARGS)

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadscope $(ARGS)

# The browser, the wheel, the default studies and the paper's miniature.
test-slow: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadscope -m slow $(ARGS)

# The tests of numbers again, as processors without AVX-512, and without AVX2, compute them.
NUMERIC := tests/train/test_step.py tests/train/test_heads.py tests/train/test_algorithms.py tests/figures/test_simulation.py
test-processors: $(READY)
	ATEN_CPU_CAPABILITY=avx2 ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2 $(BIN)/pytest --numprocesses 2 $(NUMERIC)
	ATEN_CPU_CAPABILITY=default ONEDNN_MAX_CPU_ISA=SSE41 MKL_ENABLE_INSTRUCTIONS=SSE4_2 $(BIN)/pytest $(NUMERIC) -k golden

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

bench: $(READY)
	$(BIN)/python -m benchmarks.training $(ARGS)

install: $(READY)

$(READY): pyproject.toml envs/requirements.txt envs/pins.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "moonshape needs Python 3.11 or newer: try make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint envs/pins.txt --editable '.[dev]'
	touch $@

# Record the installed versions. PyTorch picks its own CUDA libraries, which differ by platform.
pins:
	(echo '# The tested versions, from `make pins`.'; \
	 $(BIN)/python -m pip freeze --exclude-editable | grep -viE '^(nvidia-|cuda-|triton)') > envs/pins.txt
