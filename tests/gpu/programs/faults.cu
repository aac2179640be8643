/* faults.cu SCENARIO [fixed]: one fault on a marked line, or its innocent twin. */
#include "common.h"

enum {
    STEPS = 60
};

static bool is_fixed;

static void do_step(void)
{
    void *scratch;

    CHECK(cudaMalloc(&scratch, 64 * KIB));
    compute(scratch);
    CHECK(cudaFree(scratch));
}

static void growing(void)
{
    for (int step = 0; step < STEPS; step++) {
        void *frame;

        CHECK(cudaMalloc(&frame, MIB)); /* planted: growing */
        do_step();
        if (is_fixed)
            CHECK(cudaFree(frame));
    }
}

static void growing_async(void)
{
    for (int step = 0; step < STEPS; step++) {
        void *frame;

        CHECK(cudaMallocAsync(&frame, MIB, 0)); /* planted: growing-async */
        do_step();
        if (is_fixed)
            CHECK(cudaFreeAsync(frame, 0));
    }
}

static void unfreed(void)
{
    void *table;

    CHECK(cudaMalloc(&table, 3 * MIB)); /* planted: unfreed */
    do_step();
    if (is_fixed)
        CHECK(cudaFree(table));
}

/* A context takes hundreds of MiB, so a few jobs must be enough to show the leak. */
static void context_per_job(void)
{
    CHECK(cuInit(0));
    for (int job = 0; job < 4; job++) {
        CUcontext context;
        CUdeviceptr scratch;

        CHECK(CREATE_CONTEXT(&context)); /* planted: context */
        CHECK(cuMemAlloc(&scratch, MIB));
        CHECK(cuMemFree(scratch));
        if (is_fixed)
            CHECK(cuCtxDestroy(context));
    }
}

static void *global_table;

static void free_global_table(void)
{
    printf("{\"error\": %d}\n", cudaFree(global_table));
}

/* A handler that is older than the runtime's own runs after it, so its free comes too late and fails. */
static void late_free(void)
{
    atexit(free_global_table);
    CHECK(cudaMalloc(&global_table, 3 * MIB)); /* planted: late-free */
    do_step();
}

static void double_free(void)
{
    void *block;

    CHECK(cudaMalloc(&block, MIB));
    CHECK(cudaFree(block));
    if (!is_fixed)
        printf("error %d\n", cudaFree(block)); /* planted: double-free */
}

static void wrong_free(void)
{
    void *block;

    CHECK(cudaMallocHost(&block, MIB));
    if (!is_fixed)
        printf("error %d\n", cudaFree(block)); /* planted: wrong-free */
    CHECK(cudaFreeHost(block));
}

static void unknown_free(void)
{
    char *block;

    CHECK(cudaMalloc((void **)&block, MIB));
    if (!is_fixed)
        printf("error %d\n", cudaFree(block + 4096)); /* planted: unknown-free */
    CHECK(cudaFree(block));
}

/* Fills the card with plain blocks. The twin gives them back and goes on with less. */
static void full_card(void)
{
    static void *blocks[256];
    size_t free_bytes, total_bytes, count = 0;

    CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
    size_t block_bytes = total_bytes / 40 / (2 * MIB) * (2 * MIB);

    while (cudaMalloc(&blocks[count], block_bytes) == cudaSuccess) { /* planted: full-card */
        count++;
        do_step();
    }
    printf("{\"blocks\": %zu, \"block_bytes\": %zu, \"total\": %zu, \"error\": %d}\n", count, block_bytes,
           total_bytes, cudaGetLastError());
    if (!is_fixed)
        exit(1);
    while (count > 0)
        CHECK(cudaFree(blocks[--count]));
    do_step();
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"growing", growing},           {"growing-async", growing_async}, {"unfreed", unfreed},
        {"late-free", late_free},       {"double-free", double_free},     {"wrong-free", wrong_free},
        {"unknown-free", unknown_free}, {"full-card", full_card},         {"context", context_per_job},
    };

    is_fixed = argc > 2 && strcmp(argv[2], "fixed") == 0;
    return run_scenario(scenarios, argv[1]);
}
