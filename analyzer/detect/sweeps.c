#include "detect/sweeps.h"

#include "detect/cycles.h"
#include "detect/finding.h"

enum {
    SIZE_BITS = 8,
    /* Beyond this many pairs of stacks, further ones are not followed. */
    MOST_SWEEPS = 1 << 18,
    /* A site that has followed this many freeing stacks is crowded. */
    CROWDED = 32,
    RECENT_STACKS = 4,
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
    uint32_t youngest;
    uint64_t blocks, bytes_before_last, last_size, last_ordinal;
    uint64_t sizes; /* a bit for each, by its hash */
    const struct thread_state *first_buyer, *last_buyer;
    bool is_out_of_order, has_several_origins;
    bool is_mixed; /* its blocks came by several threads or stacks */
    bool has_old_block, has_newest, has_own_newest, has_newest_of_size, has_rebought_block;
};

struct recent_block {
    uint64_t ordinal;
    const struct site *site;
    bool is_freed;
};

struct thread_history {
    const struct thread_state *thread;
    struct process_history *process;
    struct recent_block latest[OLD_AGE]; /* a ring of its last blocks */
    uint32_t allocations;
    bool failed; /* since its last allocation; its frees are then a retry's */
    bool is_of_log;
    struct sweep sweep;
};

struct site_history {
    uint32_t last_free_stack; /* of its own blocks */
    uint32_t pair_count;
    /* A ring of the stacks of the latest sweeps before it, and their records where those are at hand. */
    uint32_t next_recent, recent_stacks[RECENT_STACKS];
    struct sweeps *recent[RECENT_STACKS];
    /* Sweeps of old blocks are the commonest, and say little. They are counted together under the latest
     * one's stack, or there would be a record for every two stacks. */
    struct sweeps *of_old_blocks;
};

struct sweep_watch {
    struct model *model;
    GPtrArray *threads, *processes; /* by depth_index() */
    GArray *sites;                  /* struct site_history, by the site's index */
    GPtrArray *all;                 /* struct sweeps */
    GHashTable *pairs;              /* the same, by their site's index and their freeing stack */
    struct latest_record latest_thread;
};

static G_GNUC_NO_INLINE struct thread_history *new_history(struct sweep_watch *watch, uint32_t thread,
                                                           unsigned depth)
{
    uint32_t process_id = job_thread(watch->model->job, thread)->process->id;
    gpointer *process = table_entry(watch->processes, depth_index(process_id, depth));
    struct thread_history *history = g_new0(struct thread_history, 1);

    if (!*process)
        *process = g_new0(struct process_history, 1);
    history->thread = model_thread(watch->model, thread);
    history->is_of_log = history->thread->process->process->omissions & OMITS_CALLERS;
    history->process = *process;
    *table_entry(watch->threads, depth_index(thread, depth)) = history;
    return history;
}

static inline struct thread_history *history_of(struct sweep_watch *watch, uint32_t thread, unsigned depth)
{
    if (is_latest_record(&watch->latest_thread, thread, depth))
        return watch->latest_thread.record;
    struct thread_history *history =
        known_entry(watch->threads, depth_index(thread, depth)) ?: new_history(watch, thread, depth);

    watch->latest_thread = (struct latest_record){history, record_key(thread, depth)};
    return history;
}

static inline struct site_history *site_history(struct sweep_watch *watch, const struct site *site)
{
    if (site->index >= watch->sites->len)
        g_array_set_size(watch->sites, site->index + 1);
    return &g_array_index(watch->sites, struct site_history, site->index);
}

static struct newest_of_size *newest_of_size(const struct thread_history *history, uint64_t size)
{
    return &history->process->by_size[size_slot(size, SIZE_BITS)];
}

static uint64_t size_bit(uint64_t size)
{
    return 1ULL << size_slot(size, 6);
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

void sweep_watch_freed(struct sweep_watch *watch, const struct block *block, const struct event *event)
{
    struct thread_history *history = history_of(watch, event->thread, block_depth(block));
    struct sweep *sweep = &history->sweep;

    if (!sweep->blocks || sweep->stack != event->stack)
        *sweep = (struct sweep){.stack = event->stack, .youngest = OLD_AGE};
    sweep->blocks++;
    if (!block)
        return;
    const struct thread_state *buyer = block_details(block)->share->thread;
    struct thread_history *buyers_history = history;

    if (buyer != history->thread)
        buyers_history = history_of(watch, buyer->thread->id, block_depth(block));
    uint32_t age = strike_off(buyers_history, block);
    sweep->last_origin = block->site->stack;
    if (!sweep->first_buyer) {
        sweep->first_buyer = buyer;
        sweep->first_origin = sweep->last_origin;
    } else {
        sweep->is_mixed |= buyer != sweep->first_buyer || sweep->last_origin != sweep->first_origin;
        sweep->has_several_origins |= sweep->last_origin != sweep->first_origin;
        sweep->is_out_of_order |= buyer == sweep->last_buyer && block->born.ordinal < sweep->last_ordinal;
        sweep->bytes_before_last += sweep->last_size;
    }
    sweep->last_buyer = buyer;
    sweep->last_ordinal = block->born.ordinal;
    sweep->last_size = block->size;
    sweep->has_old_block |= age == OLD_AGE;
    site_history(watch, block->site)->last_free_stack = event->stack;
    /* The rest only matters for a block that its thread has made lately. */
    if (age == OLD_AGE)
        return;
    const struct newest_of_size *newest = newest_of_size(history, block->size);
    sweep->sizes |= size_bit(block->size);
    sweep->has_own_newest |= !age && buyer == history->thread;
    sweep->youngest = MIN(sweep->youngest, age);
    sweep->has_newest |= block->born.ordinal == history->process->newest;
    sweep->has_newest_of_size = block->born.ordinal == newest->ordinal;
    sweep->has_rebought_block = sweep->has_newest_of_size && newest->was_rebought;
}

void sweep_watch_ran_out(struct sweep_watch *watch, const struct event *event)
{
    history_of(watch, event->thread, failure_depth(watch->model->job, event))->failed = true;
}

static struct sweeps *add_record(struct sweep_watch *watch, const struct site *site, uint32_t free_stack)
{
    struct sweeps *added = g_new(struct sweeps, 1);

    *added = (struct sweeps){.site = site, .free_stack = free_stack};
    g_ptr_array_add(watch->all, added);
    return added;
}

/* Returns the record of a pair of stacks, which is added if it is new. Returns NULL if there is no room. */
static G_GNUC_NO_INLINE struct sweeps *look_up_pair(struct sweep_watch *watch, const struct site *site,
                                                    uint32_t free_stack)
{
    gpointer key = pair_key(site->index, free_stack);
    struct sweeps *record = g_hash_table_lookup(watch->pairs, key);

    if (record || g_hash_table_size(watch->pairs) == MOST_SWEEPS)
        return record;
    record = add_record(watch, site, free_stack);
    g_hash_table_insert(watch->pairs, key, record);
    site_history(watch, site)->pair_count++;
    if (g_hash_table_size(watch->pairs) == MOST_SWEEPS)
        warn_of_too_many_loops(watch->model->job, MOST_SWEEPS);
    return record;
}

/* Returns the record in which to count a sweep, or NULL. An allocator that is stuck in a loop makes the same
 * sweep again and again. So at a crowded site, a sweep counts only if one of the last few had its stack. */
static struct sweeps *record_for(struct sweep_watch *watch, const struct site *site, uint32_t free_stack)
{
    struct site_history *own = site_history(watch, site);

    for (unsigned i = 0; i < RECENT_STACKS; i++)
        if (own->recent_stacks[i] == free_stack)
            return own->recent[i] ?: (own->recent[i] = look_up_pair(watch, site, free_stack));
    unsigned place = own->next_recent++ % RECENT_STACKS;
    own->recent_stacks[place] = free_stack;
    return own->recent[place] = own->pair_count < CROWDED ? look_up_pair(watch, site, free_stack) : NULL;
}

static bool rebuys(const struct sweep *sweep, const struct block *block)
{
    return sweep->youngest <= FRESH_AGE && sweep->blocks == 1 && sweep->has_newest_of_size &&
           sweep->last_size == block->size;
}

/* Returns false if the record is full. */
static bool count_blocks(struct sweeps *record, const struct sweep *sweep)
{
    if (record->counts.all == UINT32_MAX)
        return false;
    record->first_origin = sweep->first_origin;
    record->last_origin = sweep->last_origin;
    record->blocks += sweep->blocks;
    record->counts.all++;
    return true;
}

/* Counts the thread's sweep, which `block` has ended. */
static void count_sweep(struct sweep_watch *watch, struct thread_history *history, const struct block *block,
                        bool rebought)
{
    const struct sweep *sweep = &history->sweep;
    struct sweeps *record = record_for(watch, block->site, sweep->stack);

    if (!record || !count_blocks(record, sweep))
        return;
    struct sweep_counts *counts = &record->counts;
    bool is_young = sweep->youngest < OLD_AGE;

    counts->young += is_young;
    counts->fresh += sweep->youngest <= FRESH_AGE && !sweep->has_old_block;
    counts->excessive += sweep->is_mixed && sweep->has_newest && sweep->bytes_before_last >= block->size;
    counts->wasteful +=
        sweep->has_own_newest && sweep->has_several_origins && (sweep->sizes & size_bit(block->size));
    counts->partial += is_young && !sweep->has_newest && last_block_lives(history, block->site);
    counts->out_of_order += is_young && sweep->is_out_of_order;
    if (!rebought)
        return;
    counts->rebought++;
    counts->from_other_thread += sweep->has_rebought_block && sweep->first_buyer != history->thread;
    counts->from_other_caller +=
        sweep->last_origin != block->site->stack && watch->model->totals.bytes / 2 >= block->size;
}

static void count_old_sweep(struct sweep_watch *watch, const struct sweep *sweep, const struct site *site)
{
    struct sweeps **record = &site_history(watch, site)->of_old_blocks;

    if (!*record)
        *record = add_record(watch, site, sweep->stack);
    if (count_blocks(*record, sweep))
        (*record)->free_stack = sweep->stack;
}

void sweep_watch_allocated(struct sweep_watch *watch, const struct block *block, const struct event *event)
{
    struct thread_history *history = history_of(watch, event->thread, block_depth(block));
    struct sweep *sweep = &history->sweep;
    bool rebought = rebuys(sweep, block);

    if (sweep->blocks && !history->failed) {
        /* A log has few stacks, and only they tell its collections from other frees. */
        if (sweep->youngest == OLD_AGE && !history->is_of_log)
            count_old_sweep(watch, sweep, block->site);
        else
            count_sweep(watch, history, block, rebought);
    }
    *newest_of_size(history, block->size) = (struct newest_of_size){block->born.ordinal, rebought};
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
    watch->model = model;
    watch->sites = g_array_new(false, true, sizeof(struct site_history));
    watch->all = g_ptr_array_new_with_free_func(g_free);
    watch->pairs = g_hash_table_new(hash_pair, NULL);
    return watch;
}

const GPtrArray *sweep_watch_all(const struct sweep_watch *watch)
{
    return watch->all;
}

uint32_t sweep_watch_last_free(const struct sweep_watch *watch, const struct site *site)
{
    if (site->index >= watch->sites->len)
        return 0;
    return g_array_index(watch->sites, struct site_history, site->index).last_free_stack;
}

void sweep_watch_free(struct sweep_watch *watch)
{
    g_ptr_array_unref(watch->threads);
    g_ptr_array_unref(watch->processes);
    g_ptr_array_unref(watch->all);
    g_array_unref(watch->sites);
    g_hash_table_unref(watch->pairs);
    g_free(watch);
}
