# The simulated CUDA driver and runtime, and their clients. See tests/sim/README.md.
# The including Makefile sets BUILD, CC, CFLAGS, WARNINGS and CUDA_INCLUDE.

SIM_SOURCE := tests/sim
SIM_BUILD := $(BUILD)/sim
SIM_HEADERS := $(wildcard $(SIM_SOURCE)/*.h $(SIM_SOURCE)/*/*.h $(SIM_SOURCE)/*/*.def) $(SIM_SOURCE)/sim.mk
SIM_CC = $(CC) -std=gnu11 -D_GNU_SOURCE $(CFLAGS) $(WARNINGS) -isystem $(CUDA_INCLUDE) -pthread
SIM_LIBRARY_FLAGS := -fPIC -fvisibility=hidden

SIM_DRIVER := $(SIM_BUILD)/libcuda.so.1
SIM_DRIVER_OBJECTS := $(patsubst $(SIM_SOURCE)/%.c,$(SIM_BUILD)/objects/%.o,$(wildcard $(SIM_SOURCE)/driver/*.c))
SIM_RUNTIME_SOURCES := $(wildcard $(SIM_SOURCE)/runtime/*.c)
SIM_RUNTIME_OBJECTS := $(SIM_RUNTIME_SOURCES:$(SIM_SOURCE)/%.c=$(SIM_BUILD)/objects/%.o)
SIM_STATIC_RUNTIME := $(SIM_BUILD)/runtime/libcudart_static.a
SIM_DRIVER_CLIENT := $(wildcard $(SIM_SOURCE)/clients/driver_*.c) $(SIM_SOURCE)/clients/family.c
SIM_RUNTIME_CLIENT := $(SIM_SOURCE)/clients/runtime_families.c $(SIM_SOURCE)/clients/family.c

SIM_TARGETS := $(SIM_DRIVER) $(SIM_BUILD)/libcuda.so $(SIM_STATIC_RUNTIME) $(SIM_BUILD)/nvml/libnvidia-ml.so.1 \
	$(SIM_BUILD)/runtime/libcudart.so.12 $(SIM_BUILD)/runtime/libcudart.so.13 \
	$(addprefix $(SIM_BUILD)/bin/,driver_families driver_families_unlinked room \
		runtime_families runtime_families_12 runtime_families_ptsz runtime_families_static)

$(SIM_BUILD)/objects/driver/%.o: $(SIM_SOURCE)/driver/%.c $(SIM_HEADERS)
	@mkdir -p $(@D)
	$(SIM_CC) $(SIM_LIBRARY_FLAGS) -c $< -o $@

# -Bsymbolic: otherwise cuGetProcAddress would hand out a preloaded tracer's own exports.
# nodelete: the ledger must outlast a client's dlclose.
$(SIM_DRIVER): $(SIM_DRIVER_OBJECTS)
	$(SIM_CC) -shared -Wl,-soname,$(@F),-Bsymbolic,-z,nodelete $^ -o $@

$(SIM_BUILD)/libcuda.so: | $(SIM_DRIVER)
	ln -sf libcuda.so.1 $@

# It has a folder of its own, so that a test chooses whether NVML is there.
$(SIM_BUILD)/nvml/libnvidia-ml.so.1: $(SIM_SOURCE)/nvml/nvml.c $(SIM_DRIVER) $(SIM_HEADERS)
	@mkdir -p $(@D)
	$(SIM_CC) $(SIM_LIBRARY_FLAGS) -shared -Wl,-soname,$(@F) $< $(SIM_DRIVER) -o $@

# --default-symver versions every symbol with the soname, as NVIDIA's runtime does.
$(SIM_BUILD)/runtime/libcudart.so.%: $(SIM_RUNTIME_SOURCES) $(SIM_HEADERS)
	@mkdir -p $(@D)
	$(SIM_CC) $(SIM_LIBRARY_FLAGS) -DRUNTIME_VERSION=$*000 -shared -Wl,-soname,$(@F),--default-symver \
		$(SIM_RUNTIME_SOURCES) -ldl -o $@

$(SIM_BUILD)/objects/runtime/%.o: $(SIM_SOURCE)/runtime/%.c $(SIM_HEADERS)
	@mkdir -p $(@D)
	$(SIM_CC) $(SIM_LIBRARY_FLAGS) -DRUNTIME_VERSION=13000 -DRUNTIME_IS_STATIC -c $< -o $@

$(SIM_STATIC_RUNTIME): $(SIM_RUNTIME_OBJECTS)
	@mkdir -p $(@D)
	$(AR) rcs $@ $^

# A client finds its runtime by itself, and the driver through LD_LIBRARY_PATH like any other program.
define SIM_LINK_CLIENT
@mkdir -p $(@D)
$(SIM_CC) -g $(1) $(filter-out $(SIM_HEADERS),$^) -Wl,-rpath,'$$ORIGIN/../runtime' -ldl -o $@
endef

$(SIM_BUILD)/bin/driver_families: $(SIM_DRIVER_CLIENT) $(SIM_DRIVER) $(SIM_HEADERS)
	$(call SIM_LINK_CLIENT)

$(SIM_BUILD)/bin/driver_families_unlinked: $(SIM_DRIVER_CLIENT) $(SIM_HEADERS)
	$(call SIM_LINK_CLIENT,-DDRIVER_IS_NOT_LINKED)

$(SIM_BUILD)/bin/room: $(SIM_SOURCE)/clients/room.c $(SIM_DRIVER) $(SIM_HEADERS)
	$(call SIM_LINK_CLIENT)

$(SIM_BUILD)/bin/runtime_families: $(SIM_RUNTIME_CLIENT) $(SIM_BUILD)/runtime/libcudart.so.13 $(SIM_HEADERS)
	$(call SIM_LINK_CLIENT)

$(SIM_BUILD)/bin/runtime_families_12: $(SIM_RUNTIME_CLIENT) $(SIM_BUILD)/runtime/libcudart.so.12 $(SIM_HEADERS)
	$(call SIM_LINK_CLIENT)

$(SIM_BUILD)/bin/runtime_families_ptsz: $(SIM_RUNTIME_CLIENT) $(SIM_BUILD)/runtime/libcudart.so.13 $(SIM_HEADERS)
	$(call SIM_LINK_CLIENT,-DCUDA_API_PER_THREAD_DEFAULT_STREAM)

$(SIM_BUILD)/bin/runtime_families_static: $(SIM_RUNTIME_CLIENT) $(SIM_STATIC_RUNTIME) $(SIM_HEADERS)
	$(call SIM_LINK_CLIENT)

include $(SIM_SOURCE)/hip/hip.mk
