/* Rules an object out of a search for a symbol with a single checked read, by the Bloom filter at the start
 * of its GNU hash table. A full lookup takes six, and a process can have hundreds of libraries. */
#ifndef SHIM_BLOOM_H
#define SHIM_BLOOM_H

#include "loaded/objects.h"

struct gnu_hash_header {
    uint32_t bucket_count, first_hashed, bloom_words, bloom_shift;
};

/* Remembers that the object's GNU hash table is at `table`, and begins with `header`. */
void bloom_remember(const struct loaded_object *object, uintptr_t table,
                    const struct gnu_hash_header *header);

/* Returns true only if the object's table is remembered, and has no symbol with this hash. */
bool bloom_excludes(const struct loaded_object *object, uint32_t hash);

#endif
