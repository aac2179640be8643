/* copy.c: copies and fills, so that a real client gets its data back and can tell that it ran properly. */
#include "sim.h"

#include <string.h>

static CUresult check_device_range(CUdeviceptr address, size_t bytes)
{
    const struct block *block = block_overlapping(address, 1);

    if (!block || !block->is_live || (block->kind & BLOCKS_WITH_HANDLE) ||
        bytes > block->range.start + block->bytes - address)
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

/* Graphs here hold no copies, so capturing one is refused rather than silently done at the wrong time. */
static CUresult check_stream(CUstream stream)
{
    TRY(stream_context(stream, &(CUcontext){NULL}));
    return stream_capture(stream) ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

enum device_side {
    NEITHER = 0,
    TARGET = 1,
    SOURCE = 2,
    BOTH = TARGET | SOURCE
};

static CUresult copy(CUdeviceptr target, CUdeviceptr source, size_t bytes, enum device_side side,
                     CUstream stream)
{
    TRY(check_stream(stream));
    if (!bytes)
        return CUDA_SUCCESS;
    if (side & TARGET)
        TRY(check_device_range(target, bytes));
    if (side & SOURCE)
        TRY(check_device_range(source, bytes));
    memmove((void *)target, (const void *)source, bytes);
    return CUDA_SUCCESS;
}

static CUresult copy_rows(const CUDA_MEMCPY2D *job, CUstream stream)
{
    if (!job)
        return CUDA_ERROR_INVALID_VALUE;
    if (job->srcMemoryType == CU_MEMORYTYPE_ARRAY || job->dstMemoryType == CU_MEMORYTYPE_ARRAY)
        return CUDA_ERROR_NOT_SUPPORTED;
    CUdeviceptr source = job->srcMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)job->srcHost : job->srcDevice;
    CUdeviceptr target = job->dstMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)job->dstHost : job->dstDevice;
    enum device_side side = (job->srcMemoryType == CU_MEMORYTYPE_DEVICE ? SOURCE : NEITHER) |
                            (job->dstMemoryType == CU_MEMORYTYPE_DEVICE ? TARGET : NEITHER);
    for (size_t row = 0; row < job->Height; row++)
        TRY(copy(target + (job->dstY + row) * job->dstPitch + job->dstXInBytes,
                 source + (job->srcY + row) * job->srcPitch + job->srcXInBytes, job->WidthInBytes, side,
                 stream));
    return CUDA_SUCCESS;
}

static CUresult fill(CUdeviceptr target, unsigned char value, size_t bytes, CUstream stream)
{
    TRY(check_stream(stream));
    TRY(check_device_range(target, bytes));
    memset((void *)target, value, bytes);
    return CUDA_SUCCESS;
}

/* The per-thread form of a blocking call ends in _ptds. */
#define WITH_PTDS(name, parameters, body) ENTRY(name, parameters, body) ENTRY(name##_ptds, parameters, body)

WITH_PTDS(cuMemcpy, (CUdeviceptr target, CUdeviceptr source, size_t bytes),
          copy(target, source, bytes, NEITHER, NULL))
WITH_PTDS(cuMemcpyHtoD_v2, (CUdeviceptr target, const void *source, size_t bytes),
          copy(target, (uintptr_t)source, bytes, TARGET, NULL))
WITH_PTDS(cuMemcpyDtoH_v2, (void *target, CUdeviceptr source, size_t bytes),
          copy((uintptr_t)target, source, bytes, SOURCE, NULL))
WITH_PTDS(cuMemcpyDtoD_v2, (CUdeviceptr target, CUdeviceptr source, size_t bytes),
          copy(target, source, bytes, BOTH, NULL))
WITH_PTDS(cuMemcpy2D_v2, (const CUDA_MEMCPY2D *job), copy_rows(job, NULL))
WITH_PTDS(cuMemsetD8_v2, (CUdeviceptr target, unsigned char value, size_t bytes),
          fill(target, value, bytes, NULL))
WITH_PTSZ(ENTRY, cuMemcpyAsync, (CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream),
          copy(target, source, bytes, NEITHER, stream))
WITH_PTSZ(ENTRY, cuMemcpyHtoDAsync_v2,
          (CUdeviceptr target, const void *source, size_t bytes, CUstream stream),
          copy(target, (uintptr_t)source, bytes, TARGET, stream))
WITH_PTSZ(ENTRY, cuMemcpyDtoHAsync_v2, (void *target, CUdeviceptr source, size_t bytes, CUstream stream),
          copy((uintptr_t)target, source, bytes, SOURCE, stream))
WITH_PTSZ(ENTRY, cuMemcpyDtoDAsync_v2,
          (CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream),
          copy(target, source, bytes, BOTH, stream))
WITH_PTSZ(ENTRY, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *job, CUstream stream), copy_rows(job, stream))
WITH_PTSZ(ENTRY, cuMemsetD8Async, (CUdeviceptr target, unsigned char value, size_t bytes, CUstream stream),
          fill(target, value, bytes, stream))
