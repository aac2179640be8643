/* pools LAYOUT live|freed|recycled BLOCKS
 * Takes blocks from the do-nothing driver or from annotated pools, and then keeps them or gives them back.
 * Recycled ones are given back and taken again in no order, as tensors are, and only 10,000 are live. */
#include <gputrace.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int cuMemAlloc_v2(uint64_t *pointer, size_t size);
int cuMemFree_v2(uint64_t pointer);

enum {
    BLOCKS_A_CHUNK = 100,
    MOST_POOLS = 1000,
    RECYCLED = 10000,
};

static const struct layout {
    const char *name;
    size_t pools; /* 0: the blocks come straight from the driver */
    size_t blocks_a_slab;
    size_t block_bytes;
    bool is_nested; /* an outer pool divides the slabs into chunks first */
} layouts[] = {{"driver", 0, 1, 64, false},         {"few-slabs", 1, 100000, 64, false},
               {"small-slabs", 1, 10, 64, false},   {"slab-each", 1, 1, 64, false},
               {"nested", 1, 100000, 64, true},     {"many-pools", MOST_POOLS, 100, 64, false},
               {"segments", 1, 32, 64 << 10, false}};

static char names[MOST_POOLS][16];

static void take_all(const struct layout *layout, uint64_t *blocks, size_t count)
{
    static uint64_t slabs[MOST_POOLS];

    for (size_t i = 0; i < count; i++) {
        size_t pools = layout->pools ?: 1, pool = i % pools, place = i / pools % layout->blocks_a_slab;
        if (!place)
            cuMemAlloc_v2(&slabs[pool], layout->blocks_a_slab * layout->block_bytes);
        blocks[i] = slabs[pool] + place * layout->block_bytes;
        if (layout->is_nested && place % BLOCKS_A_CHUNK == 0)
            gputrace_pool_alloc("outer", (void *)blocks[i], BLOCKS_A_CHUNK * layout->block_bytes);
        if (layout->pools)
            gputrace_pool_alloc(names[pool], (void *)blocks[i], layout->block_bytes);
    }
}

static void give_back(const struct layout *layout, const uint64_t *blocks, size_t i)
{
    if (layout->pools)
        gputrace_pool_free(names[i % layout->pools], (void *)blocks[i]);
    else
        cuMemFree_v2(blocks[i]);
}

static void recycle(const struct layout *layout, uint64_t *blocks, size_t count)
{
    uint64_t random = 1;

    take_all(layout, blocks, RECYCLED);
    for (size_t taken = RECYCLED; taken < count; taken++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        size_t i = (random >> 32) % RECYCLED;
        give_back(layout, blocks, i);
        if (layout->pools)
            gputrace_pool_alloc(names[i % layout->pools], (void *)blocks[i], layout->block_bytes);
        else
            cuMemAlloc_v2(&blocks[i], layout->block_bytes);
    }
}

int main(int argc, char **argv)
{
    const struct layout *layout = NULL;

    for (size_t i = 0; argc == 4 && i < sizeof layouts / sizeof *layouts; i++)
        if (strcmp(argv[1], layouts[i].name) == 0)
            layout = &layouts[i];
    if (!layout)
        return 2;
    size_t count = strtoull(argv[3], NULL, 10);
    uint64_t *blocks = calloc(count, sizeof *blocks);
    for (int pool = 0; pool < MOST_POOLS; pool++)
        snprintf(names[pool], sizeof *names, "pool %d", pool);
    if (strcmp(argv[2], "recycled") == 0) {
        recycle(layout, blocks, count);
        count = RECYCLED;
    } else {
        take_all(layout, blocks, count);
    }
    for (size_t i = 0; i < count && strcmp(argv[2], "live") != 0; i++)
        give_back(layout, blocks, i);
    free(blocks);
    return 0;
}
