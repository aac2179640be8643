/* Compiles the OpenCL rows of the symbol table against the Khronos headers. A mismatch fails the build. */
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "apis/opencl/types.h"

#include <CL/cl_egl.h>
#include <CL/cl_gl.h>

/* This extension of NVIDIA's is in no Khronos header, so its row alone goes unchecked. */
cl_mem clCreateBufferNV(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *);

#define OPENCL(symbol, version, template, detail, type, ...)                                                 \
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), type(__VA_ARGS__)), #symbol);
#include "apis/opencl/symbols.def"
