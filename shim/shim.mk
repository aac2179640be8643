# Each row of the table names an API's folder. Its attach.c is only for gputrace-attach.
API_FOLDERS := $(shell sed -n 's|^API(\([a-z0-9_]*\)).*|shim/apis/\1|p' shim/apis/table.def)
API_ATTACH_SOURCES := $(wildcard $(API_FOLDERS:=/attach.c))
API_SOURCES := shim/apis/table.c $(filter-out $(API_ATTACH_SOURCES),$(wildcard $(API_FOLDERS:=/*.c)))
VERSION_SCRIPTS := shim/link/exports.map shim/ranges/versions.map $(wildcard $(API_FOLDERS:=/versions.map))

SHIM_SOURCES := $(API_SOURCES) $(wildcard $(addprefix shim/,ledger/*.c ranges/*.c watchers/*.c)) \
    $(wildcard $(addprefix shim/,link/*.[cS] calls/*.c pools/*.[cS] stack/*.c loaded/*.c record/*.[cS] inject/*.c compat/*.c))
# Vector loads of fields just stored one by one stall the processor.
SHIM_FLAGS := -Ishim -fPIC -fvisibility=hidden -fno-plt -fno-tree-vectorize -fasynchronous-unwind-tables
# Any other model reaches thread-local data through the loader, which may take its lock.
SHIM_FLAGS += -ftls-model=initial-exec

# ZSTD=0 is for cross-builds with no static zstd for the target. Their traces are not compressed.
ifeq ($(ZSTD),0)
SHIM_FLAGS += -DWITHOUT_ZSTD
else
STATIC_ZSTD := -l:libzstd.a
endif

include shim/compat/compat.mk

# On aarch64 a walk finds the entry point's frame through the shim's own frame records.
SHIM_FLAGS += $(if $(filter aarch64,$(MACHINE)),-fno-omit-frame-pointer)

# An entry point's frame is where its caller's stack is read from, so it must outlive the call that it makes.
$(call objects,$(API_FOLDERS:=/api.c) shim/calls/annotations.c): SHIM_FLAGS += -fno-optimize-sibling-calls
# These run before a sanitizer's string functions work, so the compiler must not turn their loops into those.
$(call objects,$(wildcard shim/loaded/*.c) shim/link/hooks.c): SHIM_FLAGS += -fno-builtin

$(BUILD)/objects/shim/%.o: shim/%
	@mkdir -p $(@D)
	$(COMPILE) $(SHIM_FLAGS) -c $< -o $@

# zstd is linked in and hidden: the shim needs libc alone. Lazy binding would use the program's stack.
$(BUILD)/libgputrace.so: $(call objects,$(SHIM_SOURCES)) $(OLD_HOMES) $(VERSION_SCRIPTS)
	$(LINK) -shared -Wl,-soname,libgputrace.so -o $@ $(filter-out %.map,$^) $(STATIC_ZSTD) -Wl,--exclude-libs,ALL,--gc-sections \
	    $(VERSION_SCRIPTS:%=-Wl,--version-script=%) -Wl,-z,now,-z,relro,-z,defs,-z,nodelete,-Bsymbolic-functions,--build-id

# The command writes traces too, with the recorder less the parts that follow a traced process.
RECORDER_SOURCES := $(filter-out %/forks.c %/lifecycle.c %/thread.c,$(wildcard shim/record/*.[cS] shim/ledger/*.c))
COMMAND_SOURCES := $(wildcard shim/cli/*.c)

$(BUILD)/gputrace: $(call objects,$(COMMAND_SOURCES) $(RECORDER_SOURCES))
	$(LINK) -o $@ $^ $(STATIC_ZSTD)

include shim/attach/attach.mk
