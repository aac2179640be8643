/* The program behind the traces in this folder. With an argument it kills itself. */
#include <gputrace.h>
#include <signal.h>

#include "blocks.h"

#ifndef gputrace_step /* The release that wrote format 1 had no steps or ranges. */
#define gputrace_step()
#define gputrace_range_push(name)
#define gputrace_range_pop()
#endif

FRAME void keep_frame(CUdeviceptr at)
{
    gputrace_pool_alloc("frames", (void *)at, MIB);
}

int main(int argc, char **argv)
{
    (void)argv;
    use_device(0);
    CUdeviceptr slab = ALLOCATE(128 * MIB);
    gputrace_pool_alloc("arena", (void *)slab, 64 * MIB);
    gputrace_mark("loaded");
    for (size_t step = 0; step < 50; step++) {
        gputrace_range_push("decode");
        keep_frame(slab + step * MIB);
        gputrace_pool_alloc("arena", (void *)(slab + 64 * MIB), 2 * MIB);
        churn(50, 4 * KIB);
        gputrace_pool_free("arena", (void *)(slab + 64 * MIB));
        gputrace_range_pop();
        gputrace_step();
        if (step == 39)
            gputrace_mark("forty");
    }
    return argc > 1 ? raise(SIGKILL) : 0;
}
