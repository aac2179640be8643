#include "model/usage.h"

GArray *usage_collect(struct model *model)
{
    g_autofree struct usage *by_site = g_new0(struct usage, model->sites->len);
    GArray *usages = g_array_new(false, false, sizeof(struct usage));

    /* A process's end empties its sites' levels, so only the blocks still know what was left. */
    FOR_EACH_BLOCK (block, model) {
        /* A reclaimed slab is counted whole, so the blocks inside it are not. */
        bool reclaimed = block->state == BLOCK_RECLAIMED && block->selected && !block_details(block)->heap;
        if (!reclaimed && !(block->state == BLOCK_LIVE && block->accounted))
            continue;
        enum measure measure = reclaimed ? MEASURE_RECLAIMED : MEASURE_LIVE;
        by_site[block->site->index].bytes[measure] += block_tenant(block) && !reclaimed ? 0 : block->size;
        by_site[block->site->index].blocks[measure]++;
    }
    FOR_EACH (struct process_state, process, model->processes)
        if (process && process->pools)
            FOR_EACH (struct heap_state, heap, process->pools->heaps)
                if (heap->idle)
                    by_site[heap->idle_site->index].bytes[MEASURE_LIVE] += heap->idle;
    FOR_EACH (struct site, site, model->sites) {
        struct usage *usage = &by_site[site->index];
        enum measure handed_out = site->heap ? MEASURE_POOLED : MEASURE_ALLOCATED;
        /* A pool's first slab may be older than --from, and its site still holds what is idle. */
        if (!site_is_memory(site) || (!site->allocations && !site->level.peak_bytes))
            continue;
        if (!site_is_backed(site))
            *usage = (struct usage){0};
        usage->site = site;
        usage->bytes[handed_out] = site->allocated_bytes;
        usage->blocks[handed_out] = site->allocations;
        if (site->on_device && site_is_backed(site)) {
            usage->bytes[MEASURE_PEAK] = level_at_peak(&site->level, model_device(model, site->device));
            usage->blocks[MEASURE_PEAK] =
                level_count_at_peak(&site->level, model_device(model, site->device));
        }
        g_array_append_vals(usages, usage, 1);
    }
    return usages;
}

void usage_add(struct usage *sum, const struct usage *usage)
{
    for (unsigned measure = 0; measure < MEASURE_COUNT; measure++) {
        sum->bytes[measure] += usage->bytes[measure];
        sum->blocks[measure] += usage->blocks[measure];
    }
}

char *usage_box_name(const struct job *job, const struct site *site, enum measure measure)
{
    if (site->tenant && (measure == MEASURE_PEAK || measure == MEASURE_LIVE))
        return g_strdup_printf("[idle in pool %s]", site_idle_in(site));
    if (site->heap)
        return g_strdup_printf("[pool %s]", site_pool(site));
    return g_strdup(site->call ? job_call(job, site->call)->name : "allocation");
}
