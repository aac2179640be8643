#ifndef SHIM_OPENCL_TYPES_H
#define SHIM_OPENCL_TYPES_H

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>

/* A row of the symbol table can only hold types that have a name. */
typedef void (*opencl_context_callback)(const char *, const void *, size_t, void *);
typedef void (*opencl_program_callback)(cl_program, void *);
typedef void (*opencl_svm_callback)(cl_command_queue, cl_uint, void **, void *);
typedef void (*opencl_native_kernel)(void *);

#endif
