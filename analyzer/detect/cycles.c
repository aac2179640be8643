#include "detect/cycles.h"

#include "detect/analysis.h"

enum {
    /* A thread's recent frees are kept by size. One pushed out by another size is a cycle not counted. */
    SIZE_BITS = 4,
    /* A block is "just bought" if its thread has made no more than this many since, beyond the burst's own.
     */
    YOUNG_SLACK = 1,
    RECENT_LOOPS = 1024,
    DEPTHS = 3,
    /* Beyond these, further loops and threads are not told apart. */
    MOST_LOOPS = 1 << 18,
    MOST_THREADS_A_SITE = 64,
};

struct recent_free {
    uint64_t size, duration;
    uint64_t burst;
    uint32_t count;
    uint32_t stack, own_stack;
    uint32_t age; /* in allocations of the block's thread */
};

struct thread_memory {
    struct recent_free frees[1 << SIZE_BITS];
    uint64_t burst;
    uint32_t burst_length, last_free_stack;
    uint64_t time_since_failure;
    bool in_burst, failed, freed_since_failure;
};

struct thread_total {
    uint32_t thread;
    uint64_t bytes;
};

struct cycles {
    struct model *model;
    GPtrArray *threads, *loops, *threads_by_site;
    GHashTable *index;
    struct loop *recent[RECENT_LOOPS];
    uint64_t bursts;
};

uint32_t shared_frames(const struct stack *left, const struct stack *right)
{
    uint32_t shared = 0;

    while (!left->cut && !right->cut && shared < MIN(left->count, right->count) &&
           memcmp(&left->frames[left->count - 1 - shared], &right->frames[right->count - 1 - shared],
                  sizeof(struct frame)) == 0)
        shared++;
    return shared;
}

/* A pool's own frees and allocations lie between those that it makes of its parent, so each has its own
 * record. One that refuses a request does not say its depth, and is taken to be outermost. */
static struct thread_memory *memory_of(struct cycles *cycles, uint32_t thread, unsigned depth)
{
    gpointer *memory = table_entry(cycles->threads, thread * DEPTHS + MIN(depth, DEPTHS - 1));

    return *memory = *memory ?: g_new0(struct thread_memory, 1);
}

static unsigned depth_of(const struct block *block)
{
    return block && block->nesting ? block->nesting->depth : 0;
}

static struct recent_free *recent_free(struct thread_memory *memory, uint64_t size)
{
    return &memory->frees[size * 0x9e3779b97f4a7c15 >> (64 - SIZE_BITS)];
}

static void freed(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct cycles *cycles = state;
    struct thread_memory *memory = memory_of(cycles, event->thread, depth_of(block));
    uint64_t size = block ? block->size : event->size;
    struct recent_free *recent = recent_free(memory, size);

    (void)model;
    if (!memory->in_burst) {
        memory->burst = ++cycles->bursts;
        memory->burst_length = 0;
    }
    memory->in_burst = true;
    memory->burst_length++;
    memory->last_free_stack = event->stack;
    memory->freed_since_failure = memory->failed;
    memory->time_since_failure += event_duration(event);
    bool adds = recent->size == size && recent->stack == event->stack && recent->count < UINT32_MAX;
    *recent = (struct recent_free){.size = size,
                                   .duration = event_duration(event) + (adds ? recent->duration : 0),
                                   .burst = memory->burst,
                                   .count = 1 + (adds ? recent->count : 0),
                                   .stack = event->stack,
                                   .own_stack = block ? block->site->stack : 0,
                                   .age = block ? block->share->thread->allocations_at[block->heap != 0] -
                                                      block->thread_ordinal - 1
                                                : 0};
}

static void failed(void *state, struct model *model, const struct event *event, uint64_t size)
{
    struct thread_memory *memory =
        memory_of(state, event->thread, job_heap(model->job, event->heap)->pool != NULL);

    (void)size;
    if (!(event->flags & EVENT_OUT_OF_MEMORY))
        return;
    memory->time_since_failure = (memory->failed ? memory->time_since_failure : 0) + event_duration(event);
    memory->failed = true;
}

static struct loop *loop_of(struct cycles *cycles, const struct site *site, uint32_t free_stack,
                            enum occasion occasion)
{
    /* Which place freed matters only if it was on the way; all others are one loop, or there would be a loop
     * for every two stacks. */
    gpointer key =
        pair_key((uint64_t)site->index << 2 | occasion, occasion == FREED_EARLIER ? 0 : free_stack);
    struct loop **recent = &cycles->recent[hash_pair(key) % RECENT_LOOPS], *loop = *recent;

    if (loop && loop->site == site && loop->occasion == occasion &&
        (occasion == FREED_EARLIER || loop->free_stack == free_stack))
        return loop;
    loop = g_hash_table_lookup(cycles->index, key);
    if (!loop && cycles->loops->len < MOST_LOOPS) {
        loop = g_memdup2(
            &(struct loop){
                .site = site, .free_stack = free_stack, .occasion = occasion, .from = cycles->model->now},
            sizeof *loop);
        g_hash_table_insert(cycles->index, key, loop);
        g_ptr_array_add(cycles->loops, loop);
        if (cycles->loops->len == MOST_LOOPS)
            job_warn(cycles->model->job,
                     "thrash follows the first %d loops; --from, --to or --pid would narrow the run",
                     MOST_LOOPS);
    }
    return *recent = loop;
}

static void credit_thread(struct cycles *cycles, const struct site *site, uint32_t thread, uint64_t bytes)
{
    GArray **totals = (GArray **)table_entry(cycles->threads_by_site, site->index);

    *totals = *totals ?: g_array_new(false, false, sizeof(struct thread_total));
    FOR_EACH_VALUE (struct thread_total, total, *totals) {
        if (total->thread == thread) {
            total->bytes += bytes;
            return;
        }
    }
    if ((*totals)->len < MOST_THREADS_A_SITE)
        g_array_append_vals(*totals, &(struct thread_total){thread, bytes}, 1);
}

static struct loop *count_cycle(struct cycles *cycles, const struct site *site, const struct event *event,
                                uint32_t free_stack, enum occasion occasion, uint64_t burst, uint64_t time)
{
    struct loop *loop = loop_of(cycles, site, free_stack, occasion);

    if (!loop)
        return NULL;
    loop->cycles++;
    loop->rounds += burst != loop->last_burst;
    loop->last_burst = burst;
    loop->bytes += event->size;
    loop->driver_time += time + event_duration(event);
    loop->to = event->time;
    credit_thread(cycles, site, event->thread, event->size);
    return loop;
}

/* An LRU cache also frees on its way to an allocation, but gives up its oldest block; and a plain resize is
 * under no pressure from other memory. */
static bool was_flushed(const struct model *model, const struct thread_memory *memory,
                        const struct recent_free *recent, const struct block *block)
{
    if (recent->age > memory->burst_length - 1 + YOUNG_SLACK || recent->own_stack == block->site->stack ||
        model->totals.bytes < 2 * block->size)
        return false;
    const struct stack *freeing = job_stack(model->job, recent->stack);
    return shared_frames(freeing, job_stack(model->job, block->site->stack)) >
           shared_frames(freeing, job_stack(model->job, recent->own_stack));
}

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct cycles *cycles = state;
    struct thread_memory *memory = memory_of(cycles, event->thread, depth_of(block));
    struct recent_free *recent = recent_free(memory, block->size);
    bool matches = recent->count && recent->size == block->size;
    uint64_t free_time = matches ? recent->duration / recent->count : 0;

    if (memory->freed_since_failure) {
        count_cycle(cycles, block->site, event, memory->last_free_stack, FREED_AFTER_FAILURE, memory->burst,
                    memory->time_since_failure);
    } else if (matches) {
        struct loop *loop = count_cycle(cycles, block->site, event, recent->stack,
                                        recent->burst == memory->burst ? FREED_ON_THE_WAY : FREED_EARLIER,
                                        recent->burst, free_time);
        if (loop && loop->occasion == FREED_ON_THE_WAY)
            loop->flushed += was_flushed(model, memory, recent, block);
    }
    if (matches) {
        recent->duration -= free_time;
        recent->count--;
    }
    memory->in_burst = memory->failed = memory->freed_since_failure = false;
}

static void free_totals(gpointer totals)
{
    if (totals)
        g_array_unref(totals);
}

struct cycles *cycles_start(struct model *model)
{
    struct cycles *cycles = g_new0(struct cycles, 1);

    cycles->model = model;
    cycles->threads = g_ptr_array_new_with_free_func(g_free);
    cycles->loops = g_ptr_array_new_with_free_func(g_free);
    cycles->threads_by_site = g_ptr_array_new_with_free_func(free_totals);
    cycles->index = g_hash_table_new(hash_pair, NULL);
    model_observe(
        model, (struct observer){.state = cycles, .allocated = allocated, .freed = freed, .failed = failed});
    return cycles;
}

const GPtrArray *cycles_loops(const struct cycles *cycles)
{
    return cycles->loops;
}

void cycles_each_thread(const struct cycles *cycles, const struct site *site,
                        void (*each)(const struct thread *, uint64_t bytes, void *), void *state)
{
    FOR_EACH_VALUE (struct thread_total, total, (GArray *)cycles->threads_by_site->pdata[site->index])
        each(job_thread(cycles->model->job, total->thread), total->bytes, state);
}

void cycles_free(struct cycles *cycles)
{
    g_ptr_array_unref(cycles->threads);
    g_ptr_array_unref(cycles->loops);
    g_ptr_array_unref(cycles->threads_by_site);
    g_hash_table_unref(cycles->index);
    g_free(cycles);
}
