/* HIP's handles are CUDA's under other names. */
#include "apis/hip/hip.h"

/* Arrays and not pointers, which every process would have to relocate at its start. There is no row for
 * pinned memory, which is of the same kind as the device's. */
static const struct {
    char name[24], free_function[64];
} rows[KIND_CUDA_COUNT] = {
#define KIND(name, free_function) [KIND_CUDA_##name] = {"HIP_" #name, free_function}
    KIND(MEMORY, "hipFree or hipHostFree"),
    KIND(REGISTERED, "hipHostUnregister"),
    KIND(IPC, "hipIpcCloseMemHandle"),
    KIND(ARRAY, "hipFreeArray or hipArrayDestroy"),
    KIND(MIPMAP, "hipFreeMipmappedArray or hipMipmappedArrayDestroy"),
    KIND(PHYSICAL, "hipMemRelease"),
    KIND(MAPPING, "hipMemUnmap"),
    KIND(CONTEXT, "hipDeviceReset"),
    KIND(STREAM, "hipStreamDestroy"),
    KIND(EVENT, "hipEventDestroy"),
    KIND(MODULE, "hipModuleUnload"),
    KIND(LIBRARY, "hipLibraryUnload"),
    KIND(LINKER, "hipLinkDestroy"),
    KIND(TEXTURE, "hipDestroyTextureObject or hipTexObjectDestroy"),
    KIND(SURFACE, "hipDestroySurfaceObject"),
    KIND(GRAPH, "hipGraphDestroy"),
    KIND(EXECUTABLE, "hipGraphExecDestroy"),
    KIND(POOL, "hipMemPoolDestroy"),
    KIND(RESERVATION, "hipMemAddressFree"),
    KIND(GRAPHICS, "hipGraphicsUnregisterResource"),
    KIND(EXTERNAL_MEMORY, "hipDestroyExternalMemory"),
    KIND(SEMAPHORE, "hipDestroyExternalSemaphore"),
    KIND(GREEN_CONTEXT, "hipExecutionCtxDestroy"),
};

void hip_define_kinds(struct kind kinds[KIND_CUDA_COUNT])
{
    for (unsigned index = 0; index < KIND_CUDA_COUNT; index++) {
        const struct kind *cuda = &nvidia_driver.kinds[index];
        if (*rows[index].name)
            kinds[index] = (struct kind){
                rows[index].name, "HIP",
                cuda->noun,       rows[index].free_function,
                cuda->traits,     .parent = cuda->parent ? &kinds[cuda->parent - nvidia_driver.kinds] : NULL};
    }
}
