#include "detect/sweeps.h"

#include "detect/cycles.h"
#include "detect/finding.h"

enum {
    SIZE_BITS = 8,
    RECENT_SWEEPS = 1024,
    /* Beyond this many pairs of stacks, further ones are not followed. */
    MOST_SWEEPS = 1 << 18,
};

/* Blocks are named by the ordinals of their births. */
struct newest_of_size {
    uint64_t ordinal;
    bool was_rebought;
};

struct process_history {
    uint64_t newest;
    struct newest_of_size by_size[1 << SIZE_BITS];
};

/* The sweep that a thread is making. */
struct sweep {
    uint32_t stack, first_origin, last_origin;
    uint32_t youngest, oldest;
    uint64_t blocks, bytes_before_last, last_size, last_ordinal;
    const struct thread_state *first_buyer, *last_buyer;
    bool is_out_of_order;
    bool is_mixed; /* its blocks came by several threads or stacks */
    bool has_newest, has_newest_of_size, has_rebought_block;
};

struct recent_block {
    uint64_t ordinal;
    const struct site *site;
    bool is_freed;
};

struct thread_history {
    struct process_history *process;
    struct recent_block latest[OLD_AGE]; /* a ring of its last blocks */
    uint32_t allocations;
    bool failed; /* since its last allocation; its frees are then a retry's */
    struct sweep sweep;
};

struct sweep_watch {
    GPtrArray *threads, *processes; /* by depth_index() */
    GPtrArray *all;
    GPtrArray *last_frees; /* a stack for each site */
    GPtrArray *old_sweeps; /* a struct sweeps for each site */
    GHashTable *index;
    struct sweeps *recent[RECENT_SWEEPS];
};

static struct thread_history *new_history(struct sweep_watch *watch, const struct model *model,
                                          uint32_t thread, unsigned depth)
{
    uint32_t process_id = job_thread(model->job, thread)->process->id;
    gpointer *process = table_entry(watch->processes, depth_index(process_id, depth));
    struct thread_history *history = g_new0(struct thread_history, 1);

    if (!*process)
        *process = g_new0(struct process_history, 1);
    history->process = *process;
    return history;
}

static inline struct thread_history *history_of(struct sweep_watch *watch, const struct model *model,
                                                uint32_t thread, unsigned depth)
{
    gpointer *history = table_entry(watch->threads, depth_index(thread, depth));

    if (!*history)
        *history = new_history(watch, model, thread, depth);
    return *history;
}

static struct newest_of_size *newest_of_size(const struct thread_history *history, uint64_t size)
{
    return &history->process->by_size[size_slot(size, SIZE_BITS)];
}

static struct recent_block *block_of_age(struct thread_history *history, uint32_t age)
{
    return &history->latest[(history->allocations - 1 - age) % OLD_AGE];
}

/* Notes that the block is freed. Returns its age, or OLD_AGE if it is older than that. */
static uint32_t strike_off(struct thread_history *buyer, const struct block *block)
{
    if (block->born.ordinal < block_of_age(buyer, OLD_AGE - 1)->ordinal)
        return OLD_AGE;
    for (uint32_t age = 0; age < OLD_AGE; age++) {
        if (block_of_age(buyer, age)->ordinal == block->born.ordinal) {
            block_of_age(buyer, age)->is_freed = true;
            return age;
        }
    }
    return OLD_AGE;
}

static bool last_block_lives(struct thread_history *history, const struct site *site)
{
    for (uint32_t age = 0; age < OLD_AGE; age++)
        if (block_of_age(history, age)->site == site)
            return !block_of_age(history, age)->is_freed;
    return false;
}

static void freed(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct sweep_watch *watch = state;
    struct thread_history *history = history_of(watch, model, event->thread, block_depth(block));
    struct sweep *sweep = &history->sweep;

    if (!sweep->blocks || sweep->stack != event->stack)
        *sweep = (struct sweep){.stack = event->stack, .youngest = OLD_AGE};
    sweep->blocks++;
    if (!block)
        return;
    const struct thread_state *buyer = block->share->thread;
    const struct newest_of_size *newest = newest_of_size(history, block->size);
    uint32_t age = strike_off(history_of(watch, model, buyer->thread->id, block_depth(block)), block);

    if (!sweep->first_buyer) {
        sweep->first_buyer = buyer;
        sweep->first_origin = block->site->stack;
    }
    sweep->last_origin = block->site->stack;
    sweep->is_mixed |= buyer != sweep->first_buyer || sweep->last_origin != sweep->first_origin;
    sweep->is_out_of_order |= buyer == sweep->last_buyer && block->born.ordinal < sweep->last_ordinal;
    sweep->last_buyer = buyer;
    sweep->last_ordinal = block->born.ordinal;
    sweep->youngest = MIN(sweep->youngest, age);
    sweep->oldest = MAX(sweep->oldest, age);
    sweep->bytes_before_last += sweep->last_size;
    sweep->last_size = block->size;
    sweep->has_newest |= block->born.ordinal == history->process->newest;
    sweep->has_newest_of_size = block->born.ordinal == newest->ordinal;
    sweep->has_rebought_block = sweep->has_newest_of_size && newest->was_rebought;
    *table_entry(watch->last_frees, block->site->index) = GUINT_TO_POINTER(event->stack);
}

static void failed(void *state, struct model *model, const struct event *event, uint64_t size)
{
    (void)size;
    if (event->flags & EVENT_OUT_OF_MEMORY)
        history_of(state, model, event->thread, failure_depth(model->job, event))->failed = true;
}

static struct sweeps *sweeps_of(struct sweep_watch *watch, struct job *job, const struct site *site,
                                uint32_t free_stack)
{
    gpointer key = pair_key(site->index, free_stack);
    struct sweeps **recent = &watch->recent[hash_pair(key) % RECENT_SWEEPS];

    if (*recent && (*recent)->site == site && (*recent)->free_stack == free_stack)
        return *recent;
    *recent = g_hash_table_lookup(watch->index, key);
    if (!*recent && g_hash_table_size(watch->index) < MOST_SWEEPS) {
        *recent = g_memdup2(&(struct sweeps){.site = site, .free_stack = free_stack}, sizeof **recent);
        g_hash_table_insert(watch->index, key, *recent);
        g_ptr_array_add(watch->all, *recent);
        if (g_hash_table_size(watch->index) == MOST_SWEEPS)
            warn_of_too_many_loops(job, MOST_SWEEPS);
    }
    return *recent;
}

/* Sweeps of old blocks are the commonest, and say little. Those before one site are counted together under
 * the latest one's stack, or there would be a record for every two stacks. */
static struct sweeps *old_sweeps_of(struct sweep_watch *watch, const struct site *site, uint32_t free_stack)
{
    struct sweeps **sweeps = (struct sweeps **)table_entry(watch->old_sweeps, site->index);

    if (!*sweeps) {
        *sweeps = g_memdup2(&(struct sweeps){.site = site}, sizeof **sweeps);
        g_ptr_array_add(watch->all, *sweeps);
    }
    (*sweeps)->free_stack = free_stack;
    return *sweeps;
}

static bool rebuys(const struct sweep *sweep, const struct block *block)
{
    return sweep->blocks == 1 && sweep->has_newest_of_size && sweep->last_size == block->size &&
           sweep->youngest <= FRESH_AGE;
}

static void count_sweep(struct sweeps *sweeps, const struct model *model, struct thread_history *history,
                        const struct block *block)
{
    const struct sweep *sweep = &history->sweep;
    struct sweep_counts *counts = &sweeps->counts;

    sweeps->first_origin = sweep->first_origin;
    sweeps->last_origin = sweep->last_origin;
    sweeps->blocks += sweep->blocks;
    counts->all++;
    counts->young += sweep->youngest < OLD_AGE;
    counts->fresh += sweep->youngest <= FRESH_AGE && sweep->oldest < OLD_AGE;
    counts->excessive += sweep->is_mixed && sweep->has_newest && sweep->bytes_before_last >= block->size;
    if (sweep->youngest == OLD_AGE)
        return;
    counts->partial += !sweep->has_newest && last_block_lives(history, block->site);
    counts->out_of_order += sweep->is_out_of_order;
    if (!rebuys(sweep, block))
        return;
    counts->rebought++;
    counts->from_other_thread += sweep->has_rebought_block && sweep->first_buyer != block->share->thread;
    counts->from_other_caller +=
        sweep->last_origin != block->site->stack && model->totals.bytes / 2 >= block->size;
}

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct thread_history *history = history_of(state, model, event->thread, block_depth(block));
    struct sweep *sweep = &history->sweep;

    if (sweep->blocks && !history->failed) {
        /* A log has few stacks, and only they tell its collections from other frees. */
        bool is_old =
            sweep->youngest == OLD_AGE && !(block->site->process->process->omissions & OMITS_CALLERS);
        struct sweeps *sweeps = is_old ? old_sweeps_of(state, block->site, sweep->stack)
                                       : sweeps_of(state, model->job, block->site, sweep->stack);
        if (sweeps)
            count_sweep(sweeps, model, history, block);
    }
    *newest_of_size(history, block->size) =
        (struct newest_of_size){block->born.ordinal, rebuys(sweep, block)};
    history->process->newest = block->born.ordinal;
    history->latest[history->allocations++ % OLD_AGE] =
        (struct recent_block){.ordinal = block->born.ordinal, .site = block->site};
    history->failed = false;
    sweep->blocks = 0;
}

struct sweep_watch *sweep_watch_start(struct model *model)
{
    struct sweep_watch *watch = g_new0(struct sweep_watch, 1);

    watch->threads = g_ptr_array_new_with_free_func(g_free);
    watch->processes = g_ptr_array_new_with_free_func(g_free);
    watch->all = g_ptr_array_new_with_free_func(g_free);
    watch->last_frees = g_ptr_array_new();
    watch->old_sweeps = g_ptr_array_new();
    watch->index = g_hash_table_new(hash_pair, NULL);
    model_observe(
        model, (struct observer){.state = watch, .allocated = allocated, .freed = freed, .failed = failed});
    return watch;
}

const GPtrArray *sweep_watch_all(const struct sweep_watch *watch)
{
    return watch->all;
}

uint32_t sweep_watch_last_free(const struct sweep_watch *watch, const struct site *site)
{
    return site->index < watch->last_frees->len ? GPOINTER_TO_UINT(watch->last_frees->pdata[site->index]) : 0;
}

void sweep_watch_free(struct sweep_watch *watch)
{
    g_ptr_array_unref(watch->threads);
    g_ptr_array_unref(watch->processes);
    g_ptr_array_unref(watch->all);
    g_ptr_array_unref(watch->last_frees);
    g_ptr_array_unref(watch->old_sweeps);
    g_hash_table_unref(watch->index);
    g_free(watch);
}
