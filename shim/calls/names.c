#include "calls/names.h"

#include <string.h>

#include "record/definitions.h"
#include "record/side_stack.h"

enum {
    HASH_BITS = 40,
    RECENT_NAMES = 4096,
};

struct naming {
    struct recorder *recorder;
    enum record_type type; /* RECORD_TEXT or RECORD_HEAP */
    const char *text;
    uint64_t id;
};

static void define_name(void *argument)
{
    struct naming *naming = argument;

    if (naming->type == RECORD_HEAP)
        naming->id = define_heap(naming->recorder, naming->text, 0);
    else
        naming->id = define_text(naming->recorder, naming->text);
}

/* Pools and ranges repeat their names, so each id is remembered in one word with the name's hash. The hash
 * covers the recorder's address, because a forked child numbers its names afresh. */
uint64_t id_of_name(struct recorder *recorder, enum record_type type, const char *text)
{
    static uint64_t recent_names[RECENT_NAMES];
    uint64_t hash = XXH3_64bits_withSeed(text, strlen(text), (uintptr_t)recorder + type);
    uint64_t check = hash >> (64 - HASH_BITS);
    uint64_t *slot = &recent_names[hash % RECENT_NAMES];
    uint64_t known = __atomic_load_n(slot, __ATOMIC_RELAXED);
    struct naming naming = {recorder, type, text, known >> HASH_BITS};

    if (!naming.id || known != (naming.id << HASH_BITS | check)) {
        run_on_side_stack(define_name, &naming);
        if (naming.id >> (64 - HASH_BITS) == 0)
            __atomic_store_n(slot, naming.id << HASH_BITS | check, __ATOMIC_RELAXED);
    }
    return naming.id;
}
