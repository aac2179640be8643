#include "gate/shared_notes.h"

#include <inttypes.h>

static bool is_note(const struct finding *finding)
{
    return !finding->fails && !finding->suppressed && !finding->in_baseline;
}

static char *key_of(const struct finding *finding)
{
    return g_strdup_printf("%d %s %" PRIu64 " %" PRIu64, finding->kind, finding->fingerprint, finding->bytes,
                           finding->count);
}

void mark_shared_notes(const GPtrArray *old, const GPtrArray *new)
{
    /* Two lines of one function share a fingerprint, so each old note answers for one new one. */
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH (const struct finding, finding, old) {
        char *key = key_of(finding);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key));
        g_hash_table_insert(counts, key, GUINT_TO_POINTER(count + 1));
    }
    FOR_EACH (struct finding, finding, new) {
        g_autofree char *key = key_of(finding);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key));
        finding->is_unchanged_note = count && is_note(finding);
        if (finding->is_unchanged_note)
            g_hash_table_insert(counts, g_steal_pointer(&key), GUINT_TO_POINTER(count - 1));
    }
}
