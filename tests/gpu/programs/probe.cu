/* probe.cu SECTION: prints the driver's answers to what the simulator and the shim assume.
 *
 * It runs without the shim, on a GPU and on the simulator alike, so that the two can be compared line by
 * line.
 */
#include "probe_captures.h"
#include "probe_rules.h"
#include "probe_sizes.h"

#include <sys/wait.h>
#include <unistd.h>

enum moment {
    OLDER_HANDLER,
    NEWER_HANDLER,
    DESTRUCTOR,
    MOMENTS
};

static void *exit_blocks[MOMENTS];
static CUdeviceptr driver_blocks[MOMENTS];

static void say_state(enum moment moment, const char *name)
{
    unsigned flags;
    int active = ABSENT;

    if (!exit_blocks[moment])
        return;
    int result = cuDevicePrimaryCtxGetState(0, &flags, &active);

    printf("%s, cuDevicePrimaryCtxGetState = %d, active %d\n", name, result, active);
    printf("%s, cuMemFree = %d\n", name, cuMemFree(driver_blocks[moment]));
    printf("%s, cudaFree = %d\n", name, cudaFree(exit_blocks[moment]));
}

__attribute__((destructor)) static void in_destructor(void)
{
    say_state(DESTRUCTOR, "in the program's destructor");
}

/* Exit handlers run newest first, so the runtime's and the driver's own come between these two. */
static void exit_by_return(void)
{
    atexit([] { say_state(OLDER_HANDLER, "in a handler from before the first call"); });
    for (int moment = 0; moment < MOMENTS; moment++) {
        CHECK(cudaMalloc(&exit_blocks[moment], MIB));
        driver_blocks[moment] = allocate(MIB);
    }
    atexit([] { say_state(NEWER_HANDLER, "in a handler from after the first call"); });
}

static void exit_after_reset(void)
{
    exit_by_return();
    CHECK(cudaDeviceReset());
}

/* A program's forked child shares nothing usable with it. */
static void forked_child(void)
{
    CUdeviceptr block;
    CUcontext context;

    start();
    CUdeviceptr inherited = allocate(MIB);

    if (fork() == 0) {
        say("cuCtxGetCurrent", cuCtxGetCurrent(&context));
        say("cuMemAlloc", cuMemAlloc(&block, MIB));
        say("cuMemFree of the parent's block", cuMemFree(inherited));
        say("cuInit", cuInit(0));
        _exit(0);
    }
    wait(NULL);
    say("the parent's own cuMemFree", cuMemFree(inherited));
}

int main(int argc, char **argv)
{
    static const scenario sections[] = {
        {"errors", errors},
        {"lookups", lookups},
        {"contexts", contexts},
        {"pools", pools},
        {"virtual", virtual_memory},
        {"graphs", graphs},
        {"captures", captures},
        {"beside-captures", beside_captures},
        {"fork", forked_child},
        {"exit-return", exit_by_return},
        {"exit-reset", exit_after_reset},
        {"teardown", teardown},
        {"costs", costs},
        {"vendors", vendors},
    };

    /* An answer must be out before a later question crashes. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    return run_scenario(sections, argc == 2 ? argv[1] : NULL);
}
