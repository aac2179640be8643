# Unit tests run under AddressSanitizer and UBSan, and the ring's under ThreadSanitizer too. They share the
# fuzzers' build of the analyzer.
SANITIZED := $(BUILD)/sanitized
UNIT_TESTS := $(addprefix $(BUILD)/,test_codec test_passes test_ring test_routes test_text test_write)
LIBRARY_OBJECTS = $(call objects,$(filter-out analyzer/main.c,$(ANALYZER_SOURCES)))
# GLib's own allocator would hide blocks from the sanitizers, whose shadow memory collides with the widest address randomisation.
UNRANDOMISED := G_SLICE=always-malloc setarch -R

$(BUILD)/test_%: tests/unit/test_%.c $(call objects,shim/record/ring.c) $(LIBRARY_OBJECTS)
	$(COMPILE) $(ANALYZER_FLAGS) -Ishim $(filter %.c %.o,$^) -o $@ $(ANALYZER_LIBRARIES) -lcmocka

$(BUILD)/test_codec: $(call objects,shim/record/encode.c)

$(BUILD)/test_passes: $(call objects,shim/pools/passes.c)

$(BUILD)/test_write: $(call objects,shim/record/write.c)

$(BUILD)/unit/test_ring_threads: tests/unit/test_ring.c shim/record/ring.c shim/record/ring.h
	@mkdir -p $(@D)
	$(CC) $(COMMON) $(WARNINGS) -Ishim -O1 -g -fsanitize=thread $(filter %.c,$^) -o $@ -lcmocka

.PHONY: unit-programs test-abi test-model
unit-programs: $(UNIT_TESTS)

test-unit: sanitized $(BUILD)/unit/test_ring_threads test-abi test-model
	for test in $(UNIT_TESTS:$(BUILD)/%=$(SANITIZED)/%) $(BUILD)/unit/test_ring_threads; do $(UNRANDOMISED) $$test || exit; done

test-abi: | $(VENV_READY)
	$(CXX) -std=c++17 $(WARNINGS) -Ishim -isystem $(CUDA_INCLUDE) -fsyntax-only tests/abi/cuda_abi.cpp
	$(CXX) -std=gnu++17 $(WARNINGS) -Ishim -fsyntax-only tests/abi/hip_abi.cpp
	$(CC) $(WARNINGS) -Ishim -fsyntax-only tests/abi/opencl_abi.c

# The broken protocols show that the model's assertions can fail.
CHECK_MODEL = spin $(1) -a $(abspath tests/model/ring.pml) && $(CC) -O1 -DSAFETY -w pan.c -o pan && ./pan -m100000 > result
test-model:
	@mkdir -p $(BUILD)/model
	cd $(BUILD)/model && $(call CHECK_MODEL,-DPLAIN_COMMIT) && grep 'assertion violated' result
	cd $(BUILD)/model && $(call CHECK_MODEL,-DANY_HOLE) && grep 'assertion violated' result
	cd $(BUILD)/model && $(call CHECK_MODEL) && grep -e 'errors: 0' result && ! grep -e 'not completed' -e 'too small' result
