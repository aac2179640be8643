# Each sample is built twice: as it is, and with its fault mended, as NAME_fixed.
twins = $(foreach name,$(1),$(BUILD)/samples/$(name) $(BUILD)/samples/$(name)_fixed)
SAMPLES := $(call twins,decode shared_cache training instances many_devices)
SAMPLE_LIBRARIES := -lOpenCL

define BUILD_SAMPLE
@mkdir -p $(@D)
$(CC) -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -O1 -g $(1) $< -o $@ -pthread $(SAMPLE_LIBRARIES)
endef

$(BUILD)/samples/%: samples/%.c samples/opencl_setup.h
	$(call BUILD_SAMPLE)

$(BUILD)/samples/%_fixed: samples/%.c samples/opencl_setup.h
	$(call BUILD_SAMPLE,-DFIXED)

$(call twins,many_devices): $(BUILD)/sim/runtime/libcudart.so.13 $(BUILD)/sim/libcuda.so.1
$(call twins,many_devices): SAMPLE_LIBRARIES = -isystem $(CUDA_INCLUDE) $(BUILD)/sim/runtime/libcudart.so.13 \
    -Wl,-rpath,'$$ORIGIN/../sim/runtime'

.PHONY: samples demo demo-pytorch
samples: $(SAMPLES)

# The first report must fail, with status 1, and the second pass.
demo: all $(call twins,decode)
	@echo; echo "== samples/decode.c, which leaks"
	GPUTRACE_OUTPUT=$(BUILD)/demo.bin LD_PRELOAD=$(abspath $(BUILD))/libgputrace.so $(BUILD)/samples/decode
	@$(BUILD)/gputrace-report leaks $(BUILD)/demo.bin; test $$? = 1
	@echo; echo "== its fixed twin"
	GPUTRACE_OUTPUT=$(BUILD)/demo-fixed.bin LD_PRELOAD=$(abspath $(BUILD))/libgputrace.so $(BUILD)/samples/decode_fixed
	@$(BUILD)/gputrace-report leaks $(BUILD)/demo-fixed.bin

# The real wheel of PyTorch runs on the simulated device. The check must fail, with status 1.
demo-pytorch: all rig
	@$(BUILD)/sim/run $(BUILD)/gputrace run -o $(BUILD)/demo-pytorch.bin --check -- python samples/evaluate.py; test $$? = 1
