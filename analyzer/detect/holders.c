#include "detect/holders.h"

#include "detect/trend.h"

enum {
    /* Only this many are looked up in the debug information. */
    MOST_NAMED_SITES = 64,
    /* Growth is to blame if it holds at least this part of what is held. */
    BLAMED_PART = 4,
};

static int largest_first(gconstpointer left, gconstpointer right)
{
    const struct holder *a = left, *b = right;

    return DESCENDING(a->bytes, b->bytes) ?: -DESCENDING(a->stack, b->stack);
}

static void merge_equal_stacks(GArray *holders)
{
    g_autoptr(GHashTable) places = g_hash_table_new(hash_pair, NULL);
    guint kept = 0;

    FOR_EACH_VALUE (struct holder, holder, holders) {
        struct holder *first = g_hash_table_lookup(places, pair_key(holder->call, holder->stack));
        if (first) {
            first->bytes += holder->bytes;
            first->count += holder->count;
        } else {
            first = &g_array_index(holders, struct holder, kept++);
            *first = *holder;
            g_hash_table_insert(places, pair_key(first->call, first->stack), first);
        }
    }
    g_array_set_size(holders, kept);
    g_array_sort(holders, largest_first);
}

GArray *holding_sites(struct model *model, struct symbols *symbols, uint32_t device, enum when when)
{
    const struct device_state *state = model_device(model, device);
    GArray *holders = g_array_new(false, false, sizeof(struct holder));

    FOR_EACH (struct site, site, model->sites) {
        struct holder holder = {site->stack, site->call,
                                when == NOW ? site->level.bytes : level_at_peak(&site->level, state),
                                when == NOW ? site->level.count : level_count_at_peak(&site->level, state)};
        if (site->device == device && site->on_device && holder.bytes)
            g_array_append_val(holders, holder);
    }
    merge_equal_stacks(holders);
    g_array_set_size(holders, MIN(holders->len, MOST_NAMED_SITES));
    FOR_EACH_VALUE (struct holder, holder, holders)
        holder->stack = symbols_canonical(symbols, holder->stack);
    merge_equal_stacks(holders);
    return holders;
}

GArray *holding_threads(struct model *model, uint32_t device, enum when when)
{
    const struct device_state *state = model_device(model, device);
    GArray *threads = g_array_new(false, false, sizeof(struct thread_bytes));

    FOR_EACH (struct thread_state, thread, model->threads) {
        for (const struct share *share = thread ? thread->shares : NULL; share; share = share->next) {
            struct thread_bytes entry = {
                thread->thread, when == NOW ? share->level.bytes : level_at_peak(&share->level, state),
                thread->ended && (when == NOW || thread->end_time < state->peak_time)};
            if (share->device == device && entry.bytes)
                g_array_append_val(threads, entry);
        }
    }
    g_array_sort(threads, most_bytes_first);
    return threads;
}

void finding_add_holders(struct finding *finding, struct model *model, struct symbols *symbols,
                         uint32_t device, enum when when)
{
    g_autoptr(GArray) sites = holding_sites(model, symbols, device, when),
                      threads = holding_threads(model, device, when);

    FOR_EACH_VALUE (struct holder, holder, sites)
        finding_relate(finding, "holder", NULL, holder->stack, holder->bytes);
    g_array_append_vals(finding->threads, threads->data, threads->len);
    finding->shows_shares = true;
}

uint32_t growing_holder(struct model *model, struct symbols *symbols, uint32_t device, uint64_t *bytes)
{
    g_autoptr(GPtrArray) groups = survivors_collect(model, symbols);
    uint64_t largest = 0;
    uint32_t stack = 0;

    *bytes = 0;
    FOR_EACH (struct survivors, group, groups) {
        uint64_t here = 0;
        FOR_EACH (struct site, site, group->sites)
            here += group->growing && site->device == device && site->on_device ? site->level.bytes : 0;
        *bytes += here;
        stack = here > largest ? group->stack : stack;
        largest = MAX(largest, here);
    }
    return *bytes >= model_device(model, device)->bytes / BLAMED_PART ? stack : 0;
}
