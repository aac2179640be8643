/* Reads the loader's tables directly. Unlike dlsym this leaves dlerror alone, sees libraries loaded
 * RTLD_LOCAL, and works before any sanitizer or allocator has started. */
#ifndef SHIM_ELF_SYMBOL_H
#define SHIM_ELF_SYMBOL_H

#include <link.h>
#include <stdbool.h>

struct loaded_object {
    uintptr_t base;
    const ElfW(Dyn) *dynamic;
    const char *name;
};

/* Not strcmp: a sanitizer intercepts that, and calls dlsym before its interceptors work. */
static inline bool same_text(const char *left, const char *right)
{
    while (*left && *left == *right)
        left++, right++;
    return *left == *right;
}

uintptr_t object_dynamic_value(const struct loaded_object *object, long tag);
const void *object_dynamic_pointer(const struct loaded_object *object, long tag);

/* The object's definition of `name` in `version` (or without versions), or with NULL its default one. */
const ElfW(Sym) *object_find(const struct loaded_object *object, const char *name, const char *version);
void *object_address_of(const struct loaded_object *object, const char *name);

bool info_contains(const struct dl_phdr_info *info, uintptr_t address);
struct loaded_object info_object(const struct dl_phdr_info *info);
bool object_containing(const void *address, struct loaded_object *object);
bool is_shim_address(uintptr_t address);

/* The first definition in an object loaded after the shim. */
void *find_after_shim(const char *name, const char *version);
/* The first definition in any object but the shim. */
void *find_anywhere(const char *name);
/* find_after_shim() for what libc defines; takes no lock and calls nothing. Remembers in `*cache`. */
void *find_in_libc(void **cache, const char *name);
bool loaded_before_shim(const struct loaded_object *object);

#endif
