/* How real programs use memory, on the simulated driver: healthy ways, and faults with their fixed twins. */
#include <gputrace.h>
#include <semaphore.h>

#include "blocks.h"

SCENARIO(warm_up)
{
    CUdeviceptr kept[32];

    for (size_t step = 0; step < 400; step++) {
        if (step < 32)
            kept[step] = ALLOCATE(MIB);
        churn(1, 64 * KIB);
    }
    for (int i = 0; i < 32; i++)
        RELEASE(kept[i]);
}

FRAME void cache_insert(CUdeviceptr *slot)
{
    if (*slot)
        RELEASE(*slot);
    *slot = ALLOCATE(MIB);
}

SCENARIO(lru_cache)
{
    CUdeviceptr slots[15] = {0};

    for (size_t miss = 0; miss < 1000; miss += 2) {
        cache_insert(&slots[miss % 15]);
        cache_insert(&slots[(miss + 1) % 15]);
    }
    for (int i = 0; i < 15; i++)
        RELEASE(slots[i]);
}

SCENARIO(reallocation)
{
    CUdeviceptr buffer = ALLOCATE(KIB);

    for (size_t size = 2; size < 300; size++) {
        CUdeviceptr larger = ALLOCATE(size * KIB); /* the resize */
        if (is_fixed() || size % 3)
            RELEASE(buffer);
        buffer = larger;
    }
    RELEASE(buffer);
}

static CUdeviceptr queue[16];
static sem_t filled, empty;

static void *produce_or_consume(void *is_consumer)
{
    use_device(0);
    for (size_t i = 0; i < 2000; i++) {
        sem_wait(is_consumer ? &filled : &empty);
        if (is_consumer)
            RELEASE(queue[i % 16]);
        else
            queue[i % 16] = ALLOCATE(MIB);
        sem_post(is_consumer ? &empty : &filled);
    }
    return NULL;
}

SCENARIO(producer_consumer)
{
    sem_init(&filled, 0, 0);
    sem_init(&empty, 0, 16);
    run_threads(2, produce_or_consume);
}

static CUdeviceptr pool[50];

FRAME void pool_collect(void)
{
    for (int i = 0; i < 50; i++)
        RELEASE(pool[i]);
}

SCENARIO(trimmed_pool)
{
    for (volatile int phase = 0; phase < 2; phase++) {
        for (int i = 0; i < 50; i++)
            pool[i] = ALLOCATE(MIB);
        pool_collect();
    }
}

SCENARIO(plain_loop)
{
    churn(1000, MIB);
}

/* Needs a device of 100 MiB, which two blocks of the cache do not fit. */
SCENARIO(flush_and_retry)
{
    CUdeviceptr cached = ALLOCATE(60 * MIB), block;

    for (size_t step = 0; step < (is_fixed() ? 2 : 30); step++) {
        while (cuMemAlloc(&block, (61 + step) * MIB) == CUDA_ERROR_OUT_OF_MEMORY) /* the retry */
            RELEASE(cached);                                                      /* the flush */
        cached = block;
    }
    RELEASE(cached);
}

SCENARIO(allocate_until_refused)
{
    size_t free_bytes, total_bytes, stated, count = 0;
    CUdeviceptr blocks[64];

    while (count < 64 && cuMemAlloc(&blocks[count], 10 * MIB) == CUDA_SUCCESS)
        count++;
    EXPECT(cuMemGetInfo(&free_bytes, &total_bytes) == CUDA_SUCCESS &&
           cuDeviceTotalMem(&stated, 0) == CUDA_SUCCESS);
    printf("%zu %zu %zu %zu\n", count, free_bytes / MIB, total_bytes / MIB, stated / MIB);
    while (count)
        RELEASE(blocks[--count]);
}

SCENARIO(ten_tries)
{
    for (int i = 0; i < 10; i++) {
        CUdeviceptr block;
        CUresult result = cuMemAlloc(&block, KIB);
        printf("%d", result);
        if (result == CUDA_SUCCESS)
            RELEASE(block);
    }
}

SCENARIO(marked_steps)
{
    for (size_t step = 0; step < 30; step++) {
        char name[16];
        snprintf(name, sizeof name, "step-%zu", step);
        gputrace_mark(name);
        ALLOCATE((step + 1) * KIB);
    }
}

static CUdeviceptr spare[4096];
static size_t spare_count;

FRAME CUdeviceptr pool_take(void)
{
    if (!spare_count) {
        CUdeviceptr slab = ALLOCATE(MIB); /* the slab */
        while (spare_count < 16) {
            spare[spare_count] = slab + spare_count * 64 * KIB;
            spare_count++;
        }
    }
    gputrace_pool_alloc("tensors", (void *)spare[spare_count - 1], 64 * KIB);
    return spare[--spare_count];
}

FRAME void pool_give(CUdeviceptr block)
{
    gputrace_pool_free("tensors", (void *)block);
    spare[spare_count++] = block;
}

SCENARIO(annotated_pool)
{
    for (size_t step = 0; step < 159; step++) {
        CUdeviceptr kept = pool_take(); /* the pool's caller */
        pool_give(pool_take());
        if (is_fixed())
            pool_give(kept);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    use_device(0);
    return run_scenario(argv);
}
