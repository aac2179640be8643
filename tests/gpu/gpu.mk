# The kit of tests for a real NVIDIA GPU. See doc/gpu-kit.md.

GPU_KIT := $(BUILD)/gpu-kit
GPU_RESULTS ?= $(BUILD)/gpu-results

.PHONY: gpu-kit test-gpu

gpu-kit: all
	@packaging/gpu-kit.sh "$(BUILD)" "$(GPU_KIT)"

# Without a device this fails, so that a run that tested nothing cannot be taken for a pass.
test-gpu: gpu-kit
	$(GPU_KIT)/run $(GPU_RESULTS)

# The lines of .ci/run that compile with nvcc, where there is one, ask for this.
.PHONY: gpu-programs
gpu-programs: gpu-kit
