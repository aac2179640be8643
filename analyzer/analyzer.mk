ANALYZER_SOURCES := $(wildcard analyzer/*.c analyzer/*/*.c)
ANALYZER_PACKAGES := glib-2.0 libdw libelf libcjson libzstd ncursesw zlib
# Not := : `make deps` and `make clean` must not need the packages.
ANALYZER_FLAGS = -Ianalyzer $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(ANALYZER_PACKAGES)))
# The C++ runtime is only there to demangle C++ names, and libiberty to demangle Rust names.
ANALYZER_LIBRARIES = $(shell $(PKG_CONFIG) --libs $(ANALYZER_PACKAGES)) -lstdc++ -liberty

$(BUILD)/objects/analyzer/%.o: analyzer/%
	@mkdir -p $(@D)
	$(COMPILE) $(ANALYZER_FLAGS) -c $< -o $@

# The HTML report's files are embedded. D3 is version 3, where Debian's libjs-d3 puts it.
D3_SCRIPT ?= /usr/share/javascript/d3/d3.min.js
D3_LICENCE ?= /usr/share/doc/libjs-d3/copyright
PAGE_SCRIPTS := $(wildcard analyzer/page/*.js)
ANALYZER_FLAGS += -DD3_SCRIPT='"$(D3_SCRIPT)"' -DD3_LICENCE='"$(D3_LICENCE)"'

$(BUILD)/objects/analyzer/render/html.c.o: analyzer/page/page.html analyzer/page/page.css $(PAGE_SCRIPTS) \
    $(wildcard $(D3_SCRIPT) $(D3_LICENCE))

.PHONY: lint-page screenshot
lint-page:
	NODE_PATH=/usr/share/nodejs eslint --format unix $(PAGE_SCRIPTS)

screenshot: all samples .venv/installed
	BUILD=$(BUILD) $(PYTHON) tests/e2e/screenshot.py doc/report.png

$(BUILD)/gputrace-report: $(call objects,$(ANALYZER_SOURCES))
	$(LINK) -o $@ $^ $(ANALYZER_LIBRARIES)
