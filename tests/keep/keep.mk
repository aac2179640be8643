# The programs behind tests/e2e/test_keep*.py and tests/bench/keep.py.
KEEP_PROGRAMS := $(addprefix $(BUILD)/keep/,random_program refold model_state service)

$(BUILD)/keep/random_program: tests/keep/random_program.c $(call objects,$(RECORDER_SOURCES))
	@mkdir -p $(@D)
	$(COMPILE) -Ishim $(filter %.c %.o,$^) -o $@ $(STATIC_ZSTD) -Wl,--wrap=clock_gettime,--wrap=pwrite,--wrap=unlink,--wrap=lstat

$(BUILD)/keep/refold: tests/keep/refold.c $(call objects,$(RECORDER_SOURCES))
	@mkdir -p $(@D)
	$(COMPILE) -Ishim $(filter %.c %.o,$^) -o $@ $(STATIC_ZSTD)

$(BUILD)/keep/model_state: tests/keep/model_state.c $(call objects,$(filter-out analyzer/main.c,$(ANALYZER_SOURCES)))
	@mkdir -p $(@D)
	$(COMPILE) $(ANALYZER_FLAGS) $(filter %.c %.o,$^) -o $@ $(ANALYZER_LIBRARIES)

$(BUILD)/keep/service: tests/keep/service.c $(BUILD)/bench/libnull_driver.so
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) -O2 -g $^ -o $@ -pthread -Wl,-rpath,'$$ORIGIN/../bench'

test-programs: $(KEEP_PROGRAMS)
