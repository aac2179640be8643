/* Just enough of libcuda.so.1 for service.c. A request for one byte raises a signal inside the call. */
#include <cuda.h>
#include <signal.h>

CUresult cuInit(unsigned flags)
{
    return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    *context = (CUcontext)(device + 1L);
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    return context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    static CUdeviceptr next;

    if (size == 1)
        raise(SIGUSR2);
    *address = __atomic_add_fetch(&next, size, __ATOMIC_RELAXED);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    return address ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
