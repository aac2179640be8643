/* Caches that empty themselves, and healthy programs that also free a block and then allocate another. No
 * function here is named as a collector is. The second argument is the number of threads, and the third is 1
 * if they are to run one after the other. */
#include <stdbool.h>

#include "blocks.h"

enum {
    STEPS = 150,
    MOST_BLOCKS = 64,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t together;
static CUdeviceptr blocks[MOST_BLOCKS];
static size_t sizes[MOST_BLOCKS], count, turn;
static void (*each_step)(size_t step);

static void *take_steps(void *unused)
{
    use_device(0);
    for (size_t step = 0; step < STEPS; step++)
        each_step(step);
    return unused;
}

static void run_steps(void (*function)(size_t step))
{
    size_t threads = number_argument(2);
    bool in_turn = number_argument(3);

    each_step = function;
    pthread_barrier_init(&together, NULL, in_turn ? 1 : (unsigned)threads);
    for (size_t batch = 0; batch < (in_turn ? threads : 1); batch++)
        run_threads(in_turn ? 1 : threads, take_steps);
    for (size_t i = 0; i < MOST_BLOCKS; i++)
        if (blocks[i])
            RELEASE(blocks[i]);
}

FRAME void f1(void)
{
    while (count) {
        RELEASE(blocks[--count]);
        blocks[count] = 0;
    }
}

FRAME CUdeviceptr f2(size_t size)
{
    pthread_mutex_lock(&lock);
    f1();
    CUdeviceptr block = ALLOCATE(size); /* the cache buys */
    pthread_mutex_unlock(&lock);
    return block;
}

FRAME void f3(CUdeviceptr block)
{
    pthread_mutex_lock(&lock);
    blocks[count++] = block;
    pthread_mutex_unlock(&lock);
}

FRAME void borrow_one(size_t step)
{
    (void)step;
    f3(f2(MIB));
}

SCENARIO(cache)
{
    run_steps(borrow_one);
}

FRAME void borrow_together(size_t step)
{
    (void)step;
    CUdeviceptr block = f2(MIB);
    pthread_barrier_wait(&together);
    f3(block);
    pthread_barrier_wait(&together);
}

SCENARIO(cache_in_lockstep)
{
    run_steps(borrow_together);
}

FRAME void borrow_three(size_t step)
{
    (void)step;
    CUdeviceptr input = f2(MIB);
    CUdeviceptr hidden = f2(2 * MIB);
    CUdeviceptr output = f2(3 * MIB);
    f3(input);
    f3(hidden);
    f3(output);
}

SCENARIO(cache_of_three_sizes)
{
    run_steps(borrow_three);
}

/* The cache gives its larger block up last, so it never frees more than that block needs. */
FRAME void borrow_two(size_t step)
{
    (void)step;
    CUdeviceptr large = f2(2 * MIB);
    CUdeviceptr small = f2(MIB);
    f3(large);
    f3(small);
}

SCENARIO(cache_of_two_sizes)
{
    run_steps(borrow_two);
}

FRAME void g1(size_t slot)
{
    if (blocks[slot])
        RELEASE(blocks[slot]);
    blocks[slot] = 0;
}

/* Gives up the oldest of `capacity` blocks. */
FRAME void g2(size_t capacity)
{
    pthread_mutex_lock(&lock);
    size_t slot = turn++ % capacity;
    g1(slot);
    blocks[slot] = ALLOCATE(MIB);
    pthread_mutex_unlock(&lock);
}

FRAME void fill_two_slots(size_t step)
{
    (void)step;
    g2(2);
    g2(2);
    g2(2);
}

SCENARIO(ring_of_two)
{
    run_steps(fill_two_slots);
}

FRAME void miss(size_t step)
{
    (void)step;
    g2(6);
    pthread_barrier_wait(&together);
}

SCENARIO(small_lru)
{
    run_steps(miss);
}

/* Gives up the oldest blocks until the new one fits the budget. */
FRAME void g3(size_t size)
{
    static size_t oldest, bytes;

    pthread_mutex_lock(&lock);
    for (; bytes + size > 8 * MIB; oldest++) {
        g1(oldest % MOST_BLOCKS);
        bytes -= sizes[oldest % MOST_BLOCKS];
    }
    blocks[turn % MOST_BLOCKS] = ALLOCATE(size);
    bytes += sizes[turn++ % MOST_BLOCKS] = size;
    pthread_mutex_unlock(&lock);
}

FRAME void miss_of_any_size(size_t step)
{
    g3((1 + step * step % 7) * MIB);
    pthread_barrier_wait(&together);
}

SCENARIO(lru_by_bytes)
{
    run_steps(miss_of_any_size);
}

FRAME void g4(size_t size)
{
    pthread_mutex_lock(&lock);
    if (size != sizes[0]) {
        g1(0);
        blocks[0] = ALLOCATE(sizes[0] = size);
    }
    pthread_mutex_unlock(&lock);
}

FRAME void need_two_sizes(size_t step)
{
    (void)step;
    g4(MIB);
    g4(2 * MIB);
}

SCENARIO(shared_workspace)
{
    run_steps(need_two_sizes);
}

FRAME void g5(CUdeviceptr *own)
{
    if (*own)
        RELEASE(*own);
    *own = ALLOCATE(MIB);
}

FRAME void renew_own_buffer(size_t step)
{
    static __thread CUdeviceptr own;

    g5(&own);
    pthread_barrier_wait(&together);
    g5(&own);
    if (step == STEPS - 1)
        RELEASE(own);
}

SCENARIO(buffer_for_each_thread)
{
    run_steps(renew_own_buffer);
}

FRAME void answer(size_t step)
{
    (void)step;
    CUdeviceptr question = ALLOCATE(MIB);
    CUdeviceptr reply = ALLOCATE(MIB);
    pthread_barrier_wait(&together);
    RELEASE(question);
    RELEASE(reply);
}

SCENARIO(buffers_for_each_request)
{
    run_steps(answer);
}

#define WITH_SCRATCH(size) RELEASE(ALLOCATE(size))

FRAME void transform(size_t step)
{
    (void)step;
    WITH_SCRATCH(MIB);
}

/* The allocation and the free are on one line, as with a macro or a C++ temporary. */
SCENARIO(local_scratch)
{
    run_steps(transform);
}

/* Each thread passes its block on, and frees the one that it was passed. */
FRAME void pass_on(size_t step)
{
    (void)step;
    CUdeviceptr made = ALLOCATE(MIB);
    pthread_mutex_lock(&lock);
    CUdeviceptr taken = blocks[0];
    blocks[0] = made;
    pthread_mutex_unlock(&lock);
    if (taken)
        RELEASE(taken);
    pthread_barrier_wait(&together);
}

SCENARIO(mailbox)
{
    run_steps(pass_on);
}

/* Takes the oldest block off a short queue, or puts a new one on. */
FRAME void g6(unsigned choice)
{
    static size_t put, taken;

    pthread_mutex_lock(&lock);
    if (put - taken == 4 || (put > taken && choice % 2))
        g1(taken++ % MOST_BLOCKS);
    else
        blocks[put++ % MOST_BLOCKS] = ALLOCATE(MIB);
    pthread_mutex_unlock(&lock);
}

FRAME void take_or_put(size_t step)
{
    static unsigned seeds;
    static __thread unsigned seed;

    seed = step ? seed : __atomic_add_fetch(&seeds, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < 3; i++)
        g6((unsigned)rand_r(&seed));
    pthread_barrier_wait(&together);
}

SCENARIO(work_queue)
{
    run_steps(take_or_put);
}

/* Makes a frame's two blocks anew, in one call. */
FRAME void g7(void)
{
    pthread_mutex_lock(&lock);
    f1();
    blocks[count++] = ALLOCATE(2 * MIB);
    blocks[count++] = ALLOCATE(MIB);
    pthread_mutex_unlock(&lock);
}

FRAME void begin_frame(size_t step)
{
    (void)step;
    g7();
}

SCENARIO(blocks_for_each_frame)
{
    run_steps(begin_frame);
}

FRAME void resize(size_t size)
{
    pthread_mutex_lock(&lock);
    g1(0);
    blocks[0] = ALLOCATE(size);
    pthread_mutex_unlock(&lock);
}

FRAME void resize_twice(size_t step)
{
    (void)step;
    resize(MIB);
    resize(MIB);
}

SCENARIO(resize_to_the_same_size)
{
    run_steps(resize_twice);
}

int main(int argc, char **argv)
{
    (void)argc;
    use_device(0);
    return run_scenario(argv);
}
