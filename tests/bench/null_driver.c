/* A CUDA driver that does nothing but hand out addresses. They come from malloc, so they are as scattered as
 * those that heaptrack sees, and it never touches the memory. */
#include <stdint.h>
#include <stdlib.h>

int cuMemAlloc_v2(uint64_t *pointer, size_t size)
{
    enum {
        OUT_OF_MEMORY = 2
    };

    *pointer = (uintptr_t)malloc(size);
    return *pointer ? 0 : OUT_OF_MEMORY;
}

int cuMemFree_v2(uint64_t pointer)
{
    free((void *)pointer);
    return 0;
}

int cuCtxGetCurrent(uint64_t *context)
{
    *context = 0x7f0000001000;
    return 0;
}

int cuCtxGetDevice(int *ordinal)
{
    *ordinal = 0;
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int ordinal)
{
    *bytes = (size_t)(8 + ordinal) << 30;
    return 0;
}
