# make install, uninstall and dist. See doc/install.md.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
DIST ?= $(BUILD)/dist

# Through the environment, since a path may hold spaces or quotes.
install uninstall dist: export GPUTRACE_BUILD = $(BUILD)
install uninstall dist: export GPUTRACE_VERSION = $(VERSION)
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export LIBDIR := $(LIBDIR)

.PHONY: install uninstall dist mention-attach test-old-glibc
mention-attach:
ifneq ($(filter x86-64,$(ATTACH_LACKS)),)
	@echo "\`gputrace attach\` is left out: it works only on x86-64." >&2
else ifneq ($(ATTACH_LACKS),)
	@echo "\`gputrace attach\` is left out, for want of: $(ATTACH_LACKS). On Debian, install libbpf-dev and clang." >&2
endif

install: all mention-attach
	@packaging/install.sh install

uninstall:
	@packaging/install.sh uninstall

dist: all mention-attach
	@packaging/dist.sh "$(DIST)"

# Not part of `make test`: Debian has no package of an older glibc.
test-old-glibc: all $(VENV_READY)
	BUILD=$(BUILD) $(PYTHON) -m pytest tests/e2e/old_glibc.py

include packaging/wheel/wheel.mk
