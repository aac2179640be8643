/* Numbers things by their content. Only a 128-bit hash is kept, so memory follows their count alone. */
#ifndef SHIM_INTERN_H
#define SHIM_INTERN_H

#include <stddef.h>
#include <stdint.h>

struct intern_entry {
    uint64_t hash[2];
    uint32_t id; /* 0 in a new entry, for the caller to set */
};

struct intern_table {
    struct intern_entry *entries;
    size_t capacity, count;
};

/* Returns the entry for these `size` bytes of this `type`, which it adds if need be, or NULL without memory.
 * The entry is good until the next call. */
struct intern_entry *intern(struct intern_table *table, unsigned type, const void *content, size_t size);

#endif
