/* Reads objects' symbol tables directly. Unlike dlsym this takes no lock, leaves dlerror alone, sees
 * libraries loaded RTLD_LOCAL, and works before any sanitizer or allocator has started. */
#ifndef SHIM_SYMBOLS_H
#define SHIM_SYMBOLS_H

#include "loaded/objects.h"

/* What an object's dynamic section says: addresses, which are 0 for a table that it lacks, and sizes. */
struct dynamic_tables {
    uintptr_t symbols, strings, gnu_hash, old_hash;
    uintptr_t versions, version_definitions;
    uintptr_t call_relocations, data_relocations;
    size_t string_bytes, call_relocation_bytes, data_relocation_bytes;
    size_t relative_count; /* of the data relocations that name no symbol, which come first */
};

/* Returns whether two strings are equal. A sanitizer intercepts strcmp, and calls dlsym before that works. */
static inline bool same_text(const char *left, const char *right)
{
    while (*left && *left == *right)
        left++, right++;
    return *left == *right;
}

/* Fills `tables`. Returns false if the object has no symbols, or has gone. */
bool object_tables(const struct loaded_object *object, struct dynamic_tables *tables);

/* Returns the object's definition of `name` in `version` (or without versions), or with NULL its default one;
 * NULL if there is none. The definition can only be read while the object is loaded. */
const ElfW(Sym) *object_find(const struct loaded_object *object, const char *name, const char *version);

/* Returns the address of the object's default definition of `name`, or NULL. */
void *object_address_of(const struct loaded_object *object, const char *name);

/* Does the same for its definition in `version`, as object_find() chooses that. */
void *object_versioned_address_of(const struct loaded_object *object, const char *name, const char *version);

/* Returns whether the object's default definition of `name` is a variable. */
bool object_has_variable(const struct loaded_object *object, const char *name);

/* Returns the number of the version under which the object defines `name`, or 0 if it does not define it. */
unsigned object_version_of(const struct loaded_object *object, const char *name);

/* Copies the name of the version with this number into `name`. Returns false if the number names none. */
bool object_version_name(const struct loaded_object *object, unsigned number, char *name, size_t size);

/* Returns the first definition in an object loaded after the shim, or NULL. */
void *find_after_shim(const char *name, const char *version);

/* Returns the first definition in any object but the shim, or NULL. */
void *find_anywhere(const char *name);

/* Is find_anywhere() for a name that is usually missing. `*missed_at` starts as 0, and spares the search
 * until the list of objects changes. */
void *find_if_new(uint64_t *missed_at, const char *name);

/* Is find_after_shim() for what libc defines, and remembers the answer in `*cache`. */
void *find_in_libc(void **cache, const char *name);

#endif
