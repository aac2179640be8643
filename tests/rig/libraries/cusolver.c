/* cusolver.c: a stand-in for cuSOLVER, whose handle takes what the real one does on an H100. */
#include "handle.h"

#define STATUS_ALLOC_FAILED 2

EXPORT int cusolverDnCreate(struct handle **handle)
{
    static const struct recipe recipe = {.block_bytes = {1 << 10, 128 << 10, 64 << 20, 32 << 20},
                                         .events = 18};

    *handle = handle_create(&recipe);
    return *handle ? 0 : STATUS_ALLOC_FAILED;
}

EXPORT int cusolverDnDestroy(struct handle *handle)
{
    handle_destroy(handle);
    return 0;
}
