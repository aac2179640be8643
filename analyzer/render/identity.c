#include "render/identity.h"

#include <inttypes.h>

#include "text/printable.h"

struct entry {
    const struct finding *finding;
    char *name, *place;
};

static void clear_entry(gpointer data)
{
    struct entry *entry = data;

    g_free(entry->name);
    g_free(entry->place);
}

/* A text to sort by. An address outside any module changes with each run, and is left out. */
static char *place_of(struct symbols *symbols, const struct finding *finding)
{
    const GArray *frames = symbols_of(symbols, finding->stack);
    GString *place = g_string_new("");

    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (symbol->is_user)
            g_string_append_printf(place, "%s %010u\n", symbol->function ?: "", symbol->line);
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        g_string_append_printf(place, "%s %010u %016" PRIx64 "\n", symbol->function ?: "", symbol->line,
                               symbol->module ? symbol->offset : 0);
    g_string_append(place, finding->call ?: "");
    FOR_EACH (const struct device, device, finding->devices)
        g_string_append_printf(place, " %s", device->label);
    FOR_EACH_VALUE (const struct thread_bytes, share, finding->threads)
        g_string_append_printf(place, " %s", share->thread->name);
    return g_string_free(place, false);
}

static int by_name_then_place(gconstpointer left_pointer, gconstpointer right_pointer)
{
    const struct entry *left = left_pointer, *right = right_pointer;

    return strcmp(left->name, right->name) ?: strcmp(left->place, right->place);
}

GHashTable *number_namesakes(struct analysis *analysis)
{
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct entry));
    GHashTable *numbers = g_hash_table_new(NULL, NULL);
    const char *previous = "";
    guint number = 0;

    g_array_set_clear_func(entries, clear_entry);
    FOR_EACH (const struct finding, finding, analysis->findings) {
        g_autofree char *functions = printable(finding->functions);
        struct entry entry = {finding, g_strconcat(finding_kinds[finding->kind].name, " ", functions, NULL),
                              place_of(analysis->symbols, finding)};
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, by_name_then_place);
    FOR_EACH_VALUE (const struct entry, entry, entries) {
        number = strcmp(entry->name, previous) == 0 ? number + 1 : 1;
        previous = entry->name;
        g_hash_table_insert(numbers, (gpointer)entry->finding, GUINT_TO_POINTER(number));
    }
    return numbers;
}
