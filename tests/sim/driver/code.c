/* code.c: modules, libraries, linkers and launches. Any image is accepted, and a kernel does nothing. */
#include "sim.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static CUresult load(enum object_kind kind, void *handle, const void *source)
{
    if (!source)
        return CUDA_ERROR_INVALID_VALUE;
    return object_create_costly(kind, sizeof(struct object), prices.module, handle);
}

/* A library needs no context. Without one it costs nothing, as a real one does until it is used. */
static CUresult load_library(CUlibrary *library, const void *source)
{
    if (context_current(&(CUcontext){NULL}) == CUDA_SUCCESS)
        return load(OBJECT_LIBRARY, library, source);
    return ANSWER(library, object_create(OBJECT_LIBRARY, sizeof(struct object), NULL));
}

ENTRY(cuModuleLoad, (CUmodule * module, const char *path), load(OBJECT_MODULE, module, path))
ENTRY(cuModuleLoadData, (CUmodule * module, const void *image), load(OBJECT_MODULE, module, image))
ENTRY(cuModuleLoadFatBinary, (CUmodule * module, const void *image), load(OBJECT_MODULE, module, image))
ENTRY(cuModuleLoadDataEx,
      (CUmodule * module, const void *image, unsigned count, CUjit_option *options, void **values),
      load(OBJECT_MODULE, module, image))
ENTRY(cuModuleUnload, (CUmodule module), object_check_and_destroy(module, OBJECT_MODULE))
ENTRY(cuLibraryLoadData,
      (CUlibrary * library, const void *image, CUjit_option *jit_options, void **jit_values,
       unsigned jit_count, CUlibraryOption *options, void **values, unsigned count),
      load_library(library, image))
ENTRY(cuLibraryLoadFromFile,
      (CUlibrary * library, const char *path, CUjit_option *jit_options, void **jit_values,
       unsigned jit_count, CUlibraryOption *options, void **values, unsigned count),
      load_library(library, path))
ENTRY(cuLibraryUnload, (CUlibrary library), object_check_and_destroy(library, OBJECT_LIBRARY))

/* Every function of a module has the module's own handle. */
EXPORT CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER();
    TRY(object_check(module, OBJECT_MODULE));
    return ANSWER(function, (CUfunction)module);
}

ENTRY(cuLinkCreate, (unsigned count, CUjit_option *options, void **values, CUlinkState *linker),
      object_create_costly(OBJECT_LINKER, sizeof(struct object), 0, linker))
ENTRY(cuLinkCreate_v2, (unsigned count, CUjit_option *options, void **values, CUlinkState *linker),
      object_create_costly(OBJECT_LINKER, sizeof(struct object), 0, linker))
ENTRY(cuLinkDestroy, (CUlinkState linker), object_check_and_destroy(linker, OBJECT_LINKER))

static CUresult launch(CUstream stream)
{
    CUcontext context;

    TRY(stream_context(stream, &context));
    return card_charge(context->device, prices.launch);
}

#define LAUNCH_PARAMETERS                                                                                    \
    CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,                \
        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments

WITH_PTSZ(ENTRY, cuLaunchKernel, (LAUNCH_PARAMETERS, void **extra), launch(stream))
WITH_PTSZ(ENTRY, cuLaunchCooperativeKernel, (LAUNCH_PARAMETERS), launch(stream))
ENTRY(cuLaunchKernelEx, (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra),
      config ? launch(config->hStream) : CUDA_ERROR_INVALID_VALUE)
