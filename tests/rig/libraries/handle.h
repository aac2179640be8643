/* handle.h: the handle of a vendor library, which holds blocks, events and streams until it is destroyed. */
#ifndef RIG_HANDLE_H
#define RIG_HANDLE_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

#define MOST_PARTS 32

/* Defines a function that computes, and so launches one kernel. */
#define LAUNCHING(name)                                                                                      \
    EXPORT int name(void)                                                                                    \
    {                                                                                                        \
        return (int)cudaLaunchKernel(NULL, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, NULL);                 \
    }

/* What a library's handle is made of. A size of 0 ends the blocks. */
struct recipe {
    size_t block_bytes[MOST_PARTS], pinned_bytes;
    int events, streams;
};

struct handle {
    void *blocks[MOST_PARTS], *pinned;
    cudaEvent_t events[MOST_PARTS];
    cudaStream_t streams[MOST_PARTS];
};

/* Frees all that a handle holds. It is inlined so that the library's export is the frame that frees. */
__attribute__((always_inline)) static inline void handle_destroy(struct handle *handle)
{
    for (int part = 0; handle && part < MOST_PARTS; part++) {
        cudaFree(handle->blocks[part]);
        if (handle->events[part])
            cudaEventDestroy(handle->events[part]);
        if (handle->streams[part])
            cudaStreamDestroy(handle->streams[part]);
    }
    if (handle)
        cudaFreeHost(handle->pinned);
    free(handle);
}

/* Returns a handle on the current device, or NULL if there is no room for its blocks. */
__attribute__((always_inline)) static inline struct handle *handle_create(const struct recipe *recipe)
{
    struct handle *handle = calloc(1, sizeof *handle);

    for (int part = 0; handle && part < MOST_PARTS; part++) {
        if (recipe->block_bytes[part] && cudaMalloc(&handle->blocks[part], recipe->block_bytes[part])) {
            handle_destroy(handle);
            return NULL;
        }
        if (part < recipe->events)
            cudaEventCreate(&handle->events[part]);
        if (part < recipe->streams)
            cudaStreamCreate(&handle->streams[part]);
    }
    if (handle && recipe->pinned_bytes)
        cudaHostAlloc(&handle->pinned, recipe->pinned_bytes, cudaHostAllocDefault);
    return handle;
}

#endif
