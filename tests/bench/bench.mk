BENCH_PROGRAMS := $(BUILD)/bench/workload

$(BUILD)/bench/libnull_driver.so: tests/bench/null_driver.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) -O2 -g -fPIC -shared -Wl,-soname,$(@F) $< -o $@

$(BUILD)/bench/workload: tests/bench/workload.c $(BUILD)/bench/libnull_driver.so
	$(CC) $(WARNINGS) -O2 -g -fomit-frame-pointer $^ -o $@ -pthread -Wl,-rpath,'$$ORIGIN'

.PHONY: bench
bench: test-programs $(BENCH_PROGRAMS)
	BUILD=$(BUILD) $(PYTHON) tests/bench/bench.py $(SECTIONS)
	$(if $(SECTIONS),,for part in languages page attach; do BUILD=$(BUILD) $(PYTHON) tests/bench/$$part.py || status=1; done; exit $${status:-0})
