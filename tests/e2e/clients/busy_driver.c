/* A driver so quick that threads meet in the ring. What its free does depends on the size of the block. */
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    INVALID_VALUE = 1,
    /* The sizes of the blocks whose free is slow, calls back, is refused the first time, or never returns. */
    SLOW = 32,
    CALLS_BACK = 48,
    REFUSED_ONCE = 64,
    STUCK = 80,
};

void (*on_free)(void);

int cuMemAlloc_v2(uint64_t *pointer, size_t size)
{
    size_t *block = malloc(size);

    *block = size;
    *pointer = (uintptr_t)block;
    return 0;
}

int cuMemFree_v2(uint64_t pointer)
{
    size_t *block = (size_t *)pointer;

    if (*block == REFUSED_ONCE) {
        *block = 0;
        return INVALID_VALUE;
    }
    if (*block == SLOW)
        usleep(3000);
    if (*block == CALLS_BACK)
        on_free();
    while (*block == STUCK)
        pause();
    free(block);
    return 0;
}
