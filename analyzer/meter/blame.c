/* The lines behind a stretch's figures. */
#include "meter/meter.h"

/* One call of a model allocates from hundreds of stacks, which differ only in the framework's frames. */
static char *users_path(struct symbols *symbols, uint32_t stack)
{
    GString *path = g_string_new("");

    FOR_EACH_VALUE (const struct symbol, symbol, symbols_of(symbols, stack)) {
        g_autofree char *location = symbol->is_user ? symbol_location(symbol) : NULL;
        if (location)
            g_string_append_printf(path, "%s\n", location);
    }
    if (!path->len)
        g_string_printf(path, "%u", symbols_canonical(symbols, stack));
    return g_string_free(path, false);
}

static int largest_first(gconstpointer left, gconstpointer right)
{
    const struct blame *first = left, *second = right;

    return DESCENDING(first->held.bytes, second->held.bytes)
               ?: -DESCENDING(first->site->index, second->site->index);
}

static void add_site(struct blame *blame, const struct site *site, uint32_t stack, struct holding held)
{
    if (held.bytes > blame->site_bytes ||
        (held.bytes == blame->site_bytes && site->index < blame->site->index)) {
        blame->site = site;
        blame->stack = stack;
        blame->site_bytes = held.bytes;
    }
    blame->held.bytes += held.bytes;
    blame->held.count += held.count;
}

GArray *blame_lines(struct meter *meter, bool at_peak)
{
    struct analysis *analysis = meter->analysis;
    GArray *blames = g_array_new(false, true, sizeof(struct blame));
    /* By path, 1 + the index of its blame. */
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter tallies;
    const struct tally *tally;

    g_hash_table_iter_init(&tallies, meter->tallies);
    while (g_hash_table_iter_next(&tallies, NULL, (gpointer *)&tally)) {
        struct holding held = at_peak ? tally_at_peak(meter, tally) : tally->now;
        if (!held.bytes || (!at_peak && charge_of(meter, tally->site, held.bytes) != CHARGE_FULL))
            continue;
        uint32_t stack = stack_without_runner(analysis->job, tally->site->stack);
        char *path = users_path(analysis->symbols, stack);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, path));
        if (!place)
            place = g_array_set_size(blames, blames->len + 1)->len;
        g_hash_table_insert(places, path, GUINT_TO_POINTER(place));
        add_site(&g_array_index(blames, struct blame, place - 1), tally->site, stack, held);
    }
    g_array_sort(blames, largest_first);
    return blames;
}
