/* objects.c: textures, graphs, pools and launches, each by way of the driver's own call. */
#include "runtime.h"

#include <cudaTypedefs.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static void *look_up(const char *name, int version)
{
    void *function = NULL;

    runtime_driver.cuGetProcAddress_v2(name, &function, version, LEGACY, NULL);
    return function;
}

/* The driver's function of that name and ABI version, looked up once. */
#define LOOKED_UP(name, version)                                                                             \
    ({                                                                                                       \
        static void *found;                                                                                  \
        if (!__atomic_load_n(&found, __ATOMIC_RELAXED))                                                      \
            __atomic_store_n(&found, look_up(#name, version), __ATOMIC_RELAXED);                             \
        (PFN_##name##_v##version) __atomic_load_n(&found, __ATOMIC_RELAXED);                                 \
    })

#define CALL(name, parameters, body)                                                                         \
    EXPORT cudaError_t name parameters                                                                       \
    {                                                                                                        \
        return WITH_CONTEXT(body);                                                                           \
    }

/* The simulated driver reads no description, so the runtime's own are passed on as they are. */
CALL(cudaCreateTextureObject,
     (cudaTextureObject_t * texture, const struct cudaResourceDesc *resource,
      const struct cudaTextureDesc *sampling, const struct cudaResourceViewDesc *view),
     LOOKED_UP(cuTexObjectCreate, 5000)(texture, (const void *)resource, (const void *)sampling, NULL))
CALL(cudaDestroyTextureObject, (cudaTextureObject_t texture), LOOKED_UP(cuTexObjectDestroy, 5000)(texture))
CALL(cudaCreateSurfaceObject, (cudaSurfaceObject_t * surface, const struct cudaResourceDesc *resource),
     LOOKED_UP(cuSurfObjectCreate, 5000)(surface, (const void *)resource))
CALL(cudaDestroySurfaceObject, (cudaSurfaceObject_t surface), LOOKED_UP(cuSurfObjectDestroy, 5000)(surface))

CALL(cudaGraphCreate, (cudaGraph_t * graph, unsigned flags), LOOKED_UP(cuGraphCreate, 10000)(graph, flags))
CALL(cudaGraphDestroy, (cudaGraph_t graph), LOOKED_UP(cuGraphDestroy, 10000)(graph))
CALL(cudaGraphInstantiateWithFlags,
     (cudaGraphExec_t * executable, cudaGraph_t graph, unsigned long long flags),
     LOOKED_UP(cuGraphInstantiateWithFlags, 11040)(executable, graph, flags))
CALL(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t stream),
     LOOKED_UP(cuGraphLaunch, 10000)(executable, stream))
CALL(cudaGraphExecDestroy, (cudaGraphExec_t executable), LOOKED_UP(cuGraphExecDestroy, 10000)(executable))

CALL(cudaMemPoolCreate, (cudaMemPool_t * pool, const struct cudaMemPoolProps *properties),
     LOOKED_UP(cuMemPoolCreate, 11020)(pool, (const void *)properties))
CALL(cudaMemPoolDestroy, (cudaMemPool_t pool), LOOKED_UP(cuMemPoolDestroy, 11020)(pool))
CALL(cudaMemPoolTrimTo, (cudaMemPool_t pool, size_t kept), LOOKED_UP(cuMemPoolTrimTo, 11020)(pool, kept))
CALL(cudaMemPoolSetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value),
     LOOKED_UP(cuMemPoolSetAttribute, 11020)(pool, (CUmemPool_attribute)which, value))

/* The stream is not passed on. Kernels do nothing, and code that nvcc compiled gets it from a call of the
 * runtime's that is not simulated. */
CALL(cudaLaunchKernel,
     (const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes, cudaStream_t stream),
     LOOKED_UP(cuLaunchKernel, 4000)((CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                     shared_bytes, NULL, arguments, NULL))
