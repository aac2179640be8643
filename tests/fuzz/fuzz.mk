# `make fuzz` runs each target for FUZZ_SECONDS; `make test-fuzz` is the short, seeded run.
FUZZ_TARGETS := trace packed arrayfire snapshot suppressions baseline
FUZZ_SECONDS ?= 600
SANITIZED_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
    -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
FUZZ_LIMIT = -max_total_time=$(FUZZ_SECONDS)

$(BUILD)/fuzzer: tests/fuzz/fuzz.c $(LIBRARY_OBJECTS)
	$(COMPILE) $(ANALYZER_FLAGS) -fsanitize=fuzzer $(filter %.c %.o,$^) -o $@ $(ANALYZER_LIBRARIES)

.PHONY: sanitized fuzz test-fuzz fuzz-ready $(FUZZ_TARGETS:%=fuzz-%)
sanitized:
	$(MAKE) CC=clang CFLAGS='$(SANITIZED_CFLAGS)' BUILD=$(SANITIZED) $(SANITIZED)/fuzzer unit-programs

fuzz-ready: all sanitized $(VENV_READY)
	BUILD=$(BUILD) $(PYTHON) tests/fuzz/seeds.py $(SANITIZED)/corpus

$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: fuzz-ready
	FUZZ_TARGET=$* G_DEBUG=fatal-criticals DEBUGINFOD_URLS= $(UNRANDOMISED) $(SANITIZED)/fuzzer $(FUZZ_LIMIT) \
	    -timeout=20 -max_len=16384 -verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix=$(SANITIZED)/$*- $(SANITIZED)/corpus/$*

fuzz: $(FUZZ_TARGETS:%=fuzz-%)

test-fuzz: FUZZ_LIMIT = -seed=1 -runs=1500
test-fuzz: $(FUZZ_TARGETS:%=fuzz-%)
