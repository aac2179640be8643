/* A CUDA driver that counts addresses up. Unlike a real one it is safe in a signal handler and across a fork,
 * and needs no stack, so whatever goes wrong under it is the shim's doing. */
#include <errno.h>
#include <stddef.h>
#include <stdint.h>

int cuMemAlloc_v2(uint64_t *pointer, size_t size)
{
    static uint64_t last;

    if (!pointer || !size) {
        errno = EDOM;
        return 1;
    }
    *pointer = __atomic_add_fetch(&last, 256, __ATOMIC_RELAXED);
    return 0;
}

struct ipc_handle {
    char bytes[64];
};

int cuIpcOpenMemHandle_v2(uint64_t *pointer, struct ipc_handle handle, unsigned flags)
{
    static uint64_t last = 1ULL << 40;

    *pointer = __atomic_add_fetch(&last, 256, __ATOMIC_RELAXED);
    return handle.bytes[0] || flags;
}

int cuMemFree_v2(uint64_t pointer)
{
    return pointer % 256 != 0;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    if (free_bytes)
        *free_bytes = 1 << 30;
    if (total_bytes)
        *total_bytes = 1 << 30;
    return 0;
}
