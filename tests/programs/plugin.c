/* Built under several names, to be loaded in turn at one address; also calls the driver while it is loaded
 * and unloaded. */
#include "blocks.h"

__attribute__((constructor)) static void loaded(void)
{
    if (getenv("PLUGIN_BUSY"))
        churn(1, 11);
}

__attribute__((destructor)) static void unloaded(void)
{
    if (getenv("PLUGIN_BUSY"))
        churn(1, 13);
}

FRAME CUdeviceptr PLUGIN_NAME(size_t size)
{
    return ALLOCATE(size);
}

CUdeviceptr plugin_allocate(size_t size)
{
    CUdeviceptr block = PLUGIN_NAME(size);

    __asm__ volatile("");
    return block;
}
