# The Vulkan tests' programs. They run on lavapipe, Mesa's driver for the CPU.
VULKAN_BUILD := $(BUILD)/vulkan
VULKAN_PROGRAMS := $(addprefix $(VULKAN_BUILD)/,cases cases_linked libcard_layer.so)
# Vulkan's structures are filled in by name, and the rest of each is meant to be zero.
VULKAN_FLAGS = -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -Wno-missing-field-initializers -g -pthread

$(VULKAN_BUILD)/cases $(VULKAN_BUILD)/cases_linked: tests/vulkan/cases.c $(wildcard tests/vulkan/*.h)
	@mkdir -p $(@D)
	$(CC) $(VULKAN_FLAGS) $< -o $@ $(if $(findstring linked,$(@F)),-DLINKED -lvulkan)

$(VULKAN_BUILD)/libcard_layer.so: tests/vulkan/card_layer.c
	@mkdir -p $(@D)
	$(CC) $(VULKAN_FLAGS) -fPIC -shared $< -o $@

$(BUILD)/bench/vulkan_calls: tests/bench/vulkan_calls.c $(BUILD)/bench/libnull_driver.so $(BUILD)/bench/libnull_vulkan.so
	$(CC) $(VULKAN_FLAGS) -O2 $^ -o $@ -Wl,-rpath,'$$ORIGIN'

$(BUILD)/bench/libnull_vulkan.so: tests/bench/null_vulkan.c
	@mkdir -p $(@D)
	$(CC) $(VULKAN_FLAGS) -O2 -fPIC -shared -Wl,-soname,$(@F),-Bsymbolic $< -o $@

.PHONY: test-vulkan-abi
test-vulkan-abi:
	$(CXX) -std=c++17 $(WARNINGS) -Ishim -Iinclude -fsyntax-only tests/abi/vulkan_abi.cpp

test-abi: test-vulkan-abi
test-programs: $(VULKAN_PROGRAMS)
bench: $(BUILD)/bench/vulkan_calls

$(VENV)/vulkan/installed: tests/vulkan/requirements.txt | $(VENV_READY)
	rm -rf $(@D)
	$(VENV)/bin/pip install -q --no-deps --target $(@D)/site-packages -r $<
	touch $@

test-e2e: $(VENV)/vulkan/installed
