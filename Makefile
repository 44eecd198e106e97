PYTHON ?= python3
BIN := .venv/bin
STUBS := ppdm/common/v1
PROTOC = .venv-stubs/bin/python -m grpc_tools.protoc -I proto \
	--python_out=$(1) --pyi_out=$(1) --grpc_python_out=$(1) proto/$(STUBS)/*.proto

.PHONY: demo test soak lower-bounds lint bench bytecode stubs check-stubs

demo: .venv/installed
	$(BIN)/ppdm demo

# Tests of real processes often wait, so four workers suit two cores too.
test: bytecode
	$(BIN)/pytest -q -n 4 --dist worksteal $(PYTEST_FLAGS)

soak: bytecode
	$(BIN)/pytest -q -n 4 --dist worksteal -m soak

# The demo, on the oldest version of each dependency that pyproject.toml allows.
lower-bounds:
	rm -rf build/lower-bounds && $(PYTHON) -m venv build/lower-bounds
	build/lower-bounds/bin/pip install -q uv
	build/lower-bounds/bin/uv pip install -q --python build/lower-bounds --resolution lowest-direct .
	cd build/lower-bounds && bin/ppdm demo

lint: .venv/installed check-stubs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: bytecode
	$(BIN)/python -m benchmarks $(ONLY)

# As an ordinary install has it. Under PYTHONDONTWRITEBYTECODE, each process would compile anew.
bytecode: .venv/installed
	$(BIN)/python -m compileall -q ppdm

stubs: .venv-stubs/installed
	$(call PROTOC,.)

check-stubs: .venv-stubs/installed
	rm -rf build/stubs && mkdir -p build/stubs
	$(call PROTOC,build/stubs)
	diff -r -x __init__.py -x __pycache__ build/stubs/$(STUBS) $(STUBS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

# Stubs demand at least their generator's grpcio and protobuf, so an old one writes them.
.venv-stubs/installed:
	$(PYTHON) -m venv .venv-stubs
	.venv-stubs/bin/pip install -q grpcio-tools==1.71.0
	touch $@
