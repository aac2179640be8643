#include "detect/diagnosis.h"

#include "detect/fragmentation.h"

enum {
    /* Growth is to blame if it holds at least this part of what is held, and a library's cache at this. */
    GROWTH_PART = 4,
    CACHE_PART = 2,
    /* Threads crowd a device if those besides the largest hold this part of it. */
    CROWD_PART = 4,
};

/* Returns the growth that holds most, and in `bytes` what all of them hold. */
static const struct growth *largest_growth(struct analysis *analysis, const struct diagnosis *diagnosis,
                                           bool is_proven, uint64_t *bytes)
{
    const struct growths *growths = analysis_growths(analysis);
    const struct failure *failure = diagnosis->failure;
    g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);
    const struct growth *largest = NULL;
    uint64_t most = 0;

    *bytes = 0;
    FOR_EACH_VALUE (const struct site_load, entry, diagnosis->load->sites) {
        struct growth *growth = g_hash_table_lookup(growths->by_site, entry->site);
        if (!growth || path_buys_slabs(growth_main_path(growth)) ||
            (growth->shape != GROWS_UNPROVEN) != is_proven)
            continue;
        uint64_t held =
            entry->bytes + (failure && failure->event.stack == entry->site->stack ? failure->size : 0);
        uint64_t sum = GPOINTER_TO_SIZE(g_hash_table_lookup(sums, growth)) + held;
        g_hash_table_insert(sums, growth, GSIZE_TO_POINTER(sum));
        *bytes += entry->bytes;
        largest = sum > most ? growth : largest;
        most = MAX(most, sum);
    }
    return MAX(*bytes, most) >= diagnosis->load->bytes / GROWTH_PART ? largest : NULL;
}

/* Returns the library whose cache holds most, and in `bytes` what all caches hold that we cannot see into. */
static const struct library *largest_cache(struct analysis *analysis, const struct load *load,
                                           uint64_t *bytes)
{
    const struct library *largest = NULL;
    uint64_t most = 0;

    *bytes = 0;
    FOR_EACH_VALUE (const struct site_load, entry, load->sites) {
        const struct site *site = entry->site;
        const struct library *library =
            site->tenant || site->heap ? NULL : library_in(symbols_of(analysis->symbols, site->stack));
        if (!library || library->keeping != KEEPS_A_CACHE ||
            library_is_switched_off(library, site->process->process))
            continue;
        *bytes += entry->bytes;
        largest = entry->bytes > most ? library : largest;
        most = MAX(most, entry->bytes);
    }
    return *bytes >= load->bytes / CACHE_PART ? largest : NULL;
}

static enum cause find_cause(struct analysis *analysis, struct diagnosis *diagnosis)
{
    const struct load *load = diagnosis->load;
    const struct failure *failure = diagnosis->failure;
    uint64_t capacity = analysis_capacity(analysis, job_device(analysis->job, load->device));

    if (failure && (failure->event.flags & EVENT_HOST))
        return CAUSE_HOST_REQUEST;
    if (failure && failure->relief_stack &&
        names_garbage_collector(symbols_of(analysis->symbols, failure->relief_stack)))
        return CAUSE_COLLECTOR;
    diagnosis->growth = largest_growth(analysis, diagnosis, true, &diagnosis->bytes);
    bool is_too_big = failure && capacity && failure->size > capacity;
    if (diagnosis->growth && (!is_too_big || diagnosis->growth->shape == GROWS_BY_REPLACING))
        return CAUSE_GROWTH;
    diagnosis->growth = NULL;
    if (is_too_big)
        return CAUSE_ONE_REQUEST;
    if (failure && failed_of_fragmentation(failure, capacity))
        return CAUSE_FRAGMENTATION;
    if (failure && failure->pool && !failure->driver_refused && failure->demand < capacity &&
        !failure->thread->process->omissions)
        return CAUSE_POOL_LIMIT;
    if (failure && load->idle.name && load->idle.name != failure->pool && load->idle.bytes >= failure->size)
        return CAUSE_IDLE_POOL;
    diagnosis->library = largest_cache(analysis, load, &diagnosis->bytes);
    if (diagnosis->library)
        return CAUSE_LIBRARY_CACHE;
    if (failure && (failure->event.flags & EVENT_FORCED))
        return CAUSE_INJECTION;
    if (failure && failure->demand < capacity / 2)
        return CAUSE_UNSEEN;
    diagnosis->growth = largest_growth(analysis, diagnosis, false, &diagnosis->bytes);
    return CAUSE_DEMAND;
}

struct diagnosis diagnose(struct analysis *analysis, const struct load *load, const struct failure *failure)
{
    struct diagnosis diagnosis = {.load = load, .failure = failure};

    if (failure && !failure->pool) {
        const struct library *library = library_in(symbols_of(analysis->symbols, failure->event.stack));
        diagnosis.is_pools_own_request = library && library->keeping == KEEPS_A_CACHE;
    }
    diagnosis.cause = find_cause(analysis, &diagnosis);
    return diagnosis;
}

bool diagnosis_is_crowding(const struct diagnosis *diagnosis)
{
    const struct load *load = diagnosis->load;
    const struct failure *failure = diagnosis->failure;

    if (diagnosis->cause != CAUSE_DEMAND || !load->threads->len)
        return false;
    const struct thread *largest = NULL;
    uint64_t others = load->bytes;
    FOR_EACH_VALUE (const struct thread_bytes, holder, load->threads) {
        if (holder->thread->stands_in || !largest)
            others -= MIN(others, holder->bytes);
        if (!holder->thread->stands_in && !largest)
            largest = holder->thread;
    }
    if (failure && largest && failure->event.thread != largest->id && !failure->thread->stands_in)
        others += failure->demand - MIN(failure->demand, failure->held);
    return others >= load->bytes / CROWD_PART;
}
