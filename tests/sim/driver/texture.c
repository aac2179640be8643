/* texture.c: texture and surface objects, and what graphics APIs lend. They are handles with a price. */
#include "sim.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static CUresult create(enum object_kind kind, void *handle, bool is_described)
{
    if (!is_described)
        return CUDA_ERROR_INVALID_VALUE;
    return object_create_costly(kind, sizeof(struct object), prices.object, handle);
}

ENTRY(cuTexObjectCreate,
      (CUtexObject * texture, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *sampling,
       const CUDA_RESOURCE_VIEW_DESC *view),
      create(OBJECT_TEXTURE, texture, resource != NULL))
ENTRY(cuTexObjectDestroy, (CUtexObject texture), object_check_and_destroy((void *)texture, OBJECT_TEXTURE))
ENTRY(cuSurfObjectCreate, (CUsurfObject * surface, const CUDA_RESOURCE_DESC *resource),
      create(OBJECT_SURFACE, surface, resource != NULL))
ENTRY(cuSurfObjectDestroy, (CUsurfObject surface), object_check_and_destroy((void *)surface, OBJECT_SURFACE))

/* cudaGL.h needs OpenGL's headers, so these two are declared here. OpenGL has no object named 0. */
CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *resource, unsigned buffer, unsigned flags);
CUresult cuGraphicsGLRegisterImage(CUgraphicsResource *resource, unsigned image, unsigned target,
                                   unsigned flags);

ENTRY(cuGraphicsGLRegisterBuffer, (CUgraphicsResource * resource, unsigned buffer, unsigned flags),
      create(OBJECT_GRAPHICS, resource, buffer != 0))
ENTRY(cuGraphicsGLRegisterImage,
      (CUgraphicsResource * resource, unsigned image, unsigned target, unsigned flags),
      create(OBJECT_GRAPHICS, resource, image != 0))
ENTRY(cuGraphicsUnregisterResource, (CUgraphicsResource resource),
      object_check_and_destroy(resource, OBJECT_GRAPHICS))

ENTRY(cuImportExternalSemaphore,
      (CUexternalSemaphore * semaphore, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *source),
      create(OBJECT_SEMAPHORE, semaphore, source != NULL))
ENTRY(cuDestroyExternalSemaphore, (CUexternalSemaphore semaphore),
      object_check_and_destroy(semaphore, OBJECT_SEMAPHORE))
