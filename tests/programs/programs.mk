PROGRAMS_BUILD := $(BUILD)/programs
PROGRAM_HEADERS := tests/programs/programs.mk $(wildcard tests/programs/*.h) include/gputrace.h
PROGRAM_FLAGS = -D_GNU_SOURCE $(WARNINGS) -O2 -g -fno-optimize-sibling-calls -Iinclude -isystem $(CUDA_INCLUDE) -pthread
programs = $(addprefix $(PROGRAMS_BUILD)/,$(1))

COUNTER_DRIVER := $(call programs,libcounter_driver.so)
ON_COUNTER_DRIVER := $(call programs,processes threads call_graph exceptions libplugin_first.so libplugin_other.so \
    processes_asan processes_tsan call_graph_clang libwaiting_plugin.so cycle_counter unusual_stacks)
TEST_PROGRAMS := $(COUNTER_DRIVER) $(ON_COUNTER_DRIVER) $(call programs,loading loader_locks libslow_paths.so patterns opencl_cases viennacl \
    filtered libother_hook.so liblazy_opencl.so libhostile_system.so real_runtime_shared real_runtime_static)

$(TEST_PROGRAMS): | $(VENV_READY)
$(ON_COUNTER_DRIVER): | $(COUNTER_DRIVER)
$(ON_COUNTER_DRIVER): private PROGRAM_LIBRARIES = $(COUNTER_DRIVER) -Wl,-rpath,'$$ORIGIN'
$(call programs,busy_frame_register): $(COUNTER_DRIVER)
$(call programs,busy_frame_register): private PROGRAM_LIBRARIES = -fomit-frame-pointer $(COUNTER_DRIVER) -Wl,-rpath,'$$ORIGIN'
$(call programs,patterns): | $(SIM_DRIVER)
$(call programs,patterns): private PROGRAM_LIBRARIES = $(SIM_DRIVER)
$(call programs,opencl_cases viennacl liblazy_opencl.so): PROGRAM_LIBRARIES = -lOpenCL
$(call programs,real_runtime_shared): PROGRAM_LIBRARIES = $(VENV)/cuda/lib/libcudart.so.13 -Wl,-rpath,$(abspath $(VENV))/cuda/lib
$(call programs,real_runtime_static): PROGRAM_LIBRARIES = $(VENV)/cuda/lib/libcudart_static.a -lstdc++

define BUILD_PROGRAM
@mkdir -p $(@D)
$(1) $(PROGRAM_FLAGS) $(2) $< -o $@ $(PROGRAM_LIBRARIES)
endef

$(PROGRAMS_BUILD)/%: tests/programs/%.c $(PROGRAM_HEADERS)
	$(call BUILD_PROGRAM,$(CC))
$(PROGRAMS_BUILD)/%: tests/programs/%.cpp
	$(call BUILD_PROGRAM,$(CXX),$(if $(findstring viennacl,$@),-O0 -g1))
$(PROGRAMS_BUILD)/lib%.so: tests/programs/%.c
	$(call BUILD_PROGRAM,$(CC),-fPIC -shared -Xlinker -soname=$(@F))
$(PROGRAMS_BUILD)/libplugin_%.so: tests/programs/plugin.c $(PROGRAM_HEADERS)
	$(call BUILD_PROGRAM,$(CC),-fPIC -shared -DPLUGIN_NAME=plugin_$*)
$(PROGRAMS_BUILD)/%_asan: tests/programs/%.c $(PROGRAM_HEADERS)
	$(call BUILD_PROGRAM,$(CC),-fsanitize=address)
$(PROGRAMS_BUILD)/%_tsan: tests/programs/%.c $(PROGRAM_HEADERS)
	$(call BUILD_PROGRAM,$(CC),-fsanitize=thread)
$(PROGRAMS_BUILD)/%_clang: tests/programs/%.c $(PROGRAM_HEADERS)
	$(call BUILD_PROGRAM,clang,-fno-omit-frame-pointer)
$(PROGRAMS_BUILD)/real_runtime_%: tests/programs/real_runtime.c
	$(call BUILD_PROGRAM,$(CC))

include tests/keep/keep.mk
