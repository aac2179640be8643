# The simulated HIP runtime and its client. See tests/sim/README.md.
SIM_HIP := $(SIM_BUILD)/hip/libamdhip64.so.7
SIM_HIP_OBJECTS := $(patsubst $(SIM_SOURCE)/%.c,$(SIM_BUILD)/objects/%.o,$(wildcard $(SIM_SOURCE)/hip/*.c))
SIM_HIP_VERSIONS := $(SIM_SOURCE)/hip/versions.map
# Copies under the names that wheels give them, and one under a name that says nothing.
SIM_HIP_COPIES := $(addprefix $(SIM_BUILD)/hip/copies/,libamdhip64-1a2b3c4d.so.7 libamdhip64-5e6f7a8b.so.7 libbundled.so)

SIM_TARGETS += $(SIM_HIP) $(SIM_BUILD)/hip/libamdhip64.so $(SIM_HIP_COPIES) $(SIM_BUILD)/bin/hip_families

$(SIM_BUILD)/objects/hip/%.o: $(SIM_SOURCE)/hip/%.c $(SIM_HEADERS) | $(VENV_READY)
	@mkdir -p $(@D)
	$(SIM_CC) $(SIM_LIBRARY_FLAGS) -c $< -o $@

$(SIM_HIP) $(SIM_HIP_COPIES): $(SIM_HIP_OBJECTS) $(SIM_DRIVER_OBJECTS) $(SIM_HIP_VERSIONS)
	@mkdir -p $(@D)
	$(SIM_CC) -shared -Wl,-soname,$(@F),--version-script,$(SIM_HIP_VERSIONS),-z,nodelete $(filter %.o,$^) -o $@

$(SIM_BUILD)/hip/libamdhip64.so: | $(SIM_HIP)
	ln -sf $(notdir $(SIM_HIP)) $@

$(SIM_BUILD)/bin/hip_families: $(SIM_SOURCE)/clients/hip_families.c $(SIM_HIP) $(SIM_HEADERS)
	@mkdir -p $(@D)
	$(SIM_CC) -g -fno-optimize-sibling-calls $< $(SIM_HIP) -Wl,-rpath,'$$ORIGIN/../hip' -o $@
