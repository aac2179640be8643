ANALYZER_SOURCES := $(wildcard analyzer/*.c analyzer/*/*.c)
ANALYZER_PACKAGES := glib-2.0 libdw libelf libcjson libzstd
# Not := : with `make deps all` the packages arrive after this file is read.
ANALYZER_FLAGS = -Ianalyzer $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(ANALYZER_PACKAGES)))
# The C++ runtime is only there to demangle names.
ANALYZER_LIBRARIES = $(shell $(PKG_CONFIG) --libs $(ANALYZER_PACKAGES)) -lstdc++

$(BUILD)/objects/analyzer/%.o: analyzer/% | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(COMPILE) $(ANALYZER_FLAGS) -c $< -o $@

$(BUILD)/gputrace-report: $(call objects,$(ANALYZER_SOURCES))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ANALYZER_LIBRARIES)
