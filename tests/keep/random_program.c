/* A random program, played straight into the recorder so that its threads and times are the same in every
 * run.
 *
 *     random_program SEED EVENTS [DEADLY_CALL [full]]
 *
 * It is killed after that many events, or inside that call to the file system after its first fold has begun.
 * With "full" it lives on, and the successor's next write finds the disk full instead.
 * With STALLS in the environment, other writers keep standing still in the middle of a write.
 * Event number N is at N microseconds, so a trace tells how far the program came. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "gputrace/ranges.h"
#include "record/definitions.h"
#include "record/open.h"
#include "record/settings.h"
#include "record/vocabulary.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define START_NS 1000000000000ULL

enum {
    THREADS = 4,
    HOST_STACK = 11,
    STACKS = 13,
    SLOTS = 96,
    SLABS = 6,
    SLAB_BYTES = 1 << 20,
    PIECE_BYTES = SLAB_BYTES / 16,
    DEVICES = 2,
    MOST_STUCK = 24,
    /* Each stalled writer stands still for about four laps of the ring. */
    STALLED_WRITERS = 64,
    EVENTS_A_STALL = 1009,
    LATEST_POOLS = 800000,
    LATEST_IDLING = 300000,
    LONGEST_CALM = 40000,
    LONGEST_SPIN = 8000,
    LONGEST_STORM = 4000,
    MOST_SECOND_FREES = 8, /* a fold keeps only the first few wrong frees */
};

enum kind_id {
    MEMORY = 1,
    BUFFER,
    QUEUE,
    CONTEXT,
    POOLED,
    PHYSICAL,
    MAPPING,
    IMAGE,
    DIVISIBLE,
};

static const struct kind kinds[] = {
    {"memory", "cuda", "block", "cuMemFree", .traits = TRAIT_ADDRESSED},
    {"buffer", "cuda", "buffer", "release", .traits = 0},
    {"queue", "cuda", "stream", "destroy", .traits = TRAIT_OBJECT | TRAIT_STREAM | TRAIT_COSTLY},
    {"context", "cuda", "context", "destroy", .traits = TRAIT_OBJECT | TRAIT_CONTEXT | TRAIT_RECLAIMS},
    {"pooled", "", "block", "give_back", .traits = TRAIT_ADDRESSED},
    {"physical", "cuda", "block", "cuMemRelease", .traits = 0},
    {"mapping", "cuda", "mapping", "cuMemUnmap", .traits = TRAIT_ADDRESSED | TRAIT_MAPPING},
    {"image", "cuda", "image", "destroy", .traits = TRAIT_OBJECT | TRAIT_BINDABLE},
    {"divisible", "cuda", "block", "free", .traits = TRAIT_DIVISIBLE},
};

static struct recorder *recorder;
static uint64_t state, events, last_event, deadly_call, pools_from;
static uint32_t threads[THREADS], last_thread, thread, texts[4];
static bool fills_disk, is_disk_full, has_stalls, is_calm;
static unsigned depths[THREADS];
static bool is_stuck[THREADS]; /* it has failed, and made no memory since */
static uint16_t outer_pool, inner_pool, binding_pool;
static uint64_t next_handle = 1ULL << 44;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker gives these names.
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
ssize_t __wrap_pwrite(int descriptor, const void *data, size_t size, off_t offset);
int __wrap_unlink(const char *path);
int __wrap_lstat(const char *path, struct stat *status);
int __real_lstat(const char *path, struct stat *status);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    *now = (struct timespec){.tv_sec = START_NS / 1000000000};
    return 0;
}

static bool is_deadly(void)
{
    bool has_come = deadly_call && recorder && recorder->output.folding.fold && !--deadly_call;

    is_disk_full |= has_come && fills_disk;
    return has_come && !fills_disk;
}

ssize_t __wrap_pwrite(int descriptor, const void *data, size_t size, off_t offset)
{
    bool dies = is_deadly();

    if (is_disk_full && descriptor != recorder->output.file.descriptor) {
        is_disk_full = false;
        errno = ENOSPC;
        return -1;
    }
    /* The kernel only tears a write between two pages, so never a header. */
    ssize_t written =
        syscall(SYS_pwrite64, descriptor, data, dies && offset ? size * (state % 3) / 2 : size, offset);

    if (dies)
        raise(SIGKILL);
    return written;
}

/* These two come just before and just after a successor takes the trace's name. */
int __wrap_lstat(const char *path, struct stat *status)
{
    if (is_deadly())
        raise(SIGKILL);
    return __real_lstat(path, status);
}

int __wrap_unlink(const char *path)
{
    if (is_deadly())
        raise(SIGKILL);
    return unlinkat(AT_FDCWD, path, 0);
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static unsigned below(unsigned bound)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    return (unsigned)(state >> 33) % bound;
}

/* Returns true for one call in `bound`. In a calm stretch that is far rarer, so that a fold seldom has cause
 * to promote its young blocks, and many of them gather. */
static bool is_mishap(unsigned bound)
{
    return !below(is_calm ? 100 * bound : bound);
}

/* The writer that has stood still the longest wakes to find its slot given up, and another stops. */
static void stall_next_writer(void)
{
    static uint64_t positions[STALLED_WRITERS], stalls;
    uint64_t *position = &positions[stalls % STALLED_WRITERS];

    if (stalls++ >= STALLED_WRITERS) {
        struct ring_claim claim;
        if (ring_claim(&recorder->ring, *position, &claim))
            abort();
        ring_give_back(&recorder->ring, *position);
    }
    *position = ring_reserve(&recorder->ring);
    recorder_make_room(recorder, *position);
}

static void emit(struct event event)
{
    if (events == last_event)
        raise(SIGKILL);
    event.time = START_NS + 1000 * ++events;
    this_thread.id = threads[thread];
    recorder_write(recorder, &event);
    if (has_stalls && events % EVENTS_A_STALL == 0)
        stall_next_writer();
}

static uint64_t new_handle(void)
{
    return next_handle += SLAB_BYTES;
}

static void create(unsigned kind, uint16_t heap, uint64_t handle, uint64_t size, uint32_t stack,
                   uint64_t other, uint16_t flags)
{
    is_stuck[thread] &= kind != MEMORY;
    emit((struct event){.operation = OPERATION_CREATE,
                        .kind = (uint8_t)kind,
                        .heap = heap,
                        .handle = handle,
                        .size = size,
                        .stack = stack,
                        .other = other,
                        .flags = flags});
}

static void touch(unsigned operation, unsigned kind, uint64_t handle)
{
    emit((struct event){
        .operation = (uint8_t)operation, .kind = (uint8_t)kind, .handle = handle, .stack = STACKS});
}

/* Now and then another thread gets in between a release and its result. */
static void release_range(unsigned kind, uint64_t handle, uint64_t size, int result)
{
    unsigned own = thread;

    emit((struct event){.operation = OPERATION_RELEASE,
                        .kind = (uint8_t)kind,
                        .handle = handle,
                        .size = size,
                        .stack = STACKS - below(2)});
    if (!below(8)) {
        thread = (own + 1) % THREADS;
        emit((struct event){.operation = OPERATION_HEARTBEAT});
        thread = own;
    }
    emit((struct event){.operation = OPERATION_RESULT, .result = result});
}

static void release(unsigned kind, uint64_t handle)
{
    release_range(kind, handle, 0, 0);
}

static void give_back(uint16_t pool, uint64_t handle)
{
    emit((struct event){.operation = OPERATION_RELEASE,
                        .kind = POOLED,
                        .heap = pool,
                        .handle = handle,
                        .stack = STACKS,
                        .flags = EVENT_COMPLETE});
}

/* Each slot has its own stack and address, as with an allocator that recycles. */
static void use_memory(void)
{
    static bool is_live[SLOTS];
    unsigned slot = below(below(4) ? 8 : SLOTS);
    uint64_t handle = (1ULL << 32) + (uint64_t)slot * SLAB_BYTES;

    if (is_live[slot] && is_mishap(50))
        release_range(MEMORY, handle, 0, 1);
    else if (is_live[slot] && !is_mishap(50))
        release(MEMORY, handle), is_live[slot] = false;
    else
        create(MEMORY, (uint16_t)(1 + slot % DEVICES), handle, 256 << below(10),
               slot % 7 ? 1 + slot % 4 : HOST_STACK, 0, slot % 7 ? 0 : EVENT_HOST),
            is_live[slot] = true;
}

static void leak(void)
{
    if (!below(40))
        create(MEMORY, 1, new_handle(), 4096, 5, 0, 0);
}

/* Each block is freed at once, but now and then at the second try, not at all, or again a little later. */
static void churn(void)
{
    static unsigned second_frees;
    uint32_t stack = 1 + below(2);
    uint16_t device = (uint16_t)(1 + below(DEVICES));
    uint64_t freed = 0;

    for (unsigned count = below(12); count; count--) {
        uint64_t handle = (1ULL << 36) + (uint64_t)below(16) * SLAB_BYTES;

        create(MEMORY, device, handle, 1 + below(below(100) ? 1000 : SLAB_BYTES), stack, 0, 0);
        if (freed && freed != handle && is_mishap(200) && second_frees++ < MOST_SECOND_FREES)
            release_range(MEMORY, freed, 0, 1);
        if (is_mishap(300))
            release_range(MEMORY, handle, 0, 1);
        freed = is_mishap(300) ? 0 : handle;
        if (freed)
            release(MEMORY, handle);
    }
}

/* A long loop that does nothing but free each block at once. It may take the address of a block that was
 * never freed, and one of its last blocks may be freed again. */
static void spin(void)
{
    static unsigned second_frees;
    uint64_t first = next_handle + SLAB_BYTES, rounds = below(2000) ? 0 : below(LONGEST_SPIN);

    if (!rounds)
        return;
    next_handle += 2ULL * LONGEST_SPIN * SLAB_BYTES;
    create(MEMORY, 1, first + below(2 * rounds) * (uint64_t)SLAB_BYTES, 100, 3, 0, 0);
    for (uint64_t round = 0; round < rounds; round++) {
        create(MEMORY, 1, first + round * SLAB_BYTES, 1 + below(below(500) ? 1000 : 2 * SLAB_BYTES), 2, 0, 0);
        touch(OPERATION_RELEASE, MEMORY, first + round * SLAB_BYTES);
        emit((struct event){.operation = OPERATION_RESULT});
    }
    if (below(2) && second_frees++ < MOST_SECOND_FREES)
        release_range(MEMORY, first + (rounds - 1 - below(400) % rounds) * SLAB_BYTES, 0, 1);
}

/* Buffers whose destruction the driver reports. Now and then that comes long after the last release, or
 * never. */
static void use_watched(void)
{
    static uint64_t buffers[8], deferred;
    uint64_t *buffer = &buffers[below(COUNT_OF(buffers))];
    bool is_deferred = is_mishap(50);

    if (!*buffer) {
        create(BUFFER, 1, *buffer = new_handle(), 700, 6, 0, EVENT_WATCHED);
        return;
    }
    touch(OPERATION_RELEASE, BUFFER, *buffer);
    emit((struct event){.operation = OPERATION_RESULT, .flags = is_deferred ? 0 : EVENT_WATCHED});
    if (is_deferred && deferred && below(4))
        touch(OPERATION_DESTROY, BUFFER, deferred);
    deferred = is_deferred ? *buffer : deferred;
    *buffer = 0;
}

static void use_references(void)
{
    static uint64_t buffer, view;
    static unsigned references, maps;
    unsigned choice = below(100);

    if (!references) {
        create(BUFFER, 1, buffer = new_handle(), 1000, 6, 0, 0);
        references = 1;
        maps = 0;
    } else if (choice < 30) {
        touch(OPERATION_RETAIN, BUFFER, buffer);
        references++;
    } else if (choice < 65) {
        if (references == 1 && below(20))
            return;
        for (; references == 1 && maps; maps--)
            touch(OPERATION_UNMAP, BUFFER, buffer);
        release(BUFFER, buffer);
        references--;
    } else if (choice < 90) {
        bool maps_more = !maps || !below(3);
        touch(maps_more ? OPERATION_MAP : OPERATION_UNMAP, BUFFER, buffer);
        maps += maps_more ? 1 : -1U;
    } else if (view) {
        release(BUFFER, view);
        view = 0;
    } else {
        create(BUFFER, 1, view = new_handle(), 10, 7, buffer, EVENT_VIEW);
    }
}

/* Returns whether the program has come to use pools. Until then its fold has young blocks. */
static bool has_pools(void)
{
    if (!outer_pool && events >= pools_from) {
        outer_pool = (uint16_t)define_heap(recorder, "outer", 0);
        inner_pool = (uint16_t)define_heap(recorder, "inner", 0);
        binding_pool = (uint16_t)define_heap(recorder, "bound", 0);
    }
    return outer_pool;
}

static void use_pools(void)
{
    static struct {
        bool is_live, has_piece[16], has_inner;
    } slabs[SLABS];
    unsigned index = below(SLABS), piece = below(16);
    uint64_t slab = (1ULL << 40) + 2ULL * index * SLAB_BYTES, address = slab + (uint64_t)piece * PIECE_BYTES;

    if (!has_pools())
        return;
    if (!slabs[index].is_live) {
        create(MEMORY, (uint16_t)(1 + index % DEVICES), slab, SLAB_BYTES, 8, 0, 0);
        slabs[index] = (typeof(*slabs)){.is_live = true};
    }
    if (!below(200)) {
        release(MEMORY, slab);
        slabs[index].is_live = false;
    } else if (!slabs[index].has_piece[piece]) {
        create(POOLED, outer_pool, address, piece ? 512U << below(7) : PIECE_BYTES, piece ? 1 + piece % 3 : 4,
               0, 0);
        slabs[index].has_piece[piece] = true;
    } else if (piece || !below(10)) {
        give_back(outer_pool, address);
        slabs[index].has_piece[piece] = false;
        slabs[index].has_inner &= piece != 0;
    } else if ((slabs[index].has_inner ^= true)) {
        create(POOLED, inner_pool, address, 64, 9, 0, 0);
    } else {
        give_back(inner_pool, address);
    }
}

static void use_mappings(void)
{
    static unsigned mapped;
    const uint64_t base = 1ULL << 42;

    if (mapped < 4 && below(3)) {
        uint64_t physical = new_handle();
        create(PHYSICAL, 2, physical, PIECE_BYTES, 10, 0, 0);
        create(MAPPING, 2, base + (uint64_t)mapped++ * PIECE_BYTES, PIECE_BYTES, 10, physical, EVENT_VIEW);
        release(PHYSICAL, physical);
    } else if (mapped) {
        release_range(MAPPING, base, (uint64_t)mapped * PIECE_BYTES, 0);
        mapped = 0;
    }
}

static void use_context(void)
{
    static bool is_live;
    const uint64_t context = 77;

    if (!is_live)
        create(CONTEXT, 1, context, 0, 10, 0, 0);
    is_live = !is_mishap(10);
    if (!is_live)
        release(CONTEXT, context);
    else if (is_calm && below(20))
        return;
    else if (below(is_calm ? 2 : 200))
        create(QUEUE, 1, new_handle(), 0, 9, context, 0);
    else
        create(MEMORY, 1, new_handle(), 300, 9, context, 0);
}

static void use_plans(void)
{
    static bool is_built;
    const uint64_t plan = 5, copy = 6, block = 1ULL << 43;
    struct event step = {.kind = MEMORY, .heap = 1, .size = 512, .stack = 7, .other = plan};

    if (is_built) {
        is_built = below(30);
        emit((struct event){.operation = is_built ? OPERATION_PLAN_RUN : OPERATION_PLAN_END, .handle = copy});
        return;
    }
    for (unsigned i = 0; i < 3; i++) {
        step.operation = i < 2 ? OPERATION_PLAN_CREATE : OPERATION_PLAN_RELEASE;
        step.handle = block + (uint64_t)SLAB_BYTES * (i % 2);
        emit(step);
    }
    emit((struct event){.operation = OPERATION_PLAN_COPY, .handle = copy, .other = plan});
    emit((struct event){.operation = OPERATION_PLAN_END, .handle = plan});
    is_built = true;
}

static void use_bindings(void)
{
    static uint64_t memory, images[8];
    /* The memory's first object goes before the second comes. Otherwise the two traces count its birth apart.
     */
    static unsigned calls;

    if (!has_pools())
        return;
    unsigned slot = calls++ < 2 ? 0 : below(COUNT_OF(images));
    struct event bind = {
        .operation = OPERATION_BIND, .kind = IMAGE, .heap = binding_pool, .size = 4096, .stack = 3};

    if (!memory)
        create(DIVISIBLE, 2, memory = new_handle(), SLAB_BYTES, 2, 0, 0);
    if (images[slot]) {
        release(IMAGE, images[slot]);
        images[slot] = 0;
        return;
    }
    create(IMAGE, 2, bind.handle = images[slot] = new_handle(), 0, 2, 0, 0);
    bind.other = memory;
    event_set_offset(&bind, 4096ULL * slot);
    emit(bind);
    emit((struct event){
        .operation = OPERATION_NAME, .kind = IMAGE, .handle = bind.handle, .other = texts[slot % 4]});
}

static void use_ranges(void)
{
    static bool is_wide_open;

    if (!below(20)) {
        is_wide_open ^= true;
        emit((struct event){.operation = is_wide_open ? OPERATION_RANGE_BEGIN : OPERATION_RANGE_END,
                            .handle = 1,
                            .size = RANGE_OF_PROCESS,
                            .other = texts[3]});
    } else if (depths[thread] < 3 && (!depths[thread] || !below(3))) {
        emit((struct event){.operation = OPERATION_RANGE_BEGIN, .other = texts[below(3)]});
        depths[thread]++;
    } else {
        emit((struct event){.operation = OPERATION_RANGE_END});
        depths[thread]--;
    }
}

static void count_work(void)
{
    if (!below(200))
        emit((struct event){.operation = OPERATION_MARK, .other = texts[below(4)]});
    else if (below(4))
        emit((struct event){.operation = OPERATION_LAUNCHES, .size = 1U << below(4)});
    else
        emit((struct event){.operation = OPERATION_STEP});
}

static void fail(void)
{
    if (!is_mishap(50))
        return;
    is_stuck[thread] = true;
    emit((struct event){.operation = OPERATION_FAILURE,
                        .kind = MEMORY,
                        .heap = 1,
                        .size = 1ULL << 33,
                        .stack = 1 + below(2),
                        .result = 2,
                        .flags = EVENT_OUT_OF_MEMORY});
}

static void start_thread(void)
{
    threads[thread] = ++last_thread;
    depths[thread] = 0;
    define_thread(recorder, last_thread, (pid_t)(1000 + last_thread), "worker", false);
}

static void replace_thread(void)
{
    static unsigned ended_stuck;

    /* A fold knows who held the device at the last failure of only so many threads. */
    if (!thread || below(10) || (is_stuck[thread] && ++ended_stuck > MOST_STUCK))
        return;
    is_stuck[thread] = false;
    emit((struct event){.operation = OPERATION_THREAD_END});
    start_thread();
}

static void define_all(void)
{
    define_process(recorder, 1000, 0, START_NS);
    for (unsigned id = 1; id <= DEVICES; id++)
        define_device(recorder, id, &(struct device_description){"cuda", id - 1, .capacity = 1ULL << 32});
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        define_kind(recorder, &kinds[i], i + 1 == MAPPING ? PHYSICAL : 0);
    uint32_t function = define_function(recorder, LANGUAGE_NATIVE, "work", "random.c");
    for (unsigned line = 1; line <= STACKS; line++)
        define_stack(recorder, &(struct frame){.place = function, .offset = line}, 1, false);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        texts[i] = define_text(recorder, (char[]){(char)('a' + i), 0});
    for (thread = 0; thread < THREADS; thread++)
        start_thread();
}

int main(int argc, char **argv)
{
    static void (*const habits[])(void) = {leak,         churn,       use_references, use_pools,
                                           use_mappings, use_context, use_plans,      use_bindings,
                                           use_ranges,   count_work,  fail,           replace_thread};
    void (*chosen[4 * COUNT_OF(habits) + 2])(void) = {use_memory, use_memory};
    static void (*const calm_habits[])(void) = {use_memory, use_memory, use_watched, use_context,
                                                churn,      count_work, fail,        spin};
    uint64_t next_change = 0;
    unsigned count = 2;
    static struct run run = {.began = START_NS, .folder = "."};

    if (argc < 3)
        return 2;
    state = strtoull(argv[1], NULL, 10);
    last_event = strtoull(argv[2], NULL, 10);
    deadly_call = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
    fills_disk = argc > 4;
    has_stalls = getenv("STALLS");
    for (size_t i = 0; i < COUNT_OF(habits); i++)
        for (unsigned weight = below(2) ? 1 + below(4) : 0; weight; weight--)
            chosen[count++] = habits[i];
    recorder = recorder_open(settings()->output, &run);
    if (!recorder)
        return 2;
    define_all();
    pools_from = below(3) ? below(LATEST_POOLS) : 0;
    /* The last thread falls idle for good, so its last frees stay its clean-up. */
    uint64_t idle_from = below(LATEST_IDLING);
    for (thread = 0;; thread = below(16) ? thread : below(events < idle_from ? THREADS : THREADS - 1)) {
        if (events >= next_change) {
            is_calm = !is_calm && (!outer_pool || !below(8));
            next_change = events + below(is_calm ? LONGEST_CALM : LONGEST_STORM);
        }
        if (is_calm)
            calm_habits[below(COUNT_OF(calm_habits))]();
        else
            chosen[below(count)]();
    }
}
