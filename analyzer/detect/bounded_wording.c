/* The advice on blocks that did not grow: why they stayed, and who owns them. */
#include "detect/bound.h"
#include "detect/leaks_wording.h"
#include "detect/trend.h"
#include "known/apis.h"
#include "known/frameworks.h"
#include "known/freeing.h"
#include "known/pools.h"
#include "known/tensors.h"
#include "text/units.h"

static bool serves_several_pools(const struct path *path)
{
    FOR_EACH (const struct site, site, path->sites)
        if (site->has_several_tenants || (site->tenant && site->tenant->pool != path->site->tenant->pool))
            return true;
    return false;
}

static uint64_t count_streams_of_user(struct symbols *symbols, const struct process_state *process)
{
    uint64_t count = 0;

    FOR_EACH (const struct site, site, process->sites)
        if (site_has(site, TRAIT_STREAM) && !makes_frameworks_own_stream(symbols_of(symbols, site->stack)))
            count += site->allocations;
    return count;
}

/* A driver gives the handle of a destroyed stream out again, so such slabs may stop growing. */
static void tell_of_idle_slabs(struct analysis *analysis, const struct leak *leak)
{
    uint64_t used = leak->path->site->tenant->place->figures.peak_used;

    if (leak->finding->bytes / IDLE_FACTOR < used || leak->finding->count < FEWEST_GROWING)
        return;
    uint64_t streams = count_streams_of_user(analysis->symbols, leak->path->process);
    if (streams >= FEWEST_GROWING)
        finding_advise(leak->finding,
                       "At most %s of them was in use at once. An idle slab serves only its own stream, and "
                       "the program made %s, so reuse a few.",
                       SIZE_TEXT(used), COUNT_TEXT(streams, "stream"));
}

static void advise_on_owner(const struct leak *leak)
{
    const struct path *path = leak->path;
    const struct set_up *set_up = set_up_in(path->frames);

    if (path->site->tenant)
        finding_advise(leak->finding, "Slabs of pool \"%s\"%s, whose blocks are followed one by one.",
                       path->site->tenant->pool->name,
                       serves_several_pools(path) ? " and of other pools" : "");
    else if (leak->excuse == SLABS_OF_A_POOL)
        finding_advise(leak->finding, "Owned by %s; the stack is only that of whoever made it grow.",
                       path->library->name);
    else if (path_makes_workspace(path))
        finding_advise(leak->finding, "%s", why_workspace_stays(path->frames));
    else if (path->makes_tensors)
        finding_advise(leak->finding,
                       "These tensors were live when the program ended. They showed no steady growth.");
    else if (path_fills_frameworks_cache(path))
        finding_advise(leak->finding,
                       "TensorFlow keeps each Python number that an eager operation is given.");
    else if (set_up && leak->finding->hides_stack)
        finding_advise(leak->finding, "Part of a %s, which the framework keeps for itself.", set_up->noun);
    else if (set_up)
        finding_advise(leak->finding, "Part of a %s, which %s frees.", set_up->noun, set_up->destroy);
    else
        finding_advise(
            leak->finding,
            "A library's objects hold this memory until their process ends. It showed no steady growth.");
}

void leak_advise_on_bounded(struct analysis *analysis, const struct leak *leak, bool is_explained)
{
    struct finding *finding = leak->finding;

    switch (leak->excuse) {
    case NO_EXCUSE:
        if (path_is_divided(leak->path) && is_made_by_library(leak->path->frames))
            finding_advise(finding, "An allocator still kept this empty block when its device was destroyed. "
                                    "Destroy the allocator first, as with vmaDestroyAllocator.");
        else if (finding->kind == FINDING_RECLAIMED)
            leak_advise_to_free(analysis, leak,
                                site_has(leak->path->site, TRAIT_DIVISIBLE | TRAIT_BINDABLE)
                                    ? "Still live when its device was destroyed. "
                                    : "Freed only because its context was destroyed or reset. ",
                                ".");
        else if (!is_explained)
            leak_advise_to_free(analysis, leak,
                                leak->unproven || finding->count >= FEWEST_GROWING
                                    ? "Live at exit. "
                                    : "Live at exit, with no steady growth. ",
                                "; suppress the finding if it is meant.");
        if (finding->kind == FINDING_UNFREED &&
            linked_runtime_entry(leak->path->frames) < leak->path->frames->len)
            finding_advise(finding,
                           "If a global's destructor or an exit handler frees it, the static %s runtime "
                           "had shut down by then and refused. Free it before main returns.",
                           analysis->job->kinds[leak->path->site->kind].api);
        break;
    case STILL_AT_WORK:
        finding_advise(finding, "Live when the trace ends; the program may have meant to free it later.");
        break;
    case STOPPED_BY_FAILURE:
        finding_advise(
            finding, "Live when the program stopped for want of memory; it may have meant to free it later.");
        break;
    case NO_FINALIZERS:
        finding_advise(finding, "Live when its worker ended, and multiprocessing runs no finalizers then.");
        break;
    case AWAITS_COLLECTOR:
        finding_advise(finding,
                       "A Cleaner or finalizer frees these, and the JVM runs none at exit. Close each "
                       "object to get its memory back at once.");
        break;
    case SLABS_OF_A_POOL:
    case OWNED_BY_LIBRARY:
        advise_on_owner(leak);
        if (leak->path->site->tenant && pool_keeps_streams_apart(leak->path->site->tenant->pool->name))
            tell_of_idle_slabs(analysis, leak);
        break;
    }
}
