#include "vendor.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

#define CHANNELS 4
#define INVALID_ARGUMENT 4

int ncclCommInitRank(void **communicator, int ranks, int rank)
{
    if (rank >= ranks)
        return INVALID_ARGUMENT;
    void **channels = calloc(CHANNELS, sizeof *channels);
    *communicator = channels;
    for (int i = 0; i < CHANNELS; i++)
        if (!channels || cudaMalloc(&channels[i], 100 << 20))
            return 1;
    return 0;
}

int ncclCommDestroy(void *communicator)
{
    void **channels = communicator;

    for (int i = 0; i < CHANNELS; i++)
        cudaFree(channels[i]);
    free(channels);
    return 0;
}
