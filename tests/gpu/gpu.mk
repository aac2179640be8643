# The kit of tests for a real NVIDIA GPU. See doc/gpu-kit.md.

GPU_KIT := $(BUILD)/gpu-kit
GPU_RESULTS ?= $(BUILD)/gpu-results
NVCC ?= nvcc
# Compiling needs no device, so a machine that has only nvcc can still show that the kit's programs build.
GPU_PROGRAMS := $(patsubst tests/gpu/programs/%.cu,$(BUILD)/gpu/%.o,$(wildcard tests/gpu/programs/*.cu))

.PHONY: gpu-kit gpu-programs test-gpu test-kit

gpu-kit: all
	@packaging/gpu-kit.sh "$(BUILD)" "$(GPU_KIT)"

# Without a device this fails, so that a run that tested nothing cannot be taken for a pass.
test-gpu: gpu-kit
	$(GPU_KIT)/run $(GPU_RESULTS)

test-kit: gpu-kit $(SIM_TARGETS)
	$(MAKE) --no-print-directory rig-frameworks
	BUILD=$(BUILD) $(PYTHON) -m pytest $(PYTEST_FLAGS) $(wildcard tests/gpu/test_*.py)

gpu-programs: $(GPU_PROGRAMS)

$(BUILD)/gpu/%.o: tests/gpu/programs/%.cu $(wildcard tests/gpu/programs/*.h)
	@mkdir -p $(@D)
	$(NVCC) -Xcompiler -Wall,-Wextra$(if $(WERROR), -Xcompiler -Werror) -c $< -o $@
