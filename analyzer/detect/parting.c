#include "detect/parting.h"

#include <xxhash.h>

static bool same_function(const struct symbol *left, const struct symbol *right)
{
    return left->function == right->function && left->module == right->module;
}

bool parting_find(const GArray *freeing, const GArray *buying, struct parting *parting)
{
    guint frees = freeing->len, buys = buying->len;

    while (frees && buys && same_call_site(frame_at(freeing, frees - 1), frame_at(buying, buys - 1))) {
        frees--;
        buys--;
    }
    if (frees && buys && same_function(frame_at(freeing, frees - 1), frame_at(buying, buys - 1))) {
        *parting = (struct parting){freeing, buying, frees - 1, buys - 1};
        return true;
    }
    /* Both calls are on one line of the last frame that the stacks share. */
    *parting = (struct parting){freeing, buying, frees, buys};
    return frees < freeing->len;
}

bool parting_frees_in_recursion(const struct parting *parting)
{
    const struct symbol *function = frame_at(parting->freeing, parting->freeing_at);

    for (guint i = 0; function->function && i < parting->freeing_at; i++)
        if (same_function(frame_at(parting->freeing, i), function))
            return true;
    return false;
}

/* The job keeps equal texts once, so their addresses stand for them. */
static uint64_t hash_with_frame(uint64_t hash, const struct symbol *symbol)
{
    uint64_t identity[] = {(uintptr_t)symbol->function, (uintptr_t)symbol->file,
                           symbol->line ? symbol->line : symbol->offset};

    return XXH3_64bits_withSeed(identity, sizeof identity, hash);
}

uint64_t path_hash(const GArray *frames, guint last)
{
    uint64_t hash = 0;

    for (guint i = 0; i <= last && i < frames->len; i++)
        hash = hash_with_frame(hash, frame_at(frames, i));
    return hash;
}

static gpointer function_key(const struct symbol *symbol)
{
    return GSIZE_TO_POINTER(
        hash_with_frame(0, &(struct symbol){.function = symbol->function, .file = symbol->file}));
}

void recursions_add_all(GHashTable *set, const GArray *frames)
{
    for (guint i = 1; i < frames->len; i++)
        if (same_call_site(frame_at(frames, i), frame_at(frames, i - 1)))
            g_hash_table_add(set, function_key(frame_at(frames, i)));
}

/* Python's frames do not name their class, so one __init__ that calls another looks like a recursion. */
static bool calls_itself(GHashTable *recursions, const struct symbol *caller, const struct symbol *callee)
{
    return caller->function && same_function(caller, callee) && caller->file == callee->file &&
           (caller->language != LANGUAGE_PYTHON || g_hash_table_contains(recursions, function_key(caller)));
}

uint64_t hash_without_recursion(GHashTable *recursions, const GArray *frames)
{
    uint64_t hash = 0;

    for (guint i = 0; i < frames->len; i++) {
        const struct symbol *symbol = frame_at(frames, i);
        if (!i || !calls_itself(recursions, symbol, frame_at(frames, i - 1)))
            hash = hash_with_frame(hash ^ (uintptr_t)symbol->module, symbol);
    }
    return hash;
}

gpointer path_lookup(GHashTable *table, const GArray *frames, uint64_t salt)
{
    uint64_t hash = 0;

    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        hash = hash_with_frame(hash, symbol);
        gpointer value = g_hash_table_lookup(table, GSIZE_TO_POINTER(hash ^ salt));
        if (value)
            return value;
    }
    return NULL;
}

void callers_add_all(GHashTable *set, const GArray *frames)
{
    uint64_t hash = 0;

    for (guint i = frames->len; i--;) {
        hash = hash_with_frame(hash, frame_at(frames, i));
        g_hash_table_add(set, GSIZE_TO_POINTER(hash));
    }
}

bool callers_are_among(GHashTable *set, const GArray *frames, guint first)
{
    uint64_t hash = 0;

    for (guint i = frames->len; i-- > first;)
        hash = hash_with_frame(hash, frame_at(frames, i));
    return g_hash_table_contains(set, GSIZE_TO_POINTER(hash));
}

bool parting_is_reached_by(const struct parting *parting, const GArray *frames)
{
    if (frames->len <= parting->buying_at)
        return false;
    for (guint i = 0; i <= parting->buying_at; i++)
        if (!same_call_site(frame_at(frames, i), frame_at(parting->buying, i)))
            return false;
    return true;
}
