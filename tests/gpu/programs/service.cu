/* service.cu [fixed]: serves a batch of requests for each line on its input, and leaks unless it is fixed. */
#include "common.h"

enum {
    REQUESTS = 60
};

static const size_t FRAME_BYTES = MIB, SCRATCH_BYTES = 64 * KIB;

static void serve(bool is_fixed)
{
    void *frame, *scratch;

    CHECK(cudaMalloc(&frame, FRAME_BYTES)); /* planted: growing */
    CHECK(cudaMalloc(&scratch, SCRATCH_BYTES));
    compute(scratch);
    CHECK(cudaFree(scratch));
    if (is_fixed)
        CHECK(cudaFree(frame));
}

int main(int argc, char **argv)
{
    bool is_fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
    char line[64];
    void *weights;

    /* The runtime has found the driver's functions, and loaded the kernel, before anyone attaches. */
    CHECK(cudaMalloc(&weights, 8 * MIB));
    serve(true);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("{}");
    while (fgets(line, sizeof line, stdin)) {
        for (int request = 0; request < REQUESTS; request++)
            serve(is_fixed);
        printf("{\"allocations\": %d, \"allocated_bytes\": %zu, \"live_bytes\": %zu}\n", 2 * REQUESTS,
               REQUESTS * (FRAME_BYTES + SCRATCH_BYTES), is_fixed ? 0 : REQUESTS * FRAME_BYTES);
    }
    CHECK(cudaFree(weights));
    return 0;
}
