# Tests on a real NVIDIA GPU. `gpu-programs` only compiles, and so needs nvcc but no device.

NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
# PyTorch and CuPy are tested if this interpreter has them. It must have pytest.
GPU_PYTHON ?= $(firstword $(wildcard .venv/bin/python) python3)
GPU_PROGRAMS := $(BUILD)/gpu/families_static $(BUILD)/gpu/families_shared
GPU_TOOLKIT = $(dir $(realpath $(shell command -v $(NVCC))))..

.PHONY: test-gpu gpu-programs

gpu-programs: $(GPU_PROGRAMS)

$(BUILD)/gpu/families_%: tests/gpu/families.cu
	@test -n "$(NVCC)" || { echo "NOT BUILT: $@ needs nvcc; put it on PATH or set NVCC" >&2; exit 1; }
	@mkdir -p $(@D)
	$(NVCC) -g -cudart $* -Xcompiler -Wall,-Wextra -Xlinker -rpath=$(GPU_TOOLKIT)/lib64 $< -o $@

# Without a device this fails, so that a run that tested nothing cannot be taken for a pass.
test-gpu:
	@$(GPU_PYTHON) tests/gpu/hardware.py
	$(MAKE) gpu-programs $(BUILD)/libgputrace.so $(BUILD)/gputrace-report
	BUILD=$(BUILD) PATH="$$PATH:$(GPU_TOOLKIT)/bin" $(GPU_PYTHON) -m pytest -v -rs tests/gpu
