/* Modules, libraries and linkers. */
#include "apis/cuda/cuda.h"

int cuda_load_module(struct call *call, cuda_handle *module, const void *source)
{
    return FORWARD_CREATION(call, KIND_CUDA_MODULE, module, module, source);
}

int cuda_load_module_options(struct call *call, cuda_handle *module, const void *image, unsigned count,
                             void *options, void *values)
{
    return FORWARD_CREATION(call, KIND_CUDA_MODULE, module, module, image, count, options, values);
}

int cuda_unload_module(struct call *call, cuda_handle module)
{
    return cuda_destroy_object(call, KIND_CUDA_MODULE, module);
}

/* The runtime loads the code that nvcc put into the program, each file's at its first use, and keeps it. That
 * code comes in a wrapper of nvcc's. There is only so much of it, and it is not the program's to unload. */
int cuda_load_library(struct call *call, cuda_handle *library, const struct cuda_image *image,
                      void *jit_options, void *jit_values, unsigned jit_count, void *options, void *values,
                      unsigned count)
{
    if (image && image->magic == CUDA_FATBIN_WRAPPER_MAGIC)
        return cuda_needed_memory(call, FORWARD_UNTIMED(call, library, image, jit_options, jit_values,
                                                        jit_count, options, values, count));
    return FORWARD_CREATION(call, KIND_CUDA_LIBRARY, library, library, image, jit_options, jit_values,
                            jit_count, options, values, count);
}

int cuda_load_library_file(struct call *call, cuda_handle *library, const void *path, void *jit_options,
                           void *jit_values, unsigned jit_count, void *options, void *values, unsigned count)
{
    return FORWARD_CREATION(call, KIND_CUDA_LIBRARY, library, library, path, jit_options, jit_values,
                            jit_count, options, values, count);
}

int cuda_unload_library(struct call *call, cuda_handle library)
{
    return cuda_destroy_object(call, KIND_CUDA_LIBRARY, library);
}

int cuda_create_linker(struct call *call, unsigned count, void *options, void *values, cuda_handle *linker)
{
    return FORWARD_CREATION(call, KIND_CUDA_LINKER, linker, count, options, values, linker);
}

int cuda_destroy_linker(struct call *call, cuda_handle linker)
{
    return cuda_destroy_object(call, KIND_CUDA_LINKER, linker);
}
