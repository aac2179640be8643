/* answers.c: driver calls that frameworks want an answer from, and that have no bearing on memory. */
#include "../../sim/driver/sim.h"

#include <stdio.h>

/* The simulator's own definition, once it has one, wins over these. */
#define FALLBACK __attribute__((weak)) EXPORT

FALLBACK CUresult cuDeviceGetPCIBusId(char *text, int length, CUdevice device)
{
    snprintf(text, length, "0000:%02X:00.0", device + 1);
    return CUDA_SUCCESS;
}

FALLBACK CUresult cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer)
{
    return ANSWER(can_access, device != peer);
}

FALLBACK CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -5;
    return CUDA_SUCCESS;
}

/* A stream has nothing pending, so a function that is queued on it runs at once. */
FALLBACK CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    (void)stream;
    function(data);
    return CUDA_SUCCESS;
}

FALLBACK CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data, unsigned flags)
{
    (void)flags;
    callback(stream, CUDA_SUCCESS, data);
    return CUDA_SUCCESS;
}

FALLBACK CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    (void)start;
    (void)end;
    return ANSWER(milliseconds, 1);
}

FALLBACK CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    return cuEventElapsedTime_v2(milliseconds, start, end);
}
