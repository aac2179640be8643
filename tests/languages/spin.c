/* A native call that never returns, so that its thread goes on allocating while its interpreter ends. */
#include "cuda_calls.h"

void spin(void)
{
    for (uint64_t block;;)
        if (cuMemAlloc_v2(&block, 64) == 0)
            cuMemFree_v2(block);
}
