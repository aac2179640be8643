#include "pairs.h"

#include <stddef.h>
#include <time.h>

int cuMemAlloc_v2(uint64_t *pointer, size_t size);
int cuMemFree_v2(uint64_t pointer);

enum {
    /* With the frames that start a program, about 20. */
    DEPTH = 14,
};

static __attribute__((noinline)) void descend(unsigned depth)
{
    uint64_t block;

    if (depth)
        descend(depth - 1);
    else if (cuMemAlloc_v2(&block, 64) == 0)
        cuMemFree_v2(block);
    /* This keeps each call from becoming a jump. */
    __asm__ volatile("");
}

static double cpu_nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

double nanoseconds_a_pair(long pairs, unsigned stacks)
{
    double began = cpu_nanoseconds();

    for (long i = 0; i < pairs; i++)
        descend(DEPTH + (unsigned)i % stacks);
    return (cpu_nanoseconds() - began) / (double)pairs;
}
