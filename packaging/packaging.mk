# make install, uninstall and dist. See doc/install.md.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
DIST ?= $(BUILD)/dist

# Through the environment, since a path may hold spaces or quotes.
install uninstall dist: export GPUTRACE_BUILD = $(BUILD)
install uninstall dist: export GPUTRACE_VERSION = $(VERSION)
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export LIBDIR := $(LIBDIR)

.PHONY: install uninstall dist test-old-glibc
install: all
	@packaging/install.sh install

uninstall:
	@packaging/install.sh uninstall

dist: all
	@packaging/dist.sh "$(DIST)"

# Not part of `make test`: Debian has no package of an older glibc.
test-old-glibc: all $(VENV_READY)
	BUILD=$(BUILD) $(PYTHON) -m pytest tests/e2e/old_glibc.py
