#include "model/internal.h"

struct site_names {
    GHashTable *by_ordinal;
    GArray *ended;        /* the ordinals of the named blocks that have ended since `allocations` changed */
    uint64_t allocations; /* the site's */
};

const char *site_block_name(const struct site *site, uint64_t ordinal)
{
    return site->names ? g_hash_table_lookup(site->names->by_ordinal, (gpointer)ordinal) : NULL;
}

void block_set_name(const struct block *block, const char *name)
{
    struct site *site = block->site;

    if (name && !site->names) {
        site->names = g_new0(struct site_names, 1);
        site->names->by_ordinal = g_hash_table_new(NULL, NULL);
        site->names->ended = g_array_new(false, false, sizeof(uint64_t));
    }
    if (name)
        g_hash_table_insert(site->names->by_ordinal, (gpointer)block->born.ordinal, (gpointer)name);
    else if (site->names)
        g_hash_table_remove(site->names->by_ordinal, (gpointer)block->born.ordinal);
}

void apply_name(struct model *model, struct process_state *process, const struct event *event)
{
    const struct block *block = event_block(model, process, event);
    const char *name = event->other ? model->job->texts->pdata[event->other] : NULL;

    if (!block || block->state != BLOCK_LIVE)
        return;
    if (block_was_bound(block))
        bindings_rename(model, block, name);
    block_set_name(block, name);
}

/* A report may tell of the blocks that the clean-up freed, so only a later creation lets their names go. */
void names_note_end(const struct block *block)
{
    struct site_names *names = block->site->names;

    if (names->allocations != block->site->allocations) {
        FOR_EACH_VALUE (const uint64_t, ordinal, names->ended)
            g_hash_table_remove(names->by_ordinal, (gpointer)*ordinal);
        g_array_set_size(names->ended, 0);
        names->allocations = block->site->allocations;
    }
    if (block_name(block))
        g_array_append_val(names->ended, block->born.ordinal);
}

void site_names_free(struct site_names *names)
{
    g_hash_table_unref(names->by_ordinal);
    g_array_unref(names->ended);
    g_free(names);
}
