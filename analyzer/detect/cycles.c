#include "detect/cycles.h"

enum {
    /* A thread's recent frees are kept by size. One pushed out by another size is a cycle not counted. */
    SIZE_BITS = 4,
    /* Beyond these, further loops and threads are not told apart. */
    MOST_LOOPS = 1 << 18,
    MOST_FREE_STACKS_A_SITE = 4,
    MOST_THREADS_A_SITE = 64,
};

struct recent_free {
    uint64_t size, duration;
    uint64_t burst;
    uint32_t count;
    uint32_t stack;
    uint8_t kind;
    bool has_no_site; /* the block was made before the first event */
};

struct thread_memory {
    struct recent_free frees[1 << SIZE_BITS];
    uint64_t burst;
    bool in_burst;
};

struct thread_total {
    uint32_t thread;
    uint64_t bytes;
};

/* A site's loops that differ only in where they free. The stacks are kept beside the pointers, so that a
 * search reads none of the loops. The last loop takes the places that find no room, or there would be a loop
 * for every two stacks. */
struct alike_loops {
    uint32_t count;
    uint32_t free_stacks[MOST_FREE_STACKS_A_SITE - 1];
    struct loop *loops[MOST_FREE_STACKS_A_SITE];
};

/* What few sites need. */
struct site_extras {
    GArray *other_threads;      /* struct thread_total */
    struct alike_loops keeping; /* those that are FREED_ON_THE_WAY and do not give back */
    struct alike_loops resized;
    struct alike_loops earlier[2]; /* by whether they give back */
};

struct own_free {
    uint64_t size;
    uint32_t stack, thread;
    uint32_t duration; /* as an event has it */
};

/* What most cycles need is kept here, where it takes the fewest reads to reach. */
struct site_memory {
    uint64_t unmatched_frees; /* of its own blocks, that no cycle has gone with yet */
    struct own_free last_free;
    struct thread_total first_thread;
    struct alike_loops usual;   /* those that are FREED_ON_THE_WAY and give back */
    struct site_extras *extras; /* or NULL */
};

/* A cycle is added to its loop only when the next one comes. Among many loops its own is seldom in the
 * processor's cache, and is fetched meanwhile. */
struct latest_cycle {
    struct loop *loop; /* or NULL */
    uint32_t own_free_stack;
    uint64_t bytes, driver_time, time;
};

struct cycles {
    struct model *model;
    GPtrArray *threads, *loops;
    GArray *sites; /* struct site_memory, by the site's index */
    uint64_t bursts;
    struct latest_record latest_thread;
    struct latest_cycle latest;
};

static G_GNUC_NO_INLINE struct thread_memory *new_memory(struct cycles *cycles, uint32_t index)
{
    return *table_entry(cycles->threads, index) = g_new0(struct thread_memory, 1);
}

static inline struct thread_memory *memory_of(struct cycles *cycles, uint32_t thread, unsigned depth)
{
    if (is_latest_record(&cycles->latest_thread, thread, depth))
        return cycles->latest_thread.record;
    uint32_t index = depth_index(thread, depth);
    struct thread_memory *memory = known_entry(cycles->threads, index) ?: new_memory(cycles, index);

    cycles->latest_thread = (struct latest_record){memory, record_key(thread, depth)};
    return memory;
}

static inline struct site_memory *site_memory(struct cycles *cycles, const struct site *site)
{
    if (site->index >= cycles->sites->len)
        g_array_set_size(cycles->sites, site->index + 1);
    return &g_array_index(cycles->sites, struct site_memory, site->index);
}

static struct recent_free *recent_free(struct thread_memory *memory, uint64_t size, unsigned kind)
{
    return &memory->frees[(size_slot(size, SIZE_BITS) + kind) % G_N_ELEMENTS(memory->frees)];
}

static void note_own_free(struct cycles *cycles, const struct site *site, struct own_free last)
{
    struct site_memory *own = site_memory(cycles, site);

    own->unmatched_frees++;
    own->last_free = last;
}

uint64_t cycles_freed(struct cycles *cycles, const struct block *block, const struct event *event)
{
    struct thread_memory *memory = memory_of(cycles, event->thread, block_depth(block));
    uint64_t size = block ? block->size : event->size;
    uint8_t kind = block ? block_details(block)->kind : event->kind;
    struct recent_free *recent = recent_free(memory, size, kind);

    if (block)
        note_own_free(cycles, block->site,
                      (struct own_free){size, event->stack, event->thread, event->duration});
    if (!memory->in_burst)
        memory->burst = ++cycles->bursts;
    memory->in_burst = true;
    if (recent->size != size || recent->kind != kind || recent->stack != event->stack ||
        recent->count == UINT32_MAX)
        *recent = (struct recent_free){.size = size, .stack = event->stack, .kind = kind};
    recent->has_no_site = !block;
    recent->burst = memory->burst;
    recent->duration += event_duration(event);
    recent->count++;
    return memory->burst;
}

void warn_of_too_many_loops(struct job *job, int most)
{
    job_warn(job, "thrash follows the first %d loops; --from, --to or --pid would narrow the run", most);
}

static struct site_extras *extras_of(struct site_memory *own)
{
    if (!own->extras) {
        own->extras = g_new0(struct site_extras, 1);
        own->extras->other_threads = g_array_new(false, false, sizeof(struct thread_total));
    }
    return own->extras;
}

/* Adds a loop to those that are like it, and returns it. If there is no room it returns the last of those, or
 * NULL. */
static G_GNUC_NO_INLINE struct loop *add_loop(struct cycles *cycles, struct alike_loops *alike,
                                              struct loop loop)
{
    if (cycles->loops->len == MOST_LOOPS)
        return alike->count ? alike->loops[alike->count - 1] : NULL;
    struct loop *added = g_memdup2(&loop, sizeof loop);

    added->from = cycles->model->now;
    if (alike->count < G_N_ELEMENTS(alike->free_stacks))
        alike->free_stacks[alike->count] = added->free_stack;
    alike->loops[alike->count++] = added;
    g_ptr_array_add(cycles->loops, added);
    if (cycles->loops->len == MOST_LOOPS)
        warn_of_too_many_loops(cycles->model->job, MOST_LOOPS);
    return added;
}

/* Returns the place among `alike` of the loop that frees at `free_stack`. That loop may not be there yet. */
static unsigned place_among(const struct alike_loops *alike, uint32_t free_stack)
{
    unsigned place = 0;

    while (place < G_N_ELEMENTS(alike->free_stacks) && alike->free_stacks[place] != free_stack)
        place++;
    return MIN(place, alike->count);
}

static inline struct alike_loops *loops_like(struct site_memory *own, enum occasion occasion, bool gives_back)
{
    if (occasion == FREED_ON_THE_WAY)
        return gives_back ? &own->usual : &extras_of(own)->keeping;
    if (occasion == FREED_AT_ANOTHER_SIZE)
        return &extras_of(own)->resized;
    return &extras_of(own)->earlier[gives_back];
}

/* Returns the site's loop for this cycle, which is added if it is new. Returns NULL if there is no room. */
static inline struct loop *loop_of(struct cycles *cycles, struct site_memory *own, const struct site *site,
                                   uint32_t free_stack, enum occasion occasion)
{
    bool gives_back = own->unmatched_frees > 0;
    struct alike_loops *alike = loops_like(own, occasion, gives_back);
    /* Which place freed matters only if it was on the way. */
    unsigned place = occasion == FREED_EARLIER ? 0 : place_among(alike, free_stack);

    if (place < alike->count)
        return alike->loops[place];
    return add_loop(
        cycles, alike,
        (struct loop){
            .site = site, .free_stack = free_stack, .occasion = occasion, .gives_back = gives_back});
}

static inline void credit_thread(struct site_memory *own, uint32_t thread, uint64_t bytes)
{
    if (own->first_thread.thread == thread || !own->first_thread.thread) {
        own->first_thread.thread = thread;
        own->first_thread.bytes += bytes;
        return;
    }
    GArray *others = extras_of(own)->other_threads;
    FOR_EACH_VALUE (struct thread_total, total, others) {
        if (total->thread == thread) {
            total->bytes += bytes;
            return;
        }
    }
    if (1 + others->len < MOST_THREADS_A_SITE)
        g_array_append_vals(others, &(struct thread_total){thread, bytes}, 1);
}

static inline void add_latest_cycle(struct cycles *cycles)
{
    const struct latest_cycle *cycle = &cycles->latest;
    struct loop *loop = cycle->loop;

    if (!loop)
        return;
    loop->own_free_stack = cycle->own_free_stack;
    loop->cycles++;
    loop->bytes += cycle->bytes;
    loop->driver_time += cycle->driver_time;
    loop->to = cycle->time;
}

static inline __attribute__((always_inline)) void count_cycle(struct cycles *cycles, const struct site *site,
                                                              const struct event *event, uint32_t free_stack,
                                                              enum occasion occasion, uint64_t time)
{
    struct site_memory *own = site_memory(cycles, site);
    struct loop *loop = loop_of(cycles, own, site, free_stack, occasion);

    if (!loop)
        return;
    own->unmatched_frees -= own->unmatched_frees > 0;
    add_latest_cycle(cycles);
    __builtin_prefetch(&loop->own_free_stack, 1);
    __builtin_prefetch(&loop->to, 1);
    cycles->latest = (struct latest_cycle){.loop = loop,
                                           .own_free_stack = own->last_free.stack,
                                           .bytes = event->size,
                                           .driver_time = time + event_duration(event),
                                           .time = event->time};
    credit_thread(own, event->thread, event->size);
}

/* retries.c has the loop of a retry, which must not be counted here as well. */
static G_GNUC_NO_INLINE void pass_over_retry(struct cycles *cycles, const struct site *site,
                                             const struct event *event)
{
    struct site_memory *own = site_memory(cycles, site);

    own->unmatched_frees -= own->unmatched_frees > 0;
    credit_thread(own, event->thread, event->size);
}

static G_GNUC_NO_INLINE void count_if_resized(struct cycles *cycles, const struct site *site,
                                              const struct event *event)
{
    const struct site_memory *own = site_memory(cycles, site);

    if (own->unmatched_frees && own->last_free.thread == event->thread && own->last_free.size != event->size)
        count_cycle(cycles, site, event, own->last_free.stack, FREED_AT_ANOTHER_SIZE,
                    event_duration(&(struct event){.duration = own->last_free.duration}));
}

void cycles_allocated(struct cycles *cycles, const struct block *block, const struct event *event,
                      bool is_retry)
{
    struct thread_memory *memory = memory_of(cycles, event->thread, block_depth(block));
    struct recent_free *recent = recent_free(memory, block->size, block_details(block)->kind);
    bool matches = recent->count && recent->size == block->size && recent->kind == block_details(block)->kind;
    uint64_t free_time = matches ? recent->duration : 0;

    /* A division is slow, and most sizes have one free waiting. */
    if (matches && recent->count > 1)
        free_time /= recent->count;
    if (is_retry) {
        pass_over_retry(cycles, block->site, event);
    } else if (matches) {
        enum occasion occasion = recent->burst == memory->burst ? FREED_ON_THE_WAY : FREED_EARLIER;
        /* A block that is older than the trace may well have been this site's. */
        if (recent->has_no_site)
            note_own_free(cycles, block->site, (struct own_free){.stack = recent->stack});
        count_cycle(cycles, block->site, event, recent->stack, occasion, free_time);
    } else if (block->site->live_count == 1 && !block->site->heap && !block->site->tenant) {
        count_if_resized(cycles, block->site, event);
    }
    if (matches) {
        recent->duration -= free_time;
        recent->count--;
    }
    memory->in_burst = false;
}

static void clear_site(gpointer data)
{
    struct site_memory *site = data;

    if (site->extras)
        g_array_unref(site->extras->other_threads);
    g_free(site->extras);
}

struct cycles *cycles_start(struct model *model)
{
    struct cycles *cycles = g_new0(struct cycles, 1);

    cycles->model = model;
    cycles->threads = g_ptr_array_new_with_free_func(g_free);
    cycles->loops = g_ptr_array_new_with_free_func(g_free);
    cycles->sites = g_array_new(false, true, sizeof(struct site_memory));
    g_array_set_clear_func(cycles->sites, clear_site);
    return cycles;
}

const GPtrArray *cycles_loops(struct cycles *cycles)
{
    add_latest_cycle(cycles);
    cycles->latest.loop = NULL;
    return cycles->loops;
}

void cycles_each_thread(const struct cycles *cycles, const struct site *site,
                        void (*each)(const struct thread *, uint64_t bytes, void *), void *state)
{
    const struct site_memory *own = &g_array_index(cycles->sites, struct site_memory, site->index);

    each(job_thread(cycles->model->job, own->first_thread.thread), own->first_thread.bytes, state);
    if (!own->extras)
        return;
    FOR_EACH_VALUE (struct thread_total, total, own->extras->other_threads)
        each(job_thread(cycles->model->job, total->thread), total->bytes, state);
}

void cycles_free(struct cycles *cycles)
{
    g_ptr_array_unref(cycles->threads);
    g_ptr_array_unref(cycles->loops);
    g_array_unref(cycles->sites);
    g_free(cycles);
}
