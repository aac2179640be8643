#include "detect/diagnosis.h"

#include "detect/autograd.h"
#include "detect/failed_passes.h"
#include "detect/fragmentation.h"
#include "detect/gathering.h"
#include "detect/growth_search.h"
#include "detect/holdings.h"
#include "detect/imbalance.h"
#include "detect/left_out.h"
#include "detect/passes.h"

enum {
    /* A library's cache is to blame if it holds at least this part of what is held. */
    CACHE_PART = 2,
    /* Threads crowd a device if those besides the largest hold this part of it. */
    CROWD_PART = 4,
    /* A pool's idle memory counts as one thread's, so with fragmentation a crowd takes three that each hold
     * this part. */
    FEWEST_WORKERS = 3,
    WORKER_PART = 32,
    /* These are parts of all that was in use on the card. */
    OBJECTS_PART = 4,
    DRIVER_PART = 2,
    DRIVER_POOL_PART = 10,
    OTHERS_PART = 4,
    /* A leak that holds less is not to blame for a card of which others hold half. */
    SMALL_LEAK_PART = 8,
    /* Nor is one that holds less than this part, whatever else was set-up. */
    TINY_LEAK_PART = 64,
    /* One that holds this part is to blame for the failure of a call that used to succeed. */
    TIPPING_LEAK_PART = 16,
    /* A pass that failed is to blame if it left this part of what is held, and enough for the request. */
    FAILED_PASS_PART = 8,
    /* Idle memory that is less than this part of a request is not to blame, although it tips the balance. */
    IDLE_PART = 4,
    /* A step is outsized if its tensors are this many times as large as those of the steps before. */
    OUTSIZED_FACTOR = 4,
    FEWEST_EARLIER_PASSES = 4,
};

/* Returns the growth that the site's blocks are part of, or NULL. Slabs only follow the blocks inside them.
 */
static struct growth *growth_of(struct analysis *analysis, const struct site *site)
{
    struct growth *growth = g_hash_table_lookup(analysis_growths(analysis)->by_site, site);

    return growth && !path_buys_slabs(growth_main_path(growth)) ? growth : NULL;
}

/* Gradients and optimizers count as bounded until the growth of their models is proven. */
static uint64_t bytes_for_training(struct analysis *analysis, const struct load *load,
                                   const struct growth *growth)
{
    const GPtrArray *all = analysis_growths(analysis)->paths;
    uint64_t bytes = 0;

    if (!growth_may_keep_models(growth))
        return 0;
    FOR_EACH (struct path, path, all) {
        g_autoptr(GPtrArray) alone = path_alone(path);
        if (path->site->device == load->device && belong_to_new_models(alone, all))
            bytes += path->bytes;
    }
    return bytes;
}

/* Returns what the load has from sites that had made their last block before the growth began. What a pool
 * keeps idle is room, however old its slabs are. */
static uint64_t bytes_set_up_before(const struct load *load, const struct growth *growth)
{
    const struct process_state *process = growth_main_path(growth)->process;
    uint64_t first = span_of(growth->paths).first, bytes = 0;

    FOR_EACH_VALUE (const struct site_load, entry, load->sites)
        if (entry->site->process == process && !entry->site->tenant &&
            entry->site->steps.last_ordinal < first)
            bytes += entry->bytes;
    return bytes;
}

static bool threads_crowd(const struct load *load, const struct failure *failure)
{
    if (!load->threads->len)
        return false;
    const struct thread *largest = NULL;
    uint64_t others = load->bytes;
    FOR_EACH_VALUE (const struct thread_bytes, holder, load->threads) {
        /* What ended threads left would be there however few ran at once. */
        bool is_worker = !holder->thread->stands_in && !holder->ended;
        if (!is_worker || !largest)
            others -= MIN(others, holder->bytes);
        if (is_worker && !largest)
            largest = holder->thread;
    }
    if (failure && largest && failure->event.thread != largest->id && !failure->thread->stands_in)
        others += failure->demand - MIN(failure->demand, failure->held);
    return others >= load->bytes / CROWD_PART;
}

/* Whether the call that failed has often got as much, also while the growth was under way. */
static bool used_to_fit(const struct job *job, const struct failure *failure, const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);

    FOR_EACH (const struct site, site, path->process->sites)
        if (failure_is_of_site(job, failure, site) && site->allocations >= FEWEST_GROWING &&
            site->steps.largest_size >= failure->size &&
            site->steps.last_ordinal > typical_survivor(path).born.ordinal)
            return true;
    return false;
}

/* What a site allocated beyond the blocks that it holds in a load. */
struct earlier_blocks {
    uint64_t count, bytes;
};

static struct earlier_blocks earlier_blocks_of(const struct site_load *entry)
{
    const struct site *site = entry->site;

    return (struct earlier_blocks){.count = site->allocations - MIN(site->allocations, entry->count),
                                   .bytes = site->allocated_bytes - MIN(site->allocated_bytes, entry->bytes)};
}

/* Whether the site holds more blocks than it ever did before them, or far larger ones. */
static bool holds_unusually_much(const struct site_load *entry)
{
    const struct site *site = entry->site;
    struct earlier_blocks earlier = earlier_blocks_of(entry);

    return !entry->count || !earlier.count ||
           site->steps.last_height + entry->count > site->steps.comparisons ||
           entry->bytes / entry->count / 2 > earlier.bytes / earlier.count;
}

/* Returns what the work held at sites that do not grow, and that went beyond their earlier rounds. */
static uint64_t bytes_of_unusual_work(struct analysis *analysis, const struct load *load,
                                      const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);
    uint64_t middle = typical_survivor(path).born.ordinal, bytes = 0;

    FOR_EACH_VALUE (const struct site_load, entry, load->sites) {
        const struct site *site = entry->site;
        const struct growth *own = growth_of(analysis, site);
        if (site->process == path->process && !site->tenant && site->steps.last_ordinal > middle &&
            (!own || own->shape == GROWS_UNPROVEN) && holds_unusually_much(entry))
            bytes += entry->bytes;
    }
    return bytes;
}

/* A model may take most of the device. A leak of these `bytes` then has only the rest to fill. */
static bool leak_filled_the_rest(struct analysis *analysis, const struct diagnosis *diagnosis,
                                 const struct growth *growth, uint64_t bytes)
{
    const struct load *load = diagnosis->load;

    if (!growth || growth->shape != GROWS_UNFREED || bytes < load->bytes / TINY_LEAK_PART ||
        (diagnosis->failure && bytes < diagnosis->failure->size))
        return false;
    bool tipped_it_over = diagnosis->failure && bytes >= load->bytes / TIPPING_LEAK_PART &&
                          !threads_crowd(load, diagnosis->failure) &&
                          used_to_fit(analysis->job, diagnosis->failure, growth) &&
                          bytes_of_unusual_work(analysis, load, growth) < bytes;

    return (tipped_it_over ||
            growth_is_to_blame(bytes, load->bytes - MIN(load->bytes, bytes_set_up_before(load, growth)))) &&
           gathering_of(analysis->symbols, growth, analysis_growths(analysis)->paths) == NOT_GATHERED;
}

/* Returns the growth that holds most if it is to blame, and notes what all of them hold. */
static const struct growth *largest_growth(struct analysis *analysis, struct diagnosis *diagnosis,
                                           bool is_proven)
{
    const struct failure *failure = diagnosis->failure;
    g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);
    const struct growth *largest = NULL;
    uint64_t most = 0;

    diagnosis->bytes = 0;
    FOR_EACH_VALUE (const struct site_load, entry, diagnosis->load->sites) {
        struct growth *growth = growth_of(analysis, entry->site);
        if (!growth || (growth->shape != GROWS_UNPROVEN) != is_proven)
            continue;
        bool has_failed = failure && failure_is_of_site(analysis->job, failure, entry->site);
        uint64_t held = entry->bytes + (has_failed ? failure->size : 0);
        uint64_t sum = GPOINTER_TO_SIZE(g_hash_table_lookup(sums, growth)) + held;
        g_hash_table_insert(sums, growth, GSIZE_TO_POINTER(sum));
        diagnosis->bytes += entry->bytes;
        largest = sum > most ? growth : largest;
        most = MAX(most, sum);
    }
    diagnosis->training_bytes = bytes_for_training(analysis, diagnosis->load, largest);
    if (growth_is_to_blame(MAX(diagnosis->bytes, most) + diagnosis->training_bytes, diagnosis->load->bytes))
        return largest;
    diagnosis->only_filled_the_rest = leak_filled_the_rest(analysis, diagnosis, largest, diagnosis->bytes);
    return diagnosis->only_filled_the_rest ? largest : NULL;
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

/* A failure that gputrace brought on says nothing of the real card. */
static bool card_matters(const struct diagnosis *diagnosis)
{
    return diagnosis->load->card.is_read &&
           !(diagnosis->failure && (diagnosis->failure->event.flags & EVENT_INJECTED));
}

static bool driver_filled_card(const struct diagnosis *diagnosis)
{
    const struct card_split *card = &diagnosis->load->card;

    if (!card_matters(diagnosis) || card->driver <= (diagnosis->growth ? diagnosis->bytes : 0))
        return false;
    return card->in_objects > card_used(card) / OBJECTS_PART || card->driver > card_used(card) / DRIVER_PART;
}

static bool driver_pool_starved(const struct diagnosis *diagnosis, uint64_t capacity)
{
    const struct card_split *card = &diagnosis->load->card;
    uint64_t used = card_used(card), room = capacity - MIN(capacity, used);

    return card_matters(diagnosis) && diagnosis->load->driver_pool.name &&
           card->idle_in_driver >= used / DRIVER_POOL_PART &&
           (!diagnosis->failure || card->idle_in_driver + room >= diagnosis->failure->size);
}

/* Whether others held much, and the program would have fitted alone. */
static bool others_filled_card(const struct diagnosis *diagnosis, uint64_t capacity)
{
    const struct card_split *card = &diagnosis->load->card;
    uint64_t demand = diagnosis->failure ? diagnosis->failure->demand : diagnosis->load->bytes;

    return card_matters(diagnosis) && card->other > card_used(card) / OTHERS_PART && demand <= capacity &&
           card->driver + card->idle_in_driver <= capacity - demand;
}

static bool leak_is_beside_the_point(const struct diagnosis *diagnosis, uint64_t capacity)
{
    const struct card_split *card = &diagnosis->load->card;

    return others_filled_card(diagnosis, capacity) && card->other > card_used(card) / 2 &&
           diagnosis->bytes < card_used(card) / SMALL_LEAK_PART;
}

/* A program may take blocks in a row until it is refused, work with those, and free them. */
static bool only_took_what_fits(const struct diagnosis *diagnosis)
{
    const struct growth *growth = diagnosis->growth;

    return growth && growth->shape == GROWS_THEN_FREED && growth->is_stepless && diagnosis->failure &&
           !diagnosis->failure->fatal;
}

/* Returns the process of the largest holder, if that is not the one that failed and the others are no crowd.
 */
static const struct process *neighbour_with_nearly_all(const struct load *load, const struct failure *failure)
{
    if (!load->threads->len || threads_crowd(load, failure))
        return NULL;
    const struct thread_bytes *largest = &g_array_index(load->threads, struct thread_bytes, 0);
    const struct process *process = largest->thread->process;
    return process != failure->thread->process && largest->bytes > load->bytes / 2 ? process : NULL;
}

/* Counts the threads that hold a fair part, other than those that work for another. */
static unsigned count_workers(const struct load *load)
{
    unsigned count = 0;

    FOR_EACH_VALUE (const struct thread_bytes, holder, load->threads)
        count += !holder->thread->stands_in && holder->bytes >= load->bytes / WORKER_PART;
    return count;
}

/* The largest holder of a pool's blocks stands for the step. */
static bool is_step_outsized(struct symbols *symbols, const struct failure *failure)
{
    const struct site_load *largest = NULL;

    FOR_EACH_VALUE (const struct site_load, entry, failure->load->sites)
        if (entry->site->heap && (!largest || entry->bytes > largest->bytes))
            largest = entry;
    if (!failure->fatal || !largest || largest->site->process->process != failure->thread->process)
        return false;
    const struct site *site = largest->site;
    struct earlier_blocks earlier = earlier_blocks_of(largest);
    return largest->count && earlier.count / FEWEST_EARLIER_PASSES >= largest->count &&
           site->process->steps.marked &&
           largest->bytes / largest->count / OUTSIZED_FACTOR >= earlier.bytes / earlier.count &&
           leads_to_backward(symbols, symbols_of(symbols, site->stack));
}

/* An outsized step or a crowd of threads has seldom made its last request, so closing the gaps would not have
 * saved it. */
static bool fragmentation_is_to_blame(const struct diagnosis *diagnosis, uint64_t capacity)
{
    const struct failure *failure = diagnosis->failure;

    if (diagnosis->is_step_outsized || !failed_of_fragmentation(failure, capacity))
        return false;
    return !would_hardly_have_fitted(failure, capacity) || count_workers(diagnosis->load) < FEWEST_WORKERS ||
           !threads_crowd(diagnosis->load, failure);
}

static uint64_t bytes_in_any_growth(struct analysis *analysis, const struct load *load)
{
    uint64_t bytes = 0;

    FOR_EACH_VALUE (const struct site_load, entry, load->sites)
        if (growth_of(analysis, entry->site))
            bytes += entry->bytes;
    return bytes;
}

/* What a pool gives back joins what the driver had free. Small blocks may pin its idle memory, so that sum is
 * trusted only of a pool that asked for itself and got past the failure. */
static bool idle_pool_would_have_sufficed(const struct diagnosis *diagnosis, uint64_t capacity)
{
    const struct load *load = diagnosis->load;
    const struct failure *failure = diagnosis->failure;
    uint64_t free_bytes = room_beside_pool(failure, capacity);

    if (!load->idle.name || load->idle.name == failure->pool)
        return false;
    if (load->idle.bytes >= failure->size)
        return true;
    return diagnosis->is_pools_own_request && !failure->fatal &&
           load->idle.bytes >= failure->size / IDLE_PART && free_bytes < failure->size &&
           load->idle.bytes >= failure->size - free_bytes;
}

bool line_keeps_enlarging(struct analysis *analysis, uint32_t stack)
{
    const char *line = line_key(analysis->symbols, stack, LINE_FRAMES);

    FOR_EACH (const struct growth, growth, analysis_growths(analysis)->all)
        if (growth->shape == GROWS_BY_REPLACING &&
            line_key(analysis->symbols, growth_main_path(growth)->stack, LINE_FRAMES) == line)
            return true;
    return false;
}

static enum cause find_cause(struct analysis *analysis, struct diagnosis *diagnosis)
{
    const struct load *load = diagnosis->load;
    const struct failure *failure = diagnosis->failure;
    uint64_t capacity = analysis_capacity(analysis, job_device(analysis->job, load->device));

    diagnosis->met_pool_limit = failure && failure->pool && !failure->driver_refused &&
                                failure->demand < capacity && !failure->thread->process->omissions;
    if (failure && failure_is_of_address_space(analysis->job, failure))
        return CAUSE_ADDRESS_SPACE;
    if (failure && (failure->event.flags & EVENT_HOST))
        return CAUSE_HOST_REQUEST;
    if (failure && failure->relief_stack &&
        names_garbage_collector(symbols_of(analysis->symbols, failure->relief_stack)))
        return CAUSE_COLLECTOR;
    diagnosis->growth = largest_growth(analysis, diagnosis, true);
    if (failed_to_join(analysis->symbols, diagnosis->growth, analysis_growths(analysis)->paths, failure))
        return CAUSE_JOIN;
    bool is_too_big = failure && capacity && failure->size > capacity;
    if (!is_too_big && driver_filled_card(diagnosis))
        return CAUSE_DRIVER;
    /* A request that is larger than all that was held would have passed a pool's own limit in any case. */
    bool passes_limit = failure && failure->pool && !failure->driver_refused && failure->size > failure->held;
    if (leak_is_beside_the_point(diagnosis, capacity) || only_took_what_fits(diagnosis) ||
        (passes_limit && diagnosis->growth && diagnosis->growth->shape != GROWS_BY_REPLACING))
        diagnosis->growth = NULL;
    if (diagnosis->growth && (!is_too_big || diagnosis->growth->shape == GROWS_BY_REPLACING))
        return CAUSE_GROWTH;
    diagnosis->growth = NULL;
    if (is_too_big)
        return CAUSE_ONE_REQUEST;
    diagnosis->bytes = failure ? left_by_failed_passes(analysis, failure) : 0;
    if (diagnosis->bytes && diagnosis->bytes >= MAX(failure->size, failure->held / FAILED_PASS_PART))
        return CAUSE_FAILED_PASS;
    if (driver_pool_starved(diagnosis, capacity))
        return CAUSE_DRIVER_POOL;
    diagnosis->is_step_outsized = failure && is_step_outsized(analysis->symbols, failure);
    if (failure && fragmentation_is_to_blame(diagnosis, capacity)) {
        diagnosis->hardly_fits = would_hardly_have_fitted(failure, capacity);
        return CAUSE_FRAGMENTATION;
    }
    if (diagnosis->met_pool_limit)
        return CAUSE_POOL_LIMIT;
    if (failure && idle_pool_would_have_sufficed(diagnosis, capacity))
        return CAUSE_IDLE_POOL;
    if (others_filled_card(diagnosis, capacity))
        return CAUSE_UNSEEN;
    diagnosis->library = largest_cache(analysis, load, &diagnosis->bytes);
    if (diagnosis->library)
        return CAUSE_LIBRARY_CACHE;
    if (failure && (failure->event.flags & EVENT_FORCED))
        return CAUSE_INJECTION;
    if (failure && failure->demand < capacity / 2)
        return CAUSE_UNSEEN;
    diagnosis->growth = largest_growth(analysis, diagnosis, false);
    diagnosis->growing_bytes = bytes_in_any_growth(analysis, load);
    diagnosis->unused = failure ? device_that_workers_missed(analysis, failure) : NULL;
    diagnosis->neighbour = failure ? neighbour_with_nearly_all(load, failure) : NULL;
    return CAUSE_DEMAND;
}

static struct diagnosis diagnosis_of(struct analysis *analysis, const struct load *load,
                                     const struct failure *failure)
{
    struct diagnosis diagnosis = {.load = load, .failure = failure};

    diagnosis.is_pools_own_request = failure && failure_is_of_slab(failure, analysis->symbols);
    diagnosis.cause = find_cause(analysis, &diagnosis);
    diagnosis.is_crowding = diagnosis.cause == CAUSE_DEMAND && threads_crowd(load, failure);
    return diagnosis;
}

/* An estimate of what folds have left out helps to find the cause, but reports show only what was seen. */
struct diagnosis diagnose(struct analysis *analysis, const struct load *load, const struct failure *failure)
{
    struct failure whole;
    const struct process *folded = failure ? failure_with_left_out(analysis, failure, &whole) : NULL;

    if (!folded)
        return diagnosis_of(analysis, load, failure);
    struct diagnosis diagnosis = diagnosis_of(analysis, whole.load, &whole);

    load_release(whole.load);
    diagnosis.load = load;
    diagnosis.failure = failure;
    diagnosis.folded = folded;
    diagnosis.left_out_bytes = whole.held - failure->held;
    return diagnosis;
}
