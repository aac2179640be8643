/* holdings SITES BLOCKS
 * Takes blocks from the do-nothing driver and keeps them. The sites take turns, and each has its own stack.
 */
#include <stdint.h>
#include <stdlib.h>

int cuMemAlloc_v2(uint64_t *pointer, size_t size);

/* Each frame chooses among four callees, which allows 262,144 stacks. */
enum {
    DEPTH = 9,
    CALLEES = 4,
};

typedef void step(unsigned depth, uint64_t path);
static step first, second, third, fourth;
static step *const callees[CALLEES] = {first, second, third, fourth};

/* The empty asm keeps each call from becoming a jump. */
#define STEP(name)                                                                                           \
    static __attribute__((noinline, noipa)) void name(unsigned depth, uint64_t path)                         \
    {                                                                                                        \
        uint64_t block;                                                                                      \
        if (depth > 1)                                                                                       \
            callees[path % CALLEES](depth - 1, path / CALLEES);                                              \
        else                                                                                                 \
            cuMemAlloc_v2(&block, 16);                                                                       \
        __asm__ volatile("");                                                                                \
    }

STEP(first)
STEP(second)
STEP(third)
STEP(fourth)

int main(int argc, char **argv)
{
    uint64_t sites = argc == 3 ? strtoull(argv[1], NULL, 10) : 0;

    if (!sites)
        return 2;
    for (uint64_t block = 0, count = strtoull(argv[2], NULL, 10); block < count; block++)
        callees[block % sites % CALLEES](DEPTH, block % sites / CALLEES);
    return 0;
}
