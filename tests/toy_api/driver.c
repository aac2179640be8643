/* The toy API's driver. Each device has 64 MiB, and addresses are never used twice. */
#include <stdint.h>

#include "toy.h"

enum {
    DEVICE_BYTES = 64 << 20,
    MOST_DEVICES = 2,
    MOST_BLOCKS = 1000,
};

static size_t used[MOST_DEVICES], block_count;
static struct {
    int device;
    size_t bytes;
} blocks[MOST_BLOCKS];

toy_result toyDeviceSize(int device, size_t *bytes)
{
    *bytes = DEVICE_BYTES;
    return device >= 0 && device < MOST_DEVICES ? TOY_SUCCESS : TOY_BAD_HANDLE;
}

toy_result toyTake(int device, size_t bytes, void **block)
{
    if (bytes > DEVICE_BYTES - used[device] || block_count + 1 == MOST_BLOCKS)
        return TOY_OUT_OF_MEMORY;
    used[device] += bytes;
    blocks[++block_count].device = device;
    blocks[block_count].bytes = bytes;
    *block = (void *)(block_count * DEVICE_BYTES);
    return TOY_SUCCESS;
}

toy_result toyGiveBack(void *block)
{
    size_t index = (uintptr_t)block / DEVICE_BYTES;

    if (index > block_count || !blocks[index].bytes)
        return TOY_BAD_HANDLE;
    used[blocks[index].device] -= blocks[index].bytes;
    blocks[index].bytes = 0;
    return TOY_SUCCESS;
}
