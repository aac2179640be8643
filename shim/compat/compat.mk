# glibc 2.32 and 2.34 moved these functions into libc.so.6 under new versions. Linking against empty stand-ins
# for their old homes asks for them as an old program does, which every glibc answers. A .symver alone would
# name libc.so.6 as their home, and loaders before 2.30 hold that against it.
MOVED_FROM_libdl.so.2 := dlopen
MOVED_FROM_libpthread.so.0 := $(addprefix pthread_,attr_getstack create detach getattr_np getspecific \
    key_create mutex_trylock setspecific sigmask)
OLD_HOMES := $(BUILD)/objects/compat/libdl.so.2 $(BUILD)/objects/compat/libpthread.so.0
OLD_VERSIONS_x86_64 := GLIBC_2.2.5 { global: *; };
OLD_VERSIONS_aarch64 := GLIBC_2.17 { global: *; };
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

$(OLD_HOMES): shim/compat/compat.mk
	@mkdir -p $(@D)
	@echo '$(OLD_VERSIONS_$(MACHINE))' >$@.map
	printf 'void %s(void) {}\n' $(MOVED_FROM_$(@F)) | \
	    $(CC) -x c - -shared -fPIC -nostdlib -Wl,-soname,$(@F),--version-script=$@.map -o $@
