/* A CUDA driver that reaches its own functions through the dynamic loader, in every way that a driver can.
 * All of its own blocks have 7 bytes, and it counts the calls that reach it. */
#include <dlfcn.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>

enum {
    OWN_SIZE = 7,
};

typedef int allocator(uint64_t *block, size_t size);

int allocations, frees;

int cuMemAlloc_v2(uint64_t *block, size_t size)
{
    (void)size;
    *block = (uint64_t)++allocations << 20;
    return 0;
}

int cuMemFree_v2(uint64_t block)
{
    (void)block;
    frees++;
    return 0;
}

static allocator *const volatile relocated = cuMemAlloc_v2;
static allocator *volatile copied;

__attribute__((constructor)) static void fill_table(void)
{
    copied = cuMemAlloc_v2;
}

/* The shim does not wrap this, and it ends in a tail call. */
int cuInit(unsigned flags)
{
    static uint64_t scratch;

    (void)flags;
    return cuMemAlloc_v2(&scratch, OWN_SIZE);
}

/* Makes four blocks of its own and frees one, beside the one that it is asked for. */
int cuMemAllocManaged(uint64_t *block, size_t size, unsigned flags)
{
    Dl_info self;
    uint64_t own;

    (void)flags;
    dladdr((void *)fill_table, &self);
    allocator *looked_up = dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), "cuMemAlloc_v2");
    relocated(&own, OWN_SIZE);
    copied(&own, OWN_SIZE);
    looked_up(&own, OWN_SIZE);
    cuMemAlloc_v2(&own, OWN_SIZE);
    cuMemFree_v2(own);
    return cuMemAlloc_v2(block, size);
}

static void (*pending)(void *);
static void *pending_argument;

int cuLaunchHostFunc(void *stream, void (*function)(void *), void *argument)
{
    (void)stream;
    pending = function;
    pending_argument = argument;
    return 0;
}

/* The program's code runs twice in the middle of this wrapped call. */
int cuStreamSynchronize(void *stream)
{
    (void)stream;
    pending(pending_argument);
    raise(SIGUSR1);
    return 0;
}
