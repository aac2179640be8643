#include "record/intern.h"

#include <sys/mman.h>

#include "gputrace/format.h"
#include "record/side_stack.h"

static struct intern_entry *find(const struct intern_table *table, uint64_t low, uint64_t high)
{
    for (size_t at = low;; at++) {
        struct intern_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->hash[1] || (entry->hash[0] == low && entry->hash[1] == high))
            return entry;
    }
}

static bool grow(struct intern_table *table)
{
    struct intern_table old = *table;

    table->capacity = old.capacity ? old.capacity * 2 : 1024;
    table->entries = map_pages(table->capacity * sizeof *table->entries);
    if (!table->entries) {
        *table = old;
        return false;
    }
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].hash[1])
            *find(table, old.entries[i].hash[0], old.entries[i].hash[1]) = old.entries[i];
    if (old.entries)
        munmap(old.entries, old.capacity * sizeof *old.entries);
    return true;
}

struct intern_entry *intern(struct intern_table *table, unsigned type, const void *content, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(content, size, type);

    if (table->count >= table->capacity / 2 && !grow(table))
        return NULL;
    /* An empty entry is told by its zero. */
    hash.high64 |= 1;
    struct intern_entry *entry = find(table, hash.low64, hash.high64);
    table->count += !entry->hash[1];
    entry->hash[0] = hash.low64;
    entry->hash[1] = hash.high64;
    return entry;
}
