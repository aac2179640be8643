#include "detect/cycles.h"

#include "detect/routine.h"

enum {
    /* A thread's recent frees are kept by size. One pushed out by another size is a cycle not counted. */
    SIZE_BITS = 4,
    /* Beyond these, further loops and threads are not told apart. */
    MOST_LOOPS = 1 << 18,
    MOST_FREE_STACKS_A_SITE = 4,
    MOST_THREADS_A_SITE = 64,
    /* CuPy asks three times before it frees anything, and a program may add a try of its own. A thread that
     * fails more often has turned requests away. */
    MOST_TRIES = 4,
    /* Frees made no room if routine ones gave back this many times as much. */
    ROUTINE_FACTOR = 16,
    /* A request that is larger than the refused one by less than this part may only have been rounded up. */
    ROUNDING_PART = 16,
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
    uint32_t failure_stack;
    uint32_t relief_stack;  /* of the free that most likely answered the failure */
    uint64_t tries;         /* failures since it last made room for the same request */
    uint64_t routine_bytes; /* that routine stacks have freed since the failure */
    uint64_t room_made;     /* the bytes of the other frees, without the failed request's own blocks */
    uint64_t time_since_failure;
    uint64_t refused_size; /* a request for less is a fallback, and no retry */
    bool in_burst, failed, freed_since_failure, has_fallen_back;
    bool sizes_vary;    /* this refused size differs from the one before the last success */
    bool has_collected; /* it has freed a pool's block since a driver refused it */
    bool has_given_up;  /* that pool has failed too, so later frees are those of the error's way out */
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
    struct alike_loops earlier[2], after_failure[2]; /* by whether they give back */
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
    uint64_t burst, bytes, driver_time, time;
};

struct cycles {
    struct model *model;
    GPtrArray *threads, *loops;
    GArray *sites; /* struct site_memory, by the site's index */
    struct routine routine;
    uint64_t bursts;
    bool has_failure;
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

static G_GNUC_NO_INLINE void note_collection(struct cycles *cycles, const struct event *event)
{
    struct thread_memory *of_driver = memory_of(cycles, event->thread, 0);

    of_driver->has_collected = of_driver->failed && !of_driver->has_given_up;
}

bool cycles_is_routine_free(const struct cycles *cycles, uint32_t stack)
{
    return routine_has_stack(&cycles->routine, stack);
}

/* A thread may go about its usual frees between making room and trying again. */
static G_GNUC_NO_INLINE void note_free_after_failure(const struct routine *routine,
                                                     struct thread_memory *memory, const struct block *block,
                                                     uint32_t stack)
{
    bool is_routine = routine_has_stack(routine, stack);

    if (!memory->freed_since_failure)
        memory->room_made = memory->routine_bytes = 0;
    /* A block that is older than the trace has no known size. */
    if (is_routine)
        memory->routine_bytes += block ? block->size : 0;
    else if (!block || !routine_would_free(routine, block))
        memory->room_made += block ? block->size : 1;
    if (!is_routine || !memory->freed_since_failure)
        memory->relief_stack = stack;
}

void cycles_freed(struct cycles *cycles, const struct block *block, const struct event *event)
{
    if (G_UNLIKELY(cycles->has_failure) && block_depth(block))
        note_collection(cycles, event);
    struct thread_memory *memory = memory_of(cycles, event->thread, block_depth(block));
    uint64_t size = block ? block->size : event->size;
    uint8_t kind = block ? block_details(block)->kind : event->kind;
    struct recent_free *recent = recent_free(memory, size, kind);

    if (block)
        note_own_free(cycles, block->site,
                      (struct own_free){size, event->stack, event->thread, event->duration});
    if (!memory->in_burst) {
        memory->burst = ++cycles->bursts;
        /* The thread has made do with smaller blocks, and is done with them. */
        memory->failed &= !memory->has_fallen_back;
    }
    memory->in_burst = true;
    if (G_UNLIKELY(memory->failed))
        note_free_after_failure(&cycles->routine, memory, block, event->stack);
    routine_count_free(&cycles->routine, block, event->stack, memory->burst,
                       memory->failed && memory->tries <= MOST_TRIES);
    memory->freed_since_failure = memory->failed;
    memory->time_since_failure += event_duration(event);
    if (recent->size != size || recent->kind != kind || recent->stack != event->stack ||
        recent->count == UINT32_MAX)
        *recent = (struct recent_free){.size = size, .stack = event->stack, .kind = kind};
    recent->has_no_site = !block;
    recent->burst = memory->burst;
    recent->duration += event_duration(event);
    recent->count++;
}

void cycles_ran_out(struct cycles *cycles, const struct event *event)
{
    unsigned depth = failure_depth(cycles->model->job, event);
    struct thread_memory *of_driver = memory_of(cycles, event->thread, 0),
                         *memory = memory_of(cycles, event->thread, depth);

    of_driver->has_given_up = depth > 0;
    of_driver->has_collected &= of_driver->failed && !of_driver->has_given_up;
    memory->time_since_failure = (memory->failed ? memory->time_since_failure : 0) + event_duration(event);
    memory->freed_since_failure &= !memory->has_fallen_back;
    memory->tries = memory->failed && !memory->freed_since_failure ? memory->tries + 1 : 1;
    if (!memory->failed)
        memory->sizes_vary = event->size != memory->refused_size;
    memory->failed = cycles->has_failure = true;
    memory->failure_stack = event->stack;
    memory->has_fallen_back = false;
    /* A block that fails at its first use is tried again by another use, and not by an allocation. */
    memory->refused_size = event->flags & EVENT_LATE ? 0 : event->size;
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
    if (occasion == FREED_EARLIER)
        return &extras_of(own)->earlier[gives_back];
    return &extras_of(own)->after_failure[gives_back];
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
    loop->rounds += cycle->burst != loop->last_burst;
    loop->last_burst = cycle->burst;
    loop->bytes += cycle->bytes;
    loop->driver_time += cycle->driver_time;
    loop->to = cycle->time;
}

/* Returns the loop that the cycle went to, or NULL if there is no room for it. */
static inline __attribute__((always_inline)) struct loop *
count_cycle(struct cycles *cycles, const struct site *site, const struct event *event, uint32_t free_stack,
            enum occasion occasion, uint64_t burst, uint64_t time)
{
    struct site_memory *own = site_memory(cycles, site);
    struct loop *loop = loop_of(cycles, own, site, free_stack, occasion);

    if (!loop)
        return NULL;
    own->unmatched_frees -= own->unmatched_frees > 0;
    add_latest_cycle(cycles);
    __builtin_prefetch(&loop->own_free_stack, 1);
    __builtin_prefetch(&loop->last_burst, 1);
    cycles->latest = (struct latest_cycle){.loop = loop,
                                           .own_free_stack = own->last_free.stack,
                                           .burst = burst,
                                           .bytes = event->size,
                                           .driver_time = time + event_duration(event),
                                           .time = event->time};
    credit_thread(own, event->thread, event->size);
    return loop;
}

/* A call that is refused one size after another is given jobs of many sizes, and a larger block is then the
 * next job's. A pool picks its own sizes. */
static bool is_another_request(const struct thread_memory *memory, const struct site *site,
                               const struct event *event)
{
    uint64_t refused = memory->refused_size;

    return refused && memory->sizes_vary && site->stack == memory->failure_stack && !site->heap &&
           !site->tenant && event->size > refused + refused / ROUNDING_PART;
}

static G_GNUC_NO_INLINE void count_retry(struct cycles *cycles, const struct thread_memory *memory,
                                         const struct site *site, const struct event *event)
{
    struct loop *loop = count_cycle(cycles, site, event, memory->relief_stack, FREED_AFTER_FAILURE,
                                    memory->burst, memory->time_since_failure);

    if (!loop)
        return;
    loop->failure_stack = memory->failure_stack;
    loop->false_retries += memory->room_made <= memory->routine_bytes / ROUTINE_FACTOR ||
                           is_another_request(memory, site, event);
    loop->collections += memory->has_collected;
}

static G_GNUC_NO_INLINE void count_if_resized(struct cycles *cycles, const struct thread_memory *memory,
                                              const struct site *site, const struct event *event)
{
    const struct site_memory *own = site_memory(cycles, site);

    if (own->unmatched_frees && own->last_free.thread == event->thread && own->last_free.size != event->size)
        count_cycle(cycles, site, event, own->last_free.stack, FREED_AT_ANOTHER_SIZE, memory->burst,
                    event_duration(&(struct event){.duration = own->last_free.duration}));
}

void cycles_allocated(struct cycles *cycles, const struct block *block, const struct event *event)
{
    struct thread_memory *memory = memory_of(cycles, event->thread, block_depth(block));
    struct recent_free *recent = recent_free(memory, block->size, block_details(block)->kind);
    bool matches = recent->count && recent->size == block->size && recent->kind == block_details(block)->kind;
    uint64_t free_time = matches ? recent->duration : 0;

    /* A division is slow, and most sizes have one free waiting. */
    if (matches && recent->count > 1)
        free_time /= recent->count;
    /* An operation that is run again may make its smaller blocks before the one that was refused. */
    bool awaits_retry = memory->freed_since_failure && block->size < memory->refused_size;
    if (memory->freed_since_failure && !awaits_retry) {
        count_retry(cycles, memory, block->site, event);
    } else if (matches) {
        enum occasion occasion = recent->burst == memory->burst ? FREED_ON_THE_WAY : FREED_EARLIER;
        /* A block that is older than the trace may well have been this site's. */
        if (recent->has_no_site)
            note_own_free(cycles, block->site, (struct own_free){.stack = recent->stack});
        count_cycle(cycles, block->site, event, recent->stack, occasion, recent->burst, free_time);
    } else if (block->site->live_count == 1 && !block->site->heap && !block->site->tenant) {
        count_if_resized(cycles, memory, block->site, event);
    }
    if (matches) {
        recent->duration -= free_time;
        recent->count--;
    }
    memory->in_burst = false;
    memory->failed = memory->freed_since_failure = memory->has_fallen_back = awaits_retry;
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
    routine_init(&cycles->routine);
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
    routine_clear(&cycles->routine);
    g_free(cycles);
}
