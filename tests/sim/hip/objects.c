/* objects.c: streams, events, code, launches, textures and graphs. */
#include "runtime.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* cudaGL.h needs OpenGL's headers. */
CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *resource, unsigned buffer, unsigned flags);

HIP_CALL(hipStreamCreate, NEEDS_DEVICE, (CUstream * stream), cuStreamCreate(stream, 0))
HIP_CALL(hipExtStreamCreateWithCUMask, NEEDS_DEVICE, (CUstream * stream), cuStreamCreate(stream, 0))
HIP_RENAMES(hipStreamCreateWithFlags, NEEDS_DEVICE, cuStreamCreate)
HIP_RENAMES(hipStreamCreateWithPriority, NEEDS_DEVICE, cuStreamCreateWithPriority)
HIP_RENAMES(hipStreamDestroy, NEEDS_DEVICE, cuStreamDestroy_v2)
HIP_RENAMES(hipStreamSynchronize, NEEDS_DEVICE, cuStreamSynchronize)
HIP_RENAMES(hipStreamSynchronize_spt, NEEDS_DEVICE, cuStreamSynchronize_ptsz)
HIP_CALL(hipEventCreate, NEEDS_LASTING_CONTEXT, (CUevent * event), cuEventCreate(event, 0))
HIP_RENAMES(hipEventCreateWithFlags, NEEDS_LASTING_CONTEXT, cuEventCreate)
HIP_RENAMES(hipEventDestroy, NEEDS_DEVICE, cuEventDestroy_v2)

HIP_RENAMES(hipModuleLoad, NEEDS_LASTING_CONTEXT, cuModuleLoad)
HIP_RENAMES(hipModuleLoadData, NEEDS_LASTING_CONTEXT, cuModuleLoadData)
HIP_RENAMES(hipModuleLoadDataEx, NEEDS_LASTING_CONTEXT, cuModuleLoadDataEx)
HIP_RENAMES(hipModuleUnload, NEEDS_DEVICE, cuModuleUnload)
HIP_RENAMES(hipModuleGetFunction, NEEDS_DEVICE, cuModuleGetFunction)
HIP_RENAMES(hipLibraryLoadData, NEEDS_LASTING_CONTEXT, cuLibraryLoadData)
HIP_RENAMES(hipLibraryUnload, NEEDS_DEVICE, cuLibraryUnload)
HIP_RENAMES(hipLinkCreate, NEEDS_LASTING_CONTEXT, cuLinkCreate_v2)
HIP_RENAMES(hipLinkDestroy, NEEDS_DEVICE, cuLinkDestroy)

/* It accepts only the shape that the client asks for, so that a wrapper which garbles an argument shows. */
static CUresult launch(struct dimensions grid, struct dimensions block, size_t shared_bytes, CUstream stream)
{
    if (grid.x != 2 || grid.y != 3 || grid.z != 4 || block.x != 5 || block.y != 6 || block.z != 7 ||
        shared_bytes != 8)
        return CUDA_ERROR_INVALID_VALUE;
    return cuLaunchKernelEx(&(CUlaunchConfig){.hStream = stream}, NULL, NULL, NULL);
}

#define LAUNCH(name, size_type)                                                                              \
    HIP_CALL(name, NEEDS_DEVICE,                                                                             \
             (const void *function, struct dimensions grid, struct dimensions block, void **arguments,       \
              size_type shared_bytes, CUstream stream),                                                      \
             launch(grid, block, shared_bytes, stream))

LAUNCH(hipLaunchKernel, size_t)
LAUNCH(hipLaunchKernel_spt, size_t)
LAUNCH(hipLaunchCooperativeKernel, unsigned)
LAUNCH(hipExtLaunchKernel, size_t)
HIP_CALL(hipModuleLaunchKernel, NEEDS_DEVICE,
         (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
          unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream),
         launch((struct dimensions){grid_x, grid_y, grid_z}, (struct dimensions){block_x, block_y, block_z},
                shared_bytes, stream))

HIP_RENAMES(hipCreateTextureObject, NEEDS_LASTING_CONTEXT, cuTexObjectCreate)
HIP_RENAMES(hipTexObjectCreate, NEEDS_LASTING_CONTEXT, cuTexObjectCreate)
HIP_RENAMES(hipDestroyTextureObject, NEEDS_DEVICE, cuTexObjectDestroy)
HIP_RENAMES(hipTexObjectDestroy, NEEDS_DEVICE, cuTexObjectDestroy)
HIP_RENAMES(hipCreateSurfaceObject, NEEDS_LASTING_CONTEXT, cuSurfObjectCreate)
HIP_RENAMES(hipDestroySurfaceObject, NEEDS_DEVICE, cuSurfObjectDestroy)
HIP_RENAMES(hipGraphicsGLRegisterBuffer, NEEDS_LASTING_CONTEXT, cuGraphicsGLRegisterBuffer)
HIP_RENAMES(hipGraphicsUnregisterResource, NEEDS_DEVICE, cuGraphicsUnregisterResource)
HIP_RENAMES(hipImportExternalMemory, NEEDS_LASTING_CONTEXT, cuImportExternalMemory)
HIP_RENAMES(hipDestroyExternalMemory, NEEDS_DEVICE, cuDestroyExternalMemory)
HIP_RENAMES(hipImportExternalSemaphore, NEEDS_LASTING_CONTEXT, cuImportExternalSemaphore)
HIP_RENAMES(hipDestroyExternalSemaphore, NEEDS_DEVICE, cuDestroyExternalSemaphore)

struct instantiation {
    void *bad_node;
    unsigned long long flags;
};

HIP_RENAMES(hipGraphCreate, NEEDS_DEVICE, cuGraphCreate)
HIP_RENAMES(hipGraphClone, NEEDS_DEVICE, cuGraphClone)
HIP_RENAMES(hipGraphDestroy, NEEDS_DEVICE, cuGraphDestroy)
HIP_RENAMES(hipGraphAddMemAllocNode, NEEDS_DEVICE, cuGraphAddMemAllocNode)
HIP_RENAMES(hipGraphAddMemFreeNode, NEEDS_DEVICE, cuGraphAddMemFreeNode)
HIP_RENAMES(hipGraphAddNode, NEEDS_DEVICE, cuGraphAddNode)
HIP_RENAMES(hipGraphInstantiate, NEEDS_LASTING_CONTEXT, cuGraphInstantiate_v2)
HIP_RENAMES(hipGraphInstantiateWithFlags, NEEDS_LASTING_CONTEXT, cuGraphInstantiateWithFlags)
HIP_CALL(hipGraphInstantiateWithParams, NEEDS_LASTING_CONTEXT,
         (CUgraphExec * executable, CUgraph graph, const struct instantiation *parameters),
         cuGraphInstantiateWithFlags(executable, graph, parameters->flags))
HIP_RENAMES(hipGraphLaunch, NEEDS_DEVICE, cuGraphLaunch)
HIP_RENAMES(hipGraphLaunch_spt, NEEDS_DEVICE, cuGraphLaunch_ptsz)
HIP_RENAMES(hipGraphExecDestroy, NEEDS_DEVICE, cuGraphExecDestroy)
HIP_RENAMES(hipDeviceGraphMemTrim, NEEDS_DEVICE, cuDeviceGraphMemTrim)
HIP_RENAMES(hipDeviceGetGraphMemAttribute, NEEDS_DEVICE, cuDeviceGetGraphMemAttribute)
