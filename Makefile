# make            the shim, the analyzer and the launcher, in build/
# make deps       install the missing Debian packages
# make demo       find a leak in a sample OpenCL program
# make test       unit and end-to-end tests; see doc/development.md for the other targets

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
COMMON := -std=gnu11 -D_GNU_SOURCE -DGPUTRACE_VERSION='"$(VERSION)"' -Iinclude
COMPILE = $(CC) $(COMMON) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all deps clean

# Other goals of this make wait for `deps`, also under -j.
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))
objects = $(patsubst %,$(BUILD)/objects/%.o,$(1))

all: $(BUILD)/libgputrace.so $(BUILD)/gputrace-report $(BUILD)/gputrace

include shim/shim.mk
include analyzer/analyzer.mk
include samples/samples.mk
include tests/tests.mk
-include packaging/packaging.mk

# Beside `demo` or `install`, only what those need; otherwise what the tests need as well.
ONLY_BUILDS := $(if $(filter-out deps all demo install dist,$(MAKECMDGOALS)),,$(filter-out deps,$(MAKECMDGOALS)))
deps:
	@packaging/deps.sh build $(if $(ONLY_BUILDS),,test) $(filter lint bench,$(MAKECMDGOALS))
	$(if $(ONLY_BUILDS),,@$(MAKE) --no-print-directory $(VENV_READY))

clean:
	rm -rf $(BUILD)

# Flags live in these files.
$(shell find $(BUILD)/objects -name '*.o' 2>/dev/null): Makefile shim/shim.mk analyzer/analyzer.mk

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
