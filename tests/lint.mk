# `make lint`: formatting, layers, clang-tidy, flake8 and shellcheck. `make format` mends the first.
tracked = $(shell git ls-files --cached --others --exclude-standard $(1))
FORMATTED = $(call tracked,'*.c' '*.h' '*.cpp' '*.cu')
TIDIED = $(filter-out %.bpf.c $(NOT_TIDIED),$(call tracked,'*.c'))
TIDY_FLAGS = $(COMMON) -Ishim $(ANALYZER_FLAGS) -Itests/programs -I$(BUILD) -isystem $(CUDA_INCLUDE) \
    -DATTACH_LACKS='""' -DPLUGIN_NAME=plugin -DRUNTIME_VERSION=13000 -DLIBRARY_MAJOR=13
# The default budget for each function takes more minutes than CI has.
TIDY_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=20000
# These are only compiled against each Python's or JDK's own headers, by their tests.
NOT_TIDIED = $(call tracked,'tests/languages/*.c')
# This one only compiles once its test has copied it into shim/apis/.
NOT_TIDIED += tests/toy_api/toy/api.c

.PHONY: lint lint-format lint-layers lint-tidy lint-scripts format
lint: lint-format lint-layers lint-scripts lint-page lint-tidy

format:
	clang-format -i $(FORMATTED)

lint-format:
	@clang-format --dry-run --Werror $(FORMATTED)

lint-layers:
	@/usr/bin/python3 tests/lint/folder_cycles.py analyzer shim

lint-tidy: all | $(VENV_READY)
	@printf '%s\n' $(TIDIED) | xargs -P "$$(nproc)" -I{} clang-tidy --quiet {} -- $(TIDY_FLAGS) -w -fno-caret-diagnostics $(TIDY_BUDGET)

lint-scripts:
	/usr/bin/python3 -m flake8
	shellcheck $(call tracked,'*.sh' '*.bash') .ci/run
