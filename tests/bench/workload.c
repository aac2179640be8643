/* workload gpu|heap|crossed STACKS LIVE_BLOCKS PAIRS THREADS
 * Allocates and frees from 20 frames down, through the do-nothing driver or straight from malloc. Crossed is
 * like gpu, but each block is freed at once, from a stack that is chosen apart from the one that made it. */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int cuMemAlloc_v2(uint64_t *pointer, size_t size);
int cuMemFree_v2(uint64_t pointer);

enum {
    /* With the thread's own four, 20 frames. The last nine each choose between two callees. */
    DEPTH = 15,
    CHOICES = 9,
    MOST_THREADS = 1024,
};

static bool on_gpu;
static uint64_t stack_count, live_count, pair_count;

/* The empty asm keeps each call from becoming a jump, and the two branches from being merged. */
#define FRAME static __attribute__((noinline, noipa)) void
#define DESCEND(name, mark)                                                                                  \
    FRAME name(uint64_t *slot, size_t size, unsigned depth, uint64_t path)                                   \
    {                                                                                                        \
        if (!depth)                                                                                          \
            replace(slot, size);                                                                             \
        else if (depth <= CHOICES && (path >> (depth - 1) & 1))                                              \
            right(slot, size, depth - 1, path);                                                              \
        else                                                                                                 \
            left(slot, size, depth - 1, path);                                                               \
        __asm__ volatile("# " mark);                                                                         \
    }

FRAME replace(uint64_t *slot, size_t size)
{
    if (*slot && on_gpu)
        cuMemFree_v2(*slot);
    else if (*slot)
        free((void *)*slot);
    if (!size)
        *slot = 0;
    else if (on_gpu)
        cuMemAlloc_v2(slot, size);
    else
        *slot = (uintptr_t)malloc(size);
    __asm__ volatile("");
}

FRAME left(uint64_t *slot, size_t size, unsigned depth, uint64_t path);
FRAME right(uint64_t *slot, size_t size, unsigned depth, uint64_t path);
DESCEND(left, "left")
DESCEND(right, "right")

static void *work(void *seed)
{
    uint64_t *slots = calloc(live_count, sizeof *slots), random = 0x9e3779b97f4a7c15 * ((uintptr_t)seed + 1);

    for (uint64_t i = 0; i < pair_count; i++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        size_t size = live_count > 1 ? 16 * (1 + (random >> 20) % 64) : 64;
        left(&slots[(random >> 32) * live_count >> 32], size, DEPTH - 1, (random >> 12) & (stack_count - 1));
    }
    /* A few stay, so that both analyzers have leaks to name. */
    for (uint64_t i = live_count / 100; i < live_count; i++)
        replace(&slots[i], 0);
    free(slots);
    return NULL;
}

static void *work_crossed(void *seed)
{
    uint64_t slot = 0, random = (uintptr_t)seed + 1;

    for (uint64_t i = 0; i < pair_count; i++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        left(&slot, 64, DEPTH - 1, (random >> 30) & (stack_count - 1));
        left(&slot, 0, DEPTH - 1, (random >> 45) & (stack_count - 1));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[MOST_THREADS];
    uint64_t thread_count = argc == 6 ? strtoull(argv[5], NULL, 10) : 0;

    if (!thread_count || thread_count > MOST_THREADS)
        return 2;
    bool is_crossed = strcmp(argv[1], "crossed") == 0;
    on_gpu = is_crossed || strcmp(argv[1], "gpu") == 0;
    stack_count = strtoull(argv[2], NULL, 10);
    live_count = (strtoull(argv[3], NULL, 10) + thread_count - 1) / thread_count;
    pair_count = strtoull(argv[4], NULL, 10) / thread_count;
    for (uintptr_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, is_crossed ? work_crossed : work, (void *)i);
    for (uint64_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
