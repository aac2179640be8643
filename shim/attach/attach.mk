# gputrace-attach is optional. ATTACH_LACKS names what keeps it from being built.
BPF_CC ?= clang
ATTACH_PACKAGES := libbpf libdw libelf glib-2.0
ATTACH_LACKS := $(strip \
    $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),,x86-64) \
    $(shell $(PKG_CONFIG) --atleast-version=1.0 libbpf 2>/dev/null || echo libbpf) \
    $(shell $(BPF_CC) -print-targets 2>/dev/null | grep -qw bpf || echo clang))

PROBES_OBJECT := $(BUILD)/objects/shim/attach/probes.bpf.o
# The shim's own wrappers give the calls their meaning; shim/attach/ stands in for what they link to.
ATTACH_SOURCES := $(filter-out %.bpf.c,$(wildcard shim/attach/*.[cS])) shim/cli/complain.c $(API_SOURCES) \
    $(API_ATTACH_SOURCES) $(filter-out %/annotations.c %/notebooks.c,$(wildcard shim/calls/*.c shim/inject/*.c)) \
    $(addprefix shim/stack/,managed_merge.c python_lines.c python_string.c) \
    $(filter-out %/clock.c,$(RECORDER_SOURCES))

$(call objects,$(API_ATTACH_SOURCES)): SHIM_FLAGS += $(shell $(PKG_CONFIG) --cflags glib-2.0)
$(BUILD)/objects/shim/attach/%.c.o: SHIM_FLAGS += $(shell $(PKG_CONFIG) --cflags $(ATTACH_PACKAGES))
$(call objects,shim/attach/probes_object.S): SHIM_FLAGS += -DPROBES_OBJECT='"$(PROBES_OBJECT)"'
$(call objects,shim/attach/probes_object.S): $(PROBES_OBJECT)

# -g makes the BTF by which libbpf fits the probes to the running kernel. Debian keeps <asm/types.h> apart.
$(PROBES_OBJECT): shim/attach/probes.bpf.c $(addprefix shim/attach/,records.h python_records.h python.bpf.h)
	@mkdir -p $(@D)
	$(BPF_CC) -target bpf -std=gnu11 -O2 -g -fdebug-compilation-dir=. $(WARNINGS) -Ishim \
	    $(shell $(PKG_CONFIG) --cflags libbpf) -idirafter /usr/include/$(shell $(CC) -print-multiarch) -c $< -o $@

$(BUILD)/gputrace-attach: $(call objects,$(ATTACH_SOURCES))
	$(LINK) -o $@ $^ $(STATIC_ZSTD) $(shell $(PKG_CONFIG) --libs $(ATTACH_PACKAGES))

all: $(if $(ATTACH_LACKS),,$(BUILD)/gputrace-attach)
$(call objects,shim/cli/attach.c): SHIM_FLAGS += -DATTACH_LACKS='"$(ATTACH_LACKS)"'
