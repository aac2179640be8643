#include "loaded/bloom.h"

enum {
    PLACE_BITS = 12,
    WORD_BITS = 64,
    /* Most libraries' whole filter comes with the header. */
    WORDS_READ_AT_ONCE = 32,
};

/* Only the table's address is kept, and the seal shows whether that still holds. It fails for a place that
 * another object has taken or that two threads wrote at once, and for a library that has been replaced. */
static struct place {
    uintptr_t table;
    uint64_t seal;
} places[1 << PLACE_BITS];

static struct place *place_of(const struct loaded_object *object)
{
    return &places[stamp_with(0, (uintptr_t)object->dynamic) >> (WORD_BITS - PLACE_BITS)];
}

static uint64_t seal_of(const struct loaded_object *object, uintptr_t table,
                        const struct gnu_hash_header *header)
{
    uint64_t seal = stamp_with(stamp_with(stamp_with(0, object->base), (uintptr_t)object->dynamic), table);

    seal = stamp_with(seal, (uint64_t)header->bucket_count << 32 | header->first_hashed);
    return stamp_with(seal, (uint64_t)header->bloom_words << 32 | header->bloom_shift);
}

void bloom_remember(const struct loaded_object *object, uintptr_t table, const struct gnu_hash_header *header)
{
    struct place *place = place_of(object);

    __atomic_store_n(&place->table, table, __ATOMIC_RELAXED);
    __atomic_store_n(&place->seal, seal_of(object, table, header), __ATOMIC_RELAXED);
}

bool bloom_excludes(const struct loaded_object *object, uint32_t hash)
{
    const struct place *place = place_of(object);
    uintptr_t table = __atomic_load_n(&place->table, __ATOMIC_RELAXED);
    struct {
        struct gnu_hash_header header;
        uint64_t words[WORDS_READ_AT_ONCE];
    } start;
    uint64_t word;

    if (!table || !peek(&start, table, sizeof start) || !start.header.bloom_words ||
        seal_of(object, table, &start.header) != __atomic_load_n(&place->seal, __ATOMIC_RELAXED))
        return false;
    size_t index = hash / WORD_BITS % start.header.bloom_words;
    if (index < WORDS_READ_AT_ONCE)
        word = start.words[index];
    else if (!peek(&word, table + sizeof start.header + index * sizeof word, sizeof word))
        return false;
    /* Each symbol sets two bits of one word. */
    uint32_t second = hash >> start.header.bloom_shift % 32;
    return !(word >> hash % WORD_BITS & word >> second % WORD_BITS & 1);
}
